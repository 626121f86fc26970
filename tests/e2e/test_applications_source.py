"""The source of real applications' kernels gives each pointer an access and a type."""
from pathlib import Path

import pytest

import applications
import runtimes
from support import fields_of, record


# OpenCV's second run loads the binaries of its first.
@pytest.mark.parametrize("name, runs", [("OpenCV", 2), ("OpenMM", 1)])
def test_every_pointer_has_an_access_and_a_type(name, runs, monkeypatch):
    application, = [each for each in applications.ALL if each.name == name]
    # OpenCV must build its binaries under flyrec. It ignores a cache folder that does not exist.
    Path("cache").mkdir()
    monkeypatch.setenv("POCL_CACHE_DIR", str(runtimes.CACHE / "pocl/kcache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    for _ in range(runs):
        record(*application.prepare("pocl", monkeypatch))
    pointers = [(parameter + "|||").split("|")[:7] for signature in fields_of("signature")
                for parameter in signature["parameters"].split(";") if parameter[:1] in ("r", "w")]
    assert len(pointers) > 30
    for role, _, element, parameter, access, cast, layout in pointers:
        assert access and (role == "w" or access[0] in "rn"), parameter
        assert cast or layout or element not in ("", "char", "uchar"), parameter
