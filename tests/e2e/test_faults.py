"""
Injected faults. In each the program runs on, what was recorded is readable, and loss is reported.
test_commands.py, test_endings.py, test_hosts.py and test_recover.py have more.
"""
import json
import mmap
import os
import random
import re
import signal
import struct
from contextlib import contextmanager
from pathlib import Path

import pytest

from captures import results
from support import (FLYREC, SAXPY, TIMEOUT, assert_trace_cmd_agrees, calls, flyrec, info, launches,
                     lines, only_message, program, record, report, run, start, stat, wait_until,
                     with_own_mounts)

CROWD, ENDINGS, LOGGING = program("crowd"), program("endings"), program("logging")
CROWD_WRITERS = 64 * 3  # each thread has two children
PAGE, TRAILER = 4096, 4024
FULL = "No space left on device"


@contextmanager
def running(*words):
    """Whatever goes wrong, nothing that it starts outlives the test."""
    with start(FLYREC, *words) as process:
        try:
            yield process
        finally:
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:
                pass


def tell(server, line):
    """See serves() in logging.c."""
    print(line, file=server.stdin, flush=True)
    assert server.stdout.readline() == "done\n"


def steps(path="flyrec.dat"):
    return [int(left) for left in re.findall(r"left=(\d+)", flyrec("report", path).stdout)]


def write_rows(count):
    chance = random.Random(1)
    Path("rows.csv").write_text("ts,event,value\n" + "".join(
        f"{row + 1},sample,{chance.getrandbits(60)}\n" for row in range(count)))


def at_each_size(sizes, script):
    """Runs a script on disks of $SIZE KiB in "small". Gives status, output, errors and files."""
    Path("small").mkdir()
    result = with_own_mounts("".join(f"""
        mount -t tmpfs -o size={size}k none small
        (SIZE={size}; {script}) >out.{size} 2>errors.{size}
        echo $?; cp -r small left.{size}; umount small;""" for size in sizes))
    return [(int(status), Path(f"out.{size}").read_text(), Path(f"errors.{size}").read_text(),
             Path(f"left.{size}"))
            for size, status in zip(sizes, result.stdout.split(), strict=True)]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("words", [
    "import rows.csv", "merge flyrec.dat flyrec.dat.old", "redact flyrec.dat", "recover arena",
    *(f"export --format {name} flyrec.dat"
      for name in ("html", "perfetto", "chrome", "csv", "sqlite"))])
def test_a_disk_that_fills_leaves_all_of_an_output_or_none(words, arenas):
    write_rows(5000)
    for _ in range(2):
        record(LOGGING, "serves", input="10000\n")
    with running("record", "-o", "/dev/null", "--on-full", "overwrite", LOGGING, "serves") as run:
        run.stdout.readline()
        tell(run, 10000)
        arena, = arenas.glob("*.arena")
        Path("arena").write_bytes(arena.read_bytes()[:2 << 20])
        run.communicate(timeout=TIMEOUT)
    sizes = [4, 8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512, 1024, 16384]
    outcomes = at_each_size(sizes, f"{FLYREC} {words} -o small/out")
    whole = contents(outcomes[-1][3])
    assert outcomes[0][0] == 2 and outcomes[-1][0] == 0
    for status, _, errors, left in outcomes:
        if status:
            assert status == 2 and re.search(f"{FULL}|disk is full", errors), errors
            assert not list(left.iterdir())
        else:
            assert {name: len(data) for name, data in contents(left).items()} == pytest.approx(
                {name: len(data) for name, data in whole.items()}, rel=0.01)


def test_a_disk_that_fills_at_any_stage_of_a_recording():
    """With more room it fills at the spool's first chunk, at a later one, and in the trace."""
    script = f"""
        echo 30000 | {FLYREC} record -o small/a.dat {LOGGING} serves; status=$?
        [ $status = 0 ] || {FLYREC} recover --remove $FLYREC_DIR/*.arena -o saved.$SIZE
        exit $status"""
    sizes = [4, 16, 32, 48, 64, 96, 128, 192, 256, 4096]
    outcomes = at_each_size(sizes, script)
    assert outcomes[0][0] == 125 and outcomes[-1][0] == 0
    for size, (status, output, errors, left) in zip(sizes, outcomes):
        assert output.endswith("done\n") and (FULL in errors) == (status == 125)
        assert [path.name for path in left.iterdir()] == ["a.dat"] * (status == 0)
        trace = f"saved.{size}" if status else left / "a.dat"
        assert steps(trace) == list(range(30000))[::-1]


@pytest.mark.parametrize("words", ["-o small/text", "record --log-file small/text"])
def test_a_disk_that_fills_under_the_text(words):
    (status, output, errors, left), = at_each_size(
        [16], f"{FLYREC} {words} -e all {ENDINGS} floods 5000")
    assert status == 125 and output.endswith("done\n")
    assert f"cannot write small/text: {FULL}" in errors
    assert "clSetKernelArg(" in (left / "text").read_text()
    assert "record" not in words or calls()["clSetKernelArg"] == 5000


