"""flyrec capture: what is saved, and that it replays."""
import json
import os
import random
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from captures import (base_of, blob, blob_path, capture, disk_bytes, edit, manifest, names,
                      on_oclgrind, replay, results, scenario)
from support import (FLYREC, PIPELINE, SAXPY, flyrec, only_message, program, run, start,
                     wait_until, with_own_mounts)


def ints(name, argument, when):
    data = blob(manifest(name)["arguments"][argument][when])
    return list(struct.unpack(f"{len(data) // 4}i", data))


def needed_blobs():
    return {digest for path in Path("cases/cases").rglob("*.json")
            for digest in re.findall("[0-9a-f]{64}", path.read_text())}


def stored_blobs():
    return {path.stem for path in Path("cases/blobs").iterdir()}


def test_a_manifest_describes_the_launch(runtime):
    assert "wrote 3 cases to cases" in only_message(capture(SAXPY))
    case = manifest("3@saxpy")
    n, a, x, y = case["arguments"]
    assert (case["version"], case["kernel"], case["launch"]) == (1, "saxpy", 3)
    assert (case["global"], case["local"], n["shown"], a["value"]) == ([1024], [64], "1024",
                                                                       "00000040")
    assert blob(x["before"]) == struct.pack("1024f", *range(1024))
    assert blob(y["after"]) == struct.pack("1024f", *(10 + 2 * i for i in range(1024)))
    assert b"y[i] += a * x[i]" in blob(case["units"][0]["code"])
    # The source, x, and the three states of y.
    assert len(stored_blobs()) == 5
    assert results() == ["pass"] * 3


@pytest.mark.parametrize("name, count", [
    ("from_cache", 1), ("from_il", 1), ("aliases", 3), ("sampled", 1), ("images", 1),
    ("assorted", 1), ("linked_list", 1), ("includes", 1), ("linked", 1), ("refused", 1)])
def test_it_replays_and_its_reproducer_passes(runtime, name, count):
    if (runtime, name) == ("rusticl", "linked"):
        pytest.skip("rusticl cannot link this program, even without flyrec")
    if name == "from_cache":
        run(*scenario(name, 1))
    run(*scenario(name))
    capture(*scenario(name))
    Path("elsewhere").mkdir()
    assert results(folder="../cases", cwd="elsewhere") == ["pass"] * count
    flyrec("replay", "cases", "--emit", "out")
    sources = list(Path("out").glob("*/repro.c"))
    assert len(sources) == count
    for source in sources:
        run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", source, "-o", "repro", "-lOpenCL")
        assert run("./repro").stdout.endswith("\npass\n")


def test_behind_a_user_event(runtime):
    capture(program("ordering"), "user_event")
    assert (ints("1@increment", 0, "before"), ints("1@increment", 0, "after")) == ([50], [51])
    capture("--last", 5, program("ordering"), "user_event")
    assert results() == ["pass"] * 2


def test_behind_another_queue(runtime):
    capture(program("ordering"), "two_queues")
    for n in 1, 37, 100:
        assert ints(f"{n}@increment", 0, "before") + ints(f"{n}@increment", 0, "after") == [
            10 * n, 10 * n + 1]


def test_a_failed_dependency_leaves_no_false_case():
    untraced = run(program("ordering"), "failed_dependency").stdout
    assert capture(program("ordering"), "failed_dependency").stdout == untraced
    assert "pass" not in (results() if names() else [])
    assert all("after" not in manifest(name)["arguments"][0] for name in names())


@pytest.mark.parametrize("name", ["behind_callback", "behind_spinner"])
@pytest.mark.parametrize("words, mebibytes, result", [
    ([], 9, "pass"), (["--last", 1], 1, "pass"), ([], 130, "unsupported")])
def test_it_never_waits_for_the_program(name, words, mebibytes, result):
    capture("--kernel", "increment", *words, *scenario(name, mebibytes))
    assert results() == [result]


