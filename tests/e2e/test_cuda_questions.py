"""diff, --nan, leaks, capture and replay for CUDA, on the test double."""
import json
from pathlib import Path

import pytest

from captures import capture, change_contents, edit, manifest, names, replay, results
from support import (CUDA, DOUBLE, SAXPY, SOURCE, fields_of, flyrec, nvcc, only_message, record,
                     run, stat, toolkit)

pytestmark = pytest.mark.usefixtures("double")

LAUNCHES = CUDA / "cuda_launches"
STREAMS = CUDA / "cuda_streams"
IN_GRAPH = "it ran inside a graph that was not unrolled (--unroll-graphs)"
EDGES = CUDA / "cuda_edges"
KERNELS = SOURCE / "tests/cuda/kernels.cu"
NAMED = {"IMAGE": "debug.fatbin"}
MOVED = {"DOUBLE_IGNORES_HINTS": "1"}


def save(kind, name, *words):
    if kind == "traces":
        record("--hash", "-o", name, *words, env=NAMED)
    else:
        capture(*words, folder=name, env=NAMED)


@pytest.mark.parametrize("kind", ["traces", "folders"])
@pytest.mark.parametrize("bug, argument", [(1, "x"), (3, "a")])
def test_diff_finds_the_launch(kind, bug, argument):
    save(kind, "good", LAUNCHES, "simple")
    save(kind, "bad", LAUNCHES, "simple", bug)
    first = json.loads(flyrec("diff", "--json", "good", "bad", status=1).stdout)["first"]
    assert [first[key] for key in ("kernel", "launch", "argument", "when")
            ] == ["saxpy", 2, argument, "before"]


@pytest.mark.parametrize("kind", ["traces", "folders"])
@pytest.mark.parametrize("scenario", [["arguments"], ["table"], ["memories"], ["large", 20]],
                         ids=str)
def test_addresses_and_fresh_memory_are_no_difference(kind, scenario):
    for name in "good", "bad":
        save(kind, name, LAUNCHES, *scenario)
    assert flyrec("diff", "good", "bad").stdout.startswith("no difference in ")


def test_a_result_behind_a_pointer_into_an_allocation_reaches_the_host():
    for name, parameter in ("good", 1), ("bad", 0):
        save("traces", name, CUDA / "cuda_hazards", "second_slice", parameter)
    assert "The difference reaches the host" in flyrec("diff", "good", "bad", status=1).stdout
    flyrec("diff", "good", "good")


def test_what_a_blocking_copy_delivers_is_hashed():
    def last_hash(*bug):
        record("--hash", LAUNCHES, "simple", *bug)
        return fields_of("fingerprint")[-1]["hash"]

    assert last_hash() == last_hash() != last_hash(3)


def test_inputs_behind_a_gate_are_not_hashed_before_they_have_come():
    """flyrec's share of the queue runs out between the two moments of a launch."""
    record("--hash", "--values", EDGES, "deep_queue")
    of_x = [event["digest"] for event in fields_of("digest")
            if event["argument"] == 2 and event["result"] == 0]
    assert len(of_x) > 2 and len(set(of_x)) == 1


def test_nan():
    record("--nan", LAUNCHES, "simple", 2, env=NAMED)
    first = stat()["nan"]["first"]
    assert [first[key] for key in ("kernel", "launch", "argument", "index", "value")
            ] == ["saxpy", 2, "y", 0, "nan"]


def test_nan_says_what_it_could_not_check():
    record("--nan", STREAMS, "captured")
    assert {entry["reason"] for entry in stat()["nan"]["unchecked"]} == {IN_GRAPH}
    record("--nan", LAUNCHES, "arguments")
    assert [entry["kernel"]
            for entry in stat()["nan"]["unchecked"]] == ["demo::scale<double>", "plain"]


def test_nan_behind_a_pointer_in_a_struct():
    record("--nan", "--type", "scale:(indirect)=double", EDGES, "indirect_nan")
    first = stat()["nan"]["first"]
    assert [first[key] for key in ("argument", "index", "value")] == ["(indirect)", 0, "nan"]


def test_a_driver_without_layouts_does_not_read_as_clean():
    for name in "good", "bad":
        record("--hash", "--nan", "-o", name, LAUNCHES, "simple", env={"DOUBLE_VERSION": "12020"})
    assert [entry["kernel"] for entry in stat("bad")["nan"]["unchecked"]] == ["saxpy"]
    assert "uncertain: (indirect) of 1@saxpy" in flyrec("diff", "good", "bad", status=2).stdout


