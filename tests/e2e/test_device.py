"""Trace points in OpenCL kernels, and in freestanding C."""
import csv
import hashlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from captures import capture, results
from kernels import (COUNTING, FIRMWARE, OFFLOAD, POINTED, SPINNING, WITH_HEADER, kernel, points,
                     texts)
from support import (BUILD, FLYREC, PRELOAD, SOURCE, TIMEOUT, assert_trace_cmd_agrees, calls,
                     fields_of, flyrec, info, lines, live, program, record, recover_last, report,
                     run, start, stat, wait_until, without_sites)

DISTANT = {
    "LD_PRELOAD": str(program("libdistant_device.so")),
    "ASAN_OPTIONS": "verify_asan_link_order=0"
}
WITHOUT_SVM = {**DISTANT, "DISTANT_NO_SVM": "1"}
BOTH = ["item 0", "item 1", "one"]
HUNG = """1@k has not ended; the last trace point of each work-item:
    items 0 to 2: begun (source:5)
    item 3: waiting for 15 (source:7)
"""


@pytest.fixture(autouse=True)
def two_items(monkeypatch):
    monkeypatch.setenv("ITEMS", "2")
    monkeypatch.setenv("FIRMWARE", str(FIRMWARE))


def shown(*words, **options):
    return live("--names-only", "-e", "kernel", *words, **options)[0]


@pytest.mark.parametrize("mode", [[], ["--sub-mode", "DBUF"], ["--sub-mode", "comch"]], ids=str)
def test_they_appear_under_their_launch(runtime, mode):
    kernel(COUNTING)
    expected = "".join(f"""{number}@k<auto><2 items>(); TIME
    item 0: item 0
    item 1: item 1
    item 1: CRIT: one
""" for number in range(1, 13))
    assert shown(*mode, POINTED, "plain", 12) == expected
    assert record(*mode, POINTED, "plain", 12).stdout == "24\n"
    assert report("--names-only", "-e", "kernel") == expected
    assert info()["sub_mode"] == ("DBUF" if "DBUF" in mode else "COMCH")
    assert_trace_cmd_agrees()


def test_values_keep_their_types():
    kernel("""FLYREC_TRACE("%d %u %ld %lx %c %hhd", -1, 4000000000u, -5000000000L, ~0UL, 'A', \
        (char)-3);
    FLYREC_TRACE("%.2f %.17g %5.1e%% %u", 1.25f, 0.1, -INFINITY, get_global_size(0));
    FLYREC_TRACE("%d is a float; %s\\n", 1.5f, 2);
    FLYREC_TRACE("%u is too narrow", 1UL << 40);
    FLYREC_TRACE("%d and %d, of one", 1);
    FLYREC_TRACE("%p \\033[2J", (global int *)16);""")
    record(POINTED, "plain", env={"ITEMS": "1"})
    assert [line["text"] for line in points()] == [
        "-1 4000000000 -5000000000 ffffffffffffffff A -3", "1.25 0.10000000000000001  -inf% 1",
        "%d is a float; %s [1.5, 2]", "%u is too narrow [1099511627776]", "%d and %d, of one [1]",
        "0x10 \033[2J"
    ]
    assert "\033" not in report()


def test_in_included_files_macros_and_helpers():
    Path("headers").mkdir()
    Path("headers/help.h").write_text("""#include <flyrec/device.h>
#define SHOW(v) FLYREC_TRACE(PREFIX #v "=%d", v)
int twice(int n FLYREC_PARAM) { SHOW(n + 1); return 2 * n; }
void greet(FLYREC_ONLY_PARAM) { SAY("hello"); }""")
    kernel("greet(FLYREC_ONLY_ARG); x[0] = twice(4 FLYREC_ARG); SHOW(x[0]);",
           '#define PREFIX "> "\n#include "help.h"')
    options = "-I headers -Werror -Dreal=float -Dline=3 -DSAY(f)=FLYREC_TRACE(f) -cl-opt-disable"
    assert record(POINTED, "plain", env={"OPTIONS": options, "ITEMS": "1"}).stdout == "8\n"
    assert [(line["text"], Path(line["file"]).name, line["line"])
            for line in points()] == [("hello", "help.h", 4), ("> n + 1=5", "help.h", 3),
                                      ("> x[0]=8", "source", 6)]


