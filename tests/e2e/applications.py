"""Real applications, which know nothing of flyrec. tests/apps has the programs that drive them.

Each prints results that are the same in every run on one runtime.
"""
import functools
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable

import pytest

import runtimes
from support import BUILD, SOURCE, run

DRIVERS = SOURCE / "tests/apps"
PYTHON = "/usr/bin/python3"  # Debian's, which has Debian's modules


@dataclass
class Application:
    name: str
    command: Callable[[], list]  # builds the program, if it has to be built
    environment: Callable[[], dict] = dict
    fails_untraced: dict = field(default_factory=dict)  # a runtime's name: what happens there

    def prepare(self, runtime, monkeypatch):
        """Sets the environment and returns the command, or skips the test."""
        if runtime in self.fails_untraced:
            pytest.skip(f"without flyrec, {self.name} {self.fails_untraced[runtime]}")
        for name, value in {**runtimes.for_cpp_programs(runtime), **self.environment()}.items():
            monkeypatch.setenv(name, str(value))
        return self.command()


def conda_prefix(name):
    if "FLYREC_TEST_APPS" not in os.environ:
        pytest.skip("OpenMM, SYCL and other Pythons need ./dev test apps, and micromamba")
    return Path(os.environ["FLYREC_TEST_APPS"], name)


@functools.cache
def compiled(compiler, source, *options):
    output = BUILD / "tests" / Path(source).stem
    run(compiler, DRIVERS / source, "-o", output, *options)
    return output


ALL = [
    Application("PyOpenCL", lambda: [PYTHON, DRIVERS / "pyopencl_arrays.py"]),
    Application("CLBlast", lambda: ["clblast_test_xaxpy"]),
    Application("OpenCV", lambda: [PYTHON, DRIVERS / "opencv_edges.py"],
                environment=lambda: {"OPENCV_OPENCL_DEVICE": ":CPU:"}),
    Application("ViennaCL",
                lambda: [compiled("g++", "viennacl_solver.cpp", "-w", "-g1", "-lOpenCL")],
                fails_untraced={"oclgrind": "aborts at exit on Oclgrind"}),
    Application("OpenMM",
                lambda: [conda_prefix("openmm") / "bin/python", DRIVERS / "openmm_fluid.py"],
                fails_untraced={"oclgrind": "cannot build its kernels on Oclgrind"}),
    Application("SYCL",
                lambda: [compiled(conda_prefix("sycl") / "bin/icpx", "sycl_memory.cpp", "-fsycl",
                                  "-gline-tables-only")],
                # Its library takes only a device that says it is Intel's, as PoCL can be told to.
                environment=lambda: {"LD_LIBRARY_PATH": conda_prefix("sycl") / "lib",
                                     "POCL_CPU_VENDOR_ID_OVERRIDE": 0x8086,
                                     "POCL_DRIVER_VERSION_OVERRIDE": "2023.16.7.0.21_160000"},
                fails_untraced=dict.fromkeys(runtimes.DEBIAN,
                                             "finds no device in Debian's runtimes")),
]
