"""flyrec check: misuses, correct programs that look like races, hints and suppressions."""
import json
import re
from pathlib import Path

import pytest

from support import CUDA, flyrec, only_message, program, record

MISUSES = program("misuses")
CUDA_HAZARDS = CUDA / "cuda_hazards"
NEEDS_HASH = ("source_changed", "host_changed", "filled_too_late")


def faults(*words, status):
    """The causes of the findings, and of the hints that are not about speed."""
    answer = json.loads(flyrec("check", "--json", *words, status=status).stdout)
    assert answer["verdict"] == ("clean", "found", "unknown")[status]
    return {"hint: " * each["hint"] + each["cause"] for each in answer["findings"]
            if each["kind"] not in ("hidden-wait", "redundant")}


def assert_only_the_planted_form_has(path, scenario, causes):
    options = ["--hash"] * (scenario in NEEDS_HASH)
    record(*options, path, scenario)
    assert faults(status=1) == set(causes.split())
    record(*options, path, scenario, 1)
    assert faults(status=0) == set()


@pytest.mark.parametrize("scenario, causes", [
    *[(name, name.replace("_", "-")) for name in
      "never_awaited source_changed host_changed still_mapped never_unmapped freed_in_use "
      "writes_read_only reads_write_only other_thread struct_size past_end "
      "map_not_awaited".split()],
    ("filled_too_late", "host-changed"), ("same_host_bytes", "race same-host-bytes"),
    ("updates_read_only", "writes-read-only"),
    *[(name, "uninitialized") for name in
      "small_table never_cleared partly_cleared counter_not_reset".split()],
    *[(name, "race") for name in "unmap_overtaken free_overtakes halves shared_input shared_sum "
      "callback_is_no_wait native_kernel_is_no_wait row_pitches atomic_reset".split()]])
def test_planted_and_corrected(scenario, causes):
    assert_only_the_planted_form_has(MISUSES, scenario, causes)


@pytest.mark.parametrize("scenario, causes", [
    ("never_awaited", "never-awaited"), ("source_changed", "source-changed"),
    ("free_overtakes", "race")])
def test_planted_and_corrected_in_cuda(double, scenario, causes):
    assert_only_the_planted_form_has(CUDA_HAZARDS, scenario, causes)


@pytest.mark.parametrize("scenario", ["source_changed", "filled_too_late"])
def test_contents_on_each_runtime(runtime, scenario):
    record("--hash", MISUSES, scenario)
    assert len(faults(status=1)) == 1


@pytest.mark.parametrize("options", [[], ["--hash"]], ids=str)
def test_an_access_that_depends_on_a_condition_is_only_a_hint(options):
    record(*options, MISUSES, "on_request")
    assert faults(status=0) == {"hint: writes-read-only", "hint: reads-write-only"}
    assert "warning" not in flyrec(MISUSES, "on_request").stderr


def test_a_read_before_the_write_names_its_bytes():
    record(MISUSES, "partly_cleared")
    text = flyrec("check", status=1).stdout
    assert "1@k reads bytes 64-255 of buffer #1" in text and "1@k may read y" in text


@pytest.mark.parametrize("scenario, cause", [
    *[(name, "race") for name in
      "upload_beside_a_table upload_behind_a_bound slots even_and_odd".split()],
    ("no_rounds", "uninitialized"), ("fetched_to_fill", "uninitialized")])
def test_a_correct_form_that_looks_alike_is_only_a_hint(scenario, cause):
    record(MISUSES, scenario)
    assert faults(status=1) == {cause}
    record(MISUSES, scenario, 1)
    assert faults(status=0) == {f"hint: {cause}"}


@pytest.mark.parametrize("scenario, hints", [
    ("empty_list", {"hint: uninitialized"}), ("map_to_update", {"hint: map-not-awaited"}),
    ("partly_cleared_behind_an_index", {"hint: uninitialized"}),
    ("adds_on_request", {"hint: uninitialized"}), ("small_table_behind_an_integer", set())])
def test_a_read_that_is_a_guess(scenario, hints):
    record(MISUSES, scenario)
    assert faults(status=0) == hints


@pytest.mark.parametrize("scenario, words", [
    ("updates_read_only", "1@k writes y"), ("freed_in_use", "clSVMFree frees buffer")])
def test_the_live_view_warns_once(scenario, words):
    warning, = re.findall("warning: .*", flyrec(MISUSES, scenario).stderr)
    assert words in warning and ".c:" in warning


