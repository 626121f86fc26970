"""What a listing says of causes: refused calls, non-blocking transfers, and kernels of one name."""
import re

import pytest

from exports import chrome_events, column, export
from support import CUDA, fields_of, flyrec, live, program, record, report, run, stat

REFUSED = program("refused")


def warnings():
    return [fields["message"] for fields in fields_of("warning")
            if "profiling clock" not in fields["message"]]


def assert_explained(*words):
    expected = record(*words).stdout.splitlines()
    said = warnings()
    assert expected and len(said) == len(expected), said
    for pattern, message in zip(expected, said):
        assert re.fullmatch(pattern, message)


@pytest.mark.parametrize("scenario", ["geometry", "arguments", "memory"])
def test_a_refused_call_says_which_rule_it_broke(runtime, scenario):
    assert_explained(REFUSED, scenario)


@pytest.mark.parametrize("scenario", ["geometry", "memory"])
def test_the_rule_is_said_when_only_failures_are_recorded(scenario):
    assert_explained("-e", "error", REFUSED, scenario)


def test_too_much_local_memory(runtime):
    untraced = run(REFUSED, "local_memory", status=None)
    if untraced.returncode or not untraced.stdout:
        pytest.skip("this runtime does not refuse the launch")
    assert_explained(REFUSED, "local_memory")


def test_a_grid_that_does_not_divide_is_shown_by_its_items():
    shown = live("--no-values", REFUSED, "geometry")[0]
    assert re.search(r"1@plain<16><1000 items>\(\n.*\n\); refused: CL_INVALID_WORK_GROUP_SIZE\n"
                     r"warning: 1000 items in groups of 16 ", shown)
    assert "1@plain<2,2><8,7 items>(" in shown and "1@fixed<16><8>(" in shown


@pytest.mark.parametrize("options", [[], ["-e", "error"]], ids=str)
def test_the_limits_of_cuda(double, options):
    record(*options, CUDA / "cuda_refused", "limits")
    assert warnings() == [
        "a block of 2048 threads is over the device's limit of 1024",
        "blockDim.z is 128, over the device's limit of 64",
        "gridDim.y is 65536, over the device's limit of 65535",
        "gridDim.y is 0, and must be at least 1",
        "50000 bytes of dynamic shared memory are over the limit of 49152 for amplify; raise its "
        "CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
        "1000000 bytes of dynamic shared memory and 0 of static are over the device's limit of "
        "232448 for a block"]


def test_kernels_of_one_name_and_a_non_blocking_read():
    record(REFUSED, "namesakes")
    assert re.findall(r"; TIME(.*)", report()) == [
        "", " (variant 2)", " (variant 2)", "", " (non-blocking)", ""]
    assert "; TIME (variant 2)" in report("--launch", 3)
    kernel, = stat()["kernels"]
    assert [(each["variant"], each["first_launch"], each["launches"], each["parameters"])
            for each in kernel["variants"]] == [(1, 1, 2, ["x"]), (2, 2, 2, ["x"])]
    assert kernel["launches"] == 4
    assert kernel["device_ns"] == sum(each["device_ns"] for each in kernel["variants"])
    assert sorted(re.findall(r"^(k .*\)) +2 ", flyrec("stat").stdout, re.M)) == [
        "k (variant 1, from launch 1)", "k (variant 2, from launch 2)"]


def test_variants_in_groups_and_exports():
    record(REFUSED, "namesakes")
    for by in "site", "range":
        group, = stat("--by", by)["groups"]
        assert [(each["variant"], each["launches"])
                for each in group["variants"]] == [(1, 2), (2, 2)]
        assert group["device_ns"] == sum(each["device_ns"] for each in group["variants"])
        assert re.findall(r"^(k.*?)  +2 ", flyrec("stat", "--by", by).stdout,
                          re.M) == ["k", "k (variant 2)"]
    export("out.sqlite")
    assert column("SELECT variant FROM launches ORDER BY launch") == [1, 2, 2, 1]
    assert sorted((event["args"]["launch"], event["args"].get("variant"))
                  for event in chrome_events(export("out.json")) if event.get("cat") == "kernel"
                  ) == [(1, None), (2, 2), (3, 2), (4, None)]


def test_the_live_view_warns_of_a_misuse_unless_the_program_was_killed():
    assert re.search(r"^warning: .*map.*, at left_mapped ", live(REFUSED, "left_mapped")[0], re.M)
    assert "warning" not in live(REFUSED, "left_mapped", 1, status=-6)[0]
