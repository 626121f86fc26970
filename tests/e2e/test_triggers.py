"""A trigger fires, with a whole incident, whatever has become of its events in the rings."""
import os
import re
import signal

import pytest

from incidents import functions, incidents
from support import (CUDA, FLYREC, TIMEOUT, assert_trace_cmd_agrees, flyrec, info, messages,
                     program, record, report, run, start, wait_until)

FLOODED = program("flooded")
SMALL_RINGS = ["--buffer-size", "16K"]
OVERWRITE = ["--on-full", "overwrite"]
each_policy = pytest.mark.parametrize("policy", ["overwrite", "drop"])


def hang_of(*words):
    with start(FLYREC, "record", *SMALL_RINGS, "--on", "oom,error,hang=1", *words) as process:
        try:
            wait_until(lambda: incidents() or process.poll() is not None)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate(timeout=TIMEOUT)
    incident, = incidents()
    assert incident["lost"] or "drop" in words
    return incident


def assert_whole_hang(incident, name):
    assert incident["cause"] == f"{name} has not ended within 1.0 s"
    assert [command["name"] for command in incident["in_flight"]] == [name]
    assert functions(incident["site"]) == ["launch_on"]
    trace = incident["path"] / "trace.dat"
    assert re.search(rf"^{name}<.*\n.* \*x=<buffer #0>\n    int ends=<0>\n", report(trace), re.M)
    assert_trace_cmd_agrees(trace)


@each_policy
def test_a_hang_whose_launch_was_lost(policy):
    assert_whole_hang(hang_of("--on-full", policy, FLOODED, "hangs", 1000), "1002@spin")


def test_a_hang_behind_more_commands_than_the_scoreboard_holds():
    assert_whole_hang(hang_of(*OVERWRITE, FLOODED, "hangs", 10000), "10002@spin")


def test_a_hang_while_another_ring_keeps_going_round():
    assert_whole_hang(hang_of(*OVERWRITE, FLOODED, "hangs_beside_a_busy_thread"), "2@spin")


@each_policy
def test_lost_events_make_no_hang(policy):
    result = record("--on-full", policy, *SMALL_RINGS, "--hang", "700ms", FLOODED,
                    "only_seems_to_hang")
    assert result.stdout == "done\n" and info()["lost"]


@each_policy
def test_a_failure_after_a_probe_and_before_many_frees(policy):
    said = record("--on-full", policy, *SMALL_RINGS, "--on", "oom,error,hang=600", FLOODED,
                  "runs_out_and_frees").stderr
    probe, real = incidents()
    assert (functions(probe["site"]), probe["allocations"]) == (["probe"], [])
    assert functions(real["site"]) == ["allocate"] and f"size={2 ** 50 + 1}," in real["cause"]
    assert [(functions(held["site"]), held["count"], held["bytes"])
            for held in real["allocations"]] == [(["allocate"], 5000, 500000)]
    assert real["passed_over"] == 99 and "--on oom passed over 99 causes" in said
    assert real["cause"] in report("-e", "error", real["path"] / "trace.dat")
    assert_trace_cmd_agrees(real["path"] / "trace.dat")


def test_a_nan_whose_events_were_overwritten():
    record(*OVERWRITE, *SMALL_RINGS, "--on", "nan", FLOODED, "overflows")
    incident, = incidents()
    assert incident["cause"] == "3@divide wrote inf into x[0]" and incident["lost"]
    assert functions(incident["site"]) == ["divide"]
    assert report(incident["path"] / "trace.dat").count(incident["cause"]) == 1


@pytest.mark.parametrize("status, saved", [(0, [0, 2]), (3, [0, 2, 3])])
def test_a_site_is_armed_again_and_a_failed_programs_last_cause_is_saved(status, saved):
    said = record("--on", "oom", FLOODED, "fails_again", status, status=status).stderr
    assert [int(re.search(r"size=(\d+)", each["cause"])[1]) - 2 ** 50
            for each in incidents()] == saved
    assert f"--on oom passed over {4 - len(saved)} cause" in said


