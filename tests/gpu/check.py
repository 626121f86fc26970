"""check.py FLYREC [PART...]: what only a real GPU can settle. It needs cc, nvcc and PyTorch.

It goes on after a failure, prints a line for each finding, and exits with 1 if any part failed.
Each part's traces stay in a folder of their own, under $OUT or else a temporary one.
"""
import collections
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
FLYREC = Path(sys.argv[1]).resolve()
TORCH = [sys.executable, TESTS / "gpu/torch_work.py"]
DEADLINE = time.monotonic() + 450
OVERHEAD_AIM = 1.03


def run(*words, status=0, env=None):
    """One that hangs is killed with its children, and has the status of that."""
    process = subprocess.Popen([str(word) for word in words], stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE, text=True, errors="replace",
                               env=dict(os.environ, **(env or {})), start_new_session=True)
    try:
        output, errors = process.communicate(timeout=max(min(DEADLINE - time.monotonic(), 60), 1))
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        output, errors = process.communicate()
        errors += "\nit was killed for taking too long"
    result = subprocess.CompletedProcess(words, process.returncode, output, errors)
    assert status is None or result.returncode == status, (words, result.stderr[-3000:])
    return result


def flyrec(*words, **options):
    return run(FLYREC, *words, **options)


def record(*words, **options):
    return flyrec("record", "-q", *words, **options)


def stat():
    return json.loads(flyrec("stat", "--json").stdout)


def launches():
    return {kernel["name"]: kernel["launches"] for kernel in stat()["kernels"]}


def events():
    return [json.loads(line) for line in flyrec("report", "--json").stdout.splitlines()]


def replayed(*words, **options):
    shutil.rmtree("cases", ignore_errors=True)
    flyrec("capture", "-o", "cases", *words, **options)
    return json.loads(flyrec("replay", "--json", "cases", status=None).stdout)["cases"]


def say(text):
    print("    " + text, flush=True)


def build_for_driver(name):
    toolkit = Path(shutil.which("nvcc")).resolve().parents[1]
    programs = TESTS / "cuda/programs"
    if not Path("kernels.fatbin").exists():
        run("nvcc", "-arch=native", "-fatbin", "-o", "kernels.fatbin", TESTS / "cuda/kernels.cu")
    run("cc", "-O2", "-D_GNU_SOURCE", "-w", "-pthread", "-I", toolkit / "include", "-o", name,
        programs / f"{name}.c", programs / "cuda_scenario.c", TESTS / "programs/main.c", "-L",
        toolkit / "lib64/stubs", "-lcuda")
    return f"./{name}"


def driver():
    """The programs of the test double, to see whether it is like a real driver."""
    one, other = build_for_driver("cuda_launches"), build_for_driver("cuda_streams")
    edges = build_for_driver("cuda_edges")
    scenarios = [(one, "simple", 2), (one, "handles", 5), (one, "arguments", 3),
                 (one, "variable", 2), (one, "memories", 6), (one, "transfers", 0),
                 (one, "forms", 5), (other, "captured", 5), (other, "built", 5),
                 (other, "beside_a_capture", 7), (other, "gated", 2), (other, "contexts", 2),
                 (edges, "deep_queue", 401), (edges, "reset", 3), (edges, "idle_after_a_read", 0)]
    wrong = []
    for program, name, count in scenarios:
        untraced = run(program, name, status=None)
        if untraced.returncode != 0:
            wrong.append((name, "it fails even untraced", untraced.stderr))
            continue
        traced = record("--values", "--hash", program, name, status=None)
        if (traced.returncode, traced.stdout, sum(
                launches().values())) != (0, untraced.stdout, count):
            wrong.append((name, traced.stderr, launches()))
    assert record(other, "gated", 1).stdout == "85\n"
    assert "CUDA_ERROR_ILLEGAL_ADDRESS in 1@store" in record("--sync", other, "faults").stderr
    say("without --sync: " + record(other, "faults").stderr.strip())
    assert {case["result"]
            for case in replayed(one, "memories") + replayed(one, "variable")} == {"pass"}
    say("address hints in a fresh process: " + (replayed(one, "table")[0]["detail"] or "honoured"))
    assert not wrong, wrong


def points():
    """Trace points in a kernel: live, after the launch, in a hang, and in a flood."""
    pointed = build_for_driver("cuda_pointed")
    run("nvcc", "-arch=native", "-fatbin", "-DFLYREC_DEVICE_TRACE", "-I", TESTS.parent / "include",
        "-o", "pointed.fatbin", TESTS / "cuda/pointed.cu")
    image = {"IMAGE": "pointed.fatbin"}
    for mode in "COMCH", "DBUF":
        record("--sub-mode", mode, pointed, "chats", env=image)
        texts = [line["text"] for line in events() if line.get("system") == "device"]
        assert (len(texts), texts.count("item 1 is odd")) == (14, 2), texts
        record("--sub-mode", mode, pointed, "floods", 4096, env=image)
        totals = stat()
        assert totals["device"]["points"] + totals["lost"] == 3 * 4096 * 256 + 1, totals
        say(f"{mode}: {totals['device']['points']} of a flood kept, in a kernel of "
            f"{totals['kernels'][0]['device_ns'] / 1e6:.1f} ms")
    hung = record("--hang", 1, pointed, "hangs", env=image, status=-signal.SIGTERM)
    assert "item 0: waiting for 7" in hung.stderr, hung.stderr


