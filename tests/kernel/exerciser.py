"""Commands for drivers/exerciser.c, and checks of what it wrote."""
import re
import struct
from string import ascii_lowercase

from support import info, lines

PARAMETERS = "/sys/module/exerciser/parameters"
WRITTEN = f"{PARAMETERS}/written"
LOAD = "insmod /flyrec.ko; insmod /exerciser.ko\n"
FILLING = 5000


def do(*commands):
    return "\n".join(f"echo '{command}' >{PARAMETERS}/do" for command in commands)


def on_cpu(cpu, *commands):
    return f'taskset {1 << cpu} sh -ec "{do(*commands)}"'


def identify(line):
    """A storm's event's CPU, context and number, which all the rest of it must follow from."""
    if line["event"] == "data":
        data = bytes.fromhex(line["fields"]["data"])
        cpu, context, number, *rest = struct.unpack(f"<{len(data) // 4}I", data)
        assert number % 4 >= 2 and rest == [number + 1 + i for i in range(number % 37)]
    else:
        *words, rest = line["text"].split()
        cpu, context, number = map(int, words)
        assert rest == [str(number * 0x100000001), ascii_lowercase[number % 26:]][number % 4]
    return cpu, context, number


def check_storm(path, written):
    """Returns the numbers that were read, by CPU and context."""
    numbers, lost, time = {}, 0, 0
    for line in lines(path):
        lost += line.get("lost", 0)
        if line.get("event", "gap") == "gap":
            continue
        cpu, context, number = identify(line)
        earlier = numbers.setdefault((cpu, context), [])
        assert line["cpu"] == cpu and line["ts"] >= time and number > max(earlier[-1:], default=0)
        earlier.append(number)
        time = line["ts"]
    assert sum(map(len, numbers.values())) + lost == written
    return numbers


def fill(name, tag):
    return "\n".join([do(f"register 16384 8 6 {name}"),
                      *(on_cpu(cpu, f"count {FILLING} {tag}") for cpu in range(2)), ""])


def lead_up_to_a_crash(guest):
    """Memory then also holds an earlier load, a copy of that, and a trace that has gone."""
    guest.run(LOAD + fill("t", "stale") + "cp -r $T copy; rmmod exerciser; rmmod flyrec\n" +
              LOAD + fill("gone", "stale") + do("unregister") + "\n" + fill("t", "fresh") +
              "insmod /copy_engine.ko")


def assert_is_the_crash(has_panic=True):
    """Which "submit 3 stall" has brought about after that. kdump starts before the panic."""
    events = [line for line in lines() if "level" in line]
    assert [line["ts"] for line in events] == sorted(line["ts"] for line in events)
    assert not [line for line in events if "stale" in line["text"]]
    overwritten = 0
    for cpu in range(2):
        texts = [line["text"] for line in events if line["system"] == "t" and line["cpu"] == cpu]
        first = FILLING + 1 - len(texts)
        assert texts == [f"fresh cpu={cpu} number={n}" for n in range(first, FILLING + 1)]
        overwritten += first - 1
    crash = [line["text"] for line in events if line["system"] == "kernel"]
    assert [line["text"] for line in events[-4 - len(crash):]] == [
        "submit id=3 bytes=4096 from=submit", "id=3 timed out after 1000 ms; giving it up",
        "end id=3 status=-110", "interrupt for id=3", *crash]
    assert re.fullmatch(r"oops at on_interrupt\+\S+ \[copy_engine\] \(Oops: 0002\)", crash[0])
    assert crash[1:] == (["panic: Fatal exception in interrupt"] if has_panic else [])
    assert (info()["overwritten"], info()["damaged_pages"]) == (overwritten, 0)
    assert 0 < overwritten < FILLING
