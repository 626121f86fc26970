"""Providers made with <flyrec/command.h>: a small one, and the example."""
import os
import re
import signal

import pytest

from probing import (COUNTERS, SCRIPTS, assert_prints_like_stat, attached, count_both_ways, only,
                     started_by, table_of, table_of_stat, under_gdb)
from support import (BUILD, PRELOAD, SOURCE, TIMEOUT, assert_trace_cmd_agrees, fields_of, flyrec,
                     live, program, record, run, start, stat, wait_until)

QUERY = BUILD / "examples/dax/query"
LIBDAX = BUILD / "examples/dax/libdax.so"
PROVIDER = program("provider")
COMMANDS = "scan_value scan_range translate select extract copy fill and or xor".split()
ROUND = {name: 4 if name == "and" else 2 for name in COMMANDS}


@pytest.mark.parametrize("compiler", ["gcc -std=c99 -D_POSIX_C_SOURCE=199309L -pedantic",
                                      "gcc -fno-pie -no-pie -flto", "g++ -xc++ -pedantic",
                                      "clang"])
def test_it_needs_no_library_and_builds_no_struct_for_nobody(compiler, arenas):
    run(*compiler.split(), "-O2", "-Wall", "-Wextra", "-Werror", "-I", SOURCE / "include",
        SOURCE / "tests/programs/provider.c", "-o", "zip")
    notes = run("readelf", "-n", "zip").stdout
    probes = re.findall(r"Provider: zip\n +Name: (\w+)\n.*Semaphore: 0x0*[1-9a-f]", notes)
    assert sorted(probes) == ["execute", "poll", "post"]
    assert run("./zip").stdout == "0 0 1\n"
    assert run("./zip", env={"LD_PRELOAD": str(PRELOAD), "FLYREC_RECORD": "0"}).stdout == "0 0 1\n"
    assert os.listdir(arenas) == []
    assert record("./zip").stdout == "3 1 1\n"


def test_the_structs_are_laid_out_as_documented():
    checks = []
    for name, size, table in re.findall(r"^`(struct \w+)`.* has (\d+) bytes.*\n\n((?:\|.*\n)+)",
                                        (SOURCE / "docs/usdt-probes.md").read_text(), re.M):
        checks.append(f"sizeof({name}) == {size}")
        for offsets, width, members in re.findall(r"^\| ([\d, ]+) \| (\d+) \| (.*?) \|", table,
                                                  re.M):
            for offset, member in zip(offsets.split(", "), re.findall(r"`(\w+)`", members),
                                      strict=True):
                checks.append(f"offsetof({name}, {member}) == {offset} && "
                              f"sizeof((({name} *)0)->{member}) == {width}")
    assert len(checks) == 3 + 3 + 15 + 15
    run("gcc", "-fsyntax-only", "-I", SOURCE / "include", "-xc", "-",
        input="#include <flyrec/command.h>\n" + "".join(
            f'_Static_assert({check}, "{check}");\n' for check in checks))


def test_each_counter_is_summed_and_absent_is_not_zero():
    record(PROVIDER)
    assert_trace_cmd_agrees()
    summary = stat("--commands")
    assert table_of_stat(summary, ["count", "failed", "elements", *COUNTERS, "latency_ns"]) == {
        "deflate": dict(count=2, failed=0, elements=200, cycles=1000, cross=1, split=2, unzip=3,
                        copy=2, retry=5, nomap=6, emulate=None, latency_ns=2047),
        "<in\033flate>": dict(count=1, failed=1, elements=100, cycles=None, cross=0, split=0,
                              unzip=0, copy=1, retry=0, nomap=0, emulate=None, latency_ns=None),
        "9": dict(count=1, failed=0, elements=None, latency_ns=None, **dict.fromkeys(COUNTERS))}
    assert summary["commands"][0]["histogram"] == [{"from_ns": 512, "count": 1},
                                                   {"from_ns": 1024, "count": 1}]
    assert [(remedy["counter"], remedy["count"]) for remedy in summary["remedies"]] == [
        ("cross", 1), ("split", 1), ("copy", 2), ("unzip", 3), ("retry", 5), ("nomap", 6)]
    text = flyrec("stat").stdout
    assert re.search(r"^deflate +2 +200 +1000\* +1 +2 +3 +2 +5 +6 +- +- ", text, re.M)
    assert "<in\\x1bflate>: 1 of 1 failed\n" in text and "\033" not in text
    assert "posted, and not seen to end: 1\n" in text


