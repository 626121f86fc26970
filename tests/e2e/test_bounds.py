"""--config-file, the size caps, the window, the threads, and what a trace says of its making."""
import hashlib
import json
import os
import re
import signal
from pathlib import Path

import pytest

from kernels import COUNTING, POINTED, kernel, points, texts
from support import (FLYREC, SAXPY, TIMEOUT, assert_trace_cmd_agrees, calls, fields_of, flyrec,
                     info, launches, messages, only_message, program, record, recover_last, report,
                     run, start, stat, wait_until)

STOP, EVICT = 0, 1
CLEAN = """{
    "limits_config": {
        "log_file_max_size_in_bytes": 1048576,
        "bin_file_max_size_in_bytes": 104857600,
        "file_size_limit_policy": 1
    },
    "threads_config": {
        "printer_thread": {"thread_priority": -1, "thread_core": 0}
    }
}
"""
NOISY = 'FLYREC_TRACE("%u", (uint)atomic_inc(x) * 2654435761u);'


def configure(policy=None, trace=0, log=0, **threads):
    Path("c.json").write_text(
        json.dumps({
            "limits_config": {
                "bin_file_max_size_in_bytes": trace,
                "log_file_max_size_in_bytes": log,
                "file_size_limit_policy": policy
            },
            "threads_config": {
                f"{name}_thread": {
                    "thread_priority": priority,
                    "thread_core": core
                }
                for name, (priority, core) in threads.items()
            }
        }))
    return ["--config-file", "c.json"]


def effective(data):
    Path("c.json").write_bytes(data)
    echoed = flyrec("record", "--config-file", "c.json", "true").stderr
    stored = info()["config"]
    assert all(f"flyrec: configuration: {key}={value}\n" in echoed for key, value in stored.items())
    return stored


@pytest.mark.parametrize("data", [
    CLEAN.encode("utf-8-sig"),
    CLEAN.replace("\n", "\r\n").encode(),
    CLEAN.replace("\n", "\r").encode(),
    CLEAN.encode("utf-16"),
    CLEAN.encode("utf-32"),
    ("\ufeff" + CLEAN).encode("utf-16-be"),
    re.sub(r": (-?\d+)", r': " \1"', CLEAN).encode(),
    CLEAN.replace("104857600", '"100M"').encode(),
    CLEAN.replace("104857600", '"100 MiB"').replace("1048576", "1.048576e6").encode(),
    CLEAN.replace(",\n", ", // why, \"}\n").replace("{\n", "{ /* a\nb */ # c\n").encode(),
    CLEAN.replace(": ", ": /** a: 1 **/ ").encode(),
    CLEAN.replace("}", ",}").replace(",\n,}", "}").encode(),
    CLEAN.upper().encode(),
    CLEAN.replace('"', "'").encode(),
    CLEAN.replace("{\n", '{"_comment": ["a", {"b": 1}],\n').encode()
], ids=lambda data: hashlib.md5(data).hexdigest()[:6])
def test_a_file_as_people_save_it(data):
    clean = effective(CLEAN.encode())
    assert clean["limits_config.bin_file_max_size_in_bytes"] == 100 << 20
    assert clean["threads_config.printer_thread.thread_core"] == 0 and len(clean) == 11
    assert effective(data) == clean