def test_in_programs_that_are_linked_or_built_again():
    Path("other.cl").write_text('#include <flyrec/device.h>\n'
                                'void help(int n FLYREC_PARAM) { FLYREC_TRACE("helped %d", n); }')
    kernel("help(i FLYREC_ARG);", "void help(int n FLYREC_PARAM);")
    record(POINTED, "linked")
    assert texts() == ["helped 0", "helped 1"]
    kernel(
        '\n#ifdef SECOND\nFLYREC_TRACE("second %d", n);\n'
        '#else\nFLYREC_TRACE("first %d", n);\n#endif',
        parameters="global int *x FLYREC_PARAM, int n")
    record(POINTED, "rebuilt", env={"ITEMS": "1"})
    assert texts() == ["first 7", "second 7"]


def test_parts_that_may_disagree_run_without_them():
    Path("other.cl").write_text('#include <flyrec/device.h>\n'
                                'void help(int n FLYREC_PARAM) { FLYREC_TRACE("%d", n); }')
    Path("k.cl").write_text("void help(int n); kernel void k(global int *x) { help(*x = 5); }")
    result = record(POINTED, "linked")
    assert result.stdout == "5\n" and texts() == []
    assert "does not include <flyrec/device.h>" in result.stderr


def test_an_ordinary_error_is_not_blamed_on_them():
    kernel("FLYREC_TRACE(\"%d\", i); typo;")
    assert "trace points" not in record(POINTED, "plain", status=None).stderr
    assert "typo" in fields_of("build_log")[0]["log"]


def test_in_opencl_c_1_1():
    kernel(COUNTING)
    record(POINTED, "plain", env={"OPTIONS": "-cl-std=CL1.1"})
    assert texts() == BOTH


def test_the_program_cannot_tell(runtime):
    kernel(COUNTING)
    untraced = run(POINTED, "asks", env=WITH_HEADER).stdout
    assert record(POINTED, "asks", env=WITH_HEADER).stdout == untraced and texts() == BOTH
    assert b"flyrec_scope" not in Path("k.bin").read_bytes()
    assert run(POINTED, "cached").stdout == record(POINTED, "cached").stdout == "2\n"
    assert texts() == [] and calls()["clEnqueueNDRangeKernel"] == 1


@pytest.mark.parametrize("device", [{}, DISTANT, WITHOUT_SVM], ids=["near", "svm", "distant"])
def test_nothing_of_flyrecs_keeps_the_context(device):
    kernel(COUNTING)
    assert record(POINTED, "tidy", env=device).stdout == "2\nthe context has ended\n"
    assert texts() == BOTH and info()["sub_mode"] == ("DBUF" if device is WITHOUT_SVM else "COMCH")


def test_compiled_out_they_evaluate_nothing():
    kernel('FLYREC_TRACE("%d", atomic_inc(x));')
    assert run(POINTED, "plain", env=WITH_HEADER).stdout == "0\n"


def test_a_kernel_that_lacks_its_parameter_runs_without_them():
    kernel(COUNTING, parameters="global int *x")
    result = record(POINTED, "plain")
    assert result.stdout == "2\n" and texts() == []
    assert "image not instrumented: " in result.stderr and "FLYREC_PARAM" in result.stderr


def test_captured_launches_replay():
    kernel(COUNTING)
    capture(POINTED, "plain", 2)
    assert results() == ["pass"] * 2


def test_filters_work_when_recording_and_when_reading():
    kernel(COUNTING)
    geometry = {"ITEMS": "4x3"}
    record("-o", "all.dat", POINTED, "plain", 3, env=geometry)
    for words, expected in [(["--items", "1-2x2", "--launch", 2], ["item 1", "item 2", "one"]),
                            (["--items", "*x1", "-e", "error"], ["one"] * 3),
                            (["--mode", "CRIT"], ["one"] * 9), (["-e", "!device"], []),
                            (["--items", "3-", "-e", "device"], ["item 3"] * 9)]:
        assert record(*words, POINTED, "plain", 3, env=geometry).stdout == "36\n"
        assert texts() == texts(*words, "all.dat") == expected
    assert report("-e", "device", "--items", "0x2", "--launch", 3,
                  "all.dat") == "3@k item 0,2: item 0\n"


