"""tidy.py BUILD FILE...: runs clang-tidy on all cores, with the compile commands of BUILD.

Its analyser takes more than a second a file. So, as ccache does for a compiler, this remembers each
input that has passed: the version of clang-tidy, its configuration, the compile command, and the
contents of the file and of every header that it includes. Run it in the top folder of the checkout.
"""
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "flyrec-tidy"
KEPT_SECONDS = 30 * 24 * 3600
FILES_A_PROCESS = 4
# The analyser chases pointers through a large heap. Huge pages that it keeps make it quicker.
HEAP = (f"glibc.malloc.hugetlb=1:glibc.malloc.top_pad={64 << 20}"
        f":glibc.malloc.mmap_threshold={32 << 20}:glibc.malloc.trim_threshold={1 << 30}")


def identity_of(path):
    """It differs after any write to the file, even one that puts the old text back."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


@functools.cache
def read(path):
    """The file's identity and its hash. The identity is taken first, so that no write is missed."""
    return identity_of(path), hashlib.sha256(path.read_bytes()).hexdigest()


class Stamp(NamedTuple):
    path: Path  # exists if this input has passed
    inputs: list

    def note_a_pass(self):
        # If a file was written since it was hashed, clang-tidy may have seen another text.
        if all(identity_of(path) == read(path)[0] for path in self.inputs):
            self.path.touch()


def stamp_of(version, entry):
    """None if the input is not known."""
    if not entry:
        return None
    words = shlex.split(entry["command"])
    output = words.index("-o")
    del words[output:output + 2]
    rule = subprocess.run([*words, "-M"], cwd=entry["directory"], capture_output=True, text=True)
    if rule.returncode:
        return None
    _target, *names = shlex.split(rule.stdout.replace("\\\n", " "))
    inputs = [Path(entry["directory"], name) for name in names]
    inputs += [path for up in Path(entry["file"]).parents for path in up.glob(".clang-tidy")]
    text = "\n".join([version, *words, *(f"{path} {read(path)[1]}" for path in inputs)])
    # Checkouts in other folders share their results.
    name = hashlib.sha256(text.replace(os.getcwd(), "").encode()).hexdigest()
    return Stamp(PASSED / name, inputs)


def check(database, stamps, files):
    done = subprocess.run(["clang-tidy", "-p", database, "--quiet", *files],
                          env={**os.environ, "GLIBC_TUNABLES": HEAP}, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True, errors="replace")
    print(re.sub(r"(?m)^.* generated\.\n", "", done.stdout), end="", flush=True)
    if done.returncode == 0:
        for stamp in filter(None, map(stamps.get, files)):
            stamp.note_a_pass()
    return done.returncode == 0


def main(build, *files):
    # clang-tidy would check a file once for each target that has it.
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    entries = {entry["file"]: entry for entry in reversed(commands)}
    database = Path(build, "lint")
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps([*entries.values()]))
    PASSED.mkdir(parents=True, exist_ok=True)
    for stamp in PASSED.iterdir():
        if time.time() - stamp.stat().st_mtime > KEPT_SECONDS:
            stamp.unlink(missing_ok=True)

    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        known = [entries.get(os.path.abspath(file)) for file in files]
        stamps = dict(zip(files, pool.map(functools.partial(stamp_of, version), known)))
        new = [file for file, stamp in stamps.items() if not (stamp and stamp.path.exists())]
        # The largest come first, so that all cores are busy to the end.
        new.sort(key=os.path.getsize, reverse=True)
        batches = [new[i:i + FILES_A_PROCESS] for i in range(0, len(new), FILES_A_PROCESS)]
        passes = [*pool.map(functools.partial(check, database, stamps), batches)]
    print(f"clang-tidy checked {len(new)} of {len(files)} files; the others passed unchanged")
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
