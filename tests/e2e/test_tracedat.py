"""
Reading any trace.dat file. The stored kernel-7.dat and kernel-6.dat are of Linux 6.1 under QEMU,
by trace-cmd 3.1.6, with most symbols left out. FLYREC_TEST_TRACES names a folder with more.
"""
import itertools
import json
import lzma
import os
import random
import re
import resource
import struct
import subprocess
from pathlib import Path

import pytest

import datfile
from datfile import Builder, assert_prints_like_trace_cmd
from support import (BUILD, FLYREC, SAXPY, SOURCE, assert_trace_cmd_agrees, flyrec, headings, info,
                     lines, only_message, record, report, run, stat)

STORED = SOURCE / "tests/stored"
KERNEL = STORED / "kernel-7.dat"
EXAMPLES = BUILD / "examples/tracedat"
OUTSIDE = os.environ.get("FLYREC_TEST_TRACES")
# libtraceevent leaks over a damaged format.
LEAKY = {"LSAN_OPTIONS": "detect_leaks=0"}


def unpacked(path):
    if path.suffix != ".xz":
        return path
    Path(path.stem).write_bytes(lzma.decompress(path.read_bytes()))
    return Path(path.stem)


def assert_fields_are_trace_cmds(path):
    """Its raw form follows the `print fmt` where it can, so some numbers have become words."""
    theirs = re.split(r"^.*?-(-?\d+) +\[(\d+)\](?:-0x\w+)? +(\d+)\.?((?:\d{9})?): (\w+): ",
                      run("trace-cmd", "report", "-R", "-t", "-i", path).stdout,
                      flags=re.M)[1:]
    ours = [line for line in lines(path) if "event" in line]
    assert [(line["tid"], line["cpu"], line["ts"], line["event"]) for line in ours] == [
        (int(theirs[at]), int(theirs[at + 1]), int(theirs[at + 2] + theirs[at + 3]), theirs[at + 4])
        for at in range(0, len(theirs), 6)
    ]
    compared = 0
    for line, text in zip(ours, theirs[5::6]):
        for name, value in line["fields"].items():
            shown = re.search(rf"(?:^| ){name}=\s*(\S*)", text)[1]
            if isinstance(value, int) and re.fullmatch(r"-?(0x)?[0-9a-f]+", shown):
                readings = [
                    int(shown, base) for base, form in [(16, ".*"), (10, r"-?\d+"), (8, "0[0-7]+")]
                    if re.fullmatch(form, shown)
                ]
                assert any((value - each) % 2**32 == 0 for each in readings), (name, text)
                compared += 1
            elif isinstance(value,
                            str) and "ARRAY[" not in shown and value.strip("0123456789abcdef"):
                assert f"{name}={value}".strip() in text
    assert compared


@pytest.mark.parametrize("name", ["kernel-7.dat", "kernel-6.dat.xz"])
def test_a_kernels_trace_reads_as_in_trace_cmd(name):
    path = unpacked(STORED / name)
    assert len(assert_prints_like_trace_cmd(path)) > 150
    assert_fields_are_trace_cmds(path)
    assert " is sound: " in flyrec("info", "--check", path).stdout


@pytest.mark.skipif(not OUTSIDE, reason="FLYREC_TEST_TRACES names no folder of other traces")
def test_other_peoples_traces():
    paths = sorted([*Path(OUTSIDE).glob("*.dat"), *Path(OUTSIDE).glob("*.dat.xz")])
    assert paths
    for path in map(unpacked, paths):
        assert_prints_like_trace_cmd(path)
        assert_fields_are_trace_cmds(path)


def varied(builder):
    """Returns the times and fields of the samples in the top instance."""
    chance, expected = random.Random(1), []
    for cpu in 0, 2:
        events, time = [], 5_000_000_000 + cpu
        for number in range(40):
            time += 4 * chance.choice([1, 1000, 2**25, 2**33])
            payload, fields = builder.sample(number, "/" + "x" * chance.choice([0, 3, 60, 110]))
            events += [(time, payload), (time, builder.bprint(number))]
            expected.append((time, fields))
        builder.add(cpu, builder.pages(events))
    builder.add(1, builder.pages([(6_000_000_001, builder.sample(1, pid=9)[0])]), "second")
    return sorted(expected, key=lambda pair: pair[0])


