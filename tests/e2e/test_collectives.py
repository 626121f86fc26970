"""NCCL's calls in listings, and in flyrec diff over ranks. A test program stands in for NCCL."""
import json
import re

import pytest

from support import CUDA, assert_trace_cmd_agrees, flyrec, messages, record, report, run

pytestmark = pytest.mark.usefixtures("double")

RANK = CUDA / "cuda_collectives"
WORLD = "0xfedcba9876543210"
PATHS = [f"rank{rank}.dat" for rank in range(4)]


def record_rank(rank, *words, options=()):
    record(*options, "-o", PATHS[rank], RANK, *words, env={"RANK": str(rank)})


def job(scenario, *words, options=()):
    """Rank 2 runs the scenario."""
    for rank in range(4):
        record_rank(rank, scenario if rank == 2 else "sound", *words, options=options)


def diff(*paths, status=1):
    return re.sub(r" at call \(cuda_collectives.c:\d+\)| at push \(cuda_collectives.c:\d+\)",
                  " at SITE", flyrec("diff", *(paths or PATHS), status=status).stdout)


def test_the_listing():
    assert record(RANK, "sound").stdout == run(RANK, "sound").stdout
    shown = report()
    for line in [
            f"communicator comm={WORLD} rank=0 ranks=4",
            f"collective name=ncclAllReduce domain=NCCL comm={WORLD} number=3 bytes=4096 op=sum",
            f"collective name=ncclBroadcast domain=NCCL comm={WORLD} number=4 bytes=64 root=0",
            "send name=ncclSend domain=NCCL comm=0xa0 number=2 bytes=32 peer=1"]:
        assert line + "\n" in shown
    # The range of ncclCommInitRank is popped with a payload.
    assert "in NCCL:ncclSend\n" in shown and "in NCCL:ncclCommInitRank" not in shown
    assert_trace_cmd_agrees()


def test_other_payloads_leave_plain_ranges():
    record(RANK, "other_payloads")
    assert [text for text in messages("nvtx") if "name=" in text] == [
        "collective name=ncclReduce domain=NCCL comm=0 number=1 bytes=8 op=custom root=1",
        "range name=ncclPutSignal domain=NCCL", "range name=cut short domain=NCCL",
        "range name=ncclAllReduce domain=mine"]
    assert "in NCCL:cut short\n" in report()


def test_a_sound_job_has_no_difference_though_its_ranks_have_other_roles():
    job("sound")
    assert diff(status=0) == "no difference among 4 ranks in 10 steps and 21 calls of NCCL\n"
    result = flyrec("diff", *PATHS[:3], status=2)
    assert "5 of NCCL's sends and receives could not be compared" in result.stderr


def test_a_redacted_send_is_no_other_step_than_its_receive():
    for rank in range(2):
        record_rank(rank, "sound")
        flyrec("redact", "-o", f"{rank}.dat", PATHS[rank])
    flyrec("diff", "--kernel", "saxpy", "0.dat", "1.dat")


def test_another_size():
    job("resizes")
    assert diff() == (
        f"first difference: communicator {WORLD}, after 4@ncclBroadcast(64 bytes, root 0)\n"
        "    rank 0, rank 1, rank 3: 5@ncclAllReduce(4096 bytes, sum) at SITE\n"
        "    rank 2: 5@ncclAllReduce(2048 bytes, sum) at SITE\n"
        "The odd one out: rank 2. It gave 5@ncclAllReduce another size: 2048 bytes, and not 4096.\n"
    )
    found = json.loads(flyrec("diff", "--json", *PATHS, status=1).stdout)
    call = found["first"]["collective"]
    assert (found["odd"], found["first"]["what"], call["frames"][-1]["function"]) == (
        ["rank 2"], "collective", "main")
    assert [call[key] for key in ("name", "comm", "number", "bytes", "op", "root")] == [
        "ncclAllReduce", WORLD, 5, 4096, "sum", None]
    assert [rank["collective"]["bytes"] for rank in found["ranks"]] == [4096, 4096, 2048, 4096]
    flyrec("merge", "-o", "job.dat", *PATHS)
    assert diff("job.dat") == diff()


def test_each_other_mistake():
    job("sound")
    for scenario, verdict in {
            "skips": "rank 2. It skipped 5@ncclAllReduce(4096 bytes, sum) at SITE.",
            "other_root": "rank 2. It gave 6@ncclBroadcast another root.",
            "other_operator": "rank 2. It gave 5@ncclAllReduce another operator.",
            "other_call": "It called ncclAllGather in place of 6@ncclBroadcast(64 bytes, root 0).",
            "short_message": "rank 3 gave 3@ncclRecv another size: 48 bytes, and not 8.",
            "no_message": "rank 2 has no match for 3@ncclRecv(48 bytes, from 0) at SITE.",
            "skips_pair": "rank 2 skipped 1@ncclAllGather(32 bytes) at SITE."}.items():
        record_rank(2, scenario)
        assert diff().endswith(verdict + "\n"), scenario


def test_launches_tell_which_of_equal_collectives_was_skipped():
    job("skips", 20)
    assert "It skipped 3@ncclAllReduce(4096 bytes, sum) at SITE.\n" in diff()
    assert "It never called 20@ncclAllReduce(4096 bytes, sum).\n" in diff(
        "--kernel", "none", *PATHS)
    assert "majority. rank 2 skipped 3@ncclAllReduce" in diff(*PATHS[2:])
    record_rank(2, "skips_block", 20)
    assert "It skipped 3@ncclAllReduce(4096 bytes, sum) at SITE and 1 more step.\n" in diff()


def test_a_skip_shows_after_it_was_overwritten():
    job("skips", 3000, options=("--on-full", "overwrite", "--buffer-size", "64K"))
    assert "rank 2. It never called 3000@ncclAllReduce" in diff()
