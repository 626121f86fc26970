"""Each view shows the user's line. Most tests read one recording of one Python program."""
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from applications import PYTHON
from incidents import incidents
from support import (CUDA, PIPELINE, SOURCE, fields_of, flyrec, lines, only_message, program,
                     record, recover_last, run, start, stat, without_sites, without_times)
from test_redact import unpacked

HELPERS = '''import pyopencl as cl


def launch_it(kernel, queue, buffer):
    kernel(queue, (4,), None, buffer)  # launch
'''
TRAIN = '''import ctypes, os, sys
import numpy, pyopencl as cl
from helpers import launch_it


def forward():
    launch_it(divide, queue, buffer)  # forward


def backward():
    launch_it(divide, queue, buffer)  # backward


def allocate_secretly():
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, 16)  # allocate


def fail():
    try:
        cl.Buffer(context, cl.mem_flags.READ_WRITE, 1 << 50)  # fail
    except cl.Error:
        pass


context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
source = "kernel void divide(global float *x) { x[get_global_id(0)] /= 0 * x[3]; }"
divide = cl.Program(context, source).build().divide  # build
buffer = allocate_secretly()  # caller
host = numpy.zeros(4, "f")
cl.enqueue_copy(queue, buffer, host)  # write
for _ in range(3):
    forward()  # epoch
backward()  # last
queue.finish()  # wait
cl.enqueue_copy(queue, host, buffer)  # read
fail()  # try
if "lives" in sys.argv:
    for _ in range(int(sys.argv[-1])):
        forward()  # epoch again
    backward()  # last again
    queue.finish()
    print(os.getpid(), flush=True)
    sys.stdin.read()
code = compile("cl.enqueue_nd_range_kernel(queue, divide, (4,), None)", "odd;name\\n.py", "exec")
exec(code)  # odd
queue.finish()
ctypes.CDLL("libOpenCL.so.1").clRetainMemObject(ctypes.c_void_p(buffer.int_ptr))
'''


def at(mark, function="<module>"):
    """The site of the line that ends in that comment."""
    name, text = ("helpers.py", HELPERS) if mark == "launch" else ("train.py", TRAIN)
    number, = (n for n, line in enumerate(text.splitlines(), 1) if line.endswith(f"# {mark}"))
    return f"{function} ({name}:{number})"


LAUNCH = at("launch", "launch_it")
ALLOCATE = at("allocate", "allocate_secretly")
FAIL = at("fail", "fail")
FORWARD = [LAUNCH, at("forward", "forward"), at("epoch")]
BACKWARD = [LAUNCH, at("backward", "backward"), at("last")]
ODD = "<module> (odd;name\n.py:1)"


def write_program():
    Path("helpers.py").write_text(HELPERS)
    Path("train.py").write_text(TRAIN)
    return PYTHON, "-B", "train.py"


def texts(frames):
    return [f"{frame['function']} ({Path(frame['file']).name}:{frame['line']})" for frame in frames]


def stacks(*words):
    return {tuple(texts(group["frames"])): group["launches"]
            for group in stat("--by", "stack", *words)["groups"]}


def has_stack(text, frames):
    """Whether the frames have a line each, in that order, and the first is marked as the site."""
    shown = [line.strip() for line in text.splitlines()]
    after = iter(shown[shown.index(f"> {frames[0]}"):])
    return " < " not in text and all(frame in after for frame in frames[1:])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("recorded")


@pytest.fixture
def trace(folder):
    """flyrec.dat, and the run's incidents. The program's files are not there."""
    if not (folder / "flyrec.dat").exists():
        record("--on", "oom", "--nan", "-o", folder / "flyrec.dat", *write_program())
        os.remove("train.py")
        os.remove("helpers.py")
    shutil.copy(folder / "flyrec.dat", ".")


