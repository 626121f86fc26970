"""flyrec -p and record -p, on programs that were preloaded idle or by hand."""
import fcntl
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from applications import DRIVERS, PYTHON
from support import (CUDA, FLYREC, PRELOAD, SOURCE, TIMEOUT, assert_trace_cmd_agrees, calls, flyrec,
                     headings, info, launches, only_message, program, run, start, stat, wait_until)
from visiting import BY_HAND, IDLE, arrive, leave, plain, running, visit

STEPS = [program("visited"), "steps"]
CUDA_STEPS = [CUDA / "cuda_visited", "steps"]


def standby_arena(process):
    link, = (fd for fd in Path(f"/proc/{process.pid}/fd").iterdir()
             if "flyrec-standby" in os.readlink(fd))
    return link


def is_idle(process, steps="l"):
    """Whether it writes nothing, once it has had a call in which to notice that flyrec has gone."""
    process.step(steps)
    before = standby_arena(process).read_bytes()
    process.step(steps)
    return standby_arena(process).read_bytes() == before


def test_an_idle_program_is_shown_with_names_values_and_sites(runtime, arenas):
    with running(*IDLE, *STEPS) as process:
        shown = visit(process, "l", "--kernel", "shift")
    assert re.sub(r"\); .*", ");", plain(shown)) == (
        "1@shift<4><1>(\n"
        "    real *x=<buffer #0 1.5, 2.5, 3.5, 4.5>\n"
        "    real step=<0.5>\n"
        "    long unused=<7>\n"
        "    ----\n"
        "    real *x=<buffer #0 2, 3, 4, 5>\n"
        ");\n")
    assert "at launch_on (scenario.c:" in shown and "FLYREC_DEVICE_TIMES=1" in shown
    assert (process.result, process.said, list(arenas.iterdir())) == ("2\n", "", [])


def test_each_visit_has_its_own_selection():
    with running(*IDLE, "FLYREC_DEVICE_TIMES=1", *STEPS) as process:
        assert headings(visit(process, "lll", "--launch", "2")) == ["2@shift", "2@count"]
        assert is_idle(process)
        shown = visit(process, "ll", "--kernel", "!shift", "--device", "0")
        assert headings(shown) == ["1@count", "2@count"] and re.search(r"\); \d+\.\d .s", shown)
        assert plain(visit(process, "l", "-e", "clFinish")) == (
            "clFinish(command_queue=#0) = CL_SUCCESS\n")
        assert not headings(visit(process, "l", "--device", "no such device"))
        assert plain(visit(process, "l", "--mode", "CRIT")) == ""
        visit(process, "ll", "record", "--kernel", "shift", "--values=1")
        assert launches() == {"shift": 2} and stat()["lost"] == 0
        assert "<buffer #0 7.5, ...>" in flyrec("report").stdout
        assert info()["command"] == [str(word) for word in STEPS]
        assert_trace_cmd_agrees()


def test_a_visit_ends_with_its_duration_or_with_the_program():
    with running(*IDLE, *STEPS) as process:
        said = flyrec("-p", process.pid, "--duration", "10ms").stderr
        assert "began no command" in said and f"process {process.pid} runs on" in said
        tool = arrive(process, "record")
        process.step("lm")
        process.stdin.close()
        assert tool.wait(TIMEOUT) == 0
        process.stdin = None
    assert (calls()["clSetKernelArg"], calls()["clEnqueueReadBuffer"]) == (100000, 1)


def test_it_waits_for_a_program_s_first_call():
    with running(*IDLE, *STEPS, 1) as process:
        assert "within --duration" in flyrec("-q", "-p", process.pid, "--duration", "1ms",
                                             status=2).stderr
        tool = start(FLYREC, "-o", "live.txt", "-p", process.pid)
        assert "waiting for its first" in tool.stderr.readline()
        process.step("")
        assert "watching" in tool.stderr.readline()
        process.step("l")
        assert "@count" in leave(tool)


def test_a_killed_or_stopped_flyrec_does_not_hold_the_program_up():
    with running(*IDLE, *STEPS) as process:
        tool = arrive(process)
        process.step("l")
        assert not is_idle(process)
        tool.send_signal(signal.SIGSTOP)
        process.step("ml")
        tool.kill()
        tool.communicate()
        assert is_idle(process)
        assert headings(visit(process, "l")) == ["1@shift", "1@count"]
    assert process.said == ""


def test_memory_does_not_grow_with_visits():
    with running(*IDLE, *STEPS) as process:
        sizes = []
        for _ in range(8):
            visit(process, "l" * 50, "record", "--values")
            sizes.append(standby_arena(process).stat().st_blocks * 512)
    assert sizes[-1] - sizes[2] <= 32 << 10


def test_events_and_commands_may_outlast_a_visit(runtime):
    if runtime == "oclgrind":
        pytest.skip("Oclgrind cannot keep a command waiting for a user event")
    with running(*IDLE, *STEPS) as process:
        # The program holds the event of flyrec's read when that leaves.
        visit(process, "k")
        process.step("e")
        # A wait for these would never end, whether they were queued before the visit or in it.
        process.step("g")
        visit(process, "k", "--sync", "--nan")
        assert "1@count" in visit(process, "wo", "--hash")
        process.step("e")
        visit(process, "g", "--nan")
        process.step("o")
        # Handles of events that were released in a visit come back unseen.
        visit(process, "lll")
        process.step("k")
        assert "use after release" not in visit(process, "wel")
    assert process.result == "6\n"