def test_diff_says_that_pointers_in_memory_were_not_compared():
    save("traces", "good", LAUNCHES, "table", 1)
    save("traces", "bad", LAUNCHES, "table", 2)
    assert "An input holds pointers" in flyrec("diff", "good", "bad", status=1).stdout


def test_memory_goes_with_its_context():
    record(EDGES, "reset")
    assert json.loads(flyrec("leaks", "--json", status=1).stdout)["peak_bytes"] == 128


LIBRARY = """
#include <cuda.h>
void work(void)
{
    CUcontext context;
    CUdeviceptr memory;
    cuInit(0);
    cuCtxCreate(&context, 0, 0, 0);
    cuMemAlloc(&memory, 64);
    cuCtxDestroy(context);
}"""


def test_memory_that_a_library_destroys_with_its_context_is_a_hint():
    Path("library.c").write_text(LIBRARY)
    Path("app.c").write_text("void work(void); int main(void) { work(); }")
    run("cc", "-shared", "-fPIC", "-I", toolkit() / "include", "library.c", DOUBLE, "-o", "work.so")
    run("cc", "app.c", "./work.so", "-o", "app")
    record("./app")
    site, = json.loads(flyrec("leaks", "--json").stdout)["sites"]
    assert (site["kind"], site["bytes"], site["state"]) == ("buffer", 64, "held")


def test_leaks():
    record(LAUNCHES, "leaky")
    found = json.loads(flyrec("leaks", "--json", status=1).stdout)
    assert [(leak["kind"], leak["bytes"], leak["created_by"])
            for leak in found["leaks"]] == [("module", 0, "cuModuleLoadData"),
                                            ("buffer", 64, "cuMemAlloc"),
                                            ("stream", 0, "cuStreamCreate"),
                                            ("event", 0, "cuEventCreate"),
                                            ("graph", 0, "cuGraphCreate"),
                                            ("pinned-buffer", 4096, "cuMemHostAlloc")]
    assert "cuda_scenario.c" in found["leaks"][1]["site"] and found["peak_bytes"] == 256
    assert [(use["id"], use["used_by"]) for use in found["used_after_release"]] == [
        (3, "cuLaunchKernel"), (3, "cuMemFree")]
    record(LAUNCHES, "memories")
    assert flyrec("leaks").stdout.startswith("leaks: none\n")


def test_leaks_are_not_made_up_from_calls_that_were_left_out():
    record("-e", "!cuMemFree", LAUNCHES, "simple")
    result = flyrec("leaks", "--json", status=None)
    assert json.loads(result.stdout)["leaks"] == [] and "were not checked: buffer" in result.stderr


@pytest.mark.parametrize("scenario, count", [(["simple"], 2), (["forms"], 5), (["handles"], 5),
                                             (["arguments"], 3), (["variable"], 2), (["table"], 1),
                                             (["memories"], 6), (["large", 20], 1)], ids=str)
def test_it_replays(scenario, count):
    capture(LAUNCHES, *scenario)
    assert results() == ["pass"] * count


def test_a_case_has_the_image_and_the_launchs_attributes():
    capture("--launch", 2, LAUNCHES, "forms")
    case = manifest("2@saxpy")
    assert [case[key] for key in ("api", "symbol", "global", "local", "cluster", "shared_bytes")
            ] == ["cuda", "_Z5saxpyjfPKfPf", [16], [4], [2, 1, 1], 60000]
    assert case["units"][0]["code"]["bytes"] == (CUDA / "kernels.fatbin").stat().st_size


def test_one_changed_byte_fails():
    capture("--launch", 1, LAUNCHES, "simple", env=NAMED)
    change_contents("1@saxpy", 3, "after", lambda data: data.__setitem__(10, 0))
    case, = replay(status=1)
    assert case["detail"].startswith("y[2]: expected 8, got 14; 1 of 16 values differs")


def test_where_the_addresses_cannot_be_had_only_typed_pointers_are_moved():
    capture(LAUNCHES, "arguments")
    scale, plain, nothing = replay(env=MOVED)
    assert (scale["result"], plain["result"], nothing["result"]) == ("unsupported", "unsupported",
                                                                     "pass")
    assert scale[
        "detail"] == "the captured addresses could not be had again, and arg1 seems to hold one"
    assert "arg0 only seems to be a pointer; --type" in plain["detail"]
    assert results("--kernel", "plain", "--type", "plain:0=float", env=MOVED) == ["pass"]
    capture(LAUNCHES, "table")
    assert results(env=MOVED) == ["unsupported"]
    capture(LAUNCHES, "memories")
    assert results(env=MOVED) == ["pass"] * 6


def test_a_pointer_to_memory_that_was_not_captured():
    capture(LAUNCHES, "table", 1)
    case, = replay()
    assert case["result"] == "unsupported" and "no argument points to" in case["detail"]