@pytest.mark.parametrize("version, order, long, page, compression", [
    *((6, order, long, 4096, "none") for order, long in itertools.product("<>", [4, 8])),
    (6, "<", 8, 65536, "none"), (7, ">", 4, 8192, "none"), (7, ">", 8, 16384, "zstd"),
    (7, "<", 4, 1 << 20, "none"), (7, "<", 8, 256, "zlib"), (7, ">", 4, 12288, "zlib")
])
def test_every_kind_of_container(version, order, long, page, compression):
    builder = Builder(version, order, long, page, compression)
    expected = varied(builder)
    found = lines(builder.write("a.dat"))
    assert [(line["ts"], line["fields"]) for line in found
            if line["event"] == "sample" and "instance" not in line] == expected
    assert [line["text"] for line in found if line["event"] == "bprint" and line["cpu"] == 2
            ] == [f"first_function: number {number}, long ff, string abc" for number in range(40)]
    assert {(line.get("instance"), line["comm"])
            for line in found} == {(None, "worker"), (None, "two words"), ("second", "<...>")}
    assert re.search(r" note=note pair=\S+ ?\S+ by first_function$", found[0]["text"])
    facts = info("a.dat")
    assert (facts["tracedat_version"], facts["long_size"], facts["clock"],
            facts["events"]) == (version, long, "mono", 161)
    # Debian's trace-cmd has no zlib.
    if compression != "zlib":
        assert_prints_like_trace_cmd("a.dat")


@pytest.mark.parametrize("order, long", [("<", 8), (">", 4)])
def test_padding_stamps_and_losses(order, long):
    b = Builder(6, order, long)
    event = b.sample(1)[0]
    b.add(
        0,
        b.page_of(
            1000,
            b.record(1, event) + b.padding(10, 24) + b.record(100, event) + b.stamp(2**40) +
            b.record(5, event)) + bytes(4096) + b.page_of(2**41, b.record(0, event), lost=77) +
        b.page_of(2**42, b.record(0, event), lost=0))
    assert [(line["ts"], line.get("lost"), "or_more" in line)
            for line in lines(b.write("a.dat"))] == [(1001, None, False), (1111, None, False),
                                                     (2**40 + 5, None, False), (2**41, 77, False),
                                                     (2**41, None, False), (2**42, 1, True),
                                                     (2**42, None, False)]
    assert_prints_like_trace_cmd("a.dat")
    assert stat("a.dat")["lost"] == stat("--pid", 1, "a.dat")["lost"] == 78


def guest(samples):
    return struct.pack("<QIII", 9, 1, 1, len(samples)) + b"".join(
        struct.pack("<q", sample[column]) for column in range(4) for sample in samples)


@pytest.mark.parametrize(
    "clock, options, times",
    [("mono", [(datfile.OFFSET, "-500"), (datfile.DATE, "0x10")], [16_500, 3_015_500]),
     ("x86-tsc", [(datfile.TSC_TO_NS, struct.pack("<IIQ", 3, 1, 77))], [1500, 4_500_000]),
     ("counter", [], [1000, 3_000_000]),
     ("mono", [(datfile.TIME_SHIFT, guest([(0, 10, 1, 0), (2000, 20, 1, 0),
                                           (4_002_000, 420, 1, 0)]))], [1015, 3_000_320])])
def test_clock_options(clock, options, times):
    builder = Builder(clock=clock)
    for option in options:
        builder.option(*option)
    builder.add(0, builder.pages([(time, builder.sample(1)[0]) for time in (1000, 3_000_000)]))
    assert [line["ts"] for line in lines(builder.write("a.dat"))] == times
    assert_prints_like_trace_cmd("a.dat")


def test_an_old_private_use_of_the_option_for_cpus():
    builder = Builder(6).option(datfile.CPU_COUNT, "1234 some task\n")
    builder.add(0, builder.pages([(5, builder.sample(1)[0])]))
    assert len(lines(builder.write("a.dat"))) == 1


