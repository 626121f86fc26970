"""flyrec diff, on traces with digests and on capture folders."""
import json
import shutil
import struct

import pytest

from captures import blob_path, capture, change_contents, manifest, on_oclgrind, scenario
from support import (PIPELINE, SAXPY, assert_trace_cmd_agrees, fields_of, flyrec, live,
                     only_message, program, record)

RUNS = program("runs")


@pytest.fixture(params=["traces", "folders"])
def compare(request):
    """Runs two commands, each with other bytes in its uninitialised memory."""
    def run_both(good, bad, *options):
        for name, words, fill in ("good", good, "85"), ("bad", bad, "170"):
            env = {"MALLOC_PERTURB_": fill}
            if request.param == "traces":
                record("--hash", "-o", name, *options, *words, env=env)
            else:
                capture(*options, *words, folder=name, env=env)
        return diff()

    return run_both


def diff(*words):
    result = flyrec("diff", "--json", "good", "bad", *words, status=None)
    found = json.loads(result.stdout)
    assert result.returncode == (found["first"] is not None), result.stderr
    return found


def place(found):
    return tuple(found["first"][key] for key in ("kernel", "launch", "argument", "when", "what"))


def test_the_same_run(compare, runtime):
    assert compare([PIPELINE], [PIPELINE]) == {"first": None, "matched": 8, "uncertain": []}
    assert flyrec("diff", "good", "bad").stdout == "no difference in 8 launches\n"


def test_a_kernel_at_fault(compare):
    found = compare([PIPELINE], [PIPELINE, "edge"])
    assert place(found) == ("blur", 1, "out", "after", "output") and found["first"]["certain"]
    assert "this kernel is at fault" in flyrec("diff", "good", "bad", status=1).stdout


def test_a_kernel_that_was_fed_other_data(compare):
    assert place(compare([PIPELINE], [PIPELINE, "stale"])) == ("blur", 3, "in", "before", "input")
    assert "fed other data" in flyrec("diff", "good", "bad", status=1).stdout


@pytest.mark.parametrize("variant, expected", [
    (1, ("other", 1, None, "before", "name")),
    (2, ("add", 2, None, "before", "geometry")),
    (3, ("add", 2, "k", "before", "argument")),
    (4, ("add", 2, "in", "before", "input")),
    (5, ("add", 3, None, "before", "presence")),
    (6, ("add", 2, "room", "before", "argument")),
    (7, ("add", 2, "out", "before", "argument")),
])
def test_each_kind_of_difference(compare, variant, expected):
    assert place(compare([RUNS, "variants"], [RUNS, "variants", variant])) == expected
    assert flyrec("diff", "bad", "good", status=1).stdout.startswith("first difference: ")


def test_memory_that_was_never_written(compare):
    found = compare([RUNS, "partial"], [RUNS, "partial"])
    assert found["first"] is None
    assert [(doubt["argument"], doubt["launches"]) for doubt in found["uncertain"]] == [
        ("in", 2), ("out", 2)]
    assert "uncertain: out of 1@part and 1 more" in flyrec("diff", "good", "bad").stdout


def test_a_difference_beside_such_memory(compare):
    assert place(compare([RUNS, "partial"], [RUNS, "partial", 1]))[1:4] == (2, "out", "after")
    assert place(compare([RUNS, "partial"], [RUNS, "partial", 2]))[1:4] == (1, "in", "before")


def test_an_input_from_a_launch_that_was_not_selected(compare):
    found = compare([PIPELINE], [PIPELINE, "edge"], "--kernel", "scale")
    assert place(found) == ("scale", 1, "x", "before", "input") and not found["first"]["certain"]


def test_a_copy_of_what_a_kernel_wrote(compare):
    found = compare([RUNS, "copied"], [RUNS, "copied"])
    assert found["first"] is None and found["uncertain"]
    assert place(compare([RUNS, "copied"], [RUNS, "copied", 4])) == (
        "add", 2, "in", "before", "input")


def test_interleaving_is_no_difference(compare):
    assert compare([RUNS, "two_queues"], [RUNS, "two_queues", 1])["first"] is None
    assert place(compare([RUNS, "two_queues"], [RUNS, "two_queues", 3])) == (
        "increment", 10, "counts", "before", "input")
    found = compare([RUNS, "threads"], [RUNS, "threads", 1])
    assert (found["first"], found["matched"]) == (None, 600)


@pytest.mark.parametrize("words", [
    scenario("linked_list"), scenario("assorted"), scenario("aliases"), scenario("sampled"),
    scenario("two_processes"), [program("arguments"), "command_buffer"]],
    ids=lambda words: words[1])
