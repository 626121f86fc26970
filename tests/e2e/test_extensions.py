"""The functions of OpenCL's extensions, and those that flyrec does not know.

VENDOR is a stand-in for a driver, with the extensions that none of the real runtimes has.
"""
import json
import re
from pathlib import Path

import pytest

import extensions
from captures import capture, replay
from extensions import VENDOR, behind_flyrec, shown_unharmed
from support import (SAXPY, SOURCE, assert_trace_cmd_agrees, calls, fields_of, flyrec, launches,
                     live, program, record, run)

driver = extensions.driver

EXTENDED = program("extended")
UNKNOWN = {"LOOK_UP": "clFrobnicateVENDOR"}


def increment(number, buffer, before):
    return (f"{number}@inc<1><1>( int *x=<buffer {buffer} {before}> ---- "
            f"int *x=<buffer {buffer} {before + 1}>")


def test_every_function_of_the_headers_has_a_row_except_for_direct3d():
    declared = {name for header in Path("/usr/include/CL").glob("*.h")
                for name in re.findall(r"^(cl[A-Z]\w+) ?\(", header.read_text(), re.M)}
    rows = re.findall(r"^[A-Z]+\((\w+),",
                      (SOURCE / "src/shared/api/opencl/functions.def").read_text(), re.M)
    assert len(declared) > 190
    assert not {name for name in declared - set(rows) if not re.search("D3D1|DX9", name)}


def test_a_device_address_names_its_buffer(driver):
    shown = shown_unharmed(*driver, EXTENDED, "device_address")
    assert [launch.replace(", 0, 0, 0, 0, 0, 0, 0, ...", "") for launch in shown] == [
        increment(1, "#1", 10), increment(2, "#1", 11), increment(3, "#1+1024", 50)]
    capture(*driver, EXTENDED, "device_address", folder="addressed")
    assert [case["result"] for case in replay(folder="addressed")] == [
        "pass", "pass", "unsupported"]


@pytest.mark.parametrize("scenario", ["arm_svm", "unified_svm", "imported", "semaphore"])
def test_a_launch_has_its_values(scenario):
    assert shown_unharmed(*VENDOR, EXTENDED, scenario) == [increment(1, "#0", 10)]


@pytest.mark.parametrize("scenario", ["arm_svm", "unified_svm"])
def test_other_kinds_of_shared_memory_are_written_read_and_freed(scenario):
    record(*VENDOR, EXTENDED, scenario)
    assert [(each["bytes"], each["kind"]) for each in fields_of("allocate")] == [
        (4, fields_of("transfer")[0]["target_kind"])]
    assert len(fields_of("transfer")) == 2 and len(fields_of("release")) == 1
    assert_trace_cmd_agrees()


def test_setting_bytes_is_a_fill():
    assert "fill buffer #0, 8 bytes <bytes" + " 07" * 8 in live(*VENDOR, EXTENDED, "set_bytes")[0]


def test_a_cancellation_is_given_the_commands_own_event():
    assert live(*VENDOR, EXTENDED, "cancelled")[1] == "0\n11\n"


def test_a_device_from_before_argument_info_is_not_asked_for_it():
    record(*behind_flyrec("VENDOR_OPENCL_1_1=1"), SAXPY)
    assert launches() == {"saxpy": 3}


@pytest.mark.parametrize("by_dlsym", [0, 1])
def test_an_unknown_function_works_and_is_warned_of_once(by_dlsym):
    shown, output = live(*VENDOR, EXTENDED, "looks_up", by_dlsym, env=UNKNOWN)
    assert output == "42\n42\n12\n"
    assert shown.count("warning: clFrobnicateVENDOR is not traced") == 1


def test_known_absent_and_harmless_functions_cause_no_doubt():
    names = ("clAbsentVENDOR clGetDeviceFunctionPointerINTEL clSVMAllocARM clRetainContext "
             "clRetainDevice clRetainEvent clRetainKernel clRetainProgram clRetainSampler")
    words = *VENDOR, EXTENDED, "looks_up"
    assert record(*words, env={"LOOK_UP": names}).stdout == "0\n" * 2 + "1\n" * 16 + "12\n"
    assert not fields_of("warning") and not fields_of("untraced")
    assert calls()["clEnqueueNDRangeKernel"] == 2
    flyrec("check")


