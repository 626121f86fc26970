"""flyrec built into a tiny kernel from Debian's source, which also has lockdep on."""
import re
from pathlib import Path

import pytest

from exerciser import WRITTEN, check_storm, do
from guest import HERE, LOAD_PAGE_END, Guest, build_drivers, fetch, make, put
from support import SOURCE, assert_trace_cmd_agrees, flyrec, info, lines, messages, run

EARLY = ["setup_arch", "mm_init", "timekeeping_init", "calibrate_delay"]
LATER = ["core_initcall", "device_initcall", "late_initcall_sync", "running"]


def add_points(linux):
    put(linux / "lib", HERE / "drivers/early_points.c")
    main = (linux / "init/main.c").read_text()
    if "early_point" in main:
        return
    for name in EARLY:
        main, count = re.subn(rf"^\t{name}\(.*\);\n", f'\\g<0>\tearly_point("{name}");\n', main,
                              flags=re.M)
        assert count == 1
    (linux / "init/main.c").write_text(f"void early_point(const char *name);\n{main}")
    with open(linux / "lib/Makefile", "a") as makefile:
        print("obj-y += early_points.o", file=makefile)


def configure(linux):
    """Only once, since it has everything built again."""
    wanted = set(re.findall(r"^CONFIG_.*", (HERE / "tiny.config").read_text(), re.M))

    def is_done():
        return (linux / ".config").exists() and wanted <= set(
            (linux / ".config").read_text().splitlines())

    if not is_done():
        run("make", "-C", linux, "tinyconfig")
        run("scripts/kconfig/merge_config.sh", "-m", ".config", HERE / "tiny.config", cwd=linux)
        run("make", "-C", linux, "olddefconfig")
    assert is_done()


@pytest.fixture(scope="module")
def kernel():
    linux = fetch("source") / "linux"
    for _ in range(2):
        run(SOURCE / "kernel/install", "tree", linux)
    assert re.search(r"after_dashes;\n\n\tflyrec_start_kernel\(\);\n\tset_task_stack_end_magic",
                     (linux / "init/main.c").read_text())
    add_points(linux)
    configure(linux)
    make("-C", linux, "bzImage", "modules")
    return linux / "arch/x86/boot/bzImage", build_drivers(linux, linux.parent / "drivers")


def crash(guest):
    guest.start("echo c >/proc/sysrq-trigger")
    guest.wait_for_panic()
    return flyrec("recover", guest.dump(guest.folder / "dump", "elf"))


def test_early_events_join_the_rings_with_their_true_times(kernel):
    with Guest(*kernel) as guest:
        guest.wait_for_shell().run("sleep 1; echo >/sys/module/early_points/parameters/now")
        megahertz = float(re.search(r"cpu MHz\s*: (.*)", guest.read("/proc/cpuinfo"))[1])
        assert guest.run("ls $T").stdout.split() == ["boot", "flood", "points"]
        assert re.fullmatch(r"\[ +-\d+\.\d+\] cpu 0 task 0 <6> start_kernel\n",
                            guest.read("$T/boot/merged"))
        assert "frozen by a panic" in crash(guest).stderr
        assert lines()[0]["ts"] == 0 and messages("kernel") == ["panic: sysrq triggered crash"]
        # Without the load's page the times are as stored, and not moved to the log's clock.
        Path("dump").write_bytes(
            (guest.folder / "dump").read_bytes().replace(LOAD_PAGE_END, bytes(len(LOAD_PAGE_END))))
    flyrec("recover", "dump")
    Path("dump").unlink()
    first, *points, _ = lines()
    assert first["text"] == "start_kernel" and info()["lost"] == 0
    assert [line["fields"]["arg1"] for line in points] == EARLY + LATER
    assert first["ts"] < points[0]["ts"]
    for earlier, later in zip(points, points[1:]):
        cycles = later["fields"]["cycles"] - earlier["fields"]["cycles"]
        assert later["ts"] - earlier["ts"] == pytest.approx(1000 * cycles / megahertz, 0.02, 2e6)
    assert_trace_cmd_agrees()


def test_what_the_static_buffer_overwrites_is_counted_for_each_trace(kernel):
    with Guest(*kernel, "early_points.flood_level=info") as guest:
        crash(guest.wait_for_shell())
    flood, points = messages("flood"), messages("points")
    assert flood == [f"number={n}" for n in range(5001 - len(flood), 5001)] and len(flood) > 2000
    assert [text.split()[0] for text in points] == LATER[:3]
    assert {each["name"]: each["overwritten"] for each in info()["channels"]} == {
        "boot": 1, "flood": 5000 - len(flood), "points": len(EARLY)}


def test_a_panic_before_there_are_rings_leaves_the_static_buffer(kernel):
    with Guest(*kernel, "early_points.panics=1") as guest:
        guest.wait_for_panic()
        said = flyrec("recover", guest.dump(guest.folder / "dump", "raw")).stderr
    assert "before the kernel had a clock" in said
    assert [text.split()[0] for text in messages("early")] == ["start_kernel"] + EARLY


def test_its_events_go_on_a_programs_clock(kernel):
    image, _ = kernel
    folder = image.parents[4] / "example"
    put(folder, *(SOURCE / "kernel/example" / name
                  for name in ("Kbuild", "copy_engine.c", "copy_engine.h")))
    make("-C", image.parents[3], f"M={folder}", "FLYREC=.", "KBUILD_EXTRA_SYMBOLS=", "modules")
    with Guest(image, [folder / "copy_engine.ko"]) as guest:
        text = guest.wait_for_shell().run("""insmod /copy_engine.ko
            FLYREC_AT_EXIT=keep submit 20
            flyrec snapshot --kernel-trace copy.io arenas/*; flyrec report""").stdout
    assert re.findall(r"<6> (\w+)", text) == ["asking", "submit", "interrupt", "end", "got"] * 20


def test_the_kernels_own_checks_find_nothing(kernel):
    online = "/sys/devices/system/cpu/cpu1/online"
    with Guest(*kernel) as guest:
        written = guest.wait_for_shell().run(f"""insmod /exerciser.ko; echo 0 >{online}
            insmod /failing.ko || echo destroy >$T/failing/level
            {do("register 4096 4 6 t")}; echo 1 >{online}
            {do("formats", "large", "nest", "dti", "assert")}
            cat $T/*/* >/dev/null; echo 7 >$T/t/level; rmmod exerciser; insmod /exerciser.ko
            {do("register 8192 8 6 t", "storm 3000")} &
            cat $T/t/* >/dev/null; wait; cat {WRITTEN}""").stdout
        assert re.search(r"debug_locks: +1\n", guest.read("/proc/lockdep_stats"))
        guest.assert_log_is_clean()
        Path("t").mkdir()
        Path("t/pages").write_bytes(bytes.fromhex(guest.run("xxd -p $T/t/pages").stdout))
    check_storm("t", int(written))
