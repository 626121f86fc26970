"""Provider flyrec, for OpenCL and CUDA, and flyrec stat --commands."""
import contextlib
import os
import re
from collections import namedtuple
from pathlib import Path

import pytest

from probing import (COUNTERS, SCRIPTS, assert_prints_like_stat, attached, count_both_ways, only,
                     semaphores, started_by, table_of, table_of_stat, under_gdb)
from support import (CUDA, PRELOAD, TIMEOUT, flyrec, program, record, run, runtime_has_times, start,
                     stat, wait_until)

IDLE = ["env", "FLYREC_RECORD=0", f"LD_PRELOAD={PRELOAD}"]
ABSENT = 2 ** 64 - 1
KINDS = "launch read write copy fill map unmap marker barrier batch other".split()

# The count and the elements of one round.
OPENCL_ROUND = {"launch add": (2, 80), "launch nothing": (1, 12), "read": (1, 24),
                "write": (1, 256), "copy": (1, 128), "fill": (1, 32), "map": (1, 40),
                "unmap": (1, 40), "marker": (1, None), "barrier": (1, None)}
CUDA_ROUND = {"launch saxpy": (1, 16), "read": (1, 8), "write": (1, 64), "fill": (1, 16),
              "marker": (1, None), "barrier": (1, None), "batch": (1, None)}

Handles = namedtuple("Handles", "pid megahertz context queue first second")
Stop = namedtuple("Stop", "probe filter status context queue udata elements bytes api buffers "
                  "function kernel frequency counters device_ns queue_ns latency_ns")


def rounds_of(one, rounds):
    return {name: {"count": count * rounds, "elements": elements and elements * rounds}
            for name, (count, elements) in one.items()}


@contextlib.contextmanager
def running(*words):
    """The program has made one round by itself."""
    def step(line="go"):
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"

    with start(*words) as process:
        process.handles = Handles(*(int(word, 0) for word in process.stdout.readline().split()))
        process.step = step
        yield process
        process.stdin.close()
        assert process.wait(TIMEOUT) == 0, process.stderr.read()


def counting(pid):
    return attached(pid, PRELOAD, 2, SCRIPTS / "table", "-n", "commands-flyrec.bt")


def test_stat_counts_each_command_and_invents_no_counter(runtime):
    record(program("probed"), "rounds", input="go\ngo\n")
    summary = stat("--commands")
    assert table_of_stat(summary, ["count", "elements"]) == rounds_of(OPENCL_ROUND, 3)
    assert summary["remedies"] == []
    for row in summary["commands"]:
        assert [row[counter] for counter in COUNTERS] == [None] * len(COUNTERS)
        assert row["synchronous"] == (3 if row["command"] in ("read", "map") else 0)
        assert sum(bucket["count"] for bucket in row["histogram"]) == row["measured"]["latency_ns"]
        assert (row["latency_ns"] is None) == (row["command"] == "barrier")
    add, = (row for row in summary["commands"] if row["kernel"] == "add")
    kernel, = (kernel for kernel in summary["kernels"] if kernel["name"] == "add")
    assert add["device_ns"] == (kernel["device_ns"] if runtime_has_times() else None)
    assert add["bytes"] is None
    assert add["latency_ns"] >= add["queue_ns"] if runtime_has_times() else add["queue_ns"] is None

    text = flyrec("stat", "--histogram").stdout
    assert re.search(r"^command +count +elements +cycles +cross +split +unzip +copy +retry +nomap "
                     r"+emulate +device +latency +p99\nlaunch add +6 +240( +-){8} ", text, re.M)
    bars = re.search(r"^latency of launch add\n((?:  from .*\n)+)", text, re.M)[1]
    assert sum(map(int, re.findall(r"(\d+) \|", bars))) == 6 and "#" * 40 in bars
    assert list(table_of_stat(stat("--commands", "-e", "kernel", "--kernel", "add"), [])) == [
        "launch add"]
    assert flyrec("stat", "--commands", "-e", "query").stdout.startswith("no commands")


def test_bpftrace_comes_and_goes_while_nothing_is_recorded(arenas):
    with running(*IDLE, program("probed"), "rounds") as process:
        for rounds in 2, 1:
            process.step()
            with counting(process.pid) as tool:
                for _ in range(rounds):
                    process.step()
            table = table_of(tool.output)
            assert only(["count", "elements"], table) == rounds_of(OPENCL_ROUND, rounds)
            assert table["write"]["device_ns"] is None and table["write"]["latency_ns"] > 0
            assert semaphores(process.pid, PRELOAD) == [0, 0, 0]
    assert os.listdir(arenas) == []


def count(*words):
    return count_both_ways("commands-flyrec.bt", *words, input="go\ngo\n")


def test_bpftrace_and_stat_agree_to_the_nanosecond():
    table = count(program("probed"), "rounds")
    assert only(["count", "elements"], table) == rounds_of(OPENCL_ROUND, 3)
    assert table["launch add"]["device_ns"] > 0


