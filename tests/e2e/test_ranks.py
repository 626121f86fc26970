"""Jobs of many ranks, and the bar of long commands."""
import contextlib
import json
import os
import pty
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support import (FLYREC, PRELOAD, SAXPY, flyrec, headings, info, lines, program, record, run,
                     stat)

RANKED = program("ranked")
FILES = [f"flyrec.rank{rank}.dat" for rank in range(4)]


def mpirun(*words):
    return run("mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", 4,
               FLYREC, *words)


def lines_of(rank, text):
    return "".join(re.findall(rf"^\[rank {rank}\] (.*\n)", text, re.M))


@pytest.mark.parametrize("variables", ["RANK={} WORLD_SIZE=2", "PMI_RANK={} PMI_SIZE=2",
                                       "SLURM_PROCID={} SLURM_STEP_NUM_TASKS=2"])
def test_each_live_line_says_its_rank(variables):
    shown = flyrec(SAXPY, env=dict(pair.split("=") for pair in variables.format(0).split())).stderr
    assert "    ----\n" in lines_of(0, shown) and headings(lines_of(0, shown))
    assert all(line.startswith("[rank 0] ") for line in shown.splitlines() if line)


def test_choosing_a_rank_from_outside_the_launcher_gets_advice():
    assert "put flyrec inside the launcher" in flyrec("--rank", 1, "true").stderr


def test_a_flyrec_outside_the_launcher_tells_the_ranks_apart():
    job = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", 2, RANKED, "works", 9]
    # A batch script has a rank of its own, which is not that of the job's rank 0.
    shown = flyrec("--output-file", "flyrec.dat", *job, env={"SLURM_PROCID": "0"}).stderr
    for text in shown, flyrec("report").stdout:
        assert [len(headings(lines_of(rank, text))) for rank in range(2)] == [5, 5]
        assert lines_of(0, text).count("\n    ") == lines_of(1, text).count("\n    ") > 0
        assert headings(text) == []
    assert sorted(line["rank"] for line in lines() if line["event"] == "launch") == sorted(
        [0, 1] * 5)


def test_a_ranks_own_trace_and_a_lone_rank_have_no_tags():
    record("-o", "a.dat", SAXPY, env={"RANK": "3"})
    assert "[rank" not in flyrec("report", "a.dat").stdout
    assert "[rank" not in flyrec(SAXPY, env={"RANK": "0", "WORLD_SIZE": "1"}).stderr


def test_the_slow_rank_of_a_real_job_is_named():
    record("-o", "/dev/null", RANKED, "works", 9)  # compiles it
    assert mpirun("record", "-q", RANKED, "works", 2).stdout == "done\n" * 4
    assert sorted(map(str, Path().glob("*.dat"))) == FILES
    job, each = stat(*FILES), [stat(path) for path in FILES]
    times = sorted(rank["kernels"][0]["device_ns"] for rank in each)
    kernel, = job["kernels"]
    assert (kernel["launches"], kernel["device_ns"]) == (20, sum(times))
    assert kernel["slowest"]["rank"] == 2
    assert [kernel[f"{key}_rank_ns"] for key in ("least", "median", "most")] == [
        times[0], times[1], times[3]]
    assert job["events"] == sum(rank["events"] for rank in each)
    assert {call["name"]: call["count"] for call in job["calls"]} == {
        call["name"]: 4 * call["count"] for call in each[0]["calls"]}
    assert job["straggler"]["rank"] == 2 and stat() == job
    assert f"straggler: rank 2 on {socket.gethostname()}: " in flyrec("stat").stdout
    assert [rank["rank"] for rank in stat("--rank", "0,3-")["ranks"]] == [0, 3]

    merged = json.loads(flyrec("merge", "--json", "-o", "job.dat", *FILES).stdout)
    assert len(merged["inputs"]) == 4 and stat("job.dat")["kernels"][0]["launches"] == 20


