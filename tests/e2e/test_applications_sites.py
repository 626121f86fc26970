"""In real applications, each site is a line of the program that drives the library."""
import json
import re

import pytest

import runtimes
from support import flyrec, record
from test_applications import application, command, only  # noqa: F401

DRIVER_OF = {"PyOpenCL": "pyopencl_arrays.py", "OpenCV": "opencv_edges.py",
             "OpenMM": "openmm_fluid.py", "ViennaCL": "viennacl_solver.cpp",
             "SYCL": "sycl_memory.cpp"}


@pytest.fixture
def runtime(application, monkeypatch):  # noqa: F811
    name = "intel" if application.name == "SYCL" and "intel" in runtimes.names() else "pocl"
    for variable, value in runtimes.environment(name).items():
        monkeypatch.setenv(variable, value)
    return name


@only(*DRIVER_OF)
def test_every_launch_has_a_line_of_the_driver(application, command):  # noqa: F811
    record(*command)
    groups = json.loads(flyrec("stat", "--by", "site", "--json").stdout)["groups"]
    sites = {group["site"] for group in groups}
    assert len(sites) > 1
    files = {re.fullmatch(r".+ \((.+):\d+\)", site)[1] for site in sites}
    assert files == {DRIVER_OF[application.name]}
