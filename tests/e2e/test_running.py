# SPDX-License-Identifier: MIT
"""The commands that look at a running program: list, level, snapshot and record --pid."""
import json
import signal
from pathlib import Path

import pytest

from support import (FLYREC, TIMEOUT, assert_trace_cmd_agrees, fields_of, flyrec, info, messages,
                     only_message, program, report, start, stat, wait_until)

LOGGING = program("logging")


def listed():
    return json.loads(flyrec("list", "--json").stdout)["programs"]


def levels():
    return {channel["name"]: channel["level"] for channel in listed()[0]["channels"]}


def attach(server, *options):
    collector = start(FLYREC, "record", "--pid", server.pid, *options)
    said = collector.stderr.readline()
    assert "recording process" in (collector.stderr.readline() if "cut off" in said else said)
    return collector


def has_caught_up(collector):
    """It sleeps, and not in a wait for its threads that compress."""
    status = Path(f"/proc/{collector.pid}/status").read_text()
    return "State:\tS" in status and "Threads:\t1\n" in status


def test_list_follows_a_program_to_its_death(server):
    server.say("100000")
    running, = listed()
    a, b = running["channels"]
    assert (running["pid"], running["state"], running["command"]) == (
        server.pid, "running", [str(LOGGING), "serves"])
    assert (a["name"], a["level"], a["events"], b["events"]) == ("a", 3, 100004, 4)
    assert a["fill"] == pytest.approx(100000 * 20 / (2 << 20), abs=0.03) and b["fill"] < 0.01
    server.say("100000")
    server.crash()
    dead, = listed()
    a = dead["channels"][0]
    assert (dead["state"], a["events"] + a["overwritten"]) == ("dead", 200012)
    assert flyrec("list").stdout.splitlines()[1].split()[:5] == [
        str(server.pid), "logging", "dead", "a", "3"]


def test_list_does_not_call_overwritten_what_was_recorded():
    with start(FLYREC, "record", LOGGING, "serves") as recording:
        recording.stdout.readline()
        print(900000, file=recording.stdin, flush=True)
        assert recording.stdout.readline() == "done\n"
        a = listed()[0]["channels"][0]
        recording.stdin.close()
        assert recording.wait(TIMEOUT) == 0
    assert a["events"] < 900000 and (a["overwritten"], a["dropped"], stat()["lost"]) == (0, 0, 0)


def test_an_empty_list_says_so():
    assert listed() == []
    assert "no " in only_message(flyrec("list"))


def test_level_from_outside(server):
    flyrec("level", server.pid, "a", "debug")
    flyrec("level", server.pid, "b", "off")
    assert levels() == {"a": 7, "b": -1}
    server.say("first")
    flyrec("level", server.pid, "a=0,1")
    server.say("second")
    assert flyrec("level", server.pid).stdout.split()[-6:] == "a: 0 (emerg) b: 1 (alert)".split()
    flyrec("snapshot", server.pid)
    assert messages("a") == ["first\n"] * 8 + ["second\n"]
    assert messages("b") == ["second\n"] * 2


@pytest.mark.parametrize("words, cause", [
    (["a", "8"], "'a=8'"), (["c", "3"], "no channel"), (["a=1,b=loud"], "'b=loud'")])
def test_a_bad_level_changes_nothing(server, words, cause):
    assert cause in only_message(flyrec("level", server.pid, *words, status=2))
    assert levels() == {"a": 3, "b": 3}


@pytest.mark.parametrize("command", [["level"], ["snapshot"], ["recover"], ["record", "--pid"]])
def test_a_process_without_rings(command):
    with start("cat") as process:
        assert str(process.pid) in only_message(flyrec(*command, process.pid, status=2))


def test_snapshots_are_consistent_while_writers_go_round():
    process = start(LOGGING, "relay")
    try:
        pid, last = process.stdout.readline().strip(), 0
        for _ in range(10):
            flyrec("snapshot", pid)
            numbers = [fields["number"] for fields in fields_of("pass")]
            both = numbers[max(next(i for i, number in enumerate(numbers) if number % 2 == parity)
                               for parity in (0, 1)):]
            assert both == list(range(both[0], numbers[-1] + 1)) and numbers[-1] > last
            assert info()["overwritten"] == numbers[-1] + 1 - len(numbers)
            last = numbers[-1]
        assert_trace_cmd_agrees()
    finally:
        process.kill()


def test_record_pid_streams_more_than_the_rings_hold(server, arenas):
    server.say("before")
    collector = attach(server)
    server.say("500000")
    assert "being recorded already" in only_message(flyrec("record", "-p", server.pid, status=2))
    server.stdin.close()
    assert (server.wait(TIMEOUT), collector.wait(TIMEOUT)) == (0, 0)
    assert stat()["lost"] == 0
    assert {"channel": "a", "name": "step", "count": 500000} in stat()["messages"]
    assert messages("b", "--channel", "b") == ["before\n"] * 4 + ["500000\n"] * 4
    assert not list(arenas.iterdir())


def test_record_pid_leaves_the_program_as_it_was(server):
    collector = attach(server, "--level", "b=7")
    server.say("visited")
    collector.send_signal(signal.SIGINT)
    assert collector.wait(TIMEOUT) == 0
    assert messages("b") == ["visited\n"] * 8
    assert levels() == {"a": 3, "b": 3}
    server.say("500000")
    flyrec("record", "--pid", server.pid, "--duration", "50ms")
    assert report("--channel", "a").endswith("step left=0\n")
    assert info()["overwritten"] > 0


