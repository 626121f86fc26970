"""Where the time went, in flyrec stat. tests/unit/account.c holds the arithmetic to a model."""
import json
import sys

import pytest

from scripted import COMPLETIONS, MAIN, MS, START, UNWATCHED, US, Script
from support import SAXPY, flyrec, record, stat


def totals(*words):
    """Wall, busy, idle and unknown, in ms."""
    answer = stat(*words)
    assert sum(answer["idle_by_cause"].values()) == answer["idle_ns"]
    return [round(answer[f"{key}_ns"] / MS, 2) for key in ("wall", "busy", "idle", "unknown")]


def idle(*words):
    return [(row["cause"], row["ns"] / MS, row["count"], row["from_site"], row["site"])
            for row in stat(*words)["idle"]]


def at(ms):
    return f"{(START + ms * MS) / 1e9:.6f}"


def training(**options):
    """100 ms of a build, and ten steps of 40 ms in which the device works for 12."""
    script = Script(**options)
    script.build("main:5", 100 * MS)
    for _ in range(10):
        script.call("clSetKernelArg", 0)
        script.launch("forward", "step:10", 8 * MS, latency=2 * MS)
        script.launch("update", "step:11", 3 * MS)
        script.finish("step:12", extra=MS)
        script.read("step:13", MS, call_ns=3 * MS)
        script.host(22 * MS)
    return script


def test_stat_begins_with_where_the_time_went():
    training().save()
    assert flyrec("stat").stdout.startswith("""\
wall 500.0 ms: device busy 120.0 ms (24.0%), idle 380.0 ms (76.0%)
  idle in host code 220.0 ms, builds 100.0 ms, transfer calls 30.0 ms, \
waits for work to start 20.0 ms, waits 10.0 ms
  busy with kernels 110.0 ms (22.0%), with transfers alone 10.0 ms (2.0%)

idle in                     total  share  times  where
host code                198.0 ms  39.6%      9  from step (app.py:13) to step (app.py:10)
builds                   100.0 ms  20.0%      1  clBuildProgram at main (app.py:5)
transfer calls            30.0 ms   6.0%     10  clEnqueueReadBuffer at step (app.py:13)
host code                 22.0 ms   4.4%      1  after step (app.py:13)
waits for work to start   20.0 ms   4.0%     10  queued at step (app.py:10)
waits                     10.0 ms   2.0%     10  clFinish at step (app.py:12)

kernel """)
    assert totals() == [500, 120, 380, 0]
    assert idle()[0] == ("host", 198, 9, "step (app.py:13)", "step (app.py:10)")


@pytest.mark.parametrize("words", [["--kernel", "update"], ["--launch", "3"], ["-e", "build"],
                                   ["--pid", "100"]])
def test_a_selection_does_not_make_the_device_look_idle(words):
    training().save()
    assert totals(*words) == [500, 120, 380, 0]
    assert "that is of all work, whether selected or not" in flyrec("stat", *words).stdout


def test_a_window_has_its_own_part_of_each_command():
    training().save()
    assert totals("--from", at(105), "--to", at(145)) == [40, 12, 28, 0]
    assert idle("--from", at(120), "--to", at(130)) == [
        ("host", 10, 1, "step (app.py:13)", "step (app.py:10)")]
    assert totals("--from", at(460)) == [40, 12, 28, 0]


def test_work_that_was_queued_before_a_window_counts_in_it():
    script = Script()
    for _ in range(1500):
        script.launch("long", "main:3", 10 * MS)
    script.finish("main:4")
    script.save()
    assert totals("--from", at(52), "--to", at(58)) == [6, 6, 0, 0]
    assert totals() == [15000, 15000, 0, 0]


def test_a_hung_kernel_is_busy_until_the_trace_ends():
    script = Script(signal=9)
    script.host(200 * MS)
    script.launch("stuck", "main:3", None)
    script.launch("behind", "main:4", None)
    script.host(3800 * MS)
    script.save()
    assert totals() == [4000, 3800, 200, 0]
    assert totals("--from", at(1000), "--to", at(2000)) == [1000, 1000, 0, 0]
    assert "1 command never ended" in flyrec("stat").stdout


