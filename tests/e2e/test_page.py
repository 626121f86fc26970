"""The exported page, in Chromium. Screenshots are left in the build folder."""
import json
import re
import shlex
from pathlib import Path

import pytest

from applications import PYTHON
from browser import CTRL, Browser
from exports import (ODD_FILE, ODD_FUNCTION, ODD_KERNELS, ODD_MESSAGES, as_exported,
                     assert_all_formats_agree, column, export, line_of, odd_program, query,
                     record_odd_text)
from kernels import COUNTING, POINTED, WITH_HEADER, kernel
from support import BUILD, FLYREC, PIPELINE, SOURCE, flyrec, launches, program, record, run, stat


@pytest.fixture(scope="module")
def chromium():
    browser = Browser()
    yield browser
    browser.close()


@pytest.fixture
def page(chromium):
    yield chromium
    assert chromium.complaints == []
    assert len([url for url in chromium.requests if not url.startswith("data:")]) == 1


def tiles(page):
    return dict(page.evaluate("""[...document.querySelectorAll(".tile")].map(
        tile => [tile.children[0].innerText, tile.children[1].innerText])"""))


def view(page):
    return page.evaluate("[timeline.view.from, timeline.span()]")


def place_of_selection(page):
    box = page.box("#canvas")
    x, y = page.evaluate("""(({items, painter, layout, view: {selected: i}}) => [
        painter.xOf((items.start[i] + items.end(i)) / 2),
        layout.topOf(items, i) - painter.scroll + 10])(timeline)""")
    return box["x"] + x, box["y"] + y


def pixels(page):
    return page.evaluate("timeline.canvas.toDataURL()")


def test_a_real_program(page):
    record("clblast_test_xaxpy")
    assert_all_formats_agree()
    page.open(export("page.html"))
    page.screenshot(BUILD / "page-light.png")
    assert tiles(page).items() >= {"Launches": "144", "Unfinished": "0", "Lost events": "0"}.items()
    counts = launches()
    assert all(f"{name}\t{count}\t" in page.text("#totals") for name, count in counts.items())
    busy = until = 0
    for work in query("SELECT start_ns, end_ns FROM launches UNION ALL"
                      " SELECT start_ns, end_ns FROM transfers ORDER BY 1"):
        busy += max(until, work["end_ns"]) - max(until, work["start_ns"])
        until = max(until, work["end_ns"])
    assert page.evaluate("timeline.overview.groups[0].busy_ns") == busy

    box, whole, picture = page.box("#canvas"), view(page), pixels(page)
    middle = box["x"] + box["width"] / 2, box["y"] + 60
    page.mouse("mouseWheel", *middle, deltaX=0, deltaY=-120, modifiers=CTRL)
    page.settle()
    zoomed = view(page)
    assert zoomed[1] < whole[1] and pixels(page) != picture
    page.drag(*middle, -50)
    assert view(page)[0] > zoomed[0] and view(page)[1] == pytest.approx(zoomed[1])
    page.click("#fit")
    assert view(page) == whole

    assert page.search("XAXPYFASTEST") != "0 matches"
    assert page.search("no such thing (") == "0 matches"
    assert page.search('"XaxpyFastest"') == f"{counts['XaxpyFastest']} matches"
    page.press("Enter", "Enter")
    assert page.text("#matches") == f"2 of {counts['XaxpyFastest']}"
    place = place_of_selection(page)
    page.press("Escape", "Escape")
    assert "Select a launch" in page.text("#details")
    page.drag(*place, 0)
    assert page.text("#details h2").startswith("2@XaxpyFastest<")
    assert re.search(r"arg_alpha\s+\S", page.text("#details"))
    assert int(page.evaluate("timeline.canvas.dataset.arrows")) > 0

    picture = pixels(page)
    page.click("#theme")
    assert pixels(page) != picture
    page.screenshot(BUILD / "page-dark.png")


def test_a_name_has_one_row_and_its_launches_their_variants(page):
    record(program("refused"), "namesakes")
    page.open(export("page.html"))
    assert "k\t4\t" in page.text("#totals")
    assert page.search("variant") == "2 matches"


