"""skipped.py LOG...: counts the tests that were skipped, by reason, in CTest's LastTest.log files.

CTest knows only groups, and calls a group passed although most of its tests skipped.
"""
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

GROUP = re.compile(r"^\d+/\d+ Test: (\S+)\n.*?^Output:\n-+\n(.*?)<end of output>$", re.M | re.S)
# What pytest prints under -rs. A skip by a marker has no line number.
PYTEST = re.compile(r"^SKIPPED \[(\d+)\] \S+: (.*)", re.M)
# A cmocka test prints its reason before it skips.
CMOCKA = re.compile(r"^\[ RUN +\] (\S+)\n((?:.*\n)*?)\[ +SKIPPED \] \1$", re.M)


def skips_in(output):
    """Yields how many tests were skipped, and why."""
    for count, reason in PYTEST.findall(output):
        yield int(count), reason
    for name, printed in CMOCKA.findall(output):
        yield 1, printed.strip().rpartition("\n")[2] or f"{name} gives no reason"


def summary(logs):
    # A group that ran both with and without the sanitizers counts once.
    outputs = dict(group for log in logs for group in GROUP.findall(log))
    reasons = defaultdict(Counter)
    for group, output in outputs.items():
        for count, reason in skips_in(output):
            reasons[reason][group] += count
    totals = Counter({reason: sum(groups.values()) for reason, groups in reasons.items()})
    return [f"tests skipped: {sum(totals.values())}"] + [
        f"{total:6}  {reason} ({', '.join(sorted(reasons[reason]))})"
        for reason, total in totals.most_common()]


if __name__ == "__main__":
    paths = map(Path, sys.argv[1:])
    print(*summary(path.read_text(errors="replace") for path in paths if path.exists()), sep="\n")
