"""flyrec merge. Other hosts are recordings whose facts have been rewritten."""
import json
import re
from pathlib import Path

import pytest

import datfile
from datfile import Builder, assert_prints_like_trace_cmd, squeezed
from support import (PIPELINE, SAXPY, SOURCE, assert_trace_cmd_agrees, editable, flyrec, info,
                     launches, lines, only_message, record, report, stat)

STORED = SOURCE / "tests/stored"


def merge(*words):
    return json.loads(flyrec("merge", "--json", "-o", "all.dat", *words).stdout)["inputs"]


def refusal(*words):
    said = only_message(flyrec("merge", "-o", "none.dat", *words, status=2))
    assert not Path("none.dat").exists()
    return said


def part(label):
    """Its lines, as they would be by themselves."""
    found = []
    for line in lines("all.dat"):
        outer, _, inner = line.pop("instance").partition(":")
        found += [{**line, **({"instance": inner} if inner else {})}] * (outer == label)
    return found


def moved(path, offset):
    return [{**line, "ts": line["ts"] + offset} for line in lines(path)]


def listing(label):
    return "".join(
        re.sub(r" \[pid \d+(, tid \d+)?\]$| \[tid \d+\]$", "", text, flags=re.M)
        for owner, text in re.findall(r"^(?:(\S+): )?[\d.]+ (.*\n(?:[ )].*\n)*)", report(
            *label[1:]), re.M) if owner == label[0])


def on_another_host(source, target, later_start, later_end):
    facts, data = info(source), editable(source)
    for key, change in ("start_realtime_ns", later_start), ("end_realtime_ns", later_end):
        data = data.replace(f"{key}={facts[key]}".encode(), f"{key}={facts[key] + change}".encode())
    host = facts["host"].encode()
    Path(target).write_bytes(data.replace(b"host=" + host, b"host=" + b"~" * len(host)))


def test_ranks_that_ran_at_one_time_stay_apart():
    """Both count their processes, commands and kernels from 1, and here their events interleave."""
    record("--values=2", "--type", "*:*=int", "-o", "a.dat", SAXPY, env={"RANK": "0"})
    record("--values=5", "-o", "b.dat", PIPELINE, env={"RANK": "1"})
    assert [(each["rank"], each["aligned_by"], each["offset_ns"], each["uncertainty_ns"])
            for each in merge("a.dat", "b.dat")] == [("0", "reference", 0, 0), ("1", "clock", 0, 0)]
    first = [
        next(e["ts"] for e in lines(path) if e["event"] == "launch") for path in ("a.dat", "b.dat")
    ]
    merge("a.dat", "b.dat", "--offset", f"{first[0] - first[1]}ns")
    for label in "ab":
        alone = listing(["", "-t", f"{label}.dat"])
        assert listing([label, "all.dat"]) == alone and "); TIME" in alone
    assert launches("all.dat") == {**launches("a.dat"), **launches("b.dat")}
    assert {kernel["name"]: kernel["device_ns"]
            for kernel in stat("all.dat")["kernels"]} == {
                kernel["name"]: kernel["device_ns"]
                for path in ("a.dat", "b.dat") for kernel in stat(path)["kernels"]
            }
    for event, field in ("launch", "command"), ("signature", "signature"), ("process", "process"):
        a, b = ({e["fields"][field] for e in part(label) if e["event"] == event} for label in "ab")
        assert a and b and not a & b
    assert [
        process["instance"]
        for process in sorted(info("all.dat")["processes"], key=lambda process: process["instance"])
    ] == ["a", "b"]
    assert_trace_cmd_agrees("all.dat")
    assert "merge the copies" in only_message(flyrec("redact", "-o", "x.dat", "all.dat", status=2))


def test_hosts_are_aligned_by_real_time():
    record("-o", "a.dat", SAXPY)
    on_another_host("a.dat", "b.dat", 5_000_000_000, 5_000_400_000)
    on_another_host("a.dat", "c.dat", 5_000_100_000, 5_000_500_000)
    _, b, c = merge("a.dat", "b.dat", "c.dat")
    assert (b["aligned_by"], c["aligned_by"], c["offset_ns"]) == ("realtime", "clock",
                                                                  b["offset_ns"])
    assert abs(b["offset_ns"] -
               5_000_200_000) <= 1 and 200_000 <= b["uncertainty_ns"] == c["uncertainty_ns"]
    assert [e["ts"] for e in part("b")] == [e["ts"] for e in moved("a.dat", b["offset_ns"])]
    assert launches("all.dat") == {"saxpy": 3 * launches("a.dat")["saxpy"]}
    assert re.search(
        r"^input +b: b.dat, host ~+, clock mono_raw; moved by \+5.000\d+ s, by real time; "
        r"uncertain by [\d.]+ .s, plus",
        flyrec("info", "all.dat").stdout, re.M)
    assert info("all.dat")["inputs"][1] == b


