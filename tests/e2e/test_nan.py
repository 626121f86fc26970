"""--nan: the first launch that wrote a NaN or an infinity."""
import json

import pytest

from captures import capture
from support import PIPELINE, flyrec, live, only_message, program, record, stat

FOUND = "first NaN or infinity: 3@scale wrote nan into x[0] (argument 0); 256 values"

FRESH_NANS = {"LD_PRELOAD": str(program("libfresh_nans.so"))}


def verdict(*words, **options):
    record("--nan", *words, **options)
    return json.loads(flyrec("report", "--nan", "--json").stdout)["nan"]


def test_every_command_that_runs_a_program_says_it(runtime):
    shown, _ = live("--nan", PIPELINE, "nan")
    assert "warning: 3@scale wrote nan into x[0]" in shown and FOUND in shown
    assert FOUND in flyrec("--nan", "-c", PIPELINE, "nan").stderr
    assert FOUND in capture("--nan", PIPELINE, "nan").stderr
    assert FOUND in record("--nan", PIPELINE, "nan").stderr
    assert FOUND in flyrec("report").stdout
    assert stat()["nan"]["first"]["launch"] == 3


def test_a_clean_run_says_what_was_checked():
    assert record("--nan", PIPELINE, env=FRESH_NANS).stderr == (
        "no launch wrote a NaN or an infinity into the 8 floating-point buffers checked in 8 "
        "launches\n")


@pytest.mark.parametrize("which, argument, index, lane", [(2, "h", 5, 0), (3, "v", 2, 1),
                                                          (4, "d", 33, 0)])
@pytest.mark.parametrize("sign, value", [(1, "-inf"), (-1, "nan")])
def test_each_type(which, argument, index, lane, sign, value):
    first = verdict(program("runs"), "divides", sign * which, env=FRESH_NANS)["first"]
    assert [first[key] for key in ("kernel", "launch", "argument", "index", "lane", "value",
                                   "count")] == ["divide", 2, argument, index, lane, value, 1]


def test_a_buffer_without_a_type_is_listed():
    found = verdict(program("runs"), "divides", env={"MALLOC_PERTURB_": "170"})
    assert found["first"] is None
    assert [(entry["argument"], entry["launches"]) for entry in found["unchecked"]] == [("b", 3)]
    assert "not checked: b of 1@divide and 2 more: its type is unknown" in flyrec(
        "report", "--nan").stdout
    assert verdict("--type", "divide:b=float", program("runs"), "divides")["first"][
        "argument"] == "b"


def test_memory_behind_pointers_is_listed():
    assert [entry["argument"] for entry in verdict(program("cases"), "linked_list")[
        "unchecked"]] == ["head", "(indirect)"]


def test_a_buffer_that_nobody_cleared():
    found = verdict(program("runs"), "uncleared", env=FRESH_NANS)
    assert found["checked"] == 0 and "clear the buffer first" in found["unchecked"][0]["reason"]


def test_a_nan_from_the_host():
    found = verdict(program("runs"), "given_nan")
    assert found["first"] is None and found["given"]["index"] == 2
    assert "before 1@copy there was nan in in[2]" in flyrec("report", "--nan").stdout
    assert verdict(program("runs"), "given_nan", 1)["first"]["launch"] == 2
    assert "it was given nan in in[2]" in flyrec("report", "--nan").stdout


def test_a_launch_that_never_ended_is_not_clean():
    reasons = [entry["reason"] for entry in verdict(PIPELINE, "crash", status=-11)["unchecked"]]
    assert reasons and all("did not end" in reason for reason in reasons)


def test_a_trace_without_it():
    record(PIPELINE, "nan")
    assert "without --nan" in only_message(flyrec("report", "--nan", status=2))
