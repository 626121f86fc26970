"""flyrec.ko in Debian's kernel, under QEMU."""
import errno
import json
import os
import re
import shutil
import statistics
import struct
from pathlib import Path

import pytest

from exerciser import WRITTEN, assert_is_the_crash, check_storm, do, lead_up_to_a_crash, on_cpu
from guest import (LOAD_PAGE_END, Guest, build_module, build_without_flyrec, debian_home,
                   debian_kernel, fetch)
from support import (FLYREC, SOURCE, assert_trace_cmd_agrees, flyrec, info, lines, messages,
                     only_message, report, run)


@pytest.fixture(scope="module")
def kernel():
    return debian_kernel()


@pytest.fixture(scope="module")
def unrecorded(tmp_path_factory):
    return build_without_flyrec(debian_home() / "headers", tmp_path_factory.mktemp("unrecorded"))


@pytest.fixture(scope="module")
def booted(kernel, unrecorded):
    image, modules = kernel
    with Guest(image, modules + [unrecorded[0]]) as guest:
        yield guest.wait_for_shell()


@pytest.fixture
def guest(booted):
    """Each test gets a fresh load of the modules, and must leave the kernel's log clean."""
    booted.run("dmesg -c; rm -rf /tmp/*; insmod /flyrec.ko; insmod /exerciser.ko")
    yield booted
    booted.run("for name in copy_engine exerciser failing flyrec; do\n"
               "[ ! -d /sys/module/$name ] || rmmod $name; done; [ ! -e $T ]")
    booted.assert_log_is_clean()


def merged(guest, trace):
    return re.findall(r"^\[ *\d+\.\d{6}\] cpu \d \w+ \d+ <\d> (.*)$",
                      guest.read(f"$T/{trace}/merged"), re.M)


def counts(guest, trace):
    heading, *rows = (row.split() for row in guest.read(f"$T/{trace}/stats").splitlines())
    return {name: sum(int(row[i]) for row in rows) for i, name in enumerate(heading) if i}


def guest_json(guest, command):
    return json.loads(guest.run(f"flyrec {command} --json").stdout)


def test_a_dump_from_after_the_traces_have_gone_has_no_rings(guest):
    """The first in this guest, whose memory will later hold what is left of arenas."""
    def complaint():
        dump = guest.dump(Path("dump").absolute(), "elf")
        said = only_message(flyrec("recover", dump, status=2))
        dump.unlink()
        return said

    guest.run(do("count 999 x") + "; cp -r $T copy; flyrec snapshot --kernel-trace fixed\n"
              "rmmod exerciser")
    assert "flyrec.ko was loaded, but no trace was registered" in complaint()
    guest.run("rmmod flyrec")
    assert "flyrec.ko was not loaded" in complaint()


TRACING = "/sys/kernel/debug/tracing"
INSTANCES = f"ls {TRACING}/instances"
TOP_LEVEL = f"cd {TRACING}; cat tracing_on trace_clock set_event trace_options trace"


def test_the_kernels_own_events_join_a_recording_on_its_clock(guest):
    before = guest.run(TOP_LEVEL).stdout
    said = guest.run("""insmod /copy_engine.ko
        flyrec record --sched --level copy.io=7 --kernel-trace copy.io --system-events \\
            sched:sched_switch,sched:*_exec,irq:softirq_e*,dma_fence:dma_fence_emit \\
            sh -c 'ls -l /proc/$$/fd; submit 3; sleep 0.05'""")
    assert guest.run(INSTANCES).stdout == "" and guest.run(TOP_LEVEL).stdout == before
    assert "tracing" not in said.stdout and "perf_event" not in said.stdout
    assert "lost" not in said.stderr
    guest.take("flyrec.dat")
    assert_trace_cmd_agrees()
    kernels = [line for line in lines() if line.get("instance") == "system"]
    assert {"sched_switch", "sched_process_exec", "softirq_entry"} <= {
        line["event"] for line in kernels} and {line["cpu"] for line in kernels} == {0, 1}
    assert {line["system"] for line in kernels} == {"sched", "irq"}
    assert re.search(r"system: +\S+ +\[00\d\].* sched_switch: .*==> sleep:\d+", report())
    # Each period of perf's lies inside the kernel's switches away from that thread and back to it.
    periods = [line for line in lines() if line["event"] == "off_cpu"]
    for period in periods:
        left, came = ([line for line in kernels if line["fields"].get(field) == period["tid"]
                       and line["ts"] <= period["ts"]][-1] for field in ("prev_pid", "next_pid"))
        assert left["ts"] <= period["ts"] - period["fields"]["duration_ns"] <= came["ts"]
        assert left["cpu"] == period["fields"]["cpu"]
        assert (left["fields"]["prev_state"] & 255 == 0) == period["fields"]["preempted"]
    assert periods
    flyrec("merge", "-o", "merged.dat", "flyrec.dat")
    assert len(lines("merged.dat")) == len(lines())
    flyrec("redact", "-o", "shared.dat")
    assert len(lines("shared.dat")) == len(lines()) - len(kernels)
    assert not re.search("sched_switch|swapper",
                         run("trace-cmd", "dump", "--all", "shared.dat").stdout)