def test_inside_a_command_buffer(runtime):
    capture(program("arguments"), "command_buffer", int(runtime != "pocl"))
    assert [ints(f"{n}@increment", 0, when) for n in (1, 2) for when in ("before", "after")] == [
        [0, 1], [1, 2], [1, 2], [2, 3]]
    assert results() == ["pass"] * 2


def test_the_program_cannot_tell(runtime):
    for name in "queues", "builds", "process_state":
        untraced = run(program("queries"), name)
        assert capture("--hash", "--nan", program("queries"), name).stdout == untraced.stdout


def test_pointers_into_memory_that_was_not_declared():
    capture(*scenario("linked_list", 1))
    case, = replay()
    assert case["result"] == "unsupported" and "clSetKernelExecInfo" in case["detail"]


def test_an_image_with_its_own_buffer():
    capture(*scenario("views"))
    first, second = replay()
    assert (first["result"], second["result"]) == ("pass", "unsupported")
    assert "one memory twice" in second["detail"]


def test_what_another_device_lacks_is_unsupported():
    run(*scenario("from_cache", 1))
    for name, reason in ("linked_list", "SVM"), ("from_cache", "--source"):
        capture(*scenario(name))
        case, = replay(env=on_oclgrind())
        assert case["result"] == "unsupported" and reason in case["detail"]
    Path("twice.cl").write_text("kernel void twice(global int *x) { x[get_global_id(0)] <<= 1; }")
    assert results("--source", "twice.cl", env=on_oclgrind()) == ["pass"]


@pytest.mark.parametrize("options, expected", [
    ([], [True, False]), (["--last", 1], [False]), (["--last", 2], [True, False]),
    (["--launch", 1], [True]), (["--launch", 2], [False])])
def test_a_case_says_whether_its_memory_is_fresh(options, expected):
    capture(*options, *scenario("fresh_memory"))
    assert [manifest(name)["arguments"][0].get("fresh", False) for name in names()] == expected


def origins():
    return [unit["origin"] for unit in manifest("1@twice")["units"]]


@pytest.mark.parametrize("more_times", [0, 2])
def test_a_binary_that_the_program_built_keeps_its_source(runtime, more_times):
    assert "no source" not in capture(*scenario("from_binary", more_times)).stderr
    unit, = manifest("1@twice")["units"]
    assert (unit["origin"], unit["options"]) == ("source", "-I . -DMORE=1")
    assert blob(unit["includes"][0]["code"]) == b"#define FACTOR (1 + MORE)\n"
    assert results(env=on_oclgrind()) == ["pass"]


@pytest.mark.parametrize("reloaded", [1, 2, 3], ids=["part", "whole", "both"])
def test_a_linked_binary_keeps_its_sources(reloaded):
    capture(*scenario("linked_binary", reloaded))
    assert origins() == ["source"] * 2
    assert results() == results(env=on_oclgrind()) == ["pass"]


def test_a_binary_from_another_process_has_a_source_only_within_the_run():
    capture("sh", "-c", '"$0" from_cache 1 && "$0" from_cache', program("cases"))
    assert origins() == ["source"]
    assert "1 case has no source" in capture(*scenario("from_cache")).stderr
    assert origins() == ["binary"]


def test_large_buffers_and_images():
    capture(*scenario("large", 40))
    assert results() == ["pass"] * 2
    assert manifest("1@ends")["arguments"][0]["after"] == manifest("2@ends")["arguments"][0][
        "before"]
    capture(*scenario("images", 1))
    assert blob(manifest("1@corners")["arguments"][3]["before"]) == struct.pack(
        "2800000f", *range(2800000))
    assert results() == ["pass"]


def test_too_large_to_keep_behind_a_user_event():
    assert "1 cannot be replayed" in capture(*scenario("large", 200)).stderr
    first, second = replay()
    assert first["result"] == "pass"
    assert second["result"] == "unsupported" and "too large" in second["detail"]