def test_commands_are_listed_selected_and_redacted():
    failure = "zip execute <in\\x1bflate> elements=100 copy=1 = error -3\n"
    assert re.sub("0x[0-9a-f]{6,}", "UDATA", live(PROVIDER)[0]) == (
        "zip poll UDATA deflate elements=100 copy=1 = 7; TIME\n"
        "zip execute deflate elements=100 cross=1 split=2 unzip=3 copy=1 retry=5 nomap=6 = 7; "
        f"TIME\n{failure}zip execute command 9 = 0\n")
    assert live("--mode", "CRIT", PROVIDER)[0] == failure
    assert record("-e", "!offload", PROVIDER).stdout == "0 0 1\n"
    record(PROVIDER)
    assert flyrec("report", "-e", "error").stdout == failure
    flyrec("redact", "-o", "safe.dat")
    assert [(post["context"], post["udata"]) for post in fields_of("offload_post", "safe.dat")] == [
        (0, 1), (0, 2)]
    assert fields_of("offload_end", "safe.dat")[0]["udata"] == 1
    assert stat("--commands", "safe.dat")["commands"] == stat("--commands")["commands"]


def test_bpftrace_and_stat_agree_on_the_example(monkeypatch):
    monkeypatch.setenv("DAX_DEBUG_OPTIONS", "perf")
    table = count_both_ways("commands-dax.bt", QUERY, "--rounds", 3)
    assert {name: row["count"] for name, row in table.items()} == {
        name: 3 * count for name, count in ROUND.items()}
    assert table["fill"]["elements"] == table["or"]["elements"] == 6 * 100000
    assert all(row["cycles"] > 0 for row in table.values())
    assert {name: row["unzip"] for name, row in table.items()} == {
        **dict.fromkeys(COMMANDS, 0), "scan_range": 6}
    assert [sum(row[counter] for row in table.values())
            for counter in ("cross", "split", "copy", "retry", "emulate")] == [
        3 * count for count in (366, 60, 6, 1, 2)]


def test_the_examples_table_is_that_of_stat():
    assert_prints_like_stat("commands-dax.bt", QUERY, "--rows", 5000, "--vector", 50)
    slow = started_by("run", [QUERY, "--rows", 100], "slow.bt", "dax", 0).stdout
    assert {name: len(re.findall(rf"^{name} +0 ", slow, re.M)) for name in COMMANDS} == ROUND


def test_the_remedies_work():
    def advice(*options):
        record(QUERY, *options)
        assert all(row["cycles"] is None for row in stat("--commands")["commands"])
        return re.findall(r"^    .*(larger pages|shorter vectors|align|a format)",
                          flyrec("stat", "--commands").stdout, re.M)

    assert advice() == ["larger pages", "shorter vectors", "a format"]
    assert advice("--plain", "--vector", 32768) == ["larger pages"]
    assert advice("--plain", "--page-size", 4 << 20) == ["shorter vectors"]
    assert advice("--plain", "--page-size", 4 << 20, "--vector", 32768) == []


def test_bpftrace_attaches_to_the_running_example():
    with start(QUERY, "--rows", 1000, "--rounds", 0, "--pause", 1) as process:
        try:
            assert "orders" in process.stdout.readline()
            with attached(process.pid, LIBDAX, 2, SCRIPTS / "table", "-n",
                          "commands-dax.bt") as tool:
                wait_for_rounds(process.pid, 200)
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT) == 0
    table = only(["count", "elements"], table_of(tool.output))
    assert sorted(table) == sorted(COMMANDS)
    assert table["xor"]["elements"] == 1000 * table["xor"]["count"]


def wait_for_rounds(pid, switches):
    """A round sleeps fewer than 50 times."""
    def count():
        return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)",
                             open(f"/proc/{pid}/status").read(), re.M)[1])

    first = count()
    wait_until(lambda: count() > first + switches)


def test_gdb_stops_at_each_probe_of_the_example():
    def stop(probe, form, *values):
        return (f'break -probe-stap dax:dax__{probe}\ncommands\nsilent\n'
                f'printf "= {probe} {form}\\n", {", ".join(values)}\ncontinue\nend\n')

    ending = ["%lu %u %lu %d %u", "$_probe_arg0", "*(unsigned *)($_probe_arg1 + 4)",
              "*(unsigned long *)($_probe_arg1 + 200)", "*(int *)$_probe_arg2",
              "*(unsigned *)($_probe_arg3 + 20)"]
    stops = under_gdb(stop("post", "%lu", "$_probe_arg2") + stop("execute", *ending)
                      + stop("poll", *ending) + "run --rows 1000 >/dev/null\n", QUERY)
    posts = [stop[1] for stop in stops if stop[0] == "post"]
    assert len(posts) == 11 and sorted(posts) == sorted(s[3] for s in stops if s[0] == "poll")
    for probe in "execute", "poll":
        ends = [list(map(int, stop[1:])) for stop in stops if stop[0] == probe]
        assert sorted((word, command, status, emulate)
                      for word, command, _, status, emulate in ends) == [
            (0x01010000 | number, number, 0, name == "xor")
            for number, name in enumerate(COMMANDS) for _ in range(ROUND[name] // 2)]
