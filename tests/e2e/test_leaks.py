"""flyrec leaks, and the summary that ends a live run."""
import json
import re
import shutil
from pathlib import Path

import pytest

from kernels import POINTED, SPINNING, kernel
from support import PIPELINE, SAXPY, SOURCE, flyrec, lines, only_message, program, record, run

LEAKY = program("leaky")
IN_PROCESS = r"process \(pipeline.c:\d+\)"


def leaks(*words, status=1):
    return json.loads(flyrec("leaks", "--json", *words, status=status).stdout)


def test_every_kind(runtime):
    expected = record(LEAKY, "every_kind").stdout.splitlines()
    found = leaks()["leaks"]
    assert ["{kind} {created_by} {retains} {releases} {line}".format(**leak)
            for leak in found] == expected
    assert all(leak["site"] == f"every_kind (leaky.c:{leak['line']})" for leak in found)
    assert [leak["bytes"] for leak in found if leak["bytes"]][:2] == [64, 1000]
    assert re.search(r"^buffer #1 +clCreateBuffer +every_kind \(leaky.c:\d+\) +1000 +2 +1$",
                     flyrec("leaks", status=1).stdout, re.M)


def test_a_tidy_program(runtime):
    if runtime == "intel":
        pytest.skip("Intel's runtime refuses a released program that a kernel still holds")
    record(LEAKY, "tidy")
    assert leaks(status=0) == {
        "leaks": [], "sites": [], "used_after_release": [], "peak_bytes": 7000, "lost": 0,
        "peak_counts": {"buffer": 3, "context": 1, "kernel": 1, "program": 1, "queue": 1}}
    assert flyrec("leaks").stdout.startswith("leaks: none\npeak device memory: 7.0 kB")


def test_use_after_release():
    expected = record(LEAKY, "too_late").stdout.splitlines()
    found = leaks()
    assert ["{kind} {used_by} {line}".format(**use)
            for use in found["used_after_release"]] == expected
    assert found["used_after_release"][0]["released_at"].startswith("too_late (leaky.c:")
    assert found["leaks"] == []


def test_after_a_crash():
    record(LEAKY, "too_late", 1, status=-6)
    result = flyrec("leaks", status=1)
    assert "use after release: program #0 in clCreateKernel" in result.stdout
    assert "killed by SIGABRT" in result.stderr


def test_a_live_run_that_crashes_names_the_signal_and_no_leaks():
    shown = flyrec(LEAKY, "too_late", 1, status=-6).stderr
    assert "\nleaks: not checked, since the program was killed by SIGABRT\n" in shown
    assert "never released" not in shown and "use after release: program #0" in shown
    summary = json.loads(flyrec("-c", "--json", LEAKY, "too_late", 1, status=-6).stderr)
    assert (summary["signal"], summary["leaks"]) == (6, [])


def test_a_live_run_that_hangs_names_the_signal_and_no_leaks():
    kernel(SPINNING)
    shown = flyrec("--hang", "200ms", POINTED, "plain", env={"ITEMS": "4"}, status=None).stderr
    assert "the program hung, and was killed by SIG" in shown and "never released" not in shown


def test_a_leak_in_a_loop_has_one_row():
    record(LEAKY, "batches", 0)
    assert re.match(r"leaks: 120 objects never released\n\nobject .*\n"
                    r"120 events \(grew\) +clEnqueueTask +batches \(leaky.c:\d+\) +- +0 +0\n\n",
                    flyrec("leaks", status=1).stdout)
    assert len(re.findall(r"^event #", flyrec("leaks", "--all", status=1).stdout, re.M)) == 120


def test_what_piled_up_and_was_released_is_a_hint():
    record(LEAKY, "batches", 120)
    shown = flyrec("leaks").stdout
    assert shown.startswith("leaks: objects piled up during the run, but were released in the end\n"
                            "    hint: 120 events grew during the run, from clEnqueueTask at batch")
    assert shown.endswith("peak counts: 120 events, 1 buffer, 1 context, 1 kernel, 1 program, "
                          "1 queue\n")
    site, = leaks("--strict")["sites"]
    assert (site["state"], site["hint"], site["count"], site["grew_to"]) == (
        "piled-up", True, 0, 120)


def test_batches_that_are_released_do_not_pile_up():
    record(LEAKY, "batches", 60)
    found = leaks("--strict", status=0)
    assert found["sites"] == [] and found["peak_counts"]["event"] == 60


LIBRARY = """#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
void work(int shuts_down)
{
    cl_context context = clCreateContextFromType(0, CL_DEVICE_TYPE_ALL, 0, 0, 0);
    clCreateProgramWithSource(context, 1, (const char *[]){"kernel void k() {}"}, 0, 0);
    clCreateBuffer(context, 0, 64, 0, 0);
    if (shuts_down)
        clReleaseContext(context);
}"""


