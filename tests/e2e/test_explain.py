"""flyrec explain: each kind of symptom, what only looks like one, and the folder that it leaves."""
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import (BUILD, CUDA, FLYREC, OCLGRIND, SOURCE, assert_trace_cmd_agrees, editable,
                     flyrec, only_message, program, run, start, stat)

SYMPTOMS = program("symptoms")
TEXT = (SOURCE / "tests/programs/symptoms.c").read_text().splitlines()
FOLDER = Path("flyrec.explain")
STATUSES = {"clean": 0, "found": 1, "unknown": 2}

needs_plugin = pytest.mark.skipif(not (BUILD / "lib/libflyrec-oclgrind.so").exists(),
                                  reason="the plug-in for Oclgrind was not built")


def explain(*words, folder=FOLDER, **options):
    """Returns explanation.json, with what was printed under "text"."""
    result = flyrec("explain", *words, status=None, **options)
    answer = json.loads((folder / "explanation.json").read_text())
    assert result.returncode == STATUSES[answer["verdict"]], result.stderr
    assert f"{answer['verdict']}: {answer['summary']}\n" in result.stdout
    return {**answer, "text": result.stdout, "said": result.stderr}


def subject(answer):
    return answer["symptom"], answer["kernel"], answer["launch"]


def host_lines(answer):
    return [TEXT[frame["line"] - 1].strip() for frame in answer["frames"]
            if frame["file"].endswith("symptoms.c")]


def cases():
    return [path.name for path in FOLDER.glob("cases/explain/*")]


@needs_plugin
def test_the_readme_shows_real_output():
    command, *shown = re.search(r"^```\n\$ (flyrec explain .*?)^```",
                                (SOURCE / "README.md").read_text(), re.M | re.S)[1].splitlines()
    answer = explain("/usr/bin/python3", SOURCE / command.split()[-1])
    assert answer["text"].splitlines() == shown
    assert (answer["source"]["file"], answer["source"]["line"], answer["work_item"]) == (
        str(SOURCE / "examples/frames.cl"), 10, [0, 0, 0])
    assert [(each["argument"], (each["written_by"] or {}).get("command"))
            for each in answer["inputs"]] == [("x", "3@blur"), ("peak", None)]
    assert cases() == ["3@scale.json"] and Path(answer["case"]).exists()
    assert "3@scale made a NaN" in Path(answer["page"]).read_text()
    assert "0 / 0" in run(FLYREC, *shown[-1].split()[5:], status=1).stdout


@needs_plugin
def test_a_late_nan_has_its_own_inputs():
    answer = explain(SYMPTOMS, "nan")
    assert subject(answer) == ("nan", "root", 40)
    assert (answer["operation"], answer["work_item"]) == ("sqrt(-0.5)", [63, 0, 0])
    assert "float shift=<-1.5>" in answer["text"] and answer["text"].startswith("done\n")
    assert answer["inputs"][0]["written_by"]["command"] == "a write from the host"


@needs_plugin
def test_a_nan_in_buffers_that_are_read_in_pieces():
    answer = explain(SYMPTOMS, "nan_large")
    assert (answer["operation"], answer["work_item"]) == ("sqrt(-3)", [(3 << 20) - 7, 0, 0])


@needs_plugin
def test_svm_has_a_line_unless_it_holds_pointers():
    answer = explain(SYMPTOMS, "nan_in_svm")
    assert (answer["operation"], answer["work_item"]) == ("sqrt(-9)", [21, 0, 0])
    answer = explain(SYMPTOMS, "nan_in_svm", 1)
    assert answer["source"] is None and "x holds a pointer into SVM" in answer["text"]


def test_a_nan_from_the_host_has_the_line_that_sent_it():
    answer = explain(SYMPTOMS, "nan_from_host")
    assert answer["summary"] == "1@root was given a NaN in x[5], from the host"
    assert answer["source"] is None and "clEnqueueWriteBuffer" in host_lines(answer)[0]


@needs_plugin
def test_a_nan_in_padding_does_not_hide_the_kernels_own():
    answer = explain(SYMPTOMS, "nan_beside_padding")
    assert answer["summary"] == "1@root made a NaN in y[9], which reached the host"
    assert (answer["operation"], answer["work_item"]) == ("sqrt(-1)", [9, 0, 0])


@pytest.mark.parametrize("scenario, expected, caveat", [
    (["nan"], ("nan", "root", 40), "no line of the kernel: "),
    (["overrun", 2], ("bad-access", "put", 2), "no line of the kernel: "),
    (["healthy"], (None, None, None), "not checked for races: 2 kernels: ")], ids=str)
