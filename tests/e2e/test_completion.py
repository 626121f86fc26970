"""What the Tab key does in Bash and zsh."""
import json
import os
import pty
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from support import FLYREC, SAXPY, SOURCE, TIMEOUT, flyrec, info, record, run

SETUP = {
    "bash": (["bash", "--norc", "--noprofile", "-i"], f"source {SOURCE}/packaging/flyrec.bash"),
    "zsh": (["zsh", "-f", "-i"],
            "fpath=($PWD/functions $fpath); autoload compinit; compinit -u -D; bindkey -e")}
ODD_NAMES = ["a$(touch ran)`touch ran`", "b'; touch ran; '", 'c"$(touch ran)!x"', "d::e<f, g*>",
             ":command x[$(touch ran)]", "h\ntouch ran", "i[0],\\ j"]


def offered(*words):
    return [line.split("\t")[0] for line in flyrec("help", "--complete", *words).stdout.splitlines()
            if "\t" in line]


def write_trace(path, kernels):
    flyrec("import", "-", "-o", path, input=json.dumps({"traceEvents": [
        {"ph": "X", "cat": "kernel", "name": name, "pid": 0, "tid": 7, "ts": 10 * i, "dur": 5,
         "args": {"device": 0, "stream": 7}} for i, name in enumerate(kernels)]}))


def type_into(shell, lines):
    """Types each line after `flyrec`, and returns the words that the shell then makes of it."""
    Path("functions").mkdir()
    shutil.copy(SOURCE / "packaging/flyrec.zsh", "functions/_flyrec")
    command, setup = SETUP[shell]
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True,
        env={**os.environ, "PATH": f"{FLYREC.parent}:{os.environ['PATH']}", "TERM": "vt100",
             "HOME": os.getcwd(), "INPUTRC": "/dev/null"})
    os.close(theirs)
    os.write(ours, "\n".join([setup, "note() { shift; printf '%s\\0' \"$@\"; echo; } >>lines",
                              *(f"flyrec {line}\x01note " for line in lines), "exit\n"]).encode())
    with pytest.raises(OSError):
        while select.select([ours], [], [], TIMEOUT)[0]:
            os.read(ours, 4096)
        process.kill()
    os.close(ours)
    process.wait(TIMEOUT)
    return [line.split("\0")[:-1] for line in Path("lines").read_text().splitlines()]


@pytest.mark.parametrize("shell", SETUP)
def test_in_a_shell(shell, server):
    write_trace("flyrec.dat", ["gemm_nt"])
    write_trace("other one.dat", ["blur"])
    back = "\x02" * len(" other\\ one.dat")
    cases = {
        "record --on-f\tov\t": ["record", "--on-full", "overwrite"],
        "export --format=ch\t": ["export", "--format=chrome"],
        "help snapsh\t": ["help", "snapshot"],
        "-e clFinis\t": ["-e", "clFinish"],
        "-fe kernel,cuLaunchHostF\t": ["-fe", "kernel,cuLaunchHostFunc"],
        "-e trac\t%mem\t": ["-e", "trace=%memory"],
        "report -e 'trace=!sync,clFinis\t": ["report", "-e", "trace=!sync,clFinish"],
        "report --trace=\\!allo\t": ["report", "--trace=!allocation"],
        "--kernel ge\t": ["--kernel", "gemm_nt"],
        "stat --kernel='x,!g\t": ["stat", "--kernel=x,!gemm_nt"],
        "report -i ~/'other one.dat' --kernel \t":
            ["report", "-i", f"{os.getcwd()}/other one.dat", "--kernel", "blur"],
        f"report --kernel b other\\ one.dat{back}\t":
            ["report", "--kernel", "blur", "other one.dat"],
        f"record -p {server.pid}\tx": ["record", "-p", str(server.pid), "x"],
    }
    assert type_into(shell, cases) == list(cases.values())


@pytest.mark.parametrize("shell", SETUP)
def test_a_kernels_name_is_never_executed(shell):
    write_trace("flyrec.dat", ODD_NAMES)
    names = offered("--kernel", "")
    typed = type_into(shell, [f"--kernel {quote}{name[0]}\t" for quote in ("", "'", '"')
                              for name in names] + ["--kernel \t"])
    assert typed == [["--kernel", name] for name in names] * 3 + [["--kernel"]]
    assert not Path("ran").exists()
    for name, whole in zip(names, ODD_NAMES, strict=True):
        summary = json.loads(flyrec("stat", "--json", "--kernel", name).stdout)
        assert [kernel["name"] for kernel in summary["kernels"]] == [whole]


@pytest.mark.parametrize("typed, wanted", [
    ("snapsh", ["snapshot"]), ("record --on-f", ["--on-full"]),
    ("record --on-full o", ["overwrite"]), ("export --format = c", ["chrome", "csv"]),
    ("report -e kernel,tr", ["kernel,transfer"]), ("record ./app --on-f", []),
    ("stat --on-f", [])])
def test_the_replies_in_bash(typed, wanted):
    script = ('source "$1"; COMP_WORDS=(flyrec "${@:3}"); COMP_CWORD=$(($# - 2)); _flyrec "$2"; '
              'echo "${COMPREPLY[@]}"')
    assert run("bash", "-c", script, "bash", SOURCE / "packaging/flyrec.bash", FLYREC,
               *typed.split()).stdout.split() == wanted


def test_pids(server):
    for words in ["record", "-p"], ["snapshot"], ["level"], ["list"], ["recover"]:
        pids = offered(*words, "")
        assert str(server.pid) in pids and str(os.getpid()) not in pids
    assert offered("level", str(server.pid), "") == []
    server.crash()
    assert offered("recover", "") == [str(server.pid)]
    assert str(server.pid) not in offered("snapshot", "")
    record(SAXPY)
    assert offered("report", "-p", "") == [str(info()["processes"][0]["pid"])]
    assert offered("report", "--kernel", "") == ["saxpy"]


def test_what_is_no_trace_gives_no_kernels():
    os.mkfifo("pipe")
    Path("cut.dat").write_bytes((SOURCE / "tests/stored/trace-1.dat").read_bytes()[:100])
    for name in "pipe", "cut.dat", "missing.dat", ".":
        result = flyrec("help", "--complete", "report", name, "--kernel", "")
        assert (result.stdout, result.stderr) == ("", "")
