"""piglit's OpenCL tests, as a check that tracing changes no result.

As a program, `piglit.py RUNTIME [GLOB]` runs all of them, or those whose names match, untraced and
live, and prints each difference and the counts. RUNTIME is one of the names in runtimes.py.
"""
import fnmatch
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import runtimes
from captures import replay
from support import FLYREC, TIMEOUT

ROOT = next(Path("/usr/lib").glob("*/piglit"))
TESTER = ROOT / "bin/cl-program-tester"
PROGRAMS = ROOT / "tests/cl/program"


def all_tests():
    binaries = [[path] for path in sorted(ROOT.glob("bin/cl-*")) if path != TESTER]
    sources = sorted([*PROGRAMS.rglob("*.cl"), *PROGRAMS.rglob("*.program_test")])
    return binaries + [[TESTER, path] for path in sources]


def name_of(test):
    return test[-1].name


def outcome(*words, seconds=TIMEOUT):
    """The lines with a test's results, and last its exit status."""
    result = subprocess.run(["timeout", "--kill-after=10", str(seconds), *map(str, words)],
                            stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
    # timeout dies of its program's signal, where flyrec gives the status that a shell would.
    status = result.returncode if result.returncode >= 0 else 128 - result.returncode
    return [*re.findall(r"^PIGLIT: .*", result.stdout, re.M), f"status {status}"]


def assert_same_result(test):
    untraced = outcome(*test)
    assert untraced[-1] != "status 124", "it hangs without flyrec"
    assert outcome(FLYREC, "record", *test) == untraced
    assert outcome(FLYREC, "-e", "all", "-o", "live.txt", *test) == untraced


def assert_it_replays(test):
    """Returns whether it launched anything."""
    assert outcome(FLYREC, "capture", "-o", "cases", "--hash", "--nan", "--launch", 1,
                   *test) == outcome(*test)
    launched = any(Path("cases/cases").iterdir())
    assert not launched or {case["result"] for case in replay()} == {"pass"}
    return launched


def verdict(lines):
    """Piglit's word for an outcome, such as "pass", or else the status of a crash or a hang."""
    found = re.search(r'"result": "(\w+)"', "".join(lines))
    return found[1] if found else lines[-1]


def compare_live(test):
    """Returns the untraced verdict, and how the live run compares with it."""
    def untraced():
        return outcome(*test, seconds=600)

    expected = untraced()
    traced = outcome(FLYREC, "-o", "live.txt", *test, seconds=600)
    if traced == expected:
        return verdict(expected), "same"
    # Some tests read memory that nothing has written, or crash the runtime now and then.
    comparison = "varies untraced" if any(untraced() != expected for _ in range(3)) else "DIFFERENT"
    print(f"{comparison}: {test[-1]}",
          *(f"    untraced: {line}" for line in expected if line not in traced),
          *(f"    live:     {line}" for line in traced if line not in expected),
          sep="\n", flush=True)
    return verdict(expected), comparison


def main(runtime, glob="*"):
    os.environ.update(runtimes.environment(runtime))
    tests = [test for test in all_tests() if fnmatch.fnmatch(name_of(test), glob)]
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for done, test in enumerate(tests, 1):
            counts[compare_live(test)] += 1
            if done % 50 == 0 or done == len(tests):
                print(f"{done} of {len(tests)}:", ", ".join(
                    f"{count} {result} ({comparison})"
                    for (result, comparison), count in sorted(counts.items())), flush=True)
    return not tests or any(comparison == "DIFFERENT" for _, comparison in counts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
