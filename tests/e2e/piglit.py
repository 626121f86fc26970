"""piglit's OpenCL tests, as a check that tracing changes no result."""
import re
from pathlib import Path

from captures import replay
from support import FLYREC, run

ROOT = next(Path("/usr/lib").glob("*/piglit"))
TESTER = ROOT / "bin/cl-program-tester"
PROGRAMS = ROOT / "tests/cl/program"


def all_tests():
    binaries = [[path] for path in sorted(ROOT.glob("bin/cl-*")) if path != TESTER]
    sources = sorted([*PROGRAMS.rglob("*.cl"), *PROGRAMS.rglob("*.program_test")])
    return binaries + [[TESTER, path] for path in sources]


def name_of(test):
    return test[-1].name


def outcome(*words):
    # Some of them exit with 77 on their own account, so a shell reports the status.
    output = run("sh", "-c", '"$@"; echo PIGLIT: status $?', "sh", *words).stdout
    return re.findall(r"^PIGLIT: .*", output, re.M)


def assert_same_result(test):
    untraced = outcome(*test)
    assert outcome(FLYREC, "record", *test) == untraced
    assert outcome(FLYREC, "-e", "all", "-o", "live.txt", *test) == untraced


def assert_it_replays(test):
    """Returns whether it launched anything."""
    assert outcome(FLYREC, "capture", "-o", "cases", "--hash", "--nan", "--launch", 1,
                   *test) == outcome(*test)
    launched = any(Path("cases/cases").iterdir())
    assert not launched or {case["result"] for case in replay()} == {"pass"}
    return launched
