"""The real NCCL, from conda-forge. Without a GPU it describes each call to NVTX, and refuses it."""
import sys

import pytest

from applications import DRIVERS, conda_prefix
from support import flyrec, messages, record

PROGRAM = DRIVERS / "nccl_rank.py"
COMM = "0xc0ffee00c0ffee00"


def record_rank(scenario, *options, **more):
    library = conda_prefix("nccl") / "lib/libnccl.so.2"
    assert record(*options, sys.executable, PROGRAM, library, scenario, **more).stdout == "done\n"


def test_each_call_of_nccl_has_its_payload():
    record_rank("messages")
    assert [text.replace(f" domain=NCCL comm={COMM}", "")
            for text in messages("nvtx") if "name=" in text][:7] == [
        "collective name=ncclAllReduce number=1 bytes=4096 op=sum",
        "collective name=ncclBroadcast number=2 bytes=64 root=1",
        "collective name=ncclReduce number=3 bytes=32 op=max root=2",
        "collective name=ncclAllGather number=4 bytes=16",
        "collective name=ncclReduceScatter number=5 bytes=8 op=sum",
        "send name=ncclSend number=1 bytes=12 peer=1",
        "receive name=ncclRecv number=1 bytes=12 peer=2"]


@pytest.mark.parametrize("scenario, ending", [
    ("sound", "no difference among 3 ranks in 0 steps and 20 calls of NCCL"),
    ("skips", "rank 1. It skipped 6@ncclAllReduce(4096 bytes, sum) at step (nccl_rank.py:{})."),
    ("resizes", "rank 1. It gave 6@ncclAllReduce another size: 2048 bytes, and not 4096.")])
def test_diff_names_nccls_collective(scenario, ending):
    for rank, its in enumerate(["sound", scenario, "sound"]):
        record_rank(its, "-o", f"{rank}.dat", env={"RANK": str(rank)})
    text = PROGRAM.read_text()
    line = text[:text.index("nccl.ncclAllReduce")].count("\n") + 1
    result = flyrec("diff", "0.dat", "1.dat", "2.dat", status=int(scenario != "sound"))
    assert result.stdout.endswith(ending.format(line) + "\n")
