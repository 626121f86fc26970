"""Programs that leave the tracer little room end as they do untraced."""
import os
from pathlib import Path

import pytest

from support import PRELOAD, flyrec, program, record, run

CRAMPED = program("cramped")
MODES = [["-o", "live.txt"], ["record", "--values", "--stacks"], ["record", "--hash", "--nan"],
         ["capture", "-o", "cases"]]


@pytest.mark.parametrize("mode", MODES)
def test_a_launch_fits_the_smallest_stack_of_a_thread(mode):
    env = {"LD_BIND_NOW": "1"}  # or else the loader's own frames could be the deepest
    used = int(flyrec(*mode, CRAMPED, "measures_stack", env=env).stdout)
    assert used < os.sysconf("SC_THREAD_STACK_MIN")


@pytest.mark.parametrize("mode", MODES)
def test_a_program_that_gives_up_its_descriptors_and_files(mode):
    assert flyrec(*mode, CRAMPED, "loses_everything_midway").stdout == "2\n"


def test_a_message_does_not_go_into_a_file_that_took_the_place_of_standard_error():
    run(CRAMPED, "reuses_standard_error", env={"LD_PRELOAD": str(PRELOAD)})
    assert Path("data").read_text() == "data"


def test_a_message_past_the_limit_on_file_size_raises_no_signal():
    script = f"ulimit -f 0; LD_PRELOAD={PRELOAD} {CRAMPED} counts_platforms 2>errors"
    assert run("sh", "-c", script, env={"OCL_ICD_VENDORS": "/dev/null"}).stdout == "0\n"


def test_under_a_limit_on_address_space_the_arena_is_mapped_once():
    def arena_bytes(limit):
        maps = record("sh", "-c", f"ulimit -v {limit}; {CRAMPED} shows_mappings").stdout
        ranges = [line.split()[0].split("-") for line in maps.splitlines() if ".arena" in line]
        return sum(int(end, 16) - int(start, 16) for start, end in ranges)

    assert 0 < arena_bytes(2 << 20) < 0.6 * arena_bytes("unlimited")