def test_selection_and_datasets():
    capture("--kernel", "sc*", "--launch", "2-3", PIPELINE)
    capture("--dataset", "../two words", "--launch", 1, PIPELINE)
    capture(SAXPY, env={"LD_KERNEL_SUBDIR_PREFIX": "old", "LD_KERNEL_FILTER": "saxpy:2"})
    assert names() == ["2@scale", "3@scale"]
    assert names(dataset="%2E.%2Ftwo%20words") == ["1@blur", "1@scale"]
    assert names(dataset="old") == ["2@saxpy"]
    assert len(replay()) == 5
    assert [case["kernel"] for case in replay("--dataset", "../two words")] == ["blur", "scale"]
    assert len(replay(folder="cases/cases/old")) == 1
    assert len(replay(folder="cases/cases/default/3@scale.json")) == 1
    assert "kernels seen: blur, scale" in capture("--kernel", "nope", PIPELINE).stderr
    assert names() == ["2@scale", "3@scale"]


def test_an_earlier_capture_is_kept_once():
    capture(SAXPY)
    assert "default.old" in capture("--launch", 1, PIPELINE).stderr
    assert results(folder="cases/cases/default.old") == ["pass"] * 3
    capture(*scenario("many", 1))
    assert (names(), names(dataset="default.old")) == (["1@increment"], ["1@blur", "1@scale"])
    assert stored_blobs() == needed_blobs()


def test_a_small_change_is_stored_as_a_patch():
    capture(*scenario("many", 2))
    counts, = manifest("2@increment")["arguments"]
    assert base_of(counts["after"]) == counts["before"]
    assert blob_path(counts["after"]).stat().st_size < 200
    assert ints("2@increment", 0, "after")[4:] == ints("2@increment", 0, "before")[4:]
    assert results() == ["pass"] * 2

    # The base stays for as long as its patch is needed.
    edit("2@increment", lambda case: case["arguments"][0].update(before=counts["after"]))
    for _ in range(3):
        capture("--dataset", "other", SAXPY)
    assert blob(counts["after"])

    looped = bytearray(blob_path(counts["after"]).read_bytes())
    looped[8:72] = counts["after"]["sha256"].encode()
    blob_path(counts["after"]).write_bytes(looped)
    assert "is damaged" in replay("--dataset", "default", status=1)[1]["detail"]


def test_each_process_has_its_own_cases():
    capture(*scenario("two_processes"))
    assert sorted(ints(name, 0, "after") for name in names()) == [[2], [3]]


def test_last_keeps_the_newest():
    capture("--last", 3, *scenario("many", 50))
    assert names() == ["48@increment", "49@increment", "50@increment"]
    assert stored_blobs() == needed_blobs()
    assert results() == ["pass"] * 3


def test_last_has_the_launch_that_crashes(runtime):
    if runtime == "oclgrind":
        pytest.skip("Oclgrind reports a wild read and goes on")
    assert "1 did not finish" in capture("--last", 2, PIPELINE, "crash",
                                         status=-signal.SIGSEGV).stderr
    before, crashing = replay(status=1)
    assert (before["kernel"], before["launch"], before["result"]) == ("scale", 3, "pass")
    assert (crashing["launch"], crashing["result"]) == (4, "fail")
    assert crashing["detail"].startswith("crashed with SIGSEGV while running the kernel")


def test_last_has_the_launch_that_hangs():
    with start(FLYREC, "capture", "-o", "cases", "--last", 1, *scenario("hangs")) as process:
        try:
            wait_until(lambda: names() == ["6@spin"])
            assert "in use" in only_message(capture(SAXPY, status=125))
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    assert ints("6@spin", 0, "before") == [6]
    case, = replay("--timeout", "3s", status=1)
    assert case["detail"].startswith("timed out after 3.0 s while")


@pytest.mark.parametrize("slow_one_first", [0, 1])
def test_last_keeps_a_hang_while_another_queue_goes_on(slow_one_first):
    with start(FLYREC, "capture", "-o", "cases", "--last", 1,
               *scenario("hangs_beside", slow_one_first),
               env={**os.environ, "POCL_MAX_PTHREAD_COUNT": "2"}) as process:
        assert process.stdout.readline() == "done\n"
        process.terminate()
    assert names() == ["1@spin"]


