"""What users of strace, perf and trace-cmd type: it works, or the message says what to type."""
import re

from support import SAXPY, flyrec, record

SPENT = r" <[\d.]+ [mun]?s>"


def test_call_times():
    record(SAXPY)
    plain, timed, stamped = (flyrec("report", "-e", "all", *more).stdout
                             for more in ([], ["-T"], ["-tt"]))
    calls = [line for line in timed.splitlines() if re.match(r"cl\w+\(", line)]
    assert len(calls) > 20 and all(re.search(SPENT, line) for line in calls)
    assert re.sub(SPENT, "", timed) == plain
    assert re.findall(SPENT, timed) == re.findall(SPENT, stamped)
    # A call that is shown as a launch, a transfer or a buffer has its time on that line.
    assert re.findall(SPENT, flyrec("report", "-T").stdout) == re.findall(SPENT, timed)
    assert len(re.findall(rf"^\); [\d.]+ .s{SPENT}", flyrec("-T", SAXPY).stderr, re.M)) == 3
