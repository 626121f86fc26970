"""What the end-to-end tests share. They run in a folder of their own (conftest.py)."""
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2]
BUILD = Path(os.environ.get("FLYREC_BUILD", SOURCE / "build")).resolve()
FLYREC = BUILD / "bin/flyrec"
PRELOAD = BUILD / "lib/libflyrec-preload.so"
LIBRARY = BUILD / "lib/libflyrec.so.1"
SAXPY = BUILD / "examples/saxpy"
PIPELINE = BUILD / "examples/pipeline"
CUDA = BUILD / "tests/cuda"
DOUBLE = CUDA / "cuda_double/libcuda.so.1"
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
POCL = os.environ.get("FLYREC_TEST_DEFAULT_ICD", "/etc/OpenCL/vendors/pocl.icd")
TIMEOUT = 120


def program(name):
    return BUILD / "tests" / name


def toolkit():
    """The folder of the CUDA toolkit that the build has found."""
    return Path(re.search(r"^CUDA_INCLUDE_DIR:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text(),
                          re.M)[1]).parent


def nvcc(*words):
    return run(toolkit() / "bin/nvcc", *words)


def run(*words, status=0, env=None, **options):
    result = subprocess.run(
        [str(word) for word in words], capture_output=True, text=True, errors="surrogateescape",
        timeout=TIMEOUT, env={**os.environ, **(env or {})}, **{"input": "", **options})
    if result.returncode == 77:
        pytest.skip(result.stdout.strip())
    assert status is None or result.returncode == status, result.stderr
    return result


def start(*words, **options):
    pipe = subprocess.PIPE
    return subprocess.Popen([str(word) for word in words], text=True, start_new_session=True,
                            # A shell starts its background jobs with Ctrl-C ignored.
                            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                            **{"stdin": pipe, "stdout": pipe, "stderr": pipe, **options})


def flyrec(*words, **options):
    return run(FLYREC, *words, **options)


def record(*words, **options):
    return flyrec("record", "-q", *words, **options)


def runtime_has_times():
    return "rusticl" not in os.environ.get("OCL_ICD_VENDORS", "")


def need_times():
    if not runtime_has_times():
        pytest.skip("the runtime's profiling clock does not run")


def without_times(text):
    if not runtime_has_times():
        text = re.sub(r"^warning: this runtime's profiling clock does not run.*\n", "", text,
                      flags=re.M).replace("; no device time", "; TIME")
    return re.sub(r"; \d+\.\d (us|ms|s)\b", "; TIME", text)


def without_sites(text):
    """A listing without the call site that ends each record's line, before its thread."""
    return re.sub(r"^(\S.*[^,\n]) at (?:.+ \(.+(?::\d+|\+0x\w+)\)|\S+\+0x\w+)( \[[pt]id .*\])?$",
                  r"\1\2", text, flags=re.M)


def without_summary(text):
    return re.sub(r"^(leaks|use after release|peak device memory): .*\n(    .*\n)*", "", text,
                  flags=re.M)


def live(*words, **options):
    """Returns what flyrec printed, and what the program did."""
    # The view changes its order for a launch that is overdue, as any may be on a busy machine.
    for _ in range(5):
        result = flyrec("-o", "live.txt", *words, **options)
        if "... waiting for " not in Path("live.txt").read_text():
            break
    shown = without_summary(without_times(Path("live.txt").read_text()))
    return without_sites(shown), result.stdout


def report(*words, **options):
    return without_sites(without_times(flyrec("report", *words, **options).stdout))


def stat(*words):
    return json.loads(flyrec("stat", "--json", *words).stdout)


def info(*words):
    return json.loads(flyrec("info", "--json", *words).stdout)


def lines(*words):
    return [json.loads(line) for line in flyrec("report", "--json", *words).stdout.splitlines()]


def fields_of(event, *words):
    return [line["fields"] for line in lines(*words) if line.get("event") == event]


def messages(channel, *words):
    return [line["text"] for line in lines(*words) if line.get("system") == channel]


def recover_last():
    """From the only arena there is, which is then removed."""
    arena, = Path(os.environ["FLYREC_DIR"]).glob("*.arena")
    return flyrec("recover", "--remove", arena)


def launches(*words):
    return {kernel["name"]: kernel["launches"] for kernel in stat(*words)["kernels"]}


def calls(*words):
    return {call["name"]: call["count"] for call in stat(*words)["calls"]}


def headings(text):
    return re.findall(r"^(\d+@\w+)<", text, re.M)


def only_message(result):
    messages = result.stderr.splitlines()
    assert len(messages) == 1 and messages[0].startswith("flyrec: "), result.stderr
    return messages[0]


def with_own_mounts(script, **options):
    """Runs a shell script whose mounts nobody else sees."""
    shell = ["unshare", "-rm", "sh", "-c"]
    if run(*shell, "mount -t tmpfs none .", status=None).returncode != 0:
        pytest.skip("there is no privilege to mount a file system")
    return run(*shell, script, status=None, **options)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def editable(path):
    """The bytes of a plain copy without checksums, so that a change to them is not damage."""
    run("trace-cmd", "convert", "--compression", "none", "-i", path, "-o", "editable.tmp")
    data = Path("editable.tmp").read_bytes()
    os.remove("editable.tmp")
    return data


def assert_trace_cmd_agrees(path="flyrec.dat"):
    """trace-cmd exits with 0 whatever it makes of a file, so its lines are counted."""
    result = run("trace-cmd", "report", "-t", "-i", path)
    theirs = re.findall(r"^.*?-(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): (\w+):", result.stdout, re.M)
    ours = lines(path)
    assert result.stderr == ""
    assert not re.search("FAILED TO PARSE|UNKNOWN EVENT", result.stdout)
    assert [(int(tid), int(cpu), int(s + ns), "log" if event == "unlisted" else event)
            for tid, cpu, s, ns, event in theirs] == [
        (line["tid"], line["cpu"], line["ts"], line["event"]) for line in ours if "event" in line]
    assert [int(n) for n in re.findall(r"\[(\d+) EVENTS DROPPED\]", result.stdout)] == [
        line["lost"] for line in ours if "lost" in line]
    assert theirs