def test_selecting():
    everything = lines(KERNEL)
    middle, late = everything[50]["ts"], everything[120]["ts"]
    pid = everything[60]["pid"]
    for words, wanted in [
        (["-e", "sched_switch"], lambda e: e["event"] == "sched_switch"),
        (["-e", "irq", "-e", "timer:hr*"], lambda e: e["system"] in ("irq", "timer")),
        (["-e", "!sched,sched_wak*"], lambda e: e["system"] != "sched" or "_wak" in e["event"]),
        (["--cpu", 1], lambda e: e["cpu"] == 1),
        (["--pid", f"0,{pid}"], lambda e: e["pid"] in (0, pid)),
        (["--from", middle, "--to",
          f"{late // 10**9}.{late % 10**9:09}"], lambda e: middle <= e["ts"] <= late),
        (["--from", "+2ms", "--cpu", "0-1", "-e", "sched"],
         lambda e: e["ts"] >= everything[0]["ts"] + 2_000_000 and e["system"] == "sched"),
    ]:
        expected = [line for line in everything if wanted(line)]
        assert lines(*words, KERNEL) == expected and 0 < len(expected) < len(everything)
        assert sum(kind["count"] for kind in stat(*words, KERNEL)["event_types"]) == len(expected)
        assert len(re.findall(r"\[00[01]\]", report(*words, KERNEL))) == len(expected)
    assert "did you mean sched_switch?" in only_message(
        flyrec("report", "-e", "sched_swich", KERNEL, status=2))
    assert "is in nanoseconds" in only_message(flyrec("report", "--to", 5, KERNEL))
    assert "later than" in only_message(flyrec("stat", "--from", 5, "--to", 4, KERNEL, status=2))
    assert "did not record" in only_message(flyrec("leaks", KERNEL, status=2))


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_a_time_range_does_not_decode_what_is_outside_it(compression):
    """There is damage near both ends, which only decoding would meet."""
    builder = Builder(page=256, compression=compression)
    pages = bytearray(builder.pages([(1000 * n, builder.sample(n)[0]) for n in range(1000)]))
    for page in 2, len(pages) // 256 - 2:
        pages[256 * page + 8:256 * page + 10] = b"\xff\xff"
    builder.add(0, bytes(pages)).write("a.dat")
    flyrec("report", "a.dat", status=2)
    assert [line["fields"]["size"]
            for line in lines("--from", "0.9ms", "--to", "950us", "a.dat")] == list(range(900, 951))


def test_a_range_of_a_recording_has_whole_launches():
    record(SAXPY)
    starts = [line["ts"] for line in lines() if line["event"] == "clEnqueueNDRangeKernel"]
    text = report("--from", starts[1], "--to", starts[1])
    assert headings(text) == ["2@saxpy"] and "float a=<" in text and text.endswith("); TIME\n")
    flyrec("redact", "-o", "copy.dat")
    assert "float a=<" in report("--from", starts[1], "--to", starts[1], "copy.dat")
    assert lines("--pid", lines()[0]["pid"]) == lines()
    assert "no event is within" in only_message(flyrec("report", "--pid", 1))
    assert "neither a function nor a class" in only_message(flyrec("stat", "-e", "x", status=2))


def test_text_from_a_file_stays_text():
    builder = Builder()
    builder.tasks = "7 \x1b[2Jtask\n"
    builder.add(0, builder.pages([(5, builder.sample(1, "a\x1b]0;b\x07\nc")[0])]), "in\x1b[1m")
    builder.write("a.dat")
    for words in ["report"], ["report", "--json"], ["stat"], ["info"], ["info", "--layout"]:
        assert not re.search("[\x1b\x07]", flyrec(*words, "a.dat").stdout)
    assert re.match(r"in\\x1b\[1m: +\\x1b\[2Jtask-7 .* path=a\\x1b]0;b\\x07\n    c ",
                    report("a.dat"))


@pytest.mark.parametrize("printing, status", [('"%d", REC->wide / REC->small', 0),
                                              ('"%d", ' + "(" * 30000 + "1" + ")" * 30000, 0),
                                              ('"%s", __print_hex(REC->tag, 2000000000)', 2)],
                         ids=["division", "nesting", "length"])
def test_a_format_that_libtraceevent_would_die_of_is_shown_as_fields(printing, status):
    builder = Builder()
    builder.print = printing
    builder.add(0, builder.pages([(5, builder.sample(0)[0])]))
    assert " small=0 wide=9223372036854775808 " in report(builder.write("a.dat"),
                                                          status=status,
                                                          env=LEAKY)


def layout(path, **options):
    return [
        json.loads(line)
        for line in flyrec("info", "--layout", "--json", path, **options).stdout.splitlines()
    ]


