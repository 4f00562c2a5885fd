"""Plays Saucers in Chromium, and prints what the page downloads and what its frames cost.

    python benchmarks/browser.py --pyodide FOLDER [--seconds N] [--json]

A native client plays the same match, for comparison. Leave the machine otherwise idle.
"""

import argparse
import json
import os
import shutil
import statistics
import sys
import time
from typing import Any

from playwright.sync_api import Browser, sync_playwright

import tickwire as tw
from tickwire.demos.saucers.game import Saucers
from tickwire.tools.cli.web import own_page
from tickwire.web import Bundle, site

MATCHES = {"usual": {"bots": 2, "wave": 2}, "crowded": {"bots": 13, "wave": 7}}
FRAME_MS = 1000 / 60
WARM_UP = 8

INSTRUMENT = """async () => {
  const { client } = await import("./main.js");
  const times = (window.times = { update: [], frame: [], entities: [] });
  const timed = (list, work) => (...args) => {
    const began = performance.now();
    work(...args);
    list.push(performance.now() - began);
  };
  const update = timed(times.update, client.update.bind(client));
  client.update = (controls) => {
    const turn = performance.now() / 700;
    update({ ...controls, dx: Math.cos(turn), dy: Math.sin(turn), aim: -turn, fire: true });
    times.entities.push(client.view.all().length);
  };
  const ask = requestAnimationFrame;
  window.requestAnimationFrame = (frame) => ask(timed(times.frame, frame));
}"""


def play(client: tw.Client[Saucers], seconds: float) -> list[float]:
    times, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end:
        controls = client.game.autopilot(client.player) if client.player else None
        began = time.perf_counter()
        client.update(controls)
        times.append(1000 * (time.perf_counter() - began))
        time.sleep(max(FRAME_MS - times[-1], 0) / 1000)
    return times


def measure(browser: Browser, web: tw.Web, game: Saucers, seconds: float) -> dict[str, Any]:
    downloads: dict[str, int] = {}
    with tw.Server(game, 0, web=web).start() as server, browser.new_context() as context:
        page, names = context.new_page(), {}
        tools = context.new_cdp_session(page)
        tools.send("Network.enable")

        def finished(event: dict[str, Any]) -> None:
            name = names[event["requestId"]].rpartition("/")[2] or "index.html"
            downloads[name] = downloads.get(name, 0) + event["encodedDataLength"]

        tools.on(
            "Network.requestWillBeSent",
            lambda e: names.update({e["requestId"]: e["request"]["url"]}),
        )
        tools.on("Network.loadingFinished", finished)
        began = time.perf_counter()
        page.goto(server.url)
        page.wait_for_selector("#scores tr")
        start = time.perf_counter() - began
        page.evaluate(INSTRUMENT)
        with tw.connect(Saucers, server.invite) as native:
            play(native, WARM_UP)
            page.evaluate("Object.values(times).forEach((list) => (list.length = 0))")
            native_times = play(native, seconds)
            times = page.evaluate("times")
    update, frame = (statistics.quantiles(times[name], n=20) for name in ("update", "frame"))
    return {
        "entities": round(statistics.fmean(times["entities"])),
        "frames_a_second": round(len(times["frame"]) / seconds),
        "update_ms": [round(update[9], 1), round(update[18], 1)],
        "update_share_of_frame": round(update[9] / FRAME_MS, 2),
        "update_times_native": round(update[9] / statistics.median(native_times), 1),
        "frame_ms": [round(frame[9], 1), round(frame[18], 1)],
        "start_seconds": round(start, 1),
        "download_bytes": {"all": sum(downloads.values()), **downloads},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=(__doc__ or "").splitlines()[0])
    parser.add_argument("--pyodide", default=os.environ.get("TICKWIRE_PYODIDE"))
    parser.add_argument("--seconds", type=float, default=20, help="of each match")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not (options.pyodide and (chromium := shutil.which("chromium"))):
        sys.exit("error: this needs chromium on the PATH, and --pyodide")
    web = tw.Web(files=site(Bundle(Saucers), page=own_page(Saucers), pyodide=options.pyodide))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        results = {
            name: measure(browser, web, Saucers(**fields), options.seconds)
            for name, fields in MATCHES.items()
        }
    if options.json:
        print(json.dumps(results, indent=2))
        return
    print("Times are the median, and the 95th percentile.")
    for name, result in results.items():
        print(name, *(f"  {key}: {value}" for key, value in result.items()), sep="\n")


if __name__ == "__main__":
    main()
