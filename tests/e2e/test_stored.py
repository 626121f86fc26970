"""Files of every released format version. Never record them again: add new ones beside them."""
import gzip
from pathlib import Path

from support import assert_trace_cmd_agrees, calls, flyrec, info, report, stat

STORED = Path(__file__).parents[1] / "stored"
SPOOL_NAME = slice(256, 4096)  # in an arena's header


def test_trace_version_1():
    trace = STORED / "trace-1.dat"
    assert report("-e", "kernel", "--launch", 3, trace) == """3@saxpy<64><16>(
    uint n=<1024>
    float a=<2>
    const float *x=<buffer #0 0, 1, 2, 3, 4, 5, 6, 7, ...>
    float *y=<buffer #1 10, 10, 10, 10, 10, 10, 10, 10, ...>
    ----
    float *y=<buffer #1 10, 12, 14, 16, 18, 20, 22, 24, ...>
); TIME
"""
    facts = info(trace)
    assert (facts["events"], facts["calls"], facts["command"]) == (80, 25, ["./saxpy"])
    assert_trace_cmd_agrees(trace)


def test_arena_and_spool_version_1():
    """They were left by a collector that was killed after 300 launches."""
    arena = bytearray(gzip.decompress((STORED / "arena-1.gz").read_bytes()))
    arena[SPOOL_NAME] = b"spool".ljust(SPOOL_NAME.stop - SPOOL_NAME.start, b"\0")
    Path("arena").write_bytes(arena)
    assert "the spool spool is gone" in flyrec("recover", "arena").stderr
    assert stat()["lost"] > 0
    Path("spool").write_bytes(gzip.decompress((STORED / "spool-1.gz").read_bytes()))
    flyrec("recover", "arena")
    kernel, = stat()["kernels"]
    assert (kernel["launches"], kernel["timed"], stat()["lost"]) == (300, 300, 0)
    assert calls()["clEnqueueNDRangeKernel"] == 300
