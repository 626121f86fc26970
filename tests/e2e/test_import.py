"""flyrec import: files as people save them give the clean file's trace, or a message."""
import bz2
import csv
import io
import json
import lzma
import random
from pathlib import Path

import pytest

from datfile import assert_prints_like_trace_cmd, squeezed
from support import (SAXPY, SOURCE, editable, flyrec, info, lines, only_message, program, record,
                     run)

CLEAN = (SOURCE / "examples/tracedat/jobs.csv").read_text()
ROWS = list(csv.reader(io.StringIO(CLEAN)))
EXPECTED = [
    (500_000_000, 0, 42, "worker", "submit", {
        "job": 7,
        "bytes": 4096
    }),
    (500_200_000, 1, 43, "démon", "start", {
        "job": 7,
        "load": 0.25
    }),
    (600_000_000, 0, 42, "worker", "submit", {
        "job": 8,
        "bytes": 1048576
    }),
    (750_000_000, 1, 43, "démon", "finish", {
        "job": 7,
        "load": 0.5
    }),
]
OBJECTS = [{
    "ts": ts,
    "cpu": cpu,
    "pid": pid,
    "comm": comm,
    "event": event,
    **fields
} for ts, cpu, pid, comm, event, fields in reversed(EXPECTED)]
JSON_LINES = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in OBJECTS)


def attempt(data, *words, **options):
    Path("in").write_bytes(data.encode() if isinstance(data, str) else data)
    return flyrec("import", "-q", "in", "-o", "flyrec.dat", *words, **options)


def imported(data, *words):
    attempt(data, *words)
    return lines()


