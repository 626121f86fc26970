# SPDX-License-Identifier: MIT
"""recover, from arenas, core files and images of memory, sound and damaged."""
import json
import random
import re
import resource
import signal
import struct
from pathlib import Path

import pytest

from support import (BUILD, FLYREC, SOURCE, assert_trace_cmd_agrees, flyrec, info, lines, messages,
                     only_message, program, report, run, start, stat)

LOGGING = program("logging")
PAGE = 4096
KIND = 4084  # in a page
COUNT = 5000  # fits the channel


@pytest.fixture
def arena(arenas):
    """The bytes that a crashed program has left."""
    run(LOGGING, "chatty_and_quiet", COUNT, status=-signal.SIGABRT,
        env={"FLYREC_ARENA_SIZE": "256K"})
    path, = arenas.iterdir()
    contents = bytearray(path.read_bytes())
    path.unlink()
    flyrec("recover", "-o", "whole.dat", write("whole", contents))
    return contents


def write(name, contents):
    Path(name).write_bytes(contents)
    return name


def pages_of(contents):
    return [contents[at:at + PAGE] for at in range(0, len(contents), PAGE)]


def chatty_pages(contents):
    """Their offsets, oldest first."""
    found = []
    for at in range(0, len(contents), PAGE):
        sequence, first_event = struct.unpack_from("<QQ", contents, at + 4024)
        if contents[at + PAGE - 8:at + PAGE] == b"FLYRPAGE" and first_event:
            found.append((sequence, at))
    return [at for _, at in sorted(found)]


def assert_ends_with_the_crash(last):
    assert messages("a")[-5:] == ["step left=0"] + [last] * 4
    assert_trace_cmd_agrees()


@pytest.mark.parametrize("locked", [False, True])
def test_a_core_from_gcore(server, locked):
    server.say("lock" if locked else "1")
    server.say("1000")
    server.say("last")
    if run("gcore", server.pid, status=None).returncode != 0:
        pytest.skip("there is no privilege to attach gdb")
    server.stdin.close()
    server.wait()
    flyrec("recover", f"core.{server.pid}")
    assert_ends_with_the_crash("last\n")


@pytest.mark.parametrize("folder", [None, "/proc/nowhere"], ids=["with a file", "anonymous"])
def test_a_core_from_the_kernel(folder, arenas):
    hard_limit = resource.getrlimit(resource.RLIMIT_CORE)[1]
    if re.search("[|/]", Path("/proc/sys/kernel/core_pattern").read_text()) or hard_limit == 0:
        pytest.skip("this machine does not write core files into the working folder")
    run("sh", "-c", f"ulimit -c $(ulimit -Hc); echo 0x33 >/proc/$$/coredump_filter; "
        f"exec {LOGGING} serves", input="200000\ncrash\n", status=-signal.SIGSEGV,
        env={"FLYREC_DIR": folder or str(arenas)})
    core, = Path().iterdir()
    assert "is not an arena, and is kept" in flyrec("recover", "--remove", core).stderr
    assert_ends_with_the_crash("crash\n")
    assert re.match(r"--- 9\d{4} events were overwritten ---\n", report())
    assert core.exists()


def test_pages_scattered_through_an_image_without_the_header(arena):
    generator = random.Random(1)
    pages = [page for page in pages_of(arena) if page.endswith(b"FLYRPAGE")]
    generator.shuffle(pages)
    write("image", b"".join(generator.randbytes(generator.randrange(600000)) + page
                            for page in pages + pages[:3]))
    flyrec("recover", "image")
    assert lines() == lines("whole.dat")
    assert "1970" not in flyrec("info").stdout
    run("sh", "-c", f"zstd -qc image | {FLYREC} recover -o piped.dat -")
    assert lines("piped.dat") == lines()


def test_an_image_with_two_arenas(arena, server, arenas):
    server.say("other")
    write("image", b"\0" + arena + next(arenas.iterdir()).read_bytes())
    other, = re.findall(r"others in image: (\w+) ", flyrec("recover", "image").stderr)
    assert messages("a") == ["other\n"] * 4 and not messages("quiet")
    flyrec("recover", "--arena", other, "image")
    assert messages("quiet") == ["first", "last"] and not messages("a")


@pytest.mark.parametrize("offset, damage", [
    (0, bytes(PAGE)), (8, b"\xff" * 8), (16, b"\xff" * 200), (PAGE - 8, b"x"), (0, b"\x7f" * 8),
    (4024, bytes(8)), (KIND, b"\2")],
    ids=["zeroed", "length", "records", "magic", "time", "sequence", "kind"])
