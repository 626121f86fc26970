"""./dev bench kernel: an event beside trace_printk, and the scan of a dump beside reading it."""
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from exerciser import LOAD, do, on_cpu
from guest import Guest, debian_kernel
from support import FLYREC

ROUNDS = 21
MEGABYTES = 1024
RING_BYTES = 4 << 20
KINDS = {"none": "no arguments", "numbers": "two numbers", "string": "two numbers and a string",
         "long": "a string of 200 bytes", "address": "a number and %p",
         "pointer": "a number and %pI4", "symbol": "a number and %pS"}
DUMPS = {"elf": "ELF", "noise": "ELF, free memory random", "kdump-zlib": "kdump, zlib"}


def measure_events(kernel, parameters):
    """Each round times flyrec and its peer in turn, so a ratio is of neighbours."""
    with Guest(*kernel, parameters) as guest:
        guest.wait_for_shell().run("insmod /flyrec.ko; insmod /stopwatch.ko; sleep 2")
        source = guest.read("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        rounds = [{name: int(picoseconds) / 1000 for name, picoseconds in map(
            str.split, guest.read("/sys/module/stopwatch/parameters/round").splitlines())}
            for _ in range(ROUNDS + 1)][1:]

    def median(name):
        return statistics.median(each[name] for each in rounds)

    print(f"an event in the emulated guest, whose clock is {source.strip()}; medians of {ROUNDS}")
    print(f"  the clock alone {median('clock'):.0f} ns; not kept {median('filtered'):.1f} ns")
    for kind, words in KINDS.items():
        ratio = statistics.median(each[f"{kind}.flyrec"] / each[f"{kind}.trace_printk"]
                                  for each in rounds)
        print(f"  {words:26}{median(f'{kind}.flyrec'):6.0f} ns;"
              f" trace_printk {median(f'{kind}.trace_printk'):5.0f} ns; ratio {ratio:.2f}")


def measure(*words):
    """The best of three runs' seconds, and the peak in megabytes."""
    runs = []
    for _ in range(3):
        start = time.monotonic()
        result = subprocess.run(["/usr/bin/time", "-f", "%M", *words], check=True, text=True,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        runs.append((time.monotonic() - start, int(result.stderr.split()[-1]) * 1024 / 1e6))
    return min(runs)


def fill_free_memory(path, filled):
    """A guest that has only just booted is nearly all zeros, which are the quickest to search."""
    noise, empty = os.urandom(1 << 20), bytes(1 << 20)
    with open(path, "rb") as source, open(filled, "wb") as out:
        while block := source.read(len(empty)):
            out.write(noise if block == empty else block)


def measure_dumps(kernel, folder):
    with Guest(*kernel, megabytes=MEGABYTES) as guest:
        guest.wait_for_shell().run(LOAD + do(f"register 65536 {RING_BYTES >> 16} 6 t") + "\n" +
                                   "\n".join(on_cpu(cpu, "count 200000 x") for cpu in range(2)))
        guest.start("echo c >/proc/sysrq-trigger")
        guest.wait_for_panic()
        for form in "elf", "kdump-zlib":
            guest.dump(folder / form, form)
    fill_free_memory(folder / "elf", folder / "noise")
    print(f"recover, from a dump of {MEGABYTES} MiB with {2 * RING_BYTES >> 20} MiB of full rings,"
          " in the page cache; best of 3")
    for name, words in DUMPS.items():
        seconds, megabytes = measure(FLYREC, "recover", "-q", folder / name, "-o", folder / "out")
        line = f"  {words:26}{(MEGABYTES << 20) / seconds / 1e9:5.2f} GB/s, {megabytes:.0f} MB"
        if name != "kdump-zlib":
            floor, _ = measure("dd", f"if={folder / name}", "bs=1M", "status=none")
            line += f"; {seconds / floor:.2f} times as long as dd"
        print(line)


def main():
    kernel = debian_kernel("WITH_BENCHMARK=m")
    folder = Path(tempfile.mkdtemp(prefix="flyrec-bench-"))
    try:
        for parameters in "tsc=reliable", "":
            measure_events(kernel, parameters)
        measure_dumps(kernel, folder)
    finally:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
