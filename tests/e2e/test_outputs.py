"""Every output goes one way: it spares inputs, keeps an older file, and is its owner's alone."""
import json
import os
import pty
import re
import shutil
import socket
import sqlite3
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import (BUILD, FLYREC, SAXPY, SOURCE, TIMEOUT, flyrec, info, lines, only_message,
                     program, record, run, start, with_own_mounts)

LOGGING = program("logging")
PROGRAM = f"{LOGGING} every_kind"
TRACE = SOURCE / "tests/stored/trace-1.dat"
# Each writes one file, whose name takes the place of {}.
RUNNING = ["-o {} PROGRAM", "--log-file {} -o /dev/null PROGRAM", "record -o {} PROGRAM",
           "--output-file {} -o /dev/null PROGRAM", "record -o /dev/null --log-file {} PROGRAM"]
READING = ["report --parse-file {} in", "stat --parse-file {} in", "--input-file in -o {}",
           "merge -o {} in", "import -o {} in", "recover -o {} in", "redact -o {} in",
           "redact -o copy --log-file {} in",
           *(f"export --format {name} -o {{}} in"
             for name in ("html", "perfetto", "chrome", "sqlite"))]


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o002)
    yield
    os.umask(before)


def words_of(command, name, arenas=None):
    """Also makes the input."""
    if command.startswith("import"):
        Path("in").write_text("ts,event\n1,a\n")
    elif command.startswith("recover"):
        run(LOGGING, "chatty_and_quiet", status=None)
        shutil.move(next(arenas.glob("*.arena")), "in")
    elif "in" in command.split():
        shutil.copyfile(TRACE, "in")
    return command.replace("PROGRAM", PROGRAM).format(name).split()


def contents(folder="."):
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in Path(folder).rglob("*") if path.is_file()}


def mode(path):
    return os.stat(path).st_mode & 0o777


@pytest.mark.parametrize("command", RUNNING + READING)
def test_an_older_file_is_kept_and_the_new_one_is_private(command, arenas):
    Path("out").write_text("older")
    flyrec(*words_of(command, "out", arenas))
    assert Path("out.old").read_text() == "older" and os.path.getsize("out") > len("older")
    assert mode("out") == (0o664 if command.startswith("redact") else 0o600)
    assert set(os.listdir()) <= {"in", "copy", "out", "out.old"}


@pytest.mark.parametrize("command", READING)
def test_an_input_is_spared_under_any_name(command, arenas):
    words = words_of(command, "out", arenas)
    before = Path("in").read_bytes()
    for link in os.symlink, os.link:
        link("in", "out")
        assert "out is an input" in only_message(flyrec(*words, status=2))
        os.remove("out")
    Path("out").write_text("older")
    os.rename("in", "out.old")
    os.symlink("out.old", "in")
    assert "out.old is an input" in only_message(flyrec(*words, status=2))
    assert contents() == {"in": before, "out": b"older", "out.old": before}


@pytest.mark.parametrize("options", ["-o", "record -o", "record --log-file"])
@pytest.mark.parametrize("name, words, role", [
    ("bin/app", "app", "the program"), ("link", "bin/app", "the program"),
    ("bin/app", "env app", "a program"), ("data", "sh data", "an argument"),
    ("data", "app --input=./data", "an argument"), ("data", "--config-file data app", "an input")])
def test_what_the_program_needs_is_spared(options, name, words, role):
    os.mkdir("bin")
    os.symlink(shutil.copy(LOGGING, "bin/app"), "link")
    Path("data").write_text("{}")
    before = contents()
    assert f"{name} is {role}" in only_message(flyrec(
        *options.split(), name, *words.split(), status=2,
        env={"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}"}))
    assert contents() == before


def test_standard_input_is_spared():
    Path("rows").write_text("ts,event\n1,a\n")
    for words in "import -o rows -", "-o rows cat", "import -o - rows >>rows":
        assert "is an input" in run("sh", "-c", f"{FLYREC} {words} <rows", status=2).stderr
    assert contents() == {"rows": b"ts,event\n1,a\n"}


