"""The verdict that ends `record --nan` is worked out during the run, where that is harmless."""
import json

import pytest

from support import BUILD, flyrec, record

PIPELINE = BUILD / "examples/pipeline"


@pytest.mark.parametrize("options", [[], ["--max-size", "1G"], ["--on-full", "drop"],
                                     ["--kernel", "scale"]])
def test_the_verdict_after_a_run_is_that_of_its_trace(options):
    said = record("--nan", "--json", *options, PIPELINE, "nan").stderr.splitlines()
    verdict, = [json.loads(line)["nan"] for line in said if line.startswith('{"nan"')]
    selection = options if "--kernel" in options else []
    assert verdict == json.loads(flyrec("nan", "--json", *selection, status=1).stdout)
    assert (verdict["origins"][0]["kernel"], verdict["origins"][0]["launch"]) == ("scale", 3)
