"""What the README and the manual say is run, and compared with the tree. Pages whose examples need
more than this have tests beside their subjects."""
import json
import re
import signal
from pathlib import Path

import pytest

from support import BUILD, FLYREC, SAXPY, SOURCE, flyrec, run

PAGES = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]
COMMANDS = re.findall(r"^  ([a-z]+)  ", flyrec("--help").stdout, re.M)
# These need a GPU, a kernel, a display, root, a cluster, a checkout or a certain process. The
# commands with PyTorch take long, and test_tensors.py has them; test_explain.py has frames.py.
ELSEWHERE = re.compile(r"\./dev |kernelshark|trace-cmd record|both\.dat|bpftrace|4242|31337|vmcore|"
                       r"firmware|-n 512|\./table|dma|tail -4|flyrec list|--sync|"
                       r"FLYREC_RECORD=0|share/flyrec|cmake --install|apt install|pkg-config|"
                       r"torch_|aten\.|frames\.py|git bisect|"
                       r"nsys |4711_|trace\.json\.gz|torch\.dat")


def blocks(page, language=r"\w*"):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [text for name, text in fenced if re.fullmatch(language, name)]


def commands_of(page):
    """In their order: each line of a shell block, and each prompt of a transcript."""
    for block in blocks(page):
        if block not in blocks(page, "sh"):
            yield from re.findall(r"^\$ (.*)", block, re.M)
        elif "$PID" not in block:
            yield from filter(None, block.splitlines())


@pytest.mark.parametrize("page", [page for page in PAGES if any(
    not ELSEWHERE.search(line.partition("  # ")[0]) for line in commands_of(page))
    and page.name != "host-trace-points.md"],
    ids=lambda page: page.name)
def test_the_commands_run(page):
    for name, target in {"build": BUILD, "examples": SOURCE / "examples", "app": SAXPY,
                         "include": SOURCE / "include", "service": SAXPY, "train": SAXPY,
                         **{path.name: path for path in BUILD.glob("examples/*")}}.items():
        Path(name).symlink_to(target)
    Path("trace.dat").symlink_to(SOURCE / "tests/stored/kernel-7.dat")
    Path("train.py").write_text("import subprocess; subprocess.run('./app')")
    Path("jobs.csv").write_text("Job,Began (ms),Took\nbuild,1,2\n")
    Path("faster.cl").write_text(
        "kernel void blur(global const float *in, global float *out, int n) {}")
    flyrec("record", "./app")
    for name in "run.dat", "old.dat", "new.dat", "flyrec.rank0.dat":
        Path(name).write_bytes(Path("flyrec.dat").read_bytes())
    for line in commands_of(page):
        if ELSEWHERE.search(line.partition("  # ")[0]):
            continue
        script = f"PATH={FLYREC.parent}:/usr/bin:$PATH; {line}"
        result = run("bash", "-c", script, status=None, env={
            "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            "OMPI_MCA_rmaps_base_oversubscribe": "1"})
        has_finding = re.search("flyrec (check|diff|explain|leaks|nan|replay)|repro", line)
        assert result.returncode in (0, 1 if has_finding else 0) or (
            re.search("crash|--hang", line) and result.returncode not in (2, 125, 126, 127)), (
            line, result.stderr)


def test_every_option_that_is_shown_exists():
    shown = {(words[0] if words[0] in COMMANDS else "trace", word.split("=")[0])
             for page in PAGES
             for line in re.findall(r"(?:^|`|\$ )flyrec ([^`|;&#\n']+)", page.read_text(), re.M)
             if (words := line.split(" ./")[0].split()) and words[0] != "help"
             for word in words if re.fullmatch(r"--?[a-z][\w=-]*", word)}
    helps = {command: flyrec(command, "--help").stdout for command in COMMANDS}
    assert len(shown) > 40
    assert {(command, option) for command, option in shown
            if not re.search(rf" {option}\b", helps[command])} == set()


def test_every_json_key_is_described():
    def keys(value):
        if isinstance(value, list):
            return set().union(*map(keys, value))
        if not isinstance(value, dict):
            return set()
        named_by_the_run = "fields", "environment", "settings", "peak_counts"
        return set(value).union(*(keys(value[key]) for key in value if key not in named_by_the_run))

    flyrec("record", "--values", SAXPY)
    printed = {key for words in ("report", "stat --by site", "info", "info --check", "leaks",
                                 "leaks --at peak", "check", "merge -o merged.dat flyrec.dat")
               for line in flyrec(*words.split(), "--json").stdout.splitlines()
               for key in keys(json.loads(line))}
    quoted = re.findall(r"`([^`\n]+)`", "".join(page.read_text() for page in PAGES))
    assert len(printed) > 100 and printed - set(re.findall(r"\w+", " ".join(quoted))) == set()


def test_the_readmes_listing_is_real_output():
    def shape(text):
        text = re.sub(r"(\.\d{4})\d+", r"\1", text)  # the last digits of exp() are the runtime's
        return [re.sub(r"; [\d.]+ [um]s at ", "; TIME at ", line) for line in text.splitlines()]

    shown = shape(next(block for block in blocks(SOURCE / "README.md") if "softmax" in block))[1:]
    printed = flyrec("/usr/bin/python3", SOURCE / "examples/softmax.py").stderr
    assert len(shown) > 8 and set(shown) - set(shape(printed)) == {"..."}


def test_the_readmes_recipe_for_a_hang():
    readme = SOURCE / "README.md"
    Path("k.cl").write_text(next(block for block in blocks(readme) if "FLYREC_TRACE" in block))
    Path("app").write_text("""#!/usr/bin/python3
import os, numpy, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
kernel, = cl.Program(queue.context, open("k.cl").read()).build().all_kernels()
flags = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR,
                  hostbuf=numpy.int32([1, "ENDS" in os.environ]))
kernel(queue, [2], [1], flags).wait()
""")
    Path("app").chmod(0o755)
    # The second run must have its trace points too, though PyOpenCL has cached the program.
    flyrec("./app", env={"ENDS": "1"})
    words = re.search(r"`flyrec (--hang [^`]*)`", readme.read_text())[1].split()
    last = flyrec(*words, status=-signal.SIGTERM).stderr.partition("1@wait_for has not ended;")[2]
    assert "item 1: waiting for flag 1 (source:7)" in last


def test_links_lead_somewhere():
    def anchors(page):
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
                for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}

    links = [(page, name, anchor) for page in PAGES for name, anchor in
             re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text())]
    assert [(page.name, name, anchor) for page, name, anchor in links
            if not (target := page.parent / (name or page.name)).exists()
            or anchor and anchor not in anchors(target)] == []
    assert {f"docs/{page.name}" for page in SOURCE.glob("docs/*.md")} <= {
        name for page, name, _ in links if page.name == "README.md"}