@pytest.mark.parametrize("name", ["points-1.dat", "device-1.dat"])
def test_times_inside_events_move_too(name):
    source, label = STORED / name, name[:-4]
    Path("copy.dat").write_bytes(source.read_bytes())
    merge(source, "copy.dat", "--offset", "7s")
    assert part(label) == lines(source)
    assert [e.get("device_ts") for e in part("copy")
            ] == [e["device_ts"] + 7 * 10**9 if "device_ts" in e else None for e in lines(source)]
    assert [(span["count"], span["unfinished"]) for span in stat("all.dat")["spans"]
            ] == [(2 * span["count"], 2 * span["unfinished"]) for span in stat(source)["spans"]]
    assert stat("all.dat")["device"]["points"] == 2 * stat(source)["device"]["points"]


def kernel_trace(path, times, host=None, **form):
    builder = Builder(**form)
    builder.symbols = builder.symbols.replace("first", Path(path).stem)
    if host:
        builder.option(datfile.UNAME, f"Linux {host}")
    builder.add(
        3,
        builder.pages([(times[0], builder.bprint(1))]) +
        builder.page_of(times[1], builder.record(0,
                                                 builder.sample(2)[0]), lost=9))
    builder.write(path)
    return builder


def test_a_kernel_trace_joins_a_recording_only_on_evidence():
    record("-o", "a.dat", SAXPY)
    facts = info("a.dat")
    during, host = [facts["first_ns"] + 1, facts["last_ns"] + 1], facts["host"]
    kernel_trace("k.dat", during, host, clock="mono_raw")
    assert merge("a.dat", "k.dat")[1]["aligned_by"] == "clock"
    assert (part("a"), part("k")) == (lines("a.dat"), lines("k.dat"))
    assert re.match(r"a: [\d.]+ clGetPlatformIDs|k: +two words-8 ", report("all.dat"))
    assert launches("all.dat") == launches("a.dat") and stat("all.dat")["lost"] == 9
    assert_trace_cmd_agrees("all.dat")

    for times, other_host, clock, words in [(during, host, "local", "the clocks differ"),
                                            (during, "elsewhere", "mono_raw", "different hosts"),
                                            ([1, 2], host, "mono_raw", "one boot")]:
        kernel_trace("k.dat", times, other_host, clock=clock)
        said = refusal("a.dat", "k.dat")
        assert words in said and "--offset k.dat=TIME" in said
    kernel_trace("k.dat", during, host, clock="x86-tsc")
    assert "counts ticks" in refusal("a.dat", "k.dat", "--offset", "0")

    real = facts["start_realtime_ns"] // 1000 + 5
    kernel_trace("k.dat", [0, 1000], clock="local").option(datfile.DATE, hex(real)).write("k.dat")
    dated = merge("a.dat", "k.dat")[1]
    assert dated["aligned_by"] == "realtime"
    assert abs(part("k")[0]["ts"] - facts["start_ns"] - 4500) <= dated["uncertainty_ns"] + 1000


def test_real_time_itself_does_not_drift_in_a_merged_file():
    rows = "ts,event\n2024-03-01T00:00Z,a\n2024-03-09T00:00Z,a\n"
    flyrec("import", "-", "-o", "days.dat", input=rows)
    merge("days.dat")
    Path("all.dat").rename("first.dat")
    again = merge("first.dat", "days.dat")[1]
    assert (again["aligned_by"], again["offset_ns"], again["uncertainty_ns"]) == ("realtime", 0, 1)


