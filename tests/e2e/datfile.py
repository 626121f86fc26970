"""Builds trace.dat files from the specification, in the forms that no kernel at hand writes."""
import itertools
import re
import struct
import subprocess
import zlib

from support import flyrec, run

DATE, BUFFER, TRACE_CLOCK, UNAME, OFFSET, CPU_COUNT, TRACE_ID, TIME_SHIFT, TSC_TO_NS = (1, 3, 4, 5,
                                                                                        7, 8, 11,
                                                                                        12, 14)
SYMBOL, STRING = 0xc0001000, 0xc0800000
SAMPLE, BPRINT = 300, 6


class Builder:

    def __init__(self, version=7, order="<", long=8, page=4096, compression="none", clock="mono"):
        self.__dict__.update(locals())
        self.options, self.instances = [], {}
        self.tasks = "7 worker\n8 two words\n"
        self.symbols = f"{SYMBOL:x} T first_function\n{SYMBOL + 256:x} t second_function\n"
        self.print = ('"small=%d wide=%llu size=%ld tag=%s path=%s note=%s pair=%s by %ps", '
                      "REC->small, REC->wide, REC->size, REC->tag, __get_str(path), "
                      "__get_rel_str(note), __print_array(REC->pair, 2, 1), (void *)REC->caller")

    def pack(self, layout, *values):
        """L is the kernel's long."""
        return struct.pack(self.order + layout.replace("L", "Q" if self.long == 8 else "I"),
                           *values)

    def sized(self, layout, data):
        data = data.encode() if isinstance(data, str) else data
        return self.pack(layout, len(data)) + data

    def format(self, name, id, fields, printing):
        text, offset = f"name: {name}\nID: {id}\nformat:\n", 0
        for declaration, size, signed in [("unsigned short common_type", 2, 0),
                                          ("unsigned char common_flags", 1, 0),
                                          ("unsigned char common_preempt_count", 1, 0),
                                          ("int common_pid", 4, 1), *fields]:
            text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{signed};\n"
            offset += size
            text += "\n" if offset == 8 else ""
        return self.sized("Q", f"{text}\nprint fmt: {printing}\n")

    def sample(self, number, path="/a/b", pid=7):
        """Returns a payload, and the fields that it holds."""
        fixed, note = 48 + 2 * self.long, b"note\0"
        stored = path.encode() + b"\0"
        fields = {
            "small": -number,
            "wide": 2**63 + number,
            "size": number,
            "caller": SYMBOL + 4,
            "tag": "tag",
            "path": path,
            "note": "note",
            "pair": "0102",
            "shorts": [-1, number % 1000, 3]
        }
        return self.pack("HBBiiQLL8sII2B3h4x", SAMPLE, 0, 0, pid, -number, fields["wide"], number,
                         SYMBOL + 4, b"tag",
                         len(stored) << 16 | fixed,
                         len(note) << 16 | 12 + len(stored), 1, 2, *
                         fields["shorts"]) + stored + note, fields

    def bprint(self, number):
        return self.pack("HBBiLLiL4s", BPRINT, 0, 0, 8, SYMBOL + 4, STRING, number, 255, b"abc")

    def header(self, kind, delta):
        return self.pack("I", kind | delta << 5 if self.order == "<" else kind << 27 | delta)

    def record(self, delta, payload):
        payload += bytes(-len(payload) % 4)
        extend = self.header(30, delta %
                             2**27) + self.pack("I", delta >> 27) if delta >> 27 else b""
        delta = 0 if extend else delta
        return extend + (self.header(len(payload) // 4, delta) if len(payload) <= 112 else
                         self.header(0, delta) + self.pack("I",
                                                           len(payload) + 4)) + payload

    def padding(self, delta, size):
        return self.header(29, delta) + self.pack("I", size - 4) + bytes(size - 8)

    def stamp(self, time):
        return self.header(31, time % 2**27) + self.pack("I", time >> 27 & 0xffffffff)

    def page_of(self, time, data, lost=None):
        """A `lost` of 0 is a loss without a count."""
        flags = 0 if lost is None else 3 << 30 if lost else 1 << 31
        page = self.pack("QL", time, len(data) | flags) + data + self.pack("L", lost or 0)
        assert len(page) <= self.page
        return page.ljust(self.page, b"\0")

    def pages(self, events):
        """From pairs of a time and a payload."""
        pages, data = [], b""
        for time, payload in events:
            if data and len(data) + len(payload) + 44 > self.page:
                pages.append(self.page_of(start, data))  # noqa: F821
                data = b""
            if not data:
                start = last = time
            data += self.record(time - last, payload)
            last = time
        return b"".join(pages) + self.page_of(start, data)

    def add(self, cpu, pages, instance=""):
        self.instances.setdefault(instance, {})[cpu] = pages
        return self

    def option(self, id, data):
        self.options.append((id, data.encode() + b"\0" if isinstance(data, str) else data))
        return self

    def metadata(self):
        long = self.long
        page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            f"\tfield: local_t commit;\toffset:8;\tsize:{long};\tsigned:1;\n"
            "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
            f"\tfield: char data;\toffset:{8 + long};\tsize:{self.page - 8 - long};\tsigned:1;\n")
        return [
            b"header_page\0" + self.sized("Q", page) + b"header_event\0" + self.sized("Q", "#\n"),
            self.pack("I", 1) + self.format("bprint", BPRINT, [("unsigned long ip", long, 0),
                                                               ("const char * fmt", long, 0),
                                                               ("u32 buf", 0, 0)],
                                            '"%ps: %s", (void *)REC->ip, REC->fmt'),
            self.pack("I", 1) + b"driver\0" + self.pack("I", 1) +
            self.format("sample", SAMPLE, [("int small", 4, 1), ("u64 wide", 8, 0),
                                           ("long size", long, 1),
                                           ("unsigned long caller", long, 0), ("char tag[8]", 8, 0),
                                           ("__data_loc char[] path", 4, 0),
                                           ("__rel_loc char[] note", 4, 0), ("u8 pair[2]", 2, 0),
                                           ("short shorts[2 + 1]", 6, 1)], self.print),
            self.sized("I", self.symbols),
            self.sized("I", f'0x{STRING:x} : "number %d, long %lx, string %s\\n"\n'),
            self.sized("Q", self.tasks),
        ]

    def chunk(self, data):
        packed = zlib.compress(data) if self.compression == "zlib" else subprocess.run(
            ["zstd", "-q", f"--stream-size={len(data)}"], input=data, capture_output=True).stdout
        return self.pack("II", len(packed), len(data)) + packed

    def section(self, id, body, compressible=True):
        compressed = compressible and self.compression != "none"
        return self.pack("HHI", id, compressed, 0) + self.sized(
            "Q",
            self.chunk(body) if compressed else body)

    def option_list(self, options):
        return b"".join(self.pack("H", id) + self.sized("I", data) for id, data in options)

    def align(self, out):
        out += bytes(-len(out) % self.page)

    def build_6(self, out, cpus):
        out += b"".join(self.metadata()) + self.pack("I", cpus) + b"options  \0"
        # trace-cmd reads this option as a string, even if it has no bytes.
        out += self.option_list([(TRACE_CLOCK, b"\0"), *self.options])
        pointers = {}
        for name in filter(None, self.instances):
            pointers[name] = len(out) + 6
            out += self.option_list([(BUFFER, bytes(8) + name.encode() + b"\0")])
        out += bytes(2)
        for name, streams in sorted({"": {}, **self.instances}.items()):
            if name:
                out[pointers[name]:pointers[name] + 8] = self.pack("Q", len(out))
            table = len(out) + 10
            out += b"flyrecord\0" + bytes(16 * cpus) + self.sized("Q", f"local [{self.clock}] x\n")
            for cpu in range(cpus):
                self.align(out)
                out[table + 16 * cpu:table + 16 * cpu + 16] = self.pack(
                    "QQ", len(out), len(streams.get(cpu, b"")))
                out += streams.get(cpu, b"")

    def build_7(self, out, cpus):
        out += self.compression.encode() + b"\0\0"
        pointer = len(out)
        out += bytes(8)
        options = [(TRACE_CLOCK, f"[{self.clock}]\0".encode()), (CPU_COUNT, self.pack("I", cpus))]
        for id, body in enumerate(self.metadata(), 16):
            options.append((id, self.pack("Q", len(out))))
            out += self.section(id, body)
        for name, streams in self.instances.items():
            start, table = len(out), b""
            out += self.pack("HHIQ", BUFFER, self.compression != "none", 0, 0)
            for cpu, data in streams.items():
                self.align(out)
                step, count = 2 * self.page, b""
                if self.compression != "none":
                    chunks = [self.chunk(data[at:at + step]) for at in range(0, len(data), step)]
                    data, count = b"".join(chunks), self.pack("I", len(chunks))
                table += self.pack("IQQ", cpu, len(out), len(data))
                out += count + data
            out[start + 8:start + 16] = self.pack("Q", len(out) - start - 16)
            options.append((BUFFER, self.pack("Q", start) + f"{name}\0{self.clock}\0".encode() +
                            self.pack("II", self.page, len(streams)) + table))
        out[pointer:pointer + 8] = self.pack("Q", len(out))
        out += self.section(0, self.option_list([*options, *self.options, (0, bytes(8))]), False)

    def write(self, path):
        out = bytearray(b"\x17\x08\x44tracing%d\0" % self.version)
        out += bytes([self.order == ">", self.long]) + self.pack("I", self.page)
        cpus = 1 + max(cpu for streams in self.instances.values() for cpu in streams)
        (self.build_6 if self.version == 6 else self.build_7)(out, cpus)
        with open(path, "wb") as file:
            file.write(out)
        return path


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def assert_prints_like_trace_cmd(path):
    """Line for line, but for spaces and for the words of a loss. Returns the lines."""
    theirs = run("trace-cmd", "report", "-t", "-i", path).stdout
    theirs = re.sub(r"^(cpus=\d+|CPU \d+ is empty|version = \d+)\n", "", theirs, flags=re.M)
    theirs = re.sub(r"^(.*)CPU:(\d+) \[(\d+ )?EVENTS DROPPED\]\n",
                    r"lost \2 \3\n\1",
                    theirs,
                    flags=re.M)
    ours = re.sub(r"^.* --- (?:1 or more|(\d+)) events? of CPU (\d+) lost here ---$",
                  r"lost \2 \1",
                  flyrec("report", path).stdout,
                  flags=re.M)
    for pair in itertools.zip_longest(squeezed(ours), squeezed(theirs)):
        assert pair[0] == pair[1], pair
    assert ours
    return squeezed(ours)
