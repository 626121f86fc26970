"""A QEMU guest with two CPUs, a shell on its second serial port, and flyrec's modules in /."""
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from support import BUILD, FLYREC, LIBRARY, PRELOAD, SOURCE, TIMEOUT, run, wait_until

HERE = Path(__file__).parent
KERNELS = SOURCE / "build/kernel"
TRACES = "/sys/kernel/debug/flyrec"
LOAD_PAGE_END = b"\0\1\0\1\0FLYKPAGE"  # its kind, version and magic
WITHOUT_BTF = "CONFIG_DEBUG_INFO_BTF_MODULES="  # which would need pahole and a vmlinux
COMPLAINT = re.compile(r"WARNING:|BUG|Oops|Call Trace|NMI received|INFO: (?!NMI handler)|stall")
MOUNTS = f"""#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp
/bin/busybox ln -s busybox /bin/sh
/bin/busybox mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
mount -t debugfs none /sys/kernel/debug
hostname guest
export PATH=/bin FLYREC_DIR=/tmp/arenas LD_LIBRARY_PATH=/lib T={TRACES}
cd /tmp
"""
INIT = MOUNTS + """exec 3<>/dev/ttyS1
stty -F /dev/ttyS1 raw -echo 115200
printf '\\2' >&3
sh <&3 | cat >&3
"""


def fetch(what):
    """The folder of what ./fetch unpacks. Skips where no package offers it."""
    result = subprocess.run([HERE / "fetch", KERNELS, what], stdout=subprocess.PIPE, text=True)
    if result.returncode == 77:
        pytest.skip(result.stdout.strip())
    assert result.returncode == 0
    return KERNELS / what


def make(*words):
    """Warnings are errors."""
    result = subprocess.run(["make", "-s", f"-j{os.cpu_count()}", WITHOUT_BTF, *map(str, words)],
                            text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert result.returncode == 0 and not re.search("warning:", result.stdout, re.I), result.stdout


def put(folder, *files):
    """Those that have not changed keep their times."""
    run("install", "-C", "-m", "644", "-D", "-t", folder, *files)


def build_module(headers, folder):
    run(SOURCE / "kernel/install", "copy", folder)
    make("-C", folder, f"KDIR={headers}", "example")
    return [folder / "flyrec.ko", folder / "example/copy_engine.ko"]


def build_drivers(headers, folder, *variables):
    put(folder, *(HERE / "drivers").iterdir())
    make("-C", headers, f"M={folder}", *variables, "modules")
    return list(folder.glob("*.ko"))


def build_without_flyrec(headers, folder):
    """A driver beside the bare headers, with one wrong format. Returns it, and what make said."""
    put(folder / "linux", *(SOURCE / "kernel/include/linux" / name
                            for name in ("flyrec.h", "dti.h")))
    shutil.copy(HERE / "drivers/failing.c", folder / "unrecorded.c")
    (folder / "Kbuild").write_text("obj-m += unrecorded.o\n"
                                   "ccflags-y := -I$(src) -DWITH_A_WRONG_FORMAT\n")
    said = run("make", "-s", "-C", headers, f"M={folder}", "W=1", WITHOUT_BTF, "modules").stderr
    return folder / "unrecorded.ko", said


def debian_home():
    """FLYREC_TEST_KERNEL=current takes the newest kernel on offer."""
    return fetch("current-guest" if os.environ.get("FLYREC_TEST_KERNEL") == "current" else "guest")


def debian_kernel(*variables):
    """Its image, and the modules for it."""
    home = debian_home()
    headers, module = home / "headers", home / "flyrec"
    modules = build_module(headers, module) + list(home.glob("**/qemu_fw_cfg.ko*"))
    return next(home.glob("boot/vmlinuz-*")), modules + build_drivers(
        headers, home / "drivers", f"FLYREC={module}",
        f"KBUILD_EXTRA_SYMBOLS={module}/Module.symvers", *variables)


def write_initramfs(path, given, programs=(), init=INIT):
    """The files that are `given` go into /."""
    files = {f"/{file.name}": file for file in given}
    files.update({f"/bin/{Path(program).name}": program for program in programs})
    files.update({"/bin/busybox": next(fetch("busybox").glob("**/bin/busybox")),
                  "/bin/flyrec": FLYREC, "/bin/submit": BUILD / "examples/submit",
                  "/lib/" + PRELOAD.name: PRELOAD, "/lib/" + LIBRARY.name: LIBRARY})
    # The guest's files share half of its memory with those that the tests make.
    for name in "/bin/flyrec", "/lib/" + PRELOAD.name:
        run("strip", "-g", "-o", Path(path).with_name(Path(name).name), files[name])
        files[name] = Path(path).with_name(Path(name).name)
    for library in re.findall(r"(/\S+) \(0x", run("ldd", FLYREC, PRELOAD, *programs).stdout):
        files[library if library.startswith("/lib64/") else "/lib/" + Path(library).name] = library
    entries = [(name, 0o40755, b"") for name in ("/bin", "/lib", "/lib64")]
    entries += [(name, 0o100755, Path(file).read_bytes()) for name, file in files.items()]
    entries += [("/init", 0o100755, init.encode()), ("/TRAILER!!!", 0, b"")]
    with open(path, "wb") as out:
        for number, (name, mode, data) in enumerate(entries):
            fields = [number, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name), 0]
            for part in (f"070701{''.join(f'{n:08x}' for n in fields)}{name[1:]}\0".encode(), data):
                out.write(part + bytes(-len(part) % 4))