def test_kernels_of_all_kinds_keep_their_events():
    """Their ids, symbols and strings collide, and two have another long or byte order."""
    kernel_trace("one.dat", [10, 20])
    kernel_trace("two.dat", [11, 21], version=6, page=8192)
    kernel_trace("old.dat", [12, 22], order=">", long=4)
    paths = [STORED / "kernel-7.dat", "one.dat", "two.dat", "old.dat"]
    assert "one boot" in refusal("one.dat", "two.dat")
    merge(*paths, "--offset", "one.dat=1.5", "--offset=two.dat=2s", "--offset", "./old.dat=100")
    for path, offset in zip(paths, [0, 1_500_000_000, 2 * 10**9, 100]):
        assert part(Path(path).stem) == moved(path, offset)
    printed = assert_prints_like_trace_cmd("all.dat")
    assert all(
        any(f"by {name}_function" in line for line in printed) for name in ("one", "two", "old"))

    before = squeezed(report("all.dat"))
    Path("all.dat").rename("first.dat")
    merge("first.dat", "--uncompressed")
    assert [line.removeprefix("first:") for line in squeezed(report("all.dat"))] == before


def test_one_id_may_be_two_tasks():
    for name in "left", "right":
        builder = kernel_trace(f"{name}.dat", [10, 20])
        builder.tasks = f"7 {name}\n"
        builder.write(f"{name}.dat")
    merge("left.dat", "right.dat", "--offset", 0)
    assert [(e["instance"], e["comm"]) for e in lines("--pid", 7, "all.dat")
            if "comm" in e] == [("left", "left"), ("right", "right")]


@pytest.mark.parametrize("words", [[], ["--uncompressed"]])
def test_instances_with_pages_of_different_sizes(words):
    flyrec("import", "-o", "long.dat", input="ts,event,text\n" + f"1,e,{'x' * 9000}\n" * 4)
    merge(STORED / "trace-1.dat", "long.dat", "--offset", 0, *words)
    assert [each["page_size"] for each in info("all.dat")["instances"][1:]] == [4096, 16384]
    assert_trace_cmd_agrees("all.dat")


def test_a_file_without_events_has_no_say():
    empty = Builder(clock="local")
    empty.add(0, b"")
    empty.write("none.dat")
    record("-o", "idle.dat", "true")
    for clock in "mono", "x86-tsc":
        kernel_trace("k.dat", [10, 20], clock=clock)
        for paths in ["none.dat", "k.dat"], ["idle.dat", "k.dat"], ["k.dat", "idle.dat"]:
            merge(*paths)
            assert part("k") == lines("k.dat")
            assert (info("all.dat")["clock"], info("all.dat")["started"]) == (clock, "")


def test_behind_a_file_without_events_an_offset_moves_only_its_own():
    record("-o", "idle.dat", "true")
    record("-o", "a.dat", SAXPY)
    record("-o", "b.dat", SAXPY)
    _, a, b = merge("idle.dat", "a.dat", "b.dat", "--offset", "a.dat=5s")
    assert (a["offset_ns"], b["offset_ns"]) == (5 * 10**9, 0)


def test_no_time_becomes_negative():
    kernel_trace("a.dat", [10, 20])
    assert [(each["label"], each["offset_ns"])
            for each in merge("a.dat", "a.dat", "--offset", "-1us")] == [("a", 990), ("a~2", -10)]


def test_bad_requests_and_damaged_inputs():
    kernel_trace("a.dat", [10, 20], version=6)
    assert "names none of the files" in refusal("a.dat", "--offset", "b.dat=1")
    assert "is not a time" in refusal("a.dat", "a.dat", "--offset", "soon")
    assert "cannot open b.dat" in refusal("a.dat", "b.dat")
    assert "is an input" in only_message(flyrec("merge", "-o", "a.dat", "a.dat", status=2))
    Path("cut.dat").write_bytes(Path("a.dat").read_bytes()[:-4096])
    said = only_message(flyrec("merge", "-q", "-o", "all.dat", "cut.dat", status=2))
    assert "cut.dat is truncated" in said and "all.dat has the events that are whole" in said
    assert part("cut") == lines("a.dat")[:1]


def test_composed_trace_version_2():
    """Never make it again: add a new one beside it."""
    Path("all.dat").symlink_to(STORED / "composed-2.dat")
    assert [each["label"] for each in info("all.dat")["inputs"]] == ["trace-1", "jobs"]
    assert part("trace-1") == lines(STORED / "trace-1.dat")
    assert [(e["comm"], e["event"], e["fields"])
            for e in part("jobs")][:2] == [("worker", "submit", {
                "job": 7,
                "bytes": 4096
            }), ("démon", "start", {
                "job": 7,
                "load": 0.25
            })]
