"""Launches, transfers and calls as text. The programs print what they expect."""
import re
import struct

import pytest

from support import (SAXPY, assert_trace_cmd_agrees, calls, fields_of, flyrec, launches, lines,
                     live, need_times, program, record, report, run, stat)

ARGUMENTS = program("arguments")
ORDERING = program("ordering")


def test_the_demo_prints_the_documented_launch(runtime):
    assert """3@saxpy<64><16>(
    uint n=<1024>
    float a=<2>
    const float *x=<buffer #0 0, 1, 2, 3, 4, 5, 6, 7, ...>
    float *y=<buffer #1 10, 10, 10, 10, 10, 10, 10, 10, ...>
    ----
    float *y=<buffer #1 10, 12, 14, 16, 18, 20, 22, 24, ...>
); TIME
""" in live(SAXPY)[0]


@pytest.mark.parametrize("scenario", [
    "scalars", "buffers", "sub_buffer", "images", "image_over_buffer", "svm", "unified_memory",
    "linked", "typedefs"])
def test_arguments_live_and_recorded(runtime, scenario):
    shown, expected = live("-e", "kernel", ARGUMENTS, scenario)
    assert shown == expected
    record("--values", ARGUMENTS, scenario)
    assert report("-e", "kernel") == expected
    assert_trace_cmd_agrees()


def test_a_binary_cached_without_flyrec_has_names_and_types(runtime):
    if runtime == "intel":
        pytest.skip("Intel's binaries keep no names of arguments")
    run(ARGUMENTS, "binary", 1)
    shown, expected = live("-e", "kernel", ARGUMENTS, "binary")
    assert shown == expected


def test_a_binary_cached_under_flyrec_runs_without_it(runtime):
    record(ARGUMENTS, "binary", 1)
    assert run(ARGUMENTS, "binary").stdout.startswith("1@k")


def test_command_buffers(runtime):
    expected = record(ARGUMENTS, "command_buffer", int(runtime != "pocl")).stdout
    assert report("-e", "kernel") == expected
    assert launches() == {"increment": 2}
    copy, = fields_of("clCommandCopyBufferKHR")
    assert (copy["src_buffer"], copy["dst_buffer"], copy["size"]) == (0, 1, 8)


@pytest.mark.parametrize("scenario", ["linear", "rectangles", "shared"])
def test_transfers(runtime, scenario):
    shown, expected = live("--transfer-type", "int", program("transfers"), scenario)
    assert re.sub(r"(create image .* bytes), .*", r"\1, FLAGS", shown) == expected


def test_a_transfer_records_its_ranges_and_totals():
    record(program("transfers"), "rectangles")
    read = fields_of("transfer")[0]
    assert (read["source_offset"], read["source_extent"], read["bytes"]) == (16, 20, 16)
    assert {t["direction"]: (t["count"], t["bytes"]) for t in stat()["transfers"]} == {
        "read": (2, 20), "write": (2, 20), "copy": (1, 4)}


def test_calls_are_decoded(runtime):
    shown, expected = live("-e", "all", program("calls"), "decoded")
    assert shown == expected


def test_mistakes_are_shown_with_warnings(runtime):
    shown, expected = live("--no-values", program("calls"), "mistakes")
    assert shown == expected
    record(program("calls"), "mistakes")
    assert launches() == {"k": 1}
    assert_trace_cmd_agrees()


def test_a_failed_build_shows_its_whole_log(runtime):
    if runtime == "rusticl":
        pytest.skip("rusticl aborts on a kernel's name that is not UTF-8")
    shown, _ = live(program("calls"), "hostile_text")
    assert "= CL_BUILD_PROGRAM_FAILURE\nbuild log of program #0 on device #0:\n    " in shown
    assert all(f"missing_{i:0400}" in shown for i in range(18))


def value_lines(*options):
    shown, _ = live("-e", "kernel", *options, ARGUMENTS, "buffers")
    return [line.strip() for line in shown.splitlines() if re.search(r"\*(in|hidden)=|---", line)]


@pytest.mark.parametrize("options, expected", [
    (["--values=2"], ["0 0, 1, ...", "3 3", "", "3 9"]),
    (["--values", "all"], ["0 0, 1, 2, 3, 4, 5, 6, 7, 8, 9", "3 3", "", "3 9"]),
    (["--values=1", "--show-const"], ["0 0, ...", "3 3", "", "0 0, ...", "3 9"]),
    (["--values=1", "--when", "before"], ["0 0, ...", "3 3"]),
    (["--when", "after"], ["0", "3", "", "3 9"]),
    (["--no-values"], ["0", "3"]),
    (["--names-only"], []),
])
def test_options_for_values(options, expected):
    assert [line.partition("#")[2].rstrip(">") for line in value_lines(*options)] == expected


def test_names_only():
    assert live("--names-only", "-e", "kernel", "--launch", 2, SAXPY)[0] == (
        "2@saxpy<64><16>(); TIME\n")