@pytest.mark.parametrize("words", [
    "-o a --log-file link", "record -o a --log-file ./a", "record -o a --log-file a.old",
    "-o %p --output-file %p", "record -o - --log-file /dev/stdout"])
def test_two_outputs_cannot_have_one_name(words):
    os.symlink("a", "link")
    assert "for two outputs" in only_message(flyrec(*words.split(), "touch", "ran", status=2))
    assert os.listdir() == ["link"]


@pytest.mark.parametrize("command", RUNNING)
def test_an_empty_recording_displaces_nothing(command):
    for _ in range(2):
        flyrec(*words_of(command, "out"))
    before = contents()
    for _ in range(2):
        said = flyrec(*words_of(command.replace("PROGRAM", "false"), "out"), status=1).stderr
        assert "out is still that of an earlier run" in said
    assert contents() == before and len(before) == 2


def test_an_empty_recording_is_not_kept_in_place_of_a_good_one():
    shutil.copyfile(TRACE, "flyrec.dat.old")
    record("false", status=1)
    record("true")
    assert info()["exit_status"] == 0
    record(*PROGRAM.split())
    assert lines() and Path("flyrec.dat.old").read_bytes() == TRACE.read_bytes()


@pytest.mark.parametrize("ending", ["exit 1", "kill -ABRT $$"])
def test_a_crash_loop_spares_the_last_run_that_did_work(ending, tmp_path_factory):
    def fail_at_start():
        """Without a driver, it gets no further than its first call."""
        record("sh", "-c", f"{SAXPY}; {ending}", status=None, env={"OCL_ICD_VENDORS": nowhere})
        assert "clGetPlatformIDs" in flyrec("report").stdout
        return Path("flyrec.dat").read_bytes()

    nowhere = str(tmp_path_factory.mktemp("vendors"))
    # With nothing better to keep, the older one is kept.
    for _ in range(2):
        older = fail_at_start()
        fail_at_start()
        assert Path("flyrec.dat.old").read_bytes() == older
    record("sh", "-c", f"{SAXPY}; {ending}", status=None)
    worked = Path("flyrec.dat").read_bytes()
    assert len({fail_at_start() for _ in range(3)}) == 3
    assert Path("flyrec.dat.old").read_bytes() == worked


def test_recordings_at_once_each_get_a_name_and_say_it():
    shutil.copyfile(TRACE, "flyrec.dat")
    runs = [start(FLYREC, "record", "--log-file", "log", LOGGING, "serves") for _ in range(4)]
    pids = [int(process.stdout.readline()) for process in runs]
    assert {mode(path) for path in os.listdir() if path != "flyrec.dat"} == {0o600}
    names = [re.search(r"wrote (\S+):", process.communicate("10\n", TIMEOUT)[1])[1]
             for process in runs]
    assert sorted(names) == ["flyrec.2.dat", "flyrec.3.dat", "flyrec.4.dat", "flyrec.dat"]
    assert [info(name)["processes"][0]["pid"] for name in names] == pids
    assert Path("flyrec.dat.old").read_bytes() == TRACE.read_bytes()
    assert set(os.listdir()) - set(names) == {"flyrec.dat.old", "log", "log.2", "log.3", "log.4"}


def test_a_file_that_the_program_writes_under_the_name_stays():
    said = record("-o", "out.dat", "sh", "-c", f"{PROGRAM}; echo result >out.dat").stderr
    assert "so this goes to out.2.dat" in said
    assert Path("out.dat").read_text() == "result\n" and lines("out.2.dat")


def test_an_empty_file_that_was_made_for_a_text_is_filled():
    with open("text", "w+") as text:
        flyrec("-o", "text", *PROGRAM.split())
        assert text.read() == Path("text").read_text() != ""
    assert os.listdir() == ["text"] and mode("text") == 0o600