def test_crit_keeps_only_errors_and_lifecycles():
    kernel(COUNTING)
    assert [
        re.sub(r"\(.*", "", line)
        for line in live("--mode", "CRIT", POINTED, "asks")[0].splitlines()
    ] == [
        "clCreateContext", "clCreateCommandQueue", "clCreateProgramWithSource", "clBuildProgram",
        "clGetKernelArgInfo", "clSetKernelArg",
        "warning: k has no argument 1: it has 1, numbered from 0", "1@k item 1: CRIT: one"
    ]
    assert "--sub-mode is for --mode TRACE" in flyrec("--mode", "CRIT", "--sub-mode", "DBUF",
                                                      "true", status=2).stderr


def test_the_example_in_the_manual():
    page = (SOURCE / "docs/device-trace-points.md").read_text()
    shown = re.search(r"^\$ flyrec --hang 1 build/examples/handoff 0\n([^`]*)", page, re.M)[1]
    result = flyrec("--hang", 1, BUILD / "examples/handoff", 0, status=-signal.SIGTERM)
    assert set(shown.splitlines()) - set(result.stderr.splitlines()) == {"..."}
    assert run(BUILD / "examples/handoff").stdout == "the sum is 26\n"


def test_asking_for_what_the_device_cannot_do():
    kernel(COUNTING)
    result = record("--sub-mode", "COMCH", POINTED, "plain", env=WITHOUT_SVM, status=125)
    assert result.stdout == "2\n" and "this device has none; use DBUF" in result.stderr


def test_dbuf_never_waits_for_the_program():
    kernel(COUNTING)
    assert record("--sub-mode", "DBUF", POINTED, "gated", 6).stdout == "12\n"
    assert texts() == sorted(BOTH * 4)
    assert ["no buffer free" in warning["message"]
            for warning in fields_of("warning")] == [True] * 2


@pytest.mark.parametrize("mode", ["COMCH", "DBUF"])
def test_threads_that_share_a_kernel(mode):
    kernel('FLYREC_TRACE("here");')
    record("--sub-mode", mode, POINTED, "threads", 100)
    assert sorted(line["fields"]["launch"] for line in points()) == sorted([*range(1, 401)] * 2)


@pytest.mark.parametrize("options, device", [([], {}), (["--sub-mode", "DBUF"], {}), ([], DISTANT)],
                         ids=["live", "DBUF", "svm"])
def test_a_million_work_items(options, device):
    kernel('FLYREC_TRACE("%d %d %lu", i, ~i, i * 0x100000001UL);')
    record("--device-buffer", "2M", *options, POINTED, "plain", env={"ITEMS": "1000000", **device})
    figures, kept = stat(), [line["fields"] for line in points()]
    assert len(kept) == figures["device"]["points"] == 1000000 - figures["lost"] > 10000
    assert len({each["item_x"] for each in kept}) == len(kept)
    assert all((each["arg1"], ~each["arg2"], each["arg3"] / 0x100000001) == (each["item_x"], ) * 3
               for each in kept)
    listing = report("--names-only")
    assert listing.count("\n    item ") == len(kept) and "unfinished" not in listing
    assert not flyrec("leaks", status=1).stderr


def test_more_lines_than_memory_holds_stay_under_their_launch():
    kernel('FLYREC_TRACE("%200d", i);')
    record("--sub-mode", "DBUF", POINTED, "plain", env={"ITEMS": "131072", "GROUP": "64"})
    heading, *rest = report("--names-only", "-e", "kernel").splitlines()
    assert heading.startswith("1@k<") and sorted(int(line.split()[2])
                                                 for line in rest) == [*range(131072)]