def read_damaged(data):
    Path("bad.dat").write_bytes(data)
    result = flyrec("report", "--json", "bad.dat", status=2)
    assert re.search(r"bad\.dat .* offset \d+", only_message(result))
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


@pytest.mark.parametrize("name", ["kernel-7.dat", "kernel-6.dat.xz"])
def test_a_truncated_file_gives_what_is_sound(name):
    """In version 7, trace-cmd's table of the streams comes last, and is the first to go."""
    path = unpacked(STORED / name)
    whole, data = lines(path), path.read_bytes()
    first, second = [part for part in layout(path) if part["kind"] == "stream"][:2]
    counts = []
    for size in 12, 40, 3000, second["offset"], second["offset"] + second["bytes"] // 2, len(
            data) - 9:
        events, said = read_damaged(data[:size])
        assert "is truncated" in said and all(event in whole for event in events)
        counts.append(len(events))
    assert counts == sorted(counts) and counts[2] == 0
    assert counts[3] == sum(e["cpu"] == first["cpu"] and "instance" not in e for e in whole)


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_reading_goes_on_behind_damage(compression):
    builder = Builder(page=256, compression=compression)
    builder.add(0, builder.pages([(n, builder.sample(n)[0]) for n in range(20)]))
    data = bytearray(Path(builder.write("a.dat")).read_bytes())
    kind, index, lost = ("event", 5, [5]) if compression == "none" else ("chunk", 1, [4, 5, 6, 7])
    offset = [part for part in layout("a.dat") if part["kind"] == kind][index]["offset"]
    data[offset + 12 * (kind == "chunk")] ^= 0x08
    events, said = read_damaged(data)
    assert f"damaged at offset {offset}: " in said
    assert [event["ts"] for event in events] == [n for n in range(20) if n not in lost]
    assert only_message(flyrec("info", "--check", "bad.dat", status=2)) in said


def test_random_damage_never_crashes_a_reader():
    chance = random.Random(3)
    sound = []
    for builder in Builder(6, ">", 4, 512), Builder(7, page=512):
        varied(builder)
        sound.append(Path(builder.write("a.dat")).read_bytes())
    for round in range(int(os.environ.get("FLYREC_TEST_DAMAGES", 40))):
        data = bytearray(sound[round % 2])
        for _ in range(chance.choice([1, 4, 30])):
            data[chance.randrange(chance.choice([2000, len(data)]))] = chance.randrange(256)
        Path("bad.dat").write_bytes(data)
        for words in ["report", "--json"], ["info", "--layout", "--check"]:
            result = flyrec(*words, "bad.dat", status=None, env=LEAKY)
            assert result.returncode in (0, 1, 2) and "Sanitizer" not in result.stderr, round
            assert "runtime error" not in result.stderr, round


def test_a_long_fact_without_an_end_is_passed_over():
    builder = Builder().option(0x7f4c, b"FLYREC\0\0" + struct.pack("<I", 2) + b"x" * 8_000_000)
    builder.add(0, builder.pages([(1, builder.bprint(1))])).write("flyrec.dat")
    assert "bprint" in report()


def test_what_is_past_the_limits_is_refused_in_little_memory():

    def refusal(data):
        Path("bad.dat").write_bytes(data)
        # The sanitizer needs terabytes of addresses.
        limit = resource.RLIM_INFINITY if b"__asan_init" in FLYREC.read_bytes() else 100 << 20
        return only_message(
            flyrec("report",
                   "bad.dat",
                   status=2,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit))))

    def built(builder, pages=bytes(4096)):
        return Path(builder.add(0, pages).write("a.dat")).read_bytes()

    billion, one = struct.pack("<I", 10**9), struct.pack("<I", 1)
    assert "1000000000 CPUs" in refusal(
        built(Builder(6)).replace(one + b"options", billion + b"options"))
    assert "1000000000 CPUs" in refusal(built(Builder().option(datfile.CPU_COUNT, billion)))
    assert "1000000000 CPUs" in refusal(
        built(Builder()).replace(b"mono\0\0\x10\0\0" + one, b"mono\0\0\x10\0\0" + billion))
    assert "pages of 1000000000" in refusal(
        built(Builder()).replace(b"mono\0\0\x10\0\0", b"mono\0" + billion))
    looping = built(Builder())
    assert "has no end" in refusal(looping[:-8] + looping[24:32])

    bomb = subprocess.run("head -c 200000000 /dev/zero | zstd -q -1",
                          shell=True,
                          capture_output=True).stdout
    for claimed, words in (200_000_000, "would unpack to 200000000"), (4096, "does not unpack"):
        for target in b"pages", b"7 worker":
            builder = Builder(compression="zstd")
            builder.chunk = lambda data, plain=builder.chunk: (struct.pack(
                "<II", len(bomb), claimed) + bomb if target in data else plain(data))
            assert words in refusal(built(builder, b"pages".rjust(4096, b"\0")))


