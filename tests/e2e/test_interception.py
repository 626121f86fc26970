"""Every way in which a program reaches OpenCL, and every thread and process that does."""
import os
import re
from pathlib import Path

import pytest

from support import (FLYREC, LIBRARY, PRELOAD, SAXPY, assert_trace_cmd_agrees, calls, fields_of,
                     flyrec, headings, info, launches, lines, live, program, record, report, run,
                     stat)

LOADING = program("loading")
WORKERS = program("workers")
PLUGIN = program("libplugin.so")


@pytest.fixture(params=["ocl-icd", "no layer", "nvidia"])
def loader(request):
    """The words that go before a program to run it under a loader."""
    if request.param != "nvidia":
        return ["env", "-u", "OPENCL_LAYERS"] if request.param == "no layer" else []
    if "FLYREC_TEST_NVIDIA_LOADER" not in os.environ:
        pytest.skip("FLYREC_TEST_NVIDIA_LOADER does not name a folder with NVIDIA's libOpenCL.so.1")
    return ["env", "-u", "OCL_ICD_VENDORS",
            "LD_LIBRARY_PATH=" + os.environ["FLYREC_TEST_NVIDIA_LOADER"]]


@pytest.mark.parametrize("way", [["dlsym"], ["local", PLUGIN]])
def test_a_call_is_recorded_once_however_it_is_found(loader, way):
    assert record(*loader, LOADING, *way).stdout == run(*loader, LOADING, *way).stdout
    assert calls() == {"clGetPlatformIDs": 1}


def test_a_linked_program(loader):
    record("--values", *loader, SAXPY)
    assert sum(calls().values()) == 25
    assert "y=<buffer #1 10, 12, 14," in report()


