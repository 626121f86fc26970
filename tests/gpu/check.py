"""Settles what only a real GPU can. docs/testing.md describes the parts; ./dev test gpu runs this.

It exits with 1 if a step failed. It needs cc, nvcc and Python 3.9, and installs nothing.
"""
import argparse
import dataclasses
import os
import sys
import tempfile
from pathlib import Path

import facts
import figures
import fixtures
from harness import run_part
from machine import Machine

PARTS = [facts.PART, fixtures.PART, figures.PART]


def parse_arguments():
    steps = "\n".join(f"  {part.name}: {' '.join(task.name for task in part.tasks)}"
                      for part in PARTS)
    parser = argparse.ArgumentParser(
        prog="./dev test gpu", epilog=f"the parts, and their steps:\n{steps}",
        description="Leaves a summary and up to three archives for each part, in $OUT if set.",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="PART|STEP", help="by default, all")
    parser.add_argument("--flyrec", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--double", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rehearse", action="store_true",
                        help="on the test double, PyTorch for the CPU, and PoCL")
    parser.add_argument("--seconds", type=float, help="another limit for each part")
    options = parser.parse_intermixed_args()

    known = {each.name for part in PARTS for each in (part, *part.tasks)}
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"there is no part or step '{unknown[0]}'; --help lists them")
    if not options.flyrec.exists():
        parser.error(f"there is no {options.flyrec}; ./dev travel makes it")
    if options.rehearse and not (options.double and (options.double / "libcuda.so.1").exists()):
        parser.error("the test double has not been built; ./dev test cuda does that")
    return options


def chosen_parts(options):
    for part in PARTS:
        tasks = [task for task in part.tasks
                 if not options.names or {part.name, task.name} & set(options.names)]
        if tasks:
            yield dataclasses.replace(part, tasks=tasks, seconds=options.seconds or part.seconds)


def main():
    options = parse_arguments()
    out = Path(os.environ.get("OUT") or tempfile.mkdtemp(prefix="flyrec-gpu-")).resolve()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="flyrec-gpu-scratch-") as name:
        scratch = Path(name)
        machine = Machine(options.flyrec.resolve(), scratch,
                          options.double.resolve() if options.rehearse else None)
        passed = [run_part(part, machine, scratch, out) for part in chosen_parts(options)]
    print(f"the results are in {out}")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
