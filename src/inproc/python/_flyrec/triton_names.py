# SPDX-License-Identifier: MIT
"""Gives the parameters of Triton's kernels the names and the types that they have in the source."""
from __future__ import annotations

import re
from typing import Any

from triton import knobs

from . import tracer

# Triton's names for types, and flyrec's. Its intermediate code does not say which are unsigned.
ELEMENTS = {"i1": "uchar", "i8": "char", "i16": "short", "i32": "int", "i64": "long", "f16": "half",
            "bf16": "bf16", "f32": "float", "f64": "double", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
# The launcher adds these to every kernel.
SCRATCH = "".join(tracer.parameter(name, "r", "char *", "char")
                  for name in ("global_scratch", "profile_scratch"))


def parameters_in(code: str) -> str | None:
    """From Triton's intermediate code, which has only the parameters that were not compiled in."""
    heading = re.search(r"tt\.func public @.*", code)
    if not heading:
        return None
    parameters = ""
    for name, pointer, declared in re.findall(r"%([\w.$-]+): (!tt\.ptr<)?([!\w.]+)", heading[0]):
        if declared.startswith("!"):  # a tensor descriptor becomes several parameters
            return None
        element = ELEMENTS.get(declared, "")
        parameters += tracer.parameter(name, "w" if pointer else "v",
                                       (element or declared) + (" *" if pointer else ""), element)
    return parameters + SCRATCH


def declare(_module: Any, function: int, _name: str, files: dict[str, str], *_rest: Any) -> None:
    try:
        for path in files.values():
            if path.endswith(".ttir"):
                with open(path, errors="replace") as file:
                    parameters = parameters_in(file.read())
                if parameters:
                    tracer.declare_kernel(function, parameters.encode())
    except Exception:  # the kernel is then shown as the driver describes it
        pass


def attach() -> None:
    knobs.runtime.kernel_load_end_hook.add(declare)
