"""The third part: what flyrec costs, OpenCL, and last whatever could upset the device."""
import signal
import statistics

from facts import pointed_program
from harness import Part, Task, last_line

OVERHEAD_AIM = 1.03  # of `record`, on the large step
SECONDS_FOR_A_MODE = 45
SECONDS_FOR_A_RISK = 15

RECORD = ["record", "-q", "-o", "timed.big"]  # a name that no archive takes
LIVE = ["-o", "/dev/null"]
OTHER_MODES = {
    "record --no-device-times": [*RECORD, "--no-device-times"],
    "record --unroll-graphs": [*RECORD, "--unroll-graphs"],
    "live": LIVE,
    "record --nan": [*RECORD, "--nan"],
    "record --hash": [*RECORD, "--hash"],
    "record --nan --no-tensors": [*RECORD, "--nan", "--no-tensors"]}


def overhead(step):
    """A launch-bound step, a graph and a large step, in each mode."""
    def seconds_of(subject, *command):
        result = step.run(*command, status=None, seconds=SECONDS_FOR_A_MODE)
        if result.returncode != 0:
            step.fail(f"{subject}: {last_line(result.stderr)}")
        for path in step.folder.glob("timed.big*"):
            path.unlink()
        return {words[1]: float(words[2]) for words in map(str.split, result.stdout.splitlines())
                if words[:1] == ["seconds"]}

    def say_ratios(subject, times):
        ratios = (f"{name} x{times[name] / untraced[name]:.3f}" for name in times)
        step.say(f"{subject}: {', '.join(ratios)}")

    def of_both(pick, runs):
        return {name: pick(run[name] for run in runs if name in run) for name in runs[0]}

    # Three percent is near the noise, so the runs for the aim alternate, and the quicker counts.
    work, flyrec = step.machine.torch("steps"), step.machine.flyrec
    plain, recorded = zip(*[(seconds_of("untraced", *work),
                             seconds_of("record", flyrec, *RECORD, *work)) for _ in range(2)])
    untraced, traced = of_both(min, plain), of_both(min, recorded)
    step.say("untraced: " + ", ".join(f"{name} {untraced[name] * 1e3:.2f} ms" for name in untraced))
    say_ratios("the slower untraced run", of_both(max, plain))
    say_ratios("record", traced)
    with step.attempt("the aim"):
        if not step.machine.is_rehearsal and traced["large"] > OVERHEAD_AIM * untraced["large"]:
            step.fail(f"record misses the aim of x{OVERHEAD_AIM} on the large step")

    commands = {mode: [flyrec, *words, *work] for mode, words in OTHER_MODES.items()}
    for mode, command in {"detect_anomaly": [*work, "anomalies"], **commands}.items():
        with step.attempt(mode):
            say_ratios(mode, seconds_of(mode, *command))


def events(step):
    """What events cost and resolve, on a kernel that does nothing."""
    loop = step.machine.program(step, "cuda_loop")
    plain, floor, traced = (float(result.stdout) for result in (
        step.run(loop, "plain", 5000), step.run(loop, "timed", 5000),
        step.record("loop", loop, "plain", 5000)))
    step.say(f"a launch takes {plain:.0f} ns, {floor:.0f} ns with events, "
             f"and {traced:.0f} ns recorded")
    lines = step.events("loop")
    queued = {line["fields"]["command"] for line in lines if line["event"] == "launch"}
    ends = [line["fields"] for line in lines
            if line["event"] == "complete" and line["fields"]["command"] in queued]
    timed = [end for end in ends if end["timed"]]
    step.expect("launches, their ends and their times", (len(queued), len(ends), len(timed)),
                (6000, 6000, 6000))
    times = statistics.quantiles([end["device_ns"] for end in timed], n=100)
    step.say(f"its device time: {times[0]:.0f} ns at 1%, {times[49]:.0f} ns at the median, "
             f"{times[98]:.0f} ns at 99%")
    step.say("the least time from its end until that was seen, which bounds the clock's error: "
             f"{min(end['age_ns'] for end in timed)} ns")