def test_a_disk_that_fills_at_any_stage_of_a_capture():
    outcomes = at_each_size([4, 16, 28, 4096], f"{FLYREC} capture -o small/cases {SAXPY}")
    assert outcomes[0][0] == 125 and outcomes[-1][0] == 0
    for status, output, errors, left in outcomes:
        saved = len(list(left.glob("cases/cases/*/*.json")))
        assert output == outcomes[-1][1] and (FULL in errors) == (status == 125) == (saved < 3)
        assert not saved or results(folder=left / "cases") == ["pass"] * saved


def test_a_disk_that_fills_at_any_stage_of_an_incident():
    outcomes = at_each_size(
        [4, 8, 12, 20, 4096],
        f"cd small; {FLYREC} -o /dev/null --on oom {program('troubled')} runs_out 5")
    assert "cannot save" in outcomes[0][2] and "saved in" in outcomes[-1][2]
    for _, output, errors, left in outcomes:
        assert output == "ran on\n"
        if "saved in" in errors:
            incident, = left.iterdir()
            assert json.loads((incident / "incident.json").read_text())["trigger"] == "oom"
            assert calls(incident / "trace.dat")["clCreateBuffer"]
        else:
            assert FULL in errors and not list(left.iterdir())


@pytest.mark.parametrize("words", ["record", "capture -o cases"])
def test_shared_memory_that_fills_under_a_launcher_costs_nothing(words):
    result = with_own_mounts(f"""
        mount -t tmpfs -o size=8m none $FLYREC_DIR
        {FLYREC} {words} sh -c 'cat /dev/zero >$FLYREC_DIR/filler 2>/dev/null; exec {SAXPY}'""")
    assert result.returncode == 0 and "wrote" in only_message(result)
    assert launches() == {"saxpy": 3} if words == "record" else results() == ["pass"] * 3


