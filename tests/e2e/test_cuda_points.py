"""Trace points in CUDA kernels: nvcc's real images, run by the test double."""
import os
import signal
from pathlib import Path

import pytest

from kernels import points, texts
from support import CUDA, SOURCE, flyrec, info, live, nvcc, record, run, stat

pytestmark = pytest.mark.usefixtures("double")

POINTED = CUDA / "cuda_pointed"
KERNELS = SOURCE / "tests/cuda/pointed.cu"
WITH_POINTS = ["-DFLYREC_DEVICE_TRACE", "-I", SOURCE / "include"]


@pytest.fixture(autouse=True)
def image(monkeypatch):
    monkeypatch.setenv("IMAGE", "pointed.fatbin")


@pytest.mark.parametrize("mode", ["COMCH", "DBUF"])
def test_they_appear_under_their_launch(mode):
    shown, result = live("--sub-mode", mode, "--names-only", "-e", "kernel", "--items", 1, POINTED,
                         "chats")
    assert result == run(POINTED, "chats").stdout
    assert shown == "".join(f"""{heading}(); TIME
    item 1: begin kernel
    item 1: has {value}
    item 1: CRIT: item 1 is odd
    item 1: end kernel
""" for heading, value in [("1@chatty<2><1>", "1.0"), ("2@chatty<2><1><stream #1>", "10.0")])


@pytest.mark.parametrize("options, expected", [(["--mode", "CRIT"], [1, 2]),
                                               (["--launch", 1], [1] * 7),
                                               (["--no-device-times"], [1] * 7 + [2] * 7)], ids=str)
def test_selection(options, expected):
    record(*options, POINTED, "chats")
    assert sorted(line["fields"]["launch"] for line in points()) == expected
    assert "has not ended" not in flyrec("report").stdout


def test_in_a_graph_and_in_a_library():
    assert "in a graph\n    item 0: begin kernel\n" in live(POINTED, "in_a_graph")[0]
    record(POINTED, "as_a_library")
    assert texts() == ["", "", "has 10.0"]


def test_kept_and_dropped_add_up():
    record("--device-buffer", "1M", POINTED, "floods", 1024)
    assert stat()["device"]["points"] + stat()["lost"] == 3 * 1024 * 256 + 1


def test_they_do_not_fill_the_drivers_queue():
    record(POINTED, "behind_a_gate")
    assert sorted(line["fields"]["launch"] for line in points()) == [1] * 3 + [1001] * 3
    assert "warning: trace points are off in this launch" in flyrec("report").stdout


def test_memory_that_cannot_be_mapped():
    refusing = {"DOUBLE_MAPS_NOTHING": "1"}
    record(POINTED, "chats", env=refusing)
    assert (info()["sub_mode"], len(texts())) == ("DBUF", 14)
    assert "use DBUF" in record("--sub-mode", "COMCH", POINTED, "chats", env=refusing,
                                status=125).stderr


def test_a_hang_and_what_only_looks_like_one():
    assert record(
        "--hang", "500ms", POINTED, "hangs",
        status=-signal.SIGTERM).stderr.endswith(f"    item 0: waiting for 7 ({KERNELS}:23)\n")
    assert record("--hang", "500ms", POINTED, "dawdles").stderr == ""


@pytest.mark.parametrize("form",
                         [["-cubin"], ["-fatbin", "-G"], ["-fatbin", "--compress-mode=size"]],
                         ids=" ".join)
def test_formats_are_found_in_each_form_of_image(form):
    nvcc(*WITH_POINTS, *form, "-Werror", "all-warnings", "-o", "image", KERNELS)
    record(POINTED, "chats", env={"IMAGE": os.path.relpath("image", CUDA)})
    assert "item 1 is odd" in texts()


def test_the_header_in_programs_of_several_files():
    Path("main.cu").write_text("""#include <flyrec/device.h>
        __global__ void k() { FLYREC_CRIT("k"); }
        int main() { k<<<1, 1>>>(); }""")
    nvcc(*WITH_POINTS, "main.cu", KERNELS)
    nvcc(*WITH_POINTS, "-rdc=true", "main.cu", KERNELS)
    nvcc("-I", SOURCE / "include", "-Werror", "all-warnings", "-cubin", "-o", "plain", KERNELS)
    assert b"flyrec_scope" not in Path("plain").read_bytes()
    assert "compile with -DFLYREC_DEVICE_TRACE" in record(
        "--mode", "TRACE", POINTED, "chats", env={
            "IMAGE": os.path.relpath("plain", CUDA)
        }).stderr


@pytest.mark.parametrize("name, is_meant", [("0", True), ("Double", True),
                                            ("00000000:3B:00.0", True), ("3b:00.0", True),
                                            ("1", False), ("0000:3c:00.0", False)])
def test_device_by_number_name_or_address(name, is_meant):
    result = record("--device", name, POINTED, "chats")
    assert (len(texts()), len(stat()["kernels"])) == ((14, 1) if is_meant else (0, 0))
    assert ("device binding: " in result.stderr) != is_meant
    assert info()["devices"][0]["pci"] == "0000:3b:00.0"
