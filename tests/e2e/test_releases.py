"""A program that brings the libflyrec.so.1 of another release runs, and is recorded."""
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import (BUILD, FLYREC, LIBRARY, PRELOAD, SAXPY, SOURCE, calls, flyrec, info, launches,
                     messages, record, recover_last, run)

ENTRIES = re.findall(r"^ENTRY\((\w+)\)",
                     (SOURCE / "src/inproc/recorder/entries.def").read_text(), re.M)
ADDED_FUNCTION = """
#include <flyrec/flyrec.h>
int flyrec_added(flyrec_channel *channel) { return flyrec_channel_level(channel) + 39; }
"""
PLUGIN = """
#include <CL/cl.h>
#include <flyrec/flyrec.h>
#include <stdio.h>

int flyrec_added(flyrec_channel *channel);
static FLYREC_DEFINE_CHANNEL(fixed, "fixed", FLYREC_INFO_LEVEL, 0, 0);

int work(flyrec_channel *opened)
{
    cl_uint platforms = 0;

    flyrec_log(fixed, 1, "before %d", 1);
    clGetPlatformIDs(0, NULL, &platforms);
    flyrec_log(opened, 1, "platforms %u", platforms);
#ifdef NEWER
    printf("%d\\n", flyrec_added(opened));
#else
    printf("%d\\n", flyrec_channel_level(opened) + 39);
#endif
    return fflush(stdout);
}
"""
MAIN = """
#include <flyrec/flyrec.h>
int work(flyrec_channel *opened);
int main(void) { return work(flyrec_channel_open("opened", NULL)); }
"""
HOST = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
library.flyrec_channel_open.restype = ctypes.c_void_p
channel = ctypes.c_void_p(library.flyrec_channel_open(b"opened", None))
sys.exit(ctypes.CDLL("./libplugin.so", int(sys.argv[2])).work(channel))
"""


class Release:
    """The present recorder, with other versions of symbols and an arena that ours cannot share."""

    def __init__(self, folder, objects, is_newer):
        self.is_newer, self.objects = is_newer, objects
        self.script = folder / "exports.map"
        self.library = folder / "libflyrec.so.1"
        folder.mkdir()
        self.script.write_text((SOURCE / "src/inproc/recorder/exports.map").read_text() + (
            "FLYREC_1.99 { global: flyrec_added; };" if is_newer else "FLYREC_PRIVATE_1 {};"))
        self.link(self.library)

    def link(self, path):
        # Release 0.1.0 exports its functions as they are, and does not look for a tracer.
        parts = ([self.objects / "added.o", self.objects / "forwarding.o"] if self.is_newer else
                 [f"-Wl,--defsym=flyrec_{name}=flyrec_own_{name}" for name in ENTRIES])
        run("cc", "-shared", "-o", path, *self.objects.glob("common/*.o"), *parts, "-lsupc++",
            f"-Wl,-soname,{path.name},-Bsymbolic,-z,now,-z,nodelete,--version-script={self.script}")

    def build_plugin(self, library, *options):
        Path("plugin.c").write_text(PLUGIN)
        run("cc", "-shared", "-fPIC", "-DCL_TARGET_OPENCL_VERSION=300", f"-I{SOURCE}/include",
            *["-DNEWER"] * self.is_newer, "plugin.c", "-o", "libplugin.so", library, "-lOpenCL",
            *options)

    def build_program(self, *options):
        self.build_plugin(self.library, *options)
        Path("main.c").write_text(MAIN)
        run("cc", f"-I{SOURCE}/include", "main.c", "-o", "app", "./libplugin.so", self.library,
            *options)


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for name in "shared/arena", "common":
        (folder / name).mkdir(parents=True)
    header, count = re.subn(r"(#define ARENA_VERSION) \d+", r"\1 99",
                            (SOURCE / "src/shared/arena/arena.h").read_text())
    assert count == 1
    (folder / "shared/arena/arena.h").write_text(header)
    (folder / "added.c").write_text(ADDED_FUNCTION)
    compiler = ["cc", "-c", "-fPIC", "-fvisibility=hidden", "-D_GNU_SOURCE", '-DFLYREC_VERSION="9"',
                f"-I{folder}", f"-I{SOURCE}/src", f"-I{SOURCE}/include", f"-I{BUILD}/src"]
    renamed = [*compiler, "-include", "inproc/recorder/symbol_prefix.h"]
    for name in "shared", "inproc/recorder":
        for source in (SOURCE / "src" / name).rglob("*.c"):
            if "code" in source.parent.parts[-2:]:
                continue
            target = ("forwarding" if source.stem == "forwarding" else
                      "common/" + "-".join(source.relative_to(SOURCE).parts))
            run(*renamed, source, "-o", folder / f"{target}.o")
    run(*compiler, "-fvisibility=default", "added.c", cwd=folder)
    return {name: Release(folder / name, folder, name == "newer") for name in ("older", "newer")}


@pytest.fixture(params=["older", "newer"])
def release(request, releases):
    return releases[request.param]


def by_launcher(*words, **options):
    return record(*words, **options)


def by_flyrec_env(*words, **options):
    result = run("sh", "-c", f'exec env $({FLYREC} env) "$@"', "sh", *words, **options)
    recover_last()
    return result


def by_hand(*words, **options):
    result = run("sh", "-c", f'LD_PRELOAD="{PRELOAD} $LD_PRELOAD" exec "$@"', "sh", *words,
                 **options)
    recover_last()
    return result


@pytest.fixture(params=[by_launcher, by_flyrec_env, by_hand])
def traced(request):
    return request.param


def assert_recorded(result):
    assert result.stdout == "42\n"
    assert messages("fixed") == ["before 1"] and messages("opened") == ["platforms 1"]
    assert calls()["clGetPlatformIDs"] == 1 and len(info()["processes"]) == 1


def test_the_tracer_stands_in_for_every_function_of_the_library():
    def exported(library):
        return {name.split("@")[0]
                for name in run("nm", "-D", "--defined-only", "-j", library).stdout.split()}

    public = {name for name in exported(LIBRARY) if name.startswith("flyrec_")}
    assert public == {f"flyrec_{name}" for name in ENTRIES}
    assert public | {f"flyrec_tracer_{name}" for name in ENTRIES} <= exported(PRELOAD)


@pytest.mark.parametrize("way", ["RPATH", "RUNPATH", "LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_a_linked_program(release, traced, way):
    folder = release.library.parent
    release.build_program(*{"RPATH": [f"-Wl,--disable-new-dtags,-rpath,{folder}"],
                            "RUNPATH": [f"-Wl,--enable-new-dtags,-rpath,{folder}"]}.get(way, []))
    env = {"LD_LIBRARY_PATH": {way: str(folder)},
           "LD_PRELOAD": {way: str(release.library), "ASAN_OPTIONS": "verify_asan_link_order=0"}}
    assert_recorded(traced("./app", env=env.get(way)))


@pytest.mark.parametrize("name", ["libflyrec.so.1", "libflyrec-0a1b2c3d.so.1"])
def test_ctypes_and_a_wheel_with_a_copy_of_its_own(release, traced, name):
    copy = Path(name).resolve()
    release.link(copy)
    release.build_plugin(copy, "-Wl,-rpath,$ORIGIN")
    assert_recorded(traced(sys.executable, "-c", HOST, copy, os.RTLD_LOCAL))


def test_a_linked_host_whose_plugin_binds_past_the_tracer(release):
    release.build_plugin(release.library)
    run("cc", f"-I{SOURCE}/include", "-xc", "-", "-xnone", "-o", "app", release.library,
        f"-Wl,-rpath,{release.library.parent}", input="""
