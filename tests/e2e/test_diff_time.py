"""flyrec diff --time, on traces whose times are chosen. ./dev bench times measures real runs."""
import json
import random
from pathlib import Path

import pytest

from browser import Browser
from scripted import MAIN, MS, US, Script
from support import BUILD, flyrec


def write(path, steps=30, kernels=6, seed=0, slower=None, machine=1, noise=0.01, moved=0,
          launches=None, reads=1, read_bytes=4096, builds=1, build_ms=100, host_us=100, waits=False,
          name="k{}", stall=0, pause_ms=0, end_ms=0, code=0, scalar=0, **options):
    """`machine` may be a function of the step. It slows the kernels alone."""
    chance, script = random.Random(f"{path}{seed}"), Script(**options)

    def vary(ns):
        return int(ns * chance.lognormvariate(0, noise) + 4 * MS * (chance.random() < stall))

    def line(function, number):
        return f"{function}:{number + moved}"

    for _ in range(builds):
        script.build(line("main", 5), vary(build_ms * MS))
    for step in range(steps):
        speed = machine(step) if callable(machine) else machine
        for index in range(kernels):
            for _ in range((launches or {}).get(index, 1)):
                ns = (200 + 50 * index) * US * speed * (slower or {}).get(index, 1)
                script.launch(name.format(index), line("step", 10 + index), call_ns=vary(5 * US),
                              ns=vary(ns), code=code, scalar=scalar)
                if waits:
                    script.finish(line("step", 29), extra=100 * US)
        script.read(line("step", 30), vary(20 * US), size=64, call_ns=10 * US)
        for _ in range(reads):
            script.read(line("report", 40), vary(read_bytes * 10), size=read_bytes, call_ns=10 * US)
        script.host(vary(host_us * US) + pause_ms * MS * (step == 7))
    script.host(end_ms * MS)
    return script.save(path)


def diff(old, new, *words, status):
    return json.loads(flyrec("diff", "--time", "--json", *words, old, new, status=status).stdout)


def changes(answer, side="slower"):
    return [(change["name"], change["cause"], change["site"]) for change in answer[side]]


def several(name, count, **how):
    return ",".join(write(f"{name}{run}.dat", **{
        key: value[run] if isinstance(value, list) else value for key, value in how.items()
    }) for run in range(count))


def test_a_slower_kernel_is_named_with_its_line_in_the_new_version():
    write("old.dat", noise=0)
    write("new.dat", noise=0, slower={2: 1.3, 4: 0.5}, moved=7)
    assert flyrec("diff", "--time", "old.dat", "new.dat", status=1).stdout.startswith("""\
found: k2 at step (app.py:19) takes 2.7 ms more (+30%); 1 faster

slower  cause      old      new  change  how
k2      kernel  9.0 ms  11.7 ms    +30%  300.0 us -> 390.0 us each, 30 times
    at step (app.py:19)

faster  cause       old     new  change  how
k4      kernel  12.0 ms  6.0 ms    -50%  400.0 us -> 200.0 us each, 30 times
    at step (app.py:21)

old: wall """)
    answer = diff("old.dat", "new.dat", status=1)
    assert [(change["old_ns"], change["new_ns"]) for change in answer["slower"]] == [
        (9 * MS, 11700 * US)]
    stat = json.loads(flyrec("stat", "--json", "new.dat").stdout)
    assert all(answer["new"][key] == stat[key] for key in ("wall_ns", "busy_ns", "idle_ns"))
    assert changes(diff("old.dat", "new.dat", "--threshold", "40%", status=0)) == []
    assert changes(diff("old.dat", "new.dat", "--kernel", "!k2", status=0), "faster") == [
        ("k4", "kernel", "step (app.py:21)")]


