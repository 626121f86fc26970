# SPDX-License-Identifier: MIT
"""Which dead arenas stay in their folder, and which make way."""
import gzip
import os
import shutil
import signal
from pathlib import Path

import pytest

from support import (FLYREC, PRELOAD, SAXPY, SOURCE, fields_of, flyrec, messages, only_message,
                     program, run, start, wait_until, with_own_mounts)

LEAVERS = program("leavers")
LOGGING = program("logging")
KEEP = {"FLYREC_AT_EXIT": "keep"}
WORDS = "ant bee cat dog eel fox gnu hen jay owl".split()


@pytest.fixture
def kept(arenas):
    """The pids in the names of the arenas."""
    return lambda: {path.name.split("-")[0] for path in arenas.glob("*.arena")}


def leave(*words, executable=LEAVERS, **env):
    return run(executable, *words, status=None, env=env).stdout.strip()


def start_another(**env):
    assert run(LEAVERS, "exits", env=env).stderr == ""


@pytest.mark.parametrize("crash", ["crashes", "daemon_crashes", "is_outlived",
                                   "first_worker_asserts", "first_worker_has_last_words"])
def test_a_crash_outlasts_the_workers_of_many_programs(kept, crash):
    pid = leave(crash, 0)
    for word in WORDS:
        leave("workers", 2, executable=shutil.copy(LEAVERS, f"./{word}"))
    start_another()
    assert pid in kept() and len(kept()) == 8
    flyrec("recover", pid)
    assert messages("lasting")


@pytest.mark.parametrize("crash", ["first_worker_asserts", "first_worker_has_last_words"])
def test_a_worker_in_trouble_outlasts_its_healthy_siblings(kept, crash):
    assert leave(crash, 20) in kept()


@pytest.mark.parametrize("words", [["workers", 2], ["leaves_abruptly"], ["crashes"]])
@pytest.mark.parametrize("crash", ["crashes", "worker_crashes"])
@pytest.mark.parametrize("limit", ["8", "2"])
def test_one_program_cannot_push_out_the_only_arena_of_another(kept, crash, words, limit):
    """Each of the crowd has arguments of its own, and may end just as the other has."""
    pid = leave(crash, executable=shutil.copy(LEAVERS, "./other"))
    for word in WORDS:
        leave(*words, word, FLYREC_KEEP=limit)
    assert pid in kept() and len(kept()) == int(limit) + 1


def test_last_words_outlast_many_programs_that_just_leave(kept):
    pid = leave("has_last_words")
    for word in WORDS:
        leave("leaves_abruptly", executable=shutil.copy(LEAVERS, f"./{word}"))
    assert pid in kept()


def test_old_crashes_with_last_words_do_not_push_out_a_new_one_without(kept):
    pids = [leave("has_last_words") for _ in range(8)] + [leave("has_last_words", SILENT="1")]
    start_another()
    assert kept() == set(pids[1:])


def test_the_programs_of_one_interpreter_are_told_apart(kept):
    pid = leave("crashes")
    for word in WORDS:
        leave("leaves_abruptly", word)
    assert pid in kept()


def test_clean_ends_go_first_and_failures_next(kept):
    crashed = {leave("crashes") for _ in range(5)}
    failed = leave("exits", 1, **KEEP)
    clean = [leave("exits", 0, **KEEP) for _ in range(6)]
    start_another()
    assert kept() == {*crashed, failed, *clean[-2:]}
    start_another(FLYREC_KEEP="5")
    assert kept() == crashed


def test_the_tracers_own_arenas_count_too(kept):
    pid = leave("crashes")
    for _ in range(3):
        run(SAXPY, env={"LD_PRELOAD": str(PRELOAD), "FLYREC_KEEP": "2"})
    assert pid in kept() and len(kept()) == 3


def test_the_budget_in_bytes(kept, arenas):
    small = [leave("crashes") for _ in range(4)]
    size = max(path.stat().st_blocks * 512 for path in arenas.iterdir())
    leave("crashes", 100000)  # too large by itself, so it takes no other with it
    flyrec("record", "true", env={"FLYREC_KEEP_SIZE": str(3 * size)})
    assert kept() == set(small[1:])
    assert "FLYREC_KEEP_SIZE: 'much' is not a size" in only_message(
        run(LEAVERS, "exits", env={"FLYREC_KEEP_SIZE": "much"}))
    assert kept() == set(small[1:])


