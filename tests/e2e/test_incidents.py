"""Triggers; and whose code it was: stacks, ranges and a pool's blocks."""
import json
import re
import shutil
import signal
from pathlib import Path

import pytest

from incidents import functions, incidents
from kernels import POINTED, kernel
from support import (CUDA, FLYREC, TIMEOUT, assert_trace_cmd_agrees, fields_of, flyrec, info, lines,
                     live, messages, program, record, report, run, start, stat, wait_until)

TROUBLED = program("troubled")


@pytest.mark.parametrize("command", [
    ["record", "-q", "-o", "out/a.dat", "-e", "build"],
    ["record", "-q", "-o", "out/a.dat", "--on-full", "overwrite"],
    ["--no-values", "-o", "/dev/null", "--output-file", "out/a.dat"]], ids=str)
def test_who_holds_the_memory_when_it_runs_out(command):
    Path("out").mkdir()
    result = flyrec(*command, "--on", "oom", TROUBLED, "runs_out", 5)
    incident, = incidents("out")
    assert result.stdout == "ran on\n"
    assert f"flyrec: oom: {incident['cause']}; saved in {incident['path']}\n" in result.stderr
    assert re.fullmatch(rf"clCreateBuffer\(.*size={2 ** 50}.*\) = CL_INVALID_BUFFER_SIZE",
                        incident["cause"])
    assert [(functions(held["site"]), held["count"], held["bytes"])
            for held in incident["allocations"]] == [(["hoard"], 3, 3000), (["buffer_of"], 1, 16)]
    assert [command["name"] for command in incident["in_flight"]] == ["6@divide"]
    assert functions(incident["site"]) == ["hoard"]
    assert "\n    at hoard (" in (incident["path"] / "incident.txt").read_text()
    assert "3.0 kB in 3 allocations from hoard" in (incident["path"] / "incident.txt").read_text()
    assert "= CL_INVALID_BUFFER_SIZE" in report(incident["path"] / "trace.dat")


def test_an_incident_late_in_a_long_run_is_small_and_knows_the_beginning():
    record("--on", "oom", TROUBLED, "runs_out", 20000)
    incident, = incidents()
    trace = incident["path"] / "trace.dat"
    assert incident["allocations"][0]["bytes"] == 3000 and incident["lost"] == 0
    numbers = [launch["number"] for launch in fields_of("launch", trace)]
    assert 100 < len(numbers) < 5000 and numbers == list(range(20002 - len(numbers), 20002))
    assert info(trace)["lost"] > 0
    assert_trace_cmd_agrees(trace)


def test_each_error_fires_once_and_a_query_never():
    record("--on", "error", TROUBLED, "runs_out", 1)
    assert [re.match(r"\w+", incident["cause"])[0] for incident in incidents()] == [
        "clCreateBuffer", "clSetKernelArg"]


def test_nothing_is_saved_without_a_cause():
    said = record("--on", "nan,error", "--on", "oom,hang=60", TROUBLED, "trains").stderr
    assert said.startswith("clean: no launch wrote a NaN")
    assert incidents() == []
    assert "is not one of" in record("--on", "hang", "true", status=2).stderr


def test_a_nan_under_capture_keeps_its_launch():
    flyrec("capture", "-o", "cases", "--on", "nan", TROUBLED, "overflows")
    incident, = incidents()
    assert incident["cause"] == "12@divide wrote inf into x[0]"
    assert functions(incident["site"]) == ["divide_by"]
    cases = json.loads(flyrec("replay", "--json", incident["cases"]).stdout)["cases"]
    assert len(cases) <= 6 and {case["launch"]: case["result"] for case in cases}[12] == "pass"


@pytest.mark.parametrize("command", [["record"], ["capture", "-o", "cases"]], ids=str)
def test_a_hang_is_saved_while_the_program_runs_on(command):
    kernel("while (((volatile global int *)x)[15] == 0);")
    with start(FLYREC, *command, "--on", "hang=500ms", POINTED, "plain") as process:
        try:
            wait_until(lambda: list(Path().glob("flyrec.incident.*[0-9]")))
            assert process.poll() is None
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=TIMEOUT)
    incident, = incidents()
    assert (incident["trigger"], incident["in_flight"][0]["name"]) == ("hang", "1@k")
    assert len(list(Path().glob("cases/**/*.json"))) >= (command[0] == "capture")


def test_a_fault_of_cudas(double):
    record("--on", "error", CUDA / "cuda_streams", "faults", status=None)
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in incidents()[0]["cause"] and len(incidents()) <= 2


def test_where_cuda_runs_out(double):
    record("--on", "oom", CUDA / "cuda_ranged", "runs_out")
    incident, = incidents()
    assert incident["cause"].endswith("= CUDA_ERROR_OUT_OF_MEMORY")
    assert functions(incident["site"]) == ["runs_out"]


def test_a_failed_allocation_is_no_leak():
    def leaks(*options):
        record(*options, TROUBLED, "runs_out", 1)
        return flyrec("leaks", status=None).stdout

    assert leaks("--on", "oom") == leaks()