def opencl(step):
    """The examples, with each question."""
    env = step.machine.opencl(step)
    pipeline, overlap = (step.machine.build / "examples" / name for name in ("pipeline", "overlap"))

    with step.attempt("the live view"):
        live = step.flyrec(pipeline, env=env)
        step.expect("its output", live.stdout, step.run(pipeline, env=env).stdout)
        step.expect_in("values", "const float *in=<buffer #0 0, 1, 2, 3, ", live.stderr)
    for name in "sound", "stale", "nan", "leak":
        with step.attempt(f"recording {name}"):
            step.record(name, "--hash", "--nan", pipeline, name, env=env)
    with step.attempt("stat"):
        step.say("on " + step.ask("info", "sound.dat")["devices"][0]["name"])
        step.expect("launches with times", {each["name"]: each["timed"] for each in
                                            step.ask("stat", "sound.dat")["kernels"]},
                    {"blur": 4, "scale": 4})
    with step.attempt("nan"):
        step.expect("nan, sound", step.ask("nan", "sound.dat")["verdict"], "clean")
        origin = step.ask("nan", "nan.dat")["origins"][0]
        step.expect("nan", (origin["kernel"], origin["launch"]), ("scale", 3))
        step.expect_in("its site", "process (pipeline.c:", origin["site"])
    with step.attempt("diff"):
        first = step.ask("diff", "sound.dat", "stale.dat")["first"]
        step.expect("diff", (first["kernel"], first["launch"]), ("blur", 3))
    with step.attempt("leaks"):
        step.expect("leaks", [len(step.ask("leaks", f"{name}.dat")["leaks"])
                              for name in ("sound", "leak")], [0, 5])
    with step.attempt("check"):
        step.record("hasty", overlap, "hasty", env=env)
        step.expect("check", [step.ask("check", f"{name}.dat")["verdict"]
                              for name in ("sound", "hasty")], ["clean", "found"])
    with step.attempt("replay"):
        step.flyrec("capture", "-o", "pipeline.cases", pipeline, env=env)
        step.expect("replays that pass", step.ask("replay", "pipeline.cases", env=env)["passed"], 8)


def waiting_kernels(step):
    """Sound programs whose kernels wait for the host, and which flyrec's events could block."""
    program = step.machine.program(step, "cuda_unharmed")
    # To load a kernel lazily may itself wait for the device.
    options = {"env": {"CUDA_MODULE_LOADING": "EAGER"}, "seconds": SECONDS_FOR_A_RISK}
    for scenario in ["delayed"], ["behind_a_kernel"], ["in_many_streams", 8]:
        untraced = step.run(program, *scenario, status=None, **options)
        if untraced.returncode != 0:
            step.fail(f"{scenario[0]}, even untraced: {last_line(untraced.stderr)}")
            continue
        for mode, words in ("record", ["record", "-q", "-o", f"{scenario[0]}.dat"]), ("live", LIVE):
            with step.attempt(f"{scenario[0]}, {mode}"):
                step.expect(f"{scenario[0]}, {mode}",
                            step.flyrec(*words, program, *scenario, **options).stdout,
                            untraced.stdout)


def fault(step):
    """An illegal address, and an assertion in one of PyTorch's kernels."""
    program = step.machine.program(step, "cuda_streams")
    with step.attempt("an illegal address"):
        step.say("without --sync: " + step.record("in-flight", program, "faults").stderr)
        step.expect_in("--sync", "CUDA_ERROR_ILLEGAL_ADDRESS in 1@store",
                       step.record("synced", "--sync", program, "faults").stderr)
    with step.attempt("an assertion"):
        step.machine.need_gpu("PyTorch's kernels")
        errors = step.record("assertion", "--sync", *step.machine.torch("wild_index"),
                             status=None).stderr
        named = [line for line in errors.splitlines() if "CUDA_ERROR_ASSERT in " in line]
        step.expect("the kernel that asserts is named", bool(named), True)
        step.say(" ".join(named[:1]))


def flood(step):
    """Three million trace points: each is kept or counted as lost."""
    program, image = pointed_program(step)
    for mode in "COMCH", "DBUF":
        with step.attempt(mode):
            step.flyrec(*RECORD, "--sub-mode", mode, program, "floods", 4096, env=image)
            totals = step.ask("stat", "timed.big")
            kept = totals["device"]["points"]
            step.expect(f"{mode}: kept and lost", kept + totals["lost"], 3 * 4096 * 256 + 1)
            step.say(f"{mode}: {kept} kept, in a kernel of "
                     f"{totals['kernels'][0]['device_ns'] / 1e6:.1f} ms")


def hang(step):
    """A kernel that never ends is named with its last trace point, and the device lives on."""
    program, image = pointed_program(step)
    with step.attempt("--hang"):
        hung = step.record("hang", "--hang", 1, program, "hangs", env=image, status=-signal.SIGTERM)
        step.expect_in("--hang", "item 0: waiting for 7", hung.stderr)
    step.run(program, "chats", env=image)


PART = Part("figures", 540, [
    Task("events", events, 15),
    Task("opencl", opencl, 40),
    Task("overhead", overhead, 300),
    Task("waiting-kernels", waiting_kernels, 60),
    Task("fault", fault, 40),
    Task("flood", flood, 25),
    Task("hang", hang, 25)])
