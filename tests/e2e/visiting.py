"""Programs that run before flyrec comes to them, and the visits of `flyrec -p`."""
import contextlib
import signal
from pathlib import Path

from support import FLYREC, PRELOAD, TIMEOUT, start, without_sites

BY_HAND = ["env", f"LD_PRELOAD={PRELOAD}"]
IDLE = [*BY_HAND, "FLYREC_RECORD=0"]


@contextlib.contextmanager
def running(*words):
    """The program says "done" when it is ready, and after each line of its input."""
    def step(line):
        print(line, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n", process.stderr.read()

    with start(*words) as process:
        try:
            assert process.stdout.readline() == "done\n", process.stderr.read()
            process.step = step
            yield process
            process.result, process.said = process.communicate(timeout=TIMEOUT)
            assert process.returncode == 0, process.said
        finally:
            process.kill()


def arrive(process, *words):
    """Returns once the request is made. The live view goes to live.txt."""
    Path("live.txt").unlink(missing_ok=True)
    output = [] if "record" in words else ["-o", "live.txt"]
    tool = start(FLYREC, *words, *output, "-p", process.pid)
    said = tool.stderr.readline()
    assert "Ctrl-C stops" in said, said
    return tool


def leave(tool):
    """Returns the live view, and keeps the messages in `tool.said`."""
    tool.send_signal(signal.SIGINT)
    tool.said = tool.communicate(timeout=TIMEOUT)[1]
    assert tool.returncode == 0, tool.said
    return Path("live.txt").read_text() if Path("live.txt").exists() else ""


def visit(process, steps, *words):
    tool = arrive(process, *words)
    process.step(steps)
    return leave(tool)


def plain(shown):
    """Without call sites and warnings."""
    return "".join(line for line in without_sites(shown).splitlines(True)
                   if not line.startswith("warning: "))
