"""The second part: a small trace of each framework beside its own count, and its questions.

Nothing here is timed, and most of it is starting Python, so several steps run at once.
"""
import os
import re
from collections import Counter

from counts import record_beside_profiler
from harness import Part, Task
from machine import WORK

ALLOCATORS = {"caching": "", "expandable": "expandable_segments:True",
              "async": "backend:cudaMallocAsync"}
MODEL = WORK / "masked_model.py"


def with_allocator(name):
    return dict.fromkeys(["PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"], ALLOCATORS[name])


def eager(allocator):
    def run(step):
        record_beside_profiler(step, allocator, step.machine.torch("eager"),
                               with_allocator(allocator))
        step.machine.need_gpu("questions about launches")
        findings = step.ask("check", f"{allocator}.dat")["findings"]
        step.expect("check", [each["detail"] for each in findings if not each["hint"]], [])
        sites = step.ask("leaks", f"{allocator}.dat")["sites"]
        step.expect("leaks", [each["site"] for each in sites if not each["hint"]], [])
        lines = Counter()
        for group in step.ask("stat", "--by", "site", f"{allocator}.dat")["groups"]:
            lines["torch_work.py:" in (group["site"] or "")] += group["launches"]
        step.say(f"{lines[True]} launches have a line of the script, and {lines[False]} have not")
        step.expect("some launches have a line of the script", lines[True] > 0, True)
    return run


def pytorch(work):
    return lambda step: record_beside_profiler(step, work, step.machine.torch(work))


def client(module):
    def run(step):
        command = [step.machine.python_with(module), WORK / f"{module}_work.py"]
        result = record_beside_profiler(step, module, command)
        if "named" in result and result["kernels"]:
            step.say(f"{result['named']} kernels have their operation's name in its profiler")
            step.expect("its profiler keeps the operations' names", result["named"] > 0, True)
    return run


def triton(step):
    """Autotuning, and the names and types of arguments."""
    python, env = step.machine.python_with("triton"), {}
    if step.machine.is_rehearsal:
        env = {"TRITON_PTXAS_PATH": str(python.with_name("ptxas")),
               "CPATH": str(step.machine.include)}
    command = [python, WORK / "triton_work.py"]
    with step.attempt("counting"):
        record_beside_profiler(step, "triton", command, env)
    with step.attempt("names and types"):
        step.record("typed", "--nan", "--kernel", "stretch", *command, "untuned", env=env)
        step.expect_in("names and types", "float factor=<2.5>",
                       step.flyrec("report", "-e", "kernel", "typed.dat").stdout)
    with step.attempt("replay"):
        cases = step.replayed("triton", "--kernel", "stretch", *command, "untuned", env=env)
        step.expect("replay", [(case["result"], case["detail"]) for case in cases], [("pass", "")])


def nccl(step):
    """With one rank, only a send to itself takes NCCL's real path of launches."""
    record_beside_profiler(step, "nccl", step.machine.torch("nccl"))
    step.machine.need_gpu("NCCL itself")
    step.expect_in("its kernel", "ncclDevKernel", " ".join(step.launches("nccl")))
    texts = [event["text"] for event in step.events("nccl")
             if "name=ncclAllReduce" in event.get("text", "")]
    step.expect_in("its collective", "bytes=4096 op=sum", " ".join(texts))
    step.say(" ".join(texts[:1]))


def model(step, *words):
    return [step.machine.python_with("torch"), MODEL, *words]


def site_of(mark):
    """How the site of the model's line with that comment ends."""
    lines = MODEL.read_text().splitlines()
    number, = (index + 1 for index, line in enumerate(lines) if line.endswith(f"# {mark}"))
    return f"({MODEL.name}:{number})"


def expect_origin(step, name, kernel, mark):
    origin = step.ask("nan", f"{name}.dat")["origins"][0]
    step.say(f"{name}: {origin['kernel'][:100]} at {origin['site']}")
    step.expect(f"{name}: it is a hint", origin["hint"], False)
    step.expect(f"{name}: it names {kernel}", bool(re.search(kernel, origin["kernel"], re.I)), True)
    step.expect_in(f"{name}: its line", site_of(mark), origin["site"] or "")


def tensor_nans(step):
    """A mask of -inf is no finding, and a NaN is charged to its operator and line."""
    with step.attempt("sound"):
        untraced = step.run(*model(step, "sound")).stdout
        step.expect("its output", step.record("sound", "--nan", *model(step, "sound")).stdout,
                    untraced)
        step.expect("sound", step.ask("nan", "sound.dat")["verdict"], "clean")
    for name, operator in ("forward", "log"), ("backward", "sqrt|div"):
        with step.attempt(name):
            step.record(name, "--nan", *model(step, name))
            expect_origin(step, name, operator, name)


