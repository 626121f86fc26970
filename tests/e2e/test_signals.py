"""What the launcher leaves as it was: signals, the terminal, orphans and pipes."""
import os
import pty
import re
import select
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support import FLYREC, SAXPY, TIMEOUT, launches, record, run, start, wait_until

# Prints each signal that it gets. They come by number, so SIGRTMAX marks the end of a test's.
LISTENER = """
import os, signal, sys
if sys.argv[1:] == ["own-group"]:
    os.setpgid(0, 0)
wanted = signal.valid_signals() - {signal.SIGCHLD, signal.SIGCONT, signal.SIGTSTP}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print(os.getpid(), flush=True)
while (number := signal.sigwaitinfo(wanted).si_signo) != signal.SIGRTMAX:
    print(number, flush=True)
"""
QUEUED = signal.SIGRTMIN + 1  # unlike the ordinary signals, two of these never merge into one


@contextmanager
def listener(*arguments, before=()):
    with start(*before, FLYREC, "record", "-q", sys.executable, "-c", LISTENER,
               *arguments) as process:
        process.program = int(process.stdout.readline())
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.kill(process.program, signal.SIGKILL)


def assert_arrives_once(process, number):
    """flyrec passes signals on in order, so a second one would come before the last."""
    assert int(process.stdout.readline()) == number
    process.send_signal(signal.SIGRTMAX)
    assert process.stdout.read() == ""
    assert process.wait(TIMEOUT) == 0


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGALRM, signal.SIGSYS, QUEUED])
@pytest.mark.parametrize("target", ["group", "flyrec", "program"])
def test_a_signal_arrives_once(target, number):
    with listener() as process:
        os.kill({"group": -process.pid, "flyrec": process.pid, "program": process.program}[target],
                number)
        assert_arrives_once(process, number)


@pytest.mark.parametrize("order", [1, -1])
def test_a_sender_that_signals_every_process(order):
    with listener() as process:
        # Stopped, so that it does not matter how long the sender takes.
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(process.pid) == "T")
        for pid in [process.pid, *children_of(process.pid)][::order]:
            os.kill(pid, QUEUED)
        process.send_signal(signal.SIGCONT)
        assert_arrives_once(process, QUEUED)


def test_signals_to_the_group_and_to_flyrec_in_turn():
    with listener() as process:
        for target in [-process.pid, process.pid, process.pid, -process.pid] * 3:
            os.kill(target, QUEUED)
            assert int(process.stdout.readline()) == QUEUED
        process.send_signal(QUEUED)
        assert_arrives_once(process, QUEUED)


def test_a_program_that_has_left_the_group_which_it_would_have_led():
    with listener("own-group") as process:
        os.killpg(process.pid, QUEUED)
        assert_arrives_once(process, QUEUED)


def test_a_search_for_flyrec_by_name_finds_only_the_launcher():
    with listener() as process:
        for pid in children_of(process.pid):
            assert "flyrec" not in Path(f"/proc/{pid}/comm").read_text()
            assert "flyrec" not in Path(f"/proc/{pid}/cmdline").read_text()
            assert Path(f"/proc/{pid}/exe").resolve() != FLYREC


def test_signals_are_passed_on_when_the_witness_is_killed():
    with listener() as process:
        witness, = set(children_of(process.pid)) - {process.program}
        os.kill(witness, signal.SIGKILL)
        process.send_signal(QUEUED)
        assert_arrives_once(process, QUEUED)


def test_the_terminal_and_job_control():
    Path("reads.py").write_text(
        "import os, select, signal\n"
        "signal.signal(signal.SIGINT, lambda *_: os.write(1, b'interrupted\\n'))\n"
        "print('ready', flush=True)\n"
        # Python puts off the handler of a signal that comes just before it blocks.
        "while not select.select([0], [], [], 0.05)[0]: pass\n"
        "print('read', input().upper(), flush=True)\n"
        "exit(7)\n")
    ours, theirs = pty.openpty()
    shown = ""

    def type_and_expect(keys, pattern):
        nonlocal shown
        begin = len(shown)
        os.write(ours, keys.encode())
        while not re.search(pattern, shown[begin:]):
            assert select.select([ours], [], [], TIMEOUT)[0], shown
            shown += os.read(ours, 4096).decode()

    with subprocess.Popen(["setsid", "--ctty", "env", "--default-signal", "HISTFILE=", "bash",
                           "--norc", "--noediting", "-i"],
                          stdin=theirs, stdout=theirs, stderr=theirs):
        try:
            type_and_expect(f"{FLYREC} record -q {sys.executable} reads.py\n", "ready")
            type_and_expect("\x03", "interrupted")
            type_and_expect("\x1a", "Stopped")
            type_and_expect("fg; echo status $?\n", r"reads\.py\r\n")
            type_and_expect("word\n", r"(?s)read WORD.*status 7")
        finally:
            os.close(ours)
            os.close(theirs)
    assert shown.count("interrupted") == 1


def test_the_program_inherits_dispositions_masks_limits_and_descriptors():
    setting = ["env", "--ignore-signal=HUP,CHLD,PIPE", "--block-signal=USR1,TERM"]
    looking = ["grep", "-hE", "^(Sig(Blk|Ign)|Max)", "/proc/self/status", "/proc/self/limits"]
    for words in looking, ["ls", "/proc/self/fd"]:
        assert run(*setting, FLYREC, "record", "-q", *words).stdout == run(*setting, *words).stdout


def test_an_orphan_gets_the_parent_that_it_would_have_got():
    orphaned = ("import os, time\n"
                "parent = os.getpid()\n"
                "if os.fork() == 0:\n"
                "    while os.getppid() == parent:\n"
                "        time.sleep(0.01)\n"
                "    print(os.getppid())\n")
    assert record(sys.executable, "-c", orphaned).stdout == run(sys.executable, "-c",
                                                                orphaned).stdout != ""


def test_an_orphan_that_begins_after_the_program_has_ended_is_traced():
    record("sh", "-c", f"(while kill -0 $$; do sleep 0.01; done; exec {SAXPY}) >/dev/null 2>&1 &")
    assert launches() == {"saxpy": 3}


@pytest.mark.parametrize("descriptor", [1, 3])
def test_the_reader_notices_when_the_program_closes_a_pipe(descriptor):
    script = f"echo said >&{descriptor}; exec 1>&- 3>&-; read answer; exit $answer"
    with start("sh", "-c", f"exec {FLYREC} record -q sh -c '{script}' 3>&1") as process:
        assert process.stdout.readline() == "said\n"
        has_closed = select.select([process.stdout], [], [], TIMEOUT)[0]
        process.communicate("5\n", timeout=TIMEOUT)
    assert has_closed and process.returncode == 5
