"""A collector that is stopped or blocked holds the program up for five seconds, and no longer."""
import json
import os
import re
import signal
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from support import FLYREC, TIMEOUT, flyrec, info, lines, program, start, wait_until

ENDINGS = program("endings")
CALLS = 20000
NOTICE = "has been stopped or blocked for five seconds"


@contextmanager
def running(*words, **options):
    with start(FLYREC, *words, **options) as process:
        try:
            process.program = int(process.stdout.readline())
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def flooding(*words, **options):
    return running(*words, "--buffer-size", "16K", ENDINGS, "floods", CALLS, **options)


def go_on(process):
    print(file=process.stdin, flush=True)


def sleeps_in(process, function):
    return function in Path(f"/proc/{process.program}/wchan").read_text()


def times_slept(process):
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)",
                         Path(f"/proc/{process.pid}/status").read_text(), re.M)[1])


def numbers(trace):
    return [struct.unpack("<i", bytes.fromhex(line["fields"]["arg_value"]))[0]
            for line in lines("-e", "clSetKernelArg", trace)
            if line.get("event") == "clSetKernelArg_exit"]


def stopped_and_resumed():
    with flooding("record", "-o", "resumed.dat") as process:
        process.send_signal(signal.SIGSTOP)
        go_on(process)
        assert NOTICE in process.stderr.readline()
        wait_until(lambda: sleeps_in(process, "pipe"))
        spool, = Path().glob("*resumed.dat*.spool")
        before = spool.stat().st_size
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: spool.stat().st_size > before)
        go_on(process)
        output, errors = process.communicate(timeout=TIMEOUT)
    assert (process.returncode, output) == (0, "done\n") and "has cost events" in errors
    kept = numbers("resumed.dat")
    first = len(kept) - CALLS // 2
    assert kept == [*range(first), *range(CALLS // 2, CALLS)]
    assert abs(info("resumed.dat")["lost"] - 2 * (CALLS // 2 - first)) <= 1


def stopped_together():
    with flooding("record", "-q", "-o", "together.dat") as process:
        process.send_signal(signal.SIGSTOP)
        go_on(process)
        wait_until(lambda: sleeps_in(process, "futex"))
        os.killpg(process.pid, signal.SIGSTOP)
        time.sleep(6)
        # The worst order: the program finds that the collector has done nothing all that time.
        os.kill(process.program, signal.SIGCONT)
        time.sleep(0.3)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate("\n", timeout=TIMEOUT) == ("done\n", "")
    assert numbers("together.dat") == list(range(CALLS))


def asked_to_wait():
    with flooding("record", "--on-full", "wait", "-o", "waited.dat") as process:
        process.send_signal(signal.SIGSTOP)
        go_on(process)
        assert NOTICE in process.stderr.readline()
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)
        assert process.communicate("\n", timeout=TIMEOUT)[0] == "done\n"
    assert numbers("waited.dat") == list(range(CALLS))


def blocked_on_a_pipe():
    """The pipe is the program's standard error too, so the notice must not wait for room."""
    with flooding("-e", "all") as process:
        go_on(process)
        go_on(process)
        assert process.stdout.readline() == "done\n"
        assert "events lost here" in process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == 0


def killed_while_stalled():
    with flooding("record", "-o", "killed.dat") as process:
        process.send_signal(signal.SIGSTOP)
        go_on(process)
        assert NOTICE in process.stderr.readline()
        wait_until(lambda: sleeps_in(process, "pipe"))
        process.kill()
        process.wait(TIMEOUT)
        time.sleep(0.2)  # it looks for the collector ten times a second
        output, errors = process.communicate("\n", timeout=TIMEOUT)
    assert output == "done\n" and "the collector has died" in errors


def capturing():
    with running("capture", "-o", "cases", program("stalls"), "works_on_large_buffers") as process:
        process.send_signal(signal.SIGSTOP)
        go_on(process)
        assert process.stdout.readline() == "half\n"
        before = times_slept(process)
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: times_slept(process) > before + 5)
        output, errors = process.communicate("\n", timeout=TIMEOUT)
    assert (process.returncode, output) == (0, "done\n") and NOTICE in errors
    cases = json.loads(flyrec("replay", "--json", "cases").stdout)["cases"]
    assert {case["result"] for case in cases} == {"pass"}
    # Four launches ran during the stall, and twelve after it. Each thread that lost events says so
    # with its next one, which costs the launch that is open then. At most eight threads lost any.
    kept = {case["launch"] for case in cases}
    assert len(kept & set(range(1, 5))) < 4 <= len(kept & set(range(5, 17)))


def forwarding_trace_points():
    with running("record", "-o", "points.dat", "--sub-mode", "DBUF", "--device-buffer", "256K",
                 program("stalls"), "has_trace_points") as process:
        process.send_signal(signal.SIGSTOP)
        go_on(process)
        assert process.stdout.readline() == "done\n"
        process.send_signal(signal.SIGCONT)
        assert NOTICE in process.communicate(timeout=TIMEOUT)[1]
    events = lines("points.dat")
    kept = sum(line.get("text", "").startswith("launch ") for line in events)
    assert 0 < kept < 200 * 32 == kept + info("points.dat")["lost"]


SCENES = [stopped_and_resumed, stopped_together, asked_to_wait, blocked_on_a_pipe,
          killed_while_stalled, capturing, forwarding_trace_points]


def test_a_collector_that_does_no_work_for_five_seconds():
    """They run at the same time, since each spends that long doing nothing."""
    with ThreadPoolExecutor(len(SCENES)) as pool:
        for scene in [pool.submit(scene) for scene in SCENES]:
            scene.result()