def test_a_read_only_folder_is_refused_before_the_program_runs():
    os.mkdir("fixed")
    Path("fixed/out").write_text("older")
    result = with_own_mounts("mount --bind -r fixed fixed; " + "; ".join(
        f"{FLYREC} {options} fixed/{name} touch ran; echo $?"
        for options in ("-o", "record -o") for name in ("out", "new")))
    assert result.stdout == "125\n" * 4 and result.stderr.count("Read-only file system") == 4
    assert contents() == {"fixed/out": b"older"}


@pytest.mark.parametrize("command", [
    "record -o - PROGRAM", "record -o /dev/stdout PROGRAM", "merge -o - in", "import -o - in",
    "recover -o - in", "redact -o - in"])
def test_a_trace_on_standard_output_is_sound(command, arenas):
    name, *words = words_of(command, None, arenas)
    result = subprocess.run([FLYREC, name, "--json", *words], capture_output=True, check=True,
                            timeout=TIMEOUT)
    assert set(os.listdir()) <= {"in"} and b'{"file": ' in result.stderr
    Path("got").write_bytes(result.stdout)
    assert flyrec("info", "--check", "got") and lines("got") and b'{"file"' not in result.stdout


def test_the_program_prints_to_standard_error_beside_a_trace():
    printed = run(*PROGRAM.split()).stdout
    assert run("sh", "-c", f"{FLYREC} record -q -o - {PROGRAM} >got").stderr == printed != ""
    assert lines("got") and os.listdir() == ["got"]
    assert "would spoil" in run("sh", "-c", f"{FLYREC} record -o - true 2>&1", status=2).stdout
    assert record("-o", "/dev/null", *PROGRAM.split()).stdout == printed


@pytest.mark.parametrize("words", ["-o /dev/fd/3", "-o /dev/fd/4", "record -o - >&-"])
def test_a_descriptor_that_was_not_given_is_refused(words):
    assert "Bad file descriptor" in only_message(
        run("sh", "-c", f"{FLYREC} {words} touch ran", status=125))
    assert not os.listdir()


def test_texts_and_exports_on_standard_output():
    assert flyrec("report", "--parse-file", "-", TRACE).stdout == flyrec("report", TRACE).stdout
    assert '"system": ' in flyrec("--json", "-o", "-", *PROGRAM.split()).stdout
    ours, theirs = socket.socketpair()
    with ours, theirs, start(FLYREC, "export", "--json", "--format", "chrome", "-o", "-", TRACE,
                             stdout=theirs):
        theirs.close()
        assert json.load(ours.makefile())["traceEvents"]
    run("sh", "-c", f"{FLYREC} export --format sqlite -o - {TRACE} | cat >got")
    assert sqlite3.connect("got").execute("SELECT count(*) FROM traces").fetchone() == (1,)
    assert os.listdir() == ["got"]


@pytest.mark.parametrize("command, status", [
    ("-o - PROGRAM", 0), ("export --format chrome -o - in", 0), ("record -o - PROGRAM", 125),
    ("merge -o - in", 2), ("export --format perfetto -o - in", 2),
    ("export --gzip --format html -o - in", 2)])
def test_a_terminal_takes_only_text(command, status):
    reading, terminal = pty.openpty()
    with start(FLYREC, *words_of(command, None), stdout=terminal) as process:
        os.close(terminal)
        shown = run("cat", stdin=reading, input=None, status=None).stdout
        said = process.communicate(timeout=TIMEOUT)[1]
    os.close(reading)
    assert process.returncode == status
    assert ("is a terminal" in said, shown == "") == (status != 0,) * 2


@pytest.mark.parametrize("words", [
    "capture -o - true", f"export --format csv -o - {TRACE}", "replay --emit - cases"])
def test_a_folder_cannot_go_to_standard_output(words):
    assert "is a folder" in only_message(flyrec(*words.split(), status=2)) and not os.listdir()