def test_without_a_checker_only_the_line_is_missing(scenario, expected, caveat):
    Path("ld").symlink_to(shutil.which("ld"))  # PoCL needs it for a kernel that is not in its cache
    answer = explain(SYMPTOMS, *scenario, env={"PATH": os.getcwd()})
    assert subject(answer) == expected and answer["source"] is None
    assert answer["notes"][0].startswith(caveat) and "install" in answer["notes"][0]
    assert not expected[0] or answer["site"] and answer["inputs"] and answer["case"]
    assert expected[0] or answer["summary"].endswith("; races were not checked")


def test_a_program_that_would_go_on_after_a_nan_is_ended():
    answer = explain(SYMPTOMS, "nan", 1)
    assert subject(answer) == ("nan", "root", 40) and "ending the program" in answer["said"]


@needs_plugin
@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$0" "$1"; exit $?'],
                                     ["sh", "-c", '"$0" "$1"; true']],
                         ids=["itself", "child", "ignored"])
def test_a_crash_in_a_kernel(wrapper):
    answer = explain(*wrapper, SYMPTOMS, "crash")
    assert subject(answer) == ("crash", "put", 909) and cases() == ["909@put.json"]
    assert answer["source"]["text"] == "y[get_global_id(0) + offset] = value;"
    assert f"writes y[{1 << 40}], of 64 elements" in answer["text"]


def test_a_crash_in_host_code_blames_no_kernel():
    answer = explain(SYMPTOMS, "host_crash")
    assert subject(answer) == ("crash", None, None) and answer["case"] is None
    assert "SIGABRT in host code, after clEnqueueReadBuffer" in answer["summary"]
    assert "clEnqueueReadBuffer" in host_lines(answer)[0] and cases() == []


# A full pipe holds the child until flyrec has a pidfd of it. It is reaped once flyrec has closed
# that, since only newer kernels keep the status.
CARELESS_PARENT = """
import fcntl, os, subprocess, sys
reader, writer = os.pipe()
size = os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
child = subprocess.Popen(sys.argv[1:], stdout=writer)

def is_watched():
    return subprocess.getoutput(f"grep -s '^Pid:.{child.pid}$' /proc/{os.getppid()}/fdinfo/*")

while not is_watched():
    pass
os.read(reader, size)
while is_watched():
    pass
"""


def as_ignored_child(*words):
    return explain("--budget", "0", "/usr/bin/python3", "-c", CARELESS_PARENT, SYMPTOMS, *words)


def test_a_crash_in_a_child_whose_status_is_ignored():
    answer = as_ignored_child("host_crash")
    assert subject(answer) == ("crash", None, None)
    assert re.fullmatch(r"process \d+ of the program crashed with SIGABRT in host code, "
                        "after clEnqueueReadBuffer", answer["summary"])


@pytest.mark.parametrize("number, verdict", [
    (0, "clean"), (signal.SIGTERM, "clean"), (signal.SIGKILL, "unknown")])
def test_other_ends_of_a_child_are_no_symptom(number, verdict):
    answer = as_ignored_child("leaves", int(number))
    assert answer["verdict"] == verdict
    assert ("ended inside clReleaseMemObject" in answer["summary"]) == (verdict == "unknown")


@needs_plugin
def test_a_hang_is_found_without_options():
    answer = explain(SYMPTOMS, "hang")
    assert subject(answer) == ("hang", "walk", 1) and answer["work_item"] == [2, 0, 0]
    assert answer["source"]["text"].startswith("while (next[at] >= 0)")


@pytest.mark.skipif(not Path("/proc/self/syscall").exists(), reason="/proc shows no system calls")
def test_a_deadlock_on_the_host_is_a_hang():
    answer = explain("--hang", "100ms", SYMPTOMS, "gated")
    assert answer["summary"] == "the program hangs on the host, inside clWaitForEvents"
    assert subject(answer) == ("hang", None, None) and "clWaitForEvents" in host_lines(answer)[0]


def test_a_wait_that_another_thread_will_end_is_no_hang():
    assert explain("--hang", "100ms", SYMPTOMS, "gated", 2)["summary"] == "no launch was seen"


