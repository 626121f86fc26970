"""The checks that take too long for every run: ./dev test full."""
import os
import shutil
import tempfile
from pathlib import Path

import pytest

import piglit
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


@pytest.mark.parametrize("test", piglit.all_tests(), ids=piglit.name_of)
def test_piglit(runtime, test):
    piglit.assert_same_result(test)
    piglit.assert_it_replays(test)