def test_no_instance_outlasts_flyrec_and_a_killed_recording_is_recovered(guest):
    """An instance is costly to make under emulation, so each refused run also tests the sweep."""
    def refuse(name):
        assert f"'{name}'; give SYSTEM or SYSTEM:EVENT" in only_message(
            guest.run(f"flyrec record -o other.dat --system-events {name} true", status=2))

    record = "flyrec record --system-events sched:sched_switch"
    guest.run(f"""mkdir {TRACING}/instances/flyrec-mine
        {record} sh -c 'echo $PPID $$ >pids; exec sleep 999' >/dev/null 2>&1 &
        until [ -s pids ] && [ "$(cat *.spool | wc -c)" -gt 2500 ]; do sleep 0.2; done""")
    both = guest.run(INSTANCES).stdout
    refuse("sched:nothing")
    guest.run("flyrec record -o other.dat --system-events dma_fence sh -c :")
    assert guest.run(INSTANCES).stdout == both and len(both.split()) == 2
    guest.run(f"""kill -9 $(cat pids); until [ $({INSTANCES}) = flyrec-mine ]; do sleep 0.2; done
        flyrec recover --remove arenas/* -o saved.dat; rmdir {TRACING}/instances/flyrec-mine""")
    guest.take("saved.dat")
    assert_trace_cmd_agrees("saved.dat")
    assert "sched_switch" in {line["event"] for line in lines("saved.dat")}
    assert guest.run(f"""! {record} sh -c 'for child in $(cat /proc/$PPID/task/$PPID/children); do
            [ $child = $$ ] || kill -9 $child; done; kill -9 $PPID'
        cat {TRACING}/instances/*/tracing_on""").stdout == "0\n"
    refuse("../events/sched")
    guest.run("flyrec record --system-events dma_fence:dma_fence_emit /missing", status=127)
    assert guest.run(INSTANCES).stdout == ""


def test_kernel_events_that_are_overwritten_or_evicted_are_counted(guest):
    flood = "dd if=/dev/zero of=/dev/null bs=1 count"
    limits = {"bin_file_max_size_in_bytes": 20000, "file_size_limit_policy": 1}
    said = guest.run(f"""echo '{json.dumps({"limits_config": limits})}' >config
        flyrec record -q -o capped.dat --config-file config --system-events raw_syscalls \\
            sh -c '{flood}=3000'
        flyrec record --system-events raw_syscalls:sys_enter sh -c '
            echo 8 >$(echo {TRACING}/instances/*/buffer_size_kb)
            kill -STOP $PPID; {flood}=3000; kill -CONT $PPID'""").stderr
    guest.take("flyrec.dat capped.dat")
    assert f"--system-events: {info()['lost']} of the kernel's events were lost" in said
    assert info()["lost"] > 5000 and info()["events"] + info()["lost"] > 6000
    assert Path("capped.dat").stat().st_size <= 20000 and info("capped.dat")["evicted"] > 1000
    for name in "flyrec.dat", "capped.dat":
        assert_trace_cmd_agrees(name)


def test_a_user_is_told_which_privilege_is_missing(guest):
    def attempt(settings, words, status):
        return guest.run(f"""mkdir -p /etc home; echo user:x:7:7::/:/bin/sh >/etc/passwd
            chmod 777 home; cd home; sysctl -qw {settings}; ulimit -l 0; export FLYREC_DIR=arenas
            su user -c 'flyrec record {words} sh -c "sleep 0.01"'""", status).stderr

    paranoid, locked = "kernel.perf_event_paranoid", "kernel.perf_event_mlock_kb"
    assert f"sudo sysctl {paranoid}=2" in attempt(f"{paranoid}=3", "--sched", 125)
    assert "raise ulimit -l" in attempt(f"{paranoid}=2 {locked}=0", "--sched", 125)
    assert "wrote flyrec.dat" in attempt(f"{locked}=16", "--sched", 0)
    assert "it needs root" in attempt(f"{locked}=516", "--system-events sched", 2)