@pytest.mark.parametrize("behind_a_user_event", [0, 1])
def test_commands_may_change_a_source(behind_a_user_event):
    record("--hash", MISUSES, "through_the_host", behind_a_user_event)
    assert faults(status=0) == set()


def test_a_plain_recording_says_what_needs_hashes():
    record(MISUSES, "source_changed")
    assert "record with --hash" in flyrec("check").stdout
    record("--hash", MISUSES, "source_changed", 1)
    assert "record with --hash" not in flyrec("check").stdout


def test_a_write_that_is_seen_is_certain():
    for options, certain in ([], False), (["--hash"], True):
        record(*options, MISUSES, "writes_read_only")
        finding = json.loads(flyrec("check", "--json", status=1).stdout)["findings"][0]
        assert finding["certain"] == certain
        assert finding["detail"].startswith("1@k writes y, bytes 0-255 of buffer #1")


@pytest.mark.parametrize("scenario, words", [
    ("struct_size", "1@k is given 60 bytes for b, which is no multiple of its struct's 16"),
    ("past_end", "1@k indexes x with global ids below 64, but it has 40 elements"),
    ("same_host_bytes", "buffers #1 and #2 overlap in 128 bytes of host memory")])
def test_a_misuse_has_its_numbers(scenario, words):
    record(MISUSES, scenario)
    assert words in flyrec("check", status=1).stdout


def test_a_killed_program_is_not_blamed_for_what_it_left():
    record("sh", "-c", f"{MISUSES} never_awaited; kill -9 $$", status=None)
    assert faults(status=0) == set()


def test_a_guess_is_a_hint():
    record(MISUSES, "halves_reversed", 1)
    assert faults(status=0) == faults("--strict", status=1) == {"hint: race"}
    assert re.match(r"clean: no findings in 2 commands; \d hints?\n\nhint: possible race: ",
                    flyrec("check").stdout)
    assert flyrec("check", "--strict", status=1).stdout.startswith("found: ")


def test_nothing_found_after_a_loss_is_unknown():
    record("--on-full", "overwrite", "--buffer-size", "64K", MISUSES, "long_after_a_race")
    assert faults(status=2) == set()
    assert flyrec("check", status=2).stdout.startswith("unknown: no findings in ")


def test_written_suppressions_accept_another_run_and_nothing_else():
    record(MISUSES, "same_host_bytes")
    flyrec("check", "--write-suppressions", "ok", status=1)
    record(MISUSES, "same_host_bytes")
    assert faults("--strict", "--suppress", "ok", status=0) == set()
    assert "; 2 suppressed" in flyrec("check", "--suppress", "ok").stdout
    Path("moved").write_text(re.sub(r"\.c:\d+", ".c:9999", Path("ok").read_text()))
    assert faults("--suppress", "moved", status=0) == set()

    before = Path("ok").read_text()
    record(MISUSES, "unmap_overtaken")
    result = flyrec("check", "--suppress", "ok", "--write-suppressions", "ok", status=1)
    assert "2 suppressions matched nothing, the first in line 5" in result.stderr
    assert Path("ok").read_text().startswith(before)
    assert faults("--suppress", "ok", status=0) == set()


def test_suppressions_as_people_write_them():
    record(MISUSES, "same_host_bytes")
    for text, left in [
            ("race: clEnqueueFillBuffer", {"same-host-bytes"}),
            ("  Misuse :\tclCreate*  |  * # by design\n\n", {"race"}),
            ("race: clEnqueueFillBuffer | clEnqueueReadBuffer\n", {"race", "same-host-bytes"}),
            ("", {"race", "same-host-bytes"})]:
        Path("ok").write_text(text)
        assert faults("--suppress", "ok", status=1) == left
    Path("ok").write_bytes("# déjà vu\r\n*: * at *(misuses.c:*)\r\n".encode("utf-16"))
    assert faults("--suppress", "ok", status=0) == set()


def test_bad_suppressions():
    record(MISUSES, "never_awaited")
    for text in b"#\nraec: *", b"\nrace", b"\nrace:", b"\n\xff: *":
        Path("bad").write_bytes(text)
        assert re.search("bad.*2", only_message(flyrec("check", "--suppress", "bad", status=2)))
    assert "absent" in only_message(flyrec("check", "--suppress", "absent", status=2))
    flyrec("check", "--write-suppressions", "flyrec.dat", status=2)
    assert faults(status=1) == {"never-awaited"}
