"""Dumps and copied folders, made from stored pages. Never record those again: add new ones."""
import gzip
import json
import random
import re
import struct
import tarfile
from pathlib import Path

import pytest

from support import (FLYREC, SAXPY, SOURCE, assert_trace_cmd_agrees, flyrec, info, lines, messages,
                     only_message, report, run)

STORED = SOURCE / "tests/stored"
LONG = "a-trace-with-a-long-name"
EVENTS, LOAD, TRACE, FORMATS = range(4)
TRAILER = struct.Struct("<QQQIIIII16sHH8s")
FIELDS = "sequence first_event load ring next trace second check name kind version magic".split()


def trailer(page):
    return dict(zip(FIELDS, TRAILER.unpack(page[-TRAILER.size:])))


def relabel(page, **changes):
    fields, check = {**trailer(page), **changes}, 0x811c9dc5
    for byte in struct.pack("<5Q", *map(fields.get, ("load", "ring", "kind", "trace", "second"))):
        check = (check ^ byte) * 0x01000193 % 2**32
    return page[:-TRAILER.size] + TRAILER.pack(*{**fields, "check": check}.values())


@pytest.fixture
def pages():
    whole = gzip.decompress((STORED / "kernel-pages-1.gz").read_bytes())
    return [whole[at:at + 4096] for at in range(0, len(whole), 4096)]


@pytest.fixture
def folder():
    with tarfile.open(STORED / "kernel-folder-1.tar.gz") as archive:
        archive.extractall()
    return Path("flyrec").rename("debugfs")


def recover(pieces, *words, **options):
    Path("dump").write_bytes(b"".join(pieces))
    return flyrec("recover", "dump", *words, **options)


def without(pages, *kinds):
    return [page for page in pages if trailer(page)["kind"] not in kinds]


def test_pages_of_version_1(pages):
    said = recover(pages).stderr
    assert "fixed was frozen by an assertion" in said and "copy.io were frozen by an oops" in said
    assert report("--channel", "copy.*").splitlines()[-4:] == [
        "copy.io <6> submit id=2 bytes=4096 from=submit [cpu 0, tid 106]",
        "copy.control <3> id=2 timed out after 1000 ms; giving it up [cpu 0, softirq]",
        "copy.io <6> end id=2 status=-110 [cpu 0, tid 106]",
        "copy.io <6> interrupt for id=2 [cpu 0, irq]"]
    assert "192.0.2.7 c0:00:02:07:fe:ff c0 00 02|192.0.2.7         |9" in messages(LONG)
    facts = info()
    assert (facts["events"], facts["lost"], facts["overwritten"]) == (892, 143, 142)
    assert (facts["host"], facts["started"]) == ("guest", "2026-12-26T09:36:53Z")
    assert_trace_cmd_agrees()


def merge(*words):
    return json.loads(flyrec("merge", "--json", *words).stdout)["inputs"]


def test_a_drivers_trace_can_be_merged(pages):
    recover(pages)
    flyrec("merge", "-o", "all.dat", STORED / "points-1.dat", "flyrec.dat")
    assert [(line.get("cpu"), line.get("text"), line.get("lost")) for line in lines()] == [
        (line.get("cpu"), line.get("text"), line.get("lost"))
        for line in lines("all.dat") if line["instance"] == "flyrec"]
    assert "copy.io <6> interrupt for id=2 [cpu 0, irq]\n" in report("all.dat")
    assert_trace_cmd_agrees("all.dat")


def test_merge_takes_away_the_lead_of_early_logging(pages):
    def ahead(page, lead):
        loaded_at, offset, to_real = struct.unpack_from("<3Q", page, 16)
        return page[:16] + struct.pack("<3Q", loaded_at, offset + lead, to_real - lead) + page[40:]

    recover(pages, "-o", "plain.dat")
    recover([ahead(page, 10**9) if trailer(page)["kind"] == LOAD else page for page in pages],
            "-o", "early.dat")
    merge("-o", "again.dat", "early.dat")
    for name in "early.dat", "again.dat":
        _, early = merge("-o", "all.dat", "plain.dat", name)
        assert (early["aligned_by"], early["offset_ns"]) == ("clock", -10**9)


def with_log_clock(pages, *samples, count=None):
    table = struct.pack("<Q", count or len(samples)) + b"".join(
        struct.pack("<Qq", *sample) for sample in samples)
    return [page[:176] + table + page[176 + len(table):] if trailer(page)["kind"] == LOAD else page
            for page in pages]


