"""The playground's frame times in Chromium, while a long reply streams and while it is scrolled.

It needs `playwright`, and `chromium` on PATH.
"""

import shutil
import statistics
import sys

from playwright.sync_api import Page, sync_playwright

from benchmarks.figures import percentile, table
from benchmarks.models import SMALL
from benchmarks.serving import serving
from llamarunner._models import resolve_model

TOKENS = 4000
QUESTION = "Write a long guide to keeping bees, with headings, lists and some Python code."
# Without the penalty, a reply that may not end soon repeats one line for ever.
FLAGS = ("--ignore-eos", "--repeat-penalty", 1.1, "--seed", 1, "-n", TOKENS, "-c", 8192)
SCROLLED_FRAMES = 1200
# At 60 Hz, a frame that takes longer than this has missed its turn.
LATE_MS = 25

_RECORD = """([pixels, count]) => new Promise((resolve) => {
    const scroller = document.getElementById("scroller");
    const times = [];
    const frame = (time) => {
        times.push(time);
        const room = scroller.scrollHeight - scroller.clientHeight;
        if (scroller.scrollTop + pixels < 0 || scroller.scrollTop + pixels > room) pixels *= -1;
        if (pixels) scroller.scrollTop += pixels;
        const isOver = count ? times.length > count : document.getElementById("stop").hidden;
        if (isOver) resolve(times.slice(1).map((each, at) => each - times[at]));
        else requestAnimationFrame(frame);
    };
    requestAnimationFrame(frame);
})"""


def _row(page: Page, name: str, pixels: int = 0, frames: int = 0) -> list[str]:
    """Scrolls so many pixels a frame. Without `frames`, it watches until the reply ends."""
    times = page.evaluate(_RECORD, [pixels, frames])
    figures = (statistics.median(times), percentile(times, 99), max(times))
    late = sum(time > LATE_MS for time in times)
    return [name, *(f"{each:.1f}" for each in figures), f"{late:,} of {len(times):,}"]


def main(name: str = SMALL) -> None:
    # One thread, which leaves the browser a core on the smallest machines.
    with serving("-m", resolve_model(name), "-t", 1, *FLAGS) as port, sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_label("Message", exact=True).fill(QUESTION)
        page.get_by_role("button", name="Send").click()
        page.locator(".token").first.wait_for()
        rows = [_row(page, "While it streams")]
        page.locator("[aria-busy=true]").first.wait_for(state="detached")
        rows.append(_row(page, "Scrolling the rendered reply", 60, SCROLLED_FRAMES))
        page.get_by_role("button", name="Tokens").click()
        rows.append(_row(page, "Scrolling the list of tokens", 60, SCROLLED_FRAMES))
    print(table(["Frames", "Median, ms", "99th percentile, ms", "Longest, ms", "Late"], rows))
    print(f"\nThe browser was Chromium {browser.version}.")


if __name__ == "__main__":
    main(*sys.argv[1:])
