"""
usage: run.py replay PROGRAM                          seeds, kept findings and a few mutations
       run.py explore PROGRAM BUILD TARGET|all SECONDS   libFuzzer, for that much CPU time each
"""
import contextlib
import functools
import gzip
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import seeds

FINDINGS = Path(__file__).resolve().parent / "findings"
MAX_ALLOCATION_MB = 512
# About a second each.
ROUNDS = {"trace": 15, "arena": 30, "dump": 30, "import": 200, "manifest": 200, "config": 5000,
          "filters": 200, "formats": 5000, "source": 1000, "image": 5000, "checker": 2000,
          "packing": 300}


@contextlib.contextmanager
def prepared(target, build=None):
    """Moves to a scratch folder, and yields the folder there that has the inputs."""
    with tempfile.TemporaryDirectory(prefix="flyrec-fuzz-", dir="/dev/shm") as scratch:
        os.chdir(scratch)
        seeds.lay_out_fixtures()
        inputs = Path(scratch, "inputs")
        inputs.mkdir()
        for number, seed in enumerate(seeds.OF_TARGET[target](build)):
            (inputs / f"seed-{number:02}").write_bytes(seed)
        for path in FINDINGS.glob(f"{target}-*"):
            unpack = gzip.decompress if path.suffix == ".gz" else bytes
            (inputs / path.stem).write_bytes(unpack(path.read_bytes()))
        yield inputs


def environment(target):
    return {"FLYREC_FUZZ_TARGET": target, "TMPDIR": ".", "PATH": os.environ["PATH"],
            "ASAN_OPTIONS": f"max_allocation_size_mb={MAX_ALLOCATION_MB}:handle_abort=1",
            "UBSAN_OPTIONS": "print_stacktrace=1"}


def replay(program, target):
    with prepared(target) as inputs:
        result = subprocess.run([program, str(ROUNDS[target]), *sorted(inputs.iterdir())],
                                env=environment(target), stdout=subprocess.DEVNULL,
                                stderr=subprocess.PIPE)
        if result.returncode:
            kept = program.with_name(f"{target}-failed")
            kept.write_bytes(Path("last-input").read_bytes())
            print(result.stderr[-8000:].decode(errors="replace"))
            print(f"{target} failed on the input {kept}")
        return result.returncode == 0


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def explore(program, build, seconds, target):
    folder = program.parent / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    with prepared(target, build) as inputs, open(folder / "log", "w") as log:
        fuzzer = subprocess.Popen([program, "-close_fd_mask=3", "-print_final_stats=1",
                                   f"-artifact_prefix={folder}/", folder / "corpus", inputs],
                                  env=environment(target), stderr=log)
        spent = 0
        while fuzzer.poll() is None and (spent := cpu_seconds(fuzzer.pid)) < seconds:
            time.sleep(0.5)
        fuzzer.send_signal(signal.SIGUSR1)
        sound = fuzzer.wait() == 0
    text = (folder / "log").read_text(errors="replace")
    executions = text.partition("number_of_executed_units:")[2].split()[:1] or ["?"]
    print(f"{target}: {executions[0]} executions in {spent:.0f} s of CPU time;",
          "nothing found" if sound else f"see {folder / 'log'}", flush=True)
    return sound


def main(mode, program, build=None, wanted="all", seconds=None):
    program, build = Path(program).resolve(), build and Path(build).resolve()
    if wanted not in ("all", *seeds.OF_TARGET):
        sys.exit(f"no target is named {wanted}; there are: all, {', '.join(seeds.OF_TARGET)}")
    run = (functools.partial(replay, program) if mode == "replay"
           else functools.partial(explore, program, build, float(seconds)))
    targets = [target for target in seeds.OF_TARGET if wanted in ("all", target)]
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(run, targets))
    sys.exit(not all(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
