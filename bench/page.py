"""page.py PAGE prints the figures of bench/export.c for an exported page, one a line."""
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/e2e"))
from browser import Browser  # noqa: E402

# A step to the side in each frame, at scales from half of the trace down to single calls.
PAN = """(async () => {
    const drawing = [], frames = [], paint = timeline.painter.paint.bind(timeline.painter);
    const nextFrame = () => new Promise(requestAnimationFrame);

    timeline.painter.paint = scroll => {
        const start = performance.now();

        paint(scroll);
        drawing.push(performance.now() - start);
    };
    byId("timeline").scrollIntoView();
    for (const factor of [0.5, 0.03, 0.03, 0.03]) {
        timeline.zoom(factor);
        for (let i = 0, last = await nextFrame(); i < 60; i++) {
            timeline.pan(0.005);

            const now = await nextFrame();

            frames.push(now - last);
            last = now;
        }
    }
    return {drawing, frames};
})()"""
SEARCH = """(start => (timeline.find("12345"), performance.now() - start))(performance.now())"""

browser = Browser()
try:
    opening = statistics.median(browser.open(sys.argv[1]) for _ in range(3))
    panning = browser.evaluate(PAN)
    print(opening, browser.evaluate(SEARCH), statistics.mean(panning["drawing"]),
          statistics.median(panning["frames"]), statistics.quantiles(panning["frames"], n=20)[-1],
          sep="\n")
finally:
    browser.close()
