"""Programs for CUDA's driver API, traced on the test double."""
import os
import re
import signal
from pathlib import Path

import pytest

from support import (CUDA, DOUBLE, FLYREC, SOURCE, TIMEOUT, assert_trace_cmd_agrees, calls,
                     fields_of, flyrec, info, launches, lines, live, nvcc, only_message, record,
                     report, run, start, stat, wait_until)

pytestmark = pytest.mark.usefixtures("double")

LAUNCHES = CUDA / "cuda_launches"
STREAMS = CUDA / "cuda_streams"
LOOKUPS = CUDA / "cuda_lookups"
EDGES = CUDA / "cuda_edges"
NAMED = {"IMAGE": "debug.fatbin"}
NEVER_BY_ITSELF = {"DOUBLE_LATENCY_US": "100000000"}
SCENARIOS = [[LAUNCHES, name] for name in (
    "simple forms on_devices handles arguments variable table memories transfers leaky".split())
             ] + [[STREAMS, name]
                  for name in "captured built beside_a_capture faults gated contexts".split()]
SCENARIOS += [[EDGES, name] for name in "deep_queue detached reset idle_after_a_read".split()]


def brief(*words, **options):
    return live("--names-only", *words, **options)[0].splitlines()


def kernels(*words, **options):
    return brief("-e", "kernel", *words, **options)


def test_a_launch_looks_as_in_opencl():
    assert live("--values=4", "--launch", 1, LAUNCHES, "simple", env=NAMED) == ("""\
create buffer #0, 64 bytes
write buffer #0, 64 bytes <bytes 00 00 00 00 00 00 80 3f 00 00 00 40 00 00 40 40 ...>; TIME
create buffer #1, 64 bytes
write buffer #1, 64 bytes <bytes 00 00 20 41 00 00 20 41 00 00 20 41 00 00 20 41 ...>; TIME
1@saxpy<16><1>(
    unsigned int n=<16>
    float a=<2>
    const float *x=<buffer #0 0, 1, 2, 3, ...>
    float *y=<buffer #1 10, 10, 10, 10, ...>
    ----
    float *y=<buffer #1 10, 12, 14, 16, ...>
); TIME
read buffer #1+60, 4 bytes <85>; TIME
release buffer #0
release buffer #1
""", "85\n")


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario[1])
def test_the_program_cannot_tell(scenario):
    """Among these are captures, which any wait or query of a tracer's would spoil."""
    expected = run(*scenario).stdout
    for options in [], ["--values"], ["--sync", "--hash", "--nan"]:
        assert record(*options, *scenario).stdout == expected
    assert_trace_cmd_agrees()
    assert run(FLYREC, "capture", "-o", "cases", "--last", 2, *scenario).stdout == expected
    assert run(
        *scenario, env={
            "LD_PRELOAD": str(CUDA.parents[1] / "lib/libflyrec-preload.so"),
            "FLYREC_RECORD": "0"}).stdout == expected


def test_each_form_of_launch():
    assert [line for line in kernels(LAUNCHES, "forms") if "@" in line] == [
        "1@saxpy<4,2><2,1>(); TIME", "2@saxpy<4><4><cluster 2><shared 60000><stream #1>(); TIME",
        "3@saxpy<8><2><cooperative>(); TIME", "4@saxpy<16><1><per-thread stream #2>(); TIME",
        "5@saxpy<2048><1>(); refused: CUDA_ERROR_INVALID_VALUE", "5@saxpy<8,1><1,2>(); TIME"]
    record(LAUNCHES, "forms")
    assert {
        tuple(argument["value"] for argument in launch["args"])
        for launch in fields_of("launch")} == {("16", "2", "buffer #0", "buffer #1")}
    assert kernels(LAUNCHES, "on_devices") == [
        "run on several devices; TIME", "1@saxpy<16><1><cooperative><stream #1>(); one of several"]


def test_the_twins_have_the_threads_own_stream():
    shown, result = live("-e", "kernel", "--values=2", CUDA / "cuda_per_thread", "simple")
    assert re.findall(r"^\d@.*", shown, re.M) == [
        f"{number}@saxpy<16><1><per-thread stream #0>(" for number in (1, 2)]
    assert "----\n    float *arg3=<buffer #1 10, 15, ...>" in shown and result == "85\n"


def test_each_way_to_load_and_find_a_kernel():
    """A CUkernel among them, which the functions for a CUfunction refuse."""
    shown, _ = live("-e", "kernel", LAUNCHES, "handles", env=NAMED)
    assert shown.count("    float a=<2>\n") == shown.count("@saxpy<") == 5


