"""The OpenCL runtimes that tests run on, and the environment that selects each of them alone."""
import os
import subprocess
from pathlib import Path

from support import POCL, SOURCE

FETCHED = SOURCE / "build/runtimes"
CACHE = SOURCE / "build/cache"
DEBIAN = ["pocl", "oclgrind", "rusticl"]


def extra():
    """Maps names to .icd files. FLYREC_TEST_ICD has entries [NAME=]FILE, joined by colons."""
    files = {}
    for entry in filter(None, os.environ.get("FLYREC_TEST_ICD", "").split(":")):
        name, _, path = entry.rpartition("=")
        files[name or f"other{len(files) or ''}"] = path
    return files


def names():
    return DEBIAN + list(extra())


def icd_file(name):
    if name == "pocl":
        return Path(POCL)
    if name not in DEBIAN:
        return Path(extra()[name])
    subprocess.run([SOURCE / "tests/runtimes/fetch", FETCHED, name], check=True)
    return FETCHED / f"{name}.icd"


def environment(name):
    # Without RUSTICL_ENABLE rusticl offers no device. The other runtimes ignore it.
    return {"OCL_ICD_VENDORS": str(icd_file(name)), "RUSTICL_ENABLE": "llvmpipe"}


def for_cpp_programs(name):
    """What more a program needs that loads the machine's libstdc++ before it loads the runtime.

    A runtime that needs newer libraries has them in a folder NAME.lib, beside NAME.icd.
    """
    folder = icd_file(name).with_suffix(".lib")
    return {"LD_LIBRARY_PATH": str(folder)} if folder.is_dir() else {}
