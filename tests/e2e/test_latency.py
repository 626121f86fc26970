"""The flags and the preempt count of an event, which KernelShark shows as latency."""
import re
from pathlib import Path

import pytest

from support import BUILD, SOURCE, flyrec, lines, only_message, run

KERNEL = SOURCE / "tests/stored/kernel-7.dat"
EVERY = [(flags, flags * 37 % 256) for flags in range(256)]
WRITER = """#include <assert.h>
#include <errno.h>
#include <flyrec/tracedat.h>

int main(void)
{
    flyrec_dat_writer *writer = flyrec_dat_create("flyrec.dat", NULL);
    int type = flyrec_dat_define(writer, "demo", "tick", NULL, 0);
    int cpu = flyrec_dat_stream(writer, NULL, 0);

    for (unsigned i = 0; i < 256; i++)
        assert(flyrec_dat_append_flagged(writer, cpu, i, 1, type, NULL, i, i * 37 % 256) == 0);
    assert(flyrec_dat_append_flagged(writer, cpu, 256, 1, type, NULL, 0, 256) && errno == ERANGE);
    assert(flyrec_dat_append(writer, cpu, 256, 1, type, NULL) == 0);
    assert(flyrec_dat_close(writer) && errno == ERANGE);

    flyrec_dat_reader *reader = flyrec_dat_open("flyrec.dat");

    assert(flyrec_dat_flags(reader) == -1 && errno == EINVAL);
    for (int i = 0; flyrec_dat_next(reader); i++)
        assert(flyrec_dat_flags(reader) == i % 256 &&
               flyrec_dat_preempt_count(reader) == i * 37 % 256);
    return flyrec_dat_release(reader);
}
"""


def numbers(*words):
    return [(line.get("common_flags", 0), line.get("common_preempt_count", 0))
            for line in lines(*words) if "event" in line]


def letters(*words):
    return re.findall(r"^.*?\[\d+\] (\S{5}) +\d+\.", flyrec("report", "-l", *words).stdout, re.M)


def imported(text, *words, **options):
    return flyrec("import", "-", "-o", "flyrec.dat", *words, input=text, **options)


def assert_trace_cmd_shows(expected, path="flyrec.dat"):
    """It knows five of the flags. Some versions print the count as one number, and some as two."""
    shown = re.findall(r"^.*?-\d+ +\d+([.dX][.N][.hsH])(\S*) +\d+\.\d+: ",
                       run("trace-cmd", "report", "-l", "-i", path).stdout, re.M)
    assert len(shown) == len(expected)
    for (three, rest), (flags, count) in zip(shown, expected):
        assert three == ".dXd"[flags & 3] + ".N"[flags >> 2 & 1] + ".hsH"[flags >> 3 & 3]
        assert rest.replace(".", "0") in (f"{count:x}", f"{count & 15:x}{count >> 4:x}")


def test_every_value_is_imported_and_kept():
    imported("ts,event,common_flags,common_preempt_count,key\n" + "".join(
        f"{ts},tick,{flags:#x},{count},hush\n" for ts, (flags, count) in enumerate(EVERY)))
    assert numbers() == EVERY and lines()[0]["fields"] == {"key": "hush"}
    assert_trace_cmd_shows(EVERY)
    flyrec("redact", "-o", "safe.dat")
    assert "hush" not in flyrec("report", "--json", "safe.dat").stdout
    assert [line["ts"] for line in lines("safe.dat")] == [*range(256)]
    flyrec("merge", "-o", "both.dat", "--offset", "1s", "flyrec.dat", "safe.dat")
    assert numbers("both.dat") == EVERY * 2
    assert_trace_cmd_shows(EVERY * 2, "both.dat")
    shown = letters()
    imported(flyrec("report", "--json").stdout)
    assert numbers() == EVERY
    imported("ts;event;Latency\n" + "".join(f"1,5;tick;{word}\n" for word in shown),
             "--column", "flags=latency")
    assert letters() == shown and len(set(shown)) == 256


def test_the_letters_are_the_kernels():
    words = {".....": (0, 0), "dNh2.": (0x2d, 2), "DnZ.1": (0xcd, 16), "bps": (0xb0, 0),
             "X.Ha": (0x1a, 10), "..z": (0x40, 0)}
    imported("ts,event,Common Flags\n" + "".join(f"1,tick,{word}\n" for word in words))
    assert numbers() == [*words.values()] and letters() == [word.ljust(5, ".") for word in words]


def test_the_letters_of_lazy_rescheduling():
    imported("ts,event,common_flags\n" + "".join(f"1,tick,d{each}...\n" for each in "lLbB"))
    assert numbers() == [(0x03, 0), (0x23, 0), (0x07, 0), (0x27, 0)]


def test_a_kernels_trace_keeps_them_through_json():
    assert any(flags for flags, _ in numbers(KERNEL))
    assert_trace_cmd_shows(numbers(KERNEL), KERNEL)
    imported(flyrec("report", "--json", KERNEL).stdout)
    assert numbers() == numbers(KERNEL)


def test_a_column_headed_flags_is_a_field_unless_it_is_named():
    text = "ts,event,flags,preempt_count\n1,open,9,2.0\n2,open,,\n"
    assert "--column flags=flags --column preempt_count=" in imported(text).stderr
    assert numbers() == [(0, 0)] * 2 and lines()[0]["fields"]["flags"] == 9
    imported(text, "--column", "flags=flags", "--column", "preempt_count=preempt_count")
    assert numbers() == [(9, 2), (0, 0)] and lines()[0]["fields"] == {}


@pytest.mark.parametrize("cells, words, cause", [
    ("256,0", [], ":2: flags '256'"), ("irq,0", [], ":2: flags 'irq'"),
    ("0,-1", [], ":2: preempt_count '-1'"), ("d..1,2", [], "another preempt count"),
    ("0,0", ["--column", "flags=common_flags", "--column", "duration=took"], "a slice has no")])
def test_bad_values_are_refused(cells, words, cause):
    assert cause in only_message(imported(
        f"ts,event,common_flags,common_preempt_count,took\n1,tick,{cells},1\n", *words, status=2))
    assert not Path("flyrec.dat").exists()


def test_the_library_writes_and_reads_them():
    library = BUILD / "lib/libflyrec-tracedat.so"
    sanitizers = ["-fsanitize=address,undefined"] * ("asan" in run("readelf", "-d", library).stdout)
    run("cc", *sanitizers, "-I", SOURCE / "include", "-xc", "-", "-xnone", library,
        f"-Wl,-rpath,{library.parent}", input=WRITER)
    run("./a.out")
    assert_trace_cmd_shows(EVERY + [(0, 0)])