def test_what_a_library_holds_is_a_hint():
    def states(status):
        return {site["kind"]: site["state"] for site in leaks(status=status)["sites"]}

    Path("library.c").write_text(LIBRARY)
    Path("app.c").write_text("void work(int); int main(int count) { work(count > 1); }")
    run("gcc", "-shared", "-fPIC", "library.c", "-o", "libwork.so.1", "-lOpenCL")
    run("gcc", "app.c", "./libwork.so.1", "-o", "app")
    record("./app")
    assert states(0) == {"context": "held", "program": "held", "buffer": "held"}
    assert flyrec("leaks", "--strict", status=1).stdout.startswith(
        "leaks: none, apart from what a library holds until exit\n    hint: 1 buffer of 64 B held")
    record("./app", "shuts-down")
    assert states(1) == {"program": "held", "buffer": "leaked"}


def test_a_live_run_ends_with_a_summary():
    assert re.search(r"\nleaks: 5 objects never released, with 4.1 kB of device memory\n"
                     rf"    4 buffers of 4.1 kB from clCreateBuffer at {IN_PROCESS}\n"
                     r".*\nuse after release: buffer #0 in clGetMemObjectInfo at main .*\n.*\n.*\n"
                     r"peak device memory: 5.1 kB, .*\n$", flyrec(PIPELINE, "leak").stderr)
    assert "\nleaks: none\npeak device memory: 8.2 kB" in flyrec("-c", SAXPY).stderr
    assert len(json.loads(flyrec("-c", "--json", PIPELINE, "leak").stderr)["leaks"]) == 5


@pytest.mark.parametrize("command, site", [
    (["gcc", "-g", "-no-pie"], r"process \(pipeline.c:\d+\)"),
    (["clang", "-g", "-O2"], r"process \(pipeline.c:\d+\)"),
    (["gcc"], r"process \(app\+0x[0-9a-f]+\)"),
    (["g++", "-include", "CL/cl.h"], r"leak\(\) \(app\+0x[0-9a-f]+\)"),
    (["gcc", "-s"], r"app\+0x[0-9a-f]+"),
])
def test_sites_with_and_without_debug_information(command, site):
    Path("leak.cpp").write_text("void leak() { clCreateContextFromType(0, 2, 0, 0, 0); }"
                                "int main() { leak(); }")
    source = "leak.cpp" if command[0] == "g++" else SOURCE / "examples/pipeline.c"
    run(*command, source, "-o", "app", "-lOpenCL")
    record("./app", "leak")
    assert re.fullmatch(site, leaks()["leaks"][0]["site"])


def test_a_program_that_was_built_again_gives_no_false_line():
    shutil.copy(PIPELINE, "app")
    record("./app", "leak")
    shutil.copy(LEAKY, "app")
    result = flyrec("leaks", status=1)
    assert "app+0x" in result.stdout and "has been built again since" in result.stderr
    Path("app").unlink()
    assert "cannot be read" in flyrec("leaks", status=1).stderr


def test_without_the_whole_history():
    record("-e", "all,!clReleaseMemObject", SAXPY)
    assert "were not checked: buffer" in flyrec("leaks", status=2).stderr
    record("--on-full", "overwrite", "--buffer-size", "8K", program("ordering"), "deep_queue", 500)
    assert "leaks may be missing or false" in flyrec("leaks", status=None).stderr


def test_what_is_live_at_the_peak():
    record(PIPELINE, "leak")
    peak = leaks("--at", "peak", status=0)
    assert peak["live_bytes"] == leaks()["peak_bytes"] == 5120
    assert (peak["sites"][0]["count"], peak["sites"][0]["bytes"]) == (4, 4096)
    assert sum(site["count"] for site in peak["sites"]) == len(peak["leaks"])
    assert re.search(rf"^buffer +clCreateBuffer +{IN_PROCESS} +4 +4096\n(.*\n)+"
                     r"live at the peak, [\d.]+: \d+ objects, with 5.1 kB of device memory\n$",
                     flyrec("leaks", "--at", "peak").stdout, re.M)


@pytest.mark.parametrize("scenario, shown", [("image_of_buffer", r"image #2 .*, in #1\+0"),
                                             ("buffer_on_svm", r"buffer #2 = buffer #1\+0,")])
def test_a_view_has_no_bytes_of_its_own(scenario, shown):
    record(program("hazards"), scenario)
    assert leaks()["peak_bytes"] == leaks("--at", "peak", status=0)["live_bytes"] == 256 + 8192
    assert re.search("create " + shown, flyrec("report").stdout)


def test_what_is_live_at_a_time():
    record(LEAKY, "tidy")
    times = [line["ts"] for line in lines() if line["event"] in ("allocate", "release")]
    # The first buffer is kept by its sub-buffer.
    assert [leaks("--at", time, status=0)["live_bytes"] for time in [times[0] - 1, *times]] == [
        0, 4000, 4000, 4000, 7000, 4000, 0, 6000, 0]
    assert leaks("--at", "peak", status=0)["at_ns"] == times[3]
    assert leaks("--at", f"+{times[3] - lines()[0]['ts']}ns", status=0)["live_bytes"] == 7000
    assert "after the last event" in only_message(flyrec("leaks", "--at", "+1h"))
    assert "before the trace" in only_message(flyrec("leaks", "--at", "1ms", status=2))
    assert "neither peak nor" in only_message(flyrec("leaks", "--at", "top", status=2))
    record("-o", "empty.dat", "true")
    assert "no peak" in only_message(flyrec("leaks", "--at", "peak", "empty.dat", status=2))
