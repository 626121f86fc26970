"""The inputs that each target starts from. Each file in targets/ says how they are laid out."""
import gzip
import lzma
import os
import struct
import subprocess
import tarfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
STORED = SOURCE / "tests/stored"
PAGE = 4096
BLOCK = 256

RECORDINGS = [
    "tests/arguments scalars", "tests/arguments images", "tests/arguments svm",
    "tests/arguments command_buffer", "tests/calls mistakes", "tests/calls decoded",
    "--stacks tests/leaky every_kind", "tests/transfers rectangles", "tests/provider",
    "tests/troubled pools", "tests/endings never_waits", "--hash tests/cuda/cuda_streams captured",
    "tests/cuda/cuda_launches memories", "tests/cuda/cuda_ranged ranges",
    "tests/cuda/cuda_streams faults", "tests/hazards rectangles 0", "tests/hazards user_event 0",
    "tests/hazards sub_buffers 0", "tests/hazards blocks 0", "tests/hazards resending 0"]
CAPTURES = ["tests/arguments images", "tests/arguments svm", "tests/arguments linked",
            "tests/arguments sub_buffer", "tests/cuda/cuda_launches table"]


def stored(name):
    unpack = {".gz": gzip.decompress, ".xz": lzma.decompress}.get(Path(name).suffix, bytes)
    return unpack((STORED / name).read_bytes())


def pieces(data, size):
    """Those that are not blank, with their offsets."""
    blank = bytes(size)
    return [(at, piece) for at in range(0, len(data), size)
            if (piece := data[at:at + size]) != blank]


def uncompressed(trace):
    subprocess.run(["trace-cmd", "convert", "--compression", "none", "-i", trace, "-o", "plain"],
                   check=True, capture_output=True)
    return Path("plain").read_bytes()


def under_flyrec(build, command, line):
    """Whether the program exists: those for CUDA need a toolkit."""
    words = [build / word if word.startswith("tests/") else word for word in line.split()]
    if not all(word.exists() for word in words if isinstance(word, Path)):
        return False
    subprocess.run([build / "bin/flyrec", *command, *words], capture_output=True, timeout=600,
                   env={**os.environ, "LD_LIBRARY_PATH": build / "tests/cuda/cuda_double"})
    return True


def trace(build):
    yield stored("composed-2.dat")
    yield stored("kernel-7.dat")
    for path in sorted(STORED.glob("*.dat")):
        yield uncompressed(path)
    if not build:
        return
    Path("version-7").write_bytes(stored("kernel-7.dat"))
    subprocess.run(["trace-cmd", "convert", "--file-version", "6", "-i", "version-7",
                    "-o", "plain"], check=True, capture_output=True)
    yield Path("plain").read_bytes()
    for line in RECORDINGS:
        if under_flyrec(build, ["record", "--values", "-o", "recorded"], line):
            yield uncompressed("recorded")


def arena(_):
    for name, spool in (("arena-2.gz", b""), ("outlet-1.gz", b""),
                        ("arena-2-of-spool-1.gz", "spool-1.gz")):
        data = stored(name)
        blocks = [struct.pack("<I", at) + block for at, block in pieces(data, BLOCK)]
        yield (struct.pack("<II", len(data), len(blocks)) + b"".join(blocks) +
               (spool and stored(spool)))


def dump(_):
    kernel = b"".join(page for _, page in pieces(stored("kernel-pages-1.gz"), PAGE)
                      if page[8:16] != bytes(8))
    program = stored("arena-2.gz").rstrip(b"\0")
    core = struct.pack("<4sBBB9xHHIQQQIHHHHHH", b"\177ELF", 2, 1, 1, 4, 62, 1, 0, 64, 0, 0, 64, 56,
                       1, 0, 0, 0) + struct.pack("<II6Q", 1, 6, 120, 0, 0, len(program), 0, 0)
    yield kernel
    yield core + program
    yield b"".join(page for _, page in pieces(stored("outlet-1.gz"), PAGE))
    yield subprocess.run(["zstd"], input=core + program, capture_output=True, check=True).stdout
    yield (b"makedumpfile".ljust(PAGE, b"\0") + struct.pack(">QQ", 0, len(kernel)) + kernel +
           struct.pack(">qq", -1, -1))