def test_flyrec_does_not_wait_in_a_callback_from_before_the_visit(runtime):
    if runtime in ("oclgrind", "rusticl"):
        pytest.skip("this program does not end there, even without flyrec")
    with running(*IDLE, *STEPS) as process:
        process.step("C")
        assert "--sync skipped" in visit(process, "oa", "--sync")


def test_a_launch_of_a_visit_is_cancelled_after_it(runtime):
    if runtime in ("oclgrind", "rusticl"):
        pytest.skip("only PoCL and Intel's runtime are known to cancel a chain of commands")
    with running(*IDLE, *STEPS) as process:
        assert headings(visit(process, "G")) == ["1@shift"]
        process.step("x")
    assert process.result == "1.5\n"


@pytest.mark.parametrize("runtime", ["rusticl"], indirect=True)
def test_clfinish_waits_for_what_a_visit_has_flushed(runtime):
    with running(*IDLE, *STEPS) as process:
        tool = arrive(process)
        process.step("S")
        tool.kill()
        tool.communicate()
        process.step("f")


@pytest.mark.skipif("FLYREC_TEST_SLOW" not in os.environ, reason="flyrec gives up after 10 s")
def test_a_command_from_before_the_visit_may_be_waiting_for_the_host():
    with running(*IDLE, *STEPS) as process:
        process.step("N")
        assert headings(visit(process, "L", "--nan")) == ["1@shift"]


def test_what_came_before_the_visit_leads_to_no_finding():
    with running(*IDLE, *STEPS) as process:
        process.step("Bg")
        visit(process, "ukWoe", "record")
    assert "hint: possible race" in flyrec("check", status=2).stdout
    assert "after release" not in flyrec("leaks", status=2).stdout


def test_threads_forks_and_visits_at_any_moment():
    with running(*IDLE, program("visited"), "storm") as process:
        for round, words in enumerate([[], ["--nan"], ["--hash", "-e", "all"], ["--sync"]] * 2):
            tool = arrive(process, *words)
            process.step("fork")
            wait_until(lambda: Path("live.txt").exists()
                       and "@count" in Path("live.txt").read_text())
            if round % 3:
                assert not re.search("use after release|released|unset", leave(tool))
            else:
                tool.kill()
                tool.communicate()
            process.step("fork")
    assert process.said == ""


def test_analyses_know_that_the_trace_begins_in_the_middle():
    with running(*IDLE, *STEPS) as process:
        visit(process, "nl", "record", "--nan", "-o", "nan.dat")
        process.step("k")
        visit(process, "webl", "record", "--hash", "--nan", "--kernel", "count", "-o", "a.dat")
        process.step("k")
        visit(process, "webl", "record", "--hash", "--nan", "--kernel", "count", "-o", "b.dat")
        process.step("k")
        visit(process, "webl", "record")
    for words in ["leaks"], ["check"], ["nan", "a.dat"], ["diff", "a.dat", "b.dat"]:
        assert re.match("(leaks: )?unknown", flyrec(*words, status=2).stdout)
    assert "hint: 1 buffer of 64 B held" in flyrec("leaks", status=2).stdout
    assert json.loads(flyrec("check", "--json", status=2).stdout)["findings"] == []
    assert flyrec("report").stdout.startswith("--- the recording began while the program ran ---")
    found = flyrec("nan", "nan.dat", status=1).stdout
    assert "given nan in step" in found and "before flyrec came" in found
    flyrec("redact", "-o", "redacted.dat")
    assert "unknown" in flyrec("leaks", "redacted.dat", status=2).stdout


def test_trace_points_on_the_device_come_and_go():
    with running(*IDLE, f"OPTIONS=-DPOINTS -I {SOURCE / 'include'}", *STEPS) as process:
        process.step("p")
        assert re.findall(r"n is \d+|trouble", visit(process, "p")) == ["n is 11", "trouble"]
        process.step("p")
        assert re.findall(r"n is \d+|trouble", visit(process, "p", "--mode", "CRIT")) == ["trouble"]
        assert "n is 41" in visit(process, "p", "--mode", "TRACE")


def test_preloaded_by_hand_it_gives_values_and_keeps_its_history():
    with running(*BY_HAND, *STEPS) as process:
        assert f"flyrec -p {process.pid};" in process.stderr.readline()
        shown = visit(process, "l")
        assert headings(shown) == ["2@shift", "2@count"] and "<buffer #0 2, 3, 4, 5>" in shown
        process.step("l")
        flyrec("snapshot", process.pid)
        assert launches() == {"shift": 3, "count": 3} and len(info()["processes"]) == 1
        assert flyrec("report").stdout.count("<buffer #0>") == 2
        assert flyrec("check", status=None).stdout.startswith("clean")
        visit(process, "l", "record", "--kernel", "count", "--duration", "1h")
        assert launches() == {"count": 1}
        visit(process, "l", "record")
        assert launches() == {"shift": 4, "count": 5}
        flyrec("leaks", status=2)
    flyrec("recover", "--remove", process.pid)
    assert flyrec("check", status=2).stdout.startswith("unknown")


