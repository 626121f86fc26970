"""CUDA programs that flyrec's own events, copies and look-ups must not block, fault or mislead."""
import re

import pytest

from support import CUDA, FLYREC, fields_of, flyrec, live, messages, record, run, stat

pytestmark = pytest.mark.usefixtures("double")

UNHARMED = CUDA / "cuda_unharmed"
RANGED = CUDA / "cuda_ranged"
MODES = {
    "live": ["-o", "live.txt"],
    "record": ["record", "-q"],
    "hash": ["record", "-q", "--hash", "--values"],
    "nan": ["record", "-q", "--nan"],
    "capture": ["capture", "-o", "cases"]}
in_every_mode = pytest.mark.parametrize("mode", MODES)


def assert_unharmed(mode, *scenario, **options):
    untraced = run(UNHARMED, *scenario, **options).stdout
    assert run(FLYREC, *MODES[mode], UNHARMED, *scenario, **options).stdout == untraced


@pytest.mark.parametrize("scenario", ["race", "worker"])
def test_calls_during_a_librarys_constructor(scenario):
    assert record(CUDA / "cuda_loading", scenario, env={
        "LIBRARY": str(CUDA / "libcuda_constructor.so")}).stdout == "ended\n"


@in_every_mode
def test_a_thousand_launches_behind_a_kernel_that_waits_for_the_program(mode):
    assert_unharmed(mode, "behind_a_kernel")


@pytest.mark.parametrize("mode", ["live", "record"])
def test_a_waiting_kernel_that_does_not_look_like_one(mode):
    assert_unharmed(mode, "behind_a_kernel", 1)


def test_what_is_left_untimed_is_marked_and_counted():
    record(UNHARMED, "behind_a_kernel")
    saxpy, = [kernel for kernel in stat()["kernels"] if kernel["name"] == "saxpy"]
    assert (saxpy["launches"], saxpy["timed"], saxpy["unfinished"]) == (1001, 18, 0)
    assert flyrec("report", "-e", "kernel").stdout.count("; no device time") == 983
    assert re.search(r"share +timed\n(.*\n)?saxpy +1001 .*% +18\n", flyrec("stat").stdout)
    shown, _ = live(UNHARMED, "behind_a_kernel")
    assert "(values skipped: its queue may be waiting for the program)" in shown


def test_a_stream_that_moves_loses_nothing():
    record("--values", "--hash", UNHARMED, "burst")
    assert stat()["kernels"][0]["timed"] == 200
    assert {event["result"] for event in fields_of("values") + fields_of("digest")} == {0}
    assert "timed" not in flyrec("stat").stdout


def test_mappings_that_touch_are_read_as_one_buffer():
    record("--hash", UNHARMED, "many_mappings")
    assert [event["result"] for event in fields_of("digest")] == [0] * 2


def test_values_in_pinned_memory_need_no_wait():
    """A wait for the first kernel would be in vain, and its values would be skipped."""
    shown, _ = live("-e", "kernel", "--values=2", UNHARMED, "delayed")
    assert "----\n    int *arg0=<buffer #2 1>" in shown
    assert "----\n    float *arg3=<buffer #1 10, 11, ...>" in shown


@pytest.mark.parametrize("mode", ["live", "record"])
@pytest.mark.parametrize("queues", [1, 2, 8])
def test_streams_that_share_a_hardware_queue(mode, queues):
    assert_unharmed(mode, "in_many_streams", queues,
                    env={} if queues == 8 else {"CUDA_DEVICE_MAX_CONNECTIONS": str(queues)})


def test_one_hardware_queue_is_explained():
    one = {"CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    assert "warning: commands have no times" in live(UNHARMED, "in_many_streams", 1, env=one)[0]
    record(UNHARMED, "burst", env=one)
    assert stat()["kernels"][0]["timed"] == 200


@in_every_mode
@pytest.mark.parametrize("megabytes", [0, 9])
def test_the_programs_events_do_not_measure_flyrecs_copies(mode, megabytes):
    """On the double a kernel seems to take 100 s, and a copy 1,000 s. Large ones are streamed."""
    hours = {"DOUBLE_KERNEL_MS": "100000", "DOUBLE_COPY_MS": "1000000"}
    result = run(FLYREC, *MODES[mode], UNHARMED, "autotunes", megabytes, env=hours)
    assert [round(int(line), -2) for line in result.stdout.split()] == [100, 200, 300, 600, 1100]


def test_nans_are_found_between_the_programs_events():
    record("--nan", UNHARMED, "autotunes")
    assert stat()["nan"]["first"]["kernel"] == "saxpy" and not stat()["nan"]["unchecked"]


@in_every_mode
def test_multicast_imported_and_inaccessible_mappings(mode):
    assert_unharmed(mode, "mappings")


def test_memory_that_is_not_read_is_marked():
    shown, _ = live("--when", "after", "--nan", UNHARMED, "mappings")
    assert ["not safe to read" in line for line in re.findall(r"----\n(.*)", shown)
            ] == [False, True, True, True, False]
    record("--nan", UNHARMED, "mappings")
    assert [entry["reason"]
            for entry in stat()["nan"]["unchecked"]] == ["it is memory that is not safe to read"]


@in_every_mode
@pytest.mark.parametrize("gated", [0, 1, 2])
def test_memory_that_is_given_up_under_pending_reads(mode, gated):
    assert_unharmed(mode, "gives_up_memory", gated)


@in_every_mode
@pytest.mark.parametrize("mapped", [0, 1])
def test_memory_that_is_withdrawn_behind_a_gate(mode, mapped):
    assert_unharmed(mode, "withdraws_memory", mapped)


def test_xla_keeps_its_names_for_its_own_profiler():
    assert record(RANGED, "as_xla").stdout == run(RANGED,
                                                  "as_xla").stdout == "to its own profiler\n"
    assert "range name=the user's domain=" in messages("nvtx")[0]


def test_registered_strings_are_limited():
    record(RANGED, "registers_much")
    assert messages("nvtx") == [
        f"mark name={name} domain=" for name in ("é" * 127, "early", "(too many names)", "early")]