@pytest.mark.parametrize("old, new, words", [
    ("bin_file_max", "bin_fil_max",
     'line 4: unknown key "bin_fil_max_size_in_bytes"; '
     'the nearest known one is "bin_file_max_size_in_bytes"'),
    ("thread_core", "core", 'line 8: unknown key "core"; the nearest known one is "thread_core"'),
    ('"threads_config": {', '"file_size_limit_policy": 0, "threads_config": {',
     'line 7: unknown key "file_size_limit_policy" here; '
     'the nearest known one is "file_size_limit_policy", in limits_config'),
    ('"file_size_limit_policy": 1', "",
     "line 3: log_file_max_size_in_bytes needs a file_size_limit_policy"),
    ('policy": 1', 'policy": 2', 'line 5: file_size_limit_policy: "2" is neither 0'),
    ("104857600", '"100 parsecs"',
     'line 4: bin_file_max_size_in_bytes: "100 parsecs" is not a size'),
    ("104857600", "-5", "line 4: bin_file_max_size_in_bytes"),
    ("104857600", "100", "is less than the 16384 bytes"), ("104857600", "104,857,600", "line 4: "),
    ("104857600", "1e400", "is not a size"),
    ("1048576,", "1048576",
     "line 4: there is '\"bin_file_max_size_in_by' where a comma or } should be"),
    ('"log_file', '"bin_file', 'line 4: "bin_file_max_size_in_bytes" is there already, on line 3'),
    ('"thread_core"', "\u201cthread_core\u201d", "line 8: there is a curly quotation mark"),
    ('priority": -1', 'priority": 100', "line 8: thread_priority"),
    ('core": 0', 'core": [0]', "line 8: thread_core must be a number"),
    ("    }\n}\n", "", "line 9: the file ends where"),
    (CLEAN, "", "line 1: the file ends where { should be"),
    (CLEAN, '{"_": ' + "[" * 100000, "nested more than 32 deep"),
    ('"threads_config"', "threads_config", "line 7: there is 'threads_config: {' where a key in"),
    ("104857600", "100M", "line 4: there is 'M,' where"),
    ("104857600", "0.1", "is less than the 16384 bytes"),
    ("1048576,", "1048576, /* why", "line 11: the file ends where the end of a string, comment"),
    ("    ", "\u00a0", "line 2: there is a no-break space"),
    ("    }\n}\n", "}}\n}", "line 10: there is '}' where the end of the file should be"),
    ('{"thread_priority": -1, "thread_core": 0}', "[]", "line 8: printer_thread must be an object"),
    (CLEAN, " " * 2000000, "at most 1 MiB")
], ids=lambda text: text[:12])
def test_a_bad_file_gets_its_line_and_cause(old, new, words):
    Path("c.json").write_text(CLEAN.replace(old, new, 1))
    assert words in only_message(record("--config-file", "c.json", "touch", "ran", status=2))
    assert os.listdir() == ["c.json"]


@pytest.mark.parametrize("data, words", [
    (CLEAN.encode("utf-16-le"), "c.json:1: a NUL is no text; for UTF-16 without a byte-order mark"),
    (CLEAN.encode("utf-16-be"), "c.json:1: a NUL is no text; for UTF-16 without a byte-order mark"),
    (CLEAN.replace("{\n", "{\n// \ud83d\n").encode("utf-16", "surrogatepass"),
     "c.json:2: byte 0x3d is not text in UTF-16"),
    (CLEAN.replace("{\n", "{\n// größe\n").encode("cp1252"),
     "c.json:2: byte 0xf6 is not text in UTF-8"),
], ids=["le", "be", "surrogate", "cp1252"])
def test_an_encoding_is_neither_guessed_nor_repaired(data, words):
    Path("c.json").write_bytes(data)
    message = only_message(record("--config-file", "c.json", "true", status=2))
    assert words in message and "save the file as UTF-8" in message


def test_the_threads_are_real():
    core = max(os.sched_getaffinity(0))
    options = configure(receiver=(-1, core), binary_writer=(0, core), file_writer=(-1, core),
                        printer=(-1, -1))
    process = start(FLYREC, *options, "--output-file", "flyrec.dat", "--log-file", "log.txt", "sh",
                    "-c", f"{SAXPY}; read _")
    process.stdout.readline()
    threads = {(task / "comm").read_text().strip(): task
               for task in Path(f"/proc/{process.pid}/task").iterdir()}
    assert {
        name: os.sched_getaffinity(int(threads[name].name))
        for name in ("receiver", "binary-writer", "file-writer", "printer")
    } == {
        "receiver": {core},
        "binary-writer": {core},
        "file-writer": {core},
        "printer": os.sched_getaffinity(0)
    }
    assert os.sched_getscheduler(int(threads["binary-writer"].name)) == os.SCHED_OTHER
    assert "3@saxpy" in process.communicate("\n", TIMEOUT)[1]
    assert Path("log.txt").read_text() == flyrec("report").stdout


def test_what_cannot_be_granted_warns_and_goes_on():
    unprivileged = ["setpriv", "--bounding-set", "-sys_nice"] * (os.geteuid() == 0)
    result = run("prlimit", "--rtprio=0", *unprivileged, FLYREC, "record",
                 *configure(receiver=(50, 1000)), SAXPY)
    assert "the receiver thread cannot have priority 50" in result.stderr
    assert "cannot have core 1000" in result.stderr and launches() == {"saxpy": 3}