def test_the_live_view():
    shown = without_times(flyrec("--on", "oom", "--stacks", *write_program()).stderr)
    assert f"); TIME at {LAUNCH}\n" in shown and has_stack(shown, FORWARD)
    assert re.search(rf"^clCreateBuffer.* = CL_INVALID_BUFFER_SIZE at {re.escape(FAIL)}$", shown,
                     re.M)
    assert f", reached at {ALLOCATE}\n" in shown
    incident, = incidents()
    assert has_stack((incident["path"] / "incident.txt").read_text(), [FAIL, at("try")])
    assert incident["site"] == FAIL and incident["frames"][0]["module"].endswith(".so")


def test_report_has_the_site_once_for_each_operation(trace):
    shown = without_times(flyrec("report", "--names-only", "-e", "all").stdout).splitlines()
    for beginning, site in [
            ("1@divide", LAUNCH), ("create buffer #0", ALLOCATE), ("write buffer #0", at("write")),
            ("read buffer #0", at("read")), ("clFinish", at("wait")),
            ("clBuildProgram", at("build"))]:
        assert next(line for line in shown if line.startswith(beginning)).endswith(f" at {site}")
    assert [line.split("(")[0] for line in shown if line.startswith("cl") and " at " in line
            and not line.startswith(("clFinish", "clWaitForEvents"))] == ["clBuildProgram",
                                                                          "clCreateBuffer"]
    assert "5@divide<auto><4 items>(); TIME at <module> (odd;name\\x0a.py:1)" in shown


def test_any_trace_gives_whole_stacks(trace):
    assert "forward" not in flyrec("report").stdout
    shown = flyrec("report", "--stacks", "--names-only", "-e", "kernel", "--launch", 4).stdout
    heading, binding = shown.splitlines()[:2]
    assert heading.endswith(LAUNCH) and "_cl.cpython" in binding and has_stack(shown, BACKWARD)


def test_own_moves_the_site_when_reading(trace):
    assert flyrec("report", "--own", "!helpers.py", "--names-only", "-e", "kernel", "--launch",
                  4).stdout.splitlines()[0].endswith(f" at {BACKWARD[1]}")
    assert {group["site"] for group in stat("--by", "site", "--own", "!helpers.py")["groups"]} == {
        FORWARD[1], BACKWARD[1], ODD}


@pytest.mark.parametrize("command",
                         ["trace", "record", "env", "report", "stat", "leaks", "check", "nan"])
def test_each_command_with_sites_has_their_options(command):
    assert len(re.findall(r"^ +--(own|stacks)\b", flyrec(command, "--help").stdout, re.M)) == 2


def test_each_json_line_with_a_site_has_its_frames(trace):
    events = lines()
    for line in events:
        assert ("site" in line) == ("frames" in line) == (
            "site" in line["fields"] and line["event"] != "site")
    launched = [line for line in events if line["event"] == "launch"]
    assert [texts(line["frames"]) for line in launched[:4]] == [FORWARD] * 3 + [BACKWARD]
    assert [line["site"] for line in launched] == [LAUNCH] * 4 + [ODD]
    assert all(line.get("site", True) for line in events)
    assert [line["ts"] for line in events] == sorted(line["ts"] for line in events)
    assert all(isinstance(line["fields"]["site"], int) for line in launched)
    assert {at("build"), FAIL} <= {line["site"] for line in events if line["event"] == "caller"}
    assert [line for line in lines("-e", "kernel") if line["event"] == "launch"] == launched


def test_stat_by_site(trace):
    totals = stat("--by", "site")
    assert {group["site"]: group["launches"] for group in totals["groups"]} == {LAUNCH: 4, ODD: 1}
    assert {(group["site"], group["direction"], group["count"], group["bytes"])
            for group in totals["transfer_groups"]} == {(at("write"), "write", 1, 16),
                                                        (at("read"), "read", 1, 16)}
    for key, by_site, overall in [("device_ns", "groups", "kernels"),
                                  ("device_ns", "transfer_groups", "transfers")]:
        whole = sum(row[key] for row in totals[overall])
        assert sum(row[key] for row in totals[by_site]) == whole > 0
    calls = {call["name"]: call for call in totals["calls"]}
    finishes = [group for group in totals["wait_groups"] if group["function"] == "clFinish"]
    assert at("wait") in [group["site"] for group in finishes]
    assert sum(group["host_ns"] for group in finishes) == calls["clFinish"]["host_ns"]
    build, = totals["build_groups"]
    assert (build["site"], build["host_ns"]) == (at("build"), calls["clBuildProgram"]["host_ns"])
    shown = flyrec("stat", "--by", "site").stdout
    for row, site in [("divide +4", LAUNCH), ("read +1 +16 B", at("read")),
                      ("clFinish +1", at("wait")),
                      ("clBuildProgram +1", at("build"))]:
        assert re.search(rf"^{row} .*  {re.escape(site)}$", shown, re.M)
    assert "forward" not in shown