def test_capturing_again_repairs_a_blob():
    capture(SAXPY)
    for path in Path("cases/blobs").iterdir():
        path.write_bytes(path.read_bytes()[:-1])
    capture("--dataset", "again", SAXPY)
    assert results() == ["pass"] * 6


def test_other_files_in_the_folder_are_left_alone():
    capture(SAXPY)
    Path("cases/cases/default/notes.json").write_text("mine")
    os.mkfifo("cases/cases/pipe")
    kept = Path("cases/cases/default/1@saxpy.json").read_text()
    Path("cases/cases/kept.txt").write_text(kept, "utf-16")
    for _ in range(3):
        capture("--launch", 1, PIPELINE)
    assert [path.read_text() for path in Path("cases").rglob("notes.json")] == ["mine"]
    assert blob(json.loads(kept)["arguments"][3]["after"])
    Path("linked").mkdir()
    Path("linked/blobs").symlink_to("../cases/blobs")
    assert "it is a link" in only_message(capture(SAXPY, folder="linked", status=125))


def test_a_case_is_whole_or_absent_after_a_kill():
    generator = random.Random(4)
    for turn in range(12):
        folder = Path(f"killed{turn}")
        last = ["--last", 4] * (turn % 2)
        with start(FLYREC, "capture", "-o", folder, *last, *scenario("many")) as process:
            try:
                wait_until(lambda: len(names(folder)) > 1)
                time.sleep(generator.random() * 0.02)
            finally:
                os.killpg(process.pid, signal.SIGKILL)
        newest = sorted(names(folder), key=lambda name: int(name.split("@")[0]))[-3:]
        for name in newest:
            case = manifest(name, folder)
            assert len(blob(case["arguments"][0]["before"], folder)) == 16384
            assert case["outcome"] == "unfinished" or blob(case["arguments"][0]["after"], folder)
        assert results("--launch", newest[-1].split("@")[0], folder=folder) == ["pass"]


def test_the_budget_says_when_it_is_reached():
    result = capture("--max-size", "0.390625M", *scenario("many", 500))
    assert "the size budget of 409.6 kB is reached" in result.stderr
    assert 3 < len(names()) < 20 and disk_bytes() <= 409600 + 4096
    assert stored_blobs() == needed_blobs()
    assert set(results()) == {"pass"}
    summary = json.loads(capture("--json", "--max-size", "200K", "--last", 99,
                                 *scenario("many", 30), folder="newest").stderr)
    assert "30@increment" in names("newest") and summary["cases"] == len(names("newest")) < 6
    assert "budget" in capture("--max-size", "8K", "--last", 1, *scenario("many", 2),
                               folder="none").stderr


def test_a_full_disk():
    Path("small").mkdir()
    result = with_own_mounts(f"mount -t tmpfs -o size=300k none small;"
                             f"{FLYREC} capture -o small {program('cases')} many 100; echo $?;"
                             f"{FLYREC} replay small | tail -1")
    assert "No space left on device; the cases so far are whole" in result.stderr
    assert re.match(r"125\n[1-9]\d? passed, 0 failed", result.stdout)


@pytest.mark.parametrize("words, status, message", [
    ([SAXPY], 2, "-o is missing"),
    (["-o", "/proc/none", SAXPY], 125, "cannot write /proc/none"),
    (["-o", "x", "--last", "0", SAXPY], 2, "--last: '0' is not a whole number from 1"),
    (["-o", "x", "--max-size", "lots", SAXPY], 2, "--max-size: 'lots' is not a size"),
    (["-o", "x", "--max-size", "1.5", SAXPY], 2, "--max-size: '1.5' is not a size"),
])
def test_bad_usage(words, status, message):
    result = flyrec("capture", *words, status=status)
    assert message in only_message(result) and result.stdout == ""
