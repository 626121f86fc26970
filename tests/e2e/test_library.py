# SPDX-License-Identifier: MIT
"""libflyrec's trace points, and what is read back from them."""
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from support import (BUILD, LIBRARY, SOURCE, assert_trace_cmd_agrees, fields_of, flyrec, info,
                     lines, live, messages, program, record, recover_last, report, run, stat)

LOGGING = program("logging")
FORMATS = program("formats")
LIFE = ["preinit", "constructor", "object made", "type bytes=1", "type bytes=8", "attempt",
        "a temporary in a lambda", "attempt begin_ns", "thrown", "object destroyed", "destructor"]


@pytest.mark.parametrize("scenario", ["every_kind", "levels", "integers", "strings",
                                      "bad_options", "known_names"])
def test_recorded_and_live(scenario):
    expected = record(LOGGING, scenario).stdout
    assert report() == expected
    assert_trace_cmd_agrees()
    assert live(LOGGING, scenario) == (expected, expected)


def test_a_long_stream_is_compressed_by_flyrec_itself_and_read_by_others():
    record(LOGGING, "steady")
    printed = run("trace-cmd", "report", "-i", "flyrec.dat").stdout
    assert re.findall(r"\[a\] (\d+) (\d+) a string .* a long one", printed) == [
        (str(i), str(i * 7919 % 10007)) for i in range(20000)]
    # libzstd's frames have a checksum, and so another header.
    if "avx2" in Path("/proc/cpuinfo").read_text():
        assert b"\x28\xb5\x2f\xfd\xa0" in Path("flyrec.dat").read_bytes()


def test_recovered():
    result = run(LOGGING, "every_kind", int(signal.SIGKILL), status=-signal.SIGKILL)
    assert result.stderr == ""
    recover_last()
    assert report() == "--- 0 events were overwritten ---\n" + result.stdout
    assert_trace_cmd_agrees()


def test_json_and_statistics():
    record(LOGGING, "every_kind")
    first = next(line for line in lines() if line["system"] == "dma")
    assert (first["event"], first["text"], first["level"], Path(first["file"]).name) == (
        "log", "queue 3 stalled for 1500 ns: no credits", 2, "logging.c")
    assert fields_of("submit") == [{"queue": -7, "tag": "first", "load": 0.5, "at": 16}]
    begin, end = [line for line in lines() if line["event"].startswith("map_")]
    assert end["fields"] == {"begin_ns": begin["ts"], "duration_ns": end["ts"] - begin["ts"]}
    span, = stat()["spans"]
    assert (span["name"], span["count"], span["total_ns"]) == ("map", 1, end["ts"] - begin["ts"])
    counter, = stat()["counters"]
    assert [counter[key] for key in ("count", "last", "min", "max")] == [3, 1, -1, 1]
    assert "[dma] queue 3 stalled for 1500 ns: no credits" in run(
        "trace-cmd", "report", "-i", "flyrec.dat").stdout


def test_selection_when_reading():
    record(LOGGING, "every_kind")
    assert report("--level", 0) == "dma <0> no arguments, 100%\n"
    assert report("--channel", "d*") == report("-e", "log") == report()
    assert report("--channel", "other") == report("-e", "!log") == ""


@pytest.mark.parametrize("rule, a, b", [
    ("5", 6, 6), ("a=7", 8, 4), ("a=off,1", 0, 2), ("*=debug,b=0", 8, 1), ("b:6", 4, 7)])
def test_levels_from_the_environment(rule, a, b):
    run(LOGGING, "serves", input="crash\n", env={"FLYREC_LEVEL": rule}, status=-signal.SIGSEGV)
    recover_last()
    assert (len(messages("a")), len(messages("b"))) == (a, b)
    record("--level", rule, LOGGING, "serves", input="line\n")
    assert (len(messages("a")), len(messages("b"))) == (a, b)