def test_what_cannot_be_replayed_says_why():
    capture(STREAMS, "built")
    assert {case["detail"] for case in replay()} == {IN_GRAPH}
    capture(LAUNCHES, "simple", env={"DOUBLE_VERSION": "12020"})
    assert all("needs CUDA 12.4" in case["detail"] for case in replay())


def test_last_has_the_launch_that_faults():
    """Its pointer leads nowhere, so it is there to be read, and not to be run."""
    result = capture("--last", 1, "--sync", STREAMS, "faults")
    assert "CUDA_ERROR_ILLEGAL_ADDRESS in 1@store" in result.stderr and names() == ["1@store"]
    assert replay()[0]["detail"] == "arg0: it points to memory that CUDA did not allocate"


def test_a_replay_that_faults():
    capture(LAUNCHES, "table")
    change_contents("1@gather", 0, "before", lambda data: data.__setitem__(slice(0, 8), bytes(8)))
    assert replay(
        status=1
    )[0]["detail"] == "the launch failed on the device: CUDA_ERROR_ILLEGAL_ADDRESS (700)"


def test_an_edited_source():
    """The double takes the constant's first value from the cubin."""
    capture("--launch", 1, LAUNCHES, "variable")
    assert results("--source", KERNELS) == ["pass"]
    assert replay("--source", KERNELS, "--build-options", "-DGAIN=3",
                  status=1)[0]["detail"].startswith("arg0[0]: expected 20, got 30")
    nvcc("-cubin", "-DGAIN=4", "-o", "four.cubin", KERNELS)
    assert "got 40" in replay("--source", "four.cubin", status=1)[0]["detail"]
    assert "needs --source" in replay("--build-options", "-G")[0]["detail"]
    Path("broken.cu").write_text("__global__ void")
    assert "nvcc could not compile broken.cu" in flyrec("replay", "cases", "--source", "broken.cu",
                                                        status=2).stderr


@pytest.mark.parametrize("scenario, name", [("forms", "2@saxpy"), ("variable", "2@amplify"),
                                            ("arguments", "1@demo%3A%3Ascale%3Cdouble%3E")])
def test_a_reproducer(scenario, name):
    capture(LAUNCHES, scenario)
    flyrec("replay", "cases", "--emit", "out")
    folder = Path("out", name)
    run("cc", "-Wall", "-Wextra", "-Werror", "-isystem",
        toolkit() / "include", folder / "repro.c", DOUBLE)
    assert run("./a.out").stdout.endswith("\npass\n")
    after = sorted(folder.glob("*.after.npy"))[-1]
    after.write_bytes(after.read_bytes()[:-1] + b"\x01")
    assert run("./a.out", status=1).stdout.endswith("\nFAIL\n")


@pytest.mark.parametrize("change, words", [
    (lambda case: case.pop("local"), "is not a whole number of blocks"),
    (lambda case: case.pop("symbol"), '"symbol" is missing'),
    (lambda case: case.update(symbol="other"), "cannot find the kernel other"),
    (lambda case: case["arguments"][0].update(value="10"),
     "takes 4 bytes for arg0, and the case has 1"),
    (lambda case: case["arguments"].pop(), "has 4 parameters, and the case 3"),
    (lambda case: case["arguments"][2].update(kind="buffer"), "is not one of CUDA's"),
    (lambda case: case["arguments"][2].update(address="f" * 16), "absurdly large"),
    (lambda case: case["arguments"][2].update(variable="gain"),
     "no variable gain of the captured size")])
def test_a_damaged_case_does_not_stop_the_others(change, words):
    capture(LAUNCHES, "simple")
    edit("1@saxpy", change)
    cases = {case["launch"]: case for case in replay(status=None)}
    assert words in cases[1]["detail"] and cases[2]["result"] == "pass"


def test_without_a_device():
    capture(LAUNCHES, "simple")
    assert "there is no CUDA device: CUDA_ERROR_NO_DEVICE" in only_message(
        flyrec("replay", "cases", env={"CUDA_VISIBLE_DEVICES": ""}, status=2))
    assert "there are: 0: test double (CUDA)" in only_message(
        flyrec("replay", "cases", "--device", 1, status=2))
    assert results("--device", "double", "--repeat", 3) == ["pass"] * 2


def test_both_apis_in_one_folder():
    capture("sh", "-c", f"{LAUNCHES} simple; {SAXPY}")
    assert set(results()) == {"pass"} and len(names()) > 2
    assert set(results("--source", CUDA / "kernels.fatbin")) == {"pass", "unsupported"}
