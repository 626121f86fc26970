"""Traces of different jobs are never taken for ranks of one, and one job is never split."""
import functools
import json
import os
import re
from pathlib import Path

import pytest

from support import FLYREC, SAXPY, editable, flyrec, info, only_message, record, run, stat

EPOCH = 1_700_000_000
TORCH = "RANK={rank} WORLD_SIZE={size}"
WITH_IDS = [TORCH + " TORCHELASTIC_RUN_ID=run{job}",
            "OMPI_COMM_WORLD_RANK={rank} OMPI_COMM_WORLD_SIZE={size} PMIX_NAMESPACE={job}",
            "PMI_RANK={rank} PMI_SIZE={size} PMI_JOBID={job}",
            "SLURM_PROCID={rank} SLURM_STEP_NUM_TASKS={size} SLURM_JOB_ID=7 SLURM_STEP_ID={job}",
            TORCH + " SLURM_PROCID={rank} SLURM_STEP_NUM_TASKS={size} SLURM_STEP_ID={job}"]


def name(rank):
    return f"flyrec.rank{rank}.dat"


def variables(launcher, **values):
    return dict(pair.split("=") for pair in launcher.format(**values).split())


@functools.cache
def recorded(launcher, **values):
    record("-o", "recorded.tmp", "true", env=variables(launcher, **values))
    return editable("recorded.tmp")


def job(ranks, start, launcher=TORCH, size=4, id=1, step=0, skew=None, as_of_0_1_0=False):
    """Each rank runs for a second, `step` after the last; with a `skew`, on a host of its own."""
    for turn, rank in enumerate(ranks):
        data, begins = recorded(launcher, rank=rank, size=size, job=id), EPOCH + start + turn * step
        for key, seconds in (b"start", begins), (b"end", begins + 1):
            data = re.sub(key + rb"_realtime_ns=\d+", b"%s_realtime_ns=%d" % (
                key, (seconds + (skew or 0) * rank) * 1e9), data)
        if skew is not None:
            data = re.sub(b"\0host=.", b"\0host=%d" % rank, data)
        if Path(name(rank)).exists():
            os.rename(name(rank), name(rank) + ".old")
        Path(name(rank)).write_bytes(data.replace(b"\0job", b"\0xxx") if as_of_0_1_0 else data)
        os.utime(name(rank), (begins + 1, begins + 1))


def gathered():
    result = flyrec("stat", "--json")
    ranks = [rank["rank"] for rank in json.loads(result.stdout)["ranks"]]
    lacks_some = len(ranks) < len(list(Path().glob("*.dat")))
    assert ("not of the same job" in result.stderr) == lacks_some
    return ranks


def forget_replaced():
    for path in Path().glob("*.old"):
        path.unlink()


def test_every_command_leaves_an_older_job_out():
    for size in 4, 3:
        run("mpirun", "--allow-run-as-root", "--oversubscribe", "-n", size, FLYREC, "record", "-q",
            SAXPY)
    all, one = [name(rank) for rank in range(4)], stat(name(0))["kernels"][0]["launches"]
    assert gathered() == [0, 1, 2] and stat()["kernels"][0]["launches"] == 3 * one
    assert info(all[0])["job"] == info(all[2])["job"] != info(all[3])["job"]
    assert info(all[0])["job_size"] == 3
    named = flyrec("stat", "--json", *all, status=2)
    assert json.loads(named.stdout) == stat() and f"{all[3]} is not of the same job" in named.stderr
    assert json.loads(flyrec("export", "--json", "-o", "a.db").stdout)["events"] == stat()["events"]
    for words in ["diff"], ["merge", "-o", "no.dat"], ["export", "-o", "no.db"]:
        assert f"{all[3]} is not of the same job" in only_message(flyrec(*words, *all, status=2))
    assert not list(Path().glob("no.*"))
    assert "compared as two runs" in flyrec("diff", *all[2:], status=None).stderr
    for rank in range(4):
        flyrec("redact", "-o", f"{rank}.shared", all[rank])
    flyrec("stat", "0.shared", "1.shared", "2.shared")
    flyrec("stat", "0.shared", "3.shared", status=2)


@pytest.mark.parametrize("launcher", WITH_IDS)
def test_an_id_decides_whatever_the_times(launcher):
    job([0, 1, 2], 0, launcher, size=3, step=5000, skew=-90000)
    assert gathered() == [0, 1, 2]
    job([0, 2], 10000.5, launcher, size=3, id=2)
    forget_replaced()
    assert gathered() == [0, 2]


@pytest.mark.parametrize("step, skew", [(0, None), (1.01, None), (0, 0), (0, 7), (0, -3600)])
@pytest.mark.parametrize("old", [False, True])
def test_a_rank_that_died_before_it_wrote(step, skew, old):
    """There is no id, and each job follows the last within half a second."""
    runs = [[0, 1, 2, 3], [0, 1, 2, 3], [0, 1, 2], [0, 1, 2, 3], [1, 2, 3], [0, 2, 3]]
    for turn, ranks in enumerate(runs):
        job(ranks, turn * (4.5 if step else 1.01), step=step, skew=skew, as_of_0_1_0=old)
        assert gathered() == ranks, turn


@pytest.mark.parametrize("first, second", [("0123", "012"), ("0123", "123"), ("3210", "3210"),
                                           ("2130", "1302")])
def test_ranks_that_run_in_turn_without_a_pause_between_jobs(first, second):
    job(map(int, first), 0, step=1.01)
    job(map(int, second), 4.035, step=1.01)
    assert gathered() == sorted(map(int, second))


def test_a_restart_has_the_same_id():
    launcher = WITH_IDS[0].replace("{job}", "") + " TORCHELASTIC_RESTART_COUNT={job}"
    job([0, 1, 2, 3], 0, launcher)
    job([0, 1], 1.1, launcher, id=2)
    forget_replaced()
    assert gathered() == [0, 1]


def test_jobs_at_one_time_differ_by_their_size_or_port():
    job([2, 3], 0, TORCH + " MASTER_PORT={job}", id=29500)
    job([0, 1], 0.1, TORCH + " MASTER_PORT={job}", id=29501)
    assert gathered() == [0, 1]
    job([0, 1, 2], 0.2, size=3)
    assert gathered() == [0, 1, 2]


def test_an_outer_launcher_does_not_split_a_job():
    for rank in range(4):
        job([rank], 0, TORCH + " SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 SLURM_JOB_ID={job}",
            id=rank // 2, skew=100)
    assert gathered() == [0, 1, 2, 3]


@pytest.mark.parametrize("pause, step, skew", [(3, 0, None), (100, 1.5, None), (1000, 0, 0)])
def test_time_alone_tells_jobs_apart(pause, step, skew):
    job([2, 3], 0, step=step, skew=skew, as_of_0_1_0=True)
    job([0, 1], pause, step=step, skew=skew, as_of_0_1_0=True)
    assert gathered() == [0, 1]


def test_a_trace_without_a_rank_is_found_only_if_it_is_no_older():
    job([0, 1], 0)
    record("-o", name(2), "true")
    assert gathered() == [0, 1, None]
    os.utime(name(2), (EPOCH - 5, EPOCH - 5))
    assert gathered() == [0, 1]


@pytest.mark.parametrize("env", [{}, {"SLURM_PROCID": "0"}])
def test_plain_runs_have_no_straggler(env):
    record("-o", "a.dat", SAXPY, env=env)
    record("-o", "b.dat", "--kernel", "none", SAXPY, env=env)
    assert stat("a.dat", "b.dat")["straggler"] is None
    assert "straggler" not in flyrec("stat", "a.dat", "b.dat").stdout
