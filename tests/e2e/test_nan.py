"""--nan and flyrec nan: the launches that made NaNs and infinities."""
import json
import re
from pathlib import Path

import pytest

from captures import capture, names
from incidents import functions, incidents
from support import PIPELINE, flyrec, lines, live, only_message, program, record, stat

FOUND = "found: 3@scale wrote nan into x[0] (argument 0); 256 values"

NANS = program("nans")
FRESH_NANS = {"LD_PRELOAD": str(program("libfresh_nans.so"))}


def verdict(*words, **options):
    record("--nan", *words, **options)
    return json.loads(flyrec("report", "--nan", "--json").stdout)["nan"]


def answer(status, *words):
    """What flyrec nan says of the last recording."""
    found = json.loads(flyrec("nan", "--json", *words, status=status).stdout)
    assert found["verdict"] == ["clean", "found", "unknown"][status]
    assert flyrec("nan", *words, status=status).stdout.startswith(found["verdict"] + ": ")
    return found


def origins(status, *words):
    return [tuple(origin[key] for key in ("kernel", "launch", "argument", "index", "value"))
            for origin in answer(status, *words)["origins"]]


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
        "clean: no launch wrote a NaN or an infinity into the 8 floating-point buffers checked in "
        "8 launches\n")
    assert answer(0)["origins"] == []


@pytest.mark.parametrize("which, argument, index, lane", [(2, "h", 5, 0), (3, "v", 2, 1),
                                                          (4, "d", 33, 0)])
@pytest.mark.parametrize("sign, value", [(1, "-inf"), (-1, "nan")])
def test_each_type(which, argument, index, lane, sign, value):
    first = verdict(program("runs"), "divides", sign * which, env=FRESH_NANS)["first"]
    assert [first[key] for key in ("kernel", "launch", "argument", "index", "lane", "value",
                                   "count")] == ["divide", 2, argument, index, lane, value, 1]


def test_origins_come_in_order_of_importance(runtime):
    record("--nan", NANS, "several")
    assert origins(1) == [("cancel", 1, "out", 7, "nan"), ("root", 1, "out", 1, "nan"),
                          ("grow", 1, "out", 7, "inf")]
    first, died, _ = answer(1)["origins"]
    assert (first["reached_host"], died["reached_host"], first["count"]) == (True, False, 1)
    assert (first["input"]["value"], first["input"]["origin"]["kernel"]) == ("inf", "grow")
    assert (first["passed_on"], first["passed_on_by"]["index"]) == (1, 3)
    assert functions(first["site"]) == ["launch_on"]
    assert "    it was given inf in in[7], which 1@grow made\n" in flyrec("nan", status=1).stdout


def test_a_selection_does_not_blame_a_victim():
    record("--nan", NANS, "several")
    assert origins(1, "--kernel", "add") == [("cancel", 1, "out", 7, "nan")]
    assert origins(1, "--kernel", "grow") == [("grow", 1, "out", 7, "inf")]
    assert "1@add passed it on: it was given nan in in[3]" in flyrec(
        "report", "--nan", "--kernel", "add").stdout
    assert "no kernel matches" in flyrec("nan", "--kernel", "absent", status=2).stderr
    copy, = [line["ts"] for line in lines() if line["event"] == "clEnqueueCopyBuffer"]
    assert origins(1, "--from", copy) == [(None, None, "in", 3, "nan")]
    record("--nan", "--kernel", "add", NANS, "several")
    assert [(each["kernel"], each["source"]) for each in answer(1)["origins"]] == [(None, "unseen")]


@pytest.mark.parametrize("is_large", [0, 1])
def test_a_new_nan_counts_among_old_ones(is_large):
    record("--on", "nan", NANS, "among_old_ones", is_large)
    assert origins(1) == [("add", 1, "out", 9, "nan")]
    assert answer(1)["origins"][0]["count"] == 1
    assert [each["cause"] for each in incidents()] == ["1@add wrote nan into out[9]"]


def test_what_may_be_a_probe_is_neither_found_nor_clean():
    record("--nan", NANS, "probed")
    assert [(each["kernel"], each["hint"]) for each in answer(2)["origins"]] == [("grow", True)]
    record("--nan", NANS, "probed", 1)
    assert origins(1) == [("root", 12, "out", 5, "nan"), ("grow", 1, "out", 0, "inf")]
    record("--nan", NANS, "probed", 2)
    assert origins(1) == [("grow", 1, "out", 0, "inf")]


def test_an_infinity_keeps_its_origin_through_the_host():
    record("--nan", NANS, "probed", 3)
    origin, = answer(1)["origins"]
    assert (origin["kernel"], origin["passed_on_by"]["kernel"]) == ("grow", "add")


def test_a_probe_does_not_use_up_a_capture():
    capture("--on", "nan", NANS, "probed", 1)
    assert [each["cause"] for each in incidents()] == ["1@grow wrote inf into out[0]",
                                                       "12@root wrote nan into out[5]"]
    assert {"1@grow", "12@root"} <= set(names()) and len(names()) <= 12