def test_a_program_built_with_address_sanitizer():
    record("--clock", "fast", program("sanitized"), env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert launches() == {"saxpy": 3}


def test_the_layer_sees_what_binds_past_the_preloaded_library():
    record(LOADING, "deepbind", PLUGIN)
    assert calls() == {"clGetPlatformIDs": 1}


def test_the_layer_alone_is_enough():
    assert headings(live("env", "-u", "LD_PRELOAD", SAXPY)[0]) == ["1@saxpy", "2@saxpy", "3@saxpy"]


def test_oclgrinds_own_launcher():
    run("oclgrind", FLYREC, "record", "--values", SAXPY,
        env={"ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert launches() == {"saxpy": 3}


def test_opencl_does_not_appear_where_there_is_none():
    assert record(LOADING, "absent").stdout == run(LOADING, "absent").stdout == "0 1\n"


def test_another_preloaded_library_keeps_working():
    result = record("env", f"LD_PRELOAD={PRELOAD}:{program('libinterposer.so')}", WORKERS,
                    "launch_some", 1)
    assert result.stdout == "interposed\n"
    assert calls()["clFinish"] == 1


def test_every_function_of_the_headers_is_exported_and_little_else():
    declared = set(re.findall(r"^(cl[A-Z]\w+)\(", Path("/usr/include/CL/cl.h").read_text(), re.M))
    exported = set(run("nm", "-D", "--defined-only", "-j", PRELOAD).stdout.split())
    assert len(declared) > 100 and declared <= exported
    assert {name for name in exported if not re.match("c[lu][A-Z]|flyrec_", name)} == {
        "dlsym", "dlclose", "InitializeInjectionNvtx2", "InitializeInjectionNvtxExtension",
        "__asan_default_options", "execl", "execle", "execlp",
        "execv", "execve", "execvp", "execvpe", "fexecve", "posix_spawn", "posix_spawnp"}


@pytest.mark.parametrize("library", [PRELOAD, LIBRARY])
def test_what_is_loaded_into_programs_needs_libc_alone(library):
    needed = re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", library).stdout)
    assert [name for name in needed if not name.startswith("ld-linux")] == ["libc.so.6"]


def test_a_link_to_the_preloaded_library():
    Path("link.so").symlink_to(PRELOAD)
    assert "flyrec recover" in run(SAXPY, env={"LD_PRELOAD": "./link.so"}).stderr


def test_threads_keep_their_launches_whole():
    shown, _ = live("-e", "kernel", WORKERS, "threads", 200)
    blocks = re.findall(r"(\d+)@k<1><1>\(\n    int \*x=<buffer #(\d) (\d+)>\n    int i=<\3>\n"
                        r"    ----\n    int \*x=<buffer #\2 (\d+)>\n\); TIME", shown)
    assert sorted(int(block[0]) for block in blocks) == list(range(1, 1601))
    assert all(int(after) == int(before) + 1 for _, _, before, after in blocks)


def test_another_threads_write_cannot_get_between_a_launch_and_its_values():
    shown, _ = live("-e", "kernel", WORKERS, "blocking_writer", 3000)
    values = [int(value) for value in re.findall(r"#0 (\d+)>", shown)]
    assert [after - before for before, after in zip(values[::2], values[1::2])] == [1] * 3000


def test_a_program_that_clears_its_environment():
    record("-e", "setup", WORKERS, "cleared_environment", env={"FLYREC_RECORD": "0"})
    assert calls() == {"clCreateContext": 1, "clCreateCommandQueue": 1}


def test_threads_with_the_smallest_rings_lose_nothing():
    record("--buffer-size", "8K", WORKERS, "threads", 1000)
    summary = stat()
    assert (summary["lost"], summary["kernels"][0]["timed"]) == (0, 8000)
    assert_trace_cmd_agrees()


def test_short_threads_share_rings():
    record(WORKERS, "short_threads", 5000)
    assert calls()["clRetainDevice"] == 5000
    assert info()["streams"] < 5


def test_forked_and_executed_children(runtime):
    record(WORKERS, "processes", 3)
    events = lines()
    assert launches() == {"increment": 3 + 3 + 2 + 2}
    assert calls()["clRetainDevice"] == 2000
    assert len({e["pid"] for e in events if e["event"] == "clRetainDevice"}) == 2
    assert len({launch["command"] for launch in fields_of("launch")}) == 10
    assert len(info()["processes"]) == 5
    assert_trace_cmd_agrees()


def test_a_child_that_outlives_the_program():
    record(WORKERS, "orphan", 2)
    assert launches() == {"increment": 2}


def test_a_daemon_that_makes_no_calls_is_left_behind():
    result = record("sh", "-c", f"sleep 60 >/dev/null 2>&1 & echo $!; exec {SAXPY} >/dev/null")
    os.kill(int(result.stdout), 9)
    assert "no longer traced" in result.stderr


def test_the_compilers_children_on_a_cold_cache_leave_the_trace_alone(tmp_path):
    record(SAXPY, env={"POCL_CACHE_DIR": str(tmp_path / "cold")})
    assert launches() == {"saxpy": 3}
    assert len(info()["processes"]) == 1


def test_a_call_site_names_the_line():
    record(SAXPY)
    sites = {site["site"]: site for site in fields_of("site")}
    site = sites[sites[fields_of("launch")[0]["site"]]["frames"][0]]
    assert site["build_id"] in run("readelf", "-n", site["module"]).stdout
    place = run("addr2line", "-e", site["module"], hex(site["address"] - 1)).stdout.split()[0]
    path, number = place.split(":")
    assert "clEnqueueNDRangeKernel" in Path(path).read_text().splitlines()[int(number) - 1]


def recover_from(stderr):
    flyrec("recover", re.search(r"flyrec recover (\d+)", stderr)[1], "--remove")


def test_preloaded_alone_with_options_from_the_environment(arenas):
    variables = flyrec("env", "--values=2", "--launch", "3", "--kernel", "s*").stdout.split()
    recover_from(run("env", *variables, SAXPY).stderr)
    assert headings(report()) == ["3@saxpy"]
    assert "y=<buffer #1 10, 12, ...>" in report()
    assert info()["command"] == [str(SAXPY)]
    assert not list(arenas.iterdir())
    assert_trace_cmd_agrees()


def test_preloaded_alone_under_gdb():
    result = run("gdb", "-batch", "-nx", "-ex", f"set exec-wrapper env LD_PRELOAD={PRELOAD}",
                 "-ex", "run", "--args", program("endings"), "segfault", 2, status=None)
    assert "SIGSEGV" in result.stdout
    recover_from(result.stderr)
    assert launches() == {"increment": 2}


def test_env_quotes_for_a_shell():
    exports = flyrec("env", "--export", "--kernel", "it's *").stdout
    assert run("sh", "-c", exports + 'printf %s "$FLYREC_KERNEL"').stdout == "it's *"


def test_preloaded_and_unused_it_leaves_nothing(arenas):
    assert run("true", env={"LD_PRELOAD": str(PRELOAD)}).stderr == ""
    assert "flyrec" not in run(SAXPY, env={"LD_PRELOAD": str(PRELOAD), "FLYREC_RECORD": "0"}).stderr
    assert not list(arenas.iterdir())
