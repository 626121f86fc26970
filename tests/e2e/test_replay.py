"""flyrec replay: its verdicts, its options, and folders that cannot be trusted."""
import math
import os
import shutil
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy
import pytest

from captures import (blob, blob_path, capture, change_contents, edit, manifest, manifest_path,
                      on_oclgrind, put_blob, replay, results, scenario, zstd)
from support import (BUILD, FLYREC, OCLGRIND, PIPELINE, POCL, SAXPY, flyrec, launches, only_message,
                     program, record, run)


@pytest.fixture
def saxpy():
    """Returns the kernel's source."""
    capture(SAXPY)
    return blob(manifest("1@saxpy")["units"][0]["code"]).decode()


def set_expected(values):
    def change(data):
        for index, value in values.items():
            struct.pack_into("f", data, 4 * index, value)

    change_contents("3@saxpy", 3, "after", change)


def test_a_mismatch_says_where_and_by_how_much(saxpy):
    set_expected({5: 20.5, 900: 1800})
    text = flyrec("replay", "cases", status=1).stdout
    assert ("\n    y[5]: expected 20.5, got 20; 2 of 1024 values differ; "
            "worst error 10 (relative 0.00556, 81920 ulp) at y[900]\n") in text
    assert "FAIL 3@saxpy" in text and "2 passed, 1 failed, 0 unsupported" in text
    assert replay("--launch", 3, status=1)[0]["mismatch"] == {
        "argument": "y", "index": 5, "expected": "20.5", "actual": "20", "count": 2,
        "worst_error": "10"}


def test_one_byte_of_a_four_byte_buffer():
    capture("--launch", 1, program("ordering"), "user_event")
    change_contents("1@increment", 0, "after", lambda data: data.__setitem__(3, 1))
    case, = replay("--rtol", 1, "--atol", "1e9", status=1)
    assert case["detail"].startswith("counts[0]: expected 16777267, got 51; 1 of 1 values")


def test_tolerances(saxpy):
    set_expected({5: 20 + 3 * 2 ** -19})
    for option, enough, too_little in ("--ulp", 3, 2), ("--atol", 6e-6, 5e-6), (
            "--rtol", 3e-7, 2e-7):
        assert results("--launch", 3, option, enough) == ["pass"]
        assert results("--launch", 3, option, too_little, status=1) == ["fail"]


def test_a_nan_never_passes_for_a_number(saxpy):
    loose = ["--launch", 3, "--rtol", "1e30", "--atol", "1e300", "--ulp", 2 ** 64 - 1]
    Path("nan.cl").write_text(saxpy.replace("a * x[i]", "i == 5 ? NAN : a * x[i]"))
    assert "y[5]: expected 20, got nan" in replay(*loose, "--source", "nan.cl", status=1)[0][
        "detail"]
    set_expected({5: math.nan})
    assert "y[5]: expected nan, got 20" in replay(*loose, status=1)[0]["detail"]
    assert results("--launch", 3, "--source", "nan.cl") == ["pass"]


def test_an_edited_source(saxpy):
    Path("same.cl").write_text(saxpy.replace("+= a * x[i]", "= y[i] + x[i] * a"))
    Path("wrong.cl").write_text(saxpy.replace("+=", "-="))
    Path("broken.cl").write_text(saxpy.replace("x[i];", "z[i];"))
    Path("other.cl").write_text(saxpy.replace("saxpy", "daxpy"))
    Path("fewer.cl").write_text("kernel void saxpy(uint n) {}")
    assert results("--source", "same.cl") == ["pass"] * 3
    assert results("--source", "wrong.cl", status=1) == ["fail"] * 3
    for source, status, words in [("broken.cl", 1, "undeclared identifier 'z'"),
                                  ("other.cl", 2, "other.cl has no kernel of this name"),
                                  ("fewer.cl", 1, "has 1 parameters, and the case 4")]:
        assert words in replay("--source", source, "--launch", 1, status=status)[0]["detail"]


@pytest.mark.parametrize("encoding, newline", [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"),
                                               ("utf-8", "\r")])
def test_a_source_as_editors_save_it(saxpy, encoding, newline):
    Path("src").mkdir()
    Path("src/op.h").write_text("// größe\n#define OP *\n", encoding, newline=newline)
    Path("src/k.cl").write_text('// größe\n#include "op.h"\n' + saxpy.replace("a *", "a OP"),
                                encoding, newline=newline)
    assert results("--source", "src/k.cl", "--launch", 1) == ["pass"]


