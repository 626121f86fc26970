"""The stacks that the program records, and which of their frames is the user's."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from applications import DRIVERS, PYTHON, conda_prefix
from support import flyrec, only_message, program, record, run

TREES = DRIVERS / "call_trees.py"
VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14"]


@pytest.fixture(params=["debian", *VERSIONS])
def python(request):
    if request.param == "debian":
        return PYTHON
    return conda_prefix(f"python{request.param}") / "bin/python"


def buffers(*options):
    """The buffers that were never released, by their size."""
    leaks = json.loads(flyrec("leaks", "--json", *options, status=None).stdout)["leaks"]
    return {leak["bytes"]: leak for leak in leaks if leak["kind"] == "buffer"}


def python_frames(buffer):
    return [[frame["function"], frame["file"], frame["line"]]
            for frame in buffer["frames"] if frame["module"] is None]


def functions(buffer):
    return [frame["function"] for frame in buffer["frames"]]


def assert_equal_to_traceback(printed, least):
    expected, found = dict(map(json.loads, printed.splitlines())), buffers()
    assert len(expected) >= least
    for size, stack in expected.items():
        # JSON has no way to write a byte that is not UTF-8.
        stack = [[name, re.sub("[\udc80-\udcff]", "\ufffd", file), line]
                 for name, file, line in stack]
        assert python_frames(found[size]) == stack[:1024]
        assert found[size]["site"] == f"{stack[0][0]} ({Path(stack[0][1]).name}:{stack[0][2]})"


@pytest.mark.parametrize("words, least", [
    (["trees", 1], 60), (["trees", 2], 60), (["hot"], 6), (["deep", 900], 2), (["deep", 1500], 2),
    (["reused", 150], 150), (["paths"], 9), (["forked"], 5), (["shutdown"], 2)],
    ids=lambda value: "".join(map(str, value)) if isinstance(value, list) else "")
def test_frames_equal_pythons_own(python, words, least):
    assert_equal_to_traceback(record("--stacks", python, "-B", TREES, *words).stdout, least)


def test_python_and_native_frames_are_in_their_true_order(python):
    Path("helper.c").write_text("void call_back(void (*then)(void)) { then(); }\n")
    run("gcc", "-g", "-shared", "-o", "libhelper.so", "helper.c")
    Path("main.py").write_text(
        "import ctypes, call_trees\n"
        "def native(then): ctypes.CDLL('./libhelper.so').call_back(ctypes.CFUNCTYPE(None)(then))\n"
        "def inner(): call_trees.through_c(call_trees.allocate)\n"
        "def outer(): native(inner)\n"
        "native(outer)\n")
    record("--stacks", python, "-B", "main.py", env={"PYTHONPATH": str(DRIVERS)})
    assert [frame["function"] for frame in buffers()[1]["frames"]
            if frame["module"] is None or "libhelper" in frame["module"]] == [
        "allocate", "<lambda>", "through_c", "inner", "call_back", "native", "outer", "call_back",
        "native", "<module>"]


def test_an_embedded_python_that_is_loaded_late(python):
    ask = "import sysconfig; print(*sysconfig.get_config_vars('LIBDIR', 'VERSION'))"
    folder, version = run(python, "-c", ask).stdout.split()
    printed = record("--stacks", program("stacks"), "embeds", env={
        "LIBPYTHON": f"{folder}/libpython{version}.so.1.0", "PYTHONPATH": str(DRIVERS),
        "PYTHONHOME": str(Path(python).parents[1]), "PYTHONDONTWRITEBYTECODE": "1",
        "SCRIPT": "import call_trees; next(call_trees.sizes); call_trees.allocate()"}).stdout
    assert_equal_to_traceback(printed.splitlines()[1], 1)
    found = buffers()
    assert functions(found[2])[-4:] == ["allocate", "<module>", "embeds", "main"]
    assert functions(found[1]) == functions(found[1000]) == ["allocate", "embeds", "main"]


def assert_native_frames_and_one_line(result, version):
    assert re.fullmatch(rf"flyrec: call sites have no Python frames: this is Python {version}, .*",
                        only_message(result))
    buffer = buffers()[1]
    assert not python_frames(buffer) and "libffi" in buffer["module"]


def test_an_unknown_version_gives_native_frames_and_one_line():
    version = run(PYTHON, "-V").stdout.split()[1].encode()
    later = re.sub(rb"\.\d+\.", b".99.", version)
    Path("python3").write_bytes(
        Path(PYTHON).read_bytes().replace(b"\0%s\0" % version, b"\0%s\0" % later))
    Path("python3").chmod(0o755)
    result = record("./python3", "-B", TREES, "deep", 3, env={"PYTHONHOME": "/usr"})
    assert_native_frames_and_one_line(result, re.escape(later.decode()))


def test_a_free_threaded_build_gives_native_frames_and_one_line():
    result = record(conda_prefix("python-free-threaded") / "bin/python", "-B", TREES, "deep", 3)
    assert_native_frames_and_one_line(result, r"3\.14\.\d+ \(free-threaded\)")


@pytest.mark.parametrize("policy", ["wait", "overwrite"])
def test_new_sites_without_end_take_bounded_memory(policy):
    result = record("--stacks", "--on-full", policy, "--buffer-size", "64K", PYTHON, "-B", TREES,
                    "endless", 40000)
    middle, end, last = result.stdout.splitlines()
    assert int(end) - int(middle) < 6000  # KiB; to keep every site would take 15,000 more
    assert_equal_to_traceback(last, 1)


def test_sites_come_back_from_the_readers_temporary_file():
    write("many.py", "import call_trees\n"
          "def first(): call_trees.allocate()\n"
          "first()\n"
          "for i in range(25000):\n"
          "    exec(compile('call_trees.opencl.clFinish(None)', f'{i}.py', 'exec'))\n"
          "def last(): call_trees.allocate()\n"
          "last()\n")
    record(PYTHON, "-B", "many.py", env={"PYTHONPATH": str(DRIVERS)})
    found = buffers("--stacks")
    assert [[frame[::2] for frame in python_frames(found[size])[1:]] for size in (1, 2)] == [
        [["first", 2], ["<module>", 3]], [["last", 6], ["<module>", 7]]]
    assert found[1]["frames"][0] == found[2]["frames"][0] and found[1]["frames"][0]["address"]


def assert_stacks_as_printed(printed, least):
    found = buffers()
    assert len(printed.splitlines()) >= least
    for size, *names in map(str.split, printed.splitlines()):
        assert functions(found[int(size)])[:len(names)] == names
    return found


@pytest.mark.parametrize("seed", [1, 2])
def test_random_native_stacks_are_told_apart(seed):
    found = assert_stacks_as_printed(record(program("stacks"), "trees", seed).stdout, 1500)
    assert {tuple(functions(buffer)[-2:]) for buffer in found.values()} == {("trees", "main")}


def test_small_stacks_signal_handlers_and_coroutines():
    assert_stacks_as_printed(record(program("stacks"), "strange").stdout, 4)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.fixture
def project():
    """A script that calls a helper, which calls an installed package, which generates code."""
    packages = "venv/lib/python3.11/site-packages"
    write(f"{packages}/tensors/__init__.py",
          "import call_trees\n"
          "exec(compile('def made(): call_trees.allocate()', '<generated>', 'exec'))\n"
          "def zeros(): made()\n")
    shutil.copy(TREES, packages)
    write("lib/helper.py", "import tensors\ndef make(): tensors.zeros()\n")
    write("train.py", "import helper\nhelper.make()\n")
    return {"PYTHONPATH": f"{os.getcwd()}/{packages}:{os.getcwd()}/lib"}


@pytest.mark.parametrize("own, site", [
    (None, "make (helper.py:2)"), (".", "make (helper.py:2)"),
    ("train.py", "<module> (train.py:2)"),
    ("!./lib/", "<module> (train.py:2)"), ("tensors", "zeros (__init__.py:3)"),
    ("*/site-packages/ten*,!tensors", "make (helper.py:2)"), ("absent", "make (helper.py:2)")])
def test_the_user_says_which_paths_are_theirs(project, own, site):
    record(*(["--own", own] if own else []), PYTHON, "-B", "train.py", env=project)
    assert buffers()[1]["site"] == site
    if not own:
        assert functions(buffers()[1]) == ["make", "<module>"]


def test_typed_code_is_the_users_and_an_entry_script_is_not(project):
    record(PYTHON, "-B", "-c", "import tensors\ndef f(): tensors.zeros()\nf()", env=project)
    assert buffers()[1]["site"] == "f (<string>:2)"
    write("venv/bin/tool", "import call_trees\ncall_trees.allocate()\n")
    record(PYTHON, "-B", "venv/bin/tool", env=project)
    assert buffers()[1]["site"] == "<module> (tool:2)"
    os.symlink(PYTHON, "venv/bin/python3")
    assert buffers()[1]["site"].startswith("allocate (call_trees.py:")


@pytest.mark.parametrize("options", ["-g -O0", "-g -O2", "-g -O2 -gsplit-dwarf", "-O0"])
def test_the_site_in_cpp_is_past_the_headers(options):
    write("include/CL/binding.hpp",
          "#define CL_TARGET_OPENCL_VERSION 120\n#include <CL/cl.h>\n"
          "namespace cl {\n"
          "template <class F> void *apply(F f) { void *volatile made = f(); return made; }\n"
          "inline void *buffer(size_t size) {\n"
          "    cl_context context = clCreateContextFromType(0, CL_DEVICE_TYPE_ALL, 0, 0, 0);\n"
          "    return apply([&] { return clCreateBuffer(context, 0, size, 0, 0); });\n}\n}\n")
    write("app.cpp",
          "#include <CL/binding.hpp>\n"
          "namespace app { void *make() { void *volatile made = cl::buffer(1); return made; } }\n"
          "int main() {\n    return !app::make() ||\n"
          "        !cl::apply([] { void *volatile made = cl::buffer(2); return made; });\n}\n")
    run("g++", *options.split(), "-Iinclude", "app.cpp", "-o", "app", "-lOpenCL")
    record("./app")
    found = buffers()
    if "-g" in options:
        assert [(found[size]["site"], functions(found[size])) for size in (1, 2)] == [
            ("make (app.cpp:2)", ["make", "main"]),
            ("main::<lambda> (app.cpp:5)", ["main::<lambda>", "main"])]
    else:
        assert re.fullmatch(r"app::make\(\) \(app\+0x\w+\)", found[1]["site"])


def build_library(name, *options, line=2):
    write(f"{name}.c",
          "void *clCreateBuffer(void *, long, long, void *, void *);" + "\n" * (line - 1) +
          f"static void *{name}(void *context, long size)"
          " { return clCreateBuffer(context, 0, size, 0, 0); }\n"
          f"void *allocate(void *context, long size) {{ return {name}(context, size); }}\n")
    run("gcc", "-g", "-shared", "-fPIC", *options, f"{name}.c", "-o", f"{name}.so", "-lOpenCL")


def load(paths):
    return record(program("stacks"), "libraries", env={"LIBRARIES": paths}).stdout.split()


def test_libraries_that_are_loaded_in_turn_by_relative_paths():
    build_library("first")
    build_library("other")
    addresses = load("./first.so ./other.so")
    assert addresses[0] == addresses[1]
    assert [buffers()[size]["site"] for size in (1, 2)] == [
        "first (first.c:2)", "other (other.c:2)"]
    assert buffers()[1]["module"] == f"{os.getcwd()}/first.so"


def test_a_module_without_a_build_id_is_known_by_its_time():
    build_library("first", "-Wl,--build-id=none")
    load("./first.so")
    assert buffers()[1]["site"] == "first (first.c:2)"
    build_library("first", "-Wl,--build-id=none", line=5)
    assert buffers()[1]["frames"][0]["function"] != "first"
    assert "first.so has been built again" in flyrec("leaks", status=None).stderr


def test_a_child_that_was_forked_while_the_loader_was_locked():
    record(program("stacks"), "forks_in_loader")
    assert "forks_in_loader" in functions(buffers()[1])
