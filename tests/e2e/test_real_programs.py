"""Programs that know nothing of flyrec, with launch counts that other tracers agree on."""
import pytest

import piglit
from support import assert_trace_cmd_agrees, calls, headings, launches, live, record, run, stat

DEMO = ["/usr/bin/python3", "/usr/share/doc/python-pyopencl-doc/examples/demo.py"]
ARITHMETIC = [piglit.TESTER, piglit.PROGRAMS / "execute/scalar-arithmetic-int.cl"]


def assert_all_timed():
    assert all(kernel["timed"] == kernel["launches"] for kernel in stat()["kernels"])
    assert stat()["lost"] == 0
    assert_trace_cmd_agrees()


def test_clpeak():
    record("clpeak", "--kernel-latency")
    assert (sum(launches().values()), sum(calls().values())) == (20002, 100056)
    assert_all_timed()


def test_clblast():
    record("clblast_test_xaxpy")
    assert launches() == {"Xaxpy": 132, "XaxpyFaster": 8, "XaxpyFastest": 4}
    assert sum(calls().values()) == 16248
    assert_all_timed()
    shown, _ = live("-e", "kernel", "clblast_test_xaxpy")
    assert len(headings(shown)) == 144
    assert "real_arg arg_alpha=<3.14>" in shown and "bytes" not in shown


def test_piglit_arithmetic(runtime):
    record(*ARITHMETIC)
    assert (len(launches()), sum(launches().values())) == (18, 46)
    assert_all_timed()


def test_pyopencl(runtime):
    # The second run on Oclgrind loads the kernel from PyOpenCL's cache of binaries.
    run(*DEMO)
    record(*DEMO)
    assert launches() == {"sum": 1}
    assert runtime != "pocl" or sum(calls().values()) == 78
    assert_all_timed()
    assert "    ----\n    float *res_g=<buffer #2 " in live(*DEMO)[0]


SAMPLE = [test for index, test in enumerate(piglit.all_tests())
          if test[0].name.startswith(("cl-api", "cl-custom")) or index % 40 == 0]


@pytest.mark.parametrize("test", SAMPLE, ids=piglit.name_of)
def test_piglit_sample(test):
    piglit.assert_same_result(test)