def test_a_source_that_is_not_unicode(saxpy):
    words = ":2: byte 0xf6 is not text in UTF-8; save the file as UTF-8"
    Path("old.h").write_text("\n// größe\n" + saxpy, "latin-1")
    Path("k.cl").write_text('#include "old.h"\n')
    assert "old.h" + words in only_message(flyrec("replay", "cases", "--source", "old.h", status=2))
    assert "old.h" + words in replay("--source", "k.cl", "--launch", 1, status=1)[0]["detail"]


@pytest.mark.parametrize("opening, hint", [
    ("global int counts[2] = {1, 2};", "variables at program scope"),
    ("#ifdef cl_khr_mipmap_image\n#endif", "only the first level"),
    ("#define G global\nconstant int c = 1; typedef global int *p;"
     "global int *f(global int *x); struct s { global int *x; };", "values differ")])
def test_a_mismatch_hints_at_what_no_case_holds(saxpy, opening, hint):
    Path("k.cl").write_text(opening + "\n" + saxpy.replace("+=", "-="))
    case, = replay("--source", "k.cl", "--build-options=-cl-std=CL2.0", "--launch", 1, status=1)
    assert hint in case["detail"].splitlines()[-1]


def test_an_edited_source_has_the_captured_includes():
    capture(*scenario("includes"))
    Path("k.cl").write_text('#include "a.h"\nkernel void sum(global int *x) { *x = a() + 34; }')
    assert results("--source", "k.cl") == ["pass"]
    capture(*scenario("linked"))
    Path("k.cl").write_text('#include "helper.h"\nkernel void apply(global int *x)'
                            "{ *x = helper(7); }")
    assert "expected 6, got 12" in replay("--source", "k.cl", status=1)[0]["detail"]


def test_other_build_options():
    capture("--kernel", "blur", "--launch", 1, PIPELINE)
    assert results("--build-options", "-cl-opt-disable") == ["pass"]
    assert "out[254]" in replay("--build-options=-D MARGIN=1", status=1)[0]["detail"]


def test_another_device(saxpy, monkeypatch):
    Path("vendors").mkdir()
    Path("vendors/oclgrind.icd").write_text(OCLGRIND)
    shutil.copy(POCL, "vendors")
    monkeypatch.setenv("OCL_ICD_VENDORS", str(Path("vendors").resolve()))

    def device(*words):
        case, = replay("--launch", 1, *words)
        assert case["result"] == "pass"
        return case["device"]

    captured = manifest("1@saxpy")["device"]["name"]
    assert device() == device("--device", "pocl") == captured
    assert device("--device", "OCLGRIND") == "Oclgrind Simulator"
    assert {device("--device", 0), device("--device", 1)} == {captured, "Oclgrind Simulator"}
    assert "Oclgrind Simulator" in only_message(flyrec("replay", "cases", "--device", 2, status=2))
    assert "no OpenCL device" in only_message(
        flyrec("replay", "cases", status=2, env={"OCL_ICD_VENDORS": "/dev/null"}))


def test_repeat_times_it_and_flags_what_varies():
    capture("--launch", 3, SAXPY)
    case, = replay("--repeat", 20)
    assert (case["result"], case["runs"], case["varies"]) == ("pass", 20, False)
    assert 0 < case["min_ns"] <= case["median_ns"] <= case["max_ns"]
    capture(*scenario("varies"))
    case, = replay("--repeat", 20, status=1)
    assert case["varies"] and "its results vary" in case["detail"]


def test_junit(saxpy):
    set_expected({0: 1})
    edit("2@saxpy", lambda case: case.update(kernel='<a&"\x1b>', unsupported="no ]]> \ufffe"))
    flyrec("replay", "cases", "--junit", "out.xml", status=1)
    suite = ElementTree.parse("out.xml").getroot()[0]
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [case.get("name") for case in suite] == ["1@saxpy", '2@<a&"\\x1b>', "3@saxpy"]
    assert [[child.tag for child in case] for case in suite] == [[], ["skipped"], ["failure"]]
    assert suite[2][0].get("message").startswith("y[0]: expected 1, got 10")


def build_reproducer(folder):
    run("cc", "repro.c", "-o", "repro", "-lOpenCL", cwd=folder)
    return Path(folder, "repro").resolve()


