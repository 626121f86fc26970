"""The installed tree and the package, used from outside the checkout."""
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from support import BUILD, SAXPY, SOURCE, flyrec, headings, record, run

COMMANDS = re.findall(r"^  ([a-z]+)  ", flyrec("--help").stdout, re.M)
OUTSIDE = """
#include <flyrec/flyrec.h>
#include <flyrec/tracedat.h>
int main(void)
{
    flyrec_log(flyrec_channel_open("outside", NULL), 1, "the answer is %d", 42);
    return !flyrec_dat_error();
}
"""


@pytest.fixture(scope="module", params=["moved", "package"])
def prefix(request):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        if request.param == "moved":
            run("cmake", "--install", BUILD, "--prefix", folder / "first")
            yield (folder / "first").rename(folder / "moved")
        else:
            packing = run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
            assert "Warning" not in packing.stderr
            run("dpkg-deb", "--raw-extract", *folder.glob("*.deb"), folder / "root")
            yield folder / "root/usr"


def test_an_ordinary_user_traces_a_real_program(prefix):
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (not os.geteuid())
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o777)
        shutil.copy(SAXPY, home)
        words = [*as_nobody, "env", f"XDG_CACHE_HOME={home}", f"FLYREC_DIR={home}/arenas",
                 prefix / "bin/flyrec"]
        assert len(headings(run(*words, "./saxpy", cwd=home).stderr)) == 3
        run(*words, "record", "clpeak", "--kernel-latency", cwd=home)
        assert "global_bandwidth" in run(*words, "stat", cwd=home).stdout


def test_replay_and_doctor_find_their_runner(prefix):
    run(prefix / "bin/flyrec", "capture", "-o", "cases", SAXPY)
    assert "3 passed" in run(prefix / "bin/flyrec", "replay", "cases").stdout
    assert "this machine has 0: " in run(prefix / "bin/flyrec", "doctor").stdout


def test_the_plugin_is_installed_and_found(prefix):
    if not (BUILD / "lib/libflyrec-oclgrind.so").exists():
        pytest.skip("the plug-in was not built")
    run(prefix / "bin/flyrec", "capture", "-o", "cases", "--kernel", "scale", "--launch", 3,
        BUILD / "examples/pipeline", "nan")
    assert "0 / 0" in run(prefix / "bin/flyrec", "replay", "--sanitize", "cases", status=1).stdout


def test_python_gets_the_module_and_writes_nothing_beside_it(prefix):
    Path("torch.py").write_text("__version__ = '0.1'\n")
    result = run(prefix / "bin/flyrec", "record", "--nan", "/usr/bin/python3", "-c", "import torch")
    assert "PyTorch 0.1 is not a version that flyrec knows" in result.stderr
    assert not list(prefix.rglob("*.pyc"))


def test_nothing_points_back_to_the_checkout(prefix):
    for path in [prefix / "bin/flyrec", prefix / "lib/flyrec-runner", *prefix.glob("lib/*.so")]:
        assert not re.search(r"R(UN)?PATH", run("readelf", "-d", path).stdout)
    for path in [*prefix.glob("lib/cmake/*/*"), *prefix.glob("lib/pkgconfig/*")]:
        assert str(SOURCE) not in path.read_text() and "/first" not in path.read_text()
    assert os.access(prefix / "share/flyrec/probes/table", os.X_OK)
    assert (prefix / "include/flyrec/device.h").exists()


