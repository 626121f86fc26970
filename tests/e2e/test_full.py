"""The checks that take too long for every run: ./dev test full."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import piglit
from captures import capture, disk_bytes, names, on_oclgrind, results
from support import BUILD, SOURCE, flyrec, record, run

VIEWER = """
kernelshark flyrec.dat >log 2>&1 &
for i in $(seq 60); do xwininfo -root -tree | grep -q 'Kernel Shark (' && break; sleep 1; done
sleep 3
xwininfo -root -tree >windows
import -window root screenshot.png
kill $!
"""


@pytest.mark.parametrize("composed", [True, False])
def test_kernelshark_opens_a_trace(composed):
    """Leaves build/kernelshark.png to look at."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record("-o", folder / "flyrec.dat", "clblast_test_xaxpy")
        if composed:
            (folder / "flyrec.dat").rename("run.dat")
            flyrec("import", SOURCE / "examples/tracedat/jobs.csv", "-o", "jobs.dat")
            flyrec("merge", "-o", folder / "flyrec.dat", SOURCE / "tests/stored/kernel-7.dat",
                   "run.dat", "jobs.dat", "--offset", "run.dat=0", "--offset", "jobs.dat=8s")
        folder.chmod(0o777)
        # As root, KernelShark stops at a warning.
        user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
        run(*(user if os.geteuid() == 0 else []), "xvfb-run", "-a", "-s", "-screen 0 1920x1200x24",
            "sh", "-c", VIEWER, cwd=folder, env={"HOME": name, "XDG_CACHE_HOME": name})
        assert "Kernel Shark (" in (folder / "windows").read_text()
        assert "ERROR" not in (folder / "log").read_text()
        shutil.copy(folder / "screenshot.png", BUILD / "kernelshark.png")


def test_clblast_is_captured_whole_and_runs_alike():
    capture("clblast_test_xaxpy")
    assert len(names()) == 144 and disk_bytes() < 5e6
    for name in "good", "bad":
        record("--hash", "-o", name, "clblast_test_xaxpy")
    assert flyrec("diff", "good", "bad").stdout == "no difference in 144 launches\n"


@pytest.mark.parametrize("name", ["image-read-2d.cl", "sampler.cl", "local-memory.cl",
                                  "global-offset.cl", "vector-arithmetic-float4.program_test",
                                  "pyrit-wpa-psk.cl"])
def test_piglit_replays(name):
    assert piglit.assert_it_replays([piglit.TESTER, piglit.PROGRAMS / "execute" / name])
    # Oclgrind fails that test by itself, since it does not filter linearly.
    assert name == "sampler.cl" or set(results("--ulp", 4, env=on_oclgrind())) == {"pass"}


@pytest.mark.parametrize("test", piglit.all_tests(), ids=piglit.name_of)
def test_piglit(runtime, test):
    piglit.assert_same_result(test)
    piglit.assert_it_replays(test)