def test_types_come_from_the_symbol():
    shown, _ = live("-e", "kernel", LAUNCHES, "arguments")
    assert re.sub("<bytes 02( ..){15}", "<PAIR", shown) == """\
1@demo::scale<double><2><1>(
    char arg0=<5>
    Pair arg1=<PAIR; at 8: buffer #2+16>
    double arg2=<0.5>
); TIME
1@plain<2><1>(
    arg0=<buffer #1+56 bytes 00 00 20 41 00 00 20 41>
    arg1=<bytes 03 00 00 00>
    ----
    arg0=<buffer #1+56 bytes 00 00 50 41 00 00 50 41>
); TIME
1@nothing<1><1>(
    const float *arg0=<NULL>
    float *arg1=<buffer #1+64 (its end)>
    int arg2=<-1>
    ----
    float *arg1=<buffer #1+64 (its end)>
); TIME
"""
    assert "arg0=<buffer #1+56 13, 13>" in live("--type", "plain:0=float", LAUNCHES, "arguments")[0]


@pytest.mark.parametrize("form", [["-fatbin"], ["-cubin"], ["-fatbin", "--no-compress"],
                                  ["-fatbin", "--compress-mode=speed"]], ids=" ".join)
def test_names_come_from_debug_information(form):
    nvcc("-G", *form, "-o", "image", SOURCE / "tests/cuda/kernels.cu")
    record(LAUNCHES, "arguments", env={"IMAGE": os.path.relpath("image", CUDA)})
    assert [[(argument["type"], argument["name"]) for argument in launch["args"]]
            for launch in fields_of("launch")][:2] == [[("char", "tag"), ("Pair", "pair"),
                                                        ("double", "factor")],
                                                       [("float *", "x"), ("int", "step")]]
    pair = fields_of("launch")[0]["args"][1]
    assert re.fullmatch(r"\{count=2, unused=-?\d+, values=\d+\}; at 8: buffer #2\+16",
                        pair["value"])


@pytest.mark.parametrize("pattern", ["demo::scale<double>", "demo::scale", "scale", "*::s*"])
def test_a_cxx_kernel_is_selected_by_any_of_its_names(pattern):
    assert kernels("--kernel", pattern, LAUNCHES,
                   "arguments") == ["1@demo::scale<double><2><1>(); TIME"]


def test_a_driver_that_does_not_give_the_layout():
    shown, _ = live("-e", "kernel", LAUNCHES, "simple", env={"DOUBLE_VERSION": "12020"})
    assert shown.splitlines() == [
        "warning: saxpy is shown without arguments: the driver does not say what its parameters "
        "are; that needs CUDA 12.4", "1@saxpy<16><1>(); TIME", "2@saxpy<16><1>(); TIME"]


def test_each_kind_of_memory():
    shown, _ = live("--values=2", LAUNCHES, "memories")
    assert re.findall("^create (.*)", shown, re.M)[2:] == [
        "buffer #2 (managed), 64 bytes", "buffer #3 (pinned host memory), 64 bytes",
        "buffer #4 (pinned host memory), 4096 bytes", "buffer #5, 64 bytes",
        "buffer #6, 1024 bytes", "buffer #7 (mapped), 2097152 bytes",
        "buffer #8 (mapped), 2097152 bytes"]
    assert re.findall(r"----\n    float \*arg0=<buffer (#\S+) 0, 2",
                      shown) == ["#2", "#3", "#4", "#5", "#6", "#7+2097144"]
    assert sorted(re.findall(r"^release buffer #(\d)", shown, re.M)) == list("012345678")


def test_each_kind_of_transfer():
    shown, _ = live("-e", "transfer", "--values=2", "--transfer-type", "float", LAUNCHES,
                    "transfers")
    assert [line for line in shown.splitlines()[2:] if not line.startswith("cuMemcpy")] == [
        "write buffer #1+8, 8 bytes <7, 8>; TIME (non-blocking)",
        "read buffer #1+4, 8 bytes <10, 7>; TIME (non-blocking)",
        "copy buffer #0+16 to buffer #1, 8 bytes <4, 5>; TIME", "read buffer #0, 4 bytes <0>; TIME",
        "fill buffer #0, 8 bytes <1, 1>; TIME", "fill buffer #0, 12 bytes <0, ...>; TIME",
        "write buffer #1+20, 16 bytes <0, 8, ...>; TIME",
        "copy buffer #0 to image #3+16, 32 bytes; TIME",
        "copy buffer #0 to buffer #1, 4 bytes; one of several",
        "copy buffer #0+56 to buffer #1+60, 4 bytes; one of several",
        "warning: cuMemcpyHtoD is out of range: 8 bytes at offset 60 of buffer #1, which has 64",
        "read buffer #1+60, 4 bytes <14>; TIME"]
    record(LAUNCHES, "transfers")
    assert [transfer["host_memory"] for transfer in fields_of("transfer")[2:4]] == [1, 3]