def test_folders_and_what_replay_writes():
    flyrec("capture", "-o", "cases", "--launch", 1, SAXPY)
    flyrec("export", "--format", "csv", "-o", "tables", TRACE)
    for layout in "c", "gputrace":
        flyrec("replay", "cases", "--emit", layout, "--layout", layout)
    assert {(path.is_dir(), mode(path)) for path in Path().rglob("*")} == {
        (True, 0o700), (False, 0o600)}
    for layout in "c", "gputrace":
        before = contents(layout)
        for name in before:
            Path(layout, name).write_text("edited")
        for _ in range(2):
            flyrec("replay", "cases", "--emit", layout, "--layout", layout)
        assert contents(layout) == {**before, **{f"{name}.old": b"edited" for name in before}}
    before = contents("cases")
    for name in before:
        assert "is an input" in flyrec("replay", "cases", "--junit", f"cases/{name}",
                                       status=2).stderr
    assert contents("cases") == before
    Path("results").write_text("older")
    flyrec("replay", "cases", "--junit", "results")
    assert (Path("results.old").read_text(), mode("results")) == ("older", 0o600)
    assert ElementTree.fromstring(flyrec("replay", "cases", "--junit", "-").stdout).tag == (
        ElementTree.parse("results").getroot().tag)


def test_the_library_writes_private_files():
    Path("write.c").write_text("""#include <flyrec/tracedat.h>
        int main(void) { return flyrec_dat_close(flyrec_dat_create("out", 0)); }""")
    run("cc", f"-I{SOURCE}/include", "write.c", f"-L{BUILD}/lib", "-lflyrec-tracedat")
    run("./a.out", env={"LD_LIBRARY_PATH": f"{BUILD}/lib"})
    assert mode("out") == 0o600


def test_captures_at_once_do_not_share_a_set():
    with start(FLYREC, "capture", "-o", "out", "sh", "-c", "echo; read _") as first:
        first.stdout.readline()
        assert "goes to out/cases/default.2" in flyrec("capture", "-o", "out", SAXPY).stderr
    assert len(os.listdir("out/cases/default.2")) == 3


def kill_a_recording():
    with start(FLYREC, "record", LOGGING, "serves") as process:
        process.stdout.readline()
        print(10, file=process.stdin, flush=True)
        assert process.stdout.readline() == "done\n"
        process.kill()
        process.communicate(timeout=TIMEOUT)


def test_a_reader_names_a_spool_that_is_newer_than_the_trace():
    record(*PROGRAM.split())
    kill_a_recording()
    for command in "report", "stat", "info":
        spool = re.search(r"flyrec recover (\S+)", flyrec(command).stderr)[1]
    flyrec("recover", spool, "-o", "saved")
    assert lines("saved")
    kill_a_recording()
    record(*PROGRAM.split())
    assert "recover" not in flyrec("report").stderr


def test_a_reader_names_recover_where_there_is_only_a_spool():
    kill_a_recording()
    for words in ["report", "stat", "info", "leaks", "check", "export", "redact -o x",
                  "merge -o x flyrec.dat", f"diff flyrec.dat {TRACE}", "doctor flyrec.dat"]:
        result = flyrec(*words.split(), status=None)
        assert result.returncode and "flyrec recover flyrec.dat" in result.stderr + result.stdout
    flyrec("recover", "flyrec.dat", "-o", "saved")
    assert lines("saved")


@pytest.mark.parametrize("first_bytes, is_named", [
    (b"\x7fELF\2\1\1" + bytes(9) + b"\4\0", True), (b"\x7fELF\2\2\1" + bytes(9) + b"\0\4", True),
    (b"KDUMP   ", True), (b"makedumpfile", True), (b"FLYARENA", True), (bytes(8), True),
    (b"\x7fELF\2\1\1" + bytes(9) + b"\3\0", False), (b"text", False)])
def test_a_reader_names_recover_for_a_dump(first_bytes, is_named):
    Path("vmcore").write_bytes(first_bytes.ljust(200, b"x"))
    assert ("flyrec recover" in only_message(flyrec("report", "vmcore", status=2))) == is_named