def test_the_table_is_that_of_stat():
    assert_prints_like_stat("commands-flyrec.bt", program("probed"), "rounds", input="go\n")


def test_long_names_stay_apart_and_many_latencies_are_rounded_alike():
    names = ["k" * 130 + end for end in "ab"]
    Path("app.py").write_text(f"""import pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
source = "".join("kernel void %s() {{}}" % name for name in {names})
for kernel in cl.Program(queue.context, source).build().all_kernels():
    kernel(queue, [1], None)
for _ in range(4200):
    cl.enqueue_marker(queue)
queue.finish()
""")
    assert {name: row["count"] for name, row in count("/usr/bin/python3", "app.py").items()} == {
        f"launch {names[0]}": 1, f"launch {names[1]}": 1, "marker": 4200}


def test_a_program_that_is_started_keeps_its_input_and_status(arenas):
    command = ["A=a b", "sh", "-c", 'read -r word; echo "$A $word"; exit 3']
    result = started_by("run", command, "slow.bt", "flyrec", 0, input="c\n", status=3)
    assert "a b c\n" in result.stdout
    result = started_by("run", [program("probed"), "rounds"], "latency.bt", "flyrec")
    assert "@microseconds[write]" in result.stdout and os.listdir(arenas) == []
    alone = started_by("table", [program("probed"), "rounds"], "commands-flyrec.bt").stdout
    assert re.search(r"^launch add +2 +80( +-){8}( +[\d.]+ [um]?s){3}$", alone, re.M)
    assert "missing" in started_by("table", ["./missing"], "commands-dax.bt", status=127).stderr
    result = started_by("table", ["touch", "ran"], "commands-dax.bt", status=125)
    assert "did not attach" in result.stderr and not Path("ran").exists()
    assert "no script" in started_by("table", ["true"], "none.bt", status=2).stderr


def test_bpftrace_and_stat_agree_on_a_real_program():
    table = count("clblast_test_xaxpy")
    assert sum(row["count"] for name, row in table.items() if name.startswith("launch")) == 144


def test_bpftrace_and_stat_agree_on_cuda(double):
    table = count(CUDA / "cuda_probed", "rounds")
    assert {name: row["count"] for name, row in table.items()} == {
        **dict.fromkeys(CUDA_ROUND, 3), "write": 3 + 2}


def test_bpftrace_comes_late_to_cuda_and_survives_a_reset(double):
    with running(*IDLE, CUDA / "cuda_probed", "rounds") as process:
        for line in "reset", "go":
            with counting(process.pid) as tool:
                process.step()
            table = table_of(tool.output)
            assert only(["count", "elements"], table) == rounds_of(CUDA_ROUND, 1)
            assert table["launch saxpy"]["device_ns"] is not None
            process.step(line)


def test_what_one_tool_has_left_does_not_reach_the_next(double):
    with running(*IDLE, CUDA / "cuda_probed", "rounds") as process:
        with counting(process.pid):
            process.step()
            process.step("launch")
        process.step()
        with counting(process.pid) as tool:
            process.step()
        assert table_of(tool.output)["launch saxpy"]["count"] == 1


def test_scripts_for_latency_and_slow_commands():
    with running(*IDLE, program("probed"), "rounds") as process:
        def script(name, *words, awaited=""):
            with open("said", "w") as said, attached(
                    process.pid, PRELOAD, 2, "bpftrace", "-B", "line", SCRIPTS / name, "flyrec",
                    *words, stdout=said):
                process.step()
                # At a signal, bpftrace drops the lines that it has yet to print.
                wait_until(lambda: re.search(awaited, Path("said").read_text(), re.S))
            return Path("said").read_text()

        latency, none = script("latency.bt"), script("slow.bt", 10**9)
        every = script("slow.bt", 0, awaited="Kernel add\n.*Kernel add\n")
    launches = re.search(r"@microseconds\[launch\]: \n((?:\[.*\n)+)", latency)[1]
    assert sum(map(int, re.findall(r"(\d+) \|", launches))) == 3
    assert sorted(re.findall(r"^launch +0 +(\d+) .* clEnqueueNDRangeKernel add$", every, re.M)) == [
        "16", "64"]
    assert "clEnqueue" not in none