def test_a_launch_that_is_refused_or_waits_for_a_user_event_is_not_busy():
    script = Script()
    script.launch("refused", "main:2", None, status=-54)
    script.launch("gated", "main:3", None, waits=[script.user_event()])
    script.launch("behind", "main:4", None)
    script.host(100 * MS)
    script.save()
    assert totals() == [100, 0, 100, 0]


def test_each_device_has_its_own_figures():
    script = Script(devices=2)
    script.launch("a", "main:3", 30 * MS, queue=0)
    script.launch("b", "main:4", 20 * MS, queue=1, latency=20 * MS)
    script.host(100 * MS)
    script.save()
    assert totals() == [100, 40, 60, 0]
    assert [(device["name"], device["index"], device["busy_ns"], device["idle_ns"])
            for device in stat()["device_times"]] == [("GPU 0", 0, 30 * MS, 70 * MS),
                                                      ("GPU 1", 1, 20 * MS, 80 * MS)]
    assert "#1 GPU 1  20.0 ms  20.0%  80.0 ms" in flyrec("stat").stdout


def test_the_thread_that_queues_the_next_work_is_charged():
    script = Script()
    script.launch("a", "main:3", MS)
    script.thread = MAIN + 1
    script.finish("waiter:20", extra=50 * MS)
    script.thread, script.now = MAIN, START + 41 * MS
    script.launch("a", "main:4", 10 * MS)
    script.finish("main:5")
    script.save()
    assert idle("--to", at(50)) == [("host", 40, 1, "main (app.py:3)", "main (app.py:4)")]


@pytest.mark.parametrize("how", [{"timed": False}, {"flags": UNWATCHED}])
def test_time_without_device_times_is_not_called_idle(how):
    script = Script()
    script.host(10 * MS)
    script.launch("a", "main:3", 60 * MS, **how)
    script.finish("main:4")
    script.host(30 * MS)
    script.save()
    assert totals() == [100, 0, 40, 60]
    assert "unknown, since some commands have no device times" in flyrec("stat").stdout


def test_a_chain_gives_the_time_of_launches_that_have_none():
    script = Script()
    for _ in range(3):
        script.launch("a", "main:3", None)
    script.host(100 * MS)
    script.emit("chain", command=1, device_ns=30 * MS, age_ns=60 * MS, launches=3)
    for command in 1, 2, 3:
        script.emit("complete", command=command)
    script.save()
    assert totals() == [100, 30, 70, 0]


TWO_DEVICES = """
from ctypes import CDLL, byref, c_size_t, c_uint64, c_void_p
cuda, contexts, buffers = CDLL("libcuda.so.1"), [c_void_p(), c_void_p()], [c_uint64(), c_uint64()]
assert cuda.cuInit(0) == 0
for device in 0, 1:
    assert cuda.cuDevicePrimaryCtxRetain(byref(contexts[device]), device) == 0
def fill(device):
    assert cuda.cuMemAlloc_v2(byref(buffers[device]), c_size_t(4096)) == 0
    assert cuda.cuMemcpyHtoD_v2(buffers[device], bytes(4096), c_size_t(4096)) == 0
cuda.cuCtxSetCurrent(contexts[0])
cuda.cuCtxPushCurrent_v2(contexts[1])
fill(1)
cuda.cuCtxPopCurrent_v2(byref(c_void_p()))
if BOTH:
    fill(0)
"""


@pytest.mark.parametrize("both", [False, True])
def test_a_stream_is_on_the_device_of_the_current_context(double, both):
    record(sys.executable, "-c", f"BOTH = {both}" + TWO_DEVICES, env={"DOUBLE_DEVICES": "2"})
    assert [device["index"] for device in stat()["device_times"]] == [0, 1][not both:]


