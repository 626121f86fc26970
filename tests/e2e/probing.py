"""Attaches bpftrace and gdb to processes that a test has started."""
import contextlib
import functools
import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support import BUILD, FLYREC, TIMEOUT, flyrec, run, start, stat, wait_until

SCRIPTS = BUILD / "share/flyrec/probes"
COUNTERS = "cycles cross split unzip copy retry nomap emulate".split()


@functools.cache
def why_bpftrace_fails():
    result = run("bpftrace", "-e", f"uprobe:{FLYREC}:main /pid == cpid/ {{}}",
                 "-c", f"{FLYREC} --version", status=None)
    return result.stderr.strip() if result.returncode else None


def need_bpftrace():
    if why_bpftrace_fails():
        pytest.skip(f"bpftrace cannot attach here: {why_bpftrace_fails()}")


def semaphores(pid, module):
    """The values of the semaphores of a module that the process has loaded."""
    base = min(int(line.split("-")[0], 16) for line in open(f"/proc/{pid}/maps")
               if line.rstrip().endswith(str(module.resolve())))
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return [int.from_bytes(os.pread(memory.fileno(), 2, base + int(address, 16)), "little")
                for address in re.findall(r"Semaphore: (\w+)", run("readelf", "-n", module).stdout)]


def polls(pid):
    """Whether it, or a child, waits for events. A semaphore is raised before its probe works."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/wchan").read_text().endswith(("epoll_wait", "ep_poll")) or any(
            map(polls, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def interrupt(process):
    """Returns its output. bpftrace 0.17 overlooks a Ctrl-C that comes between two of its waits."""
    for attempt in range(TIMEOUT // 2):
        if process.poll() is None and (attempt == 0 or polls(process.pid)):
            os.killpg(process.pid, signal.SIGINT)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=2)
    os.killpg(process.pid, signal.SIGKILL)
    pytest.fail("bpftrace does not end")


@contextlib.contextmanager
def attached(pid, module, probes, tool, *words, **options):
    """Runs the body once so many probes are attached. The tool's output is then in the result."""
    need_bpftrace()
    with start(tool, "-p", pid, *words, **options) as process:
        try:
            wait_until(lambda: process.poll() is not None
                       or sum(semaphores(pid, module)) == probes and polls(process.pid))
            assert process.poll() is None, process.stderr.read()
            yield process
        finally:
            process.output, errors = interrupt(process)
    assert process.returncode == 0, errors


def table_of(text):
    """{command: {column: number or None}} from what probes/table -n prints."""
    heading, *rows = text.splitlines()
    columns = heading.split()[1:]
    return {" ".join(row.split()[:-len(columns)]):
            {column: None if cell == "-" else int(cell)
             for column, cell in zip(columns, row.split()[-len(columns):])} for row in rows}


def table_of_stat(summary, columns):
    return {" ".join(filter(None, [row["command"], row["kernel"]])):
            {column: row[column] for column in columns} for row in summary["commands"]}


def only(columns, table):
    return {name: {column: row[column] for column in columns} for name, row in table.items()}


def started_by(tool, command, *words, recorded=False, **options):
    """The result of `tool -c COMMAND`, which is a list of words."""
    need_bpftrace()
    return run(*[FLYREC, "record", "-q"] * recorded, SCRIPTS / tool, "-c",
               shlex.join(map(str, command)), *words, **options)


def the_table_in(text):
    return re.search(r"^command +count .*?\n\nlatency is the mean.*?$", text, re.M | re.S)[0]


def assert_prints_like_stat(script, *command, input=""):
    """The two tables of one run are equal in every character."""
    printed = started_by("table", command, script, recorded=True, input=input).stdout
    assert the_table_in(printed) == the_table_in(flyrec("stat", "--commands").stdout)


def count_both_ways(script, *command, input=""):
    """Records a program that `table` starts. Returns the numbers that both give."""
    printed = started_by("table", command, "-n", script, recorded=True, input=input).stdout
    table = table_of(re.search(r"^command +count .*", printed, re.M | re.S)[0])
    assert table == table_of_stat(stat("--commands"), [
        "count", "elements", *COUNTERS, "device_ns", "latency_ns", "p99_latency_ns"])
    return table


def under_gdb(commands, *words, **options):
    """The lines that the commands print behind "= "."""
    with open("commands.gdb", "w") as script:
        script.write("set breakpoint pending on\nset debuginfod enabled off\n" + commands)
    result = run("gdb", "-nx", "-batch", "-readnever", "-x", "commands.gdb", *words, status=None,
                 **options)
    if "ptrace" in result.stderr:
        pytest.skip(f"gdb cannot trace here: {result.stderr.strip()}")
    assert result.returncode == 0, result.stderr
    return [line[2:].split(" ") for line in result.stdout.splitlines() if line.startswith("= ")]
