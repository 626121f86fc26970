"""What users of strace, perf and trace-cmd type: it works, or the message says what to type."""
import json
import random
import re
import shutil

import pytest

from support import SAXPY, SOURCE, flyrec, only_message, record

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


def called(*words):
    return {call["name"] for call in json.loads(flyrec("stat", "--json", *words).stdout)["calls"]}


def test_every_reader_takes_its_trace_with_i():
    record("--hash", "--nan", "-o", "a.dat", SAXPY)
    shutil.copy("a.dat", "b.dat")
    for command in "report", "stat", "info", "leaks", "nan", "check", "doctor":
        assert flyrec(command, "-i", "a.dat").stdout == flyrec(command, "a.dat").stdout != ""
    assert flyrec("-i", "a.dat").stdout == flyrec("report", "a.dat").stdout
    assert flyrec("diff", "-i", "a.dat", "-ib.dat").stdout == flyrec(
        "diff", "a.dat", "b.dat").stdout
    flyrec("export", "-i", "a.dat", "-o", "a.json")
    flyrec("redact", "-i", "a.dat", "-o", "shared.dat")
    flyrec("merge", "-i", "a.dat", "-i", "b.dat", "-o", "both.dat")
    assert [json.loads(flyrec("stat", "--json", name).stdout)["kernels"][0]["launches"]
            for name in ("shared.dat", "both.dat")] == [3, 6]
    assert "input" in only_message(flyrec("export", "-i", "a.dat", "--format", "chrome", "-o",
                                          "a.dat", status=2))


def test_the_forms_of_strace_select_alike_when_reading_and_recording():
    record("-o", "all.dat", SAXPY)
    every = called("all.dat")
    creations = {name for name in every if "Create" in name}
    launch, read, build = "clEnqueueNDRangeKernel", "clEnqueueReadBuffer", "clBuildProgram"
    assert len(creations) == 5 and {launch, read, build} < every
    for words, wanted in [
            (f"-e trace={read},{build}", {read, build}),
            (f"-e trace=!{read},{build}", every - {read, build}),
            (f"--trace=!%kernel,{build}", every - {launch, build}),
            ("-e trace=all", every), ("-e trace=!none", every), ("-e trace=none,kernel", {launch}),
            ("-e t=%kernel -e trace=%transfer", {launch, read}),
            ("-e trace=/Create", creations), ("-e trace=!/^cl(Get|Set|Rel|Enq|Bui)", creations),
            ("-e trace=?open,?clBuildProgram", {build}),
            (f"-e !memory,{read}", every - {"clCreateBuffer", "clReleaseMemObject"})]:
        assert called("all.dat", *words.split()) == wanted, words
    for words in "-e trace=!/Create,%kernel", "--trace=/^clE.*(Kernel|Buffer)$":
        record(*words.split(), SAXPY)
        assert called() == called("all.dat", *words.split()) != set()
    assert flyrec("report", "-e", "trace=none", "all.dat").stdout == ""


def test_a_regex_becomes_globs_that_match_the_same_functions():
    names = [line[:-1] for line in flyrec("help", "--complete", "-e", "").stdout.splitlines()
             if re.match("[a-z]+[A-Z]", line)]
    assert len(names) == len(set(names)) > 300
    chance = random.Random(1)
    for _ in range(25):
        pieces = [name[(start := chance.randrange(len(name) - 2)):start + chance.randint(1, 6)]
                  for name in chance.sample(names, chance.randint(1, 3))]
        regex = "|".join(pieces)
        globs = re.search("FLYREC_EVENTS='?([^'\n]*)", flyrec("env", f"--trace=/{regex}").stdout)[1]
        selects = re.compile(globs.replace("*", ".*").replace(",", "|")).fullmatch
        assert [*filter(selects, names)] == [*filter(re.compile(regex).search, names)], regex


def test_a_regex_selects_the_events_of_a_kernels_trace():
    trace = SOURCE / "tests/stored/kernel-7.dat"
    assert flyrec("report", "-e", "trace=/^sched_sw", trace).stdout == flyrec(
        "report", "-e", "sched_switch", trace).stdout != ""


def test_the_live_summary_begins_with_the_time():
    assert re.match(r"wall .*: device busy .*\n  idle in ", flyrec("-c", SAXPY).stderr)
    summary = json.loads(flyrec("-c", "--json", SAXPY).stderr)
    assert summary["kernels"][0]["device_ns"] <= summary["busy_ns"] < summary["wall_ns"]
    assert summary["busy_ns"] + summary["idle_ns"] == summary["wall_ns"]


def test_version():
    assert flyrec("version").stdout == flyrec("-V").stdout == flyrec("--version").stdout != ""


@pytest.mark.parametrize("words, status, advice", [
    ("-e kernle true", 2, "did you mean kernel?"),
    ("record -e trace=%memroy true", 2, "'%memroy' is not a class; did you mean memory?"),
    ("-e trace=%file true", 2, "not a class (all, kernel,"),
    ("--trace=clFinsh true", 2, "did you mean clFinish?"),
    ("-e !clenqueuendrangekernel true", 2, "did you mean clEnqueueNDRangeKernel?"),
    ("-e NDRange true", 2, "did you mean '*NDRange*'?"),
    ("report -e trace=clFinsh {trace}", 2, "did you mean clFinish?"),
    ("report -e trace=/zzz {trace}", 2, "'/zzz' matches no function"),
    ("-e trace=/( true", 2, "not a regular expression"),
    ("-e trace= true", 2, "the list is empty"),
    ("-e trace=! true", 2, "the list is empty"),
    ("-e signal=none true", 2, "use trace=SET"),
    ("record -e sched:sched_switch true", 2, "--system-events"),
    ("-r true", 2, "-t shows the time"),
    ("-fs100 true", 2, "--values=N"),
    ("-kernel x true", 2, "did you mean --kernel?"),
    ("--follow-forks true", 2, "always followed"),
    ("record -g true", 2, "--stacks"),
    ("record -T true", 2, "flyrec report -t or -T"),
    ("record -p 1 sleep 5", 2, "--duration"),
    ("record -p 1 -p 2", 2, "only one --pid"),
    ("report -i a -i b", 2, "only one --input-file"),
    ("report --input=a", 2, "use -i"),
    ("report -o out", 2, "--parse-file"),
    ("report -c", 2, "flyrec stat"),
    ("report --sync", 2, "it is for trace, record"),
    ("stat -- {program} -n 3", 2, "flyrec -c PROGRAM"),
    ("stat ls -l", 2, "flyrec -c PROGRAM"),
    ("-q record true", 2, "the command comes before its options"),
    ("help recrod", 2, "did you mean record?"),
    ("script", 127, "flyrec report"),
    ("timechart", 127, "flyrec export"),
])
def test_it_says_what_to_type(words, status, advice):
    paths = {"trace": SOURCE / "tests/stored/trace-1.dat", "program": SAXPY}
    assert advice in only_message(
        flyrec(*(word.format(**paths) for word in words.split()), status=status))
