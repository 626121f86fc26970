"""One real failure for each of the doctor's layers."""
import json
import shutil
from pathlib import Path

import pytest

from kernels import COUNTING, FIRMWARE, OFFLOAD, POINTED, kernel
from support import (BUILD, FLYREC, LIBRARY, SAXPY, flyrec, program, record, run, with_own_mounts)


def diagnosis(*words, command=FLYREC, **options):
    """The layer at fault, and what is said of it."""
    found = json.loads(run(command, "doctor", "--json", *words, status=1, **options).stdout)
    layer, = [layer for layer in found["layers"] if layer["layer"] == found["first"]]
    assert run(command, "doctor", *words, status=1, **options).stdout.endswith(
        f"FAULT {layer['layer']}: {layer['detail']}\n      remedy: {layer['remedy']}\n")
    return f"{layer['layer']}: {layer['detail']}; {layer['remedy']}"


def test_all_is_well():
    assert flyrec("doctor").stdout.endswith("\nno layer is at fault\n")
    record(SAXPY)
    found = json.loads(flyrec("doctor", "--json", "flyrec.dat").stdout)
    assert [layer["status"] for layer in found["layers"]] == ["ok"] * 8 and found["first"] is None
    assert "cannot read missing.dat" in flyrec("doctor", "missing.dat", status=2).stderr


@pytest.fixture
def copy():
    for folder in "bin", "lib":
        shutil.copytree(BUILD / folder, Path("copy", folder), symlinks=True)
    return "copy/bin/flyrec"


def test_install(copy):
    Path("copy/lib/flyrec-runner").unlink()
    found = diagnosis(command=copy)
    assert found.startswith("install: cannot find ") and "flyrec-runner" in found
    Path("copy/lib/libflyrec-preload.so").unlink()
    assert diagnosis(command=copy).startswith("install: cannot find ")
    record(program("static_program"), status=None)
    assert diagnosis("flyrec.dat").startswith("install: the program is statically linked")


def test_device_binding():
    said = record("--device", "mlx5_0", SAXPY).stderr
    assert said == f"flyrec: {diagnosis('flyrec.dat')}\n"
    assert ("device binding: --device 'mlx5_0' is none of the devices that the program used: 0: "
            in said)
    record("--device", 0, SAXPY)
    assert diagnosis("--device", 9).startswith("device binding: --device '9' is none of: 0: ")


def test_image_not_instrumented():
    kernel(COUNTING)
    record(POINTED, "asks")
    said = record("--mode", "TRACE", POINTED, "cached").stderr
    assert said == f"flyrec: {diagnosis('flyrec.dat')}\n"
    assert "image not instrumented: 1 program was loaded from a binary" in said
    assert record(POINTED, "cached").stderr == ""
    assert "1 program was loaded from a binary" in flyrec("doctor", "flyrec.dat").stdout
    assert "no program has trace points" in record("--sub-mode", "DBUF", SAXPY).stderr


@pytest.mark.parametrize("options, words", [(["--delay", 100], "give a shorter --delay"),
                                            (["--items", 5], "widen --items"),
                                            (["--duration", "1ms"], "no work inside the window")],
                         ids=str)
def test_capture_window(options, words):
    kernel(COUNTING)
    said = record(*options, "sh", "-c", f"sleep 0.05; exec {POINTED} plain").stderr
    assert said == f"flyrec: {diagnosis('flyrec.dat')}\n"
    assert "capture window: " in said and words in said


def test_a_window_that_ends_before_the_first_call():
    said = record("--duration", "10ms", "sh", "-c", f"sleep 1; {SAXPY}").stderr
    assert said == f"flyrec: {diagnosis('flyrec.dat')}\n"
    assert "capture window: " in said


def test_decode():
    record(OFFLOAD, "runs", env={"FIRMWARE": str(FIRMWARE)})
    assert diagnosis("flyrec.dat").startswith("decode: the formats of 2 trace points are not in")
    assert "is not the image that ran" in diagnosis("--elf-file", LIBRARY, "flyrec.dat")
    flyrec("doctor", "--elf-file", FIRMWARE, "flyrec.dat")
    Path("cut.dat").write_bytes(Path("flyrec.dat").read_bytes()[:-20])
    assert diagnosis("cut.dat").startswith("decode: cut.dat is truncated")


def test_overhead():
    """That buffer has 32 slots, of which two are for FLYREC_CRIT."""
    kernel('FLYREC_TRACE("here");')
    record("--device-buffer", "4K", "--sub-mode", "DBUF", POINTED, "plain", env={
        "ITEMS": "100",
        "GROUP": "100"
    })
    found = diagnosis("flyrec.dat")
    assert found.startswith("overhead: 70 events were dropped; flyrec's own process took ")


def test_trace_points_that_slow_a_kernel():
    """The launch that the machine disturbed least decides, so there are many."""
    launch = {"ITEMS": "2048", "GROUP": "64"}
    kernel('FLYREC_TRACE("item %d", i);')
    record(POINTED, "plain", 40, env=launch)
    found = diagnosis("flyrec.dat")
    assert found.startswith("overhead: ") and "@k wrote 2048 trace points in " in found
    kernel('uint s = i; for (int j = 0; j < 20000; j++) s = s * s + j; FLYREC_TRACE("%u", s);')
    record(POINTED, "plain", env=launch)
    assert "@k wrote" not in flyrec("doctor", "flyrec.dat").stdout


def test_version():
    record(SAXPY)
    Path("newer.dat").write_bytes(
        Path("flyrec.dat").read_bytes().replace(b"FLYREC\0\0\x01", b"FLYREC\0\0\x63"))
    assert diagnosis("newer.dat").startswith("version: newer.dat is a flyrec trace of version 99")


def test_below_the_runtime():
    Path("none").mkdir()
    no_driver = {"OCL_ICD_VENDORS": "none", "CUDA_VISIBLE_DEVICES": ""}
    assert diagnosis(
        env=no_driver).startswith("below the runtime: there is no OpenCL or CUDA device")
    assert "found no OpenCL platform" in record(SAXPY, env=no_driver, status=1).stderr
    assert diagnosis("flyrec.dat").startswith(
        "below the runtime: the program found no OpenCL platform")


def test_shared_memory_that_is_full():
    Path("small").mkdir()
    result = with_own_mounts(
        f"mount -t tmpfs -o size=64k none small && FLYREC_DIR=small {FLYREC} doctor")
    assert "FAULT below the runtime: shared memory is full" in result.stdout


def test_a_selection_that_keeps_nothing_says_so():
    assert "no program has trace points" in record("-e", "device", SAXPY).stderr
    assert "nothing that -e 'log' selects" in record("-e", "log", SAXPY).stderr
    assert diagnosis("flyrec.dat").startswith("capture window: ")
    assert record("-e", "error", SAXPY).stderr == ""
