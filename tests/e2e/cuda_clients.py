"""Real clients of CUDA's driver, as they run on the test double. tests/apps has their programs."""
from applications import DRIVERS, conda_prefix
from runtimes import CACHE
from support import DOUBLE, toolkit


def triton(monkeypatch, program=DRIVERS / "triton_kernels.py"):
    """Sets the environment and returns the command, or skips the test, as the next two do."""
    prefix = conda_prefix("triton")
    monkeypatch.setenv("TRITON_LIBCUDA_PATH", str(DOUBLE.parent))
    monkeypatch.setenv("TRITON_PTXAS_PATH", str(prefix / "bin/ptxas"))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(CACHE / "triton"))
    monkeypatch.setenv("CPATH", str(toolkit() / "include"))
    monkeypatch.setenv("PYTHONPATH", str(DRIVERS), prepend=":")
    return [prefix / "bin/python", "-B", program]


def bindings(monkeypatch):
    monkeypatch.setenv("DOUBLE_DEVICES", "2")
    return [conda_prefix("cuda-bindings") / "bin/python", DRIVERS / "bindings_kernels.py"]


def openmm(monkeypatch):
    folder = CACHE / "openmm"
    folder.mkdir(parents=True, exist_ok=True)
    monkeypatch.setenv("OPENMM_CACHE_DIR", str(folder))
    return [conda_prefix("openmm") / "bin/python", DRIVERS / "openmm_fluid.py", "CUDA"]