def test_a_copy_past_the_end_of_managed_memory():
    assert ("warning: cuMemcpyDtoD is out of range: 64 bytes at offset 0 of buffer #2, which has 32"
            in brief(EDGES, "past_managed_memory"))


def test_a_graph_is_shown_with_its_kernels():
    assert kernels(STREAMS, "captured") == [
        "1@saxpy<16><1><stream #1>(); TIME", "saxpy<16><1><stream #1>(); captured into a graph",
        "amplify<16><1><stream #2>(); captured into a graph", "run graph; TIME",
        "2@saxpy<16><1><stream #1>(); in a graph", "1@amplify<16><1><stream #1>(); in a graph",
        "saxpy<16><1><stream #1>(); captured into a graph",
        "amplify<16><1><stream #3>(); captured into a graph", "run graph; TIME",
        "3@saxpy<16><1>(); in a graph", "2@amplify<16><1>(); in a graph"]


@pytest.mark.parametrize("scenario, factors, counts", [("captured", [1, 2, 3], {
    "saxpy": 3,
    "amplify": 2}), ("built", [2, 3, 4], {
        "saxpy": 3,
        "amplify": 2})])
def test_a_graph_that_is_changed(scenario, factors, counts):
    record(STREAMS, scenario)
    assert launches() == counts
    assert [
        int(launch["args"][1]["value"]) for launch in fields_of("launch")
        if launch["kernel"] == "saxpy" and launch["number"]] == factors


def test_the_memory_of_a_graph_is_not_freed_by_its_capture():
    shown, _ = live(STREAMS, "beside_a_capture")
    assert "int *arg0=<buffer #2>\n); in a graph" in shown and "warning" not in shown
    assert shown.count("); TIME") == 6


def test_a_fault_names_the_launches_in_flight():
    shown = brief("-e", "kernel,error", STREAMS, "faults", 1, env=NEVER_BY_ITSELF)
    assert shown == [
        "1@saxpy<16><1>(); TIME", "1@store<1><1>(); in flight at CUDA_ERROR_ILLEGAL_ADDRESS",
        "1@amplify<16><1>(); in flight at CUDA_ERROR_ILLEGAL_ADDRESS",
        "fault: CUDA_ERROR_ILLEGAL_ADDRESS; in flight: 1@store, 1@amplify; --sync finds the "
        "one that caused it", "cuCtxSynchronize() = CUDA_ERROR_ILLEGAL_ADDRESS",
        "cuCtxSynchronize() = CUDA_ERROR_ILLEGAL_ADDRESS", "2@saxpy<16><1>(); TIME"]


@pytest.mark.parametrize("selection", [[], ["--kernel", "saxpy"]])
def test_sync_names_the_launch_that_faulted(selection):
    assert only_message(
        record("--sync", *selection, STREAMS,
               "faults")) == ("flyrec: the device faulted: CUDA_ERROR_ILLEGAL_ADDRESS in 1@store")
    assert selection or "); failed on the device: CUDA_ERROR_ILLEGAL_ADDRESS" in report()


def test_a_fault_is_not_blamed_on_the_only_launch_that_was_selected():
    assert "in flight: 1@amplify; launches that were not selected may have been" in only_message(
        record("--kernel", "amplify", STREAMS, "faults", env=NEVER_BY_ITSELF))


def test_a_fault_that_is_seen_by_a_thread_without_a_context():
    assert "ADDRESS in 1@store" in only_message(record(EDGES, "watchdog"))


def test_a_pointer_to_the_end_is_no_use_of_the_freed_neighbour():
    shown, _ = live(EDGES, "end_pointer")
    assert "(its end)" in shown and "released" not in shown


def test_a_stream_is_idle_after_a_blocking_read():
    assert record(EDGES, "idle_after_a_read", env={"DOUBLE_LATENCY_US": "5000"}).stdout == "0\n"


def test_a_context_with_the_handle_of_a_detached_one():
    record(EDGES, "detached")
    kernel, = stat()["kernels"]
    assert (kernel["launches"], kernel["timed"]) == (2, 2)


def test_without_device_times():
    record("--no-device-times", LAUNCHES, "simple")
    kernel, = stat()["kernels"]
    assert (kernel["launches"], kernel["timed"], kernel["unfinished"]) == (2, 0, 0)
    assert not fields_of("complete") and "unfinished" not in report()


def test_a_hang_shows_which_launch_it_is():
    process = start(FLYREC, "-o", "live.txt", "--names-only", STREAMS, "hangs")
    wait_until(lambda: Path("live.txt").exists() and "1@amplify" in Path("live.txt").read_text())
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(TIMEOUT) == -signal.SIGINT
    assert re.findall("^(.*?)[<(].* unfinished at .*\\.c:\\d+\\)$",
                      Path("live.txt").read_text(),
                      re.M) == ["1@spin", "2@saxpy", "cuCtxSynchronize"]