def test_concurrent_and_nested_writers_lose_nothing_while_there_is_room(guest):
    guest.run(do("register 65536 16 6 t", "storm 4000") + "; cp -r $T/t t")
    guest.take("t")
    numbers = check_storm("t", int(guest.read(WRITTEN)))
    assert set(numbers) == {(cpu, context) for cpu in range(2) for context in range(4)}
    assert all(each == list(range(1, len(each) + 1)) for each in numbers.values())
    pages = Path("t/pages").read_bytes()
    rings = {pages[at + 4048] for at in range(0, len(pages), 4096) if pages[at + 4084] == 0}
    assert rings == {0, 1, 2, 3}, "some NMI of each CPU came in the middle of a write"


def test_written_is_read_plus_lost_while_a_reader_consumes(guest):
    guest.run(do("register 8192 4 6 t") + f"""
        mkdir t; ({do("storm 15000")}; touch ended) &
        while [ ! -e ended ]; do for n in 0 1; do cat $T/t/data$n >>t/data$n; done; done
        for n in 0 1; do cat $T/t/data$n >>t/data$n; done; cp $T/t/formats t
        cp -r t all; cp $T/t/pages all""")
    written, counted = int(guest.read(WRITTEN)), counts(guest, "t")
    guest.take("t all")
    assert counted["written"] == written == counted["read"] + counted["unread"] + counted["lost"]
    assert counted["lost"] == int(guest.read("$T/t/lost")) > 0
    assert len(messages("t", "t")) == counted["read"] > 0
    assert sum(map(len, check_storm("all", written).values())) == written - counted["lost"]


def test_only_full_sub_buffers_are_consumed_and_the_oldest_is_overwritten(guest):
    def take():
        return int(guest.run("cat $T/t/data0 | wc -c").stdout)

    guest.run(do("register 16384 2 6 t") + "\n" + on_cpu(0, "count 300 a"))
    assert take() == 0
    guest.run(on_cpu(0, "count 300 a"))
    assert (take(), take()) == (16384, 0)
    guest.run(on_cpu(0, "count 5000 b"))
    text = merged(guest, "t")
    assert text == [f"b cpu=0 number={n}" for n in range(5001 - len(text), 5001)]
    assert f"--- cpu 0: {5600 - len(text)} events were lost ---" in guest.read("$T/t/merged")
    assert guest.read("$T/t/sub_buffer_size $T/t/sub_buffer_count") == "16384\n2\n"


def test_messages_read_as_the_kernel_would_have_printed_them(guest):
    guest.run(do("register 4096 8 6 t") + "\n" + on_cpu(0, "formats") + "; cp -r $T/t t")
    guest.take("t")
    events = lines("t")
    expected = [bytes.fromhex(line["fields"]["data"]).decode() for line in events[1::2]]
    assert len(expected) == 14 and "do_formats [exerciser] -ENOENT" in expected[6]
    assert [line["text"] for line in events[::2]] == expected == merged(guest, "t")[::2]
    assert list(events[2]["fields"].values())[:3] == [-1, 2**32 - 1, -5], "stored as numbers"
    assert all(line["file"].endswith("exerciser.c") and line["line"] for line in events)


def test_a_remembered_symbol_is_never_stale(guest):
    def name_of(address):
        guest.run(on_cpu(0, f"symbol {address}"))
        names = merged(guest, "fixed")[-1].split("|")
        assert names == [names[2]] * 3
        return names[0]

    def address_of(pattern):
        return guest.run(f"grep -m1 ' [tT] {pattern}' /proc/kallsyms").stdout.split()[0]

    guest.run("rmmod exerciser; taskset 1 insmod /exerciser.ko 'do=\"symbol init\"'")
    assert "[exerciser]" in merged(guest, "fixed")[0]
    assert name_of("init").startswith("0x")
    assert name_of(address_of("schedule$")).startswith("schedule+0x0/")
    for _ in range(2):
        guest.run("insmod /copy_engine.ko")
        address = address_of(r".*\[copy_engine\]")
        assert "[copy_engine]" in name_of(address)
        guest.run("rmmod copy_engine")
        assert name_of(address).startswith("0x")
    # More names than there are slots.
    guest.run("for at in $(grep -m80 ' T vfs_' /proc/kallsyms | cut -c-16); do\n" +
              on_cpu(0, "symbol $at") + "; done")
    assert all(len(set(line.split("|"))) == 1 for line in merged(guest, "fixed"))


