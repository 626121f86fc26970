"""The long checks of flyrec.ko: a real kdump, a warm restart, DKMS, and ./dev guest."""
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from exerciser import LOAD, assert_is_the_crash, fill, lead_up_to_a_crash
from guest import HERE, WITHOUT_BTF, Guest, debian_kernel, fetch, write_initramfs
from support import BUILD, SOURCE, TIMEOUT, assert_trace_cmd_agrees, flyrec, messages, run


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
    assert_is_the_crash(has_panic=False)
    flyrec("recover", "dump")
    assert_is_the_crash(has_panic=False)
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


# What it changes under these folders goes to an overlay, which only this shell sees.
IN_OVERLAYS = """
mount -t tmpfs none layers
for folder in /usr /var /etc; do
    mkdir -p layers$folder/upper layers$folder/work
    mount -t overlay none $folder \\
        -o lowerdir=$folder,upperdir=layers$folder/upper,workdir=layers$folder/work
done
"""
INSTALL_AND_REMOVE = """
cp -r $DKMS/usr $DKMS/etc /
mkdir -p /var/lib/dkms /lib/modules/$RELEASE
ln -s $HEADERS /lib/modules/$RELEASE/build
echo autoinstall_all_kernels=y >>/etc/dkms/framework.conf
dpkg --force-depends --install flyrec-dkms_*.deb
cp $(find /lib/modules/$RELEASE -name 'flyrec.ko*') .
cp /usr/src/flyrec-*/example/copy_engine.[ch] driver
make -C $HEADERS M=$PWD/driver modules
dpkg --purge flyrec-dkms
find /lib/modules/$RELEASE /var/lib/dkms /usr/src -maxdepth 3 -name 'flyrec*' >left
"""


def test_the_dkms_package_installs_what_a_driver_needs_and_runs_in_the_guest():
    """The driver's Kbuild is the manual's."""
    home = fetch("guest")
    headers = (home / "headers").resolve()
    for folder in "layers", "driver":
        Path(folder).mkdir()
    if not Path("/lib").is_symlink() or run("unshare", "--mount", "sh", "-ec", IN_OVERLAYS,
                                            status=None).returncode:
        pytest.skip("installing a package in an overlay needs root, and /lib in /usr")
    run(SOURCE / "packaging/dkms-package", ".")
    Path("driver/Kbuild").write_text("obj-m += copy_engine.o\n" + re.search(
        r"```make\n([^`]*)", (SOURCE / "docs/kernel-drivers.md").read_text())[1])
    run("unshare", "--mount", "sh", "-ec", IN_OVERLAYS + INSTALL_AND_REMOVE,
        env={"DKMS": str(fetch("dkms")), "HEADERS": str(headers), "MAKEFLAGS": WITHOUT_BTF,
             "RELEASE": headers.name.removeprefix("linux-headers-"),
             "PATH": os.environ["PATH"] + ":/usr/sbin"})
    assert Path("left").read_text() == ""
    with Guest(next(home.glob("boot/vmlinuz-*")),
               [*Path().glob("flyrec.ko*"), Path("driver/copy_engine.ko")]) as guest:
        assert "interrupt for id=1" in guest.wait_for_shell().run(
            "insmod /flyrec.ko*; insmod /copy_engine.ko; submit 1; flyrec report $T").stdout


def test_what_failed_inits_leave_takes_at_most_64_mib():
    with Guest(*debian_kernel(), megabytes=320) as guest:
        assert guest.wait_for_shell().run("""insmod /flyrec.ko
            insmod /failing.ko devices=5 kilobytes=4096 || ls $T""").stdout.split() == [
            "failing", "failing.2", "failing.3", "failing.4", "failing.forgotten",
            "failing.forgotten.old", "failing.old"]


def test_the_guest_of_the_page_about_a_panic():
    """It types what the page says, at the prompt."""
    page = (SOURCE / "docs/kernel-panic-tutorial.md").read_text()
    typed = re.findall(r"^/tmp # (.*)", page, re.M)
    with subprocess.Popen([sys.executable, "-B", HERE / "shell.py"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as shell:
        shown = b""
        while b"/tmp # " not in shown:
            shown += (more := shell.stdout.read1())
            assert more, shown
        shown, _ = shell.communicate(("; ".join(typed) + "\n").encode(), timeout=TIMEOUT)
    assert shell.returncode == 0 and b"interrupt for id=1" in shown and b"Kernel panic" in shown
    flyrec("recover", BUILD / "vmcore")
    (BUILD / "vmcore").unlink()
    assert messages("kernel")[-1] == "panic: Fatal exception in interrupt"
