"""Seeded random OpenCL programs give the same output and status in every mode as untraced.

To run one again: `build/tests/generated run SEED`.
"""
import os
import shutil

import pytest

from support import flyrec, program, run, stat

PROGRAMS = int(os.environ.get("FLYREC_TEST_PROGRAMS", 300))
# Several share a process, since a runtime takes longer to start than a hundred take to run.
IN_ONE_PROCESS = 300
MODES = {
    "live": ["-o", "live.txt"],
    "--sync": ["--sync", "-o", "live.txt"],
    "--hash": ["record", "--hash"],
    "--nan": ["record", "--nan"],
    "capture": ["capture", "-o", "cases"],
    "record": ["record"],
}


def assert_unharmed(scenario, first_seed, monkeypatch):
    count = min(IN_ONE_PROCESS, PROGRAMS - first_seed)
    monkeypatch.setenv("PROGRAMS", str(count))
    command = [program("generated"), scenario, first_seed]
    expected = run(*command).stdout.splitlines()
    assert len({line.partition(": ")[2] for line in expected}) > count * 0.9
    for mode, words in MODES.items():
        assert flyrec(*words, *command).stdout.splitlines() == expected, mode
    shutil.rmtree("cases")
    kernels = stat()["kernels"]
    assert sum(kernel["launches"] for kernel in kernels) > count
    assert not any(kernel["unfinished"] for kernel in kernels)


@pytest.mark.parametrize("first_seed", range(0, PROGRAMS, IN_ONE_PROCESS))
def test_on_each_runtime(runtime, first_seed, monkeypatch):
    assert_unharmed("run", first_seed, monkeypatch)


def test_on_an_unknown_runtime_that_bears_no_call_in_a_callback(monkeypatch):
    assert_unharmed("run_strictly", 0, monkeypatch)