def test_a_slow_kernel_is_no_hang():
    """The program is stopped only by its user, once the kernel has been suspected."""
    with start(FLYREC, "explain", SYMPTOMS, "slow", "4000") as process:
        while "is taking long" not in process.stderr.readline():
            assert process.poll() is None
        os.killpg(process.pid, signal.SIGINT)
        assert "was stopped" in process.stderr.readline()
        os.killpg(process.pid, signal.SIGINT)
        shown, _ = process.communicate()
    assert shown.startswith("unknown: 1@count was still running when the program was stopped\n")
    assert process.returncode == 2


@needs_plugin
def test_a_write_that_nothing_else_would_notice(runtime):
    launch = 20  # the last; the test without a checker has an early one
    answer = explain(SYMPTOMS, "overrun", launch)
    assert subject(answer) == ("bad-access", "put", launch) and answer["work_item"] == [63, 0, 0]
    assert "writes y[64], of 64 elements" in answer["text"] and cases() == [f"{launch}@put.json"]


def test_a_launch_with_an_extreme_argument_is_a_sample():
    """Another argument counts the launches, and so has a new extreme each time."""
    answer = explain("--budget", 0, SYMPTOMS, "overrun", 211)
    assert subject(answer) == ("bad-access", "put", 211)
    assert "int step=<211>" in answer["text"]  # which PoCL calls _cl_step


def test_a_launch_with_an_extreme_index_is_a_sample():
    answer = explain("--budget", 0, SYMPTOMS, "bad_index", 211)
    assert subject(answer) == ("bad-access", "scatter", 211)


def test_the_first_line_claims_only_what_was_examined():
    assert explain("--budget", 0, SYMPTOMS, "overrun", 0)["summary"] == (
        "no NaN, crash, hang or failed call in 20 launches of 1 kernel; stray writes were sought "
        "in 20 of the launches; races were not checked")
    answer = explain("--budget", 0, SYMPTOMS, "overrun", 301)
    assert 4 < answer["examined"]["replayed"] < 300
    assert f"sought in {answer['examined']['replayed']} of the launches" in answer["summary"]


@needs_plugin
def test_a_race_has_both_lines():
    answer = explain(SYMPTOMS, "race")
    assert subject(answer) == ("race", "flip", 1)
    assert {answer["source"]["line"], answer["other"]["source"]["line"]} == {12, 15}
    assert "a barrier is missing between lines 12 and 15, or " in answer["text"]


@needs_plugin
@pytest.mark.parametrize("line, symptom, words", [
    ("y[i % 8] = i;", "race", "line 3 needs an atomic, or a barrier in a loop around it\n"),
    ("local float t[512]; t[i] = i; y[i] = t[i ^ 1];", "race",
     "a barrier is missing between the two accesses of line 3, or "),
    ("int q = 9 / (i - 5);\nif (i == 5) y[q + 96] = 1;", "bad-access",
     "wrote outside y; before that, it divided an integer by zero\n"),
    ("int q = 9 / (i - 5);\nif (q > 1) y[i] = 1;", "division", "1@k divided an integer by zero\n"),
    ("for (long j = 0, n = 0; j < 2;)\ny[n += 1L << 40] = 1;", "crash",
     "SIGSEGV; before that, it entered a loop that does not end\n")],
    ids=["race", "one-line", "index", "branch", "loop"])
def test_the_line_is_that_of_the_cause(line, symptom, words):
    source = ("kernel void k(global float *y, global float *x, global float *z) {\n"
              f"int i = get_global_id(0);\n{line}\n}}")
    # Oclgrind is the quicker to start, but does not crash.
    device = {} if symptom == "crash" else {"OCL_ICD_VENDORS": OCLGRIND}
    answer = explain(program("given_kernel"), "apart", 1,
                     env={"SOURCE": source, "OPTIONS": "-cl-opt-disable", **device})
    assert (answer["symptom"], answer["source"]["line"]) == (symptom, 3)
    assert words in answer["text"]


def test_a_failed_build_has_its_log_and_line():
    answer = explain(SYMPTOMS, "unbuilt")
    assert (answer["symptom"], answer["call"]["function"]) == ("error", "clBuildProgram")
    assert (answer["source"]["line"], answer["source"]["text"]) == (3, "y[0] = undeclared;")
    assert "undeclared identifier" in answer["call"]["build_log"]
    assert host_lines(answer)[0].startswith("clBuildProgram")


def test_a_refused_launch_whose_result_is_used():
    answer = explain(SYMPTOMS, "refused")
    assert subject(answer) == ("error", "root", 1)
    assert answer["call"]["status"] == "CL_INVALID_WORK_GROUP_SIZE"
    assert "must be a multiple" in answer["call"]["cause"]