@pytest.mark.parametrize("change, expected", [
    ({"launches": {1: 3}}, ("k1", "launches", "step (app.py:14)")),
    ({"kernels": 7}, ("k6", "launches", "step (app.py:19)")),
    ({"reads": 5}, ("read", "transfers", "report (app.py:43)")),
    ({"read_bytes": 65536}, ("read", "transfers", "report (app.py:43)")),
    ({"builds": 3}, ("clBuildProgram", "build", "main (app.py:8)")),
    ({"build_ms": 900}, ("clBuildProgram", "build", "main (app.py:8)")),
    ({"host_us": 2000},
     ("from report (app.py:43) to step (app.py:13)", "host", "step (app.py:13)")),
    ({"pause_ms": 300},
     ("from report (app.py:43) to step (app.py:13)", "host", "step (app.py:13)")),
    ({"end_ms": 700}, ("after report (app.py:43)", "host", "report (app.py:43)")),
    ({"waits": True}, ("clFinish", "host", "step (app.py:32)")),
])
def test_each_cause_is_told_from_the_others(change, expected):
    write("old.dat")
    write("new.dat", moved=3, **change)
    assert changes(diff("old.dat", "new.dat", status=1)) == [expected]
    back = diff("new.dat", "old.dat", status=0)
    assert (changes(back), [each[1] for each in changes(back, "faster")]) == ([], [expected[1]])


def test_noise_gives_no_alarm_and_hides_no_planted_slowdown():
    """The machine stalls often, and changes between two speeds whenever it likes."""
    def run(path, seed, **how):
        chance = random.Random(f"{path}{seed}")
        start, end = sorted(chance.randrange(-20, 60) for _ in range(2))
        return write(path, steps=40, seed=seed, noise=0.04, stall=0.05,
                     machine=lambda step: 1.9 if start <= step < end else 1, **how)

    for seed in range(8):
        run("old.dat", seed)
        assert changes(diff("old.dat", run("same.dat", seed), status=0)) == []
        answer = diff("old.dat", run("new.dat", seed, slower={seed % 6: 1.3}), status=1)
        assert [each[:2] for each in changes(answer)] == [(f"k{seed % 6}", "kernel")]


def test_a_slower_machine_is_no_slowdown_until_several_runs_agree():
    write("old.dat")
    answer = diff("old.dat", write("new.dat", machine=1.5), status=0)
    assert answer["machine"] == pytest.approx(1.5, 0.01)
    assert "all kernels take about 1.5" in answer["remarks"][0]
    assert "if the machine was 1.5" in flyrec("diff", "--time", "old.dat",
                                              "new.dat").stdout.splitlines()[0]
    assert [each[0] for each in changes(
        diff("old.dat", write("new.dat", machine=1.5, slower={3: 1.3}), status=1))] == ["k3"]
    assert len(diff("old.dat", write("new.dat", machine=4), status=1)["slower"]) == 6
    assert len(diff(several("a", 3), several("b", 3, machine=1.5), status=1)["slower"]) == 6
    diff(several("a", 3, machine=[1, 1.5, 1]), several("b", 3, machine=[1.5, 1, 1.5]), status=0)


def test_a_kernel_that_stays_as_it_was_is_not_slower_because_the_others_gained():
    write("old.dat")
    write("new.dat", slower=dict.fromkeys(range(5), 0.3))
    answer = diff("old.dat", "new.dat", status=0)
    assert (changes(answer), len(answer["faster"])) == ([], 5)


def test_several_runs_tighten_it():
    how = {"kernels": 1, "steps": 2, "host_us": 0}
    old, new = several("a", 5, slower={0: 500}, **how), several("b", 5, slower={0: 750}, **how)
    assert flyrec("diff", "--time", "a0.dat", "b0.dat",
                  status=2).stdout.startswith("unknown: k0 seems")
    diff("a0.dat", "a1.dat", status=0)
    write("edited.dat", slower={0: 750}, code=1, **how)
    assert flyrec("diff", "--time", "a0.dat", "edited.dat",
                  status=2).stdout.startswith("unknown: k0 seems")
    assert changes(diff(old, new, status=1)) == [("k0", "kernel", "step (app.py:10)")]


def test_one_disturbed_run_of_several_changes_nothing():
    diff(several("a", 3), several("b", 3, slower=[None, {1: 3}, None]), status=0)


