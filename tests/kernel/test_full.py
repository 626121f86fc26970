"""The long checks of flyrec.ko: a real kdump, a warm restart, and DKMS."""
import re
import shutil
from pathlib import Path

from exerciser import LOAD, assert_is_the_crash, fill, lead_up_to_a_crash
from guest import HERE, WITHOUT_BTF, Guest, debian_kernel, fetch, write_initramfs
from support import SOURCE, assert_trace_cmd_agrees, flyrec, messages, run


def test_a_dump_that_kdump_has_saved():
    image, modules = debian_kernel()
    write_initramfs("capture", [], [shutil.which("makedumpfile", path="/usr/bin:/usr/sbin")])
    run("cc", "-o", "arm_kdump", HERE / "arm_kdump.c")
    with Guest(image, modules + [image, Path("capture"), Path("arm_kdump")], "crashkernel=192M",
               megabytes=512) as guest:
        guest.wait_for_shell().run(
            f"/arm_kdump /{image.name} /capture 'console=ttyS0 quiet nr_cpus=1 reset_devices'")
        lead_up_to_a_crash(guest)
        guest.start("submit 3 stall")
        while guest.read_answer():
            continue
        guest.run("makedumpfile -l -d 31 /proc/vmcore dump; flyrec recover /proc/vmcore")
        guest.take("dump flyrec.dat")
    assert_is_the_crash()
    flyrec("recover", "dump")
    assert_is_the_crash()
    assert_trace_cmd_agrees()


def test_the_pages_of_an_earlier_boot_are_told_apart():
    with Guest(*debian_kernel()) as guest:
        guest.wait_for_shell().run(LOAD + fill("t", "stale"))
        guest.command("system_reset")
        lead_up_to_a_crash(guest.wait_for_shell())
        guest.start("submit 3 stall")
        guest.wait_for_panic()
        dump = guest.dump(guest.folder / "dump", "elf")
        said = flyrec("recover", dump).stderr
        assert_is_the_crash()
        # The second boot has nearly always spared some of them.
        for stale in re.findall(r"(\w+) \(a stale load", said):
            flyrec("recover", dump, "--arena", stale)
            assert not [text for text in messages("t") if "fresh" in text]


def test_dkms_builds_it_and_keeps_what_a_driver_needs():
    dkms, headers = fetch("dkms") / "usr/sbin/dkms", (fetch("current") / "headers").resolve()
    release, here = headers.name.removeprefix("linux-headers-"), Path.cwd()
    for folder in "tree", "modules":
        Path(folder).mkdir()
    run(SOURCE / "kernel/install", "dkms", "sources")
    source, = (here / "sources").iterdir()
    run(dkms, "build", source.name.replace("-", "/"), "-k", release, "--kernelsourcedir", headers,
        "--dkmstree", here / "tree", "--sourcetree", source.parent, "--installtree", "modules",
        env={"MAKEFLAGS": WITHOUT_BTF})
    kept = here / f"tree/{source.name.replace('-', '/')}/{release}/x86_64"
    assert list(kept.glob("module/flyrec.ko*"))
    run("make", "-C", headers, f"M={source}/example", f"FLYREC={source}", WITHOUT_BTF,
        f"KBUILD_EXTRA_SYMBOLS={kept}/Module.symvers", "modules")
