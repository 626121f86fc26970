"""--hang and --on hang: what is a hang, and what only looks like one."""
import functools
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import runtimes
from support import CUDA, FLYREC, TIMEOUT, info, program, record, run, start, wait_until

STALLS = program("stalls")
LIMIT = "600ms"
PAUSE = 1.1  # seconds, like that of the program
SMALL_RINGS = "--buffer-size", "16K"


@functools.cache
def warm_up():
    run(STALLS, "warms_up", 1)


@pytest.fixture
def compiled():
    """PoCL compiles a kernel within the time of its first launch, and keeps it in a cache."""
    warm_up()


def incidents():
    return [json.loads(path.read_text()) for path in Path().glob("*.incident.*[0-9]/incident.json")]


def assert_healthy(*words):
    assert record("--hang", LIMIT, "--on", f"hang={LIMIT}", *words).stdout == "done\n"
    assert not incidents()


def assert_hung(*words):
    said = record("--hang", LIMIT, *words, status=None).stderr
    assert f"flyrec: 2@spin has not ended within --hang {LIMIT}" in said


@contextmanager
def spinning(*options):
    with start(FLYREC, "record", "-q", *options, STALLS, "spins") as process:
        try:
            process.program = int(process.stdout.readline())
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def assert_ends_well(process):
    assert process.communicate("\n", timeout=TIMEOUT) == ("done\n", "")
    assert process.returncode == 0


@pytest.mark.parametrize("words", ["worker_dies", "execs", "execs 1", "gated 1"])
def test_a_healthy_program_is_left_alone(compiled, words):
    assert_healthy(STALLS, *words.split())


def test_a_launch_that_was_never_flushed(runtime):
    run(STALLS, "warms_up")
    assert_healthy(STALLS, "never_flushes")


@pytest.mark.parametrize("name, words", [
    ("rusticl", "finishes_a_long_queue 1024"), ("rusticl", "runs_ahead_of_a_gate"),
    ("oclgrind", "finishes_a_long_queue 1")])
def test_a_runtime_that_reports_ends_together(monkeypatch, name, words):
    for variable, value in runtimes.environment(name).items():
        monkeypatch.setenv(variable, value)
    assert_healthy(STALLS, *words.split())


def test_a_launch_behind_one_that_is_not_selected(compiled):
    assert_healthy("--kernel", "spin", "--log-file", "log", STALLS, "gated")
    assert "2@spin" in Path("log").read_text()
    assert Path("log").read_text().count("clEnqueueNDRangeKernel") == 2
    assert_hung("--kernel", "spin", STALLS, "hangs")


@pytest.mark.parametrize("policy", ["drop", "overwrite"])
def test_ends_that_are_lost(compiled, policy):
    assert_healthy("--on-full", policy, *SMALL_RINGS, STALLS, "loses_an_end")
    assert info()["lost"]


@pytest.mark.parametrize("target", ["program", "group", "flyrec"])
def test_time_in_a_stop_does_not_count(compiled, target):
    with spinning("--hang", "900ms") as process:
        pid = {"program": process.program, "group": -process.pid, "flyrec": process.pid}[target]
        os.kill(pid, signal.SIGSTOP)
        time.sleep(PAUSE)
        os.kill(pid, signal.SIGCONT)
        time.sleep(0.1)
        assert_ends_well(process)


def test_time_under_a_debugger_does_not_count(compiled):
    with spinning("--hang", "900ms") as process:
        # PTRACE_SEIZE and PTRACE_INTERRUPT; the thread goes on when its tracer ends.
        holder = ("import ctypes, sys, time; ptrace = ctypes.CDLL(None).ptrace\n"
                  "for request in 0x4206, 0x4207:\n"
                  f"    if ptrace(request, {process.program}, None, None): sys.exit(1)\n"
                  f"time.sleep({PAUSE})")
        if subprocess.run(["/usr/bin/python3", "-c", holder], timeout=TIMEOUT).returncode:
            pytest.skip("there is no privilege to trace another process")
        assert_ends_well(process)


@pytest.mark.parametrize("root, control, frozen, thawed", [
    ("/sys/fs/cgroup", "cgroup.freeze", "1", "0"),
    ("/sys/fs/cgroup/freezer", "freezer.state", "FROZEN", "THAWED")], ids=["v2", "v1"])
def test_time_in_a_frozen_cgroup_does_not_count(compiled, root, control, frozen, thawed):
    root = Path(root, "unified") if Path(root, "unified").is_dir() else Path(root)
    group = root / f"flyrec-test-{os.getpid()}"
    if not (root / "cgroup.procs").exists() or run("mkdir", group, status=None).returncode:
        pytest.skip("there is no privilege to make a cgroup of this version")
    try:
        with spinning("--hang", "900ms") as process:
            (group / "cgroup.procs").write_text(str(process.program))
            (group / control).write_text(frozen)
            time.sleep(PAUSE)
            (group / control).write_text(thawed)
            assert_ends_well(process)
    finally:
        wait_until(lambda: not (group / "cgroup.procs").read_text())
        group.rmdir()


def test_a_hang_is_found_after_a_stop(compiled):
    with spinning("--hang", LIMIT) as process:
        os.kill(process.program, signal.SIGSTOP)
        time.sleep(0.3)
        os.kill(process.program, signal.SIGCONT)
        assert process.wait(TIMEOUT) == -signal.SIGTERM


@pytest.mark.parametrize("options", [["--hang", 600, "--on", "hang=300ms"],
                                     ["--on", "hang=300ms", "--hang", 600]], ids=str)
def test_an_incident_before_the_time_of_hang(compiled, options):
    with spinning(*options) as process:
        wait_until(incidents)
        assert process.communicate("\n", timeout=TIMEOUT)[0] == "done\n"
    assert "300" in incidents()[0]["cause"]


def test_an_end_before_the_time_of_on_hang(compiled):
    assert_hung("--on", "hang=600", STALLS, "hangs")
    assert not incidents()


@pytest.mark.parametrize("scenario", ["hangs_unflushed", "hangs_beside_a_busy_queue",
                                      "hangs_ahead_of_a_deep_queue"])
def test_a_true_hang_is_found(compiled, scenario):
    assert_hung(STALLS, scenario)


def test_a_true_hang_behind_a_transfer_whose_end_is_not_reported(monkeypatch):
    for variable, value in runtimes.environment("oclgrind").items():
        monkeypatch.setenv(variable, value)
    assert_hung(STALLS, "hangs_behind_a_write")


def test_a_true_hang_after_a_loss(compiled):
    assert_hung("--on-full", "overwrite", *SMALL_RINGS, STALLS, "hangs_after_a_loss")


def test_a_true_hang_in_another_pid_namespace(compiled):
    inside = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child"]
    if run(*inside, "true", status=None).returncode:
        pytest.skip("there is no privilege to make a namespace")
    assert_hung(*inside, STALLS, "hangs")


def test_cuda_programs_that_do_not_wait(double):
    assert_healthy(CUDA / "cuda_stalls", "polls")
    assert_healthy(CUDA / "cuda_stalls", "asks_for_other_things")
    assert "1@spin has not ended" in record("--hang", LIMIT, CUDA / "cuda_stalls", "polls", 1,
                                            status=-signal.SIGTERM).stderr


def test_a_cuda_launch_behind_another_streams_launches_that_have_no_events(double):
    assert_healthy(CUDA / "cuda_stalls", "waits_behind_a_long_stream")
