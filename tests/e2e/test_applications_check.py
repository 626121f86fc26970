"""flyrec check finds nothing in the healthy applications."""
import pytest

import runtimes
from support import flyrec, record
from test_applications import application  # noqa: F401


@pytest.mark.parametrize("options", [[], ["--hash"]], ids=["plain", "hash"])
def test_a_healthy_application_is_clean(application, options, monkeypatch):  # noqa: F811
    runtime = "pocl7" if "pocl" in application.fails_untraced else "pocl"
    if runtime not in runtimes.names():
        pytest.skip("it needs PoCL 7.1, from ./dev test apps")
    for variable, value in runtimes.environment(runtime).items():
        monkeypatch.setenv(variable, value)
    record(*options, *application.prepare(runtime, monkeypatch))
    assert flyrec("check", status=None).stdout.startswith("clean: no findings in ")