def test_what_does_not_fit_is_marked_or_counted(guest):
    guest.run(do("register 4096 8 6 t") + "\n" + on_cpu(1, "large", "nest") + "; cp -r $T/t t")
    guest.take("t")
    for texts in messages("t", "t"), merged(guest, "t"):
        assert re.fullmatch(r"a{3900,}\[truncated\]\|short\|7", texts[0])
        assert texts[1].startswith("3960 bytes:") and texts[1].count(" 61") == 3960
        assert texts[2].startswith("8192 bytes:") and texts[2].endswith("61 [truncated]")
        assert texts[3:] == ["3961 bytes: (null)", "1 byte: 01", "1 byte: 02"]
    assert guest.read("$T/t/dropped $T/t/lost") == "1\n1\n"
    assert "t has dropped 1 event" in flyrec("recover", "t").stderr
    assert [(line["cpu"], line["lost"]) for line in lines() if "lost" in line] == [(1, 1)]
    assert_trace_cmd_agrees()


def test_levels_filter(guest):
    guest.run(f"""{do("levels")}; echo 1 >$T/fixed/level; {do("levels")}
        echo off >$T/fixed/level; {do("levels")}; echo debug >$T/fixed/level; {do("levels")}""")
    assert merged(guest, "fixed") == ["loaded"] + [
        f"level {n}, evaluated {n + 1}" for most in (6, 1, -1, 7) for n in range(most + 1)]
    for bad in "8", "-2", "loud", "3 4", "0" * 20:
        assert "Invalid argument" in guest.run(f"echo '{bad}' >$T/fixed/level", 1).stderr
    assert guest.read("$T/fixed/level") == "7\n"
    guest.run("rmmod exerciser; insmod /exerciser.ko fixed_level=err")
    assert guest.read("$T/fixed/level $T/fixed/merged") == "3\n"


def test_an_assertion_or_the_driver_freezes_until_the_level_is_set(guest):
    guest.run(do("assert", "count 1 frozen", "assert"))
    assert guest.read("$T/fixed/state") == "frozen by an assertion\n"
    assert guest_json(guest, "level --kernel-trace fixed")["channels"][0]["frozen"]
    guest.run("flyrec level --kernel-trace fixed 6\n" + on_cpu(0, "count 1 thawed", "freeze",
                                                               "count 1 frozen"))
    _, failure, thawed = merged(guest, "fixed")
    assert re.fullmatch(r"assertion failed: credits >= 0 \(.*exerciser.c:\d+\)", failure)
    assert thawed == "thawed cpu=0 number=1"
    assert guest.read("$T/fixed/state") == "frozen by its driver\n"


def test_an_assertion_is_logged_once_and_again_whenever_it_freezes(guest):
    guest.run(do("assert", "assert", "assert_locked", "assert_locked", "register 4096 2 6 t",
                 "assert_locked", "assert_locked"))
    assert re.findall(r"flyrec: assertion failed: (.*) \(\S*exerciser.c:\d+\)(.*)",
                      guest.run("dmesg").stdout) == [
        ("credits >= 0", "; it froze the trace fixed"), ("!irqs_disabled()", ""),
        ("!irqs_disabled()", "; it froze the trace t")]


def test_without_flyrec_a_driver_builds_to_nothing_and_loads(guest, unrecorded):
    module, said = unrecorded
    warning, = re.findall(r"warning: .*", said)
    assert "%s" in warning and "-Wformat" in warning
    assert not re.search("flyrec", run("nm", module).stdout)
    assert b"does not answer" not in module.read_bytes()
    assert guest.run("""rmmod exerciser; rmmod flyrec; insmod /unrecorded.ko error=0
        cat /sys/module/unrecorded/parameters/conditions; rmmod unrecorded""").stdout == "1\n"


def test_a_trace_outlives_its_modules_failed_init(guest):
    def names():
        return [name for name in guest.run("ls $T").stdout.split() if name.startswith("failing")]

    left = ["failing", "failing.0", "failing.forgotten"]
    # Busybox's insmod tries a second way if the first fails, which leaves NAME.old too.
    guest.run("insmod /failing.ko attempt=1 || insmod /copy_engine.ko")
    assert [name for name in names() if not name.endswith(".old")] == left
    texts = ["attempt 1: reset in failing_init [failing]", "device 0 does not answer", "1 byte: 07"]
    assert [merged(guest, name) for name in left] == [[text] for text in texts]
    assert guest.read("$T/failing/state") == "left by a failed init\n"
    assert "were left by a failed init" in guest.run(
        f"flyrec snapshot --kernel-trace {','.join(left)}").stderr
    guest.take("flyrec.dat")
    assert [line["text"] for line in lines()] == texts
    assert "echo destroy" in guest.run("flyrec level --kernel-trace failing 7", 2).stderr
    assert "busy" in guest.run("echo destroy >$T/fixed/level", 1).stderr

    guest.run("flyrec level --kernel-trace '*' 5; insmod /failing.ko attempt=2 error=0")
    assert [merged(guest, name)[0][:9] for name in ("failing", "failing.old")] == [
        "attempt 2", "attempt 1"]
    guest.run("rmmod failing; exec 4<$T/failing.old/level; echo destroy >$T/failing.old/level")
    assert names() == ["failing.0.old", "failing.forgotten.old"]