def test_python():
    pytest.importorskip("pyopencl")
    with running(*IDLE, PYTHON, DRIVERS / "pyopencl_service.py") as process:
        shown = visit(process, "go")
    assert "float factor=<2>" in shown and "float *x=<buffer #0 0, 4, 8, 12>" in shown
    assert "at serve (pyopencl_service.py:" in shown


def test_cuda(double):
    with running(*IDLE, "IMAGE=debug.fatbin", *CUDA_STEPS) as process:
        process.step("Gls")
        shown = visit(process, "lrs")
        assert headings(shown) == ["1@saxpy", "2@saxpy"] and "float a=<3>" in shown
        assert "float *y=<buffer #1 10, 14, 18, 22," in shown and "(cuda_scenario.c:" in shown
        assert is_idle(process, "ls")
        visit(process, "llls", "record", "--launch", "2-", "--device", "0")
        assert launches() == {"saxpy": 2}
        # The kernel that runs waits for the program, so flyrec must not wait for it for long.
        process.step("g")
        visit(process, "l")
        process.step("os")
    untraced = run(*CUDA_STEPS, input="Glslrslslsllllgos\n").stdout
    assert process.result == untraced.split("done\n")[-1]


def test_cuda_s_launches_are_not_timed_in_the_next_visit(double):
    with running(*IDLE, *CUDA_STEPS) as process:
        visit(process, "lll", "record")
        process.step("s")
        visit(process, "ls", "record")
    shown = flyrec("report").stdout
    assert headings(shown) == ["1@saxpy"] and "earlier launch" not in shown


def test_cuda_s_trace_points_are_off_between_visits(double):
    with running(*IDLE, "IMAGE=pointed.fatbin", *CUDA_STEPS) as process:
        first = visit(process, "ps", "-e", "device")
        assert is_idle(process, "ps")
        assert len(visit(process, "ps", "-e", "device").splitlines()) == len(first.splitlines()) > 1


@pytest.mark.parametrize("words, cause", [
    (["--type", "k:x=int"], "start it with FLYREC_TYPE=k:x=int"),
    (["--hang", "1s"], "--hang and --on need a program to run"),
    (["--unroll-graphs"], "needs a program to run"),
    (["--kernel", ",".join(["k" * 100] * 40)], "characters in all"),
    (["./app"], "not both")])
def test_options_that_cannot_reach_a_running_program(words, cause):
    assert cause in only_message(flyrec("-p", os.getpid(), *words, status=2))


def test_processes_that_cannot_be_visited():
    def refusal(pid, *before):
        return only_message(run(*before, FLYREC, "-p", pid, status=2))

    assert "not a process id" in refusal("app")
    with start("cat", "-") as process:
        line = f"start it with: FLYREC_RECORD=0 LD_PRELOAD={PRELOAD} cat -"
        assert refusal(process.pid).endswith(line)
    assert "no such process" in refusal(process.pid)
    with running(*IDLE, *STEPS) as process:
        with open(standby_arena(process)) as arena:
            fcntl.flock(arena, fcntl.LOCK_EX)
            assert "being recorded already" in refusal(process.pid)
        process.step("c")
        assert "closed the descriptor" in refusal(process.pid)
    with running(FLYREC, "record", *STEPS) as process:
        assert "being recorded already" in refusal(process.pid)


def test_the_pid_of_a_script_leads_to_its_program():
    with running(*IDLE, "sh", "-c", '"$@"; :', "sh", *STEPS) as script:
        child = Path(f"/proc/{script.pid}/task/{script.pid}/children").read_text().strip()
        said = flyrec("-p", script.pid, "--duration", "1ms", status=2).stderr
        assert f"give -p {child}\n" in said
        assert f"flyrec -p {child} wakes it" in flyrec("snapshot", child, status=2).stderr


def test_a_library_of_another_version():
    other = Path(PRELOAD.name).resolve()
    other.write_bytes(PRELOAD.read_bytes().replace(b"requests, version ", b"requests, version9"))
    with running("env", f"LD_PRELOAD={other}", "FLYREC_RECORD=0", *STEPS, 1) as process:
        for _ in "before its first call", "after it":
            assert "another version" in only_message(flyrec("-p", process.pid, status=2))
            process.step("")


def test_only_its_owner_may_visit_a_program(arenas):
    if os.geteuid() != 0:
        pytest.skip("only root can start another user's process")
    arenas.chmod(0o755)
    library = shutil.copy(PRELOAD, arenas)
    with running("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env",
                 f"LD_PRELOAD={library}", "FLYREC_RECORD=0",
                 "sh", "-c", "echo done; cat") as process:
        for command in [], ["record"]:
            assert "only its owner" in only_message(flyrec(*command, "-p", process.pid, status=2))
