"""flyrec diff finds no difference between two runs of a real application."""
from pathlib import Path

import runtimes
from captures import capture
from support import flyrec, record
from test_applications import only


@only("PyOpenCL", "OpenCV", "OpenMM")
def test_two_runs_are_equal(application, monkeypatch):
    """PyOpenCL and OpenCV build from source in the first run, and load binaries in the second.

    OpenMM sends uninitialised lanes to a probe, and uninitialised atoms that fill up its arrays.
    """
    command = application.prepare("pocl", monkeypatch)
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
