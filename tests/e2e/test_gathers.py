"""Buffers that are read again and again, which on PoCL share one command; see opencl/gather.h."""
import re
from pathlib import Path

import pytest

from support import fields_of, program, record, report

GATHERS = program("gathers")


def shown_values():
    listing = report("-e", "kernel")
    accepted = [each for each in re.split(r"^(?=\d+@)", listing, flags=re.M)
                if "refused" not in each]
    return re.findall(r"=<buffer #\d+ (.*)>", "".join(accepted))


@pytest.mark.parametrize("seed, options", [(1, []), (2, ["--hash"])])
def test_values_are_those_of_a_model(runtime, seed, options):
    expected = record("--values", 4, "--kernel", "blend", *options, GATHERS, "random", seed)
    assert shown_values() == expected.stdout.splitlines()
    if not options:
        return
    values = {(each["command"], each["argument"], each["when"]): str(each["data"])
              for each in fields_of("values")}
    pairs = {(values[key], each["digest"]) for each in fields_of("digest")
             if (key := (each["command"], each["argument"], each["when"])) in values}
    assert len(pairs) > 500
    assert len(pairs) == len(dict(pairs)) == len({digest for _, digest in pairs})


def test_a_launch_costs_pocl_one_more_command():
    environment = {"POCL_TRACING": "text", "POCL_TRACING_OPT": "commands.txt"}
    expected = record("--values", 4, GATHERS, "steady", env=environment)
    assert shown_values() == expected.stdout.splitlines()
    ended = [line for line in Path("commands.txt").read_text().splitlines() if "complete" in line]
    assert sum("ndrange_kernel" in line for line in ended) == 200
    assert len(ended) <= 2 * 200 + 20