def groups(by):
    return sorted((group[by] or "", group["launches"]) for group in stat("--by", by)["groups"])


def stacks(*words):
    return sorted(([frame["function"] for frame in group["frames"]], group["launches"])
                  for group in stat("--by", "site", *words)["groups"])


def test_stacks_tell_callers_apart():
    record(TROUBLED, "trains")
    assert [(functions(site), count) for site, count in groups("site")] == [(["divide_by"], 6)]
    record("--stacks", TROUBLED, "trains")
    callers = [(["divide_by", "backward", "trains", "main"], 2),
               (["divide_by", "forward", "trains", "main"], 3),
               (["divide_by", "trains", "main"], 1)]
    assert stacks() == callers
    assert re.search(r"^1@divide.*\n    > divide_by \(troubled.c:\d+\)\n      forward ",
                     report("--names-only"), re.M)
    assert "\n      give_ones (troubled.c:" in flyrec("leaks", status=1).stdout
    shutil.copy("flyrec.dat", "other.dat")
    flyrec("merge", "-o", "both.dat", "flyrec.dat", "other.dat")
    assert stacks("both.dat") == [(names, 2 * count) for names, count in callers]


def test_spans_label_the_launches_inside_them():
    record(TROUBLED, "trains")
    assert groups("range") == [("", 1), ("model:epoch", 3), ("model:epoch > model:gradient", 2)]
    listed = report("--names-only")
    assert "3@divide<auto><4 items>(); TIME in model:epoch > model:gradient\n" in listed
    assert re.search(r"^divide +2 .*%  model:epoch > model:gradient$",
                     flyrec("stat", "--by", "range").stdout, re.M)


def test_groups_without_times_have_an_order():
    record("--no-device-times", TROUBLED, "trains")
    assert [group["launches"] for group in stat("--by", "range")["groups"]] == [3, 2, 1]


def test_nvtx(double):
    untraced = run(CUDA / "cuda_ranged", "ranges").stdout
    assert record(CUDA / "cuda_ranged", "ranges").stdout == untraced
    assert groups("range") == [("", 1), ("net:layer", 1), ("step", 1), ("step > net:layer", 1),
                               ("été €\033", 1)]
    assert "mark name=half domain=" in messages("nvtx") and "\033" not in report()
    record(CUDA / "cuda_ranged", "ranges", env={"NVTX_INJECTION64_PATH": "/another/tool.so"})
    assert not [line for line in lines() if line.get("system") == "nvtx"]


def test_values_and_nans_of_blocks():
    text = live("--nan", TROUBLED, "pools", 1)[0]
    assert "void *p=<buffer #0+256 activations 3, 3, 3, 3>" in text
    assert "void *p=<buffer #0+256 activations 1.5, 1.5, 1.5, 1.5>" in text
    assert "+1024 bias 6>" in text and "+1024 bias 2>" in text
    assert "2@scale wrote inf into p[0]" in text
    assert 'block "astray", of 16 bytes, lies in no buffer' in text
    assert run(TROUBLED, "pools").stderr == ""


def test_a_digest_is_of_its_block_alone():
    for value in 1, 2:
        record("--hash", "-o", f"{value}.dat", TROUBLED, "pools", value)
    assert json.loads(flyrec("diff", "--json", "1.dat", "2.dat").stdout)["first"] is None


def test_a_block_does_not_hide_its_pools_addresses():
    for pool in 0, 1:
        record("--hash", "-o", f"{pool}.dat", TROUBLED, "points_into_a_pool", pool)
    assert flyrec("diff", "0.dat", "1.dat").stdout == "no difference in 2 launches\n"


def test_a_block_leaks():
    record(TROUBLED, "pools")
    leaks = json.loads(flyrec("leaks", "--json", status=1).stdout)["leaks"]
    assert [(leak["name"], leak["bytes"], leak["created_by"], functions(leak["site"]))
            for leak in leaks if leak["kind"] == "block"] == [
        ("weights", 8, "flyrec_block_declare", ["pools"])]


def test_blocks_of_one_site_are_told_apart_by_name():
    record("--on", "oom", TROUBLED, "fills_a_pool")
    incident, = incidents()
    live_sites = json.loads(flyrec("leaks", "--json", "--at", "peak").stdout)["sites"]
    for groups_of_memory in incident["allocations"], live_sites[:3]:
        assert [(held.get("name"), held["count"], held["bytes"]) for held in groups_of_memory] == [
            (None, 1, 4096), ("gradients", 2, 2000), ("weights", 1, 1000)]
    assert "2.0 kB in 2 blocks gradients from fills_a_pool" in (
        incident["path"] / "incident.txt").read_text()
    assert re.search(r"\nblock gradients .* 2 +2000\n", flyrec("leaks", "--at", "peak").stdout)


def test_a_block_of_cudas(double):
    assert "<buffer #1+32 output 10, 12>" in live(CUDA / "cuda_ranged", "pools")[0]
