"""What survives the death of the program or of the collector, and what a full ring does."""
import os
import re
import signal
import struct
from pathlib import Path

import pytest

from support import (FLYREC, TIMEOUT, assert_trace_cmd_agrees, fields_of, flyrec, headings, info,
                     lines, live, need_times, program, record, report, runtime_has_times, start,
                     stat, wait_until, without_sites, without_summary)

ENDINGS = program("endings")
SET_UP_EVENTS = 24  # of the scenario "floods", without the sites, which depend on the compiler


def last_call():
    return [line["event"] for line in lines() if line["system"] == "opencl"][-1]


@pytest.mark.parametrize("scenario, status", [
    ("exits", 3), ("killed", -signal.SIGKILL), ("segfault", -signal.SIGSEGV)])
def test_every_call_survives_and_the_status_is_passed_on(runtime, scenario, status, arenas):
    record(ENDINGS, scenario, 500, status=status)
    kernel, = stat()["kernels"]
    assert (kernel["launches"], kernel["unfinished"]) == (500, 0)
    assert kernel["timed"] == (500 if runtime_has_times() else 0)
    assert last_call() == "clRetainDevice_exit"
    assert info()["exit_status" if status > 0 else "signal"] == abs(status)
    assert_trace_cmd_agrees()
    assert len(headings(live(ENDINGS, scenario, 5, status=status)[0])) == 5
    assert not list(arenas.iterdir())
    assert {path.suffix for path in Path().iterdir()} == {".dat", ".txt"}


def test_device_times_without_any_wait(runtime):
    need_times()
    record(ENDINGS, "never_waits", 300)
    assert stat()["kernels"][0]["timed"] == 300


def test_launches_are_printed_while_the_program_sleeps():
    process = start(FLYREC, "-o", "live.txt", ENDINGS, "sleeps", 3)
    process.stdout.readline()
    wait_until(lambda: Path("live.txt").read_text().count("\n); ") == 3)
    process.terminate()
    assert process.wait(TIMEOUT) == -signal.SIGTERM
    assert "unfinished" not in Path("live.txt").read_text()


def test_ctrl_c_in_a_hang_shows_what_was_unfinished():
    process = start(FLYREC, "-o", "live.txt", ENDINGS, "hangs", 2)
    process.stdout.readline()
    wait_until(lambda: "... waiting for 1@spin at " in Path("live.txt").read_text())
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(TIMEOUT) == -signal.SIGINT
    assert without_sites(without_summary(Path("live.txt").read_text())).endswith(
        "1@spin<1><1>(\n    int *x=<buffer #1 77>\n); unfinished\n"
        "clFinish(command_queue=#0) = unfinished\n")


def test_ctrl_c_finishes_the_file():
    process = start(FLYREC, "record", ENDINGS, "hangs", 2)
    process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(TIMEOUT) == -signal.SIGINT
    assert {k["name"]: (k["launches"], k["unfinished"]) for k in stat()["kernels"]} == {
        "increment": (2, 0), "spin": (1, 1)}


def test_the_launch_that_kills_the_process_is_there_with_its_input():
    record("--values", "--sync", ENDINGS, "kernel_faults", 1, status=-signal.SIGSEGV)
    assert report("-e", "kernel").endswith(
        "1@wild<1><1>(\n    int *x=<buffer #1 77>\n); unfinished\n")


def test_a_launch_behind_a_gate_that_stays_shut(runtime):
    # Intel's runtime cancels what is left when the program exits.
    end = "failed on the device: CL_DEVICE_NOT_AVAILABLE" if runtime == "intel" else "unfinished"
    assert live("--names-only", "-e", "kernel", ENDINGS, "gate_stays_shut")[0] == (
        f"1@increment<1><1>(); {end}\n")


def numbers_recorded():
    return [struct.unpack("<i", bytes.fromhex(line["fields"]["arg_value"]))[0]
            for line in lines("-e", "clSetKernelArg") if line.get("event") == "clSetKernelArg_exit"]


def assert_accounted_for(calls):
    summary = stat()
    marks = sum(line.get("event") in ("gap", "site") for line in lines())
    assert summary["lost"] > 0
    assert summary["events"] - marks + summary["lost"] == SET_UP_EVENTS + 2 * calls
    assert info()["lost"] == summary["lost"]
    assert re.search(r"^--- \d+ events? lost here ---$", report(), re.M)
    assert_trace_cmd_agrees()


def flood(*options, calls=20000):
    process = start(FLYREC, "record", "--buffer-size", "16K", *options, ENDINGS, "floods", calls)
    return process, int(process.stdout.readline())


def let_go(process, halves=2):
    process.stdin.write("\n" * halves)
    process.stdin.flush()


def test_wait_holds_the_program_until_the_collector_goes_on():
    process, pid = flood()
    process.send_signal(signal.SIGSTOP)
    let_go(process)
    wait_until(lambda: "futex" in Path(f"/proc/{pid}/wchan").read_text())
    process.send_signal(signal.SIGCONT)
    assert process.wait(TIMEOUT) == 0
    assert numbers_recorded() == list(range(20000))


def test_drop_keeps_the_oldest_and_counts_the_rest():
    process, _ = flood("--on-full", "drop")
    process.send_signal(signal.SIGSTOP)
    let_go(process)
    assert process.stdout.readline() == "done\n"
    process.send_signal(signal.SIGCONT)
    assert "events were lost" in process.communicate(timeout=TIMEOUT)[1]
    numbers = numbers_recorded()
    assert numbers == list(range(len(numbers))) and numbers
    assert_accounted_for(20000)


def test_overwrite_keeps_the_newest_and_counts_the_rest():
    record("--on-full", "overwrite", "--buffer-size", "16K", ENDINGS, "floods", 20000)
    numbers = numbers_recorded()
    assert numbers == list(range(20000 - len(numbers), 20000)) and numbers
    assert_accounted_for(20000)


def test_overwritten_launches_keep_their_names_and_types():
    record("--on-full", "overwrite", "--buffer-size", "8K", ENDINGS, "exits", 3000, status=3)
    assert "3000@increment<1><1>(\n    int *counts=<buffer #0>\n" in report()


def test_the_program_runs_on_when_the_collector_is_killed(arenas):
    calls = 100000
    process, pid = flood(calls=calls)
    let_go(process, 1)
    wait_until(lambda: sum(path.stat().st_size for path in Path().glob("*.spool")) > 3000)
    process.kill()
    let_go(process, 1)
    # Not reaped yet: a zombie must count as dead.
    assert process.stdout.read() == "done\n"
    assert "the collector has died" in process.stderr.read()
    process.wait()
    flyrec("recover", pid)
    summary = stat()
    assert summary["events"] - len(fields_of("site")) + summary["lost"] == SET_UP_EVENTS + 2 * calls
    numbers = numbers_recorded()
    assert numbers[0] == 0 and numbers[-1] == calls - 1 and numbers == sorted(set(numbers))


def test_an_idle_collector_sleeps():
    process, pid = flood()

    def wake_ups():
        return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)",
                             Path(f"/proc/{process.pid}/status").read_text())[1])

    before = wake_ups()
    with pytest.raises(Exception, match="timed out"):
        process.wait(1)
    assert wake_ups() - before <= 10
    process.communicate("\n", timeout=TIMEOUT)
