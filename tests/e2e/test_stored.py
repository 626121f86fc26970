"""Files of every released format version. Never record them again: add new ones beside them."""
import gzip
import json
import lzma
from pathlib import Path

from captures import results
from support import (PIPELINE, assert_trace_cmd_agrees, calls, flyrec, info, lines, messages,
                     program, record, report, run, stat)

STORED = Path(__file__).parents[1] / "stored"
SPOOL_NAME = slice(256, 4096)  # in an arena's header
EVERY_KIND = """dma <2> queue 3 stalled for 1500 ns: no credits
dma <3> 5 bytes: de ad 00 01 ff
dma <0> no arguments, 100%
dma <3> begin map bytes=4096
dma <3> submit queue=-7 tag=first load=0.50 at=0x10
dma <3> end map; TIME
dma <3> depth value=-1
dma <3> depth value=0
dma <3> depth value=1
dma <1> through a wrapper
dma <1> the function
dma <1> 1 byte: 41
dma <1> open: No such file or directory
"""
HUNG = """1@k<auto><2 items>(
    int *x=<buffer #0>
); unfinished
    item 0: begin sync: barrier
    item 0: end sync: barrier
    item 0: 0 4000000000 -5000000000 ffffffffffffffff 1.25 0.1
    item 1: begin sync: barrier
    item 1: end sync: barrier
    item 1: -1 4000000000 -5000000000 ffffffffffffffff 1.25 0.1
    item 1: CRIT: item 1 waits
1@k has not ended; the last trace point of each work-item:
    item 0: 0 4000000000 -5000000000 ffffffffffffffff 1.25 0.1 (source:8)
    item 1: CRIT: item 1 waits (source:10)
"""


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


def test_leaks_of_a_trace_without_events_for_creation():
    assert flyrec("leaks", STORED / "trace-1.dat").stdout.startswith(
        "leaks: none\npeak device memory: 8.2 kB")


def test_digests_are_those_of_version_1():
    trace = STORED / "digests-1.dat"
    assert "3@scale wrote nan into x[0]" in report("--nan", trace)
    record("--hash", "--kernel", "blur", "--launch", 1, PIPELINE)
    assert flyrec("diff", "--kernel", "blur", "--launch", 1, trace, "flyrec.dat").stdout == (
        "no difference in 1 launch\n")


def test_capture_version_1():
    run("tar", "xzf", STORED / "cases-1.tar.gz")
    assert results("--ulp", 4, folder="cases-1") == ["pass"] * 9


def test_spool_version_1():
    """It and its arena were left by a collector that was killed after 300 launches."""
    arena = bytearray(gzip.decompress((STORED / "arena-2-of-spool-1.gz").read_bytes()))
    arena[SPOOL_NAME] = b"spool".ljust(SPOOL_NAME.stop - SPOOL_NAME.start, b"\0")
    Path("arena").write_bytes(arena)
    assert "the spool spool is gone" in flyrec("recover", "arena").stderr
    assert stat()["lost"] > 0
    Path("spool").write_bytes(gzip.decompress((STORED / "spool-1.gz").read_bytes()))
    flyrec("recover", "arena")
    kernel, = stat()["kernels"]
    assert (kernel["launches"], kernel["timed"], stat()["lost"]) == (300, 300, 0)
    assert calls()["clEnqueueNDRangeKernel"] == 300


def test_spool_version_2():
    """Its arena, which had the last of 300 launches, is gone."""
    Path("spool").write_bytes(gzip.decompress((STORED / "spool-2.gz").read_bytes()))
    flyrec("recover", "spool")
    kernel, = stat()["kernels"]
    assert (kernel["launches"], stat()["lost"]) == (291, 0)


def test_trace_points_in_version_1():
    trace = STORED / "points-1.dat"
    assert report("--channel", "dma", trace) == EVERY_KIND
    texts = messages("formats", trace)
    assert texts[:5] == ["twice 6 tw 1.500000", "eeee|eeee|", "größe € €     é|é|", "grüße, 世界",
                         "[" + "l" * 8000 + "]"]
    assert texts[12].endswith("h[truncated] then 9") and texts[17] == "h" * 99999
    assert_trace_cmd_agrees(trace)


def test_arena_version_2():
    Path("arena").write_bytes(gzip.decompress((STORED / "arena-2.gz").read_bytes()))
    assert flyrec("list", "arena").stdout.splitlines()[1].split()[1:4] == ["logging", "dead", "dma"]
    flyrec("recover", "arena")
    assert report() == "--- 0 events were overwritten ---\n" + EVERY_KIND


def test_device_events_in_version_1():
    assert report("-e", "kernel", STORED / "device-1.dat") == HUNG
    assert_trace_cmd_agrees(STORED / "device-1.dat")


def test_outlet_version_1():
    """An arena whose device events no collector has read."""
    Path("arena").write_bytes(gzip.decompress((STORED / "outlet-1.gz").read_bytes()))
    flyrec("recover", "arena")
    assert report("-e", "kernel") == HUNG


def test_incident_version_1():
    """Only others read incident.json, so a new one must have all that this one has."""
    def shape(value):
        if isinstance(value, dict):
            return {f"{key}.{part}" for key in value for part in shape(value[key])}
        return shape(value[0]) if isinstance(value, list) else {type(value).__name__}

    def shape_in(folder):
        facts = json.loads((folder / "incident.json").read_text())
        del facts["kernel_log"]  # null or a list, by the user's privileges
        return shape(facts)

    run("tar", "xzf", STORED / "incident-1.tar.gz")
    old = Path("incident-1")
    assert json.loads((old / "incident.json").read_text())["cause"] in report(old / "trace.dat")
    assert_trace_cmd_agrees(old / "trace.dat")
    record("--on", "oom", program("troubled"), "runs_out", 2)
    new, = Path().glob("flyrec.incident.*")
    assert all((new / path.name).exists() for path in old.iterdir())
    assert shape_in(old) <= shape_in(new)


def test_redacted_trace_version_1():
    trace = STORED / "redacted-1.dat"
    text = report("-e", "kernel", "--launch", 3, trace)
    assert text.startswith("--- redacted:") and "3@saxpy<64><16>(\n    uint n=<redacted>\n" in text
    assert (info(trace)["events"], info(trace)["calls"]) == (91, 25)


def test_imported_trace_version_1():
    trace = STORED / "imported-1.dat"
    assert [(line["ts"], line["cpu"], line["comm"], line["event"], line["fields"])
            for line in lines(trace)] == [
        (1000, 0, "worker", "start", {"system": "jobs", "id": -1, "load": 0.5, "queue": "copy"}),
        (2500, 1, "helper", "start", {"system": "jobs", "id": 2, "load": 1.25, "queue": "größe"}),
        (4000, 0, "worker", "end", {"system": "jobs", "id": -1})]


def test_checksums_version_1():
    for name, expected in ("checksums-1.dat", (True, True, 81)), ("trace-1.dat", (True, False, 80)):
        found = json.loads(flyrec("info", "--check", "--json", STORED / name).stdout)
        assert (found["sound"], found["checksums"], found["events"]) == expected
    assert_trace_cmd_agrees(STORED / "checksums-1.dat")


def test_packed_fields_version_1():
    data = lzma.decompress((STORED / "packed-fields-1.dat.xz").read_bytes())
    Path("flyrec.dat").write_bytes(data)
    assert [line["fields"] for line in lines()[-2:]] == [
        {"n": 0, "load": 0.5, "name": "größe"}, {"ids": [-1, 2], "name": None, "more": {"a": True}}]