def test_stat_times_each_class():
    kernel("""FLYREC_BEGIN(KERNEL, "");
    FLYREC_BEGIN(SUBMIT, ""); FLYREC_END(SUBMIT, "request %d", 0);
    FLYREC_BEGIN(SYNC, ""); barrier(CLK_GLOBAL_MEM_FENCE); FLYREC_END(SYNC, "");
    FLYREC_BEGIN(COMM, "");
    for (int n = 0; n < 1000000; n++) atomic_inc(x);
    FLYREC_END(COMM, "");
    FLYREC_BEGIN(DRAIN, ""); if (i) FLYREC_END(DRAIN, "request %d", 0);
    FLYREC_END(KERNEL, "");""")
    record(POINTED, "plain", env={"GROUP": "1"})
    figures = stat()
    classes = {row["class"]: row for row in figures["device"]["classes"]}
    assert {name: (row["count"], row["timed"], row["unfinished"])
            for name, row in classes.items()} == {
                **dict.fromkeys(["kernel", "sync", "comm", "submit"], (2, 2, 0)),
                **dict.fromkeys(["drain", "submit_to_drain"], (1, 1, 1))
            }
    assert 1e6 < classes["comm"]["total_ns"] < classes["kernel"][
        "total_ns"] < 2.02 * figures["kernels"][0]["device_ns"]
    assert classes["submit_to_drain"]["total_ns"] > 5e5
    end = next(end for end in fields_of("complete") if end["signature"])
    assert all(end["start_ns"] - 1e5 < line["device_ts"] < end["end_ns"] + 1e5 for line in points())


def spinning(*words, env=None):
    kernel(SPINNING)
    return start(FLYREC, *words, POINTED, "plain", env={
        **os.environ, "ITEMS": "4",
        "GROUP": "4",
        **(env or {})
    })


def wait_for(path, text):
    wait_until(lambda: Path(path).exists() and text in Path(path).read_text())


def traced_pid(process):
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()[0])


@pytest.mark.parametrize("device", [{}, DISTANT], ids=["near", "svm"])
def test_a_kernel_that_spins_for_ever(device):
    process = spinning("-o", "live.txt", "--output-file", "flyrec.dat", env=device)
    wait_for("live.txt", "item 3: waiting for 15")
    os.kill(traced_pid(process), signal.SIGKILL)
    assert process.wait(TIMEOUT) == -signal.SIGKILL
    assert HUNG in without_sites(Path("live.txt").read_text()) and report().endswith(HUNG)
    assert texts() == ["begun"] * 4 + ["waiting for 15"]


def test_they_outlive_the_collector_too():
    process = spinning("record", "--log-file", "log.txt")
    wait_for("log.txt", "waiting for 15")
    os.killpg(process.pid, signal.SIGKILL)
    process.wait(TIMEOUT)
    recover_last()
    assert report().endswith(HUNG) and len(texts()) == 5 and stat()["lost"] == 0


def test_ctrl_c_shows_where_each_work_item_is():
    process = spinning("record", "-q", "--log-file", "log.txt")
    wait_for("log.txt", "waiting for 15")
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=TIMEOUT)[1] == HUNG and info()["whole"]


@pytest.mark.parametrize("options", [[], ["--on-full", "overwrite"], ["-e", "device"]], ids=str)
def test_hang_ends_the_program(options):
    kernel(SPINNING)
    geometry = {"ITEMS": "4", "GROUP": "4"}
    run(FLYREC, "record", "--hang", 3, POINTED, "plain", env=geometry, status=None)  # compiles it
    result = record("--hang", "500ms", *options, "sh", "-c", f"{POINTED} plain; sleep 200",
                    env=geometry, status=-signal.SIGTERM)
    assert result.stderr == (
        "flyrec: 1@k has not ended within --hang 500ms; ending the program\n" + HUNG)
    assert info()["hung_ns"] and stat()["kernels"][0]["unfinished"] == 1


def test_a_launch_that_waits_for_the_program_is_no_hang():
    kernel(COUNTING)
    record(POINTED, "gated", 2)  # compiles it
    assert record("--hang", "700ms", POINTED, "gated", 2, env={"PAUSE": "1"}).stderr == ""
    assert "--delay" in record("--hang", 1, "--delay", 1, POINTED, status=2).stderr


def test_a_hang_beside_a_launch_that_waits():
    kernel("while (((volatile global int *)x)[15] == 0);")
    assert "2@k has not ended" in record("--hang", "500ms", POINTED, "overtakes",
                                         status=-signal.SIGTERM).stderr


