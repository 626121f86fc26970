"""flyrec nan on real applications: healthy, and with a NaN planted in them."""
import json
import os

import pytest

import runtimes
from applications import DRIVERS, PYTHON, compiled, conda_prefix
from support import flyrec, record
from test_applications import application, only  # noqa: F401

RUNS = int(os.environ.get("FLYREC_TEST_NAN_RUNS", 1))

# The command, and the kernel's name and the launch's number that are to blame.
PLANTED = {
    "PyOpenCL": (lambda: [PYTHON, DRIVERS / "pyopencl_arrays.py", "nan"], "sqrt_kernel", 1),
    "OpenCV": (lambda: [PYTHON, DRIVERS / "planted_opencv.py"], "KF", 3),
    "OpenMM": (lambda: [conda_prefix("openmm") / "bin/python", DRIVERS / "planted_openmm.py"],
               "applySettleToPositions", 3),
    "SYCL": (lambda: [compiled(conda_prefix("sycl") / "bin/icpx", "planted_sycl.cpp", "-fsycl")],
             "root", 1),
}


@pytest.fixture
def command(application, monkeypatch):  # noqa: F811
    """On PoCL, or on the first runtime that the application takes."""
    usable = [name for name in runtimes.names() if name not in application.fails_untraced]
    runtime = (usable or runtimes.names())[0]
    for variable, value in runtimes.environment(runtime).items():
        monkeypatch.setenv(variable, value)
    return application.prepare(runtime, monkeypatch)


def answer(*words):
    record("--nan", *words)
    result = flyrec("nan", "--json", status=None)
    found = json.loads(result.stdout)
    assert found["verdict"] == ["clean", "found", "unknown"][result.returncode]
    return found


def test_a_healthy_application_has_no_finding(command):
    for _ in range(RUNS):
        found = answer(*command)
        assert found["verdict"] != "found" and found["launches"] and not found["missing"]
        assert [each for each in found["unchecked"] if "--type" not in each["reason"]] == []
        assert (found["verdict"] == "unknown") == bool(found["unchecked"])


@only(*PLANTED)
def test_a_planted_nan_is_the_only_finding(application, command):  # noqa: F811
    planted, kernel, launch = PLANTED[application.name]
    for _ in range(RUNS):
        first, = [each for each in answer(*planted())["origins"] if not each["hint"]]
        assert kernel in first["kernel"] and first["launch"] == launch
        assert first["value"] == "nan" and first["reached_host"] and first["passed_on"]