def times(name="flyrec.dat"):
    return [line["ts"] for line in lines(name) if "level" in line]


def test_times_follow_the_samples_of_the_logs_clock(pages):
    recover(pages, "-o", "plain.dat")
    plain = times("plain.dat")
    start, end = plain[10], plain[-3]
    samples = (start, -35000000), (end, -34000000)
    expected = [time - 35000000 + 1000000 * (min(max(time, start), end) - start) / (end - start)
                for time in plain]
    # The second has a sample twice, as while they are moved, and a count that is damaged.
    for dump in with_log_clock(pages, *samples), with_log_clock(
            pages, samples[0], *samples, count=2**40):
        recover(dump)
        assert times() == pytest.approx(expected, abs=1)
    _, moved = merge("-o", "all.dat", "plain.dat", "flyrec.dat")
    assert (moved["aligned_by"], moved["offset_ns"]) == ("clock", 34000000)
    recover(with_log_clock(pages, (0, -start)))
    assert times() == [max(time - start, 0) for time in plain]
    assert_trace_cmd_agrees()


def test_a_driver_needs_no_program(folder):
    for command in "record", "trace":
        said = flyrec(command, "--kernel-trace", "dti", "--duration", "10ms").stderr
        assert said.startswith("flyrec: no event was kept in dti") and said.count("\n") == 1
        assert "the program to run is missing" in only_message(flyrec(command, status=2))
    assert info()["events"] == 0 and not list(Path("arenas").iterdir())
    assert "need a program" in only_message(
        flyrec("record", "--kernel-trace", "dti", "--sched", status=2))


def test_a_folder_of_version_1(pages, folder):
    recover(pages)
    assert messages(LONG, folder) == messages(LONG, folder / LONG) == messages(LONG)
    assert [(trace["name"], trace["events"], trace["overwritten"], trace["dropped"])
            for trace in json.loads(flyrec("list", "--json", folder).stdout)["kernel_traces"]
            if trace["events"] > 1] == [("fixed", 2, 0, 0), (LONG, 882, 142, 1)]
    assert not list(Path().glob("flyrec-*")), "the temporary trace has gone"
    assert "is a copy" in only_message(flyrec("level", "--kernel-trace", "dti", 7, status=2))


def test_an_idle_cpu_keeps_its_number(folder):
    flyrec("snapshot", "--kernel-trace", "copy.control")
    assert [line["cpu"] for line in lines()] == [1]
    assert_trace_cmd_agrees()


def test_a_recording_leaves_out_what_came_before_it(folder):
    flyrec("record", "--kernel-trace", "*", SAXPY)
    assert not messages(LONG) and info()["lost"] == 0 and info()["calls"] > 0
    assert_trace_cmd_agrees()
    said = flyrec("record", "--kernel-trace", "dti,nil", "touch", "ran", status=2)
    assert "no kernel trace matches 'nil'" in only_message(said) and not Path("ran").exists()


def test_folders_that_lack_something(folder):
    trace = folder / LONG
    (trace / "pages").unlink()
    consumed = messages(LONG, trace)
    assert consumed[0] == "x cpu=0 number=143" and "y cpu=1 number=400" not in consumed
    (trace / "data0").write_bytes((trace / "data0").read_bytes()[:-100])
    assert "1 page was damaged or missing" in report(trace)
    (trace / "formats").unlink()
    assert "are shown as bytes" in flyrec("report", trace).stderr
    for file in trace.iterdir():
        file.write_bytes(b"")
    assert "copy them with cp -r" in only_message(flyrec("report", trace, status=2))
    assert "is a directory" in only_message(flyrec("report", ".", status=2))


def test_the_order_and_the_places_of_pages_do_not_matter(pages):
    recover(pages, "-o", "whole.dat")
    chance = random.Random(1)
    for _ in range(4):
        pieces = pages + chance.sample(pages, 30)
        pieces += [chance.randbytes(chance.randrange(300000)) + b"FLYKPAGE" for _ in range(60)]
        chance.shuffle(pieces)
        recover(pieces)
        assert report("-t") == report("-t", "whole.dat")