def record_noise(*options, count=3000):
    kernel(NOISY)
    result = flyrec("record", *options, POINTED, "plain", count, env={"ITEMS": "32"})
    assert result.stdout == f"{count * 32}\n"
    return result


@pytest.mark.parametrize("cap", [32 << 10, 300000])
@pytest.mark.parametrize("policy", [STOP, EVICT])
def test_the_cap_bounds_the_file_which_uses_most_of_it(policy, cap):
    result = record_noise(*configure(policy, cap), "--sync")
    assert 0.85 * cap < Path("flyrec.dat").stat().st_size <= cap
    numbers = [launch["number"] for launch in fields_of("launch")]
    first = 1 if policy == STOP else 3001 - len(numbers)
    assert numbers == [*range(first, first + len(numbers))]
    listing, facts = report(), info()
    assert "int *x=<buffer #0>" in listing and "); unfinished\n" not in listing
    assert "size cap" in listing and "size cap" in result.stderr
    assert {line["kernel"] for line in points()} == {"k"} and len(numbers) < 3000
    assert facts["lost"] == facts["evicted" if policy == EVICT else "past_cap"] > 0
    assert policy == EVICT or "has not ended" not in flyrec("stat").stdout
    assert sorted(os.listdir()) == ["c.json", "flyrec.dat", "k.cl"]
    assert_trace_cmd_agrees()


@pytest.mark.parametrize("size, policy", [("32k", None), ("0.03125 MiB", STOP)])
def test_max_size_needs_no_file_and_replaces_a_files_cap(size, policy):
    record_noise("--max-size", size, *(configure(STOP, 1 << 20) if policy == STOP else []),
                 "--sync", count=400)
    assert 0.85 * 32768 < Path("flyrec.dat").stat().st_size <= 32768
    numbers = [launch["number"] for launch in fields_of("launch")]
    assert (1 in numbers, 400 in numbers) == (policy == STOP, policy != STOP)
    assert info()["past_cap" if policy == STOP else "evicted"] > 0


@pytest.mark.parametrize("words, cause", [
    ("record --max-size big", "is not a size"), ("record --max-size 1,5G", "is not a size"),
    ("record --max-size 100", "less than the 16384 bytes"), ("--max-size 1M", "--output-file")])
def test_a_bad_max_size_runs_nothing(words, cause):
    assert cause in only_message(flyrec(*words.split(), "touch", "ran", status=2))
    assert os.listdir() == []


def test_nothing_is_evicted_unseen():
    record_noise("--sync", count=300)
    whole = stat()["events"]
    record_noise(*configure(EVICT, 32 << 10), "--sync", count=300)
    assert stat()["events"] - len(fields_of("gap") +
                                  fields_of("device_gap")) + stat()["lost"] == whole


def test_disk_use_on_the_way_and_recovery_after_eviction():
    cap, most = 64 << 10, 0
    kernel(NOISY)
    process = start(FLYREC, "record", *configure(EVICT, cap), "--sync", POINTED, "plain", 10**8,
                    env={
                        **os.environ, "ITEMS": "32"
                    })
    spools = set()

    def has_trimmed_often():
        nonlocal most
        try:
            files = [path.stat() for path in Path().glob("flyrec.dat*")]
        except FileNotFoundError:
            return False
        most = max(most, sum(file.st_size for file in files))
        spools.update(file.st_size for file in files if file.st_size > cap)
        return len(spools) > 40

    wait_until(has_trimmed_often)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait(TIMEOUT)
    assert cap < most < 3.2 * cap
    recover_last()
    assert launches()["k"] > 0 and stat()["lost"] > 0


@pytest.mark.parametrize("policy", [STOP, EVICT])
def test_the_cap_of_the_log(policy):
    record_noise(*configure(policy, 1 << 30, 100000), "--log-file", "log.txt", "--sync", count=1000)
    log = Path("log.txt").read_text()
    assert 90000 < len(log) <= 100000 and ("\n1@k<" in log, "\n1000@k<"
                                           in log) == (policy == STOP, policy == EVICT)
    assert log.endswith("\n--- stopped at the size cap ---\n") if policy == STOP else re.match(
        r"--- older.*\n\S", log)
    assert info()["stopped"] == ("the size cap" if policy == STOP else None)


