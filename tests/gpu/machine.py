"""What the steps find on a machine: flyrec, the driver, compilers and frameworks."""
import functools
import os
import re
import shutil
import subprocess
import sys
import threading
from pathlib import Path

from harness import Failed, Skipped

TESTS = Path(__file__).resolve().parents[1]
WORK = TESTS / "gpu/work"
PROGRAMS = TESTS / "cuda/programs"
POCL = Path("/etc/OpenCL/vendors/pocl.icd")

PRINT_MAPS = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(open('/proc/self/maps').read())"
HAS_MODULE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


def path_of_library(name):
    """The file that the dynamic linker gives for that name, or None."""
    maps = subprocess.run([sys.executable, "-c", PRINT_MAPS, name], capture_output=True, text=True)
    found = re.search(rf"/.*/{re.escape(name.split('.so')[0])}\.so.*", maps.stdout)
    return found and found[0]


class Machine:
    """With `double`, the folder of the test double, it is a rehearsal.

    PyTorch and JAX then run on the CPU, Triton on the double and OpenCL on PoCL.
    """

    def __init__(self, flyrec, scratch, double=None):
        self.flyrec, self.build = flyrec, flyrec.parents[1]
        self.is_rehearsal = bool(double)
        self.description = "rehearsed without a GPU" if double else "on a GPU"
        self.programs, self.lock = scratch / "programs", threading.Lock()
        self.programs.mkdir()

        # An autotuner's choice under flyrec should not outlive this run.
        for name in "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "CUPY_CACHE_DIR":
            os.environ[name] = str(scratch / "cache" / name)
        os.environ.setdefault("XDG_CACHE_HOME", str(scratch / "cache"))
        os.environ.update(PYTHONDONTWRITEBYTECODE="1", PYTHONUNBUFFERED="1",
                          TORCHINDUCTOR_COMPILE_THREADS="1", NCCL_SOCKET_IFNAME="lo",
                          GLOO_SOCKET_IFNAME="lo")
        add_to_path("PATH", "/usr/local/cuda/bin", first=False)
        add_to_path("PYTHONPATH", TESTS / "apps")
        if double:
            add_to_path("LD_LIBRARY_PATH", double)
            os.environ.update(FLYREC_TEST_REHEARSAL="1", TRITON_LIBCUDA_PATH=str(double),
                              OMP_NUM_THREADS="1")

    def need_gpu(self, subject):
        if self.is_rehearsal:
            raise Skipped(f"{subject}, for want of a GPU")

    def python_with(self, module):
        """A rehearsal takes the environments that ./dev test apps installs."""
        python = Path(sys.executable)
        if self.is_rehearsal:
            name = {"torch": "pytorch", "triton": "triton", "jax": "jax"}.get(module)
            if not name:
                self.need_gpu(module)
            folder = os.environ.get("FLYREC_TEST_APPS", TESTS.parent / "build/runtimes")
            python = Path(folder, name, "bin/python")
        if not python.exists() or subprocess.run([python, "-c", HAS_MODULE, module]).returncode:
            raise Skipped(f"{module}, which {python} lacks")
        return python

    def torch(self, *words):
        return [self.python_with("torch"), WORK / "torch_work.py", *words]

    @functools.cached_property
    def include(self):
        if not shutil.which("nvcc"):
            raise Failed("there is no nvcc")
        plan = subprocess.run(["nvcc", "--dryrun", "-c", "-x", "cu", "/dev/null"],
                              capture_output=True, text=True).stderr
        return Path(re.search(r'INCLUDES="-I([^"]+)"', plan)[1])

    def nvcc(self, step, *words):
        step.run("nvcc", "-arch=sm_90" if self.is_rehearsal else "-arch=native", *words)

    def image(self, step, name, *options):
        """tests/cuda/NAME.cu as a fatbin beside the programs. Returns what picks it."""
        if not (self.programs / f"{name}.fatbin").exists():
            self.nvcc(step, "-fatbin", *options, "-o", self.programs / f"{name}.fatbin",
                      TESTS / f"cuda/{name}.cu")
        return {"IMAGE": f"{name}.fatbin"}

    def program(self, step, name, sources=None):
        """One of the double's test programs. A toolkit may lack stubs, so it links the driver."""
        path = self.programs / name
        with self.lock:
            if not path.exists():
                include, driver = self.include, path_of_library("libcuda.so.1")
                if not driver:
                    raise Failed("libcuda.so.1 does not load")
                self.image(step, "kernels")
                step.run("cc", "-g", "-D_GNU_SOURCE", "-w", "-pthread", "-I", include, "-o", path,
                         *(sources or [PROGRAMS / f"{name}.c"]), PROGRAMS / "cuda_scenario.c",
                         TESTS / "programs/main.c", driver)
        return path

    def opencl(self, step):
        """The variables that select the OpenCL runtime, with the loader that has travelled."""
        icd = step.folder / "nvidia.icd"
        if self.is_rehearsal and POCL.exists():
            icd = POCL
        elif not self.is_rehearsal and path_of_library("libnvidia-opencl.so.1"):
            icd.write_text("libnvidia-opencl.so.1\n")
        else:
            raise Skipped("OpenCL, for want of " +
                          ("PoCL" if self.is_rehearsal else "libnvidia-opencl.so.1"))
        folders = [str(self.build / "lib/opencl"), os.environ.get("LD_LIBRARY_PATH")]
        return {"OCL_ICD_VENDORS": str(icd), "LD_LIBRARY_PATH": ":".join(filter(None, folders))}


def add_to_path(name, folder, first=True):
    folders = [str(folder), os.environ.get(name)]
    os.environ[name] = ":".join(filter(None, folders if first else reversed(folders)))