class Guest:
    """Use it in a with statement. What it is made of goes when it ends."""

    def __init__(self, kernel, modules, parameters="", megabytes=160):
        self.folder = Path(tempfile.mkdtemp(prefix="flyrec-guest-"))
        self.megabytes, self.unread = megabytes, b""
        write_initramfs(self.folder / "initramfs", modules)
        with open(self.folder / "disk", "wb") as disk:
            disk.truncate(256 << 20)
        self.shell, shell = socket.socketpair()
        monitor, control = socket.socketpair()
        self.process = subprocess.Popen(
            ["qemu-system-x86_64", "-nodefaults", "-accel", "tcg", "-smp", "2", "-display", "none",
             "-m", str(megabytes), "-no-shutdown", "-device", "vmcoreinfo", "-kernel", kernel,
             "-initrd", "initramfs", "-append", f"console=ttyS0 quiet panic=0 {parameters}",
             "-drive", "file=disk,if=none,id=disk,format=raw,cache=unsafe",
             "-device", "nvme,drive=disk,serial=1", "-serial", "file:console",
             "-chardev", f"socket,id=shell,fd={shell.fileno()}", "-serial", "chardev:shell",
             "-chardev", f"socket,id=qmp,fd={control.fileno()}", "-mon", "qmp,mode=control"],
            cwd=self.folder, stdin=subprocess.DEVNULL, pass_fds=[shell.fileno(), control.fileno()])
        for end in (shell, control):
            end.close()
        for end in (self.shell, monitor):
            end.settimeout(TIMEOUT)
        self.monitor = monitor.makefile("rw")
        monitor.close()
        self.command("qmp_capabilities")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self.shell.close()
        self.monitor.close()
        shutil.rmtree(self.folder)

    def command(self, name, **arguments):
        print(json.dumps({"execute": name, "arguments": arguments}), file=self.monitor, flush=True)
        while True:
            answer = json.loads(self.monitor.readline())
            assert "error" not in answer, answer
            if "return" in answer:
                return answer["return"]

    def console(self):
        return (self.folder / "console").read_text(errors="replace")

    def read_answer(self):
        while b"\2" not in self.unread:
            try:
                more = self.shell.recv(1 << 16)
            except TimeoutError:
                more = None
            assert more, f"the guest does not answer:\n{self.console()}"
            self.unread += more
        answer, self.unread = self.unread.split(b"\2", 1)
        return answer.decode(errors="replace")

    def wait_for_shell(self):
        self.read_answer()
        return self

    def start(self, script):
        self.shell.sendall(f"(set -e\n{script}\n) </dev/null 2>/errors; "
                           "printf '\\1%d\\1' $?; cat /errors; printf '\\2'\n".encode())

    def run(self, script, status=0):
        """It ends at the first command that fails. $T is flyrec's folder in debugfs."""
        self.start(script)
        out, code, errors = self.read_answer().rsplit("\1", 2)
        assert status is None or int(code) == status, f"{script}\n{errors}\n{self.console()}"
        return subprocess.CompletedProcess(script, int(code), out, errors)

    def read(self, path):
        return self.run(f"cat {path}").stdout

    def take(self, names):
        """Copies these from its working folder to ours."""
        self.run(f"tar -cf /dev/nvme0n1 {names}; sync /dev/nvme0n1")
        with tarfile.open(self.folder / "disk") as archive:
            archive.extractall()

    def assert_log_is_clean(self):
        log = self.run("dmesg -c").stdout
        assert not COMPLAINT.search(log), log

    def wait_for_panic(self):
        try:
            wait_until(lambda: "end Kernel panic" in self.console())
        except AssertionError:
            pytest.fail(f"the guest has not panicked:\n{self.console()}")

    def dump(self, path, form):
        """`form` is raw, elf or kdump-zlib."""
        if form == "raw":
            self.command("pmemsave", val=0, size=self.megabytes << 20, filename=str(path))
        else:
            self.command("dump-guest-memory", paging=False, protocol=f"file:{path}", format=form)
        return path
