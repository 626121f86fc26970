"""Kernels' short names in every view and every selection, and the width of tables."""
import json
import re
from pathlib import Path

import pytest

from captures import capture
from exports import assert_all_formats_agree, chrome_events, query
from incidents import incidents
from support import CUDA, flyrec, lines, live, only_message, program, record, report, stat
from terminal import on_terminal

LAUNCHES = CUDA / "cuda_launches"
SAXPY = "_Z5saxpyjfPKfPf"
POLICIES = [f"a_policy_with_a_long_name_{number}" for number in range(10, 24)]


def symbol(element, last=POLICIES[-1]):
    """library::apply<library::Add<ELEMENT>, policies...>, with the parameters of saxpy."""
    policies = "".join(f"NS_{len(name)}{name}E" for name in [*POLICIES[:-1], last])
    return f"_ZN7library5applyINS_3AddI{element}EE{policies}EEvjfPKfPf"


def whole(element, last=POLICIES[-1]):
    policies = ", ".join(f"library::{name}" for name in [*POLICIES[:-1], last])
    return f"library::apply<library::Add<{element}>, {policies}>"


SYMBOLS = "\n".join([symbol("f"), symbol("d"), symbol("f", "Other")])
WHOLE = [whole("float"), whole("double"), whole("float", "Other")]
SHORT = r"apply<Add<float>,[\w,]+>#\w{5}"


@pytest.fixture
def renamed(double, monkeypatch):
    monkeypatch.setenv("DOUBLE_STAND_IN", SAXPY)
    monkeypatch.setenv("ALIAS", symbol("f"))


def short_names():
    names = {kernel["name"]: kernel["short_name"] for kernel in stat()["kernels"]}
    return [names[name] for name in WHOLE]


def launched(text):
    return re.findall(r"\d@(.*)<16><1>\(", text)


def assert_short(text):
    assert re.search(SHORT, text) and "library::" not in text, text


def test_all_views_of_a_trace_agree(renamed):
    record(LAUNCHES, "named", input=SYMBOLS)
    short = short_names()
    assert re.fullmatch(SHORT, short[0]) and "double" in short[1] and "Other" in short[2]
    assert launched(report()) == launched(live(LAUNCHES, "named", input=SYMBOLS)[0]) == short
    for words in [], ["--by", "range"], ["--commands"], ["flyrec.dat", "flyrec.dat"]:
        text = flyrec("stat", *words).stdout
        assert all(name[-6:] in text for name in short) and "library::" not in text
    events = [line for line in lines() if line["event"] == "launch"]
    assert [(line["fields"]["kernel"], line["short_name"]) for line in events
            ] == list(zip(WHOLE, short))
    assert launched(report("--from", f"{events[1]['ts'] / 1e9:.9f}"))[-1] == short[2]
    assert_all_formats_agree()
    assert [(row["name"], row["short_name"]) for row in query("SELECT * FROM launches")
            ] == list(zip(WHOLE, short))
    assert {event["name"]: event["args"]["kernel"] for event in chrome_events("out.json")
            if event.get("cat") == "kernel"} == dict(zip(short, WHOLE))


def test_a_selection_takes_either_name(renamed):
    record(LAUNCHES, "named", input=SYMBOLS)
    short = short_names()
    for name in short[2], WHOLE[2], "*" + short[2][-6:], "apply...Other>" + short[2][-6:]:
        assert launched(report("--kernel", name)) == short[2:]
        assert launched(live("--kernel", name, LAUNCHES, "named", input=SYMBOLS)[0]) == short[2:]
    assert launched(report("--kernel", f"{short[0]}, {WHOLE[1]}")) == short[:2]
    assert launched(report("--kernel", f"apply,!{short[0]}")) == short[1:]
    assert launched(report("--kernel", "apply<Add<double>,*>")) == short[1:2]
    unmatched = flyrec("stat", "--kernel", "no", status=None)
    assert "kernels seen: " + short[0] in only_message(unmatched)
    for name in short[1], WHOLE[1]:
        assert re.findall(r"arg1=<(\w+)", report("--type", f"{name}:1=int")
                          ) == ["2", "1073741824", "2"]


def test_nan_diff_and_an_incident(renamed):
    record("--hash", "-o", "good.dat", LAUNCHES, "simple")
    assert_short(record("--hash", "--nan", "--on", "nan", LAUNCHES, "simple", 2).stderr)
    assert_short(report())
    assert_short(flyrec("nan", status=1).stdout)
    assert_short(flyrec("diff", "good.dat", "flyrec.dat", status=1).stdout)
    assert re.search(f"2@{SHORT} wrote nan into", incidents()[0]["cause"])
    for found in (json.loads(flyrec("nan", "--json", status=1).stdout)["origins"][0], json.loads(
            flyrec("diff", "--json", "good.dat", "flyrec.dat", status=1).stdout)["first"]):
        assert found["kernel"] == WHOLE[0] and re.fullmatch(SHORT, found["short_name"])


def test_a_fault(renamed):
    assert_short(record(CUDA / "cuda_streams", "faults",
                        env={"DOUBLE_STAND_IN": "_Z5storePi"}).stderr)


def test_replay(renamed):
    capture(LAUNCHES, "simple", folder="cases")
    text = flyrec("replay", "cases").stdout
    assert_short(text)
    cases = json.loads(flyrec("replay", "--json", "--kernel", re.search(SHORT, text)[0],
                              "cases").stdout)["cases"]
    assert [case["kernel"] for case in cases] == [WHOLE[0]] * 2


def test_check_and_its_suppressions(renamed):
    record(CUDA / "cuda_hazards", "slices", env={"DOUBLE_STAND_IN": "_Z7amplifyPf"})
    text = flyrec("check", "--strict", status=1).stdout
    assert_short(text)
    for name in re.search(SHORT, text)[0], WHOLE[0]:
        Path("accepted").write_text(f"*: {name}*\n")
        flyrec("check", "--strict", "--suppress", "accepted")


def test_sycl_names_in_opencl():
    record(program("refused"), "named", input="_ZTSZ4mainE5Saxpy")
    assert "1@main::Saxpy<" in report("--kernel", "Saxpy")
    assert [(kernel["name"], kernel["short_name"]) for kernel in stat()["kernels"]
            ] == [("_ZTSZ4mainE5Saxpy", "main::Saxpy")]
    assert "1@main::Saxpy<" in live("--kernel", "main::Saxpy", program("refused"), "named",
                                    input="_ZTSZ4mainE5Saxpy")[0]


def at_width(width, *words):
    return on_terminal(*words, width=width, NO_COLOR="1", FLYREC_PAGER="cat").decode()


@pytest.mark.parametrize("words", [
    ["stat"], ["stat", "--by", "site"], ["stat", "--histogram"], ["info"],
    ["stat", "flyrec.dat", "flyrec.dat"], ["leaks", "--at", "peak"]], ids=" ".join)
def test_tables_fit(renamed, monkeypatch, words):
    def widest(text):
        """Sentences are left for the terminal to fold. A table's line has a gap."""
        return max(len(line) for line in text.splitlines() if "  " in line)

    monkeypatch.delenv("COLUMNS", raising=False)
    record("--stacks", LAUNCHES, "named", input=SYMBOLS + "\n" + "plain" * 60)
    assert widest(flyrec(*words).stdout) <= 120
    assert widest(flyrec(*words, env={"COLUMNS": "70"}).stdout) <= 70
    assert widest(at_width(50, *words)) <= 50
    if words == ["stat"]:
        assert "plain" * 60 in at_width(400, *words)
