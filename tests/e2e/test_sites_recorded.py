"""The sites of kernels that are recorded first and run later, and of those behind nvcc's code."""
import re
import shutil

import pytest

from captures import capture, manifest
from exports import column, export, query
from extensions import VENDOR
from support import CUDA, DOUBLE, SOURCE, fields_of, nvcc, program, record, run

GRAPHS = CUDA / "cuda_graph_sites"
SIMPLE = {"IMAGE": "debug.fatbin"}


def exported(sql, *options):
    export("out.sqlite", *options)
    return [tuple(row.values()) for row in query(sql)]


def lines_of_saxpy():
    """Each launch's argument is the line that put it into its graph."""
    launches = exported("SELECT site, arguments ->> 'a' FROM launches ORDER BY launch")
    assert all(site.endswith(f" (cuda_graph_sites.c:{line})") for site, line in launches), launches
    assert {site.split()[0] for site in column(
        "SELECT site FROM events WHERE kind = 'command' AND name = 'graph'")} == {"run_graph"}
    return [int(line) for _, line in launches]


@pytest.mark.parametrize("scenario, count", [("captured", 3), ("per_thread", 1), ("nested", 7)])
def test_a_kernel_of_a_graph(double, scenario, count):
    record(GRAPHS, scenario, env=SIMPLE)
    assert len(set(lines_of_saxpy())) == count


def test_new_parameters_keep_the_site_and_a_new_graph_brings_its_own(double):
    record(GRAPHS, "updated", env=SIMPLE)
    first, changed, replaced = lines_of_saxpy()
    assert first == changed == replaced + 1


def test_a_kernel_whose_recording_was_not_selected(double):
    record("-e", "kernel", "--launch", 1, "--hash", GRAPHS, "captured", env=SIMPLE)
    assert len(lines_of_saxpy()) == 1


def test_a_graphs_sites_outlast_their_thread_and_the_rings(double):
    record("--on-full", "overwrite", "--buffer-size", "64K", GRAPHS, "long_lived", env=SIMPLE)
    assert len(set(lines_of_saxpy())) == 3
    assert len({site["site"] for site in fields_of("site")}) < 2 ** 14, "none was forgotten"


@pytest.mark.parametrize("driver, scenario, caller, count", [
    ([], "chain", "add_launch", 4), (VENDOR, "new_size", "add_mutable_launch", 2),
    (VENDOR, "remapped", "add_launch", 1)], ids=["chain", "updated", "remapped"])
def test_a_kernel_of_a_command_buffer(driver, scenario, caller, count):
    record("-e", "kernel", *driver, program("batches"), scenario)
    assert exported("SELECT function FROM launches JOIN frames USING (stack_id) WHERE depth < 2"
                    " ORDER BY launch, depth") == [("try_launch",), (caller,)] * count
    assert {site.split()[0] for site in column(
        "SELECT site FROM events WHERE kind = 'command'")} == {"try_enqueue"}


def test_a_case_of_a_command_buffer():
    capture(program("batches"), "chain")
    cases = [manifest(f"{number}@add") for number in (1, 2, 3)]
    assert all(case["site"].startswith("try_launch (batches.c:") for case in cases)
    assert cases[0]["frames"] == cases[2]["frames"] != cases[1]["frames"]


@pytest.fixture(scope="module")
def host_code(tmp_path_factory):
    """What nvcc gives to the host's compiler."""
    if not CUDA.is_dir():
        pytest.skip("there is no CUDA toolkit of version 13")
    path = tmp_path_factory.mktemp("nvcc") / "chevrons.ii"
    nvcc("-cuda", "-o", path, SOURCE / "tests/cuda/chevrons.cu")
    return path


@pytest.mark.parametrize("options", ["-g -O0", "-g -O2", "-O0", "-O2"])
def test_the_site_is_the_line_with_the_chevrons(double, host_code, options):
    run("g++", *options.split(), host_code, CUDA / "libthin_runtime.a", DOUBLE)
    shutil.copy(CUDA / "kernels.fatbin", ".")
    record("./a.out")
    launches = exported("SELECT site, work_items FROM launches ORDER BY launch")
    assert [re.match(r"\w+", site)[0] for site, _ in launches] == ["launch_each"] * 8 + ["ordinary"]
    if "-g" in options:
        assert all(site.endswith(f" (chevrons.cu:{line})") for site, line in launches), launches
    else:
        assert launches[-1][0].startswith("ordinary(float*, int) (a.out+0x")