@pytest.mark.parametrize("selection", [[], ["-e", "kernel"]])
def test_an_unknown_function_makes_check_and_diff_doubtful(selection):
    record("--hash", *selection, "-o", "plain", *VENDOR, EXTENDED, "looks_up",
           env={"LOOK_UP": "clAbsentVENDOR"})
    record("--hash", *selection, *VENDOR, EXTENDED, "looks_up", env=UNKNOWN)
    assert fields_of("untraced") == [{"function": "clFrobnicateVENDOR"}]
    assert_trace_cmd_agrees()
    flyrec("diff", "plain", "plain")
    flyrec("redact", "-o", "redacted", "flyrec.dat")
    for words in ["check"], ["check", "redacted"], ["diff", "plain", "flyrec.dat"]:
        assert "clFrobnicateVENDOR, which is not traced" in flyrec(*words, status=2).stderr


def test_an_unknown_function_makes_later_cases_doubtful():
    result = capture("--json", *VENDOR, EXTENDED, "looks_up", env=UNKNOWN)
    assert json.loads(result.stderr.splitlines()[-1])["untraced"] == "clFrobnicateVENDOR"
    assert ["clFrobnicateVENDOR" in path.read_text()
            for path in sorted(Path("cases/cases/default").glob("*.json"))] == [False, True]
    assert "not traced" in flyrec("diff", "cases", "cases", status=2).stderr


class TestAnOldLoader:
    """The program is built with a loader that has clCreateImage, and run with one that lacks it."""

    LOADER = "int clGetPlatformIDs(void) { return 0; } void *clCreateContext(void) { return 0; }"

    def build(self, source, *options):
        def compile_loader(text):
            run("cc", "-xc", "-", "-shared", "-fPIC", "-o", "libOpenCL.so.1", input=text)

        compile_loader(self.LOADER + "void *clCreateImage(void) { return 0; }")
        run("cc", "-D_GNU_SOURCE", "-xc", "-", "-xnone", "-o", "app", "-Wl,--no-as-needed",
            "./libOpenCL.so.1", "-ldl", *options,
            input="#include <dlfcn.h>\n#include <stdio.h>\n" + source)
        compile_loader(self.LOADER)

    @pytest.mark.parametrize("handle", [
        "RTLD_DEFAULT", "RTLD_NEXT", "dlopen(NULL, RTLD_NOW)",
        'dlopen("./libOpenCL.so.1", RTLD_NOW)'])
    def test_dlsym_finds_what_it_would_untraced(self, handle):
        self.build(f"""int main(void) {{
            void *handle = {handle};
            for (const char **name = (const char *[]){{"clCreateImage", "clCreateContext", 0}};
                 *name; name++) {{
                printf("%d", dlsym(handle, *name) != NULL);
                printf("%d ", dlerror() != NULL);
            }}
        }}""")
        assert record("./app").stdout == run("./app").stdout == "01 10 "

    def test_ctypes_finds_what_it_would_untraced(self):
        self.build("int main(void) {}")
        words = "/usr/bin/python3", "-c", """import ctypes
for library in ctypes.CDLL("./libOpenCL.so.1", ctypes.RTLD_GLOBAL), ctypes.CDLL(None):
    print(hasattr(library, "clCreateImage"), hasattr(library, "clCreateContext"))"""
        assert record(*words).stdout == run(*words).stdout == "False True\n" * 2

    @pytest.mark.parametrize("binding", ["lazy", "now"])
    def test_a_weak_reference_is_null(self, binding):
        self.build("""__attribute__((weak)) void *clCreateImage(), *clCreateContext();
            int main(void) { printf("%d %d", clCreateImage != NULL, clCreateContext != NULL); }""",
                   "-fPIC", f"-Wl,-z,relro,-z,{binding}")
        assert record("./app").stdout == run("./app").stdout == "0 1"

    def test_a_call_fails_and_flyrec_says_why_once(self):
        self.build("""void *clCreateImage(void *, long, void *, void *, void *, int *);
            int main(void) {
                for (int i = 0, status; i < 2; i++)
                    if (!clCreateImage(0, 0, 0, 0, 0, &status))
                        printf("%d ", status);
            }""", "-Wl,-z,lazy")
        assert "undefined symbol: clCreateImage" in run("./app", status=127).stderr
        result = record("./app")
        assert result.stdout == "-59 -59 "
        assert result.stderr.count("undefined symbol: clCreateImage: the OpenCL library lacks") == 1
        assert len(fields_of("warning")) == 1
