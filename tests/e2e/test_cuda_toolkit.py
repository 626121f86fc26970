"""flyrec against NVIDIA's own headers, runtime and libraries. None of them starts without a GPU."""
import re
from pathlib import Path

import pytest

from support import DOUBLE, PRELOAD, SOURCE, calls, fields_of, nvcc, record, run, toolkit

pytestmark = pytest.mark.usefixtures("double")

RUNTIME = SOURCE / "tests/cuda/runtime.cu"
ROWS = re.findall(r"^CUDA\((\w+), (\w*), (\d+), (\w*),",
                  (SOURCE / "src/shared/api/cuda/functions.def").read_text(), re.M)
NVIDIAS = """
#define __CUDA_API_VERSION_INTERNAL
#define CUDA_ENABLE_DEPRECATED
#include <cudaTypedefs.h>
"""


def compile_and_run(text, *options):
    Path("check.c").write_text(text)
    run("cc", "-D_GNU_SOURCE", "-Wno-deprecated-declarations", "-I", SOURCE / "src", "-isystem",
        toolkit() / "include", *options, "check.c")
    return run("./a.out").stdout


def test_each_function_has_nvidias_parameters():
    """Both as the exported symbol, and as what cuGetProcAddress gives."""
    checks = [
        f"SAME({name}{suffix}_real *, PFN_{name}_v{since});"
        f"SAME({name}{suffix}_real, __typeof__({name}{suffix}));"
        for name, suffix, since, _ in ROWS]
    compile_and_run(
        NVIDIAS + """
        #include "inproc/tracer/cuda/api.h"
        #define SAME(a, b) _Static_assert(__builtin_types_compatible_p(a, b), #b)
        #define CALL(name, suffix, ...) SAME(CUresult(__VA_ARGS__), __typeof__(name##suffix));
        #include "shared/api/cuda/calls.def"
        int main(void) {}
        """ + "\n".join(checks), "-I", SOURCE / "include")


def test_no_version_or_twin_is_missing():
    typedefs = set(
        re.findall(r"PFN_(cu[^_]+)_v(\d+)(_pt..|)\)",
                   (toolkit() / "include/cudaTypedefs.h").read_text()))
    known = int(
        re.search(r"CUDA_KNOWN_VERSION (\d+)",
                  (SOURCE / "src/shared/api/cuda/driver.h").read_text())[1])
    for name in {row[0] for row in ROWS}:
        ours = [(int(since), twin) for row_name, _, since, twin in ROWS if row_name == name]
        theirs = sorted(
            int(version) for other, version, twin in typedefs
            if other == name and not twin and ours[0][0] <= int(version) <= known)
        assert ours == [(version, "".join(twin for other, since, twin in typedefs
                                          if other == name and int(since) == max(version, 7000)))
                        for version in theirs], name


def exported(library):
    return set(re.findall(r" T (cu[A-Z]\w+)", run("nm", "-D", library).stdout))


def test_each_exported_name_is_the_drivers():
    ours = exported(PRELOAD)
    assert len(ours) == len(ROWS) + sum(bool(twin) for *_, twin in ROWS)
    assert ours - exported(toolkit() / "lib64/stubs/libcuda.so") == set()


def test_each_struct_and_number_is_nvidias():
    header = (SOURCE / "src/shared/api/cuda/driver.h").read_text()
    facts = set(re.findall(r"\b(?:CU|CUDA_GRAPH_INSTANTIATE_FLAG)_[A-Z_0-9]+", header))
    facts |= {
        "CUDA_ERROR_" + name
        for name in re.findall(r"^CUDA_ERROR\((\w+)", (
            SOURCE / "src/shared/api/cuda/errors.def").read_text(), re.M)}
    for body, types in re.findall(r"^typedef struct \{(.*?)\} (CU[\w, ]+);$", header, re.M | re.S):
        members = [
            name for name in re.findall(r"(\w+)(?:\[\d+\])?[,;]", body)
            if not name.startswith("unused")]
        if types == "CUlaunchAttribute":
            members = [
                "id", "value.cooperative", "value.clusterDim.x", "value.clusterDim.y",
                "value.clusterDim.z", "value.programmaticEvent.event",
                "value.launchCompletionEvent.event", "value.priority"]
        for name in types.split(", "):
            facts |= {f"sizeof({name})"} | {f"offsetof({name}, {member})" for member in members}
    for enumerations in re.findall(r"^typedef (?:unsigned|int|unsigned long long) (CU[^;]+);",
                                   header, re.M):
        facts |= {f"sizeof({name})" for name in re.findall(r"\w+", enumerations)}
    main = '#include <stddef.h>\n#include <stdio.h>\nint main(void) {\n%s}' % "".join(
        f'printf("%s %ld\\n", "{fact}", (long)({fact}));\n' for fact in sorted(facts))
    assert len(facts) > 250
    assert compile_and_run('#include "shared/api/cuda/driver.h"\n' +
                           main) == compile_and_run("#include <cuda.h>\n" + main)


