"""flyrec leaks, and the summary that ends a live run."""
import json
import re
import shutil
from pathlib import Path

import pytest

from support import PIPELINE, SAXPY, SOURCE, flyrec, lines, only_message, program, record, run

LEAKY = program("leaky")
IN_PROCESS = r"process \(pipeline.c:\d+\)(, inlined in main \(pipeline.c:\d+\))?"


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
    assert leaks(status=0) == {"leaks": [], "used_after_release": [], "peak_bytes": 7000,
                               "lost": 0}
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


def test_a_live_run_ends_with_a_summary():
    assert re.search(r"\nleaks: 5 objects never released, with 4.1 kB of device memory\n"
                     rf"    4 buffers of 4.1 kB from clCreateBuffer at {IN_PROCESS}\n"
                     r".*\nuse after release: buffer #0 in clGetMemObjectInfo at main .*\n.*\n.*\n"
                     r"peak device memory: 5.1 kB, .*\n$", flyrec(PIPELINE, "leak").stderr)
    assert "\nleaks: none\npeak device memory: 8.2 kB" in flyrec("-c", SAXPY).stderr
    assert len(json.loads(flyrec("-c", "--json", PIPELINE, "leak").stderr)["leaks"]) == 5


@pytest.mark.parametrize("command, site", [
    (["gcc", "-g", "-no-pie"], r"process \(pipeline.c:\d+\)"),
    (["clang", "-g", "-O2"], r"process \(pipeline.c:\d+\), inlined in main \(pipeline.c:\d+\)"),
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