def test_it_never_waits_for_the_program():
    assert [line.split("; ")[1] for line in kernels("--sync", STREAMS, "gated")
            ] == ["TIME (--sync skipped: it depends on the program)"] * 2
    shown, result = live(STREAMS, "gated", 1)
    assert result == "85\n"
    assert "NOT_READY" not in shown
    record(STREAMS, "gated")
    assert [call["errors"] for call in stat()["calls"] if call["name"] == "cuEventQuery"] == [0]
    assert "cuEventQuery(hEvent=#0) = CUDA_ERROR_NOT_READY" in report()


def test_a_wait_names_the_record_that_it_waits_for():
    record(STREAMS, "gated")
    commands = fields_of("command")
    marker, = [command["command"] for command in commands if command["kind"] == 1]
    assert [command["kind"] for command in commands if command["waits"] == [marker]] == [2, 4]


@pytest.mark.parametrize("options", [[], ["--values"]])
def test_threads_with_streams_of_each_kind(options):
    record(*options, STREAMS, "threads", 300)
    kernel, = stat()["kernels"]
    assert (kernel["launches"], kernel["timed"], stat()["lost"]) == (1200, 1200, 0)
    assert sorted(launch["number"] for launch in fields_of("launch")) == list(range(1, 1201))


def test_device_times_are_on_the_traces_clock():
    """Each launch is behind a host function that takes 30 ms."""
    record(STREAMS, "timed")
    events = lines()
    ends = {
        line["fields"]["command"]: line["fields"]
        for line in events if line["event"] == "complete"}
    queued = [line for line in events if line["event"] == "launch"]
    waits = [line["ts"] for line in events if line["event"] == "cuStreamSynchronize_exit"]
    assert len(queued) == len(waits) == 4
    for launch, returned in zip(queued, waits):
        nap, end = ends[launch["fields"]["command"] - 1], ends[launch["fields"]["command"]]
        assert nap["device_ns"] >= 30e6 and nap["start_ns"] + 29e6 < end["start_ns"]
        assert launch["ts"] <= end["start_ns"] <= end["end_ns"] <= returned


def test_contexts_that_come_and_go():
    record(STREAMS, "contexts")
    assert [end["timed"] for end in fields_of("complete")] == [1] * 7
    assert "test double" in str(info()["devices"])


def test_each_way_to_look_a_function_up():
    record(LOOKUPS, "launches", env={"IMAGE": str(CUDA / "kernels.fatbin")})
    assert ["per-thread" in line for line in report("-e", "kernel", "--names-only").splitlines()
            ] == [False, True, False, False, True]
    assert (calls()["cuCtxGetDevice"], calls()["cuCtxSynchronize"]) == (2, 3)
    assert "cuCtxSynchronize(ctx=#0) = CUDA_SUCCESS\ncuGetProcAddress" in report()
    assert not fields_of("warning")
    assert_trace_cmd_agrees()


def test_an_unknown_version_is_let_through_and_reported():
    assert record(LOOKUPS, "future").stdout == "42\n"
    assert [warning["message"] for warning in fields_of("warning")] == [
        f"{name} is not traced: flyrec does not know that version"
        for name in ("cuDeviceGetCount of CUDA 14.0", "cuMemAlloc of CUDA 2.0")]
    assert "cuDriverGetVersion" in calls() and "cuDeviceGetCount" not in calls()


def test_what_is_not_there_is_not_found():
    run(LOOKUPS, "absent")
    flyrec(LOOKUPS, "absent")


def test_another_preloaded_library_keeps_working():
    result = record(
        LAUNCHES, "simple", env={
            "LD_PRELOAD": str(CUDA / "libcuda_interposer.so"),
            "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert result.stdout == "interposed\n85\n" and calls()["cuInit"] == 1


def test_another_hook_of_dlsym():
    """It is behind flyrec's, as a profiler's would be, and gives out a wrapper of its own."""
    result = record("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {CUDA}/libcuda_hook.so" exec "$@"', "sh",
                    LOOKUPS, "by_name")
    assert result.stdout == "hooked\n" and calls() == {"cuInit": 1}


def test_the_drivers_own_look_ups_are_left_alone():
    Path("main.c").write_text("int cuInit(unsigned); int main(void) { return cuInit(0); }")
    run("cc", "main.c", CUDA / "thin_driver/libcuda.so.1")
    Path("libreal.so").write_bytes(DOUBLE.read_bytes())
    record("./a.out", env={
        "LD_LIBRARY_PATH": str(CUDA / "thin_driver"),
        "REAL_DRIVER": "./libreal.so"})
    assert calls() == {"cuInit": 1}


def test_no_device_is_explained():
    assert "could not start CUDA: CUDA_ERROR_NO_DEVICE" in record(LAUNCHES, "simple", env={
        "CUDA_VISIBLE_DEVICES": ""}, status=99).stderr
