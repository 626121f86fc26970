"""What flyrec learns of a kernel's parameters from its source."""
import shutil
from pathlib import Path

import pytest

import runtimes
from support import fields_of, live, program, record, report

PARAMETERS = program("parameters")


@pytest.mark.parametrize("scenario", ["structs", "pointer_to_array", "casts", "linked_casts"])
def test_values_have_the_types_that_the_kernel_sees(runtime, scenario):
    shown, expected = live("-e", "kernel", PARAMETERS, scenario)
    assert shown == expected


def test_structs_are_shown_by_member_from_a_trace():
    expected = record("--values", PARAMETERS, "structs").stdout
    assert report("-e", "kernel") == expected
    launch, = fields_of("launch")
    assert launch["args"][0]["struct"]["size"] == 48
    assert launch["args"][1] == {
        "name": "t", "type": "struct tag", "value": "{kind=-1, code=2}",
        "struct": {"size": 3, "members": [
            {"name": "kind", "offset": 0, "element": "char", "count": 1},
            {"name": "code", "offset": 1, "element": "short", "count": 1}]}}
    assert "body *b=<buffer #0 7, 0, 0, 0, " in report("--type", "k:b=uchar")


def test_the_signature_has_the_access_and_type_overrides_a_cast():
    record("--values", PARAMETERS, "casts")
    signature, = fields_of("signature")
    assert signature["parameters"] == (
        "r|const uchar *|uchar|from|r|float||2:0:0;w|void *||to|w|float||2834:1:0;")
    assert "*from=<buffer #0 0, 0, 128, 63, 0, 0, 64, 64>" in report("--type", "k:from=uchar")


def test_a_binary_keeps_what_its_source_said(runtime, monkeypatch):
    monkeypatch.setenv("POCL_CACHE_DIR", str(runtimes.CACHE / "pocl/kcache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    for builds in 1, 0:
        shown, expected = live("-e", "kernel", PARAMETERS, "cached_casts", builds)
        if runtime == "intel":  # it describes no argument of a binary, so nothing may be guessed
            assert "arg0=<buffer #0 bytes 00 00 80 3f 00 00 40 40>" in shown
            return
        assert shown == expected
    for path in Path("cache/flyrec").glob("*/*"):
        path.write_text(path.read_text().replace("float", "uint"))
    shown, _ = live("-e", "kernel", PARAMETERS, "cached_casts", 0)
    assert "*from=<buffer #0 0, 0, 128, 63, 0, 0, 64, 64>" in shown
    shutil.rmtree("cache/flyrec")
    Path("cache/flyrec").write_text("not a folder")
    shown, _ = live("-e", "kernel", PARAMETERS, "cached_casts", 1)
    assert "*from=<buffer #0 0, 0, 128, 63, 0, 0, 64, 64>" in shown
