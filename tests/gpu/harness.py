"""Runs the steps of a part in a limited time, and leaves one summary and at most three archives.

Time on a GPU is scarce, so nothing that goes wrong in one step costs another its turn.
"""
import contextlib
import io
import json
import os
import signal
import subprocess
import tarfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Callable

SUMMARY_CHARACTERS = 11500
CLOSING_CHARACTERS = 1000  # of those, for the lines after the last step
STEP_CHARACTERS = 200  # that each step can count on
LINE_CHARACTERS = 300
LOGGED_CHARACTERS = 200000  # of each output of a command
ARCHIVE_BYTES = 15 << 20
SHARE_FOR_PACKING = 0.04  # of a part's time
SECONDS_TO_END = 2  # between SIGTERM and SIGKILL

# What each archive takes from the steps' folders.
ARCHIVES = {"logs": ["*.log", "*.txt", "*.json"], "traces": ["*.dat"], "cases": ["*.cases"]}


@dataclass
class Task:
    name: str
    function: Callable  # takes a Step
    weight: float  # its share of the part's time, among the others


@dataclass
class Part:
    name: str
    seconds: float
    tasks: list
    lanes: int = 1  # how many steps run at once


class Skipped(Exception):
    pass


class Failed(Exception):
    pass


def last_line(text):
    return (text.strip().splitlines() or ["no message"])[-1]


class Step:
    """One run of a task. Its commands run in its own folder, where step.log has their output."""

    def __init__(self, name, folder, seconds, machine):
        self.name, self.folder, self.machine = name, folder, machine
        self.deadline = time.monotonic() + seconds
        self.failures, self.remarks, self.skips = [], [], []
        self.has_run_a_command = False
        folder.mkdir(parents=True)

    def log(self, text):
        if len(text) > LOGGED_CHARACTERS:
            text = f"{text[:LOGGED_CHARACTERS // 2]}\n[...]\n{text[-LOGGED_CHARACTERS // 2:]}"
        with open(self.folder / "step.log", "a") as log:
            log.write(text if text.endswith("\n") or not text else text + "\n")

    def say(self, text):
        self.log(f"# {text}")
        self.remarks += text.strip().splitlines()

    def fail(self, text):
        self.log(f"# FAILED: {text}")
        self.failures.append(" ".join(text.split()))

    def expect(self, subject, actual, expected):
        """The step goes on, whether or not they are equal."""
        if actual != expected:
            self.fail(f"{subject}: {actual!r}, and not {expected!r}")

    def expect_in(self, subject, words, text):
        if words not in text:
            self.fail(f"{subject}: no {words!r} in {text!r}")

    @contextlib.contextmanager
    def attempt(self, subject):
        """An exception ends only this block."""
        try:
            yield
        except Skipped as reason:
            self.skips.append(f"not run: {reason}")
        except Exception as error:
            self.log(traceback.format_exc())
            self.fail(f"{subject}: {error if isinstance(error, Failed) else repr(error)}")

    def run(self, *words, status=0, env=None, seconds=float("inf")):
        """A command that overruns is ended with its children, and fails unless `status` is None."""
        words = [str(word) for word in words]
        seconds = min(seconds, self.deadline - time.monotonic() - SECONDS_TO_END)
        if seconds <= 0:
            raise Failed("the step's time had run out")
        self.log(" ".join(["$", *(f"{name}={env[name]}" for name in env or {}), *words]))
        self.has_run_a_command = True
        # With pipes, a child that outlived the command would hold the step up.
        with open(self.folder / "stdout", "w+", errors="replace") as output, \
                open(self.folder / "stderr", "w+", errors="replace") as errors:
            process = subprocess.Popen(words, cwd=self.folder, stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=errors, start_new_session=True,
                                       env={**os.environ, **(env or {})})
            overran = not wait_or_end(process, seconds)
            output.seek(0)
            errors.seek(0)
            result = subprocess.CompletedProcess(words, process.returncode, output.read(),
                                                 errors.read())
        if overran:
            result.stderr += f"\nit was ended after {seconds:.0f} s"
        for text in result.stdout, result.stderr, f"# status {result.returncode}":
            self.log(text)
        if status is not None and (overran or result.returncode != status):
            raise Failed(f"status {result.returncode}: {last_line(result.stderr or result.stdout)}")
        return result

    def flyrec(self, *words, **options):
        return self.run(self.machine.flyrec, *words, **options)

    def record(self, name, *words, **options):
        """Leaves NAME.dat, which is kept."""
        return self.flyrec("record", "-q", "-o", f"{name}.dat", *words, **options)

    def ask(self, question, *words, **options):
        """The JSON of a question, whatever its verdict. The log gets the text too."""
        if question != "replay":
            self.flyrec(question, *words, status=None, **options)
        result = self.flyrec(question, "--json", *words, status=None, **options)
        if not result.stdout:
            raise Failed(last_line(result.stderr))
        return json.loads(result.stdout)

    def events(self, name):
        listing = self.flyrec("report", "--json", f"{name}.dat").stdout
        return [json.loads(line) for line in listing.splitlines()]

    def launches(self, name):
        kernels = self.ask("stat", f"{name}.dat")["kernels"]
        return {kernel["name"]: kernel["launches"] for kernel in kernels}

    def replayed(self, name, *words, **options):
        """Captures a command in NAME.cases, which is kept, and returns what became of each case."""
        self.flyrec("capture", "-o", f"{name}.cases", *words, **options)
        return self.ask("replay", f"{name}.cases")["cases"]

    def outcome(self):
        if self.failures:
            return "FAILED"
        return "skipped" if self.skips and not self.has_run_a_command else "ok"