@needs_plugin
def test_probes_and_masks_are_no_symptoms():
    answer = explain(SYMPTOMS, "healthy")
    assert (answer["verdict"], answer["symptom"], answer["case"]) == ("clean", None, None)
    assert answer["examined"] == {"launches": 2, "kernels": 2, "operators": 0, "replayed": 2,
                                  "checked": 2}
    assert answer["summary"] == "no symptom in 2 launches of 2 kernels"
    assert sorted(path.name for path in FOLDER.iterdir()) == ["explanation.json", "page.html",
                                                              "trace.dat"]
    assert len(stat(FOLDER / "trace.dat")["kernels"]) == 2
    assert_trace_cmd_agrees(FOLDER / "trace.dat")
    flyrec("redact", "-o", "shared.dat", FOLDER / "trace.dat")
    assert b"get_global_id" in editable(FOLDER / "trace.dat")
    assert b"get_global_id" not in editable("shared.dat")


def test_launches_that_wait_for_the_host_are_not_held_up():
    answer = explain("--budget", 0, SYMPTOMS, "held_back")
    assert answer["verdict"] == "clean" and answer["examined"]["launches"] == 600


def test_a_program_that_fails_without_a_symptom_is_not_clean():
    answer = explain("--budget", 0, SYMPTOMS, "healthy", 3)
    assert (answer["verdict"], answer["symptom"]) == ("unknown", None)
    assert answer["summary"].startswith("the program exited with status 3")


def test_ctrl_c_shows_where_the_program_waits():
    with start(FLYREC, "explain", "-q", SYMPTOMS, "waits") as process:
        assert process.stdout.readline() == "done\n"
        os.killpg(process.pid, signal.SIGINT)
        shown, _ = process.communicate()
    assert shown.startswith("unknown: the program was stopped") and process.returncode == 2


def test_nothing_of_the_users_is_lost():
    folder = Path("100% mine")
    folder.mkdir()
    for name in "notes.txt", "explanation.json":
        (folder / name).write_text(name)
    result = flyrec("explain", "--json", "-o", "100%% mine", SYMPTOMS, "nan_from_host", status=1)
    assert json.loads(result.stdout)["symptom"] == "nan" and result.stderr == "done\n"
    assert (folder / "explanation.json.old").read_text() == "explanation.json"
    assert explain("-o", "100%% mine/", "true", folder=folder)["summary"] == "no launch was seen"
    assert (folder / "notes.txt").read_text() == "notes.txt"
    assert sorted(path.name for path in folder.iterdir() if path.suffix != ".old") == [
        "blobs", "cases", "explanation.json", "notes.txt"]
    assert [path.name for path in folder.glob("cases/*")] == ["explain.old"]


@pytest.mark.parametrize("words, cause", [
    (["./absent"], "absent"), (["./script"], "its interpreter does not exist"),
    (["-o", "script", "true"], "is a file"), (["--hang", "soon", "true"], "--hang")])
def test_what_cannot_start_leaves_nothing(words, cause, arenas):
    Path("script").write_text("#!/no/such/interpreter\n")
    Path("script").chmod(0o755)
    assert cause in only_message(flyrec("explain", *words, status=2))
    assert os.listdir() == ["script"] and not list(arenas.glob("*.arena"))


@pytest.mark.parametrize("command", [["explain", "-q"], ["capture", "-q", "-o", "c"]],
                         ids=lambda words: words[0])
def test_binary_caches_are_off_unless_the_user_chose(command):
    shown = flyrec(*command, "sh", "-c", "echo $PYOPENCL_NO_CACHE $OPENCV_OPENCL_CACHE_ENABLE",
                   env={"OPENCV_OPENCL_CACHE_ENABLE": "yes"}, status=None).stdout
    assert shown.startswith("1 yes\n")


@pytest.mark.parametrize("words, expected", [
    (["cuda_launches", "simple"], (None, None, None)),
    (["cuda_launches", "simple", 2], ("nan", "saxpy", 2)),
    (["cuda_streams", "faults"], ("crash", "store", 1)),
    (["cuda_streams", "hangs"], ("hang", "spin", 1))], ids=str)
def test_cuda(double, words, expected):
    limit = ["--hang", "500ms"] if "hangs" in words else []
    answer = explain(*limit, CUDA / words[0], *words[1:], env={"IMAGE": "debug.fatbin"})
    assert subject(answer) == expected and answer["verdict"] != "unknown"
    assert cases() == ([f"{expected[2]}@{expected[1]}.json"] if expected[0] else [])