def test_crit_keeps_channels_to_their_errors():
    record("--mode", "CRIT", "--level", "a=7,b=1", LOGGING, "serves", input="line\n")
    assert (len(messages("a")), len(messages("b"))) == (4, 2)


def test_a_bad_level_in_the_environment_is_named_and_ignored():
    result = run(LOGGING, "serves", input="crash\n", env={"FLYREC_LEVEL": "a=9"}, status=None)
    assert re.fullmatch("flyrec: ignoring FLYREC_LEVEL.*9.*\n", result.stderr)
    recover_last()
    assert len(messages("a")) == 4


def test_a_chatty_channel_spares_a_quiet_one():
    count = 1000000
    pid = run(LOGGING, "chatty_and_quiet", count, status=-signal.SIGABRT).stdout.strip()
    flyrec("recover", pid)
    kept = [int(text) for text in messages("chatty")]
    assert messages("quiet") == ["first", "last"]
    assert kept == list(range(kept[0], count))
    assert 7 * 4000 <= len(kept) * 20 <= 8 * 4000
    assert report().startswith(f"--- {kept[0]} events were overwritten ---\n---   chatty: ")
    assert info()["overwritten"] == stat()["lost"] == kept[0]


def test_a_quiet_channel_can_still_grow_when_chatty_threads_came_first():
    run(LOGGING, "quiet_comes_late", 50000, env={"FLYREC_AT_EXIT": "keep"})
    recover_last()
    assert len(messages("quiet", "--channel", "quiet")) == 50000


def test_a_record_larger_than_a_page_is_overwritten_as_one_event():
    run(LOGGING, "large_records", 1000, env={"FLYREC_AT_EXIT": "keep"})
    listed = json.loads(flyrec("list", "--json").stdout)["programs"][0]["channels"][0]
    recover_last()
    kept, overwritten = stat()["messages"][0]["count"], info()["channels"][0]["overwritten"]
    assert 50 < kept == 1000 - overwritten == 1000 - stat()["lost"]
    assert listed["events"] in (kept, kept + 1)
    assert not any("truncated" in text for text in messages("large"))


def test_a_notice_into_a_closed_pipe_does_not_kill():
    reading, writing = os.pipe()
    os.close(reading)
    assert subprocess.call([LOGGING, "assertion"], stdout=subprocess.DEVNULL, stderr=writing) == 0
    os.close(writing)


def test_an_assertion_keeps_the_history_through_a_clean_exit():
    result = run(LOGGING, "assertion")
    pid = result.stdout.strip()
    assert result.stderr == (
        f"flyrec: channel guarded is frozen; for its history, run: flyrec recover {pid}\n")
    flyrec("recover", pid)
    assert messages("guarded") == [*"012345", "assertion failed: i < 5"]
    assert messages("other")[-1] == "9999"
    assert "guarded: frozen" in report()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_formats_agree_with_printf(seed):
    expected = record(FORMATS, "random", seed).stdout.splitlines()
    assert len(expected) == 3000
    assert messages("formats") == expected
    assert_trace_cmd_agrees()


def test_rare_formats_agree_with_printf():
    assert record(FORMATS, "rare").stdout.splitlines() == messages("formats")
    assert_trace_cmd_agrees()


def test_what_cannot_be_obeyed_is_marked():
    expected = record(FORMATS, "marks").stdout.splitlines()
    *plain, text, data, width, letter, end, huge_format, _ = messages("formats")
    assert plain == expected
    assert re.fullmatch(r"h{8000,8192}\[truncated\] then 9", text)
    assert data.startswith("100000 bytes:\n0000: 68 68") and data.endswith("68 [truncated]")
    assert width == "1".rjust(16384) + "[width reduced]"
    assert letter.startswith("1 %y %s [not formatted: ")
    assert end.startswith("1 % [not formatted: ")
    assert huge_format == "h" * 99999
    assert not re.search("[\033\a]", report())
    assert_trace_cmd_agrees()