def test_a_long_queue_is_no_hang():
    kernel("for (int n = 0; n < 3000000; n++) atomic_inc(x);")
    record(POINTED, "plain", env={"ITEMS": "1"})
    each = stat()["kernels"][0]["device_ns"]
    assert record("--hang", 1, POINTED, "plain", int(2e9 / each), env={"ITEMS": "1"}).stderr == ""


def test_the_last_words_of_a_kernel_that_crashes():
    kernel('FLYREC_CRIT("about to store"); *(volatile global int *)(size_t)(x[1] + 8) = 1;')
    assert "item 0: CRIT: about to store" in record(POINTED, "plain", env={
        "ITEMS": "1"
    }, status=None).stderr


def test_without_the_launcher_the_newest_are_kept():
    kernel('FLYREC_TRACE("%d", atomic_inc(x));')
    run(POINTED, "steady", 40, env={"LD_PRELOAD": str(PRELOAD), "FLYREC_DEVICE_BUFFER": "4K"})
    recover_last()
    kept = [int(line["text"]) for line in points()]
    assert max(kept) == 79 and len(kept) + stat()["lost"] == 80 and len(kept) <= 32


def test_each_of_many_processes():
    kernel(COUNTING)
    record("sh", "-c", f"{POINTED} plain; sleep 2.2; {POINTED} plain & {POINTED} plain; wait")
    assert texts() == sorted(BOTH * 3) and len({line["pid"] for line in points()}) == 3


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="only x86 devices have a clock")
def test_a_point_without_a_clock_is_given_no_time():
    kernel('FLYREC_TRACE("a"); FLYREC_BEGIN(SYNC, "b"); FLYREC_TRACE("c"); FLYREC_END(SYNC, "d");')
    flyrec("-t", "-o", "live.txt", "--output-file", "flyrec.dat", POINTED, "plain", 1)
    for text in Path("live.txt").read_text(), flyrec("report", "-t").stdout:
        rows = re.findall(r"^ *(\S+) .*item (\d): .*([a-d])$", text, re.M)
        assert all((time == "-") == (word in "ac") for time, _, word in rows)
        times = [float(time) for time, _, _ in rows if time != "-"]
        assert times == sorted(times) and len(times) == 4
        assert ["".join(word for _, item, word in rows if item == own) for own in "01"] == [
            "abcd"] * 2
    assert {(line["text"], line.get("untimed"), "device_ts" in line) for line in points()} == {
        ("a", True, False), ("b", None, True), ("c", True, False), ("d", None, True)}
    flyrec("export", "--format", "csv", "-o", "tables")
    assert {(row["text"][-1], bool(row["start_ns"]), bool(row["value"]))
            for row in csv.DictReader(open("tables/events.csv")) if row["kind"] == "device"} == {
        (word, word in "bd", word in "ac") for word in "abcd"}
    flyrec("export", "-o", "t.json")
    events = json.load(open("t.json"))["traceEvents"]
    lane, = (event["tid"] for event in events
             if event.get("args", {}).get("name") == "untimed device events, when read")
    assert {(event["args"]["text"][-1], event["tid"] == lane, "time" in event["args"])
            for event in events if event.get("cat") == "device"} == {
        (word, word in "ac", word in "ac") for word in "abcd"}


def test_the_freestanding_example_builds_and_runs_by_the_manuals_lines():
    script, shown = re.search(r"```sh\n(cc [^`]*)```\n\n```\n([^`]*)",
                              (SOURCE / "docs/device-trace-points.md").read_text()).groups()
    for name, target in {"build": BUILD, "examples": SOURCE / "examples",
                         "include": SOURCE / "include"}.items():
        Path(name).symlink_to(target)
    result = run("sh", "-ec", script, env={"PATH": f"{FLYREC.parent}:{os.environ['PATH']}"})
    assert (result.stdout, result.stderr) == ("2 of 3 packets were sent\n", shown)
    assert "NEEDED" not in run("readelf", "-d", "firmware.elf").stdout


FIRMWARE_SAYS = sorted(["up, with 1 requests and 3.3 V", 'link "a" is down', ""] +
                       ["request 0"] * 3)