def test_damaged_pages_are_counted_and_the_rest_is_kept(arena, offset, damage):
    pages = chatty_pages(arena)
    for at in pages[2], pages[5]:
        arena[at + offset:at + offset + len(damage)] = damage
    assert "2 pages" in flyrec("recover", write("damaged", arena)).stderr
    assert info()["damaged_pages"] == 2
    assert "; 2 pages were damaged or missing ---" in report().splitlines()[0]
    whole, kept = messages("chatty", "whole.dat"), messages("chatty")
    assert kept == whole[:400] + whole[600:1000] + whole[1200:]
    assert stat()["lost"] == COUNT - len(kept)


@pytest.mark.parametrize("offset, damage", [(4024, bytes(8)), (KIND, b"\2")])
def test_damage_to_the_newest_trailer_costs_only_that_page(arena, offset, damage):
    at = chatty_pages(arena)[-1] + offset
    arena[at:at + len(damage)] = damage
    flyrec("recover", write("damaged", arena))
    assert info()["damaged_pages"] == 1
    assert messages("chatty") == messages("chatty", "whole.dat")[:-200]


def test_list_counts_no_page_twice(arena):
    at = chatty_pages(arena)[1]
    first_page = next(at for at in range(0, len(arena), PAGE) if arena[at + PAGE - 1] == ord("E"))
    struct.pack_into("<I", arena, at + 4052, (at - first_page) // PAGE)
    listed, = json.loads(flyrec("list", "--json", write("looped", arena)).stdout)["programs"]
    assert 0 < listed["channels"][1]["events"] <= 1600


def test_a_spool_is_used_even_for_a_ring_that_has_no_page_left(server, arenas):
    collector = start(FLYREC, "record", "--pid", server.pid)
    collector.stderr.readline()
    server.say("300000")
    collector.kill()
    collector.wait()
    server.crash()
    path, = arenas.iterdir()
    path.write_bytes(b"".join(bytes(PAGE) if page[KIND:] == b"\0\0\1\0FLYRPAGE" else page
                              for page in pages_of(path.read_bytes())))
    flyrec("recover", path)
    assert max(kind["count"] for kind in stat()["messages"]) > 190000


def test_a_file_that_was_cut_short(arena):
    flyrec("recover", write("short", arena[:max(chatty_pages(arena)) + 100]))
    assert info()["damaged_pages"] == 1
    assert len(messages("chatty")) >= len(messages("chatty", "whole.dat")) - 200


@pytest.mark.parametrize("seed", range(4))
def test_random_damage(arena, seed):
    generator = random.Random(seed)
    used = [at for at in range(0, len(arena), PAGE) if any(arena[at:at + PAGE])]
    for _ in range(10):
        damaged = arena.copy()
        for _ in range(generator.randrange(1, 6)):
            at = generator.choice(used) + generator.choice([0, 4024, generator.randrange(PAGE)])
            at += generator.randrange(64)
            damaged[at:at + 8] = generator.randbytes(8)
        flyrec("recover", write("damaged", damaged))
        times = [line["ts"] for line in lines()]
        assert times and times == sorted(times)
        assert report() and flyrec("stat").stdout and flyrec("info").stdout


@pytest.mark.parametrize("contents, advice", [
    (b"", "it is empty"), (b"some text FLYRPAGE", ""), (bytes(100000), ""),
    (b"\177ELF" + bytes(5000), "if it is a core"), (b"\x1f\x8b\x08", "zcat")], ids=len)
def test_a_file_with_no_rings(contents, advice):
    message = only_message(flyrec("recover", write("file", contents), status=2))
    assert "no rings were found in file" in message and advice in message
    assert [path.name for path in Path().iterdir()] == ["file"]


def test_the_walk_from_the_example_drivers_crash_to_its_cause():
    """Runs the commands of the page, and finds the lines that it shows, numbers apart."""
    def shape(text):
        return [re.sub(r"\d[\d.]*( [umk]?[sB]\b)?", "0", " ".join(line.split()))
                for line in text.replace(f"{SOURCE}/", "").splitlines() if line.strip() != "..."]

    run(BUILD / "examples/dma_driver", status=-signal.SIGSEGV)
    pid = flyrec("list").stdout.splitlines()[1].split()[0]
    steps = re.findall(r"^\$ flyrec (.*)\n((?:[^$`].*\n)*)",
                       (SOURCE / "docs/driver-crash-tutorial.md").read_text(), re.M)
    assert len(steps) >= 4
    for command, shown in steps:
        output = run("sh", "-c", f"{FLYREC} {command.replace('31337', pid)} 2>&1").stdout
        assert set(shape(shown)) <= set(shape(output))
    assert messages("dma.io")[-1] == "execute id=4242 address=0x1091000"
    assert "request 4242 ended with status 2; unmapping 0x1091000" in messages("dma.control")
