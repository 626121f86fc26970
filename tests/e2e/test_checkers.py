"""replay --sanitize. The cases are written here, and most have Oclgrind as their device too."""
import json
import math
import re
import shutil
import struct
from pathlib import Path
from xml.etree import ElementTree

import pytest

from captures import capture, edit, on_oclgrind, put_blob, replay
from support import BUILD, CUDA, FLYREC, PIPELINE, POCL, flyrec, run

PLUGIN = BUILD / "lib/libflyrec-oclgrind.so"
HEAD = """\
kernel void k(global float *out, global const float *in, constant int *zero, local float *tile)
{
    int i = get_global_id(0), l = get_local_id(0);
"""

needs_plugin = pytest.mark.skipif(not PLUGIN.exists(), reason="the plug-in was not built")


@pytest.fixture(autouse=True)
def quick_device(own_folders, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", on_oclgrind()["OCL_ICD_VENDORS"])


def floats(values):
    return struct.pack(f"{len(values)}f", *values)


def buffer(number, name, element, before, after=None):
    return {"name": name, "element": element, "kind": "buffer", "writable": True, "memory": number,
            "bytes": len(before), "before": put_blob(before),
            **({"after": put_blob(after)} if after else {})}


def write_case(source, items=(16,), local=(8,), launch=1, after=None, unit=None, **keys):
    """`out` starts as zeros, and `in` counts from 0. Only a case with `after` has results."""
    for folder in "cases/cases/default", "cases/blobs":
        Path(folder).mkdir(parents=True, exist_ok=True)
    count = math.prod(items)
    inputs = [bytes(4 * count), floats(range(count)), bytes(16)]
    results = [after, *inputs[1:]] if after else [None] * 3
    arguments = [buffer(number + 1, name, element, inputs[number], results[number])
                 for number, (name, element) in enumerate(
                     [("out", "float"), ("in", "float"), ("zero", "int")])]
    Path(f"cases/cases/default/{launch}@k.json").write_text(json.dumps({
        "format": "flyrec-case", "version": 1, "api": "opencl", "kernel": "k", "launch": launch,
        "outcome": "finished" if after else "unfinished", "global": items,
        **({"local": local} if local else {}),
        "arguments": [*arguments, {"name": "tile", "kind": "local", "bytes": 32}],
        "units": [{"origin": "source", "code": put_blob(source.encode()), **(unit or {})}],
        **keys}))


def kernel(body, helpers=""):
    return f"{helpers}\n{HEAD}{body}\n}}\n"


def sanitized(*words, status=1, **options):
    return replay("--sanitize", *words, status=status, **options)


def marked(source, mark="/*!*/"):
    """The number and the text of the line with the mark."""
    return next((number, line.strip()) for number, line in enumerate(source.split("\n"), 1)
                if mark in line)


def place(side):
    return side["source"]["line"], side["source"]["text"]


def access(argument, space, write, offset, width, size, variable=None):
    return {"argument": argument, "variable": variable, "space": space, "write": write,
            "offset": offset, "width": width, "size": size}


BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
FAULTS = {
    "past the end": ("bad-access", 15, "out[i + 1] = 1; /*!*/",
                     {"access": access("out", "global", True, 64, 4, 64)}),
    "before the start": ("bad-access", 0, "out[i] = in[i - 1]; /*!*/",
                         {"access": access("in", "global", False, -4, 4, 64)}),
    "constant": ("bad-access", 4, "out[i] = zero[l]; /*!*/",
                 {"access": access("zero", "constant", False, 16, 4, 16)}),
    "local": ("bad-access", 7, "tile[l + 1] = 1; /*!*/",
              {"access": access("tile", "local", True, 32, 4, 32)}),
    "private": ("bad-access", 3, "float a[3] = {0};\nout[i] = a[l]; /*!*/",
                {"access": access(None, "private", False, 12, 4, 12, variable="a")}),
    "row": ("bad-access", 2, "local int a[8][2];\na[0][l] = 1; /*!*/", {}),
    "no barrier": ("race", 4, "tile[l] = in[i]; /*!*/\nout[i] = tile[7 - l]; /*other*/", {}),
    "a racing read, used later": (
        "race", 1, f"if (!l) tile[0] = 1;\n{BARRIER}\nif (!l) tile[0] = 2; /*other*/\n"
        f"float x = tile[0]; /*!*/\n{BARRIER}\nout[i] = x;", {}),
    "a division that makes a race": (
        "division", 0, "int q = i / zero[0]; /*!*/\nout[q] = i + 1;", {}),
    "a loop that lacks its step": (
        "timeout", 9, "for (int j = 0, n = 0; j < (i == 9);) /*!*/\nout[n++] = 1;",
        {"endless": True}),
    "between groups": ("race", 8, "out[l] = i; /*!*/ /*other*/", {}),
    "divergence": ("divergence", 0, f"if (l < 4)\n{BARRIER} /*!*/", {}),
    "uninitialised variable": (
        "uninitialized", 1, "float s;\nif (!l) s = 0;\ns += in[i]; /*!*/\nout[i] = s;", {}),
    "uninitialised local": (
        "uninitialized", 7,
        f"if (l < 7) tile[l] = 1;\n{BARRIER}\nif (tile[l] > 0) /*!*/\nout[i] = 1;", {}),
    "division": ("division", 3, "int q = 12 / (l - 3); /*!*/\nout[i] = q;",
                 {"operation": "12 / 0"}),
    "passed on": ("nan", 0, "float x = in[i] / in[i]; /*!*/\nout[i] = 2 * x + 1;",
                  {"operation": "0 / 0"}),
    "after one that is thrown away": (
        "nan", 5,
        "float a = fmin(1 / in[l], 1);\nfloat b = sqrt(4 - in[l]); /*!*/\nout[i] = a + b;",
        {"operation": "sqrt(-1)"}),
    "in a vector": (
        "nan", 2, "float4 a = 1 / (float4)(0, 1, 1, 1);\n"
        "float4 b = log((float4)(1, 1, 1, l != 2)); /*!*/\nout[i] = (a + b).yw.y;",
        {"operation": "log(0)"}),
    "through memory": (
        "nan", 6, "float a[2] = {0};\na[1] = 1.5f / (l - 6); /*!*/\ntile[l] = a[1];\n"
        f"{BARRIER}\nout[i] = tile[7 - l] * 0;", {"operation": "1.5 / 0"}),
    "from all lanes": ("nan", 0, "out[i] = dot((float2)(1e30f, 1), (float2)(1e30f, 2)); /*!*/",
                       {"operation": "dot((1e+30, 1), (1e+30, 2))"}),
}


@needs_plugin
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_traced_to_its_line(name):
    failure, work_item, body, more = FAULTS[name]
    write_case(source := kernel(body))
    case, = sanitized(*(["--timeout", "1s"] if failure == "timeout" else []))
    assert (case["result"], case["failure"], place(case), case["work_item"]) == (
        "fail", failure, marked(source), [work_item, 0, 0]), case["detail"]
    assert {key: case[key] for key in more} == more
    assert case["checker"]["problem"] is None
    if failure == "race":
        assert place(case["other"]) == marked(source, "/*other*/")
        assert case["other"]["work_item"] != case["work_item"]


@needs_plugin
def test_idioms_are_not_faults():
    write_case(kernel(f"""
        local int count, same;
        local float4 parts[8];
        struct padded {{ char c; int n; }} a, b;
        float4 partly;
        float unset;

        same = 7;
        if (*(global int *)in == 0) *(global int *)in = 1;
        if (!l) count = 0;
        parts[l] = 1;
        out[i] = INFINITY;
        {BARRIER}
        atomic_inc(&count);
        float4 opposite = parts[7 - l];
        parts[l].w = opposite.x + parts[7 - l].y + out[i ^ 1];
        {BARRIER}
        for (int old; old = same, atomic_cmpxchg(&same, old, old + 1) != old;) {{}}
        {BARRIER}
        if (!l) count += 8;
        int sum = count;
        {BARRIER}
        if (!l) out[i] = sum;
        for (int n = 0; l >= 0;) if (++n == 3) break;
        for (int n = 0, *p = &n; n < 3;) ++*p;
        while (l < 0) {{}}
        a.c = 1, a.n = 2, b = a;
        partly.x = 1;
        int2 safe = (int2)(l, 1) == 0 ? 0 : 8 / (int2)(l, 1);
        float2 root = (float2)(l, 1) > 3 ? sqrt((float2)(l, 1) - 3) : 0;
        out[i] = 1 / (float)l;
        out[i] = (partly * 2).x + b.n + safe.x + root.x + select(unset, 1.0f, 1) + count;"""))
    case, = sanitized(status=0)
    assert case["checker"] == {"name": "Oclgrind", "work_groups_run": 2, "work_groups": 2,
                               "problem": None}


@needs_plugin
def test_global_memory_that_nothing_has_written():
    write_case(source := kernel("float x = in[i]; /*!*/\nout[i] = x + 1;"),
               after=floats(range(1, 17)))
    edit("1@k", lambda case: case["arguments"][1].update(written=[4, 64], fresh=True))
    case, = sanitized()
    assert (case["failure"], place(case), case["work_item"][0], case["access"]["argument"]) == (
        "uninitialized", marked(source), 0, "in")


@needs_plugin
def test_a_known_probe_may_overflow():
    source = kernel("out[i] = exp(100 + in[i]);")
    write_case(source)
    write_case(source.replace("void k(", "void determineNativeAccuracy("), launch=2,
               kernel="determineNativeAccuracy")
    assert [(case["result"], case.get("operation")) for case in sanitized()] == [
        ("fail", "exp(100)"), ("pass", None)]


@needs_plugin
def test_lines_go_through_includes_directives_macros_and_helpers():
    header = "#define RATIO(a, b) ((a) / (b))\nfloat inner(float x)\n{\n  return RATIO(x, x);\n}\n"
    source = kernel("out[i] = outer(in[i]); /*!*/", helpers="""\
#ifdef NEVER
#include "never.h"
#endif
#include "ratio.h"
float outer(float x) { return inner(x); } /*outer*/""")
    Path("cases/blobs").mkdir(parents=True)
    write_case(source, unit={"includes": [
        {"name": f'"{name}"', "file": number, "from": 0, "code": put_blob(text.encode())}
        for number, (name, text) in enumerate([("never.h", "\n" * 9), ("ratio.h", header)], 1)]})
    write_case(kernel('#line 70 "made.in"\n\nout[i] = log(in[i]);'), launch=2)
    Path("kernels").mkdir()
    Path("kernels/mine.cl").write_text(source)
    first, second = sanitized()
    assert "source" in first, first["detail"]
    assert first["source"] == {"file": "ratio.h", "line": 4, "column": 10,
                               "text": "return RATIO(x, x);"}
    assert [(Path(each["file"]).name, each["line"], each["text"]) for each in first["callers"]] == [
        ("mine.cl", *marked(source, "/*outer*/")), ("mine.cl", *marked(source))]
    assert (second["source"]["file"], place(second)) == ("made.in", (71, "out[i] = log(in[i]);"))


@needs_plugin
def test_a_source_in_a_string_has_the_lines_of_the_sites_file():
    source = kernel("out[i] = log(in[i]); /*!*/")
    Path("train.py").write_text(script := f'import pyopencl\n\nSOURCE = """{source}"""\n')
    write_case(source, site="step (train.py:30)",
               frames=[{"function": "step", "file": str(Path("train.py").resolve()), "line": 30}])
    case, = sanitized()
    assert (Path(case["source"]["file"]).name, place(case)) == ("train.py", marked(script))


@needs_plugin
def test_text_and_junit_of_the_example():
    capture("--launch", 3, PIPELINE, "nan")
    shown = flyrec("replay", "--sanitize", "--junit", "out.xml", "cases", status=1).stdout
    assert re.search(r"""^pass 3@blur.*
FAIL 3@scale.*
    0 / 0 led to a NaN, stored in 4 bytes at offset 0 of x
      <source of scale>:10, work-item 0
          x\[get_global_id\(0\)\] /= peak;
    launched by process \(pipeline.c:\d+\)
1 passed, 1 failed, 0 unsupported; on """, shown), shown
    failure, = ElementTree.parse("out.xml").iter("failure")
    assert failure.get("type") == "nan" and "<source of scale>:10" in failure.text


@needs_plugin
def test_loops_that_do_not_end():
    sources = [kernel("for (int j = 0; j < 3; j++)\nfor (int m = 0; m < 2; m += i != 9) { /*!*/\n"
                      "for (int n = 0; n < 2; n++)\nout[i] = n;\n}"),
               kernel("uint j = 0;\ndo {\nout[i] = j += 2;\n} while (j != 7); /*!*/")]
    for launch, source in enumerate(sources, 1):
        write_case(source, launch=launch)
    assert [(case["failure"], place(case), case["work_item"][0], case["endless"])
            for case in sanitized("--timeout", "1s", "--budget", "60s")] == [
        ("timeout", marked(sources[0]), 9, True), ("timeout", marked(sources[1]), 0, False)]


FLAG = "volatile global int *flag = (volatile global int *)out;\n"
# A loop, and whether it is proved endless, or else its course.
COURSES = [
    ("int at = 0, n = 0;\nwhile (in[at] < 9) { at = 1 - at; out[i] = ++n; }", True),
    ("for (uint n = 0; n != 4000000000u; n += 2) out[i] = n;", "nears"),
    ("for (uint n = 0; n != 4000000001u; n += 2) out[i] = n;", "misses"),
    ("for (int n = 0;; n++) if (n & 1) out[i] = n;", True),
    ("for (int n = 0; n != zero[0] + 7; n += 2) out[i] = n;", "misses"),
    ("for (uint n = 9; n >= 0; n--) for (int m = 0; m < 2; m++) if (n & 1) out[i] = m;", "misses"),
    ("for (float t = 0; t != 1; t += 0.1f) out[i] += t;", "misses"),
    ("for (long n = 0, more = 1; more; out[i] = n) if (++n == 1L << 40) more = 0;", "nears"),
    ("for (long n = 0; !out[1]; out[0] += 1) if (++n == 1L << 40) out[1] = 1;", "nears"),
    (FLAG + "while (!flag[1]) flag[0]++;", "waits")]


@needs_plugin
@pytest.mark.parametrize("body, expected", COURSES)
def test_the_course_of_a_loop(body, expected):
    write_case(kernel(body), items=(2,), local=(2,))
    case, = sanitized("--timeout", "200ms", "--budget", "60s")
    assert (case["failure"], case["endless"] or case["course"]) == ("timeout", expected)


CHAIN = """
    volatile global int *ready = (volatile global int *)out;
    if (!l) {
        while (i && !%s) {}
        out[i + 1] = i ? out[i - 7] + 1 : 0;
        mem_fence(CLK_GLOBAL_MEM_FENCE);
        ready[i] = 1;
    }"""


@needs_plugin
@pytest.mark.parametrize("look", ["ready[i - 8]", "atomic_or(ready + i - 8, 0)"])
def test_work_groups_that_wait_for_earlier_ones(look):
    write_case(kernel(CHAIN % look), items=(32,))
    case, = sanitized("--budget", "60s", status=0, env={"OCLGRIND_NUM_THREADS": "1"})
    assert case["checker"]["work_groups_run"] == 4


@needs_plugin
@pytest.mark.parametrize("body", [
    "if (i == 8) out[0] = 1;\nwhile (!out[0]) mem_fence(CLK_GLOBAL_MEM_FENCE); /*!*/",
    f"tile[l] = 0;\n{BARRIER}\nif (l) tile[0] = 1;\nwhile (!tile[0]) {{}} /*!*/"],
    ids=["global", "local"])
def test_a_wait_for_another_work_item_is_not_proved_endless(body):
    write_case(source := kernel(body))
    case, = sanitized("--timeout", "1s", "--budget", "60s", env={"OCLGRIND_NUM_THREADS": "1"})
    assert (case["failure"], place(case), case["endless"]) == ("timeout", marked(source), False)


IDS = kernel("""
    size_t x = get_global_id(0) - get_global_offset(0), y = get_global_id(1) - get_global_offset(1);
    out[x + y * get_global_size(0)] = get_group_id(0) + 10 * get_group_id(1) +
        100 * get_num_groups(0) + 1000 * get_num_groups(1) + 10000 * get_local_id(1) +
        100000 * get_global_offset(1) + 1000000 * get_num_groups(2);""")


def test_a_manifest_may_select_work_groups(runtime):
    ranges = [1, 7, 8, 9]
    write_case(IDS, items=(6, 6), local=(2, 2), offset=[3, 5], work_groups=ranges, after=floats([
        (x // 2 + 10 * (y // 2) + 3300 + 10000 * (y % 2) + 1500000) * (
            x // 2 + 3 * (y // 2) not in (0, 7)) for y in range(6) for x in range(6)]))
    assert [case["result"] for case in replay()] == ["pass"]
    edit("1@k", lambda case: case.update(work_groups=[1, 10]))
    assert "work_groups" in replay(status=None)[0]["detail"]


def large_case(body, index):
    """A launch of 1,024 work-groups, whose results have a NaN there."""
    results = [0.0] * 65536
    results[index] = math.nan
    write_case(kernel(body), items=(65536,), local=(64,), after=floats(results))


@needs_plugin
def test_the_work_group_is_guessed_from_the_place_of_the_nan(monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", POCL)
    large_case("out[i] = 0 / fabs(in[i] - 41234);", 41234)
    case, = sanitized()
    assert (case["work_item"][0], case["checker"]["work_groups_run"]) == (41234, 1)


@needs_plugin
def test_the_device_finds_a_work_group_that_cannot_be_guessed(monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", POCL)
    large_case("out[i * 25173u % 65536] = 0 / fabs(in[i] - 45100);", 45100 * 25173 % 65536)
    case, = sanitized("--budget", "50ms")
    assert case["work_item"][0] == 45100 and case["checker"]["work_groups_run"] <= 3


@needs_plugin
@pytest.mark.parametrize("body, operation, item", [
    ("out[i] = log(14 - in[i]);", "log(-1)", 15),
    ("out[i] = i == 15 ? NAN : log(14 - in[i]);", "log(0)", 14)], ids=["made", "constant"])
def test_an_infinity_does_not_hide_a_nan(body, operation, item):
    write_case(kernel(body), after=floats([0] * 14 + [-math.inf, math.nan]))
    case, = sanitized()
    assert (case["operation"], case["work_item"][0]) == (operation, item)


@needs_plugin
def test_a_lock_that_is_never_given_back():
    """The checker's own order has the work-group that keeps the lock last."""
    source = kernel("while (atomic_cmpxchg((global int *)out, 0, 1)) /*!*/\n;\n"
                    "if (i != 5)\natomic_xchg((global int *)out, 0);")
    write_case(source, items=(8,), local=(1,))
    case, = sanitized("--timeout", "1s", "--budget", "60s", env={"OCLGRIND_NUM_THREADS": "1"})
    assert (case["failure"], place(case), case["work_item"][0]) == ("timeout", marked(source), 6)


@needs_plugin
def test_a_partial_run_is_not_clean():
    write_case(kernel("out[i] = in[i];"), items=(4096,), local=None)
    result = flyrec("replay", "--sanitize", "--budget", "1us", "cases", status=2)
    assert "Oclgrind found nothing in 1 of 64 work-groups" in result.stdout
    assert "1 passed, 0 failed, 0 unsupported; 1 not fully checked" in result.stdout


def test_without_the_plugin_oclgrinds_own_reports_are_read():
    for name in "bin/flyrec", "lib/flyrec-runner":
        Path("bare", name).parent.mkdir(parents=True)
        shutil.copy(BUILD / name, Path("bare", name))
    names = ["past the end", "no barrier", "divergence", "passed on"]
    for launch, name in enumerate(names, 1):
        write_case(kernel(FAULTS[name][2]), launch=launch)
    *found, nan = json.loads(run("bare/bin" / Path(FLYREC.name), "replay", "--sanitize", "--json",
                                 "cases", status=1).stdout)["cases"]
    for name, case in zip(names, found):
        assert case["failure"] == FAULTS[name][0]
        assert marked(kernel(FAULTS[name][2])) in [place(side) for side in (
            case, case.get("other", case))]
    assert nan["result"] == "pass" and "liboclgrind-dev" in nan["checker"]["problem"]


def broken_oclgrind(statement):
    """An installation whose runtime does that as it is loaded."""
    for folder in "bin", "lib":
        Path("broken", folder).mkdir(parents=True)
    Path("broken/bin/oclgrind").touch(0o755)
    run("cc", "-shared", "-x", "c", "-o", "broken/lib/liboclgrind-rt.so", "-", input=(
        "#include <stdlib.h>\n#include <unistd.h>\n"
        f"__attribute__((constructor)) static void start(void) {{ {statement}; }}"))
    return {"FLYREC_OCLGRIND": "broken/bin/oclgrind"}


@pytest.mark.parametrize("trouble, words", [
    ("absent", "Oclgrind is not installed; install the package oclgrind"),
    ("abort()", "Oclgrind crashed with SIGABRT"), ("pause()", "Oclgrind timed out after 3"),
    ("unbuilt", "Oclgrind could not build the kernel: not here"), ("binary", "no source")])
def test_a_checkers_trouble_costs_only_the_line(trouble, words):
    prefix = "#ifndef FOR_THE_DEVICE\n#error not here\n#endif" * (trouble == "unbuilt")
    write_case(kernel("out[i] = 1;", prefix), after=floats([2] * 16))
    env = {"absent": {"FLYREC_OCLGRIND": "./absent"}}.get(trouble) or (
        broken_oclgrind(trouble) if "(" in trouble else {})
    if trouble == "unbuilt":  # an option that only the device is given
        edit("1@k", lambda case: case["units"][0].update(options="-include ./device.h"))
        Path("device.h").write_text("#define FOR_THE_DEVICE\n")
    if trouble == "binary":
        edit("1@k", lambda case: case["units"][0].update(origin="binary"))
    case, = sanitized("--timeout", "3s" if trouble == "pause()" else "60s", "--budget", "1s",
                      env=env, status=None)
    assert words in case["checker"]["problem"] and words in case["detail"]
    assert "source" not in case and case["checker"]["work_groups_run"] == 0
    assert (case["result"], case.get("failure")) == (
        ("unsupported", None) if trouble == "binary" else ("fail", "mismatch"))


# What each tool of compute-sanitizer prints, in the shapes that NVIDIA's manual gives.
CUDA_REPORTS = {
    "memcheck": ("bad-access", """\
Invalid __global__ write of size 4 bytes
    at store(float *, int)+0x70 in FILE:2
    by thread (3,0,0) in block (2,0,0)
    Address 0x7f0000001004 is out of bounds
    and is 5 bytes after the nearest allocation at 0x7f0000000000 of size 4,096 bytes
    Device Frame:saxpy(unsigned int, float)+0x40 in FILE:3
    Saved host backtrace up to driver entry point at kernel launch time
    Host Frame:main in host.c:9 [0x8a81]"""),
    "synccheck": ("divergence", """\
Barrier error detected. Divergent thread(s) in warp
    at 0xf0 in FILE:2:ns::saxpy(unsigned int, float)
    by thread (3,0,0) in block (2,0,0)"""),
    "racecheck": ("race", """\
Warning: (Warp Level Programming) Potential WAR hazard detected at __shared__ 0x0 in block (0,0,0) :
    Read Thread (1,0,0) at saxpy()+0x10 in FILE:1
    Write Thread (0,0,0) at saxpy()+0x20 in FILE:1

Error: Potential RAW hazard detected at __shared__ 0x10 in block (2,0,0) :
    Write Thread (3,0,0) at saxpy()+0x2f0 in FILE:2
    Read Thread (0,0,0) at saxpy()+0x300 in FILE:3
    Current Value : 1"""),
    "initcheck": ("uninitialized", """\
Uninitialized __global__ memory read of size 4 bytes
    at saxpy(unsigned int, float)+0x70 in FILE:2
    by thread (3,0,0) in block (2,0,0)
    Address 0x7f0000000000"""),
}
STAND_IN = """#!/bin/sh
tool=$2
echo "========= COMPUTE-SANITIZER"
while [ "${1#--}" != "$1" ]; do shift 2; done
"$@"
[ ! -e "$tool.txt" ] || sed 's/^/========= /' "$tool.txt"
echo "========= ERROR SUMMARY: some errors"
"""


def cuda_case(stand_in=STAND_IN):
    capture("--launch", 2, CUDA / "cuda_launches", "forms")  # 4 blocks of 4 threads
    Path("stand-in").write_text(stand_in)
    Path("stand-in").chmod(0o755)
    return {"FLYREC_COMPUTE_SANITIZER": "./stand-in"}


@pytest.mark.parametrize("tool", CUDA_REPORTS)
def test_reports_of_compute_sanitizer(double, tool):
    failure, report = CUDA_REPORTS[tool]
    Path("a.cu").write_text("one\n  two\nthree\n")
    Path(f"{tool}.txt").write_text(report.replace("FILE", str(Path("a.cu").resolve())) + "\n")
    case, = sanitized(env=cuda_case())
    assert (case["failure"], place(case), case["work_item"]) == (failure, (2, "two"), [11, 0, 0])
    if tool == "memcheck":
        assert case["access"] == access(None, "global", True, 4100, 4, 4096)
        assert [line["text"] for line in case["callers"]] == ["three"]
    if tool == "racecheck":
        assert (place(case["other"]), case["other"]["work_item"]) == ((3, "three"), [8, 0, 0])


@pytest.mark.parametrize("stand_in, problem", [
    (STAND_IN, None), (STAND_IN.replace('"$@"\n', ""), "ended before the kernel did"),
    ("#!/bin/sh\necho '========= Error: Device not supported'", "gave up: Device not supported"),
    ("#!/bin/sh\nkill -SEGV $$", "crashed with SIGSEGV")],
    ids=["clean", "no launch", "refuses", "crashes"])
def test_compute_sanitizer_must_have_run_the_kernel(double, stand_in, problem):
    case, = sanitized(env=cuda_case(stand_in), status=2 if problem else 0)
    assert case["result"] == "pass" and case["checker"]["work_groups_run"] == (0 if problem else 4)
    assert problem in case["checker"]["problem"] if problem else not case["checker"]["problem"]