def test_what_failed_inits_leave_is_bounded(guest):
    def left():
        return set(guest.run("ls $T").stdout.split()) - {"dti", "fixed"}

    guest.run("insmod /failing.ko devices=34 || true")
    assert left() == {"failing", "failing.forgotten", *(f"failing.{n}" for n in range(4, 34))}


def seconds_of(pattern, text):
    return [float(time) for time in re.findall(rf"^\[ *([\d.]+)\] {pattern}", text, re.M)]


STAMPS = do(*["stamp"] * 9) + "; dmesg"


def assert_stamps_fit(log, times=None):
    """Each lies between two lines of the log; on a busy host that may stand still for a few."""
    times = times or [line["ts"] / 1e9 for line in lines() if line.get("text") == "stamp"]
    before, after = seconds_of("stamp before", log), seconds_of("stamp after", log)
    assert len(times) == len(before) == len(after) == 9
    assert statistics.median(max(first - time, time - last)
                             for first, time, last in zip(before, times, after)) < 0.001


def test_times_are_those_of_the_kernels_log(guest):
    log = guest.run(f"{STAMPS}; flyrec snapshot --kernel-trace fixed").stdout
    guest.take("flyrec.dat")
    assert_stamps_fit(log)
    assert_stamps_fit(log, seconds_of(".* stamp$", guest.read("$T/fixed/merged")))


def dti_records(path):
    data = Path(path).read_bytes()
    while data:
        length, time = struct.unpack_from("<HQ", data)
        assert 10 <= length <= len(data)
        yield time, data[10:length]
        data = data[length:]


def test_records_in_the_layout_of_dti(guest):
    guest.run(f"""{on_cpu(1, "dti")}; {do("register 16384 4 6 t")}
        {on_cpu(0, "count 500 x", "large")}; mkdir out; cp -r $T/dti $T/t out""")
    guest.take("out")
    assert not list(dti_records("out/dti/trace0")) and not list(dti_records("out/t/trace1"))
    assert [data for _, data in dti_records("out/dti/trace1")] == [
        b"printk 1\n", b"\1\2", b"\3\4", b"assertion failed: wrong"]
    times, records = zip(*dti_records("out/t/trace0"))
    assert records[:500] == tuple(b"x cpu=0 number=%d" % n for n in range(1, 501))
    assert records[500].endswith(b"a[truncated]|short|7")
    assert records[501:] == (b"a" * 3960, b"a" * 3960, b"")
    assert times == pytest.approx([line["ts"] for line in lines("out/t")], abs=10**7)


def test_the_names_of_dti(guest):
    guest.run(do("dti"))
    assert merged(guest, "dti")[:3] == ["printk 1", "2 bytes: 01 02", "2 bytes: 03 04"]
    assert guest.read("$T/dti/state $T/dti/sub_buffer_size") == "frozen by an assertion\n4096\n"


def test_bad_sizes_names_and_levels_are_refused(guest):
    refusals = [(words, errno.EINVAL, why) for words, why in [
        ("0 2 3 t", "multiple of 4096"), ("5000 2 3 t", "multiple of 4096"),
        ("4096 1 3 t", "at least 2"), ("4096 0 3 t", "at least 2"),
        (f"{1 << 63} 2 3 t", "at most 1 GiB"), ("4096 4294967295 3 t", "at most 1 GiB"),
        ("4096 2 8 t", "level is"), ("4096 2 -2 t", "level is"),
        *((f"4096 2 3 {name}", "a name is") for name in ("", "a/b", "..", "a,b", "-a", "n" * 64))]]
    refusals += [("4096 2 3 fixed", errno.EEXIST, "another trace"),
                 (f"{1 << 28} 2 3 t", errno.ENOMEM, "half of the memory")]
    for words, number, why in refusals:
        result = guest.run(f"! {do(f'register {words}')}; dmesg -c")
        assert os.strerror(number) in result.stderr and why in result.stdout, words
    guest.run(do(f"register 4096 2 -1 {'n' * 63}"))
    assert "Invalid argument" in guest.run(do("level 8"), 1).stderr
    assert guest.run("insmod /refused.ko", None).returncode != 0
    assert guest.run("ls $T").stdout.split() == ["dti", "fixed", "n" * 63]