def test_the_newest_incidents_are_kept_and_the_only_one_of_its_kind():
    # Without lines, each call is a site of its own.
    run("strip", "-o", "stripped", FLOODED)
    said = flyrec("record", "--on", "oom,error", "./stripped", "fails_everywhere").stderr
    saved = re.findall(r"; saved in (.*)", said)
    assert [str(each["path"]) for each in incidents()] == saved[:1] + saved[-31:]
    assert f"removed {len(saved) - 32} older incident" in said
    passed_over = int(re.search(r"--on error passed over (\d+)", said)[1])
    assert len(saved) > 32 and len(saved) + passed_over == 65


def test_definitions_stay_right_when_many_programs_have_come_and_gone():
    record(*OVERWRITE, "--arena-size", "2M", "--buffer-size", "256K", "--on", "oom", FLOODED,
           "makes_programs", 60000, env={"THEN_FAIL": "1"})
    for trace in "flyrec.dat", incidents()[0]["path"] / "trace.dat":
        shown = report("-e", "kernel", trace)
        assert "2@divide<auto><2 items>(\n    float *x=<buffer #1>\n    float by=<2>\n" in shown
        assert "    int ends=<1>\n" in shown
        known = info(trace)
        assert len(known["processes"]) == len(known["devices"]) == 1
        assert_trace_cmd_agrees(trace)
    assert "divide (flooded.c:" in flyrec("stat", "--by", "site").stdout


def test_cudas_definitions_stay_right_when_many_modules_have_come_and_gone(double):
    record(*OVERWRITE, "--buffer-size", "256K", CUDA / "cuda_churning", "churns", 8000)
    shown = report("-e", "kernel")
    assert shown.count("@saxpy<") == shown.count("    float arg1=<") > 100
    assert "8002@saxpy<16><1>(\n    unsigned int arg0=<16>\n    float arg1=<3>\n" in shown
    assert len(info()["programs"]) < 4096


def test_each_trigger_after_a_service_has_made_and_released_every_kind_of_object():
    """./dev test full has it run for ten minutes, which shows whether its memory is flat."""
    seconds = int(os.environ.get("FLYREC_TEST_SERVICE_SECONDS", 2))
    with start(FLYREC, "record", *OVERWRITE, "--on", "nan,oom,error,hang=1", program("churning"),
               "serves", seconds) as process:
        try:
            tenths = [[int(n) for n in process.stdout.readline().split()] for _ in range(10)]
            wait_until(lambda: len(incidents()) == 4 or process.poll() is not None)
        finally:
            process.terminate()
            process.communicate(timeout=TIMEOUT)
    rounds = tenths[-1][0]
    print("rounds, and kilobytes of the program and of flyrec:", *tenths, sep="\n")
    assert [(each["trigger"], re.sub(r"\(.*\)", "", each["cause"]), functions(each["site"])[0])
            for each in incidents()] == [
        ("oom", "clCreateBuffer = CL_INVALID_BUFFER_SIZE", "provoke"),
        ("error", "clSetKernelArg = CL_INVALID_ARG_INDEX", "provoke"),
        ("nan", f"{rounds + 1}@divide wrote inf into x[0]", "launch_on"),
        ("hang", "1@spin has not ended within 1.0 s", "launch_on")]
    for each in incidents():
        assert [(held["count"], held["bytes"]) for held in each["allocations"]] == [(1, 4)]
    shown = report(each["path"] / "trace.dat")
    assert f"{rounds + 1}@divide<1><1>(\n    float *x=<buffer #" in shown
    assert messages(f"job{rounds - 1}") == ["served"]
    if seconds >= 600:
        assert all(late < early + 2000 for early, late in zip(tenths[1][1:], tenths[-1][1:]))