def assert_each_look_up_is_caught(*program):
    untraced = run(*program, env={"DOUBLE_LOG": "untraced.log"})
    assert record(*program, env={"DOUBLE_LOG": "traced.log"}).stdout == untraced.stdout
    received = Path("untraced.log").read_text().splitlines()
    assert Path("traced.log").read_text().splitlines() == received
    assert [
        f"{call['symbol']} {call['cudaVersion']} {call['flags']}"
        for call in fields_of("cuGetProcAddress")] == received
    assert calls()["cuInit"] and not fields_of("warning")
    return len(received)


@pytest.mark.parametrize("options", [[], ["-default-stream", "per-thread", "-cudart", "shared"]],
                         ids=["static", "shared"])
def test_the_runtimes_look_ups(options):
    nvcc(*options, "-Xlinker", f"-rpath={toolkit()}/lib64", RUNTIME)
    count = assert_each_look_up_is_caught("./a.out")
    assert count == 440 if "release 13.0" in nvcc("--version").stdout else count > 440
    # The double has one answer for all that it lacks, and flyrec has a wrapper for each row.
    answers = {
        entry["symbol"]: end["pfn"][0]
        for entry, end in zip(fields_of("cuGetProcAddress"), fields_of("cuGetProcAddress_exit"))}
    wrapped = {row[0] for row in ROWS} & set(answers)
    assert len({answers[name] for name in wrapped}) == len(wrapped) > 100
    if options:
        return
    # With the toolkit's stub, it falls back on dlsym.
    Path("libcuda.so.1").symlink_to(toolkit() / "lib64/stubs/libcuda.so")
    stub = {"LD_LIBRARY_PATH": "."}
    result = record("./a.out", env=stub)
    assert result.stdout == run(
        "./a.out", env=stub).stdout and "cudaMalloc(&x, sizeof host): 34" in result.stdout
    assert "could not start CUDA: CUDA_ERROR_STUB_LIBRARY" in result.stderr
    assert set(calls()) - {"cuGetProcAddress"}


def test_dlsym_gives_a_wrapper_for_each_traced_name_and_no_other():
    stub = toolkit() / "lib64/stubs/libcuda.so"
    Path("main.c").write_text("""
        #define _GNU_SOURCE
        #include <dlfcn.h>
        #include <stdio.h>
        #include <string.h>
        int main(int argc, char **argv) {
            void *driver = dlopen(argv[1], RTLD_NOW);
            Dl_info found;
            for (int i = 2; i < argc; i++)
                if (!dladdr(dlsym(driver, argv[i]), &found) || strcmp(found.dli_fname, argv[1]))
                    puts(argv[i]);
        }""")
    run("cc", "main.c", "-ldl")
    assert set(record("./a.out", stub, *exported(stub)).stdout.split()) == exported(PRELOAD)


@pytest.mark.parametrize("library, function", [("cublas", "cublasCreate_v2"),
                                               ("cusparse", "cusparseCreate"),
                                               ("cudnn", "cudnnCreate"), ("cufft", "cufftCreate")])
def test_a_librarys_look_ups(library, function, monkeypatch):
    path = toolkit() / f"lib64/lib{library}.so"
    if not path.exists():
        pytest.skip(f"the toolkit has no {path.name}")
    Path("main.c").write_text("""
        #include <dlfcn.h>
        #include <stdio.h>
        int main(int argc, char **argv) {
            void *handle;
            printf("%d\\n", ((int (*)(void *))dlsym(dlopen(argv[1], RTLD_NOW), argv[2]))(&handle));
        }""")
    run("cc", "main.c", "-ldl")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{DOUBLE.parent}:{path.parent}")
    if library == "cufft":  # it uses dlsym alone
        assert record("./a.out", path, function).stdout == run("./a.out", path, function).stdout
    else:
        assert assert_each_look_up_is_caught("./a.out", path, function) >= 440