def test_only_root_may_look(guest):
    assert set(guest.run("stat -c '%a %u' $T/fixed/*").stdout.splitlines()) == {"400 0", "600 0"}


def test_reading_while_a_trace_goes_and_its_driver_is_unloaded(guest):
    result = guest.run(f"""exec 4<$T/fixed/pages 5<$T/fixed/level
        (while [ ! -e ended ]; do cat $T/t/* >/dev/null 2>&1 || true; done) &
        for round in $(seq 12); do {do("register 4096 4 6 t", "count 900 x", "unregister")}; done
        touch ended; wait
        rmmod exerciser; [ ! -e $T/fixed ]; cat <&5 || rmmod flyrec || echo refused
        mkdir fixed; cat <&4 >fixed/pages; flyrec report fixed""")
    assert result.stdout.startswith("refused\n")
    assert "fixed <5> unloaded from exerciser_exit [exerciser]" in result.stdout


def test_loading_a_driver_again_takes_no_more_room_for_formats(guest):
    log = do("register 4096 8 6 t", "formats") + "; strings $T/t/formats | grep -c exerciser.c"
    points = int(guest.run(log).stdout)
    assert int(guest.run(f"rmmod exerciser; insmod /exerciser.ko; {log}").stdout) == points + 1 > 20
    assert merged(guest, "fixed") == ["loaded"]


def test_messages_stay_whole_when_there_is_no_more_room_for_formats(guest):
    guest.run(do("register 65536 4 6 t") + "\n" + on_cpu(0, "points 8200", "large") +
              "; mkdir t; cp $T/t/pages t")
    guest.take("t")
    *events, _, data, _, _ = lines("t")
    assert [line["text"] for line in events] == [
        f"a point of its own, number={n}" for n in range(1, 8201)]
    assert events[5000]["line"] == 5001 and events[-1]["fields"] == {"arg1": events[-1]["text"]}
    assert data["fields"]["size"] == 3960


def test_cpus_come_and_go(guest):
    online = "/sys/devices/system/cpu/cpu1/online"
    guest.run(f"""echo 0 >{online}; {do("register 4096 2 6 t")}; cat $T/t/* >/dev/null
        echo 1 >{online}; {on_cpu(1, "count 1 first")}
        echo 0 >{online}; {do("count 1 between")}
        echo 1 >{online}; {on_cpu(1, "count 1 again")}""")
    assert merged(guest, "t") == [
        "first cpu=1 number=1", "between cpu=0 number=1", "again cpu=1 number=1"]


def test_list_level_and_snapshot(guest):
    guest.run(on_cpu(1, "count 3000 x"))
    listed, = (trace for trace in guest_json(guest, "list")["kernel_traces"]
               if trace["name"] == "fixed")
    assert listed["events"] + listed["overwritten"] == 3001 and listed["overwritten"] > 0
    assert (listed["level"], listed["rings"], listed["capacity"]) == (6, 2, 2 * 4 * 8192)
    assert re.search(r"^- +\(kernel\) +running +fixed +6 ", guest.run("flyrec list").stdout, re.M)
    assert guest.run("flyrec level --kernel-trace '*' dti=off").stdout == (
        "dti: off, was 3 (err)\nfixed: 6 (info)\n")
    assert guest.read("$T/dti/level") == "-1\n"
    assert "registered: dti, fixed" in guest.run("flyrec snapshot --kernel-trace nil", 2).stderr
    guest.run("flyrec snapshot --kernel-trace fixed")
    guest.take("flyrec.dat")
    assert messages("fixed") == merged(guest, "fixed") and counts(guest, "fixed")["read"] == 0
    assert (info()["host"], info()["overwritten"]) == ("guest", listed["overwritten"])
    assert_trace_cmd_agrees()
    guest.run("rmmod exerciser; rmmod flyrec")
    assert "flyrec.ko is not loaded" in guest.run("flyrec level --kernel-trace a", 2).stderr


def test_a_recording_has_the_drivers_events_among_the_programs(guest):
    guest.run("""insmod /copy_engine.ko; submit 3
        flyrec record --kernel-trace 'copy.*' --level copy.io=7 submit 200""")
    guest.take("flyrec.dat")
    assert [line["text"][:8] if line["event"] == "data" else line["text"]
            for line in lines() if "level" in line] == [
        text for n in range(1, 201) for text in (
            f"asking for id={n}", f"submit id={n} bytes=4096 from=submit", "12 bytes",
            f"interrupt for id={n}", f"end id={n} status=0", f"got id={n}")]
    assert re.search(r"^copy.io <6> interrupt for id=1 \[cpu \d, irq\]$", report(), re.M)
    assert guest.read("$T/copy.io/level") == "6\n"
    assert_trace_cmd_agrees()