#include <dlfcn.h>
#include <flyrec/flyrec.h>
int main(void)
{
    int (*work)(void *) = dlsym(dlopen("./libplugin.so", RTLD_NOW | RTLD_DEEPBIND), "work");

    return work(flyrec_channel_open("opened", NULL));
}
""")
    assert_recorded(record("./app"))


def test_ctypes_and_a_plugin_that_binds_past_the_tracer(release):
    release.build_plugin(release.library)
    assert_recorded(record(sys.executable, "-c", HOST, release.library, os.RTLD_DEEPBIND))


def test_a_script_that_preloads_its_library_ahead_of_the_tracer(releases):
    release = releases["newer"]
    release.build_program(f"-Wl,-rpath,{release.library.parent}")
    assert_recorded(record("sh", "-c", f'LD_PRELOAD="{release.library} $LD_PRELOAD" exec ./app'))


def test_two_recorders_in_a_process_keep_to_their_own_rings():
    """As a layer the tracer comes too late to stand in for the library."""
    Path("app.c").write_text("""
#include <CL/cl.h>
#include <flyrec/flyrec.h>
int main(void)
{
    flyrec_channel *channel = flyrec_channel_open("both", NULL);
    cl_uint count;

    flyrec_log(channel, 1, "first");
    clGetPlatformIDs(0, NULL, &count);
    clGetDeviceIDs(NULL, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    flyrec_log(channel, 1, "second");
    clUnloadPlatformCompiler(NULL);
    clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    flyrec_log(channel, 1, "third");
}
""")
    run("cc", "-DCL_TARGET_OPENCL_VERSION=300", f"-I{SOURCE}/include", "app.c", "-o", "app",
        LIBRARY, "-lOpenCL", f"-Wl,-rpath,{LIBRARY.parent}")
    record("env", "-u", "LD_PRELOAD", "./app")
    assert messages("both") == ["first", "second", "third"]
    assert calls()["clCreateContextFromType"] == 1 and info()["damaged_pages"] == 0


def test_a_library_that_records_and_forks_in_its_constructor():
    """That is before the tracer's own constructor."""
    Path("early.c").write_text("""
#include <flyrec/flyrec.h>
#include <sys/wait.h>
#include <unistd.h>
static FLYREC_DEFINE_CHANNEL(early, "early", FLYREC_INFO_LEVEL, 0, 0);
static __attribute__((constructor)) void start(void)
{
    flyrec_log(early, 1, "before");
    if (fork() == 0) {
        flyrec_log(early, 1, "child");
        _exit(0);
    }
    wait(NULL);
    flyrec_log(early, 1, "after");
}
""")
    run("cc", "-shared", "-fPIC", f"-I{SOURCE}/include", "early.c", "-o", "libearly.so", LIBRARY,
        f"-Wl,-rpath,{LIBRARY.parent}")
    run("cc", "-xc", "-", "-xnone", "-o", "app", "-Wl,--no-as-needed", "./libearly.so",
        input="int main(void) { return 0; }")
    record("./app")
    assert messages("early") == ["before", "child", "after"]


def test_the_tracer_of_another_installation_makes_way():
    other = Path(shutil.copy(PRELOAD, ".")).resolve()
    env = {"LD_PRELOAD": f"libm.so.6 {other}", "OPENCL_LAYERS": str(other),
           "NVTX_INJECTION64_PATH": str(other), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    printed = flyrec("env", env=env).stdout
    assert f"LD_PRELOAD={PRELOAD}:libm.so.6\n" in printed and str(other) not in printed
    record(SAXPY, env=env)
    assert launches() == {"saxpy": 3}