def test_an_earlier_boot_is_passed_over_even_if_only_it_has_its_labels(pages):
    recover(pages, "-o", "whole.dat")
    later = [relabel(page, load=0xabcd, second=trailer(page)["second"] + 60) for page in pages]
    stale = [page.replace(b"submit\0", b"stale!\0") for page in pages]
    for newer in later, without(later, LOAD, TRACE):
        said = recover(stale + newer + stale).stderr
        assert messages("copy.io") == messages("copy.io", "whole.dat")
    flyrec("recover", "dump", "--arena", re.search(r"(\w+) \(a stale load", said)[1])
    assert messages("copy.io")[0].endswith("from=stale!")
    assert "no trace was registered; --arena takes" in only_message(
        recover(stale + without(later, EVENTS, TRACE), status=2))


def test_what_is_missing_is_said(pages):
    assert "formats of 892 events are missing" in recover(without(pages, FORMATS)).stderr
    assert re.fullmatch(r"\[format \d+ is missing\] 02000000", messages("copy.io")[-1])
    assert_trace_cmd_agrees()
    assert "not those of dmesg" in recover(without(pages, TRACE, LOAD)).stderr
    assert len(messages(LONG[:15])) == 882
    fewer = [page for page in pages if not trailer(page)["name"].startswith(b"dti") and
             (trailer(page)["ring"], trailer(page)["sequence"]) != (0, 3)]
    said = recover(fewer).stderr
    assert "1 of the 5 traces" in said and "1 page was damaged or missing" in said
    assert (info()["events"] + info()["lost"], info()["overwritten"]) == (892 + 143, 142)


def test_the_remains_of_a_trailer_are_no_rings():
    remains = TRAILER.pack(1 << 32, 1, 1 << 33, 2, 0, 0, 0, 0, b"", 0, 1, b"FLYRPAGE")
    assert "no rings were found" in only_message(recover([bytes(8192), remains], status=2))


def test_a_later_version_is_refused(pages):
    assert "kernel pages of version 2" in only_message(
        recover([relabel(page, version=2) for page in pages], status=2))


def test_damage_never_does_harm(pages):
    chance = random.Random(2)
    used = [page for page in pages if any(page[:4000])]
    for _ in range(40):
        dump = bytearray(b"".join(used))
        for _ in range(chance.choice([1, 10, 40])):
            page = 4096 * chance.randrange(len(used))
            dump[page + chance.choice([chance.randrange(200), chance.randrange(4096),
                                       chance.randrange(4024, 4096)])] = chance.randrange(256)
        recover([dump])
        assert all(len(line.get("text", "")) < 1 << 20 for line in lines())


@pytest.fixture
def flattened(pages):
    """QEMU's compressed dump of a machine that has not started, with the pages in its memory."""
    Path("pages").write_bytes(b"".join(pages))
    run("qemu-system-x86_64", "-nodefaults", "-display", "none", "-S", "-m", "8",
        "-monitor", "stdio", "-device", "loader,file=pages,addr=0x200000,force-raw=on",
        input="dump-guest-memory -z flat\nquit\n")
    flyrec("recover", "pages", "-o", "whole.dat")
    return Path("flat")


def unflatten(path):
    run("sh", "-c", f"PATH=$PATH:/usr/sbin makedumpfile -R kdump <{path}")
    return Path("kdump")


def test_a_compressed_dump_from_a_file_or_a_pipe(flattened):
    for dump in flattened, unflatten(flattened):
        for command in f"{FLYREC} recover {dump}", f"zstd -c {dump} | {FLYREC} recover -":
            assert "truncated" not in run("sh", "-c", command).stderr
            assert report("-t") == report("-t", "whole.dat")
    assert "set TMPDIR" in only_message(
        flyrec("recover", flattened, env={"TMPDIR": "/nonexistent"}, status=2))


def test_a_compressed_dump_that_is_cut_or_damaged(flattened):
    chance, recovered = random.Random(3), 0
    for dump in flattened.read_bytes(), unflatten(flattened).read_bytes():
        for size in [20, 5000, *range(len(dump) - 1000, 0, -len(dump) // 8)]:
            result = recover([dump[:size]], status=None)
            assert result.returncode in (0, 2) and "truncated" in result.stderr
            recovered += result.returncode == 0 and "interrupt for id=2" in messages("copy.io")
        for _ in range(10):
            damaged = bytearray(dump)
            for _ in range(20):
                damaged[chance.randrange(4096, len(dump))] = chance.randrange(256)
            assert recover([damaged], status=None).returncode in (0, 2)
    assert recovered
