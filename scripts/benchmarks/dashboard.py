"""How the dashboard fares as the log grows: its first view and first replay step.

Run it as `python scripts/benchmarks/dashboard.py [--events N]`. It starts a Redis of its own.
"""

import argparse
import contextlib
import json
import shutil
import subprocess
from functools import partial
from urllib.request import ProxyHandler, build_opener

import rig
from explain import SMALL, fill
from playwright.sync_api import sync_playwright

STEPS = 20
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
# By the page's own clock, from the start of its navigation until all of it is painted.
PAINTED = """new Promise((resolve, reject) => {
  setTimeout(reject, 120000, "it was never painted");
  const look = () => [".bar", ".epic", "#ready a"].every((each) => document.querySelector(each))
    ? requestAnimationFrame(() => resolve(performance.now()))
    : requestAnimationFrame(look);
  look();
})"""
# From moving the slider to its middle until the lists of that moment are painted.
REPLAYED = """new Promise((resolve, reject) => {
  setTimeout(reject, 120000, "it was never painted");
  const [slider, moment] = ["slider", "moment"].map((id) => document.getElementById(id));
  const began = performance.now();
  slider.value = slider.max / 2;
  slider.dispatchEvent(new Event("input"));
  const look = () => /event ([\\d,]+) of (?!\\1$)/.test(moment.textContent)
    ? requestAnimationFrame(() => resolve(performance.now() - began))
    : requestAnimationFrame(look);
  look();
})"""


@contextlib.contextmanager
def dashboard(url, queue):
    """A new process each time, so that no view gains from an earlier one."""
    command = [rig.BIN / "warp", "web", "--port", 0, "--json"]
    with rig.running(command, env=rig.environment(url, queue), stdout=subprocess.PIPE) as process:
        site = json.loads(process.stdout.readline())["url"]
        fetch(site, "site")
        yield site


def fetch(site, path):
    with build_opener(ProxyHandler({})).open(f"{site}api/{path}") as response:
        return json.load(response)


def in_a_browser(browser, url, queue):
    with dashboard(url, queue) as site, browser.new_context() as context:
        page = context.new_page()
        page.goto(site, wait_until="commit")
        return {
            "first view, painted": page.evaluate(PAINTED),
            "first replay step, painted": page.evaluate(REPLAYED),
        }


def at_the_server(url, queue, events):
    with dashboard(url, queue) as site:
        return {
            "first view, the server's part": sum(
                timed(site, path) for path in ("overview", "board", "timeline")
            ),
            "first replay step, the server's part": timed(site, f"board?at={events - SMALL // 2}"),
        }


def timed(site, path):
    return 1000 * rig.seconds(partial(fetch, site, path))


def replaying(url, events):
    def slide(stops):
        return [timed(site, f"board?at={stop}") for stop in stops]

    recent = range(events - SMALL, events, SMALL // STEPS)
    old = range(events // 2, events // 2 + SMALL, SMALL // STEPS)
    with dashboard(url, "long") as site:
        rig.heading(f"at {events:,} events", "ms")
        rig.row("later steps, in the last thousand events", rig.spread(slide(recent), 0))
        rig.row("the first step to the middle of the log", rig.spread(slide([old[-1]]), 0))
        rig.row("steps back from there", rig.spread(slide(reversed(old)), 0))
        for since in ("12h", "1970-01-02"):
            took = timed(site, f"timeline?since={since}")
            rig.row(f"the timeline since {since}", f"{took:,.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000, help="size of the long log")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    with rig.durable_redis() as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        fill(url, "short", SMALL)
        fill(url, "long", options.events)
        in_a_browser(browser, url, "short")  # the browser's own first page is slow
        long, short = [], []
        for _ in range(options.rounds):
            for found, queue, events in [(long, "long", options.events), (short, "short", SMALL)]:
                found.append(in_a_browser(browser, url, queue) | at_the_server(url, queue, events))
        rig.heading("", f"ms at {options.events:,} events", f"at {SMALL:,}", "ratio")
        for name in long[0]:
            slow, quick = ([each[name] for each in found] for found in (long, short))
            rig.row(name, rig.spread(slow, 0), rig.spread(quick, 0), rig.ratios(slow, quick))
        replaying(url, options.events)


if __name__ == "__main__":
    main()
