"""tests/tidy.py remembers only texts that clang-tidy has seen. A script stands in for that."""
import json
import os
import sys
from pathlib import Path

import pytest

from support import SOURCE, run


@pytest.fixture
def check(tmp_path):
    def check(meanwhile="true"):
        Path("clang-tidy").write_text(f'#!/bin/sh\n[ "$1" = --version ] || {{ {meanwhile}; }}\n')
        Path("clang-tidy").chmod(0o755)
        output = run(sys.executable, "-B", SOURCE / "tests/tidy.py", ".", "a.c",
                     env={"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_CACHE_HOME": tmp_path})
        return int(output.stdout.split()[2])

    Path("a.c").write_text('#include "a.h"\n')
    Path("a.h").write_text("int first;\n")
    Path("compile_commands.json").write_text(json.dumps(
        [{"directory": str(tmp_path), "file": str(tmp_path / "a.c"), "command": "cc -o a.o a.c"}]))
    return check


def test_a_file_is_checked_again_only_when_its_input_changes(check):
    assert [check(), check()] == [1, 0]
    Path("a.h").write_text("int other;\n")
    assert [check(), check()] == [1, 0]


def test_an_edit_during_the_run_is_no_pass_for_the_text_before_it(check):
    assert check(meanwhile="echo 'int other;' >a.h; echo 'int first;' >a.h") == 1
    assert Path("a.h").read_text() == "int first;\n"
    assert [check(), check()] == [1, 0]