def tensor_diffs(step):
    """Two runs of one seed match, and a third departs at its line."""
    for name, fault in ("one", "sound"), ("two", "sound"), ("departs", "departs"):
        with step.attempt(name):
            step.record(name, "--hash", *model(step, fault))
    with step.attempt("equal runs"):
        answer = step.ask("diff", "one.dat", "two.dat")
        step.say(f"equal runs: {answer['matched']} matched, {len(answer['uncertain'])} uncertain")
        step.expect("equal runs", (answer["first"], answer["matched"] > 0), (None, True))
    first = step.ask("diff", "one.dat", "departs.dat")["first"]
    step.say(f"departs: {first['kernel'][:100]} at {first['site']}")
    step.expect_in("departs: its line", site_of("departs"), first["site"] or "")


def without_tensors(step):
    """What --nan and --hash make of PyTorch's kernels alone, with a buffer for each tensor."""
    options, env = ["--no-tensors", "--nan", "--hash"], with_allocator("async")
    for name in "one", "two":
        step.record(name, *options, *model(step, "sound"), env=env)
    if step.machine.is_rehearsal:
        step.expect("events, with no launch and no operator", step.events("one"), [])
        return
    answer = step.ask("nan", "one.dat")
    step.say(f"nan: {answer['verdict']}; {answer['checked']} buffers checked in "
             f"{answer['launches']} launches, and {len(answer['unchecked'])} arguments not")
    step.expect("a false NaN",
                [each["kernel"] for each in answer["origins"] if not each["hint"]], [])
    step.expect("equal runs", step.ask("diff", "one.dat", "two.dat")["first"], None)


def graph_nans(step):
    """A NaN that a kernel inside a graph makes."""
    step.machine.need_gpu("PyTorch's graphs")
    command = model(step, "graph")
    unrolled = step.record("graph", "--nan", "--unroll-graphs", *command)
    step.expect("its output", unrolled.stdout, step.run(*command).stdout)
    answer = step.ask("nan", "graph.dat")
    step.say(step.flyrec("nan", "graph.dat", status=None).stdout[:500])
    step.expect("a NaN reads as clean", answer["verdict"] == "clean", False)


def cases(step):
    """Whether ATen's and cuBLAS's kernels have images, and replay; and the live view."""
    command = step.machine.torch("small")
    with step.attempt("the live view"):
        step.flyrec("-o", "live.txt", *command)
        step.machine.need_gpu("PyTorch's launches")
        shown = (step.folder / "live.txt").read_text()
        step.say(f"live: {len(re.findall(r'(?m)^[0-9]+@', shown))} launches, "
                 f"{shown.count('values skipped')} buffers without values, "
                 f"lines of up to {max(map(len, shown.splitlines()))} characters")
        step.expect("live: unfinished launches", shown.count("unfinished"), 0)
    step.machine.need_gpu("PyTorch's launches")
    # A folder has the images of its kernels, so that of all may be too large for the archive.
    for name, kernels in ("softmax", "*softmax*"), ("all", "*"):
        with step.attempt(name):
            replayed = step.replayed(name, "--launch", 1, "--kernel", kernels, *command)
            outcomes = Counter((case["result"], case["detail"][:120]) for case in replayed)
            for (result, detail), count in outcomes.items():
                step.say(f"{name}: {count} {result} {detail}")
            step.expect(f"{name}: results",
                        {result for result, _ in outcomes} - {"unsupported"}, {"pass"})


PART = Part("fixtures", 540, lanes=max(1, min(4, len(os.sched_getaffinity(0)) // 2)), tasks=[
    *[Task(f"eager-{name}", eager(name), 40) for name in ALLOCATORS],
    Task("tensor-nans", tensor_nans, 90),
    Task("tensor-diffs", tensor_diffs, 70),
    Task("compiled", pytorch("compiled"), 90),
    Task("compiled-graphs", pytorch("compiled_graphs"), 90),
    Task("triton", triton, 70),
    Task("jax", client("jax"), 60),
    Task("cases", cases, 90),
    Task("no-tensors", without_tensors, 70),
    Task("graph", pytorch("graph"), 30),
    Task("graph-nans", graph_nans, 50),
    Task("cupy", client("cupy"), 40),
    Task("numba", client("numba"), 40),
    Task("loader", pytorch("loader"), 40),
    Task("nccl", nccl, 50)])