def test_what_is_in_use_or_renamed_stays(kept, arenas, server):
    leave("crashes")
    next(path for path in arenas.iterdir() if not path.name.startswith(f"{server.pid}-")).rename(
        arenas / "mine.arena")
    with start(FLYREC, "record", "sh", "-c", "echo; read line") as collector:  # it has no writer
        collector.stdout.readline()
        leave("crashes")
        start_another(FLYREC_KEEP="0")
        assert kept() == {"mine.arena", str(server.pid), str(collector.pid)}


def test_another_users_arena_stays(kept, arenas):
    if os.geteuid() != 0:
        pytest.skip("there is no privilege to give a file to another user")
    pid = leave("crashes")
    os.chown(next(arenas.iterdir()), 65534, 65534)
    start_another(FLYREC_KEEP="0")
    assert kept() == {pid}


def test_an_arena_without_a_header_goes_once_it_cannot_be_in_the_making(kept, arenas):
    for pid in 1, 2:
        (arenas / f"{pid}-00000000.arena").write_bytes(bytes(8192))
    os.utime(arenas / "1-00000000.arena", (0, 0))
    start_another(FLYREC_KEEP="0")
    assert kept() == {"2"}


def test_an_arena_of_the_first_release_is_kept_whole(arenas):
    arena = arenas / "1-00000000.arena"
    arena.write_bytes(gzip.decompress((SOURCE / "tests/stored/arena-2.gz").read_bytes()))
    flyrec("recover", arena)
    before = flyrec("report", "--json").stdout
    leave("workers", 12)
    flyrec("recover", arena)
    assert flyrec("report", "--json").stdout == before != ""


def test_a_killed_collectors_arena_shrinks_and_still_finishes_its_trace(arenas):
    with start(FLYREC, "record", LOGGING, "serves") as collector:
        collector.stdout.readline()
        print(100000, file=collector.stdin, flush=True)
        collector.stdout.readline()
        os.killpg(collector.pid, signal.SIGKILL)
    arena, = arenas.iterdir()
    assert arena.stat().st_blocks * 512 > 15 << 20
    wait_until(lambda: start_another() or arena.stat().st_blocks * 512 < 4 << 20)
    flyrec("recover", "flyrec.dat")
    assert [fields["left"] for fields in fields_of("step")] == list(range(100000))[::-1]


def test_a_service_that_is_always_killed_always_starts():
    Path("service").write_text(f"{LEAVERS} exits >/dev/null; kill -KILL $PPID")
    result = with_own_mounts(f"""
        mount -t tmpfs -o size=64m none $FLYREC_DIR; pid=$({LEAVERS} crashes)
        for i in $(seq 24); do FLYREC_KEEP=1000 {FLYREC} record sh service; echo $?; done
        {FLYREC} recover -q $pid -o crash.dat""")
    assert result.stdout.split() == ["137"] * 24
    assert fields_of("step", "crash.dat") == [{"number": 0}]


def test_old_arenas_take_half_of_their_file_system_at_most():
    result = with_own_mounts(f"""
        mount -t tmpfs -o size=8m none $FLYREC_DIR
        for i in $(seq 12); do FLYREC_KEEP=1000 {LEAVERS} crashes 50000 >/dev/null; done
        FLYREC_KEEP=1000 {FLYREC} record -q true; du -sk $FLYREC_DIR""")
    assert 3072 < int(result.stdout.split()[0]) <= 4096


@pytest.mark.parametrize("launcher", ["", "record -q", "record -q --on error"])
def test_old_arenas_make_way_when_shared_memory_is_full(launcher):
    launcher = launcher and f"{FLYREC} {launcher}"
    result = with_own_mounts(f"""
        mount -t tmpfs -o size=64m none $FLYREC_DIR; pid=$({LEAVERS} crashes)
        export FLYREC_KEEP=100; {LEAVERS} workers 20
        cat /dev/zero >$FLYREC_DIR/filler; {launcher} {LEAVERS} exits >/dev/null 2>errors; echo $?
        {FLYREC} recover -q $pid -o crash.dat""")
    assert (result.stdout, Path("errors").read_text()) == ("0\n", "")
    assert fields_of("step", "crash.dat") == [{"number": 0}]


def test_nothing_goes_for_an_arena_that_cannot_be_made_anyway():
    with_own_mounts(f"""
        mount -t tmpfs -o size=64m none $FLYREC_DIR; pid=$({LEAVERS} crashes)
        cat /dev/zero >$FLYREC_DIR/filler; {LEAVERS} exits; {FLYREC} recover -q $pid""")
    assert fields_of("step") == [{"number": 0}]
