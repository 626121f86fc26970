"""Kernels with trace points, for tests/programs/pointed.c."""
from pathlib import Path

from support import SOURCE, lines, program

POINTED = program("pointed")
OFFLOAD = program("offload")
FIRMWARE = program("libfirmware.so")
WITH_HEADER = {"OPTIONS": f"-I {SOURCE}/include"}
COUNTING = """FLYREC_TRACE("item %d", i);
    if (i == 1)
        FLYREC_CRIT("one");
    atomic_inc(x);"""
SPINNING = """FLYREC_TRACE("begun");
    if (i == 3) {
        FLYREC_TRACE("waiting for %d", 15);
        while (((volatile global int *)x)[15] == 0);
    }"""


def kernel(body, before="", parameters="global int *x FLYREC_PARAM"):
    """The body begins on line 5, unless `before` has more than one."""
    Path("k.cl").write_text(f"""#include <flyrec/device.h>
{before}
kernel void k({parameters}) {{
    int i = get_global_id(0);
    {body}
}}
""")


def points(*words):
    return [line for line in lines(*words) if line.get("system") == "device"]


def texts(*words):
    return sorted(line["text"] for line in points(*words))