def test_the_window():
    kernel(COUNTING)
    record(POINTED, "plain")  # compiles it
    process = start(FLYREC, "record", "-q", "--delay", 1, "--duration", "500ms", "sh", "-c",
                    f"{POINTED} steady 100; read _; exit 3")
    wait_until(Path("flyrec.dat.old").exists)
    assert process.communicate("\n", TIMEOUT) == ("100\n", "") and process.returncode == 3
    facts, kernels = info(), stat()["kernels"]
    times = [line["ts"] - facts["start_ns"] for line in points()]
    assert 1e9 <= min(times) and max(times) < 1.7e9 and 5 < kernels[0]["launches"] == len(
        times) <= 25
    assert kernels[0]["unfinished"] == 0 and "clBuildProgram" not in calls(
    ) and "int *x=<buffer #0>" in report()
    assert facts["window_end_realtime_ns"] - facts["window_start_realtime_ns"] == 5e8
    assert "only a part of the run" in flyrec("leaks", status=None).stderr


def test_the_window_holds_for_channels():
    every_kind = f"{program('logging')} every_kind"
    record("sh", "-c", every_kind)
    once = messages("dma")
    record("--delay", 1, "sh", "-c", f"{every_kind}; sleep 1.2; {every_kind}")
    assert len(messages("dma")) == len(once) == stat()["events"] - 2


def test_decoding_by_that_tools_flags():
    kernel(COUNTING)
    flyrec("--device", 0, "--mode", "TRACE", "--sub-mode", "DBUF", "--output-file", "t.dat",
           POINTED, "plain")
    flyrec("--device", 0, "--input-file", "t.dat", "--parse-file", "t.txt")
    assert Path("t.txt").read_text() == flyrec("report",
                                               "t.dat").stdout and texts("t.dat") == ["item 0"]
    assert "t.dat is an input" in only_message(
        flyrec("--input-file", "t.dat", "--parse-file", "./t.dat", status=2))
    assert "for two outputs" in only_message(
        record("-o", "t.dat", "--log-file", "t.dat", "true", status=2))
    assert info("t.dat")["whole"]


def test_passwords_are_left_out_of_variables():
    values = {
        "https://ann:SECRET@host:8080/a?b": "https://host:8080/a?b",
        "ann:SECRET@host:10998": "host:10998",
        "tcp://a:SECRET@one,b:SECRET@two;three:80,c:SECRET@four d:SECRET@[::1]:9":
        "tcp://one,two;three:80,four [::1]:9",
        "-proxy=ann@mail.org:SE@CRET@host -x": "-proxy=host -x",
        "redis://:SECRET@one|https://SECRET@two/": "redis://one|https://two/",
        "ftp://ann:/SE,C;R:E/T=@host/a@b": "ftp://host/a@b",
        '{"a":"ann:SECRET@one","b":"http://ann:1234@two"}': '{"a":"one","b":"http://two"}',
        **{same: same for same in ("/opt/a:/opt/b@2/lib", "git@host:path", "http://host:80/a@b",
                                   "http://host/a@b", "a:b c@d", "@", ":", "")}}
    record("true", env={f"POCL_{n}": value for n, value in enumerate(values)})
    stored = info()["environment"]
    assert [stored[f"POCL_{n}"] for n in range(len(values))] == list(values.values())
    assert b"CRET" not in Path("flyrec.dat").read_bytes()


def test_provenance():
    kernel(COUNTING)
    record(POINTED, "plain", env={
        "POCL_DEBUG": "0",
        "POCL_API_TOKEN": "hidden",
        "MY_OWN": "hidden"
    })
    facts, text = info(), flyrec("info").stdout
    digest = hashlib.sha256(Path("k.cl").read_bytes()).hexdigest()
    device, = facts["devices"]
    assert facts["programs"][0]["sha256"] == digest and facts["mode"] == "TRACE"
    assert device["runtime"].startswith("OpenCL ") and device["compiler"].startswith("OpenCL C ")
    assert facts["environment"]["POCL_DEBUG"] == "0" and "hidden" not in json.dumps(
        facts) and "PATH" not in facts["environment"]
    assert all(words in text
               for words in (digest, device["compiler"], "POCL_DEBUG=0", "\nwindow ", "\nmode "))