def table(rows=ROWS, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


GERMAN = table([[cell.replace(".", ",") for cell in row] for row in ROWS], delimiter=";")
SAVED = {
    "clean":
    CLEAN,
    "semicolons and CRLF":
    table(delimiter=";"),
    "tabs in UTF-16":
    table(delimiter="\t").encode("utf-16"),
    "big-endian UTF-16": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "a byte-order mark, and all in quotes":
    table(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "carriage returns alone":
    table(lineterminator="\r").rstrip(),
    "decimal commas and groups":
    "sep=;\n" + GERMAN.replace("1048576", "1.048.576").replace("4096", "4.096"),
    "decimal commas in quotes":
    table([[cell.replace(".", ",") for cell in row] for row in ROWS]),
    "groups in quotes":
    CLEAN.replace("1048576", '"1,048,576"').replace("4096", "4\u202f096"),
    "a title":
    'Jobs of "Monday",,\nevent log; ts in seconds\n\n' + CLEAN,
    "empty rows and cells":
    CLEAN.replace("\n", ",,\n,,,,,\n\n"),
    "spaces":
    CLEAN.replace(",", " ,\u00a0"),
    "other letter case":
    table([[name.upper() for name in ROWS[0]], *ROWS[1:]]),
    "other order":
    table([row[4::-1] + row[5:] for row in ROWS]),
    "joined":
    "\ufeff" + table(ROWS[:3]) + "\ufeff" + table(ROWS[:1] + ROWS[3:]),
    "pandas":
    CLEAN.replace(",42,", ",42.0,"),
    "JSON lines":
    JSON_LINES,
    "JSON in UTF-16 with CRLF":
    JSON_LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "a JSON array":
    "// jobs\n" + json.dumps(OBJECTS, indent=2),
    "JSON in other case":
    json.dumps([{k.title(): v
                 for k, v in each.items()} for each in OBJECTS]),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_was_saved(way):
    assert [(e["ts"], e["cpu"], e["pid"], e["comm"], e["event"], e["fields"])
            for e in imported(SAVED[way])] == EXPECTED


def test_a_quote_in_an_unquoted_cell_is_text():
    assert imported('ts,event,a,b\n1,e,5" disk,say "x"')[0]["fields"] == {
        "a": '5" disk',
        "b": 'say "x"'
    }


def test_a_comment_may_end_in_two_stars():
    assert imported('{"ts": 1, /* a **/ "n": 1, /* b */ "event": "a"}')[0]["fields"] == {"n": 1}


def test_a_key_may_be_repeated_with_its_value():
    members = """ "x": NaN, 'y': null /* z */ , "n" : [1.50, {"b": "}"}, true,], "ts": 1 """
    assert (imported('{"event": "a",' + members + "," + members + "}")
            == imported('{"event": "a",' + members + "}"))


@pytest.mark.parametrize(
    "times, words, expected",
    [(["0", "1500", "18446744073709551615"], [], [0, 1500, 2**64 - 1]),
     (["1e-9", "3ns", "2 µs", "1.5ms", "0.25", "2s", "1 min"
       ], [], [1, 3, 2000, 1_500_000, 250_000_000, 2 * 10**9, 60 * 10**9]),
     (["1709294400.123456789", "2024-03-01T13:00:01.5+01:00", "2024-03-01 12:00:02Z"
       ], [], [1709294400123456789, 1709294401500000000, 1709294402000000000]),
     (["01.03.2024 12:00", "Mar 1, 2024 12:01 PM", "1-Mar-2024 12:02:00", "2024/03/02"
       ], [], [1709294400 * 10**9, 1709294460 * 10**9, 1709294520 * 10**9, 1709337600 * 10**9]),
     (["3/1/2024", "3/13/2024 1:00:00 AM"], [], [1709251200 * 10**9, 1710291600 * 10**9]),
     (["Tues, 3 Sept. 2024 1:00:00.000000001 GMT+1", "2024-09-03T06:00+0530",
       "September 3, 2024 12:00:00 pm -01:30"
       ], [], [1725321600 * 10**9 + 1, 1725323400 * 10**9, 1725370200 * 10**9]),
     (["13-03-2024", "1-4-2024"], [], [1710288000 * 10**9, 1711929600 * 10**9]),
     (["3/1/2024"], ["--date-order", "dmy"], [1704240000 * 10**9]),
     (["00:00:01.5", "25:00:00"], [], [1_500_000_000, 90000 * 10**9]),
     (["1.5", "2", "1E+3"], ["--time-unit", "ms"], [1_500_000, 2_000_000, 10**9]),
     (["1,234"], ["--decimal", "point"], [1234]),
     (["1,234"], ["--decimal", "comma"], [1_234_000_000])])
def test_times(times, words, expected):
    found = imported(table([["ts", "event"], *([time, "e"] for time in times)]), *words)
    assert [line["ts"] for line in found] == expected


def test_a_heading_may_name_the_unit():
    assert imported("ts (us),event\n2,e\n")[0]["ts"] == imported(
        '{"ts_us": 2, "event": "e"}')[0]["ts"] == 2000


@pytest.mark.parametrize("data, words", [
    ("", "in is empty"),
    ("ts,event\n", "in has no events"),
    ("title\ntime,event\n1,a\n", "in:2: no column is headed ts"),
    ("ts,event,a,A\n1,e,1,2\n".title(), "in:1: two columns are headed A"),
    ("ts,event\n1,a\n\n,b\n", "in:4: it has no ts"),
    ("ts,event\n1,a\nTotal,2\n", "in:3: ts 'Total' is not a time"),
    ("ts,event\n-1,a\n", "in:2: ts '-1' is negative"),
    ("ts,event\n18446744073709551616,a\n", "below 2^64"),
    ("ts,event\n1,5,a\n", "in:2: it has 3 cells under 2 headings"),
    ('ts,event\n1,"a\nb"\n2,"c\n', "in:4: a quote is opened and never closed"),
    ('ts,event\n"1,234",a\n', "in:2: '1,234' may have a decimal mark or a thousands separator"),
    ("ts;event;n\n1;a;1.234\n", "in:2: '1.234' may have"),
    ("ts,event\n1.5,a\n2,a\n", "in:3: ts '2' would be nanoseconds, but '1.5' on line 2 seconds"),
    ("ts,event\n1000.0,a\n2500.0,a\n",
     "in:2: ts '1000.0' would be seconds, but no ts has a fraction"),
    ("ts,event\n1.70929E+18,a\n", "a spreadsheet has rounded"),
    ("ts,event\n01/02/2024,a\n", "in:2: '01/02/2024' may have the day or the month first"),
    ("ts,event\n2023-02-29,a\n", "is no day"),
    *((f"ts,event\n{ts},a\n", f"in:2: ts '{ts}' is not a time")
      for ts in ["13/1/24", "2024-03-45", "2024-03-01 12:75", "2024-03-01 12:00:0", "5M",
                 "2024-03-01T12:00+130", "2024-03-01 13:00 PM"]),
    ('ts,event\n1,"a" b\n2,"c"\n', "in:2: text follows a closing quote"),
    ('ts,event\n1,\u00a0"a"\n', "in:2: a no-break space stands before a quote"),
    ("ts,cpu,event\n1,1000000000,a\n",
     "in:2: cpu '1000000000' is not a whole number from 0 to 65535"),
    ("ts,event\n1,a\n2,é\n".encode("cp1252"), "in:3: byte 0xe9 is not text in UTF-8"),
    ("ts,event\n1,a\n".encode("utf-16-le"), "--encoding UTF-16LE"),
    (b"PK\3\4", "save it as CSV"),
    ('{"ts": 1, "event": "a"}\n{"ts": 2, "eve', "in:2: the object that begins here is not JSON"),
    ('[{"ts": 1, "event": "a"},\n', "the array does not end"),
    ('{"ts": 1, "event": "a:"} // b:\n{"ts": 2, "event": "a", "n": 1, "n": 2}',
     "in:2: the key n is there twice, with different values"),
    ('{"ts": 1, "ts": 2, "event": "a"}', "the key ts is there twice"),
    ('{"ts": 1, "event": "a", "n": [{"b": 1, "\\u0062": 2}]}', "the key b is there twice"),
    ('{"ts": 1, "event": "a", "n": [1], "n": [1, 2]}', "the key n is there twice"),
    ('{"ts": 1, "event": "a", "n": [null], "n": []}', "the key n is there twice"),
    ('{"ts": 1, "event": "a", "n": {}, "n": null}', "the key n is there twice"),
    ('{"ts": 1, "event": "a", "n": 18446744073709551616}', "does not fit 64 bits"),
    (json.dumps({"ts": 1, "event": "a", "most": 2**64 - 1, "n": [10**20]}), "does not fit 64 bits"),
    (json.dumps({"ts": 1, "event": str(-2**63), "n": -2**63 - 1}), "does not fit 64 bits"),
    (lzma.compress(CLEAN.encode()), "in is compressed"),
    (bz2.compress(CLEAN.encode()), "in is compressed"),
    ('{"ts": 1, "event": "a", "n": ' + "[" * 1000, "nesting too deep"),
    (json.dumps({
        "ts": 1,
        "event": "a",
        **{f"f{n}": n
           for n in range(300)}
    }), "the limit is 256"),
],
                         ids=lambda value: repr(value)[:30])
def test_what_is_wrong_or_ambiguous_is_named(data, words):
    Path("flyrec.dat").write_text("older")
    assert words in only_message(attempt(data, status=2))
    assert sorted(path.name for path in Path().iterdir()) == ["flyrec.dat", "in"]
    assert Path("flyrec.dat").read_text() == "older"


def test_what_is_assumed_or_cut_is_said():
    assert "taken as UTC" in only_message(attempt("ts,event\n2024-03-01,a\n"))
    assert info()["clock"] == "local"
    assert attempt("ts,event\n2024-03-01T00:00Z,a\n").stderr == "" and info()["clock"] == "realtime"
    assert "taken for nanoseconds" in only_message(attempt("ts,event\n1000,a\n0.5,a\n"))
    assert "spreadsheet's date" in only_message(attempt("ts,event\n45352.5,a\n"))
    assert "in:3: '(12)' is no number" in only_message(attempt("ts,event,n\n1,a,5\n2,b,(12)\n"))
    assert "in:2: an event has room" in only_message(
        attempt(f"ts,event,a,b\n1,e,{'é' * 50000},ok\n"))
    assert lines()[0]["fields"] == {"a": "é" * 32490, "b": "ok"}
    assert "is an input" in only_message(flyrec("import", "in", "-o", "in", status=2))
    assert imported(CLEAN.encode("cp1252"), "--encoding", "CP1252")[1]["comm"] == "démon"


@pytest.mark.parametrize("rows, words", [
    ("1,a,x,\n2,a,y, z,\n", "in:3: it has 5 cells under 4 headings, and line 2 has 4"),
    ("1,a,y, z,\n2,a,x,\n", "in:2: it has 5 cells under 4 headings, and line 3 has 4"),
    ("1,a,100,2\n2,a,10", "in:3: the last row has 3 of 4 cells"),
    ("23:59:59,a\n00:00:01,a\n", "in:3: ts '00:00:01' was taken to be before '23:59:59' on line 2"),
    ("2024-03-01T12:00Z,a\n12:00:01,a\n", "in:3: ts '12:00:01' was taken to be in 1970"),
    ("5,a\n2024-03-01T12:00Z,a\n", "in:2: ts '5' was taken to be in 1970"),
    ("1709294400,a\n1709294460,a\n", "if it is Unix time, give --time-unit s"),
    ("1709294400123,a\n1709294460123,a\n", "--time-unit ms"),
    ("1709294400123456,a\n", "--time-unit us"),
])
def test_what_may_be_misread_is_said(rows, words):
    assert words in only_message(attempt("ts,event,x,y\n" + rows))


@pytest.mark.parametrize("rows", [
    "1,a,x,y,\n2,a,,,\n", "1,a,x,y\n2,a\n", "1,a\n2,a,x", "12:00:05,a\n12:00:01,a\n",
    "1709294400,a\n1809294400,a\n", "1709294400123456789,a\n2024-03-01T12:00Z,a\n"
])
def test_what_is_plain_needs_no_remark(rows):
    assert attempt("ts,event,x,y\n" + rows).stderr == ""


def test_only_a_whole_number_can_have_too_many_digits():
    many = "9" * 30
    line, = imported(f'{{"ts": 1, "event": "a", /* {many} */ "text": "\\"{many}", "real": {many}.5,'
                     f' "small": 0.{many}, "least": {-2**63}, "most": {2**64 - 1}}}')
    assert list(line["fields"].values()) == ['"' + many, 1e30, 1.0, -2**63, 2**64 - 1]


def test_types_are_inferred_without_loss():
    columns = {
        "whole": [-1, 2],
        "large": [2**64 - 1, 0],
        "real": [1.0, 2.5e-7],
        "zip": ["007", "12"],
        "mixed": ["1", "n/a"],
        "past": [str(2**64), "1"],
        "inexact": [str(2**53 + 1), "0.5"],
        "address": ["192.168.100.200", "192.168.100.201"],
        "text": ['a "b",\nc', " d "]
    }
    found = imported(
        table([["ts", "event", "mask", *columns]] +
              [[n, "e", "0xff", *(values[n] for values in columns.values())] for n in (0, 1)],
              quoting=csv.QUOTE_ALL))
    assert {name: [line["fields"][name] for line in found] for name in columns} == columns
    assert found[0]["text"].startswith("mask=0xff whole=-1 large=18446744073709551615 real=1.0 ")
    assert_prints_like_trace_cmd("flyrec.dat")


def test_names_that_other_readers_reject():
    found = imported('{"ts": 1, "system": "ftrace", "event": "bprint", "comm": "", "pid": 5}\n'
                     '{"ts": 2, "event": "gpu:job.größe", "pid": 6, "comm": "b", "common_pid": 1,'
                     ' "a-b": 2, "a_b": 3, "1%": 4}')
    assert [(e["system"], e["event"], e["comm"], list(e["fields"]))
            for e in found] == [("ftrace", "bprint", "", []),
                                ("import", "gpu:job.größe", "b", ["common_pid", "a-b", "a_b",
                                                                  "1%"])]
    assert squeezed(run("trace-cmd", "report", "-t", "flyrec.dat").stdout)[1:] == [
        "?-5 [000] 0.000000001: bprint:",
        "b-6 [000] 0.000000002: gpu_job_gr__e: _common_pid=1 a_b=2 a_b_2=3 _1_=4"
    ]


@pytest.mark.parametrize("event, fields, text", [
    ("sched_switch", {"job": 1}, "job=1"),
    ("sched_wakeup", {"job": 1}, "job=1"),
    ("sched_wakeup", {"comm": "app", "pid": 7, "prio": 120, "target_cpu": 1},
     "app:7 [120] CPU:001"),
])
def test_the_schedulers_plugin_gets_only_what_it_can_print(event, fields, text):
    attempt(json.dumps({"ts": 1, "system": "sched", "event": event, "fields": fields}))
    assert squeezed(run("trace-cmd", "report", "flyrec.dat").stdout)[1].endswith(f"{event}: {text}")


def test_random_rows_come_back_sorted():
    chance = random.Random(4)
    values = [
        lambda: chance.randrange(-2**63, 2**63), chance.random, lambda: chance.choice([None, "x"]),
        lambda: "".join(chance.choices('ab"\\\n\té', k=chance.choice([0, 5, 5000]))),
        lambda: [chance.randrange(2**64) for _ in range(chance.randrange(3))],
        lambda: chance.choice([True, "s", 1.5, {
            "a": [None, "\0"]
        }])
    ]
    objects = [{
        "ts": chance.randrange(2**chance.choice([4, 30, 62])),
        "cpu": 3,
        "pid": 9,
        "tid": chance.randrange(9, 12),
        "event": chance.choice("abc"),
        "fields": {f"f{n}": value()
                   for n, value in enumerate(values) if chance.random() < 0.7}
    } for _ in range(600)]
    found = imported("\n".join(map(json.dumps, objects)))
    assert [{key: line[key]
             for key in objects[0]} for line in found] == sorted(objects,
                                                                 key=lambda each: each["ts"])


@pytest.mark.parametrize("source",
                         ["saxpy", "lossy", "kernel-7.dat", "points-1.dat", "device-1.dat"])
def test_a_report_comes_back_whole(source):
    if source == "saxpy":
        record("--values", SAXPY)
    elif source == "lossy":
        record("--on-full", "overwrite", "--buffer-size", "8K", program("endings"), "floods", 2000)
    text = flyrec("report", "--json",
                  SOURCE / "tests/stored" / source if "." in source else "flyrec.dat").stdout
    said = flyrec("import", "-q", "-", "-o", "again.dat", input=text).stderr
    before, after = [json.loads(line) for line in text.splitlines()], lines("again.dat")
    assert len(before) == len(after) and (source != "lossy" or any("lost" in line
                                                                   for line in after))
    for line, again in zip(before, after):
        assert line == again or (len(json.dumps(line)) > 65000 and "were cut short" in said)
    assert flyrec("info", "--check", "again.dat")


def test_a_table_with_many_optional_columns():
    chance, names = random.Random(1), [f"c{n}" for n in range(20)]
    rows = [{name: chance.randrange(2) for name in names if chance.random() < 0.5}
            for _ in range(45000)]
    cells = [[ts, "e", *(row.get(name, "") for name in names)] for ts, row in enumerate(rows)]
    attempt(table([["ts", "event", *names], *cells]))
    assert [line["fields"] for line in lines()] == rows
    assert assert_prints_like_trace_cmd("flyrec.dat")[-1].split("e: ")[1] == " ".join(
        f"{name}={value}" for name, value in rows[-1].items())


def test_optional_keys_of_every_type():
    chance = random.Random(1)
    kinds = [0, -5, 2**64 - 1, 0.25, "", "größe\n", None, [], [-1, 2], [2**63], {"a": [True]}]
    rows = [{f"k{n}": kinds[n % len(kinds)] for n in chance.sample(range(1000), 4)}
            for _ in range(5000)] + [{}, {"k5": "x" * 40000, "k0": 0}]
    events = imported("".join(json.dumps({"ts": ts, "event": "e", **row}) + "\n"
                              for ts, row in enumerate(rows)))
    assert [event["fields"] for event in events] == rows
    assert b"flyrec_fields" in editable("flyrec.dat")
    flyrec("merge", "-o", "merged.dat", "flyrec.dat")
    assert [event["fields"] for event in lines("merged.dat")] == rows
    assert imported(flyrec("report", "--json").stdout)[:-1] == events[:-1]