def parts_of(arena):
    """Where its parts are; see arena.h."""
    formats, rings = struct.unpack_from("<II", arena, 12)
    rings_used, pages_used = struct.unpack_from("<II", arena, 64)
    channels, = struct.unpack_from("<I", arena, 88)
    first_ring = PAGE + 8 * formats
    pool = (-(-(first_ring + 64 * rings + 128 * channels) // PAGE) + 1) * PAGE
    return {"header": [(0, PAGE)],
            "policy": [(52, 4)],
            "rings": [(first_ring, 64 * rings_used)],
            "pages": [(pool, PAGE * pages_used)],
            "sequences": [(pool + PAGE * page + TRAILER, 8) for page in range(pages_used)],
            "times": [(pool + PAGE * page, 8) for page in range(pages_used)],
            "all": [(0, pool + PAGE * pages_used)]}


@pytest.mark.parametrize("part, fill, words", [
    *((part, fill, "record") for part in ("header", "rings", "pages", "sequences", "all")
      for fill in ("zeros", "noise")),
    ("times", "noise", "record"),
    ("policy", "zeros", "record --on-full overwrite"),
    ("all", "noise", "record --log-file text"),
    ("sequences", "noise", "-o text"),
    ("pages", "noise", "capture -o cases")])
def test_a_program_that_scribbles_on_its_arena(part, fill, words, arenas):
    chance = random.Random(f"{part} {fill}")
    with running(*words.split(), "--buffer-size", "16K", LOGGING, "serves") as run:
        run.stdout.readline()
        tell(run, 2000)
        path, = arenas.glob("*.arena")
        with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as arena:
            for at, size in parts_of(arena)[part]:
                arena[at:at + size] = bytes(size) if fill == "zeros" else chance.randbytes(size)
        output, errors = run.communicate("20000\n", timeout=TIMEOUT)
    assert (run.returncode, output) == (0, "done\n")
    if "record" not in words:
        assert "damaged" in errors
        return
    facts, kept = info(), steps()
    assert kept and facts["host"] == os.uname().nodename
    if kept != [*range(2000)][::-1] + [*range(20000)][::-1]:
        assert re.search("damaged|events were lost", errors)
        assert facts["lost"] or facts["damaged_pages"]


def test_a_collector_that_is_stopped_is_not_taken_for_damage():
    with running("record", "--buffer-size", "16K", LOGGING, "serves") as run:
        pid = int(run.stdout.readline())
        run.send_signal(signal.SIGSTOP)
        print(20000, file=run.stdin, flush=True)

        def wake_ups():
            status = Path(f"/proc/{pid}/status").read_text()
            return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", status)[1])

        before = wake_ups()
        wait_until(lambda: wake_ups() > before + 8)
        run.send_signal(signal.SIGCONT)
        assert "damaged" not in run.communicate(timeout=TIMEOUT)[1]
    assert steps() == list(range(20000))[::-1]


def test_a_live_view_that_is_killed():
    with running("-o", "text", "--buffer-size", "16K", LOGGING, "serves") as run:
        pid = int(run.stdout.readline())
        run.kill()
        output, errors = run.communicate("20000\n", timeout=TIMEOUT)
    assert output == "done\n" and "the collector has died" in errors
    assert "overwritten" in flyrec("recover", pid).stderr
    kept = steps()
    assert kept and kept == list(range(len(kept)))[::-1] and stat()["lost"] >= 20000 - len(kept)


@pytest.mark.parametrize("named", ["output", "spool"])
def test_a_spool_is_recovered_without_its_arena(arenas, named):
    with running("record", "-o", "a.dat", program("endings"), "sleeps", 20000) as run:
        run.stdout.readline()
        spool, = Path().glob("a.dat.*.spool")
        wait_until(lambda: spool.stat().st_size > 50000)
        os.killpg(run.pid, signal.SIGKILL)
        run.communicate(timeout=TIMEOUT)
    flyrec("recover", spool, "-o", "whole.dat")
    for arena in arenas.glob("*.arena"):
        arena.unlink()
    said = flyrec("recover", "--remove", "a.dat" if named == "output" else spool, "-o", "b.dat")
    assert "is gone, and with it the newest events" in said.stderr and not spool.exists()
    assert 0 < launches("b.dat")["increment"] < launches("whole.dat")["increment"] == 20000
    assert "1@increment<1><1>(\n    int *counts=<buffer #0>\n" in report("b.dat")
    assert "only a part of the run" in flyrec("check", "b.dat", status=None).stderr
    assert_trace_cmd_agrees("b.dat")


def test_a_hang_up_under_nohup_does_not_end_the_tracing_of_orphans():
    orphan = "while kill -0 $$; do sleep 0.01; done; kill -HUP $PPID; sleep 0.1; exec $0"
    result = run("nohup", FLYREC, "record", "sh", "-c", f"({orphan}) >/dev/null 2>&1 &", SAXPY)
    assert "no longer traced" not in result.stderr
    assert "saxpy<" in report()


def test_a_pipe_that_closes_under_the_trace(arenas):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    with running("record", "-o", "pipe", LOGGING, "serves") as run:
        run.stdout.readline()
        os.close(reader)
        output, errors = run.communicate("1000\n", timeout=TIMEOUT)
    assert (run.returncode, output) == (125, "done\n")
    assert "cannot write pipe: Broken pipe" in errors
    flyrec("recover", "--remove", *arenas.glob("*.arena"))
    assert steps() == list(range(1000))[::-1]


@pytest.mark.parametrize("words", ["report", "report --json", "stat", "info", "leaks", "check"])
def test_a_reader_is_silent_about_a_closed_pipe(words):
    record(SAXPY)
    reading, writing = os.pipe()
    os.close(reading)
    with start(FLYREC, *words.split(), stdout=writing) as reader:
        os.close(writing)
        assert reader.communicate(timeout=TIMEOUT)[1] == ""
    assert reader.returncode in (0, -signal.SIGPIPE)


def test_two_recordings_at_once_to_one_name():
    words = "record", LOGGING, "serves"
    with running(*words) as first, running(*words) as second:
        for recording in first, second:
            recording.stdout.readline()
        for _ in range(2):
            tell(first, 10000)
            tell(second, 15000)
        for recording in first, second:
            recording.communicate(timeout=TIMEOUT)
            assert recording.returncode == 0
    assert sorted(os.listdir()) == ["flyrec.2.dat", "flyrec.dat"]
    assert sorted(map(steps, os.listdir())) == [
        2 * list(range(count))[::-1] for count in (10000, 15000)]


def test_a_recording_inside_another():
    record("-o", "outer.dat", "sh", "-c", f"{FLYREC} record -o inner.dat {SAXPY}; {SAXPY}")
    assert launches("inner.dat") == launches("outer.dat") == {"saxpy": 3}


@pytest.mark.parametrize("policy", ["wait", "drop", "overwrite"])
def test_64_threads_that_fork_under_load(policy):
    each = 600
    result = record("--on-full", policy, "--buffer-size", "8K", CROWD, "forks", each)
    numbers, lost = {}, 0
    for line in lines():
        lost += line.get("lost", 0)
        if line.get("system") == "crowd":
            numbers.setdefault((line["pid"], line["tid"]), []).append(line["fields"]["number"])
    assert result.stdout == "done\n" and info()["damaged_pages"] == 0
    assert all(kept == sorted(set(kept)) for kept in numbers.values())
    assert sum(map(len, numbers.values())) + lost == CROWD_WRITERS * each
    assert lost == 0 if policy == "wait" else not lost or f"{lost} events were" in result.stderr


def test_64_threads_that_fork_when_the_collector_is_killed(arenas):
    each = 1000
    with running("record", "--buffer-size", "8K", "sh", "-c",
                 f"echo; read line; exec {CROWD} forks {each}") as run:
        run.stdout.readline()
        run.send_signal(signal.SIGSTOP)
        print(file=run.stdin, flush=True)
        arena, = arenas.glob("*.arena")
        with open(arena, "rb") as file:
            wait_until(lambda: struct.unpack("<I", os.pread(file.fileno(), 4, 64))[0] > 64)
        run.kill()
        output, errors = run.communicate(timeout=TIMEOUT)
    assert output == "done\n" and errors.count("the collector has died") == 1
    flyrec("recover", arena)
    assert sum(line.get("lost", line.get("system") == "crowd")
               for line in lines()) == CROWD_WRITERS * each