def wait_or_end(process, seconds):
    """Whether it ended in time. SIGTERM comes first, so that flyrec still writes its trace."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(seconds)
        return True
    for number in signal.SIGTERM, signal.SIGKILL:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(SECONDS_TO_END)
    return False


class Summary:
    """It is printed and written as the steps end, so a part that is killed still has one."""

    def __init__(self, path, steps):
        self.path, self.steps_to_come = path, steps
        self.room = SUMMARY_CHARACTERS - CLOSING_CHARACTERS
        path.write_text("")

    def add(self, lines):
        text = "".join(line + "\n" for line in lines)
        self.room -= len(text)
        print(text, end="", flush=True)
        with open(self.path, "a") as file:
            file.write(text)

    def add_step(self, step, seconds):
        self.steps_to_come -= 1
        spare = self.room - STEP_CHARACTERS * (self.steps_to_come + 1)
        room = STEP_CHARACTERS + spare // min(self.steps_to_come + 1, 3)
        details = [f"! {failure}" for failure in step.failures] + step.remarks
        details += dict.fromkeys(step.skips)
        lines = [f"{step.outcome():<8}{step.name}, {seconds:.0f} s"]
        for index, detail in enumerate(details):
            ending = f"    and {len(details) - index} more in {step.name}/step.log"
            left = min(room - len("\n".join([*lines, ending])) - 2, LINE_CHARACTERS)
            if left < min(len(detail) + 4, 80):
                lines.append(ending)
                break
            lines.append(f"    {detail}"[:left])
        self.add(lines)


def packed(folder, paths):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=3) as archive:
        for path in paths:
            archive.add(path, path.relative_to(folder.parent))
    return data.getvalue()


def size_of(path):
    return sum(each.stat().st_size for each in [path, *path.rglob("*")] if each.is_file())


def write_archive(target, folder, patterns):
    """Takes the smallest first, and returns those that did not fit."""
    paths = sorted((path for pattern in patterns for path in folder.glob(f"*/{pattern}")),
                   key=size_of)
    taken, room = [], ARCHIVE_BYTES
    for path in paths:
        # Only text gets much smaller, and no text is that large.
        size = len(packed(folder, [path])) if size_of(path) < 2 * ARCHIVE_BYTES else room + 1
        if size <= room:
            taken.append(path)
            room -= size
    target.unlink(missing_ok=True)
    if taken:
        target.write_bytes(packed(folder, taken))
    return [str(path.relative_to(folder)) for path in paths if path not in taken]


def run_part(part, machine, scratch, out):
    """Returns whether no step failed."""
    started = time.monotonic()
    deadline = started + part.seconds * (1 - SHARE_FOR_PACKING)
    folder = scratch / part.name
    summary = Summary(out / f"{part.name}.txt", len(part.tasks))
    waiting, lock = list(part.tasks), threading.Lock()

    def run_task(task):
        # What a step does not use goes to the later ones, and none can use another's share.
        with lock:
            began = time.monotonic()
            share = part.lanes * task.weight / sum(each.weight for each in waiting)
            waiting.remove(task)
        step = Step(task.name, folder / task.name, (deadline - began) * min(share, 1), machine)
        with step.attempt(task.name):
            task.function(step)
        with lock:
            summary.add_step(step, time.monotonic() - began)
        return step

    summary.add([f"{part.name}, {machine.description}"])
    with ThreadPoolExecutor(part.lanes) as lanes:
        steps = list(lanes.map(run_task, part.tasks))

    left_out = [name for kind, patterns in ARCHIVES.items() for name in
                write_archive(out / f"{part.name}-{kind}.tar.gz", folder, patterns)]
    outcomes = {outcome: [step.name for step in steps if step.outcome() == outcome]
                for outcome in ("ok", "skipped", "FAILED")}
    closing = [f"too large for an archive: {' '.join(left_out)}"] * bool(left_out) + [
        f"{part.name}: {len(outcomes['ok'])} ok, {len(outcomes['skipped'])} skipped, "
        f"{len(outcomes['FAILED'])} failed, in {time.monotonic() - started:.0f} s"]
    closing += [f"failed: {' '.join(outcomes['FAILED'])}"] * bool(outcomes["FAILED"])
    summary.add([line[:CLOSING_CHARACTERS // 3 - 1] for line in closing])
    return not outcomes["FAILED"]