def test_record_pid_under_nohup_outlives_a_hang_up(server):
    collector = start("nohup", FLYREC, "record", "--pid", server.pid)
    assert "recording process" in collector.stderr.readline()
    collector.send_signal(signal.SIGHUP)
    server.say("500000")
    server.stdin.close()
    assert collector.wait(TIMEOUT) == 0
    assert {"channel": "a", "name": "step", "count": 500000} in stat()["messages"]


@pytest.mark.parametrize("output", ["flyrec.dat", "./flyrec.dat"])
def test_the_program_outlives_a_killed_visitor_and_recover_finishes_its_recording(server, output):
    collector = attach(server, "-o", output)
    server.say("300000")
    # In a full ring, the events after the kill would overwrite some that were not collected.
    wait_until(lambda: has_caught_up(collector))
    collector.kill()
    collector.wait()
    server.say("1000")
    server.crash()
    flyrec("recover", "flyrec.dat")
    assert stat()["lost"] == 0
    assert {"channel": "a", "name": "step", "count": 301000} in stat()["messages"]


def test_record_pid_takes_a_frozen_history_before_it_thaws_it():
    with start(LOGGING, "frozen") as process:
        try:
            words = "record", "--pid", int(process.stdout.readline()), "--level", "frozen=7"
            flyrec(*words, "-o", "no/folder", status=125)
            flyrec(*words, "--duration", "10ms")
            assert {"channel": "frozen", "name": "history", "count": 100} in stat()["messages"]
            assert listed()[0]["channels"][0]["frozen"]
        finally:
            process.kill()


def test_a_stopped_visitor_does_not_hold_the_program_up(server):
    collector = attach(server)
    collector.send_signal(signal.SIGSTOP)
    server.say("300000")
    collector.send_signal(signal.SIGCONT)
    server.stdin.close()
    assert collector.wait(TIMEOUT) == 0
    assert 0 < stat()["lost"] == 300008 - sum(kind["count"] for kind in stat()["messages"])


def test_a_killed_visitor_does_not_hold_the_program_up(server):
    collector = attach(server)
    collector.kill()
    collector.wait()
    server.say("500000")
    assert "the collector has died" in server.stderr.readline()
    wait_until(lambda: not listed()[0]["collected"])


def kill(collector):
    collector.kill()
    collector.wait()


def levels_kept(server, line):
    """How many of the eight levels the channels a and b take for this line."""
    server.say(line)
    flyrec("snapshot", server.pid, "-o", "now.dat")
    return [messages(channel, "now.dat").count(line + "\n") for channel in "ab"]


def test_the_levels_of_a_killed_visitor_end_with_it(server):
    """The program logs a few events only, and no command looks at it in between."""
    for visit in range(3):
        collector = attach(server, "--level", "a=off,b=7", "-o", f"visit{visit}.dat")
        assert levels() == {"a": -1, "b": 7}
        assert levels_kept(server, f"during {visit}") == [0, 8]
        kill(collector)
        assert levels_kept(server, f"after {visit}") == [4, 4]


def test_a_visitor_does_not_take_over_the_levels_of_a_killed_one(server):
    kill(attach(server, "--level", "a=6,b=7"))
    assert levels() == {"a": 3, "b": 3}
    collector = attach(server, "--level", "b=5")
    assert levels_kept(server, "during") == [4, 6]
    collector.terminate()
    assert collector.wait(TIMEOUT) == 0
    assert levels_kept(server, "after") == [4, 4]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_level_that_is_set_during_a_visit_lasts(server, ending):
    flyrec("level", server.pid, "a", 1)
    collector = attach(server, "--level", "7")
    flyrec("level", server.pid, "b", 7)
    collector.send_signal(ending)
    collector.wait(TIMEOUT)
    assert levels_kept(server, "after") == [2, 8]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_child_has_a_visitors_level_only_during_the_visit(server, ending):
    collector = attach(server, "--level", "b=7")
    server.say("fork")
    assert levels_kept(server, "during") == [4, 8]
    collector.send_signal(ending)
    collector.wait(TIMEOUT)
    assert levels_kept(server, "after") == [4, 4]


def test_a_channel_freezes_again_when_its_visitor_is_killed():
    with start(LOGGING, "frozen") as process:
        try:
            process.stdout.readline()
            collector = attach(process, "--level", "frozen=7")
            assert not listed()[0]["channels"][0]["frozen"]
            kill(collector)
            assert listed()[0]["channels"][0]["frozen"]
        finally:
            process.kill()


@pytest.mark.parametrize("on_full", ["wait", "overwrite"])
def test_a_program_drops_again_when_its_visitors_are_killed(monkeypatch, request, on_full):
    monkeypatch.setenv("FLYREC_ON_FULL", "drop")
    server = request.getfixturevalue("server")
    monkeypatch.delenv("FLYREC_ON_FULL")
    for _ in range(2):
        kill(attach(server, "--on-full", on_full))
    server.say("500000")
    channel = listed()[0]["channels"][0]
    assert channel["dropped"] > 0 == channel["overwritten"]
