"""Sites and stacks in exports, captures, replays and diffs, of a Python program with odd names."""
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from applications import PYTHON
from captures import capture, change_contents, edit, manifest, replay
from exports import (ODD_FILE, ODD_FUNCTION, as_exported, chrome_events, column,
                     csv_rows, export, line_of, odd_program, perfetto_items, query)
from support import PIPELINE, SOURCE, flyrec, only_message, record


def stack_of(call):
    """The user's frames, as (function, line)."""
    return [(ODD_FUNCTION, line_of(call)), ("main", line_of("step(queue)  #")),
            ("<module>", line_of("main()  #"))]


def texts_of(call):
    return [as_exported(f"{function} ({ODD_FILE}:{line})".encode())
            for function, line in stack_of(call)]


CALLS = {"clEnqueueNDRangeKernel": "kernel(queue", "clBuildProgram": ".build(",
         "clCreateBuffer": "cl.Buffer(", "clFinish": "queue.finish", "clCreateSubBuffer": "get_sub",
         "clEnqueueWriteBuffer": "enqueue_copy"}


@pytest.fixture(scope="module")
def traces():
    return {}


@pytest.fixture
def trace(traces):
    """Recorded once, and gone with its source when it is read."""
    if not traces:
        record(PYTHON, odd_program())
        traces["odd"] = Path("flyrec.dat").read_bytes()
        Path(ODD_FILE).unlink()
    Path("flyrec.dat").write_bytes(traces["odd"])


def test_the_tables_have_each_stack_once(trace):
    export("out.sqlite")
    for name, call in CALLS.items():
        (site, stack), = [row.values() for row in query(
            f"SELECT DISTINCT site, stack_id FROM calls WHERE name = '{name}'")]
        frames = query(f"SELECT * FROM frames WHERE stack_id = {stack} ORDER BY depth")
        assert [frame["text"] for frame in frames] == texts_of(call) and site == texts_of(call)[0]
        assert [(frame["function"], frame["line"]) for frame in frames] == [
            (as_exported(function.encode()), line) for function, line in stack_of(call)]
        assert all(frame["file"].endswith(ODD_FILE) and not frame["module"] for frame in frames)
    assert column("SELECT name FROM calls WHERE error NOT NULL") == ["clCreateSubBuffer"]
    for table, call in [("launches", "kernel(queue"), ("transfers", "enqueue_copy"),
                        ("(SELECT * FROM objects WHERE kind = 'buffer')", "cl.Buffer(")]:
        assert query(f"SELECT DISTINCT site, text FROM {table} JOIN frames USING (stack_id)"
                     " WHERE is_site") == [dict.fromkeys(["site", "text"], texts_of(call)[0])]
    export("out", "--format", "csv")
    assert [row["text"].removeprefix("'") for row in csv_rows("out/frames.csv")] == column(
        "SELECT text FROM frames")


def test_stacks_and_own_choose_the_frames(trace):
    sql = "SELECT * FROM launches JOIN frames USING (stack_id) WHERE launch = 1 ORDER BY depth"
    frames = query(sql, export("all.sqlite", "--stacks"))
    assert "_cl." in frames[0]["module"] and frames[0]["address"]
    assert [frame["text"] for frame in frames if frame["is_site"]] == [frames[0]["site"]] == (
        texts_of("kernel(queue")[:1])
    export("out.sqlite", "--own", "pyopencl/*.py")
    assert "/pyopencl/" in column("SELECT file FROM calls JOIN frames USING (stack_id)"
                                  " WHERE is_site AND name = 'clBuildProgram'")[0]


def test_a_stack_belongs_to_one_trace(trace):
    Path("copy.dat").write_bytes(Path("flyrec.dat").read_bytes())
    record("-o", "other.dat", PIPELINE)
    flyrec("merge", "-o", "merged.dat", "flyrec.dat", "other.dat")
    export("out.sqlite", "merged.dat", "copy.dat")
    assert column("SELECT site = text FROM launches JOIN frames USING (rank, stack_id)"
                  " WHERE is_site") == [1] * (3 + 8 + 3)


def test_perfetto_and_chrome(trace):
    items = perfetto_items(export("out.pftrace"))
    events = chrome_events(export("out.json"))
    tree = json.loads(Path("out.json").read_text(encoding="utf-8"))["stackFrames"]

    def chain(number):
        return [tree[number]["name"], *chain(tree[number].get("parent"))] if number else []

    for name, call in {**CALLS, "twice": "kernel(queue"}.items():
        expected = {(texts_of(call)[0], *texts_of(call))}
        assert {(item.args["site"], *item.frames)
                for item in items if item.name == name} == expected
        assert {(event["args"]["site"], *chain(str(event["sf"])))
                for event in events if event["name"] == name} == expected
    assert [frame["function"] for frame in tree.values()].count("<module>") == 1


def test_a_failed_case_names_its_line():
    capture("--launch", 1, PYTHON, odd_program())
    case, = replay()
    line = line_of("kernel(queue")
    assert case["site"] == manifest("1@twice")["site"] == f"{ODD_FUNCTION} ({ODD_FILE}:{line})"
    assert case["frames"] == manifest("1@twice")["frames"]
    assert [(frame["function"], frame["line"]) for frame in case["frames"]] == stack_of("kernel(q")

    change_contents("1@twice", 0, "after", bytearray.reverse)
    shown = flyrec("replay", "--junit", "out.xml", "cases", status=1).stdout
    test = ElementTree.parse("out.xml").find(".//testcase")
    assert test.attrib.items() >= {"file": str(Path(ODD_FILE).resolve()), "line": str(line)}.items()
    last = test.find("failure").text.splitlines()[-1]
    assert last == "launched by " + texts_of("kernel(queue")[0] and f"\n    {last}\n" in shown

    edit("1@twice", lambda case: case.update(frames=[None, 7, {"line": "seven"}]))
    assert '"line" is not a whole number' in replay(status=1)[0]["detail"]


def test_a_case_without_a_site():
    capture("--launch", 1, "--kernel", "blur", PIPELINE)
    edit("1@blur", lambda case: [case.pop("site"), case.pop("frames")])
    case, = replay()
    assert (case["result"], case["site"], case["frames"]) == ("pass", None, [])


@pytest.mark.parametrize("maker", [["record", "-q", "--hash"], ["capture", "--launch", 1]],
                         ids=["traces", "folders"])
def test_diff(maker):
    flyrec(*maker, "-o", "good", PIPELINE)
    flyrec(*maker, "-o", "bad", PIPELINE, "edge")
    first = json.loads(flyrec("diff", "--json", "good", "bad", status=1).stdout)["first"]
    assert [frame["function"] for frame in first["frames"]] == ["process", "main"]
    inner, outer = (f"{frame['function']} (pipeline.c:{frame['line']})"
                    for frame in first["frames"])
    source = (SOURCE / "examples/pipeline.c").read_text().splitlines()
    assert first["site"] == inner and "blur" in source[first["frames"][0]["line"] - 1]
    assert f"launched by {inner}\nIt had" in flyrec("diff", "good", "bad", status=1).stdout
    assert f"launched by {inner}\n      > {inner}\n        {outer}\nIt had" in flyrec(
        "diff", "--stacks", "good", "bad", status=1).stdout
    if maker[0] == "capture":
        assert "flyrec capture" in only_message(
            flyrec("diff", "--own", ".", "good", "bad", status=2))