def test_null_buffer_when_recording_and_when_reading():
    assert value_lines("--null-buffer", "3")[1:] == ["int *hidden=<NULL>", "----"]
    record("--values", ARGUMENTS, "buffers")
    assert report("--null-buffer", "3").count("hidden=<") == 1


def test_type_when_recording_and_when_reading():
    types = ["--type", "k:b=bf16", "--type=*:2=long"]
    expected = "    index i=<3>\n    const ushort *b=<buffer #1 1.5, -3.14>\n"
    record("--values", *types, ARGUMENTS, "typedefs")
    assert expected in report()
    record("--values", ARGUMENTS, "typedefs")
    assert expected in report(*types)
    assert "matches no argument" in flyrec("report", "--type", "k:c=int").stderr


def test_values_and_wait_lists_larger_than_a_page():
    record("--values=all", "--buffer-size", "8K", ARGUMENTS, "large", 100000)
    before, after = fields_of("values")
    assert bytes.fromhex(before["data"]) == struct.pack("<100000i", *range(100000))
    assert bytes.fromhex(after["data"])[:8] == struct.pack("<2i", 1, 1)
    assert fields_of("launch")[0]["waits"] == list(range(1, 601))
    assert report("-e", "kernel").count("99998, 99999>") == 2
    assert_trace_cmd_agrees()


@pytest.mark.parametrize("scenario", ["user_event", "two_queues"])
def test_values_follow_the_dependencies(runtime, scenario):
    shown, expected = live("-e", "kernel", ORDERING, scenario)
    assert shown == expected


def test_sync_finishes_a_launch_but_never_waits_for_the_program(runtime):
    assert live("--sync", ORDERING, "at_once")[1] == "ended\n"
    shown, expected = live("--sync", "-e", "kernel", ORDERING, "user_event", 1)
    assert shown == expected


@pytest.mark.parametrize("scenario", ["refused", "freed_at_once", "foreign_buffer"])
def test_flyrecs_reads_never_outlive_the_programs_memory(scenario):
    assert record("--values=all", program("lifetimes"), scenario).stdout == "done\n"


def test_without_device_times():
    record("--no-device-times", SAXPY)
    assert [(kernel["launches"] > 0, kernel["timed"], kernel["unfinished"])
            for kernel in stat()["kernels"]] == [(True, 0, 0)]


def test_sync_with_a_queue_that_threads_share():
    assert live("--sync", "--names-only", program("lifetimes"), "shared_gate")[1] == "done\n"


def test_a_launch_that_fails_on_the_device(runtime):
    status = run(ORDERING, "failed_dependency").stdout
    shown, printed = live(ORDERING, "failed_dependency")
    assert printed == status
    assert "); failed on the device: " in shown
    assert "(values could not be read)" in shown


@pytest.mark.parametrize("values", ["--values", "--no-values"])
def test_device_times_are_the_runtimes_own_on_the_traces_clock(runtime, values):
    need_times()
    durations = [int(line) for line in record(values, ORDERING, "profiled").stdout.split()]
    events = lines()
    queued = {e["fields"]["command"]: e["ts"] for e in events if e["event"] == "launch"}
    ends = [e for e in events if e["event"] == "complete"]
    assert [end["fields"]["device_ns"] for end in ends] == durations
    for end in ends:
        times = end["fields"]
        assert queued[times["command"]] <= times["start_ns"] <= times["end_ns"] <= end["ts"]
    kernel, = stat()["kernels"]
    ordered = sorted(durations)
    assert (kernel["device_ns"], kernel["mean_ns"], kernel["median_ns"], kernel["p99_ns"]) == (
        sum(durations), sum(durations) // 20, ordered[9], ordered[19])


def test_the_events_that_flyrec_keeps_on_pocl_keep_nothing_else_alive():
    assert record(program("queries"), "let_go").stdout == (
        "the events hold the queue: 0\nthe context has ended: 1\n")


def test_a_callback_can_release_a_queue_whose_events_flyrec_keeps():
    assert record(program("queries"), "let_go_in_callback").stdout == "the context has ended: 1\n"


@pytest.mark.parametrize("values", ["--values", "--no-values"])
@pytest.mark.parametrize("scenario", ["queues", "builds", "events", "process_state"])
def test_the_program_cannot_tell(runtime, scenario, values):
    untraced = run(program("queries"), scenario).stdout
    traced = record(values, program("queries"), scenario).stdout
    if runtime in ("oclgrind", "rusticl") and values == "--values":
        # A copy holds a reference to the event that it waits for: on Oclgrind, until it has run.
        untraced, traced = (re.sub(".*EVENT_REFERENCE.*", "", text, int(runtime == "oclgrind"))
                            for text in (untraced, traced))
    if runtime == "intel":
        # It refuses a callback's question about a released event, unless flyrec still holds that.
        untraced, traced = (re.sub("^event, CL_EVENT_COMMAND_TYPE.*", "", text, flags=re.M)
                            for text in (untraced, traced))
    assert traced == untraced
    assert "clCreateCommandQueue" in calls()