def test_a_reproducer_stands_alone(saxpy):
    set_expected({5: 20.001})
    flyrec("replay", "cases", "--launch", 3, "--emit", "exact")
    Path("exact/3@saxpy/kernel.cl").write_text("edited")
    flyrec("replay", "cases", "--launch", 3, "--emit", "exact")
    assert [path.read_text() for path in Path("exact").rglob("*.old")] == ["edited"]
    flyrec("replay", "cases", "--launch", 3, "--emit", "loose", "--rtol", "1e-3")
    shutil.rmtree("cases")
    assert numpy.array_equal(numpy.load("exact/3@saxpy/x.before.npy"),
                             numpy.arange(1024, dtype="float32"))
    assert Path("exact/3@saxpy/kernel.cl").read_text() == saxpy
    assert "y.after.npy, value 5: expected 20.00" in run(build_reproducer("exact/3@saxpy"),
                                                         status=1).stdout
    assert "Oclgrind" in run(build_reproducer("loose/3@saxpy"), env=on_oclgrind()).stdout


def test_arrays_have_their_shapes():
    for name, file, shape, dtype in [("sampled", "1@sample/out.after.npy", (2, 2, 4), "uint8"),
                                     ("assorted", "1@assorted/v.after.npy", (8, 4), "float32"),
                                     ("linked_list", "1@walk/head.before.npy", (32,), "uint8")]:
        capture(*scenario(name))
        flyrec("replay", "cases", "--emit", ".")
        assert (numpy.load(file).shape, numpy.load(file).dtype) == (shape, dtype)


def test_names_become_neither_paths_nor_code(saxpy):
    evil = '../../x*/"); system("touch pwned"); /*\n\x1b[2J??/'

    def rename(case):
        case["kernel"] = case["device"]["name"] = case["units"][0]["options"] = evil
        for argument in case["arguments"]:
            argument["name"] = evil

    edit("1@saxpy", rename)
    Path("deep/er").mkdir(parents=True)
    before = set(Path().rglob("*"))
    for layout in "c", "gputrace":
        flyrec("replay", "cases", "--launch", 1, "--emit", "deep/er/out", "--layout", layout)
    assert all(path.is_relative_to("deep/er/out") for path in set(Path().rglob("*")) - before)
    source, = Path("deep/er/out").glob("*/repro.c")
    run(build_reproducer(source.parent), status=2)
    assert not list(Path().rglob("pwned"))
    assert "\x1b" not in flyrec("replay", "cases", status=1).stdout


def test_gputraces_layout_both_ways(saxpy):
    capture("--dataset", "big", "--launch", 2, SAXPY)
    flyrec("replay", "cases", "--emit", ".", "--layout", "gputrace")
    folder = Path("kernel_test_data/saxpy")
    assert sorted(path.name for path in folder.iterdir()) == ["1", "2", "3", "big_2"]
    assert sorted(path.name for path in (folder / "3").iterdir()) == [
        "a.in", "n.in", "problem_size", "x.in", "y.in", "y.out"]
    assert (folder / "3/problem_size").read_text() == "<64><16>"
    assert (folder / "3/a.in").read_bytes() == struct.pack("f", 2)
    Path("k.cl").write_text(saxpy)
    assert "--source" in only_message(flyrec("replay", "kernel_test_data", status=2))
    assert results("--source", "k.cl", folder="kernel_test_data") == ["pass"] * 4
    assert results("--source", "k.cl", "--dataset", "big", folder=folder) == ["pass"]


def test_a_folder_that_gputrace_wrote(runtime):
    folder = Path("kernel_test_data/scale/run_7")
    folder.mkdir(parents=True)
    (folder / "problem_size").write_bytes(b"\xef\xbb\xbf<1, 2><2, 1>\r\n")
    (folder / "by.in").write_bytes(struct.pack("f", 0.5))
    (folder / "x.in").write_bytes(struct.pack("4f", 2, 4, 6, 8))
    (folder / "x.out").write_bytes(struct.pack("4f", 1, 2, 3, 4.001))
    Path("k.cl").write_text("typedef float realw; kernel void scale(global realw *x, realw by)"
                            "{ x[2 * get_global_id(1) + get_global_id(0)] *= by; }")
    case, = replay("--source", "k.cl", folder=".", status=1)
    assert case["launch"] == 7 and case["detail"].startswith("x[3]: expected 4.001, got 4;")
    assert results("--source", "k.cl", "--atol", 0.01, folder=folder) == ["pass"]
    (folder / "problem_size").write_text("<1, 2><2, 1>\n", "utf-16")
    assert results("--source", "k.cl", "--atol", 0.01, folder=folder) == ["pass"]
    (folder / "x.out").unlink()
    assert results("--source", "k.cl", "--strict", folder=".", status=1) == ["unsupported"]
    (folder / "by.in").unlink()
    assert "no file by.in" in replay("--source", "k.cl", folder=".", status=1)[0]["detail"]
    (folder / "problem_size").write_text("<1,2><2>")
    assert "problem_size" in replay("--source", "k.cl", folder=".", status=1)[0]["detail"]


