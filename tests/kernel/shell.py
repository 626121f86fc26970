"""./dev guest [FILE...]: a shell in a QEMU guest. After a panic, its memory is saved as a dump."""
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from guest import MOUNTS, build_module, fetch, write_initramfs
from support import BUILD

DUMP = BUILD / "vmcore"
INIT = MOUNTS + """cat <<END

This is a guest, with flyrec on its PATH, and the traces' folder in \\$T. Try:
    insmod /flyrec.ko; insmod /copy_engine.ko
    submit 2; cat \\$T/copy.io/merged
    submit 2 stall      # panics; the guest's memory is then saved
exit, or Ctrl-A X, leaves it.

END
setsid sh -c 'exec sh </dev/ttyS0 >/dev/ttyS0 2>&1'
poweroff -f
"""


def dump_if_it_panics(monitor):
    """Returns whether it did. A panic restarts the kernel, at which QEMU stops the guest."""
    def command(name, **arguments):
        print(json.dumps({"execute": name, "arguments": arguments}), file=monitor, flush=True)

    has_panicked = False
    command("qmp_capabilities")
    for message in map(json.loads, monitor):
        if "error" in message:
            command("quit")
            sys.exit(f"dev: cannot write {DUMP}: {message['error']['desc']}")
        if message.get("event") == "SHUTDOWN" and message["data"]["guest"]:
            has_panicked = message["data"]["reason"] == "guest-reset"
            if has_panicked:
                DUMP.unlink(missing_ok=True)
                command("dump-guest-memory", paging=False, protocol=f"file:{DUMP}")
            else:
                command("quit")
        if message.get("event") == "DUMP_COMPLETED" and "error" not in message["data"]:
            command("quit")
    return has_panicked


def main(*names):
    for name in names:
        if not os.path.isfile(name):
            sys.exit(f"dev: {name} is not a file")
    print("dev: fetching Debian's kernel and building the modules, if needed", file=sys.stderr)
    home = fetch("guest")
    files = build_module(home / "headers", home / "flyrec") + [Path(name) for name in names]
    print(f"dev: booting; build other modules with KDIR={home}/headers and FLYREC={home}/flyrec",
          file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="flyrec-guest-") as folder:
        write_initramfs(f"{folder}/initramfs", files, init=INIT)
        monitor, control = socket.socketpair()
        with subprocess.Popen(
                ["qemu-system-x86_64", "-nodefaults", "-accel", "tcg", "-smp", "2", "-m", "256",
                 "-display", "none", "-no-reboot", "-no-shutdown", "-serial", "mon:stdio",
                 "-kernel", next(home.glob("boot/vmlinuz-*")), "-initrd", f"{folder}/initramfs",
                 "-append", "console=ttyS0 quiet panic=-1",
                 "-chardev", f"socket,id=qmp,fd={control.fileno()}", "-mon", "qmp,mode=control"],
                pass_fds=[control.fileno()]) as qemu:
            control.close()
            try:
                has_panicked = dump_if_it_panics(monitor.makefile("rw"))
            except ConnectionError:
                has_panicked = False
    if has_panicked:
        print(f"\ndev: saved the guest's memory; run: {os.path.relpath(BUILD)}/bin/flyrec recover "
              f"{os.path.relpath(DUMP)}", file=sys.stderr)
    return qemu.returncode


if __name__ == "__main__":
    try:
        sys.exit(main(*sys.argv[1:]))
    except pytest.skip.Exception as missing:
        sys.exit(f"dev: {missing}; it needs Debian on x86-64, after apt-get update")
