# SPDX-License-Identifier: MIT
"""The functions of libflyrec-preload.so, which src/inproc/tracer/operators/operators.h describes.

The numbers are those of that header and of src/shared/events.
"""
from __future__ import annotations

import ctypes
import struct
from ctypes import c_bool, c_char_p, c_double, c_int64, c_uint, c_void_p
from typing import Any

HASHES, SCANS = 2, 4
BEFORE, AFTER = 1, 2
# An operator's traits.
COVERS, SELECTS, KEEPS_SIGN, DRAWS, GIVES_HOST, DECIDES, CATCHES = 1, 2, 4, 8, 16, 32, 64
# A tensor's flags.
READ, WRITTEN, NEW, UNDEFINED, BY_VALUE, UNSEEN = 1, 2, 4, 8, 16, 256
# How its values are found, and why they were not.
METHOD_NONE, METHOD_READ, METHOD_SUMMARY = 0, 1, 2
TAKEN, FAILED, IN_GRAPH, COMPILED = 0, 1, 4, 8

_process = ctypes.CDLL(None)


def _function(name: str, result: Any, *parameters: Any) -> Any:
    """None in a process that has the module on its path, but not the library."""
    function = getattr(_process, "flyrec_python_" + name, None)
    if function:
        function.restype = result
    if function and parameters:
        function.argtypes = parameters
    return function


_operator = _function("operator", c_void_p, c_char_p, c_char_p)
define_type = _function("type", c_void_p, c_char_p, c_char_p, c_uint, c_bool)
declare_kernel = _function("declare_kernel", None, c_void_p, c_char_p)
hide_commands = _function("hide_commands", None, c_bool)
site = _function("site", c_uint)
# ctypes is quicker if it is not told the types, so give these bytes, ints and c_void_p objects.
begin = _function("begin", c_int64)
end = _function("end", None)
_tensors = _function("tensors", c_bool)
_start = _function("start", c_uint, c_void_p)
_above = c_double()
_packers = [struct.Struct(f"{count}q").pack for count in range(128)]

TASKS: int = _start(ctypes.byref(_above)) if _start else 0
ABOVE = _above.value


def define_operator(name: str, parameter_names: list[str]) -> c_void_p:
    return c_void_p(_operator(name.encode(), "".join(map(parameter, parameter_names)).encode()))


def record_tensors(words: list[int], when: int) -> bool:
    count = len(words)
    pack = _packers[count] if count < len(_packers) else struct.Struct(f"{count}q").pack
    has_abnormal: bool = _tensors(pack(*words), count, when)
    return has_abnormal


def parameter(name: str, role: str = "?", declared: str = "", element: str = "") -> str:
    """One parameter, as src/shared/events/parameters.h has it."""
    return f"{role}|{declared}|{element}|{name};"