def test_what_the_host_supplies():
    record("--nan", NANS, "supplied")
    assert [(each["value"], each["hint"]) for each in answer(0)["origins"]] == [("-inf", True)]
    for words, argument in (["supplied", 1], "in"), (["held_in_place"], "out"):
        record("--nan", NANS, *words)
        assert origins(1) == [(None, None, argument, 6, "nan")]
        assert functions(answer(1)["origins"][0]["site"]) == ["buffer_of"]


def test_a_blow_up_that_stays_finite():
    record("--nan", NANS, "blows_up")
    assert origins(0) == []
    record("--nan-above", "1e31", NANS, "blows_up")
    assert origins(0) == []
    record("--on", "nan", NANS, "blows_up", env={"FLYREC_NAN_ABOVE": "1e6"})
    assert origins(1) == [("grow", 1, "out", 3, "2e+30")]
    assert [each["cause"] for each in incidents()] == ["1@grow wrote a value above 1e6 into out[3]"]
    for wrong in "0", "-1", "inf", "nan", "1e6x", "":
        assert "--nan-above" in only_message(record("--nan-above", wrong, "true", status=2))


@pytest.mark.parametrize("scenario, place", [
    ("in_a_struct", "1@weigh wrote nan into out[5].mass[1]"),
    ("behind_bytes", "1@bytes wrote nan into out[5]")])
def test_floats_whose_type_is_in_the_source(scenario, place):
    record("--nan", NANS, scenario)
    assert answer(0)["checked"] == 1
    assert record("--nan", NANS, scenario, 1).stderr.startswith(f"found: {place} (argument 1)")


def test_a_buffer_without_a_type_makes_the_verdict_unknown():
    said = record("--nan", NANS, "untyped").stderr
    assert [(each["argument"], each["launches"]) for each in answer(2)["unchecked"]] == [("out", 1)]
    rule, = re.findall(r"^not checked: out of 1@opaque: .* --type '(.*?)'", said, re.M)
    record("--nan", "--type", rule, NANS, "untyped")
    assert answer(0)["checked"] == 1
    record("--nan", NANS, "untyped", 3)
    assert [(each["kernel"], each["hint"]) for each in answer(2)["origins"]] == [("opaque", True)]


@pytest.mark.parametrize("evidence", [0, 2 + 4, 2 + 8], ids=["contents", "earlier", "later"])
def test_a_type_from_elsewhere(evidence):
    record("--nan", NANS, "untyped", evidence + 1)
    assert origins(1) == [("opaque", 1, "out", 5, "nan")]
    record("--nan", NANS, "untyped", evidence)
    assert origins(0 if evidence else 2) == []


@pytest.mark.parametrize("words", [["--launch", "1-3"], ["-e", "transfer"]])
def test_a_part_of_a_run_is_not_clean(words):
    assert re.search("^unknown: ", record("--nan", *words, NANS, "healthy").stderr, re.M)
    assert answer(2)["missing"]


def test_a_trace_that_lacks_events_is_not_clean():
    record("--nan", NANS, "healthy")
    assert answer(0)["launches"] == 500
    flyrec("redact", "-o", "redacted.dat")
    assert answer(2, "redacted.dat")["unchecked"]
    whole = Path("flyrec.dat").read_bytes()
    Path("cut.dat").write_bytes(whole[:len(whole) * 9 // 10])
    flyrec("nan", "cut.dat", status=2)
    record("--nan", "--on-full", "overwrite", "--buffer-size", "16K", NANS, "healthy")
    assert "lost events" in answer(2)["missing"][0]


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
    assert "2@copy was given nan in in[2] (argument 0), from the host" in flyrec(
        "report", "--nan").stdout


@pytest.mark.parametrize("bits, expected", [
    (0, []), (4, []), (1, [("first", 1, "out", 0, "nan")]), (2, [(None, None, "x", 49, "nan")]),
    (8, [(None, None, "x", 57, "nan")])], ids=["idle", "copied", "beside", "in-use", "iterations"])
def test_a_nan_in_padding_is_no_origin(bits, expected):
    record("--nan", NANS, "padded", bits)
    assert origins(int(bool(expected))) == expected


def test_a_launch_that_never_ended_is_not_clean():
    reasons = [entry["reason"] for entry in verdict(PIPELINE, "crash", status=-11)["unchecked"]]
    assert reasons and all("did not end" in reason for reason in reasons)


def test_a_trace_without_it():
    record(PIPELINE, "nan")
    assert "without --nan" in only_message(flyrec("report", "--nan", status=2))
    assert "without --nan" in only_message(flyrec("nan", status=2))
    record("--nan", "-o", "empty.dat", "true")
    assert "made no accelerator calls" in only_message(flyrec("nan", "empty.dat", status=2))