def test_stat_by_stack(trace):
    assert stacks() == {tuple(FORWARD): 3, tuple(BACKWARD): 1, (ODD, at("odd")): 1}
    assert re.search(r"^divide +3 .*\n    > " + r"\n      ".join(map(re.escape, FORWARD)) + "\n",
                     flyrec("stat", "--by", "stack").stdout, re.M)
    narrow = flyrec("stat", "--by", "stack", "--stacks", env={"COLUMNS": "50"}).stdout
    assert has_stack(narrow, BACKWARD)
    assert max(len(line) for line in narrow.split(" events, ")[0].splitlines()) == 50


def folded(*words):
    rows = [line.rpartition(" ") for line in flyrec("stat", "--folded", *words).stdout.splitlines()]
    return {tuple(stack.split(";")): int(ns) for stack, _, ns in rows}


def test_folded_stacks(trace):
    times = {group["launches"]: group["device_ns"] for group in stat("--by", "stack")["groups"]}
    own = folded("--by", "stack")
    assert set(own) == {(*FORWARD[::-1], "divide"), (*BACKWARD[::-1], "divide"),
                        (at("odd"), "<module> (odd:name\\x0a.py:1)", "divide")}
    assert own[(*FORWARD[::-1], "divide")] == times[3]
    whole = folded("--stacks")
    assert sum(own.values()) == sum(whole.values()) == stat()["kernels"][0]["device_ns"]
    assert all("_cl.cpython" in stack[-2] for stack in whole)
    empty = flyrec("stat", "--folded", "-e", "transfer")
    assert empty.stdout == "" and "there are no launches" in only_message(empty)
    for words in ["--json"], ["--by", "range"]:
        assert "--folded goes with" in only_message(flyrec("stat", "--folded", *words, status=2))


def test_cuda_has_the_same_groups_and_a_graph_is_folded_whole(double):
    record(CUDA / "cuda_streams", "captured")
    totals = stat("--by", "site")
    batches = sum(group["device_ns"] for group in totals["batch_groups"])
    assert sum(ns for stack, ns in folded().items() if stack[-1] == "[graph]") == batches > 0
    for key in "batch_groups", "wait_groups", "build_groups":
        assert totals[key] and all(re.search(r"\.c:\d+\)$", group["site"]) for group in totals[key])


def test_leaks(trace):
    for words in [], ["--all"], ["--at", "peak"]:
        assert ALLOCATE in flyrec("leaks", *words, status=None).stdout
        assert has_stack(flyrec("leaks", "--stacks", *words, status=None).stdout,
                         [ALLOCATE, at("caller")])
        found = json.loads(flyrec("leaks", "--json", *words, status=None).stdout)
        for key in "leaks", "sites":
            assert [texts(row["frames"]) for row in found[key] if row["kind"] == "buffer"] == [
                [ALLOCATE, at("caller")]]


def test_a_use_after_release_has_three_stacks():
    record(PIPELINE, "leak")
    misuse, = json.loads(flyrec("leaks", "--json", status=1).stdout)["used_after_release"]
    assert [texts(misuse[key])[0] for key in ("frames", "created_frames", "released_frames")] == [
        misuse[key] for key in ("site", "created_at", "released_at")]


