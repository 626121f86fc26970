"""The count with which ./dev test ends, from a real log of CTest, pytest and cmocka."""
import sys
from pathlib import Path

from support import SOURCE, run

PYTEST = """
import pytest

@pytest.mark.parametrize("n", range(3))
def test_at_run_time(n): pytest.skip("no toolkit: none")

@pytest.mark.skipif(True, reason="no privilege")
def test_by_marker(): pass

def test_passes(): pass

def test_fails(): assert False
"""

CMOCKA = """
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>

static void passes(void **state) { print_message("not a reason\\n"); }
static void explains(void **state) { print_message("no privilege\\n"); skip(); }
static void is_silent(void **state) { skip(); }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(passes), cmocka_unit_test(explains), cmocka_unit_test(is_silent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
"""


def test_skips_are_counted_by_reason_although_a_test_fails():
    Path("test_some.py").write_text(PYTEST)
    Path("some.c").write_text(CMOCKA)
    run("cc", "some.c", "-o", "some", "-lcmocka")
    Path("CTestTestfile.cmake").write_text(
        f"add_test(python {sys.executable} -B -m pytest -q -rs test_some.py)\n"
        "add_test(unit ./some)\n")
    run("ctest", status=8, env={"PYTEST_ADDOPTS": ""})

    log = "Testing/Temporary/LastTest.log"
    assert run(sys.executable, SOURCE / "tests/skipped.py", log, log, "absent").stdout == (
        "tests skipped: 6\n"
        "     3  no toolkit: none (python)\n"
        "     2  no privilege (python, unit)\n"
        "     1  is_silent gives no reason (unit)\n")