def packing(_):
    for name in "trace-1.dat", "points-1.dat", "digests-1.dat", "kernel-7.dat":
        yield uncompressed(STORED / name)[-32 * PAGE:]
    yield bytes(range(256)) * (4 * PAGE // 256)


def rows(_):
    yield b"\nts,pid,comm,event,bytes\n1000,42,app,copy,4096\n0.5s,42,app,copy,-512\n"
    yield b'--decimal=comma\nsep=;\r\nts;cpu;event;x;y\r\n1,5;1;a;1.234,5;"b ""c""\n"\r\n'
    yield b"--date-order=dmy\nts\tevent\tat\n01/02/2024 10:00:00 PM\ta\t0x1f\n"
    yield b"--encoding=CP1252\nts,event,x\n2024-02-01T10:00:00.5+01:00,\xe9,1e-3\n"
    yield b"--time-unit=ms\n" + "ts,event,x\n1,a,nan\n2,b,true\n".encode("utf-16")
    yield (b'\n{"ts":1,"event":"a","cpu":2,"x":[1,2],"y":{"z":null},"s":"\\u00e9\\n"}\n'
           b'{"ts":"2ms","event":"s:b","lost":3,"instance":"i","fields":{"r":1.5,"t":true}}\n')
    yield b'\n{"ts":1,"event":"a","x":[1,{"y":NaN},], /* again */ \'x\':[1,{"y":NaN}],"ts":1}\n'
    yield b"--column=duration=x\nts,cpu,comm,event,x,y\n1ms,1,a,b,2.5us,c\n2ms,0,a,b,,\n"
    yield (b"\ntitle\nStart (ns),Duration (us),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Bytes (MB),"
           b"Strm,Name\n5,1.5,1,2,1,1,32,1,1,,7,k\n9,1,2,,,,,,,0.5,7,[CUDA memset]\n"
           b"Domain,Function,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n"
           b"HIP,hipLaunch,3,1,2,4\n")
    kineto = (b'{"schemaVersion":1,"baseTimeNanoseconds":9,"traceEvents":['
              b'{"ph":"X","cat":"python_function","name":"a.py(1): "f"","tid":1,"ts":1,"dur":9},'
              b'{"ph":"X","cat":"cuda_runtime","name":"go","tid":1,"ts":2,"dur":1.5,'
              b'"args":{"correlation":1}},{"ph":"X","cat":"kernel","name":"k","ts":4,"dur":2,'
              b'"args":{"correlation":1,"grid":[1,2,3],"block":[4,1,1]}},'
              b'{"ph":"B","name":"b","ts":1,"args":{"Call stack":"a.py(2): g;"}},{"ph":"E","ts":3},'
              b'{"ph":"C","name":"c","pid":"p","ts":1,"args":{"n":1.5}}]}')
    yield b"\n" + kineto
    yield b"\n" + gzip.compress(kineto, mtime=0)
    yield (b'\n{"otherData":{"flyrec_export":1},"traceEvents":[{"ph":"M","name":"thread_name",'
           b'"tid":2,"args":{"name":"queue #0"}},{"ph":"X","cat":"opencl","name":"clFinish","ts":1,'
           b'"dur":1,"sf":1,"args":{"correlation":1,"error":"CL_INVALID_VALUE"}},{"ph":"X","tid":2,'
           b'"cat":"kernel","name":"k","ts":2,"dur":0,"args":{"correlation":1,"variant":2,'
           b'"grid":"<2><3>","part_of":"graph","outcome":"unfinished"}}],'
           b'"stackFrames":{"1":{"function":"f","file":"a.c","line":2,"parent":"1"}}}')


def manifest(build):
    for line in CAPTURES if build else []:
        under_flyrec(build, ["capture", "-o", "capture", "--dataset", line.split()[1]], line)
    yield from (path.read_bytes() for path in sorted(Path("capture/cases").rglob("*.json")))
    for dataset in Path("capture/cases").iterdir():
        for path in dataset.iterdir():
            path.unlink()
    Path("capture/cases/default").mkdir(exist_ok=True)


def config(_):
    text = (SOURCE / "docs/configuration.md").read_text().split("```json")[1].split("```")[0]
    yield text.encode()
    yield text.encode("utf-16")
    yield (b"/* a */ {limits_config: {'file_size_limit_policy': 0,}, // b\n"
           b' x: [1, {"\\u00e9": 2}]}')


def filters(_):
    yield b"--events=kernel,!cl*Buffer,error\n--kernel=sax*,a[b-c]\n--launch=1-3,5-\n--values=all"
    yield b"--type=saxpy:x=float4,k:1=bf16\n--transfer-type=int\n--null-buffer=1,2\n--mode=CRIT"
    yield b"--from=+2ms\n--to=12.5\n--cpu=0-3\n--pid=1-\n--level=dma=7,irq*=off,3\n--channel=d?a*"
    yield b"--items=0-3x*x2-\n--events=device,sched:*"
    yield (b"FLYREC_EVENTS=all,!sync\nFLYREC_KERNEL=fill,*at*\nFLYREC_LAUNCH=3\n"
           b"FLYREC_DEVICE=3b:00\n"
           b"LD_KERNEL_FILTER=fill:1,3;k\nFLYREC_LEVEL=dma*=debug\nFLYREC_TYPE=fill:x=half8\n")
    yield (b"FLYREC_BUFFER_SIZE=64K\nFLYREC_DELAY=2.5s\nFLYREC_ON=nan,hang=500ms\nFLYREC_KEEP=3\n"
           b"FLYREC_ON_FULL=drop\nFLYREC_WHEN=after\nFLYREC_SUB_MODE=DBUF\nFLYREC_ITEMS=1x2\n")
    yield b"0-3,7-"


def formats(_):
    def point(kind, text, values):
        return f"9 {kind} 3 12 dma\na.c\n{text}\0".encode() + bytes(8) + values

    def located(fixed, data):
        return fixed + struct.pack("<HH", 8 + len(fixed) + 4, len(data)) + data

    yield point(0, "%-5d %#lx %.3f %p %c 100%%", struct.pack("<iQdQi", -3, 9, 1.5, 16, 65) * 2)
    yield point(0, "%2$.*1$s|%m", located(struct.pack("<ii", 2, 2), b"text\0"))
    yield point(0, "%10ls", located(b"", "größe\0".encode("utf-32-le")))
    yield point(0, "%Lg", located(b"", struct.pack("<QH", 1 << 63, 16383)))
    yield point(1, "", located(struct.pack("<Q", 3), b"abc"))
    yield point(2, "submit queue=%hhu tag=%s", located(struct.pack("<i", 7), b"a\0"))
    yield point(5, "map begin_ns=%llu duration_ns=%llu", bytes(range(16)))
    yield point(7, "at %d of %g", bytes(range(96)))


def source(_):
    yield b"""-DT=float4 -D AT(p,i)="((global T *)(p))[i]"
#include "a.h"
#ifdef cl_khr_fp64
#define CALL(f, ...) f##_all(1, ## __VA_ARGS__)
#endif
void add_all(int n, global int *to) { do atomic_add(&to[n], sizeof(body)); while (n--); }
kernel void k(global uchar *p, global body *b, const global float (*rows)[N], body one) {
    for (global int *q = b->id ? &b[1].id : 0;; q++) CALL(add, q);
    switch (one.id) { case N: vstore4(AT(p + 4, 1), 0, (*b).in[0].x); default: _Pragma("a") ; }
}
\0enum { N = 1 << 2 };
typedef struct s { int id; struct { float x[N]; } in[2]; union { char c; short3 h; }; } body;
"""
    yield b"""-DWIDE=2 -D "NAME=a b" -I. -UX
#include "a.h"
#if defined(WIDE) && (WIDE << 1) / 2 > 0x1 || !X % 3 ? 'a' : -1
typedef double real, *pointer;
#elif WIDE
typedef struct { int a[2]; } real __attribute__((aligned(8)));
#else
#undef WIDE
#endif
kernel void k(global real *x) { SAY(at, "%d" "\\x41\\n", 1); /* a */ FLYREC_CRIT("b"); } // c
\0#pragma once
#define TEXT(x) #x
#define JOIN(a, b) a##b
#define SAY(name, ...) \\
    JOIN(FLYREC_, TRACE)(TEXT(name) __VA_ARGS__)
#include TEXT(a.h)
typedef unsigned int count;
"""
    yield (b'\n#ifdef A\n#define F "a"\n#else\n#define F "b"\n#endif\n'
           b"FLYREC_SYNC_BEGIN(F, __LINE__);")


def checker(_):
    yield (b"Invalid write of size 4 at global memory address 0x1000000000040\n"
           b"\tEntity: Global(1,2,3) Local(0,0,0)\n\tAt line 4 (column 2) of flyrec-unit-0:\n\n"
           b"Read-write data race at local memory address 0x10\n\tSecond entity: Global(1,0,0)\n"
           b"OCLGRIND FATAL ERROR (a:1)\nwhy\n"
           b'\0a\n#line 7 "b.h"\n# 3\n\tc /*\n#line 1 */\n#line A\nd')
    yield b"".join(b"========= " + line + b"\n" for line in [
        b"Invalid __shared__ read of size 8 bytes", b"    at k(int *)+0x70 in a.cu:2",
        b"    by thread (3,0,0) in block (2,0,0)", b"    Address 0x10 is misaligned",
        b"    and is 5 bytes after the nearest allocation at 0x8 of size 4,096 bytes",
        b"    Device Frame:f() in a.cu:3", b"Barrier error detected. Divergent",
        b"Error: Potential RAW hazard detected at __shared__ 0x10 in block (2,0,0) :",
        b"    Write Thread (3,0,0) at 0x2f0 in a.cu:2:k()", b"ERROR SUMMARY: 1 error"])


def cubin():
    names = b"\0.debug_info\0.debug_abbrev\0"
    info = bytes.fromhex("1d000000 0200 00000000 08 04696e7400"
                         "030b000000 016b00 02700010000000 0000")
    shapes = bytes.fromhex("012e01874008 0000 0205000308 4913 0000"
                           "030f004913 0000 0424000308 000000")
    body, sections = b"", b""
    for name, contents in (0, names), (1, info), (13, shapes):
        sections += struct.pack("<II4Q24x", name, 1, 0, 0, 64 + len(body), len(contents))
        body += contents
    return struct.pack("<4s36xQ12xHH", b"\177ELF", 64 + len(body), 3, 0) + body + sections


def fatbin(kind, flags, body, unpacked_bytes=0):
    member = struct.pack("<HHIQI20xQ8xQ", kind, 1, 64, len(body), len(body), flags, unpacked_bytes)
    return struct.pack("<IHHQ", 0xba55ed50, 1, 16, len(member + body)) + member + body


def image(build):
    note = b"FLYREC_FORMAT_1 0 3 a.cu\nat %d\0"
    yield b"k\0" + cubin() + note
    yield b"_Z1kPKPfPFviiEP6float3PVi\0" + fatbin(2, 2, cubin())
    yield b"_Z2shILi3EEvPf1IIXltT_Li2EEES0_\0" + fatbin(1, 0x2000, b"\x2fab\2\0\1\x10!", 23)
    yield b"_Z1kPA4_KfP11double4_32a\0// Cuda compilation tools, release 13.0\n{%s}" % (
        ", ".join(map(str, note)).encode())
    for path in sorted(build.glob("tests/cuda/*.fatbin")) if build else []:
        yield b"saxpy\0" + path.read_bytes()


def lay_out_fixtures():
    for name in "composed-2.dat", "digests-1.dat":
        Path(name).write_bytes(stored(name))
    with tarfile.open(STORED / "cases-1.tar.gz") as cases:
        cases.extractall()
    Path("cases-1").rename("capture")


# Each takes a build folder, whose programs add seeds that differ from run to run; or None.
OF_TARGET = {"trace": trace, "arena": arena, "dump": dump, "import": rows, "manifest": manifest,
             "config": config, "filters": filters, "formats": formats, "source": source,
             "image": image, "checker": checker, "packing": packing}