def test_findings_values_and_the_keyboard(page):
    record("--values", PIPELINE, "leak")
    page.open(export("page.html"), "dark")
    assert page.evaluate("getComputedStyle(document.documentElement).colorScheme") == "dark"
    assert tiles(page)["Leaks"] == str(len(
        json.loads(flyrec("leaks", "--json", status=1).stdout)["leaks"]))
    assert "from clCreateBuffer at process (pipeline.c:" in page.text("#findings")
    page.press("Tab", "Tab", "Enter")
    assert "buffer #0 was used after its release" in page.text("#details")
    page.press("0")
    whole = view(page)
    page.press("w", "w", "a")
    assert view(page)[1] < whole[1] / 2
    assert page.search("0.33333334, 1") == "2 matches"
    page.press("Enter", "Escape")
    assert re.search(r"1@blur.*AFTER THE LAUNCH\s+float \*out\s+buffer #1 0.33333334, 1, 2",
                     page.text("#details"), re.S)
    assert re.search(r"CALLED FROM\s+#0\s+\w+ \(pipeline.c:\d+\)", page.text("#details"))
    for key, heading in [("ArrowRight", "1@scale"), ("Enter", "clEnqueueNDRangeKernel"),
                         ("ArrowLeft", "clSetKernelArg"), ("ArrowDown ArrowDown", "device memory")]:
        page.press(*key.split())
        assert page.text("#details h2").startswith(heading)


def test_device_events_are_under_their_launch(page):
    kernel(COUNTING)
    record(POINTED, "plain", env={**WITH_HEADER, "ITEMS": "2"})
    page.open(export("page.html"))
    page.click("#totals .name")
    assert "DEVICE EVENTS (3)" in page.text("#details") and "[1] item 1" in page.text("#details")


def test_text_stays_text_and_what_is_unfinished_is_found(page):
    record_odd_text()
    page.open(export("page.html"))
    assert tiles(page).items() >= {"Unfinished": "3", "Device busy": "unknown"}.items()
    assert page.evaluate("document.querySelectorAll('img').length") == 0
    assert set(map(as_exported, ODD_KERNELS)) <= set(page.evaluate(
        "[...document.querySelectorAll('#findings .name')].map(name => name.textContent)"))
    for message in map(as_exported, ODD_MESSAGES):
        assert page.search(message.split("\n")[-1]) == "1 match"
        page.press("Enter")
        assert message in page.text("#details")


def test_a_kernels_trace_and_an_empty_selection(page):
    trace = SOURCE / "tests/stored/kernel-7.dat"
    page.open(export("page.html", trace))
    assert tiles(page)["Lost events"] == f"{stat(trace)['lost']:,}"
    assert page.evaluate("timeline.layout.shown[0].name") == "CPU 0"
    assert not page.complaints
    page.open(export("empty.html", "--to", "0.1", trace))
    page.click("#canvas")
    page.press("ArrowRight", "ArrowDown", "Enter", "f", "w")
    assert "nothing to show" in page.text("#notices")


def test_too_large_a_trace_is_summarised(page):
    record(BUILD / "bench/points", "stream", 2100000)
    kept, rest = map(int, re.search(r"room for (\d+) items, and summarises the (\d+)",
                                    flyrec("export", "-o", "page.html").stderr).groups())
    assert kept <= 2000000 and kept + rest == 2100000
    page.open("page.html")
    assert f"first {kept:,} items" in page.text("#notices")
    assert page.evaluate("""timeline.layout.lanes.flatMap(lane => lane.buckets || [])
        .reduce((sum, count) => sum + count)""") == rest
    page.evaluate("timeline.show(timeline.layout.last - 1e5, 1e5)")
    words = shlex.split(page.text("#offer code"))
    run(FLYREC, *words[1:])
    page.open(Path(words[3]))
    assert page.text("#notices") == ""
    assert page.evaluate("timeline.items.count") == column(
        "SELECT count(*) FROM events", export("out.sqlite", *words[4:]))[0] > 0


def test_a_launch_is_found_by_its_site_and_lists_its_frames(page):
    def frames(selector):
        return page.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => e.innerText)")

    record(PYTHON, odd_program())
    site = as_exported(f"{ODD_FUNCTION} ({ODD_FILE}:{line_of('kernel(queue')})".encode())
    callers = [f"main ({ODD_FILE}:{line_of('step(queue)  #')})",
               f"<module> ({ODD_FILE}:{line_of('main()  #')})"]
    for options in [], ["--stacks"]:
        page.open(export("page.html", "-e", "kernel", *options))
        assert page.search(site.upper()) == "6 matches"  # the calls, and their launches
        page.press("Enter", "Enter")
        while not page.text("#details h2").startswith("1@twice<"):
            page.press("Enter")
        assert frames("b.frame") == [site] and frames(".frame")[-3:] == [site, *callers]
        assert (len(frames(".frame")) > 3) == bool(options)
        assert page.search(callers[0]).endswith(" of 6")
    page.screenshot(BUILD / "page-frames.png")