def stops_in(*words):
    """What gdb reads at each probe, by the offsets in the docs; and the program's handles."""
    def word(argument, offset, bits=64):
        return f"*(unsigned {'long' if bits == 64 else 'int'} *)($_probe_arg{argument} + {offset})"

    values = ["$_probe_arg0", word(2, 0, 32), *(word(1, at) for at in range(8, 48, 8)),
              word(1, 48, 32), word(1, 52, 32), word(1, 56), word(1, 64), word(3, 0), word(3, 8),
              *(word(3, at, 32) for at in range(16, 44, 4)), word(3, 64), word(3, 72), word(3, 80)]
    ending = "".join(
        f'break -probe-stap flyrec:{probe}\ncommands\nsilent\nprintf "= {probe} %s %s'
        f'{" %lu" * len(values)}\\n", $_probe_arg1 + 184, $_probe_arg1 + 232, {", ".join(values)}\n'
        'continue\nend\n' for probe in ("execute", "poll"))
    printed = under_gdb(
        f"set exec-wrapper {' '.join(IDLE)}\n{ending}break -probe-stap flyrec:post\ncommands\n"
        'silent\nprintf "= post %lu %lu %lu\\n", $_probe_arg0, $_probe_arg1, $_probe_arg2\n'
        f"continue\nend\nrun {' '.join(words[1:])} </dev/null >handles\n", words[0])
    posts = [tuple(map(int, line[1:])) for line in printed if line[0] == "post"]
    ends = []
    for probe, function, kernel, *numbers in (line for line in printed if line[0] != "post"):
        numbers = list(map(int, numbers))
        ends.append(Stop(probe, *numbers[:8], numbers[9:11][:numbers[8]], function, kernel,
                         numbers[11], numbers[12:20], *numbers[20:]))
    handles = Handles(*(int(word, 0) for word in open("handles").read().split()))
    assert sorted(posts) == sorted((end.context, end.queue, end.udata) for end in ends
                                   if end.probe == "poll")
    assert len({end.udata for end in ends}) == len(ends)
    for end in ends:
        assert (end.filter >> 16, end.status, end.context) == (0x100, 0, handles.context)
        assert end.frequency == (handles.megahertz or ABSENT)
        assert end.counters == [ABSENT] + [2 ** 32 - 1] * 7
    return sorted(ends, key=lambda end: end.udata), handles


def described(end):
    return (end.probe, KINDS[end.filter & 0xffff], end.function, end.kernel,
            *(None if number == ABSENT else number for number in (end.elements, end.bytes)))


@pytest.mark.parametrize("profiled", "01")
def test_gdb_reads_the_arguments_of_each_probe(profiled):
    ends, handles = stops_in(program("probed"), "rounds", profiled)
    assert list(map(described, ends)) == [
        ("poll", "write", "clEnqueueWriteBuffer", "", 256, 256),
        ("poll", "launch", "clEnqueueNDRangeKernel", "add", 64, None),
        ("poll", "launch", "clEnqueueNDRangeKernel", "add", 16, None),
        ("poll", "launch", "clEnqueueNDRangeKernel", "nothing", 12, None),
        ("poll", "copy", "clEnqueueCopyBuffer", "", 128, 128),
        ("poll", "fill", "clEnqueueFillBuffer", "", 32, 32),
        ("poll", "marker", "clEnqueueMarkerWithWaitList", "", None, None),
        ("poll", "barrier", "clEnqueueBarrier", "", None, None),
        ("execute", "read", "clEnqueueReadImage", "", 24, 24),
        ("execute", "map", "clEnqueueMapBuffer", "", 40, 40),
        ("poll", "unmap", "clEnqueueUnmapMemObject", "", 40, 40)]
    both = [handles.first, handles.second]
    assert [end.buffers for end in ends[:6]] == [both[1:], both, both, [], both, both[:1]]
    assert {(end.queue, end.api) for end in ends} == {(handles.queue, 1)}
    for end in ends[:6]:
        if profiled == "1":
            assert end.queue_ns + end.device_ns == end.latency_ns < ABSENT
        else:
            assert end.queue_ns == end.device_ns == ABSENT > end.latency_ns
    assert ends[7].latency_ns == ABSENT


def test_gdb_reads_the_probes_of_cuda(double):
    ends, handles = stops_in(CUDA / "cuda_probed", "rounds")
    assert list(map(described, ends[-7:])) == [
        ("poll", "write", "cuMemcpyAsync", "", 64, 64),
        ("poll", "launch", "cuLaunchKernel", "saxpy", 16, None),
        ("poll", "marker", "cuEventRecord", "", None, None),
        ("poll", "barrier", "cuStreamWaitEvent", "", None, None),
        ("poll", "batch", "cuGraphLaunch", "", None, None),
        ("poll", "fill", "cuMemsetD32", "", 16, 16),
        ("execute", "read", "cuMemcpyDtoH", "", 8, 8)]
    assert [ends[-7].buffers, ends[-6].buffers] == [[handles.first],
                                                    [handles.first, handles.second]]
    assert all(end.api == 2 and end.device_ns <= end.latency_ns < ABSENT for end in ends)


@pytest.mark.parametrize("name, scenario", [("transfers", "linear"), ("transfers", "rectangles")])
def test_a_program_cannot_tell(runtime, name, scenario):
    untraced = run(program(name), scenario).stdout
    assert run(*IDLE, program(name), scenario).stdout == untraced
    stops = under_gdb(f"set exec-wrapper {' '.join(IDLE)}\nbreak -probe-stap flyrec:post\n"
                      f'commands\nsilent\nprintf "= post\\n"\ncontinue\nend\n'
                      f"run {scenario} >output\n", program(name))
    assert stops and open("output").read() == untraced