def test_nan(trace):
    origin, = json.loads(flyrec("nan", "--json", status=1).stdout)["origins"]
    assert (origin["site"], texts(origin["frames"])) == (LAUNCH, FORWARD)
    assert f"launched at {LAUNCH}\n" in flyrec("nan", status=1).stdout
    assert has_stack(flyrec("nan", "--stacks", status=1).stdout, FORWARD)


def test_an_incident(trace, folder):
    incident, = incidents(folder)
    assert (incident["site"], texts(incident["frames"])) == (FAIL, [FAIL, at("try")])
    assert [(row["site"], texts(row["frames"])) for row in incident["allocations"]] == [
        (ALLOCATE, [ALLOCATE, at("caller")])]
    assert f"\n    at {FAIL}\n\n" in (incident["path"] / "incident.txt").read_text()
    assert f" at {FAIL}\n" in flyrec("report", incident["path"] / "trace.dat").stdout


def test_redact_removes_names_files_and_lines(trace):
    flyrec("redact", "-o", "shared.dat")
    for secret in b"allocate_secretly", b"helpers.py", b"_cl.cpython":
        assert secret in unpacked("flyrec.dat") and secret not in unpacked("shared.dat")
    assert {site["line"] for site in fields_of("site", "shared.dat")} == {0}
    assert " at " not in flyrec("report", "--stacks", "shared.dat").stdout
    assert {(group["site"], len(group["frames"])) for group in stat("--by", "site", "shared.dat")[
        "groups"]} == {(None, 0)}
    assert set(folded("shared.dat")) == {("[unknown]", "divide")}


def test_merge_keeps_the_sites_of_each_input(trace):
    record("-o", "native.dat", program("troubled"), "trains")
    flyrec("merge", "-o", "all.dat", "native.dat", "flyrec.dat")
    assert stacks("all.dat") == {**stacks("native.dat"), **stacks()} and len(stacks("all.dat")) == 6
    assert "flyrec merge makes one" in only_message(
        flyrec("stat", "--by", "site", "native.dat", "flyrec.dat", status=2))


def test_sites_outlive_the_files_a_kill_and_many_wraps():
    variables = dict(line.split("=", 1) for line in flyrec(
        "env", "--on-full", "overwrite", "--buffer-size", "16K", "--arena-size", "1M"
    ).stdout.splitlines())
    with start(*write_program(), "lives", 3000, env={**os.environ, **variables}) as process:
        try:
            assert int(process.stdout.readline()) == process.pid
            os.remove("train.py")
            os.remove("helpers.py")
            flyrec("snapshot", "-o", "running.dat", process.pid)
        finally:
            process.kill()
    assert process.returncode == -signal.SIGKILL
    recover_last()
    for path in "running.dat", "flyrec.dat":
        assert stat(path)["lost"] > 10000
        assert set(stacks(path)) == {(*FORWARD[:2], at("epoch again")),
                                     (*BACKWARD[:2], at("last again"))}


def test_a_trace_of_the_first_release_has_its_sites():
    """Its programs are gone, so the sites are addresses."""
    run("tar", "xzf", SOURCE / "tests/stored/incident-1.tar.gz")
    path = "incident-1/trace.dat"
    assert "\n1@divide<auto><4 items>(); 22.4 us at troubled+0x2808\n" in flyrec(
        "report", "--names-only", path).stdout
    assert [line["site"] for line in lines(path) if line["event"] == "launch"] == [
        "troubled+0x2808", "troubled+0x2808", "troubled+0x3162"]
    assert set(folded(path)) == {("troubled+0x2808", "divide"), ("troubled+0x3162", "divide")}


def test_other_tests_see_a_listing_without_its_sites():
    for line in ["); TIME{}", "read buffer #1, 4 bytes <1>; TIME (non-blocking){} [pid 3, tid 4]",
                 "); in flight at CUDA_ERROR_ASSERT{}", "); TIME in a > b{} [tid 7]"]:
        for site in "", " at <module> (a b.py:3)", " at f(int) (app+0x1a)", " at app+0x1a":
            assert without_sites(line.format(site)) == line.format("")
