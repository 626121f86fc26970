"""-e, --kernel, --launch and LD_KERNEL_FILTER mean the same when recording and when reading."""
import pytest

from support import (calls, flyrec, headings, launches, lines, live, only_message, program, record,
                     report, run, stat)

KERNELS = [program("workers"), "three_kernels"]


@pytest.mark.parametrize("options, variable, expected", [
    (["--kernel", "scale"], "", "1@scale 2@scale 3@scale 4@scale"),
    (["--kernel", "scale*", "--launch", "2"], "", "2@scale 2@scale_add"),
    (["--kernel=reduce", "--kernel=*add", "--launch=4-"], "", "4@scale_add 4@reduce"),
    (["-e", "kernel", "--kernel", "r*", "--launch", "1,3-4"], "", "1@reduce 3@reduce 4@reduce"),
    (["--kernel", "!scale*", "--launch", "1"], "", "1@reduce"),
    (["--kernel", "!*add,scale*", "--launch", "1"], "", "1@scale"),
    ([], "scale:2,duc:4", "2@scale 2@scale_add 4@reduce"),
    ([], "add=1:reduce=3", "1@scale_add 3@reduce"),
    ([], "reduce=2:*", "2@reduce"),
    (["--kernel", "scale"], "scale:3", "3@scale"),
])
def test_launches(options, variable, expected):
    env = {"LD_KERNEL_FILTER": variable}
    expected = expected.split()
    assert headings(live(*options, *KERNELS, env=env)[0]) == expected
    record(*options, *KERNELS, env=env)
    assert headings(report()) == expected
    assert sum(launches().values()) == len(expected)
    record(*KERNELS)
    assert headings(report(*options, env=env)) == expected
    as_json = flyrec("report", "--json", *options, env=env).stdout
    assert as_json.count('"event": "launch"') == as_json.count('"complete"') == len(expected)


def test_exclusions_that_leave_out_nothing_or_everything():
    record(*KERNELS)
    result = flyrec("report", "--kernel", "!scael")
    assert len(headings(result.stdout)) == 12 and "no kernel matches" in only_message(result)
    assert "leaves out every kernel" in only_message(flyrec("report", "--kernel", "!*"))


@pytest.mark.parametrize("events, expected", [
    ("kernel", {"clEnqueueNDRangeKernel": 12}),
    ("memory", {"clCreateBuffer": 1, "clReleaseMemObject": 1}),
    ("sync", {"clFinish": 1, "clFlush": 1}),
    ("error", {"clFlush": 1}),
    ("sync,!clFlush", {"clFinish": 1}),
    ("build,!*Kernel,error", {"clCreateProgramWithSource": 1, "clBuildProgram": 1, "clFlush": 1}),
    ("!build,!query,!setup,!memory,!sync", {"clEnqueueNDRangeKernel": 12, "clSetKernelArg": 12}),
])
def test_calls(events, expected):
    record("-e", events, *KERNELS)
    assert calls() == expected
    record(*KERNELS)
    assert calls("-e", events) == expected
    selected = lines("-e", events)
    assert [line["ts"] for line in selected] == sorted(line["ts"] for line in selected)
    assert sum(line["system"] == "opencl" for line in selected) == 2 * sum(expected.values())


def test_the_live_default_leaves_out_calls_that_succeed():
    shown, _ = live(*KERNELS)
    assert [line for line in shown.splitlines() if line.startswith("cl")] == [
        "clFlush(command_queue=NULL) = CL_INVALID_COMMAND_QUEUE"]


def test_a_queue_of_any_depth_is_read_right():
    depth = 70000
    verdict = record("--nan", program("ordering"), "deep_queue", depth).stderr
    assert "found: 11@divide wrote" in verdict and "did not end" not in verdict
    assert report("--launch", 1, "-e", "kernel", "--names-only").startswith(
        "1@divide<1><1>(); TIME\n")
    for options, count in ([], depth), (["--launch", "1-100"], 100):
        kernel, = stat(*options)["kernels"]
        assert (kernel["launches"], kernel["timed"], kernel["unfinished"]) == (count, count, 0)
    flyrec("export", "-o", "deep.db")
    assert run("sqlite3", "deep.db", "select count(*), count(device_ns) from launches"
               ).stdout == f"{depth}|{depth}\n"


def test_a_launch_that_outlasts_many_calls_keeps_its_end():
    """Analyses that need the order of the calls stop waiting for it, and get its end later."""
    record("--hash", program("ordering"), "long_wait", 200000)
    assert "1@increment<1><1>(); TIME\n" in report("--names-only", "-e", "kernel")
    assert [line["event"] for line in lines("-e", "kernel", "--launch", 1)].count("complete") == 1
    assert flyrec("diff", "flyrec.dat", "flyrec.dat").stderr == ""


def test_asking_for_what_was_not_recorded():
    record("-e", "kernel", "--values=2", *KERNELS)
    assert "recorded with -e kernel" in only_message(flyrec("report", "-e", "sync"))
    assert "recorded with --values=2" in only_message(flyrec("report", "--values=all"))
    assert "again with --show-const" in only_message(flyrec("report", "--show-const"))


def test_a_mistyped_kernel_lists_those_seen():
    expected = "flyrec: no kernel matches --kernel 'scal'; kernels seen: scale, scale_add, reduce"
    assert only_message(flyrec("-o", "out", "--kernel", "scal", *KERNELS)) == expected
    assert only_message(record("--kernel", "scal", *KERNELS)) == expected
    record(*KERNELS)
    assert only_message(flyrec("report", "--kernel", "scal", status=2)) == expected
    assert "no launch was selected" in only_message(flyrec("stat", "--launch", "5"))
