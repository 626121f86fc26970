# SPDX-License-Identifier: MIT
"""Programs that open and close channels for ever."""
import json
import signal

import pytest

from support import FLYREC, TIMEOUT, fields_of, flyrec, messages, program, recover_last, run, start

LEAVERS = program("leavers")
KEEP = {"FLYREC_AT_EXIT": "keep"}


def channels(pid):
    programs = json.loads(flyrec("list", "--json", pid).stdout)["programs"]
    return {channel["name"]: channel for entry in programs for channel in entry["channels"]}


@pytest.mark.parametrize("launcher", [[], [FLYREC, "record", "--on-full", "overwrite"]],
                         ids=["alone", "recorded"])
@pytest.mark.parametrize("scenario, jobs", [
    ("new_names", 20000), ("same_names", 5000), ("in_threads", 3000), ("in_children", 700),
    ("in_a_pool", 10), ("with_helpers", 5000), ("chatty_with_sizes", 300)])
def test_the_newest_channels_work_in_flat_memory(launcher, scenario, jobs):
    names = 200 if scenario == "same_names" else jobs
    with start(*launcher, LEAVERS, scenario, jobs) as process:
        pid, growth_kib = map(int, process.stdout.readline().split())
        assert growth_kib < (64 if jobs > 5000 else 256)
        listed = channels(pid)
        assert (listed["last"]["events"], listed["last"]["overwritten"]) == (2000, 0)
        assert not listed["last"]["closed"] and listed["lasting"]["events"] == 2
        assert listed[f"job{(jobs - 1) % names}"]["level"] == -1
        flyrec("level", pid, "last", 7)
        print("raised", file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"
        if not launcher:
            process.send_signal(signal.SIGKILL)
        process.communicate(timeout=TIMEOUT)
    if not launcher:
        flyrec("recover", pid)
    assert messages("last", "--channel", "last")[-2:] == ["step number=1999", "raised\n"]
    assert messages("lasting", "--channel", "lasting") == ["step number=0", "a point that is new"]
    for job in range(jobs - 2, jobs):
        assert fields_of("done", "--channel", f"job{job % names}")[-1] == {"job": job}


def test_a_small_arena(monkeypatch):
    monkeypatch.setenv("FLYREC_ARENA_SIZE", "256K")
    with start(LEAVERS, "in_threads", 3000) as process:
        pid = process.stdout.readline().split()[0]
        assert channels(pid)["job2999"]["events"] == 1
        flyrec("snapshot", pid)
    assert messages("last")[-1] == "step number=1999"


def test_names_do_not_run_out_when_recording_is_off():
    assert run(LEAVERS, "new_names", 2000, env={"FLYREC_RECORD": "0"}).stderr == ""


def test_a_closed_handle_stays_off_and_a_frozen_channel_keeps_its_history():
    run(LEAVERS, "stale_handle", env=KEEP)
    recover_last()
    assert messages("job0", "--channel", "job0") == ["open again"]
    assert messages("frozen", "--channel", "frozen") == ["evidence"]