def test_a_driver_is_recorded_and_watched_with_no_program(guest):
    def story(count):
        return [text for n in range(1, count + 1) for text in (
            f"submit id={n} bytes=4096 from=submit", "12 bytes", f"interrupt for id={n}",
            f"end id={n} status=0")]

    guest.run("""insmod /copy_engine.ko; submit 5
        flyrec record --kernel-trace copy.io --level copy.io=7 2>said &
        until grep -qs Ctrl-C said; do sleep 0.1; done; submit 3; kill -INT $!; wait $!
        flyrec --kernel-trace 'copy.io,f*' --level 7 2>shown &
        until grep -qs Ctrl-C shown; do sleep 0.1; done; submit 2
        rmmod copy_engine; insmod /copy_engine.ko; submit 1; insmod /failing.ko || true
        until [ $(grep -c 'attempt 0' shown) = 2 ]; do sleep 0.1; done; kill $!; wait $!""")
    guest.take("flyrec.dat shown")
    shown = Path("shown").read_text()
    assert [text.split(":")[0] for text in messages("copy.io")] == story(3)
    assert re.findall(r"^copy.io <\d> ([^:[]*\w)", shown, re.M) == story(2) + [
        text for text in story(1) if text != "12 bytes"]
    assert shown.count("attempt 0") == 2 and not re.search("lost|damaged", shown)
    assert guest.read("$T/copy.io/level") == "6\n" and guest.run("ls arenas").stdout == ""
    assert_trace_cmd_agrees()


def test_a_running_program_is_recorded_with_the_driver_and_a_log_has_both(guest):
    guest.run("""insmod /copy_engine.ko; submit 100000000 & until [ -d arenas ]; do sleep 0.1; done
        until flyrec record --pid $! --kernel-trace copy.io --level copy.io=7 --duration 2s
        do sleep 0.1; done; kill $!
        flyrec record --kernel-trace copy.io -o other.dat --log-file log submit 1""")
    guest.take("flyrec.dat log")
    assert messages("app") and [text for text in messages("copy.io") if text.startswith("12 bytes")]
    assert re.findall(r"<6> (\w+)", Path("log").read_text()) == [
        "asking", "submit", "interrupt", "end", "got"]


def test_a_recording_keeps_up_with_a_storm_or_counts_the_loss(guest):
    result = guest.run(do("register 16384 8 6 t") + f"""
        flyrec record --kernel-trace t sh -c "{do("storm 10000", "unregister")}" """)
    guest.take("flyrec.dat")
    check_storm("flyrec.dat", int(guest.read(WRITTEN)))
    assert "t was unregistered" in result.stderr and "--buffer-size" not in result.stderr


def test_a_recording_whose_collector_is_killed_keeps_the_kernels_events(guest):
    # Behind its header of 24 bytes, a spool gets formats only together with its first events.
    guest.run(f"""! flyrec record --kernel-trace fixed sh -c "{do("count 600 x")}
        until [ \\$(cat *.spool | wc -c) -gt 24 ]; do sleep 0.1; done; sleep 1; kill -9 \\$PPID"
        flyrec recover arenas/*.arena""")
    guest.take("flyrec.dat")
    texts = [re.sub(r"cpu=\d ", "", text) for text in messages("fixed")]
    assert texts and texts[0] == "x number=1" and info()["damaged_pages"] == 0


def test_an_oops_freezes_every_trace(booted):
    """The last in this guest, since the driver cannot be unloaded afterwards."""
    booted.run(f"""insmod /flyrec.ko; insmod /exerciser.ko; insmod /copy_engine.ko
        {on_cpu(0, "count 3000 x", "freeze")}; cp $T/fixed/merged before; echo off >$T/dti/level
        ! {on_cpu(0, "oops")}; submit 1""")
    assert booted.read("$T/copy.io/state $T/dti/merged") == "frozen by an oops\n"
    oops, = merged(booted, "copy.io")
    assert re.fullmatch(r"oops at do_oops\+\S+ \[exerciser\] \(Oops: 0000\)", oops)
    frozen = merged(booted, "fixed")
    assert frozen[-1] == oops and booted.read("$T/fixed/state") == "frozen by its driver\n"
    assert frozen[:-1] == re.findall(r"<\d> (.*)", booted.read("before"))


