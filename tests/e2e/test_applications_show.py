"""What doctor, leaks and stat say of healthy real applications, on PoCL."""
import json

import pytest

from support import flyrec, record, stat
from test_applications import command, only  # noqa: F401


@pytest.fixture
def runtime():
    return "pocl"


@only("PyOpenCL", "CLBlast", "OpenCV", "OpenMM")
def test_a_healthy_application_has_no_finding(application, command):  # noqa: F811
    record(*command)
    assert flyrec("doctor", "flyrec.dat").stdout.endswith("\nno layer is at fault\n")
    sites = json.loads(flyrec("leaks", "--json").stdout)["sites"]
    assert {site["state"] for site in sites} <= {"held"}
    if application.name == "OpenCV":
        namesakes, = [kernel for kernel in stat()["kernels"] if kernel["name"] == "col_filter"]
        assert [variant["launches"] for variant in namesakes["variants"]] == [2, 2, 2]
        assert "program" in {site["kind"] for site in sites}
