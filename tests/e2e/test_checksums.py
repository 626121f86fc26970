"""Every byte of a trace is under a checksum, and other readers do not mind."""
import json
import random
import subprocess
from pathlib import Path

import pytest

from support import (BUILD, FLYREC, PRELOAD, SAXPY, SOURCE, assert_trace_cmd_agrees, flyrec, lines,
                     only_message, program, record, recover_last, run)

STORED = SOURCE / "tests/stored"


def verdict(path):
    return json.loads(subprocess.run([FLYREC, "info", "--check", "--json", path],
                                     capture_output=True, errors="replace").stdout)


def layout(path):
    return list(map(json.loads, flyrec("info", "--layout", "--json", path).stdout.splitlines()))


def section(path, name):
    part, = [part for part in layout(path) if part["kind"] == "section" and part["name"] == name]
    return range(part["offset"], part["offset"] + part["bytes"])


def damage(path, places, change=lambda byte: byte ^ 1):
    data = bytearray(Path(path).read_bytes())
    for at in places:
        data[at] = change(data[at])
    Path("bad.dat").write_bytes(data)
    return "bad.dat"


def salvaged(*words):
    result = flyrec("report", "--json", *words, status=2)
    return list(map(json.loads, result.stdout.splitlines())), only_message(result)


def table(rows, *options):
    Path("in.csv").write_text("ts,event,n\n" + "".join(f"{n},e,{n}\n" for n in range(rows)))
    flyrec("import", "-q", *options, "in.csv", "-o", "flyrec.dat")
    return "flyrec.dat"


def test_all_that_is_written_has_them():
    record("-o", "recorded.dat", SAXPY)
    flyrec("redact", "-o", "redacted.dat", "recorded.dat")
    flyrec("merge", "-o", "merged.dat", "recorded.dat", STORED / "trace-1.dat")
    run(SAXPY, env={"LD_PRELOAD": str(PRELOAD)})
    recover_last()
    record("-o", "troubled.dat", "--on", "oom", program("troubled"), "runs_out", 2)
    run(BUILD / "examples/tracedat/write_jobs")
    incident, = Path().glob("flyrec.incident.*/trace.dat")
    for path in [*Path().glob("*.dat"), incident]:
        assert verdict(path)["sound"] and verdict(path)["checksums"], path
        assert not verdict(damage(path, [-1]))["sound"], path


def test_the_gaps_and_instances_of_a_plain_file_are_covered():
    flyrec("merge", "--uncompressed", "-o", "all.dat", STORED / "trace-1.dat",
           STORED / "digests-1.dat")
    edges = [part["offset"] + step for part in layout("all.dat") for step in (-1, 2)
             if part["kind"] in ("section", "page")]
    for at in edges + random.Random(1).sample(range(Path("all.dat").stat().st_size), 40):
        assert not verdict(damage("all.dat", [at]))["sound"], at
    Path("bad.dat").write_bytes(Path("all.dat").read_bytes() + b"\0")
    assert "1 more bytes follow its end" in verdict("bad.dat")["problem"]


def test_a_changed_format_is_named_by_any_reader():
    path = table(3, "--uncompressed")
    events, said = salvaged(damage(path, [Path(path).read_bytes().index(b"offset:8;\tsize:8;\ts",
                                                                        500) + 7]))
    assert len(events) == 3 and "event_formats does not match its checksum, so what is shown may " \
        "be wrong" in said


@pytest.mark.parametrize("options", [[], ["--uncompressed"]])
def test_lost_checksums_are_damage_and_cost_no_event(options):
    path = table(1000, *options)
    head, blocks = section(path, "head_checksums"), section(path, "block_checksums")
    fact = Path(path).read_bytes().index(b"checksums=")
    for places in head, blocks, blocks[16:], [*blocks, *head], [fact], [fact, *head]:
        events, said = salvaged(damage(path, places, lambda byte: 0))
        assert events == lines(path) and "checksum" in said


def test_a_lost_count_of_chunks_costs_no_event():
    path = table(10000)
    start, = [part["offset"] for part in layout(path) if part["kind"] == "stream"]
    events, said = salvaged(damage(path, range(start, start + 4), lambda byte: 0))
    assert len(events) == 10000 and "do not match their checksum" in said


def test_a_changed_value_costs_its_page_and_a_reader_checks_only_what_it_reads():
    path = table(60000, "--uncompressed")
    whole = flyrec("report", path).stdout.splitlines()
    data = Path(path).read_bytes()
    damage(path, [data.index((1000).to_bytes(8, "little"), 8192)])
    result = flyrec("report", "bad.dat", status=2)
    missing = set(whole) - set(result.stdout.splitlines())
    assert "a page does not match its checksum" in only_message(result)
    assert set(result.stdout.splitlines()) < set(whole) and len(missing) == 4072 // 20
    assert whole[1000] in missing
    assert flyrec("report", "--from", 59000, "bad.dat").stdout.splitlines() == whole[59000:]


def test_a_changed_time_does_not_mislead_a_seek():
    path = table(5000, "--uncompressed")
    pages = [part for part in layout(path) if part["kind"] == "page"]
    middle = pages[len(pages) // 2]["offset"]
    events, _ = salvaged("--from", 100, damage(path, range(middle, middle + 8), lambda byte: 0))
    assert (events[0]["ts"], len(events)) == (100, 4900 - 4072 // 20)


@pytest.mark.parametrize("words", ["convert", "convert --compression none",
                                   "convert --file-version 6", "split -e 1000", "restore pages"])
def test_what_trace_cmd_rewrites_is_sound(words):
    Path("pages").write_bytes(Path(table(50, "--uncompressed")).read_bytes()[-4096:])
    command, *rest = words.split()
    for options in [], ["--uncompressed"]:
        assert_trace_cmd_agrees(table(50, *options))
        run("trace-cmd", command, "-i", "flyrec.dat", "-o", "out", *rest)
        out, = Path().glob("out*")
        assert verdict(out)["sound"] and not verdict(out)["checksums"] and lines(out) == lines()
        out.unlink()
