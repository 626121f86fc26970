"""
Input past the limits of docs/limits.md is refused with a message, under caps on memory and on
processor time. test_tracedat.py does the same for the parts of a trace.
"""
import json
import os
import resource
from pathlib import Path

import pytest

from support import FLYREC, SOURCE, flyrec, info, only_message, run

STORED = SOURCE / "tests/stored"
TRACE = STORED / "trace-1.dat"
MEMORY_BYTES = 256 << 20
CPU_SECONDS = 10
IS_SANITIZED = b"__asan_init" in FLYREC.read_bytes()


def set_caps():
    # The sanitizer needs terabytes of addresses.
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    seconds = CPU_SECONDS * (6 if IS_SANITIZED else 1)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


def capped(*words, **options):
    return flyrec(*words, preexec_fn=set_caps, **options)


def refusal(*words):
    return only_message(capped(*words, status=2))


def make_huge(path):
    Path(path).touch()
    os.truncate(path, 1 << 40)


@pytest.mark.parametrize("option, value, words", [
    ("--buffer-size", "2G", "1G"),
    ("--buffer-size", "4K", "8K"),
    ("--arena-size", "5G", "4G"),
    ("--device-buffer", "2G", "1G"),
    ("--kernel", "k" * 256, "longer than 255"),
    ("--duration", "1000000000", "is not a time"),
], ids=lambda value: value[:16])
def test_options_of_a_recording(option, value, words):
    assert words in refusal("record", option, value, "touch", "ran")
    assert not os.listdir()


@pytest.mark.parametrize("option", ["--pid", "--cpu"])
def test_lists_of_places(option):
    most = ",".join(map(str, range(1, 65)))
    capped("report", option, most, TRACE)
    assert "more than 64 items" in refusal("report", option, most + ",65", TRACE)


@pytest.mark.parametrize("option, path, words", [
    ("--config-file", "huge", "at most 1 MiB"),
    ("--config-file", "/dev/zero", "at most 1 MiB"),
    ("--config-file", "deep", "more than 32 deep"),
    ("--elf-file", "huge", "at most 1 GiB"),
])
def test_files_that_a_recording_reads(option, path, words):
    make_huge("huge")
    Path("deep").write_text('{"_comment": ' + "[" * 1000000)
    assert words in refusal("record", option, path, "true")


def objects(rows):
    return "".join(json.dumps({"ts": 1, "event": "e", **row}) + "\n" for row in rows)


IMPORTS = {
    "more than 16,384 cells": lambda: "ts,event\n1,e" + "," * 20000000 + "\n",
    "the limit is 256": lambda: objects([{f"f{n}": n for n in range(257)}]),
    "nesting too deep": lambda: '{"ts": 1, "event": "e", "n": ' + "[" * 20000000,
    "more than 262,144 values": lambda: '{"ts": 1, "event": "e", "n": [' + "{}," * 5000000 + "{}]}",
    "from 0 to 65535": lambda: "ts,cpu,event\n1,65536,e\n",
    "4096 instances": lambda: objects({"instance": f"i{n}"} for n in range(4097)),
    "room for 65,280": lambda: "ts,event\n" + "".join(f"1,e{n}\n" for n in range(65281)),
}


@pytest.mark.parametrize("words", IMPORTS)
def test_import(words):
    Path("in").write_text(IMPORTS[words]())
    assert words in refusal("import", "in", "-o", "out.dat")
    assert os.listdir() == ["in"]


def test_only_an_objects_own_values_count():
    commas = "," * 300000
    Path("in").write_text(f'{{"ts": 1, "event": "e", "n": "\\"{commas}" /* it\'s {commas} */}}\n' +
                          objects([{"n": list(range(100000))}] * 3))
    capped("import", "in", "-o", "out.dat")
    assert info("out.dat")["events"] == 4


def test_files_to_merge():
    for number in range(4096):
        Path(f"{number}.dat").symlink_to(TRACE)
    assert "up to 4095 files" in refusal("merge", "-o", "out", *os.listdir())


@pytest.mark.parametrize("command", ["report", "stat", "info", "check", "leaks", "export"])
def test_a_terabyte_that_is_no_trace(command):
    make_huge("flyrec.dat")
    assert "not a trace.dat" in refusal(command)


def with_members(path, **members):
    path.write_text(json.dumps({**json.loads(path.read_text()), **members}))


MANIFESTS = {
    "a manifest has at most 16 MiB": make_huge,
    "nesting too deep": lambda path: path.write_text("[" * 1000000),
    "more than 262,144 values": lambda path: path.write_text("[" + "{}," * 5000000 + "{}]"),
    '"arguments"': lambda path: with_members(path, arguments=[{}] * 4097),
    '"global" is absurdly large': lambda path: with_members(path, **{"global": [2 ** 48 + 1]}),
}


@pytest.mark.parametrize("words", MANIFESTS)
def test_manifests(words):
    run("tar", "xzf", STORED / "cases-1.tar.gz")
    path, *others = sorted(Path("cases-1/cases").glob("*/*.json"))
    for other in others:
        other.unlink()
    MANIFESTS[words](path)
    case, = json.loads(capped("replay", "--json", "cases-1", status=1).stdout)["cases"]
    assert case["result"] == "fail" and words in case["detail"]