def only_blob():
    """The path of the one blob that only the third case needs."""
    return blob_path(manifest("3@saxpy")["arguments"][3]["after"])


def link_out(path):
    path.rename("outside")
    path.symlink_to(Path("outside").resolve())


def make_fifo(path):
    path.unlink()
    os.mkfifo(path)


def resize(size):
    def change(case):
        y = case["arguments"][3]
        y["bytes"] = y["before"]["bytes"] = y["after"]["bytes"] = size

    edit("3@saxpy", change)


def include_itself(case):
    # The sanitizers make each reading of a file slow, so there the limit is reached with fewer.
    padding = 16000 if "FLYREC_SANITIZE:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text() else 0
    code = put_blob(b'#include "a"\n' * 9 + b" " * padding)
    case["units"][0].update(code=code, includes=[
        {"name": '"a"', "file": n + 1, "from": n, "code": code} for n in range(40)])


DAMAGE = {
    "is missing": lambda: only_blob().unlink(),
    "is damaged": lambda: only_blob().write_bytes(only_blob().read_bytes()[:-3]),
    "SHA-256": lambda: only_blob().write_bytes(zstd(bytes(4096))),
    "does not unpack": lambda: only_blob().write_bytes(zstd(bytes(100 << 20))),
    "a link that leaves": lambda: link_out(only_blob()),
    "json is a link": lambda: link_out(manifest_path("3@saxpy")),
    "not a regular file": lambda: make_fifo(only_blob()),
    "would leave the folder": lambda: edit("3@saxpy", lambda case: case["units"][0]["code"].update(
        sha256="../../../../etc/passwd")),
    '"bytes" of y is absurdly large': lambda: resize(2 ** 62),
    "too large for this machine": lambda: resize(2 ** 40),
    "not a whole number": lambda: resize(-1),
    '"global" is absurdly large': lambda: edit("3@saxpy", lambda case: case.update(
        {"global": [2 ** 40] * 3})),
    '"arguments" is not a list': lambda: edit("3@saxpy", lambda case: case.update(arguments=7)),
    "more than 64 MiB": lambda: edit("3@saxpy", include_itself),
    "ends too soon": lambda: manifest_path("3@saxpy").write_text('{"format": "flyrec-case", '),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_a_damaged_case_is_named_and_the_others_run(saxpy, words):
    DAMAGE[words]()
    cases = {case["launch"]: case for case in replay(status=1)}
    assert [cases[n]["result"] for n in (1, 2, 3)] == ["pass", "pass", "fail"]
    assert cases[3]["kernel"] == "saxpy" and words in cases[3]["detail"]


def test_a_device_beyond_the_first_64(saxpy):
    record("--device", 64, FLYREC, "replay", "cases", "--launch", 1, "--device", 64,
           env={"POCL_DEVICES": "basic " * 64 + "pthread"})
    assert launches() == {"saxpy": 1}


def test_a_manifest_from_a_newer_version(saxpy):
    edit("2@saxpy", lambda case: case.update(version=2, arguments="are different now"))
    edit("1@saxpy", lambda case: case.update(added_later=[1]))
    manifest_path("3@saxpy").write_text(manifest_path("3@saxpy").read_text(), newline="\r\n")
    text = flyrec("replay", "cases", status=2).stdout
    assert "unsupported 2@saxpy\n    cases/default/2@saxpy.json: it is of version 2" in text
    assert "2 passed, 0 failed, 1 unsupported" in text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_with_a_byte_order_mark(saxpy, encoding):
    manifest_path("1@saxpy").write_text(manifest_path("1@saxpy").read_text(), encoding)
    assert "line 1: save it as UTF-8 without a byte-order mark" in replay(status=1)[0]["detail"]


@pytest.mark.parametrize("words, message", [
    (["absent"], "cannot read absent"),
    (["cases/blobs"], "holds no cases"),
    (["cases", "--kernel", "nope"], "no case was selected; there are default/1@saxpy"),
    (["cases", "--rtol", "-1"], "--rtol: '-1' is not a number"),
    (["cases", "--ulp", "0.5"], "--ulp: '0.5' is not a whole number"),
    (["cases", "--source", "absent.cl"], "cannot read absent.cl"),
    (["cases", "--junit", "absent/x.xml"], "cannot write absent/x.xml"),
])
def test_bad_usage(saxpy, words, message):
    assert message in only_message(flyrec("replay", *words, status=2))