def timing():
    """What events cost and resolve, on a kernel that does nothing."""
    loop = build_for_driver("cuda_loop")
    plain, floor, traced = (float(result.stdout)
                            for result in (run(loop, "plain", 20000), run(loop, "timed", 20000),
                                           record(loop, "plain", 20000)))
    say(f"a launch takes {plain:.0f} ns, {floor:.0f} ns with events, and {traced:.0f} ns recorded")
    lines = events()
    queued = {line["fields"]["command"]: line["ts"] for line in lines if line["event"] == "launch"}
    ends = [
        line["fields"] for line in lines
        if line["event"] == "complete" and line["fields"]["command"] in queued]
    assert len(ends) == len(queued) == 21000 and all(end["timed"] for end in ends)
    times = statistics.quantiles([end["device_ns"] for end in ends], n=100)
    say(f"its device time: {times[0]:.0f} ns at 1%, {times[49]:.0f} ns at the median, "
        f"{times[98]:.0f} ns at 99%")
    say("the least time from its end until that was seen, which bounds the clock's error: "
        f"{min(end['age_ns'] for end in ends)} ns")


def runtime():
    """<<<>>> with the static and the shared runtime, a graph, and replay."""
    for options in ["-G"], ["-default-stream", "per-thread", "-cudart", "shared"]:
        libraries = Path(shutil.which("nvcc")).resolve().parents[1] / "lib64"
        run("nvcc", "-arch=native", *options, "-Xlinker", f"-rpath={libraries}", "-o", "runtime",
            TESTS / "cuda/runtime.cu")
        assert record("--values", "./runtime", 3).stdout == run("./runtime", 3).stdout
        assert launches() == {"saxpy": 1, "amplify": 1, "plain": 3}, launches()
        shown = flyrec("report", "-e", "kernel").stdout
        name = "y" if "-G" in options else "arg3"
        assert f"----\n    float *{name}=<buffer #1 0, 2, 4, 6" in shown, shown
        say("loaded with " +
            ", ".join(call["name"] for call in stat()["calls"]
                      if call["name"].startswith(("cuLibrary", "cuModule", "cuKernel"))))
        say(flyrec("leaks", status=None).stdout.strip().replace("\n", "\n    "))
        cases = replayed("./runtime")
        assert [case["result"] for case in cases] == ["pass"] * 2, cases


def pytorch():
    """Launches against torch.profiler, which counts through CUPTI and runs in the same process."""
    wrong = []
    for work in "cublas", "cudnn", "training", "triton", "graph", "nccl":
        traced = record(*TORCH, work, status=None)
        if traced.returncode != 0:
            wrong.append((work, traced.stderr[-2000:]))
            continue
        theirs, ours = json.loads(traced.stdout.splitlines()[-1]), launches()
        counts = sum(ours.values()), sum(theirs["kernels"].values())
        say(f"{work}: flyrec has {counts[0]} launches, and the profiler {counts[1]}")
        if counts[0] != counts[1] or not theirs["correct"]:
            wrong.append((work, theirs, ours))
    assert not wrong, wrong


def pytorch_live():
    """The default command, which reads values, with no profiler in the process."""
    flyrec("-o", "live.txt", *TORCH, "small")
    shown = Path("live.txt").read_text()
    say(f"{shown.count('@')} launches; {shown.count('values skipped')} buffers without values")
    assert "1@add_one<" in shown and "unfinished" not in shown


def pytorch_replay():
    """Whether each kernel that is launched has an image, and replays."""
    cases = replayed("--launch", 1, *TORCH, "small", env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    outcomes = collections.Counter((case["result"], case["detail"][:150]) for case in cases)
    for (result, detail), count in outcomes.items():
        say(f"{count} {result} {detail}")
    assert "pass" in {case["result"] for case in cases} <= {"pass", "unsupported"}


def overhead():
    """A training step."""
    pairs = [[float(how(*TORCH, "steps").stdout) for how in (run, record)] for _ in range(3)]
    ratio = statistics.median(traced / untraced for untraced, traced in pairs)
    say(f"a step takes {pairs[0][0] * 1e3:.1f} ms, and {ratio:.3f} times that recorded; "
        f"the aim is {OVERHEAD_AIM}")


def main():
    parts = [runtime, pytorch, driver, points, pytorch_live, pytorch_replay, overhead, timing]
    folder = Path(os.environ.get("OUT") or tempfile.mkdtemp(prefix="flyrec-gpu-")).resolve()
    failed = []
    for part in [part for part in parts if part.__name__ in sys.argv[2:]] or parts:
        print(f"{part.__name__}: {part.__doc__}", flush=True)
        (folder / part.__name__).mkdir(exist_ok=True)
        os.chdir(folder / part.__name__)
        try:
            part()
        except Exception:
            say(traceback.format_exc()[-5000:])
            failed.append(part.__name__)
    print(f"the traces are in {folder}")
    print(f"failed: {', '.join(failed)}" if failed else "all passed")
    return bool(failed)


sys.exit(main())