def test_it_compiles_for_a_current_kernel():
    home = fetch("current")
    module, _ = build_module(home / "headers", home / "flyrec")
    release = re.search(rb"vermagic=(\d+)\.(\d+)", module.read_bytes())
    assert tuple(map(int, release.groups())) > (6, 1)


@pytest.fixture(scope="module")
def dumps(kernel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    with Guest(*kernel) as guest:
        guest.wait_for_shell().run("insmod /qemu_fw_cfg.ko*")
        lead_up_to_a_crash(guest)
        log = guest.run(STAMPS).stdout
        guest.start("submit 3 stall")
        guest.wait_for_panic()
        assert "Kernel Offset: 0x" in guest.console(), "KASLR is on"
        for form in "elf", "raw", "kdump-zlib":
            guest.dump(folder / form, form)
        (folder / "log").write_text(log + guest.console())
    put_program_headers_first(folder / "elf")
    yield folder
    shutil.rmtree(folder)


def put_program_headers_first(path):
    """As /proc/vmcore has them; makedumpfile looks nowhere else. QEMU puts sections there."""
    with open(path, "r+b") as file:
        head = bytearray(file.read(4096))
        start, count = struct.unpack_from("<Q", head, 32)[0], head[56]
        head[64:64 + 56 * count] = head[start:start + 56 * count]
        head[32:48], head[60:64] = struct.pack("<QQ", 64, 0), bytes(4)
        file.seek(0)
        file.write(head)


def test_a_dump_yields_each_cpus_last_events_and_nothing_stale(dumps):
    said = flyrec("recover", dumps / "elf").stderr
    assert re.search(r"copy.io.* were frozen by an oops", said)
    assert_is_the_crash()
    assert_trace_cmd_agrees()
    assert re.search(r"timed out.* \[cpu \d, softirq\]", report())
    assert re.search(r"submit-\d+ .* end id=3", run("trace-cmd", "report", "flyrec.dat").stdout)


def test_a_dump_has_the_times_of_the_kernels_log(dumps):
    flyrec("recover", dumps / "elf")
    log = (dumps / "log").read_text()
    assert_stamps_fit(log)
    last, oops, panic = (line["ts"] / 1e9 for line in lines()[-3:])
    for time, before, after in (oops, "BUG: ", "Modules linked"), (panic, "Kernel pan", "---.*pan"):
        assert seconds_of(before, log)[0] - 0.001 < time
        assert time < max(seconds_of(after, log)[0], last) + 0.001


def test_the_page_about_a_panic_shows_what_is_printed(dumps):
    def shapes(text):
        return set(re.sub(r"\d(x[\da-f]+|[\d.]*)", "0", text).splitlines())

    shown = re.search(r"^\$ flyrec report -t vmcore.dat \| tail -6\n([^`]*)",
                      (SOURCE / "docs/kernel-panic-tutorial.md").read_text(), re.M)[1]
    flyrec("recover", dumps / "elf")
    assert len(shapes(shown)) == 6 and shapes(shown) <= shapes(report("-t"))


@pytest.mark.parametrize("command", [
    "cat $D/raw", "cat $D/kdump-zlib", "makedumpfile -F -E -d 31 $D/elf",
    "makedumpfile -l -d 31 $D/elf made >&2; exec <made; rm made"])
def test_each_form_of_dump_yields_the_same(dumps, command):
    flyrec("recover", dumps / "elf", "-o", "elf.dat")
    run("sh", "-ec", f"{command}{';' if 'exec' in command else '|'} {FLYREC} recover -",
        env={"D": str(dumps), "PATH": os.environ["PATH"] + ":/usr/sbin"})
    assert report("-t") == report("-t", "elf.dat")


def test_a_truncated_dump_yields_what_is_sound(dumps):
    # Times depend on the load's page, so both lack it, wherever it lies.
    whole = (dumps / "elf").read_bytes().replace(LOAD_PAGE_END, bytes(len(LOAD_PAGE_END)))
    Path("cut").write_bytes(whole)
    flyrec("recover", "cut", "-o", "elf.dat")
    pages = [match.end() for match in re.finditer(b"t\0{17}\1\0FLYKPAGE", whole)]
    Path("cut").write_bytes(whole[:pages[len(pages) * 3 // 4]])
    said = flyrec("recover", "cut").stderr
    Path("cut").unlink()
    assert "cut is truncated" in said
    # Without its format, the oops passes for an event of the trace that holds it.
    kept, all = ({(line["ts"], line["tid"]) for line in lines(name)
                  if line.get("system") in ("t", "kernel")}
                 for name in ("flyrec.dat", "elf.dat"))
    assert set() < kept < all