def test_addresses_and_handles_are_no_difference(compare, words):
    found = compare(words, words)
    assert found["first"] is None and found["matched"] and not found["uncertain"]


def test_a_launch_that_never_ended():
    record("--hash", "-o", "good", RUNS, "wild")
    record("--hash", "--sync", "-o", "bad", RUNS, "wild", 1, status=-11)
    assert place(diff()) == ("poke", 1, None, "after", "end")
    assert "built it from different code" in diff()["first"]["detail"]


def test_only_what_both_runs_kept_is_compared():
    record("--hash", "-o", "good", PIPELINE)
    record("--hash", "-o", "bad", "--kernel", "scale", "--launch", "2-3", PIPELINE)
    assert diff() == {"first": None, "matched": 2, "uncertain": []}
    assert "6 launches of good not compared" in flyrec("diff", "good", "bad").stderr
    capture(PIPELINE, folder="all")
    capture("--kernel", "blur", "--launch", 2, PIPELINE, folder="one")
    capture("--last", 3, PIPELINE, folder="last")
    capture("--last", 3, PIPELINE, "crash", folder="crash", status=-11)
    assert flyrec("diff", "all", "one").stdout == "no difference in 1 launch\n"
    assert flyrec("diff", "last", "all").stdout == "no difference in 3 launches\n"
    assert "4@blur, argument stride" in flyrec("diff", "last", "crash", status=1).stdout
    assert "no launch in common" in flyrec("diff", "one", "last", status=2).stderr


def test_a_capture_that_was_cut_short():
    capture(*scenario("many", 20), folder="good")
    capture("--max-size", "200K", *scenario("many", 20), folder="bad")
    result = flyrec("diff", "good", "bad", status=2)
    assert "bad may lack launches" in result.stderr and "no difference in" in result.stdout


def test_digests_do_not_depend_on_how_a_buffer_is_read():
    """The first launch's are read in pieces, and the second's at once."""
    record("--hash", *scenario("large", 20))
    digests = [fields["digest"] for fields in fields_of("digest")]
    assert len(digests) == 4 and digests[0] != digests[1] == digests[2] != digests[3]
    assert_trace_cmd_agrees()
    shown, _ = live("--hash", "--no-values", *scenario("large", 20))
    assert f"    ----\n    int *x=<buffer #0> hash {digests[1]:016x}\n" in shown


def test_two_vendors_rounding():
    capture(SAXPY, folder="good")
    capture(SAXPY, folder="bad", env=on_oclgrind())
    assert diff()["first"] is None
    change_contents("2@saxpy", 3, "after", lambda data: struct.pack_into("f", data, 28, 10.000002),
                    "bad")
    assert "y[7]: first run 10, second run 10.000002; 1 of 1024" in diff()["first"]["detail"]
    assert place(diff("--ulp", 1)) == ("saxpy", 2, "y", "after", "output")
    assert diff("--ulp", 2)["first"] is diff("--rtol", "1e-6")["first"] is None
    blob_path(manifest("2@saxpy", "bad")["arguments"][3]["after"], "bad").unlink()
    assert "2@saxpy.json" in flyrec("diff", "good", "bad", status=2).stderr


def test_what_cannot_be_compared_is_said():
    record("-o", "plain", PIPELINE)
    record("-o", "nan", PIPELINE, "nan")
    capture(SAXPY)
    assert "without --hash" in only_message(flyrec("diff", "plain", "plain", status=2))
    assert "argument peak" in flyrec("diff", "plain", "nan", status=1).stdout
    assert "two folders, or two traces" in only_message(flyrec("diff", "cases", "nan", status=2))
    assert "only digests" in only_message(flyrec("diff", "--ulp", 1, "nan", "nan", status=2))
    assert "absent" in only_message(flyrec("diff", "plain", "absent", status=2))
    shutil.copytree("cases/cases/default", "cases/cases/second")
    assert "several datasets" in only_message(flyrec("diff", "cases", "cases", status=2))
    flyrec("diff", "cases/cases/default", "cases/cases/second")


def test_a_trace_with_a_gap():
    words = ["--hash", program("ordering"), "deep_queue", 3000]
    record("-o", "good", *words)
    record("-o", "bad", "--on-full", "overwrite", "--buffer-size", "64K", *words)
    result = flyrec("diff", "--json", "good", "bad", status=None)
    first = json.loads(result.stdout or "{}").get("first")
    assert "bad lacks" in result.stderr and result.returncode == (1 if first else 2)
    assert not first or not first["certain"]