def test_the_links_of_the_manual_lead_to_files(prefix):
    links = [page.parent / target for page in (prefix / "share/doc/flyrec").rglob("*.md")
             for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert len(links) > 100 and [link for link in links if not link.exists()] == []


@pytest.mark.parametrize("way", ["pkg-config", "cmake"])
def test_an_outside_project(prefix, way):
    Path("app.c").write_text(OUTSIDE)
    if way == "cmake":
        Path("CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.18)\nproject(app C)\n"
            "find_package(flyrec 0.1 REQUIRED)\nadd_executable(app app.c)\n"
            "target_link_libraries(app flyrec::flyrec flyrec::tracedat)\n")
        run("cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", ".")
    else:
        flags = run("pkg-config", "--cflags", "--libs", "flyrec", "flyrec-tracedat",
                    env={"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}).stdout.split()
        run("cc", "app.c", "-o", "app", *flags, f"-Wl,-rpath,{prefix}/lib")
    assert "the answer is 42" in run(prefix / "bin/flyrec", "./app").stderr


def test_the_package_depends_on_all_that_it_links(prefix):
    control = prefix.parent / "DEBIAN/control"
    needed = {name for path in [prefix / "bin/flyrec", *prefix.glob("lib/*.so")] for name in
              re.findall(r"NEEDED.*\[(lib(?!flyrec).*)\]", run("readelf", "-d", path).stdout)}
    owners = {run("dpkg", "-S", f"*-gnu/{name}").stdout.split(":")[0] for name in needed}
    assert "libzstd1" in owners and "libstdc++6" not in owners
    if control.exists():
        depends = re.search(r"^Depends: (.*)", control.read_text(), re.M)[1]
        assert {item.split()[0] for item in depends.split(",")} == owners
        assert re.findall(r"^(\S+) (\d+) flyrec", (control.parent / "shlibs").read_text(),
                          re.M) == [("libflyrec", "1"), ("libflyrec-tracedat", "1")]
        assert "ldconfig" in (control.parent / "postinst").read_text()


def test_sonames_and_versions_of_symbols():
    exported = set()
    for name in "libflyrec.so.1", "libflyrec-tracedat.so.1":
        library = BUILD / "lib" / name
        assert f"soname: [{name}]" in run("readelf", "-d", library).stdout
        exported |= set(run("nm", "-D", "--defined-only", "-j", library).stdout.split())
    assert {name for name in exported if name.startswith("fly")} == set(
        (SOURCE / "tests/stored/exported-names.txt").read_text().split())
    assert all(name.lower().startswith("flyrec_") for name in exported)


def test_each_command_has_a_manual_page_with_its_options():
    assert len(COMMANDS) >= 20
    for command in COMMANDS:
        page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou",
                   BUILD / f"share/man/man1/flyrec-{command}.1")
        options = re.findall(r"^  .{4}(--[\w-]+)", flyrec(command, "--help").stdout, re.M)
        assert page.stderr == "" and options and all(option in page.stdout for option in options)


def shown_page(prefix, name):
    page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man" / name)
    assert page.stderr == ""
    return page.stdout


@pytest.mark.parametrize("header, name", [
    ("flyrec.h", "libflyrec"), ("tracedat.h", "libflyrec-tracedat"), ("device.h", "flyrec-device"),
    ("command.h", "flyrec-command")])
def test_each_public_function_and_macro_leads_to_its_page(prefix, header, name):
    text = (SOURCE / "include/flyrec" / header).read_text()
    public = text.split("#define FLYREC_REGION_MAGIC")[0]
    names = set(re.findall(r"^\w[^(\n]*\b(flyrec_\w*[a-z])\(", public, re.M) +
                re.findall(r"^#define (\w*[A-Za-z])\(", public, re.M))
    page = shown_page(prefix, f"man3/{name}.3")
    heading, description = page.split("\nDESCRIPTION\n")
    assert len(names) >= 4 and set(re.findall(r"\b(?:flyrec|FLYREC)_\w+", heading)) == names
    assert not re.search(r"\b(flyrec|FLYREC)_\w+_\b", page)
    for function in names:
        assert f"{function}(" in description
        assert (prefix / f"share/man/man3/{function}.3").resolve().name == f"{name}.3"
    words = re.findall(r"\w+", description)
    for contract in re.findall(r"^/\*(.*?)\*/", public.split("/* Internals")[0], re.M | re.S):
        if "The region that" not in contract:
            assert " ".join(re.findall(r"\w+", contract)) in " ".join(words)


def test_each_exported_function_has_a_page(prefix):
    exported = (SOURCE / "tests/stored/exported-names.txt").read_text()
    names = re.findall(r"^(\w+[a-z])@", exported, re.M)
    assert len(names) > 20
    assert [name for name in names if not (prefix / f"share/man/man3/{name}.3").exists()] == []


def test_the_configurations_page_has_each_key_and_a_sound_example(prefix):
    page = shown_page(prefix, "man5/flyrec-config.5")
    Path("config.json").write_text(re.search(r"\nEXAMPLES\n(.*)\nSEE ALSO", page, re.S)[1])
    record("--config-file", "config.json", SAXPY)
    source = (SOURCE / "src/tool/run/config.c").read_text()
    table = re.search(r"#define THREAD.*?\n};", source, re.S)
    keys = set(re.findall(r'"(\w+)"', table[0]))
    assert len(keys) >= 11 and set(re.findall(r"^ +(\w+_\w+)$", page, re.M)) == keys


def test_completion_in_zsh(prefix):
    Path("some.dat").touch()
    folder, = prefix.glob("share/zsh/*")
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; bindkey -e"
        for typed in 'flyrec snapsh\t' 'flyrec record --on-f\tov\t' 'flyrec stat so\t'; do
            zpty -w shell "$(printf "$typed\\001echo >>lines ")"
        done
        zpty -w shell exit
        while zpty -r shell line; do print -r -- $line; done"""
    run("zsh", "-fc", script, "zsh", folder,
        env={"PATH": f"{prefix}/bin:{os.environ['PATH']}", "TERM": "vt100"})
    assert Path("lines").read_text().splitlines() == [
        "flyrec snapshot", "flyrec record --on-full overwrite", "flyrec stat some.dat"]
