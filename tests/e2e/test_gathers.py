"""Buffers that are read again and again, which on PoCL share one command; see opencl/gather.h."""
import re
from pathlib import Path

import pytest

from extensions import VENDOR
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


@pytest.mark.parametrize("scenario", ["seen", "callback", "hidden", "extension", "second_loader"])
def test_the_values_before_a_launch_show_what_was_written_since_the_last(scenario):
    driver = VENDOR if scenario == "extension" else []
    expected = record("--values", 4, *driver, GATHERS, scenario)
    assert shown_values() == expected.stdout.splitlines() != []


def test_buffers_that_have_sub_buffers_show_their_values(runtime):
    expected = record("--values", 4, "--nan", GATHERS, "divided")
    assert shown_values() == expected.stdout.splitlines() != []


def commands_of_pocl(scenario):
    environment = {"POCL_TRACING": "text", "POCL_TRACING_OPT": "commands.txt"}
    expected = record("--values", 4, GATHERS, scenario, env=environment)
    assert shown_values() == expected.stdout.splitlines()
    return [line for line in Path("commands.txt").read_text().splitlines() if "complete" in line]


def test_no_native_kernel_is_given_a_buffer_that_has_sub_buffers():
    """That would crash PoCL 7."""
    ended = commands_of_pocl("divided")
    launches = [index for index, line in enumerate(ended) if "ndrange_kernel" in line]
    natives = [index for index, line in enumerate(ended) if "native_kernel" in line]
    assert len(launches) == 40 and natives and natives[-1] < launches[20]


def test_a_launch_costs_pocl_one_more_command():
    ended = commands_of_pocl("steady")
    assert sum("ndrange_kernel" in line for line in ended) == 200
    assert len(ended) <= 2 * 200 + 20
