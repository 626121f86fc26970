"""Only an API's tables and its replay back end know its names; other code asks the descriptor."""
import re

from support import SOURCE

BACK_ENDS = ("tool/cases/replay/opencl/", "tool/cases/replay/cuda/")
LISTS_OF_BACK_ENDS = ("tool/cases/replay/backend.c", "tool/cases/replay/preludes.S")
# A function, a type, a constant or a variable of an API.
NAME = re.compile(r"\b(?:cl[A-Z_]|cu[A-Z]|cuda[A-Z]|CU[a-z_]|CL_|CUDA_|OPENCL_)\w*")
# An identifier that singles out one API, such as is_cuda or API_OPENCL.
IDENTIFIER = re.compile(r"\w*(?:cuda|opencl)\w*", re.I)
# Comments, strings and characters, where the APIs may be mentioned.
PROSE = re.compile(r'''/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])\'''', re.S)
SYSTEM = re.compile(r'"(?:opencl|cuda)"|#include "[^"]*\b(?:opencl|cuda)/|#include <CL/', re.I)


def offences(text):
    return NAME.findall(text) + SYSTEM.findall(text) + IDENTIFIER.findall(PROSE.sub("", text))


def test_the_search_finds_names_and_branches_but_not_prose():
    for line in ('strcmp(f, "clFinish")', "x == CL_SUCCESS", "cl_int x;", "CUresult x;",
                 "bool is_cuda;", "api == &opencl_api", 'strcmp(platform, "CUDA")',
                 '#include "shared/api/cuda/driver.h"\n'):
        assert offences(line), line
    assert not offences('say("no OpenCL or CUDA call"); /* as in CUDA */ clock(); cut();')


def test_no_api_is_named_outside_its_tables_and_its_back_end():
    src = SOURCE / "src"
    files = {str(path.relative_to(src)): path for folder in ("tool", "tracedat", "util")
             for path in (src / folder).rglob("*") if path.suffix in (".c", ".h", ".def", ".S")}
    assert len(files) > 300
    found = {name: offences(path.read_text()) for name, path in files.items()
             if not name.startswith(BACK_ENDS + LISTS_OF_BACK_ENDS)}
    assert not {name: words for name, words in found.items() if words}
