# SPDX-License-Identifier: MIT
"""libflyrec in programs that do not make its life easy, and in places that do not."""
import json
import os
import signal
import stat as modes
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support import (FLYREC, assert_trace_cmd_agrees, fields_of, flyrec, info, lines, messages,
                     only_message, program, record, recover_last, run, stat, with_own_mounts)

HOSTS = program("hosts")
FORKING = program("forking")
LOGGING = program("logging")
KEEP = {"FLYREC_AT_EXIT": "keep"}


def listed():
    return json.loads(flyrec("list", "--json").stdout)["programs"]


def steps():
    return Counter(fields["who"] for fields in fields_of("step"))


@pytest.fixture(params=["recorded", "alone"])
def trace_of(request):
    """Runs a program in one of the two ways, and leaves its trace in flyrec.dat."""
    def trace(*words, **options):
        if request.param == "recorded":
            return record(*words, **options)
        result = run(*words, env=KEEP, **options)
        assert result.stderr == ""
        recover_last()
        return result
    return trace


def test_signal_handlers(trace_of):
    count, *handled = map(int, trace_of(HOSTS, "signals", 80000).stdout.split())
    numbers = [fields["number"] for fields in fields_of("main")]
    assert numbers == list(range(numbers[0], count))
    from_handlers = fields_of("handler")
    assert len(numbers) + len(from_handlers) + stat()["lost"] == count + sum(handled)
    assert all(fields["text"] == "handler" for fields in from_handlers)
    assert stat()["lost"] == info()["overwritten"]


def test_a_handler_that_jumps_out_of_writes(trace_of):
    trace_of(HOSTS, "jumps")
    assert messages("host")[-1] == "after the jumps"
    assert stat()["lost"] == info()["overwritten"]


def test_signals_at_the_ends_of_threads_leak_no_rings():
    run(HOSTS, "signalled_threads", 20000, env=KEEP)
    assert listed()[0]["channels"][0]["rings"] < 70


def test_a_crash_handler_on_a_small_stack():
    flyrec("recover", run(HOSTS, "small_stack", status=3).stdout.strip())
    assert messages("host") == ["signal 11: last words"]


def test_forks(trace_of):
    parent = int(trace_of(FORKING, "forks", 40).stdout)
    numbers = defaultdict(list)
    for line in lines():
        if line["event"] == "step":
            assert line["pid"] == line["tid"]
            numbers[line["pid"], line["fields"]["who"]].append(line["fields"]["number"])
    assert numbers.pop((parent, "before")) == list(range(100))
    assert numbers.pop((parent, "parent")) == list(range(100)) * 40
    assert list(numbers.values()) == [list(range(100))] * 40


def test_thousands_of_children_leave_room_for_their_parent(trace_of):
    trace_of(FORKING, "workers", 4500)
    kept = steps()
    assert (kept["first"], kept["last"]) == (1, 20000)
    assert 4500 - kept["worker"] == stat()["lost"] == info()["overwritten"]


def test_a_killed_worker_is_found_after_many_others():
    pid = int(run(FORKING, "one_worker_is_killed", 200).stdout)
    assert [(entry["pid"], entry["command"][1]) for entry in listed()
            if entry["state"] == "dead"] == [(pid, "one_worker_is_killed")]
    flyrec("recover", pid)
    assert steps()["killed"] == 5


def test_a_child_that_skips_the_fork_handlers(trace_of):
    trace_of(FORKING, "without_handlers")
    assert steps() == {"first": 1, "parent": 20000, "child": 20000}


def test_a_fork_from_a_signal_handler():
    for _ in range(20):  # the signal has to meet each instruction of a write
        record(FORKING, "from_a_handler")
    assert steps()["child"] == 20


def test_a_fork_while_another_thread_opens_channels():
    assert run(FORKING, "while_opening").stderr == ""


def test_a_child_that_crashes_after_its_parent_has_exited():
    flyrec("recover", run(FORKING, "child_crashes").stdout.strip())
    assert [fields["who"] for fields in fields_of("step")] == ["parent", "child"]


def test_a_library_that_was_unloaded(trace_of):
    trace_of(program("unloading"), program("liblogging_module.so"), 300, status=-signal.SIGABRT)
    assert messages("module") == ["module loaded", "module unloaded"] * 300


def test_a_program_that_closes_all_descriptors(trace_of):
    trace_of(HOSTS, "closes_descriptors", 20000, status=-signal.SIGABRT)
    assert steps() == {"before": 1, "after": 20000, "without": 1}
    assert messages("late") == ["opened afterwards"]


def test_a_thousand_live_threads(trace_of):
    trace_of(HOSTS, "live_threads", 1000)
    events = [line for line in lines() if line["event"] == "thread"]
    assert len({line["tid"] for line in events}) == 1000
    assert len({(line["tid"], line["fields"]["number"]) for line in events}) == 1000
    assert (len(events), stat()["lost"]) == (2000, 0)
    assert_trace_cmd_agrees()


def test_more_live_threads_than_the_arena_has_rings_for():
    run(HOSTS, "live_threads", 1000, env={**KEEP, "FLYREC_ARENA_SIZE": "1M"})
    recover_last()
    assert stat()["lost"] > 500
    assert len(fields_of("thread")) + stat()["lost"] == 2000


