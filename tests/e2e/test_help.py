"""What flyrec says of itself: the first screen, and the help of each command."""
import re
import shlex

import pytest

from support import SOURCE, flyrec
from terminal import on_terminal

COMMANDS = re.findall(r"^  ([a-z]+)  ", flyrec("--help").stdout, re.M)
HELPS = {command: flyrec(command, "--help").stdout for command in COMMANDS}


def options(text):
    return re.findall(r"^  (?:-\w,|   ) --([\w-]+)", text, re.M)


def prose(text):
    return text.split("\nExamples:")[0].split()


def examples(text):
    return shlex.split(text.split("\nExamples:\n")[1].replace("\\\n", ""), comments=True)


def test_the_first_screen_is_short_and_names_real_commands():
    shown = flyrec(status=2).stderr.splitlines()
    assert len(shown) < 25 and max(map(len, shown)) <= 80
    named = set(re.findall(r"^  flyrec ([a-z]+)", "\n".join(shown), re.M))
    assert {"record", "report", "explain"} <= named <= {*COMMANDS, "help"}


def test_help_fits_80_columns():
    for text in flyrec("--help").stdout, *HELPS.values():
        assert [line for line in text.splitlines() if len(line) > 80 or line.endswith(" ")] == []


@pytest.mark.parametrize("width", [50, 64, 100])
def test_help_fills_a_terminal_and_loses_nothing(width):
    for command in "trace", "record", "diff":
        text = on_terminal(command, "--help", width=width, COLUMNS="").decode().replace("\r", "")
        assert width - 12 < max(map(len, text.splitlines())) <= width
        assert prose(text) == prose(HELPS[command])
        assert examples(text) == examples(HELPS[command])


def test_options_are_grouped_with_the_common_ones_first():
    for command, text in HELPS.items():
        groups = re.findall(r"^([A-Z][\w ]+):\n((?:  .*\n)+)", text, re.M)[:-1]
        listed = [option for _, rows in groups for option in options(rows)]
        assert len(listed) == len(set(listed)) and listed == options(text) and "help" in listed
        assert groups[0][0] == ("Common options" if len(listed) > 10 else "Options"), command
        assert all(len(options(rows)) <= 12 for _, rows in groups), command
        assert flyrec("help", command).stdout == text
    assert {"output", "events", "kernel", "summary"} <= set(
        options(HELPS["trace"].split("Common options:")[1].split("\n\n")[0]))


def test_every_option_in_a_topic_exists():
    table = (SOURCE / "src/tool/cli/topics.c").read_text().split("topics[] = {")[1].split("};")[0]
    entries = " ".join(re.findall(r'"([a-z][a-z: -]*)"', table)).split()
    known = {prefix + option for command, text in HELPS.items() for option in options(text)
             for prefix in ("", f"{command}:")}
    assert len(entries) > 50 and set(entries) - known == set()
