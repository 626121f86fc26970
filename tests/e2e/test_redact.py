"""flyrec redact: secrets are planted in each kind of field, and looked for in the bytes."""
import gzip
import os
import re
import socket
import struct
from pathlib import Path

import pytest

from kernels import FIRMWARE, OFFLOAD, POINTED, kernel, points
from support import (CUDA, LIBRARY, SAXPY, SOURCE, assert_trace_cmd_agrees, fields_of, flyrec,
                     info, lines, only_message, program, record, report, run, stat)

NUMBER = 0x5ec2e7115ec2e711
PLANTER = f"""
import ctypes, numpy, pyopencl as cl
library = ctypes.CDLL("{LIBRARY}")
library.flyrec_channel_open.restype = ctypes.c_void_p
channel = ctypes.c_void_p(library.flyrec_channel_open(b"dma", None))
library.flyrec_log(channel, 1, b"SECRET-format %s %llx", b"SECRET-logged" * 500,
                   ctypes.c_uint64({NUMBER}))
library.flyrec_log(channel, 1, b"SECRET-long" * 500)
library.flyrec_data(channel, 1, b"SECRET-data", ctypes.c_size_t(11))
ctypes.CDLL(None).prctl(15, b"SECRET-thread")
context = cl.create_some_context()
queue = cl.CommandQueue(context)
host = numpy.frombuffer(b"SECRET-contents!" * 1024, numpy.uint8).copy()
buffer = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
try:
    cl.Program(context, "#error SECRET-source").build()
except cl.Error:
    pass
program = cl.Program(context, '''#include <flyrec/device.h>
kernel void k(global char *x, ulong n, char16 text FLYREC_PARAM)
{{ FLYREC_TRACE("SECRET-point %lx", n); FLYREC_CRIT("%s", n); }}
''').build("-DSECRET_OPTION")
program.k(queue, (2,), None, buffer, numpy.uint64({NUMBER}),
          numpy.frombuffer(b"SECRET-argument!", numpy.int8))
cl.enqueue_fill_buffer(queue, buffer, numpy.uint64({NUMBER}), 0, 8)
cl.enqueue_copy(queue, buffer, host[:64].copy(), device_offset=64)
cl.enqueue_copy(queue, host, buffer)
print(host.ctypes.data, buffer.int_ptr)
"""


def unpacked(path):
    """The file's own bytes, and those of each zstd frame in it."""
    data = whole = Path(path).read_bytes()
    for frame in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), data):
        size, = struct.unpack_from("<I", data, frame.start() - 8)
        Path("frame.zst").write_bytes(data[frame.start():frame.start() + size])
        run("zstd", "-dqf", "frame.zst")
        whole += Path("frame").read_bytes()
    return whole


def structure(*words):
    return [(line["ts"], line["cpu"], line.get("tid"), line.get("lost"), line.get("system"))
            for line in lines(*words) if line.get("event") != "fragment"]


def test_no_secret_is_left(monkeypatch):
    Path("SECRET-folder").mkdir()
    monkeypatch.chdir("SECRET-folder")
    Path("SECRET-config.json").write_text("{}")
    Path("SECRET-script.py").write_text(PLANTER)
    addresses = record("--values=all", "--hash", "--config-file", "SECRET-config.json", "--kernel",
                       "k,SECRET-glob", "--type", "SECRET-k:a=int", "/usr/bin/python3",
                       "SECRET-script.py", "SECRET-word", env={
                           "POCL_NOTE": "SECRET-variable",
                           "PYOPENCL_NO_CACHE": "1"
                       }).stdout
    numbers = [
        NUMBER, *map(int, addresses.split()), *{digest["digest"]
                                                for digest in fields_of("digest")}
    ]
    planted = [
        f"SECRET{kind}".encode() for kind in
        "-format -logged -long -data -thread -contents -source -point _OPTION -argument -folder "
        "-config -script -word -variable -glob -k".split()
    ] + [struct.pack("<Q", number) for number in numbers]
    planted += [b"host=" + socket.gethostname().encode(), os.getcwd().encode(), b"/usr/lib"]
    before = unpacked("flyrec.dat")
    assert [secret for secret in planted if secret not in before] == []
    flyrec("redact", "-o", "safe.dat", "--log-file", "safe.txt")
    after, text = unpacked("safe.dat"), Path("safe.txt").read_text()
    assert [secret for secret in [b"SECRET", *planted] if secret in after] == []
    assert text == flyrec(
        "report", "safe.dat").stdout and not re.search(r"SECRET|5ec2e711|0x[0-9a-f]{8}", text)
    assert "    ulong n=<redacted>\n" in text and "    item 1: CRIT: (redacted)\n" in text
    assert structure("safe.dat") == structure() and stat("safe.dat")["kernels"] == stat()["kernels"]
    assert info("safe.dat")["redacted"] and info("safe.dat")["host"] is None


