"""flyrec explain on real applications: healthy, and with a fault planted in them."""
import os
import signal

import pytest

import test_checkers
from applications import DRIVERS, conda_prefix
from captures import on_oclgrind
from support import FLYREC, program, run, start
from test_applications import application, only  # noqa: F401
from test_applications_nan import PLANTED, command  # noqa: F401
from test_explain import SYMPTOMS, explain, needs_plugin, subject

# OpenMM and the checker take longer than all the rest, so only ./dev test apps runs these.
pytestmark = pytest.mark.skipif("FLYREC_TEST_APPS" not in os.environ,
                                reason="these are for ./dev test apps")

# A part of the kernel's line, and the script's line.
LINES = {"PyOpenCL": ("sqrt(", "roots = clmath.sqrt("),
         "OpenCV": ("PROCESS_ELEM", "print(cv2.add("),
         "OpenMM": ("sqrt(", "integrator.step(3)")}


@only("PyOpenCL", "OpenCV", "OpenMM", "ViennaCL")
def test_a_healthy_application_has_no_symptom(command):  # noqa: F811
    answer = explain(*command)
    assert answer["verdict"] == "clean" and answer["examined"]["replayed"], answer["text"]


@needs_plugin
@only(*LINES)
def test_a_planted_nan_has_both_lines_with_warm_caches(application, command):  # noqa: F811
    planted, kernel, launch = PLANTED[application.name]
    in_kernel, in_script = LINES[application.name]
    run(*planted())
    answer = explain(*planted())
    assert (answer["symptom"], answer["kernel"], answer["launch"]) == ("nan", kernel, launch)
    assert in_kernel in answer["source"]["text"] and "sqrt(-" in answer["operation"]
    script = planted()[1]
    assert answer["frames"][0]["file"] == str(script)
    assert script.read_text().splitlines()[answer["frames"][0]["line"] - 1].startswith(in_script)


@needs_plugin
def test_a_launch_with_a_new_argument_is_a_sample():
    assert subject(explain(SYMPTOMS, "rare_mode", 211)) == ("race", "flip", 211)


@needs_plugin
@pytest.mark.parametrize("body, expected", [
    ("for (int n = 0;; n++) out[i] = n;", True),
    ("for (int n = 0; n < 2000000000; n++) out[i] = n;", "nears"),
    ("for (uint n = 4000000000u; n < 4000000001u; n--) out[i] = n;", "nears"),
    ("for (long n = 0; n < 9; n--) out[i] = n;", "misses"),
    ("for (int n = 0; out[1] < 1; n++) out[0] = n;", "repeats"),
    ("for (int n = 0; out[1] < 1; n++) out[1] = n == 2000000000;", None),
    (test_checkers.FLAG + "while (atomic_cmpxchg(flag, 0, 1)) {}", "waits"),
    (test_checkers.FLAG + "atomic_inc(flag);\nwhile (atomic_or(flag, 0) < 3) {}", "waits")])
def test_more_courses_of_loops(body, expected, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", on_oclgrind()["OCL_ICD_VENDORS"])
    test_checkers.test_the_course_of_a_loop(body, expected)


@needs_plugin
def test_a_slow_kernel_is_not_ended():
    with start(FLYREC, "explain", SYMPTOMS, "slow", "4000") as process:
        while "nothing shows that it has hung" not in process.stderr.readline():
            assert process.poll() is None
        os.killpg(process.pid, signal.SIGINT)
        shown, _ = process.communicate()
    assert shown.startswith("unknown: 1@count was still running") and "i < turns" in shown


def given(body):
    return explain(program("given_kernel"), "apart", 1, env={
        "ITEMS": "1", "SOURCE": "kernel void k(global float *y, global float *x, global float *z)"
                                f"{{\nvolatile global float *v = y;\n{body}\n}}"})


@needs_plugin
def test_a_wait_that_nothing_ends_is_a_hang():
    answer = given("while (v[0] < 1) v[1]++;")
    assert (answer["symptom"], answer["source"]["line"]) == ("hang", 3)
    assert answer["summary"].endswith("it waits for memory that nothing writes")


@pytest.mark.parametrize("fault, kernel", [("good", None), ("forward", "aten._softmax")])
def test_pytorch_names_the_operator(fault, kernel):
    python = conda_prefix("pytorch") / "bin/python"
    answer = explain(python, DRIVERS / "torch_transformer.py", fault)
    assert answer["kernel"] == kernel and answer["verdict"] == ("found" if kernel else "clean")
    assert not kernel or answer["site"].startswith("forward (torch_transformer.py:")


def test_a_case_without_source_says_how_to_get_it():
    planted = PLANTED["OpenCV"][0]()
    cached = {"OPENCV_OPENCL_DEVICE": ":CPU:", "OPENCV_OPENCL_CACHE_ENABLE": "1"}
    run(*planted, env=cached)
    answer = explain("--type", "KF:dstptr=float", *planted, env=cached)
    assert answer["symptom"] == "nan" and answer["source"] is None
    assert "has no source" in answer["text"] and "OPENCV_OPENCL_CACHE_ENABLE=0" in answer["text"]