def test_a_rank_whose_host_is_slow():
    record("-o", "/dev/null", RANKED, "dawdles", 9)
    mpirun("record", "-q", RANKED, "dawdles", 1)
    straggler = stat()["straggler"]
    assert (straggler["rank"], straggler["by"]) == (1, "launch_time")


def test_only_one_rank_is_traced():
    result = mpirun("--rank", 0, RANKED, "works", 9)
    assert result.stdout == "done\n" * 4 and len(headings(lines_of(0, result.stderr))) == 5
    assert result.stderr.count("@") == 5
    mpirun("record", "--rank", 3, RANKED, "works", 9)
    assert list(map(str, Path().glob("*.dat"))) == FILES[3:]
    flyrec("--rank", 0, "sh", "-c", 'test -z "$LD_PRELOAD$FLYREC_ARENA" && exit 7',
           env={"RANK": "1"}, status=7)
    flyrec("--rank", 0, "./missing", env={"RANK": "1"}, status=127)
    assert "is not N" in flyrec("--rank", "first", "true", status=2).stderr


@pytest.mark.parametrize("variables, rank, name", [
    ("PMI_RANK=3", 3, FILES[3]), ("PMI_RANK=0 PMI_SIZE=2", 0, FILES[0]),
    ("RANK=0 WORLD_SIZE=2 SLURM_PROCID=5", 0, FILES[0]),
    ("SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4", 0, FILES[0]),
    ("SLURM_PROCID=0 SLURM_NTASKS=4", 0, "flyrec.dat"),  # a batch script, outside srun
    ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1", 0, "flyrec.dat")])
def test_each_launchers_variables(variables, rank, name):
    record("true", env=dict(pair.split("=") for pair in variables.split()))
    assert os.listdir() == [name] and info(name)["rank"] == rank


def test_a_name_that_is_given_is_kept():
    assert "put %r into the name" in record("-o", "a.dat", SAXPY, env={"RANK": "1"}).stderr
    shutil.copy("a.dat", "b.dat")
    assert stat("a.dat", "b.dat")["straggler"] is None
    result = flyrec("stat", "--json", "a.dat", "missing.dat", "b.dat", status=2)
    assert "missing.dat" in result.stderr and len(json.loads(result.stdout)["ranks"]) == 2
    assert "none of the traces" in flyrec("stat", "--rank", 5, "a.dat", status=2).stderr


@pytest.mark.parametrize("words", ["merge -o out.dat flyrec.dat", "import -o out.dat lines.json",
                                   "recover -o out.dat arena", "export -o out.html",
                                   "export -o out.sqlite", "export -o out.csv flyrec.dat b.dat"])
def test_a_bar_on_a_terminal_for_what_takes_long(words, arenas):
    def said(pair, preload):
        reader, writer = pair
        subprocess.run([FLYREC, *words.split()], stderr=writer, check=True, env={
            **os.environ, "TERM": "xterm", "LD_PRELOAD": str(preload),
            "ASAN_OPTIONS": "verify_asan_link_order=0"})
        os.close(writer)
        text = b""
        with contextlib.suppress(OSError):
            while more := os.read(reader, 4096):
                text += more
        return text.decode()

    run(SAXPY, env={"LD_PRELOAD": str(PRELOAD)})
    shutil.copy(next(arenas.glob("*.arena")), "arena")
    flyrec("recover", "arena")
    shutil.copy("flyrec.dat", "b.dat")
    Path("lines.json").write_text('{"ts": 1, "event": "a"}\n{"ts": 2, "event": "b"}\n')
    hasty = program("libhasty_clock.so")
    text = said(pty.openpty(), hasty)
    shares = list(map(int, re.findall(rf"\rflyrec: {words.split()[0]} \[#* *\] +(\d+)%", text)))
    assert shares and shares == sorted(shares) and shares[-1] <= 100
    assert "\r\x1b[Kflyrec: " in text and text.endswith("\n")
    assert "%" not in said(os.pipe(), hasty) + said(pty.openpty(), "")