@pytest.mark.parametrize(
    "words", [[SAXPY], [program("logging"), "every_kind"], [program("formats"), "rare"],
              ["--on-full", "overwrite", "--buffer-size", "8K",
               program("endings"), "floods", 2000]], ids=str)
def test_structure_and_timing_stay(words):
    record(*words, status=None)
    flyrec("redact", "-o", "safe.dat")
    assert structure("safe.dat") == structure() != []
    assert all(
        stat("safe.dat")[key] == stat()[key] for key in ("kernels", "calls", "transfers", "lost"))
    assert_trace_cmd_agrees("safe.dat")


def test_the_classes_are_still_timed():
    record("--elf-file", FIRMWARE, OFFLOAD, "runs", 5, env={"FIRMWARE": str(FIRMWARE)})
    flyrec("redact", "-o", "safe.dat")
    assert stat("safe.dat")["device"] == stat()["device"] and b"irmware" not in unpacked("safe.dat")
    kernel('FLYREC_END(SUBMIT, "%p", x); FLYREC_END(DRAIN, "%p", x);')
    record(POINTED, "plain")
    flyrec("redact", "-o", "safe.dat")
    assert stat("safe.dat")["device"] == stat()["device"] and [
        line["text"] for line in points("safe.dat")
    ] == ["(redacted) request=1"] * 2


@pytest.mark.parametrize("scenario", ["transfers", "arguments", "forms"])
def test_cuda(double, scenario):
    record("--values", CUDA / "cuda_launches", scenario)
    addresses = {allocation["handle"] for allocation in fields_of("allocate")}
    flyrec("redact", "-o", "safe.dat")
    after = unpacked("safe.dat")
    assert addresses and not [
        address for address in addresses if struct.pack("<Q", address)[1:] in after
    ]
    assert struct.pack("<I", 0x3f800000) not in after and not re.search(
        "0x[0-9a-f]{8}", report("-e", "all", "safe.dat"))
    assert stat("safe.dat")["calls"] == stat()["calls"]


def test_blocks_lose_their_names():
    record("--values", program("troubled"), "pools")
    flyrec("redact", "-o", "safe.dat")
    for name in b"weights", b"activations", b"bias":
        assert name in unpacked("flyrec.dat") and name not in unpacked("safe.dat")
    assert "void *p=<buffer #0+256" in report("safe.dat")
    assert "block" in flyrec("leaks", "safe.dat", status=1).stdout


def test_a_drivers_events_keep_their_cpus():
    pages = SOURCE / "tests/stored/kernel-pages-1.gz"
    Path("dump").write_bytes(gzip.decompress(pages.read_bytes()))
    flyrec("recover", "dump")
    flyrec("redact", "-o", "safe.dat")
    before, after = (re.findall(r" \[cpu \d+, .*\]$", report(path), re.M)
                     for path in ("flyrec.dat", "safe.dat"))
    assert before == after != []


def test_a_stored_trace():
    flyrec("redact", "-o", "safe.dat", SOURCE / "tests/stored/points-1.dat")
    assert structure("safe.dat") == structure(
        SOURCE / "tests/stored/points-1.dat") and b"credits" not in unpacked("safe.dat")


def test_it_never_overwrites_its_input():
    record(SAXPY)
    record(SAXPY)
    os.link("flyrec.dat", "hard.dat")
    os.symlink("flyrec.dat", "soft.dat")
    before = Path("flyrec.dat").read_bytes(), Path("flyrec.dat.old").read_bytes()
    for words in [["-o", name] for name in ("./flyrec.dat", "hard.dat", "soft.dat")] + [[
            "-o", "safe.dat", "--log-file", "soft.dat"
    ], ["-o", "flyrec.dat", "flyrec.dat.old"]]:
        assert "is an input" in only_message(flyrec("redact", *words, status=2))
    assert "-o is missing" in only_message(flyrec("redact", status=2))
    assert before == (Path("flyrec.dat").read_bytes(), Path("flyrec.dat.old").read_bytes())
