"""One rank that calls the real NCCL: nccl_rank.py LIBRARY sound|skips|resizes|messages.

Without a GPU there is no communicator, so it passes memory in which every word is the same number.
NCCL takes that for the communicator's id, describes the call to NVTX, and then refuses it.
"""
import sys
from ctypes import CDLL, c_size_t, c_uint64

FLOAT, SUM, MAX = 7, 0, 2

nccl = CDLL(sys.argv[1])
scenario = sys.argv[2]
comm = (c_uint64 * 500_000)(*[0xc0ffee00c0ffee00] * 500_000)


def step(number):
    count = 512 if (scenario, number) == ("resizes", 2) else 1024
    if (scenario, number) != ("skips", 2):
        nccl.ncclAllReduce(None, None, c_size_t(count), FLOAT, SUM, comm, None)
    nccl.ncclBroadcast(None, None, c_size_t(16), FLOAT, 1, comm, None)
    nccl.ncclReduce(None, None, c_size_t(8), FLOAT, MAX, 2, comm, None)
    nccl.ncclAllGather(None, None, c_size_t(4), FLOAT, comm, None)
    nccl.ncclReduceScatter(None, None, c_size_t(2), FLOAT, SUM, comm, None)
    if scenario == "messages":
        nccl.ncclSend(None, c_size_t(3), FLOAT, 1, comm, None)
        nccl.ncclRecv(None, c_size_t(3), FLOAT, 2, comm, None)


for number in range(1, 5):
    step(number)
print("done")