def test_lost_events_are_neither_idle_nor_a_hang():
    script = training()
    script.lose(COMPLETIONS, 200 * MS, 300 * MS)
    script.save()
    # The completions on both sides of the loss are at 195 and 310 ms.
    assert totals() == [500, 96, 297, 107]
    assert "never ended" not in flyrec("stat").stdout


def test_a_recording_that_left_launches_out_knows_of_no_idle_time():
    training(settings="FLYREC_KERNEL=update\n").save()
    assert totals() == [500, 120, 0, 380]
    assert idle() == []


def test_a_delayed_recording_counts_from_its_first_work():
    script = Script(devices=0, settings="FLYREC_DELAY=1s\nFLYREC_DURATION=150ms\n")
    script.host(1000 * MS)
    # What was queued before is still running.
    script.free_at[0] = script.now + 50 * MS
    for _ in range(20):
        script.launch("a", "main:3", 10 * MS, call_ns=US)
    script.host(5000 * MS)
    script.save()
    assert totals() == [100, 100, 0, 0]


def test_ranks_have_their_mean_whether_merged_or_not():
    for rank, busy in enumerate([20, 60]):
        script = Script(rank=rank)
        script.launch("a", "main:3", busy * MS)
        script.host(100 * MS)
        script.save(f"{rank}.dat")
    flyrec("merge", "-o", "flyrec.dat", "0.dat", "1.dat")
    assert totals() == [100, 40, 60, 0]
    assert [(device["rank"], device["busy_ns"]) for device in stat()["device_times"]] == [
        (0, 20 * MS), (1, 60 * MS)]
    job = stat("0.dat", "1.dat")
    assert (job["busy_ns"], [rank["idle_ns"] for rank in job["ranks"]]) == (40 * MS,
                                                                            [80 * MS, 40 * MS])


def test_a_merged_run_keeps_the_time_before_its_first_call():
    for rank in range(2):
        script = Script(rank=rank)
        script.values["start_ns"] = script.values["start_realtime_ns"] = (980 - 20 * rank) * MS
        script.launch("a", "main:3", 20 * MS)
        script.host(100 * MS)
        script.save(f"{rank}.dat")
    flyrec("merge", "-o", "flyrec.dat", "0.dat", "1.dat")
    assert stat()["wall_ns"] == stat("0.dat", "1.dat")["wall_ns"] == 130 * MS


def test_a_real_recording_adds_up():
    record(SAXPY)
    answer = stat()
    assert answer["busy_ns"] + answer["idle_ns"] == answer["wall_ns"]
    assert 0 < answer["busy_ns"] <= sum(
        row["device_ns"] for row in answer["kernels"] + answer["transfers"])
    assert "saxpy.c:" in next(row["site"] for row in answer["idle"] if row["cause"] == "build")
    assert answer["device_times"][0]["name"]


def small_transfers():
    answer = json.loads(flyrec("check", "--json", status=None).stdout)
    return [finding for finding in answer["findings"] if finding["kind"] == "small-transfers"]


def test_check_reports_a_loop_of_small_transfers():
    script = Script()
    script.launch("fill", "main:3", 50 * MS)
    for index in range(500):
        script.read("main:13", US, offset=4 * index, call_ns=9 * US)
    script.save()
    finding, = small_transfers()
    assert finding["detail"] == "500 blocking reads of 4 bytes took 5.0 ms"
    assert (finding["hint"], finding["count"]) == (True, 500)
    assert finding["commands"][0]["site"] == "main (app.py:13)"


@pytest.mark.parametrize("kind", ["a result of each step", "large", "few", "polling"])
def test_transfers_that_cannot_be_one_are_not_reported(kind):
    script = Script()
    for index in range(50 if kind == "few" else 300):
        if kind == "a result of each step":
            script.launch("step", "main:12", 10 * US)
        size = 65536 if kind == "large" else 4
        script.read("main:13", US, size=size, offset=0 if kind == "polling" else size * index)
    script.save()
    assert small_transfers() == []
