"""What the tests of OpenCL's extensions share."""
import re

import pytest

import runtimes
from support import flyrec, live, program, run

MODES = [["record", "-q"], ["record", "-q", "--values", "--sync"],
         ["record", "-q", "--hash", "--nan"], ["capture", "-q", "-o", "cases"]]


def behind_flyrec(*settings):
    """The words that go before a program to give it the stand-in for a vendor's driver."""
    return ["env", *settings, "sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"',
            program("libvendor_driver.so")]


VENDOR = behind_flyrec()
OLD_VENDOR = behind_flyrec("VENDOR_OLD_FORMS=1")


@pytest.fixture(params=[*runtimes.names(), "new_stand_in", "old_stand_in"])
def driver(request, monkeypatch):
    """The words that go before a program to run it on each runtime, and on the stand-in."""
    if request.param.endswith("stand_in"):
        return VENDOR if request.param.startswith("new") else OLD_VENDOR
    for variable, value in runtimes.environment(request.param).items():
        monkeypatch.setenv(variable, value)
    return []


def shown_unharmed(*words):
    """The live view's launches, each on a line. In every mode the program must run as untraced."""
    expected = run(*words).stdout
    for mode in MODES:
        assert flyrec(*mode, *words).stdout == expected, mode
    shown, output = live("-e", "kernel", *words)
    assert output == expected
    return launches_in(shown)


def launches_in(text):
    return [" ".join(launch.split())
            for launch in re.findall(r"^(\d+@.*?)\);", text, re.M | re.S)]