def lifespan():
    return [re.sub("(?<=begin_ns).*", "", text) for text in messages("life")]


def test_cxx_from_before_any_constructor_to_the_last_destructor(arenas):
    record(program("lifespan"))
    assert lifespan() == LIFE
    assert run(program("lifespan")).stderr == "" and not list(arenas.iterdir())
    run(program("lifespan"), "crash", status=-signal.SIGABRT)
    recover_last()
    assert lifespan() == LIFE


def test_one_timeline_with_the_accelerator_calls():
    record(program("workers"), "logs_around_launches", 200)
    names = [line["event"] for line in lines()]
    assert [name for name in names if name in ("before", "launch", "after")] == [
        "before", "launch", "after"] * 200
    assert len(info()["processes"]) == 1
    assert_trace_cmd_agrees()


@pytest.mark.parametrize("compiler, standard", [
    ("gcc", "c99"), ("gcc", "c11"), ("g++", "c++11"), ("g++", "c++20"), ("clang", "c99"),
    ("clang++", "c++11")])
def test_the_compiler_checks_formats_and_finds_no_other_fault(compiler, standard):
    def compile_(call, status):
        source = f"#include <flyrec/flyrec.h>\nvoid f(flyrec_channel *c) {{ {call}; }}\n"
        return run(compiler, f"-std={standard}", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow",
                   "-Wconversion", "-Wformat=2", "-Werror", "-I", SOURCE / "include", "-O2", "-S",
                   "-x", standard.rstrip("0123456789"), "-", input=source, status=status).stderr

    compile_('static FLYREC_DEFINE_CHANNEL(s, "s", 3, 0, 0); FLYREC_SCOPE(c, 1, "a");'
             'flyrec_log(s, 1, "none"); flyrec_data(c, 1, "", 1); flyrec_counter(c, 1, "n", 1);'
             "flyrec_assert(c, c)", 0)
    for macro in "flyrec_log", "flyrec_event", "FLYREC_SCOPE":
        assert re.search("-Werror(=|,-W)format", compile_(f'{macro}(c, 1, "a b=%s", 1)', 1))


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_one_site_with_several_formats(compiler):
    Path("a.c").write_text("""#include <flyrec/flyrec.h>
        static FLYREC_DEFINE_CHANNEL(c, "c", 3, 0, 0);
        static inline __attribute__((always_inline)) void say(const char *format, int n)
        { flyrec_log(c, 1, format, n); flyrec_log(c, 1, n % 2 ? "odd %d" : "even %d", n); }
        int main(void) { say("a %d", 1); say("b %x", 10); say("a %d", 3); return 0; }""")
    run(compiler, "-O2", "-I", SOURCE / "include", "a.c", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}")
    record("./a.out")
    assert messages("c") == ["a 1", "odd 1", "b a", "even 10", "a 3", "odd 3"]


def test_the_example_in_the_manual():
    page = (SOURCE / "docs/host-trace-points.md").read_text()
    source, command = re.findall(r"```(?:c|sh)\n(.*?)```", page, re.S)
    Path("app.c").write_text(source)
    Path("include").symlink_to(SOURCE / "include")
    Path("build").symlink_to(BUILD)
    run("sh", "-c", command)
    assert "channel dma is frozen" in run("./a.out").stderr
    recover_last()
    shown = re.findall(r"^\| `flyrec_.* \| `(.*)` \|$", page, re.M)
    assert len(shown) == 6 and all(line in report() for line in shown)


def test_the_exported_names():
    exported = run("nm", "-D", "--defined-only", "-j", LIBRARY).stdout.split()
    assert {name.split("@@")[0] for name in exported if name.endswith("@@FLYREC_1")} == {
        "flyrec_" + name for name in """channel_open channel_close channel_freeze channel_level
        channel_set_level log vlog data write_ write_data_ begin_ end_ fail_""".split()}
    assert all(name.lower().startswith("flyrec_") for name in exported)