@pytest.mark.parametrize(
    "words, change",
    [("no power of two", lambda b: setattr(b, "page", 12288)),
     ("has no name", lambda b: setattr(b, "tasks", "6 \n7 worker\n")),
     ("not aligned", lambda b: setattr(b, "align", lambda out: out.extend(bytes(-len(out) % 4)))),
     ("time goes back", lambda b: b.add(1, b"".join(b.pages([(t, b.bprint(1))]) for t in (9, 8)))),
     ("hides the loss", lambda b: b.add(1, b.page_of(1, b.record(2**30, b.bprint(1)), lost=4))),
     ("shorter than its format", lambda b: b.add(1, b.pages([(1, b.bprint(1)[:12])])))])
def test_check_names_what_other_readers_get_wrong(words, change):
    builder = Builder()
    change(builder)
    builder.add(0, builder.pages([(5, builder.sample(1)[0])])).write("a.dat")
    result = flyrec("info", "--check", "--json", "a.dat", status=1)
    assert re.search(rf"at offset \d+: .*{words}", json.loads(result.stdout)["problem"])
    assert lines("a.dat")


def test_the_layout_points_at_the_bytes():
    builder = Builder(order=">")
    varied(builder)
    data, parts = Path(builder.write("a.dat")).read_bytes(), layout("a.dat")
    assert {part["kind"]
            for part in parts
            } == {"header", "section", "option", "stream", "page", "event", "time_extend"}
    for part in parts:
        at = part["offset"]
        if part["kind"] == "page":
            assert struct.unpack_from(">QQ", data, at) == (part["time"], part["data"])
        elif "id" in part:
            at += 0 if part["kind"] != "event" else 4 if part["bytes"] <= 116 else 8
            assert struct.unpack_from(">H", data, at) == (part["id"], )
    assert sum(part["kind"] == "event" for part in parts) == 161


def test_the_examples_and_the_manuals_bytes():
    run(EXAMPLES / "write_jobs")
    assert assert_prints_like_trace_cmd("jobs.dat") == [
        f"worker-42 [000] 0.{id}00000000: job: id={id} queue=copy" for id in (1, 2, 3)
    ]
    assert run(EXAMPLES / "longest_pause", "jobs.dat").stdout == "100000000 ns, up to 200000000\n"
    assert "not a trace.dat" in run(EXAMPLES / "longest_pause", SAXPY, status=1).stderr
    manual = (SOURCE / "docs/format.md").read_text()
    Path("two.csv").write_text(re.search(r"```csv\n(.*?)```", manual, re.S)[1])
    flyrec("import", "--uncompressed", "two.csv", "-o", "two.dat")
    assert flyrec("info", "--layout", "two.dat").stdout in manual
    rows = re.findall(r"^\| (\d+) \| `([0-9a-f ]+)` \|", manual, re.M)
    assert len(rows) > 20
    for offset, digits in rows:
        assert Path("two.dat").read_bytes()[int(offset):].startswith(bytes.fromhex(digits)), offset
    assert_trace_cmd_agrees("two.dat")


def test_the_library_exports_its_header_and_nothing_else():
    library = BUILD / "lib/libflyrec-tracedat.so.1"
    declared = re.findall(r"^\w.*\b(flyrec_dat_\w+)\(",
                          (SOURCE / "include/flyrec/tracedat.h").read_text(), re.M)
    exported = re.findall(r" T (\S+)", run("nm", "-D", library).stdout)
    assert sorted(name.partition("@@FLYREC_TRACEDAT_1")[0] for name in exported) == sorted(declared)
    assert all("@@" in name for name in exported)
    assert "[libflyrec-tracedat.so.1]" in run("readelf", "-d", library).stdout
    run("c++", "-fsyntax-only", "-Wall", "-Wpedantic", "-Werror", "-xc++",
        SOURCE / "include/flyrec/tracedat.h")
