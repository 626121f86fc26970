"""flyrec diff over the ranks of one job."""
import json

import pytest

from support import CUDA, flyrec, only_message, program, record

JOB = program("training")


def job(*scenarios, steps=5, options=()):
    paths = [f"rank{rank}.dat" for rank in range(len(scenarios))]
    for rank, scenario in enumerate(scenarios):
        record(*options, "-o", paths[rank], JOB, scenario, steps, env={"RANK": str(rank)})
    return paths


def diff(*words, status=1):
    return json.loads(flyrec("diff", "--json", *words, status=status).stdout)


def test_the_odd_rank_is_named():
    paths = job("sound", "sound", "skips", "sound")
    assert flyrec("diff", *reversed(paths), status=1).stdout == (
        "first difference: step 9, after 3@forward\n"
        "    rank 0, rank 1, rank 3: 3@reduce\n"
        "    rank 2: range train rank N\n"
        "The odd one out: rank 2. It skipped 3@reduce.\n")
    found = diff(*paths)
    assert (found["first"]["kernel"], found["first"]["launch"]) == ("reduce", 3)
    assert [rank["rank"] for rank in found["ranks"] if rank["odd"]] == [2]
    assert flyrec("diff", *paths[:2], paths[3]).stdout == (
        "no difference among 3 ranks in 15 steps\n")
    assert diff(*paths[:2], status=0)["first"] is None
    assert diff(*paths[1:3])["odd"] == []
    assert "No side has a majority. rank 2 skipped" in diff(*paths[1:3])["first"]["detail"]
    assert diff("--kernel", "forward", *paths, status=0)["matched"] == 10
    flyrec("merge", "-o", "job.dat", *paths)
    assert diff("job.dat")["odd"] == ["rank 2"]


@pytest.mark.parametrize("scenario, step, verdict", [
    ("adds", 10, "added 4@reduce"), ("stops", 9, "stopped there"),
    ("strays", 7, "took another way")])
def test_other_ways_to_part(scenario, step, verdict):
    found = diff(*job(scenario, "sound", "sound"))
    assert (found["odd"], found["first"]["step"]) == (["rank 0"], step)
    assert verdict in found["first"]["detail"] and "\033" not in found["first"]["detail"]


def test_nvtx_ranges_are_named_as_in_stat(double):
    for rank, scenario in enumerate(["ranges", "pools", "pools"]):
        record("-o", f"{rank}.dat", CUDA / "cuda_ranged", scenario, env={"RANK": str(rank)})
    assert "    rank 0: range step\n" in flyrec("diff", "0.dat", "1.dat", "2.dat", status=1).stdout


def test_threads_are_matched_by_what_they_do():
    paths = job("threads", "threads", "threads", steps=3)
    assert diff(*paths, status=0)["matched"] == 5
    record("-o", paths[1], JOB, "threads", 2, env={"RANK": "1"})
    found = diff(*paths)
    assert (found["odd"], found["first"]["range"], found["first"]["step"]) == (
        ["rank 1"], "load", 3)


def test_the_processes_of_one_trace():
    pid = record("sh", "-c", f"{JOB} sound 5; {JOB} skips 5 & echo $!; wait; "
                 f"{JOB} sound 5").stdout.strip()
    assert diff("flyrec.dat")["odd"] == [f"pid {pid}"]


def test_flight_recorders_are_aligned_by_launch_numbers():
    paths = job("sound", "skips", "sound", steps=1000,
                options=("--on-full", "overwrite", "--buffer-size", "64K"))
    found = diff(*paths)
    assert (found["odd"], found["first"]["launch"]) == (["rank 1"], 998)
    assert not found["first"]["certain"] and found["matched"] < 2000
    assert diff(paths[0], paths[2], status=2)["first"] is None


def test_bad_input():
    paths = job("sound", "sound", steps=0)
    assert "no rank has a launch" in only_message(flyrec("diff", *paths, status=2))
    assert "both rank 0" in only_message(flyrec("diff", *paths, paths[0], status=2))
    assert "give two runs" in only_message(flyrec("diff", paths[0], status=2))
    assert "absent" in only_message(flyrec("diff", *paths, "absent", status=2))
    assert "is a folder" in only_message(flyrec("diff", *paths, ".", status=2))
    assert "--rtol" in only_message(flyrec("diff", "--rtol", 1, *paths, status=2))
