"""flyrec diff finds no difference between two runs of a real application."""
from pathlib import Path

import pytest

import runtimes
from captures import capture
from support import flyrec, record
from test_applications import only


@only("PyOpenCL", "OpenCV", "OpenMM", "SYCL")
def test_two_runs_are_equal(application, monkeypatch):
    """PyOpenCL and OpenCV build from source in the first run, and load binaries in the second.

    OpenMM sends uninitialised lanes to a probe, and uninitialised atoms that fill up its arrays.
    """
    runtime = "pocl7" if "pocl" in application.fails_untraced else "pocl"
    if runtime not in runtimes.names():
        pytest.skip("it needs PoCL 7.1, from ./dev test apps")
    for variable, value in runtimes.environment(runtime).items():
        monkeypatch.setenv(variable, value)
    command = application.prepare(runtime, monkeypatch)
    monkeypatch.setenv("POCL_CACHE_DIR", str(runtimes.CACHE / "pocl/kcache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    for name in "first", "second":
        record("--hash", "-o", f"{name}.dat", *command)
    for runs in ["first.dat", "second.dat"], ["second.dat", "first.dat"]:
        assert flyrec("diff", *runs).stdout.startswith("no difference in ")
    if application.name == "OpenMM":
        for name in "first", "second":
            capture(*command, folder=name)
        assert flyrec("diff", "first", "second").stdout.startswith("no difference in ")