@pytest.mark.parametrize("kernels", [1, 2, 6])
@pytest.mark.parametrize("change", [{"code": 1}, {"scalar": 1}])
def test_other_work_that_slows_every_kernel_is_not_put_down_to_the_machine(kernels, change):
    write("old.dat", kernels=kernels)
    answer = diff("old.dat", write("new.dat", kernels=kernels, machine=1.5, **change), status=1)
    assert [each[1] for each in changes(answer)] == ["kernel"] * kernels
    diff("old.dat", write("new.dat", kernels=kernels, **change), status=0)


def test_the_few_launches_that_were_not_interrupted_are_enough():
    def run(path, factor, scalar):
        chance, script = random.Random(path), Script()
        for step in range(20):
            for index in range(4):
                delay = chance.uniform(2, 12) * MS * ((step + index + scalar) % 4 > 0)
                script.launch(f"k{index}", f"main:{index + 1}", scalar=scalar,
                              ns=2 * MS * (factor if index == 1 else 1) + delay)
        script.finish("main:9")
        return script.save(path)

    run("old.dat", 1, 0)
    assert changes(diff("old.dat", run("same.dat", 1, 1), status=0)) == []
    assert changes(diff("old.dat", run("new.dat", 1.3, 1), status=1)) == [
        ("k1", "kernel", "main (app.py:2)")]


def test_noise_that_could_hide_a_slowdown_gives_unknown():
    """Long kernels, which a busy machine interrupts in every launch."""
    def run(path, seed, load, factor=1):
        chance, script = random.Random(f"{path}{seed}"), Script()
        for _ in range(12):
            for index, ms in enumerate([2, 4, 8, 16, 28, 40]):
                ns = ms * MS * (factor if index == seed else 1) * chance.uniform(1, load)
                script.launch(f"k{index}", f"main:{index + 1}", ns=int(ns))
        script.finish("main:9")
        return script.save(path)

    for seed in range(6):
        busy = run("busy.dat", seed, 3)
        answer = diff(busy, run("new.dat", seed, 3, 1.3), status=None)
        assert answer["verdict"] == "unknown" or changes(answer)[0][0] == f"k{seed}"
        assert changes(diff(busy, run("same.dat", seed, 3), status=2)) == []
        diff(run("quiet.dat", seed, 1.08), run("same.dat", seed, 1.08), status=0)
    shown = flyrec("diff", "--time", busy, run("same.dat", 0, 3), status=2).stdout
    assert "vary too much to rule out 10%" in shown or "but that may be noise" in shown


def test_a_renamed_kernel_is_compared_with_what_it_was():
    write("old.dat")
    answer = diff("old.dat", write("new.dat", name="new{}", moved=2), status=0)
    assert answer["slower"] + answer["faster"] == []
    change, = diff("old.dat", write("new.dat", name="new{}", slower={2: 1.3}), status=1)["slower"]
    assert (change["name"], change["old_name"], change["cause"]) == ("new2", "k2", "kernel")


def test_fused_kernels_are_a_hint():
    write("old.dat", kernels=2)
    answer = diff("old.dat", write("new.dat", kernels=1, name="fused", slower={0: 2.2}), status=0)
    assert [change["hint"] for change in answer["slower"]] == [True]


def test_the_waits_for_more_launches_are_no_cause_of_their_own():
    write("old.dat", waits=True)
    answer = diff("old.dat", write("new.dat", waits=True, launches={0: 4}), status=1)
    assert changes(answer) == [("k0", "launches", "step (app.py:10)")]


@pytest.mark.parametrize("category, names, count, status", [
    ("kernel", 1, 1, 1), ("kernel", 5, 30, 1), ("cpu_op", 1, 30, 1), ("cpu_op", 5, 30, 2)])
def test_imported_profiles_that_are_slower_throughout(category, names, count, status):
    for path, duration in ("old", 100), ("new", 150):
        Path(path).write_text(json.dumps([
            {"ph": "X", "cat": category, "name": f"op{i % names}", "pid": 0, "tid": 7,
             "ts": 200 * i, "dur": duration} for i in range(names * count)]))
        flyrec("import", path, "-o", f"{path}.dat")
    assert len(diff("old.dat", "new.dat", status=status)["slower"]) == names * (status == 1)
    diff("new.dat", "old.dat", status=0)


