import gc
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "probing", "exports", "browser")

import runtimes  # noqa: E402
import support  # noqa: E402
from support import POCL  # noqa: E402

# Tests keep the events of whole traces, which the garbage collector would search again and again.
gc.set_threshold(100000)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    """Gives the test a working folder, and returns the one for its arenas."""
    for name in list(os.environ):
        if name.startswith(("FLYREC_", "LD_KERNEL_")) and not name.startswith("FLYREC_TEST_"):
            monkeypatch.delenv(name)
    arenas = Path(tempfile.mkdtemp(dir="/dev/shm", prefix="flyrec-test-"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FLYREC_DIR", str(arenas))
    monkeypatch.setenv("OCL_ICD_VENDORS", POCL)
    monkeypatch.setenv("XDG_CACHE_HOME", str(runtimes.CACHE))
    monkeypatch.setenv("PYOPENCL_CTX", "0")
    yield arenas
    shutil.rmtree(arenas)


@pytest.fixture
def arenas(own_folders):
    return own_folders


@pytest.fixture(params=runtimes.names())
def runtime(request, monkeypatch):
    """Runs the test on PoCL, Oclgrind and rusticl, and on those that FLYREC_TEST_ICD names."""
    for variable, value in runtimes.environment(request.param).items():
        monkeypatch.setenv(variable, value)
    return request.param


@pytest.fixture
def double(monkeypatch):
    """Programs, and replays, find the test double as CUDA's driver."""
    if not support.CUDA.is_dir():
        pytest.skip("there is no CUDA toolkit of version 13 to build the test double with")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(support.DOUBLE.parent))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def server(own_folders):
    """A running program with the channels "a" and "b"; see serves() in logging.c."""
    def say(line):
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"

    def crash():
        print("crash", file=process.stdin, flush=True)
        assert process.wait(support.TIMEOUT) < 0

    with support.start(support.program("logging"), "serves") as process:
        assert int(process.stdout.readline()) == process.pid
        process.say, process.crash = say, crash
        yield process
        process.kill()
