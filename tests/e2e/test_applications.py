"""The matrix: each real application, on each runtime, in each of flyrec's modes.

To ask a further question of the applications, write a test that takes `command`. It runs for each
application on each runtime, unless it is marked with only(). `application` and `runtime` say which.
"""
import re
from pathlib import Path

import pytest

import applications
import runtimes
from support import BUILD, flyrec, launches, program, record, run, stat

TITLES = {"pocl": "PoCL 3.1", "pocl7": "PoCL 7.1", "oclgrind": "Oclgrind", "intel": "Intel"}


def only(*names):
    """Marks a test as one for just these applications."""
    chosen = [next(each for each in applications.ALL if each.name == name) for name in names]
    return pytest.mark.parametrize("application", chosen, ids=names)


@pytest.fixture(params=applications.ALL, ids=lambda each: each.name)
def application(request):
    return request.param


@pytest.fixture
def command(application, runtime, monkeypatch):
    return application.prepare(runtime, monkeypatch)


@pytest.fixture(scope="module")
def table():
    """Takes a cell for each (application, runtime), and leaves build/applications.md."""
    def cell(application, runtime):
        otherwise = "fails untraced" if runtime in application.fails_untraced else "not run"
        return cells.get((application.name, runtime), otherwise)

    cells = {}
    yield cells
    columns = runtimes.names()
    rows = [["application", *(TITLES.get(name, name) for name in columns)],
            ["---"] * (1 + len(columns)),
            *([each.name, *(cell(each, name) for name in columns)] for each in applications.ALL)]
    (BUILD / "applications.md").write_text("".join(f"| {' | '.join(row)} |\n" for row in rows))


def launches_shown():
    return len(re.findall(r"^\d+@[^<\n]+<", Path("live.txt").read_text(), re.M))


def launches_recorded(path):
    return sum(launches(path).values())


# flyrec's words for each mode, and how to count the launches in what it leaves.
MODES = {
    "live": (["-o", "live.txt"], launches_shown),
    "record": (["record", "-o", "plain.dat"], lambda: launches_recorded("plain.dat")),
    "--hash": (["record", "--hash", "-o", "hash.dat"], lambda: launches_recorded("hash.dat")),
    "--nan": (["record", "--nan", "-o", "nan.dat"], lambda: launches_recorded("nan.dat")),
    "capture": (["capture", "-o", "cases"], lambda: len(list(Path().glob("cases/cases/*/*.json")))),
}


def test_every_mode_gives_the_untraced_results(application, runtime, command, table, monkeypatch):
    def begin(step):
        table[application.name, runtime] = f"FAILED: {step}"

    # PyOpenCL and OpenCV cache binaries. With an empty cache of their own, the first mode sees
    # them build from source, and the others see them load. The runtimes' caches only save time.
    monkeypatch.setenv("POCL_CACHE_DIR", str(runtimes.CACHE / "pocl/kcache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("untraced").resolve()))
    begin("untraced")
    expected = run(*command, env={"OPENCL_LAYERS": str(program("liblaunch_counter.so"))}).stdout
    count = Path("launches").stat().st_size
    assert expected and count

    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("traced").resolve()))
    for mode, (words, count_launches) in MODES.items():
        begin(mode)
        assert flyrec(*words, *command).stdout == expected, mode
        assert count_launches() == count, mode

    begin("untraced, with what it cached under flyrec")
    assert run(*command).stdout == expected
    table[application.name, runtime] = f"same, {count} launches"


@only("PyOpenCL")
def test_a_nan_is_traced_to_the_kernel_that_made_it(command):
    record("--nan", *command, "nan")
    first = stat()["nan"]["first"]
    assert (first["kernel"], first["launch"]) == ("sqrt_kernel", 1)