def test_freestanding_formats_come_from_the_image():
    record(OFFLOAD, "runs", 1)
    image, = info()["programs"]
    assert (image["path"], image["sha256"]) == (str(FIRMWARE),
                                                hashlib.sha256(FIRMWARE.read_bytes()).hexdigest())
    result = flyrec("report")
    assert re.search(r"unknown format \w{8} \[1, 3.29999995\]",
                     result.stdout) and "--elf-file" in result.stderr
    assert texts("--elf-file", FIRMWARE) == FIRMWARE_SAYS
    assert b"requests and" not in b"".join(
        FIRMWARE.read_bytes()[int(start, 16):int(start, 16) + int(size, 16)]
        for start, size in re.findall(r"LOAD +(\S+) \S+ \S+ (\S+)",
                                      run("readelf", "-lW", FIRMWARE).stdout))
    record("--elf-file", FIRMWARE, OFFLOAD, "runs", 1)
    assert texts() == FIRMWARE_SAYS
    assert "device item 1: CRIT: link" in live("--elf-file", FIRMWARE, OFFLOAD, "runs", 1)[0]


def test_another_image_is_refused():
    record(OFFLOAD, "runs", 1)
    before, other = Path("flyrec.dat").read_bytes(), FIRMWARE.read_bytes() + b"\0"
    Path("other.elf").write_bytes(other)
    result = flyrec("--input-file", "flyrec.dat", "--parse-file", "out.txt", "--elf-file",
                    "other.elf", status=2)
    assert all(hashlib.sha256(image).hexdigest() in result.stderr for image in (other, other[:-1]))
    assert Path("flyrec.dat").read_bytes() == before and not Path("out.txt").exists()
    assert "is not the image that ran" in record("--elf-file", "other.elf", OFFLOAD, "runs", 1,
                                                 status=125).stderr


def test_a_freestanding_clock_and_requests_between_cores():
    record(OFFLOAD, "runs", 100)
    assert [(row["class"], row["count"], row["total_ns"])
            for row in stat("--elf-file", FIRMWARE)["device"]["classes"]] == [
                ("submit", 100, 500000), ("drain", 100, 500000), ("submit_to_drain", 100, 1000000)
            ]
    assert all(line["device_ts"] <= line["ts"] for line in points())


def test_a_region_that_is_never_detached():
    assert record("--elf-file", FIRMWARE, OFFLOAD, "exits", 1).stderr == ""
    assert texts() == FIRMWARE_SAYS
    assert "may be missing" in record(OFFLOAD, "is_killed", 1, status=-signal.SIGKILL).stderr
    assert "may be missing" in flyrec("doctor", "flyrec.dat", status=None).stdout


@pytest.mark.parametrize("option", ["--log-file", "-o"])
def test_an_input_is_not_overwritten(option):
    Path("image").write_bytes(FIRMWARE.read_bytes())
    assert "is an input" in record("--elf-file", "image", option, "./image", OFFLOAD, "runs",
                                   status=2).stderr
    assert Path("image").read_bytes() == FIRMWARE.read_bytes()


def test_an_attached_region_without_the_launcher():
    run(OFFLOAD, "refuses")
    run(OFFLOAD, "runs", 1, env={"FLYREC_RECORD": "0"})
    run(OFFLOAD, "is_killed", 1, status=-signal.SIGKILL)
    recover_last()
    assert texts("--elf-file", FIRMWARE) == FIRMWARE_SAYS and lines()[0]["event"] == "process"


@pytest.mark.parametrize(
    "compiler",
    ["gcc -O0", "gcc -std=c11 -pedantic -O2", "g++ -xc++", "clang -O2 --target=riscv32"])
def test_the_header_compiles_freestanding(compiler):
    words = [
        *compiler.split(), "-ffreestanding", "-nostdinc", "-Wall", "-Wextra", "-Werror", "-I",
        SOURCE / "include", "-c"
    ]
    for define in [], ["-DFLYREC_DEVICE_TRACE"]:
        run(*words, *define, "-Wno-unused-variable", "-Wno-unused-but-set-variable",
            SOURCE / "tests/programs/firmware.c")
        assert (b"requests and" in Path("firmware.o").read_bytes()) == bool(define)
    Path("seven.c").write_text(
        '#include <flyrec/device.h>\nvoid f(void) { FLYREC_TRACE("", 1, 2, 3, 4, 5, 6, 7); }')
    run(*words, "-DFLYREC_DEVICE_TRACE", "seven.c", status=1)
