"""Programs that the tracer cannot be loaded into run as they do untraced."""
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import (BUILD, FLYREC, PRELOAD, SAXPY, headings, launches, program, record, run,
                     with_own_mounts)

GREETER = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    printf("%s %s %s\\n", argv[argc - 1], getenv("KEPT"), getenv("LD_PRELOAD"));
    return 7;
}
"""
STARTER = """
import ctypes, os, sys
way, path = sys.argv[1:]
libc, name, words = ctypes.CDLL(None), os.path.basename(path), [path, "word"]
os.environ["PATH"] = "/nowhere::/bin"
def array(items):
    return (ctypes.c_char_p * (len(items) + 1))(*map(os.fsencode, items), None)
envp = array([f"{name}={value}" for name, value in os.environ.items()])
listed = [*map(os.fsencode, words), None]
pid = {
    "execv": lambda: os.execv(path, words),
    "execve": lambda: os.execve(path, words, os.environ),
    "fexecve": lambda: os.execve(os.open(path, os.O_RDONLY), words, os.environ),
    "execvp": lambda: libc.execvp(name.encode(), array(words)),
    "execvpe": lambda: libc.execvpe(name.encode(), array(words), envp),
    "execl": lambda: libc.execl(path.encode(), *listed),
    "execlp": lambda: libc.execlp(name.encode(), *listed),
    "execle": lambda: libc.execle(path.encode(), *listed, envp),
    "posix_spawn": lambda: os.posix_spawn(path, words, os.environ),
    "posix_spawnp": lambda: os.posix_spawnp(name, words, os.environ),
    "system": lambda: sys.exit(os.system(" ".join(words)) >> 8),
}[way]()
sys.exit(os.waitpid(pid, 0)[1] >> 8)
"""
WAYS = re.findall(r'^    "(\w+)": lambda', STARTER, re.M)


@pytest.fixture(autouse=True)
def kept(monkeypatch):
    monkeypatch.setenv("KEPT", "kept")


def build(name, *options, compiler="cc"):
    run(compiler, "-xc", "-", "-o", name, *options, input=GREETER)
    return f"./{name}"


def build_with_musl():
    return build("greeter", compiler=f"{os.uname().machine}-linux-musl-gcc")


def build_with_glibc(release):
    """With a copy of this machine's loader that names another release."""
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", SAXPY).stdout)[1]
    Path("ld-other.so").write_bytes(re.sub(rb"(release version 2\.)\d\d", rb"\g<1>%d" % release,
                                           Path(loader).read_bytes()))
    Path("ld-other.so").chmod(0o755)
    return build("greeter", f"-Wl,--dynamic-linker={Path('ld-other.so').resolve()}")


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_start_a_child(way):
    words = [sys.executable, "-c", STARTER, way]
    assert record(*words, build_with_musl(), status=7).stdout == "word kept \n"
    assert record(*words, build("greeter"), status=7).stdout == f"word kept {PRELOAD}\n"


def test_a_program_with_musl_runs_untraced():
    result = record(build_with_musl(), "word", status=7)
    assert result.stdout == "word kept \n" and "uses another C library" in result.stderr


def test_a_script_whose_interpreter_has_musl():
    Path("script").write_text(f"#! {Path(build_with_musl()).resolve()} option\n")
    Path("script").chmod(0o755)
    record("sh", "-c", f"./script word >said; {SAXPY}")
    assert Path("said").read_text() == "word kept \n" and launches() == {"saxpy": 3}


@pytest.mark.parametrize("command", ["./greeter word", "./ld-other.so ./greeter word"])
def test_only_a_glibc_that_is_too_old_goes_without_the_tracer(command):
    versions = re.findall(r"Name: GLIBC_2\.(\d+)", run("readelf", "-V", PRELOAD).stdout)
    needed = max(map(int, versions))
    for release, preloaded in (needed - 1, "libm.so.6"), (needed, f"{PRELOAD}:libm.so.6"):
        build_with_glibc(release)
        assert record("sh", "-c", command, env={"LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS":
                      "verify_asan_link_order=0"}, status=7).stdout == f"word kept {preloaded}\n"


def test_a_32_bit_child_prints_no_error():
    if not Path("/lib32/libc.so.6").exists() or run("/lib32/libc.so.6", status=None).returncode:
        pytest.skip("this machine runs no 32-bit programs")
    assert record("sh", "-c", "/lib32/libc.so.6 2>&1").stdout == run("/lib32/libc.so.6").stdout


def test_a_static_program_passes_the_tracer_on():
    assert record("sh", "-c", f"{build('greeter', '-static')} word",
                  status=7).stdout == f"word kept {PRELOAD}\n"


def test_a_child_that_cannot_reach_the_tracer_prints_no_error():
    script = f"mount -t tmpfs none {PRELOAD.parent}; {build('greeter')} word 2>&1"
    result = with_own_mounts(f"{FLYREC} record -q sh -c '{script}'")
    assert (result.stdout, result.returncode) == ("word kept \n", 7)


def test_a_script_that_sets_asan_options_anew():
    record("sh", "-c", f"ASAN_OPTIONS=detect_leaks=0 {program('sanitized')}")
    assert launches()


@pytest.mark.parametrize("name", ["with space", "with:colon"])
def test_an_installation_whose_path_would_split_a_list(name):
    for folder in "bin", "lib", "include":
        shutil.copytree(BUILD / folder, Path(name, folder), symlinks=True)
    command = Path(name, "bin/flyrec")
    assert len(headings(run(command, "sh", "-c", SAXPY).stderr)) == 3
    run(command, "capture", "-o", "cases", SAXPY)
    assert "3 passed" in run(command, "replay", "cases").stdout