def test_many_short_threads(trace_of):
    count = int(os.environ.get("FLYREC_TEST_THREADS", 20000))
    _, few_size, _ = trace_of(HOSTS, "short_threads", 1000).stdout.split()
    _, many_size, _ = trace_of(HOSTS, "short_threads", count).stdout.split()
    assert int(many_size) < int(few_size) + 4096
    events = fields_of("thread")
    assert len(events) + stat()["lost"] == 2 * count
    assert {"number": count - 1, "step": 1} in events[-20:]


@pytest.mark.parametrize("name", ["hosts_tsan", "hosts_and_library_tsan"])
def test_thread_sanitizer(name):
    """Old versions of it cannot cope with how far newer kernels scatter the mappings."""
    result = run("setarch", "-R", program(name), "races", env=KEEP)
    assert result.stderr == ""
    recover_last()
    assert "rounds value=1999" in messages("host")


def crash(**env):
    return run(LOGGING, "chatty_and_quiet", 1, status=-signal.SIGABRT, env=env).stdout.strip()


def test_the_arena_goes_at_a_clean_exit_and_is_private_after_a_crash(arenas):
    assert run(LOGGING, "every_kind").stderr == ""
    assert not list(arenas.iterdir())
    run("sh", "-c", f"umask 0; exec {LOGGING} chatty_and_quiet", status=-signal.SIGABRT)
    arena, = arenas.iterdir()
    assert modes.S_IMODE(arena.stat().st_mode) == 0o600


def test_only_the_newest_arenas_are_kept(arenas):
    def kept():
        return {path.name.split("-")[0] for path in arenas.iterdir()}

    pids = [crash() for _ in range(12)]
    run(LOGGING, "every_kind")
    assert kept() == set(pids[-8:])
    last = crash(FLYREC_KEEP="2")
    assert kept() == {*pids[-2:], last}


def test_runs_that_end_cleanly_never_replace_a_crash():
    pid = crash()
    for _ in range(12):
        run(FORKING, "workers", 1)
    flyrec("recover", pid)
    assert messages("quiet") == ["first", "last"]


def in_fresh_shared_memory(prepare, options="size=64m"):
    """Runs a program to its end there, and returns the one thing that flyrec said."""
    result = with_own_mounts(f"""
        mount -t tmpfs -o {options} none /dev/shm; unset FLYREC_DIR; {prepare}
        {LOGGING} serves; echo $?""", input="200000\n200000\n")
    assert result.stdout.split()[1:] == ["done", "done", "0"]
    return only_message(result)


@pytest.mark.parametrize("prepare, cause", [
    ("ln -s $PWD/bait /dev/shm/flyrec-0", "it is a link"),
    ("mkdir -m 777 /dev/shm/flyrec-0", "others may enter it"),
    ("ln -s $PWD/bait /dev/shm/x; export FLYREC_DIR=/dev/shm/x/.", "is a link"),
    ("touch /dev/shm/flyrec-0", "it is a file"),
    ("head -c 64M /dev/zero >/dev/shm/filler", "shared memory is full"),
    ("mount -o remount,ro /dev/shm", "Read-only file system"),
    ("mount -t tmpfs none /dev", "No such file or directory"),
])
def test_shared_memory_that_cannot_be_used(prepare, cause):
    Path("bait").mkdir(0o700)
    assert cause in in_fresh_shared_memory(prepare)
    assert not list(Path("bait").iterdir())


def test_shared_memory_that_fills_up_later():
    result = with_own_mounts(f"""
        mount -t tmpfs -o size=16m none $FLYREC_DIR; mkfifo said
        {{ echo one; read pid; read done; cat /dev/zero >$FLYREC_DIR/filler 2>/dev/null
           echo 200000; echo crash; cat >/dev/null; }} <said | {LOGGING} serves >said 2>errors
        {FLYREC} recover -q $FLYREC_DIR/*.arena""")
    assert result.returncode == 0
    assert Path("errors").read_text().count("flyrec: shared memory is full") == 1
    assert messages("a")[-5:] == ["step left=0"] + ["crash\n"] * 4


def test_another_users_folder_is_refused(arenas):
    if os.geteuid() != 0:
        pytest.skip("there is no privilege to give a folder to another user")
    os.chown(arenas, 65534, 65534)
    assert "a folder of another user" in only_message(run(LOGGING, "every_kind", env=KEEP))
    assert not list(arenas.iterdir())
    Path("link").symlink_to(".")
    os.lchown("link", 65534, 65534)
    assert "a link of another user" in only_message(flyrec("list", env={"FLYREC_DIR": "link/sub"},
                                                           status=2))
    result = run("unshare", "-m", "sh", "-c", f"""
        mount -t tmpfs none /dev/shm && install -d -m 700 -o 65534 /dev/shm/flyrec-0 || exit 77
        FLYREC_DIR= {LOGGING} every_kind""")
    assert "it is another user's" in only_message(result)


def test_recording_can_be_turned_off(arenas):
    assert crash(FLYREC_RECORD="0") and not list(arenas.iterdir())