def test_long_launches_count_though_short_ones_outnumber_them():
    for path, factor in ("old.dat", 1), ("new.dat", 1.4):
        script = Script()
        for step in range(3000):
            is_large = step % 10 == 0
            script.launch("add", "main:3", MS * factor if is_large else 5 * US,
                          items=1 << 20 if is_large else 64)
        script.finish("main:4")
        script.save(path)
    change, = diff("old.dat", "new.dat", status=1)["slower"]
    assert change["new_ns"] / change["old_ns"] == pytest.approx(1.38, abs=0.03)


def test_a_trace_that_may_hide_a_slowdown_gives_unknown():
    write("old.dat")
    answer = diff("old.dat", write("killed.dat", steps=10, signal=9), status=2)
    assert (answer["verdict"], answer["faster"]) == ("unknown", [])
    assert changes(diff("old.dat", write("killed.dat", signal=9, slower={0: 2}), status=1))
    for path in "lossy.dat", "untimed.dat":
        script = Script()
        for _ in range(50):
            script.launch("k0", "main:3", 200 * US, timed=path == "lossy.dat", call_ns=MS)
        script.lose(MAIN, 10 * MS, 20 * MS * (path == "lossy.dat"))
        assert diff(script.save(path), path, status=2)["doubted_file"] == path


def test_a_name_may_have_a_comma():
    write("lr=1,n=2.dat")
    write("b.dat")
    assert diff("lr=1,n=2.dat,b.dat", "lr=1,n=2.dat", status=0)["old"]["files"] == [
        "lr=1,n=2.dat", "b.dat"]


@pytest.mark.parametrize("words, message", [
    ("--time a.dat", "--time takes OLD and NEW"),
    ("--time a.dat a.dat,b.dat", "b.dat"),
    ("--time a.dat a.dat,", "an empty name"),
    ("--time a.dat .", "--time takes traces"),
    ("--time a.dat empty.dat", "empty.dat has no launch"),
    ("--time --kernel none a.dat a.dat", "no launch of either side was selected"),
    ("--time --threshold much a.dat a.dat", "not a percentage"),
    ("--time --threshold 0.1 a.dat a.dat", "write 10% or 0.1%"),
    ("--time --rtol 1 a.dat a.dat", "compares no values"),
    ("--time -o a.dat empty.dat empty.dat,a.dat", "a.dat is an input"),
    ("--threshold 5% a.dat a.dat", "go with --time"),
])
def test_bad_input_is_named(words, message):
    write("a.dat", steps=2)
    Script().save("empty.dat")
    assert message in flyrec("diff", *words.split(), status=2).stderr


def test_the_page_has_the_answer_and_keeps_names_as_text():
    name = "<img src=x onerror=alert({})>\"&amp;"
    write("<b>.dat", name=name)
    write("new.dat", name=name, slower={2: 1.3, 4: 0.5}, host_us=1000)
    shown = flyrec("diff", "--time", "-o", "page.html", "<b>.dat", "new.dat", status=1).stdout
    assert flyrec("diff", "--time", "-o", "-", "<b>.dat", "new.dat",
                  status=1).stdout == Path("page.html").read_text()
    browser = Browser()
    try:
        browser.open("page.html", width=800)
        browser.screenshot(BUILD / "page-diff-time.png")
        assert browser.text("#verdict") == shown.splitlines()[0]
        assert browser.text("#facts").startswith("old: <b>.dat")
        assert "step (app.py:12)" in browser.text("#slower")
        assert browser.evaluate("[...document.querySelectorAll('#faster .name')].map("
                                "name => name.title)") == [name.format(4)]
        assert browser.evaluate("document.querySelectorAll('#kernels svg').length") == 6
        assert browser.evaluate("document.documentElement.scrollWidth") <= 800
        browser.click("#theme")
        assert browser.evaluate("document.documentElement.dataset.theme") == "dark"
        assert (browser.complaints, browser.evaluate("document.images.length")) == ([], 0)
        assert len([url for url in browser.requests if not url.startswith("data:")]) == 1
    finally:
        browser.close()
