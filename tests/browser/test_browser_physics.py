"""The car football example, with pymunk running in real Chromium."""

import chromium
import pytest
from paths import ROOT

import tickwire as tw
from tickwire.web import Bundle, site

has_wheels = all(any(chromium.PYODIDE.glob(f"{name}-*.whl")) for name in ("pymunk", "cffi"))
pytestmark = [
    pytest.mark.browser,
    chromium.needed,
    pytest.mark.skipif(not has_wheels, reason="needs pymunk and cffi in Pyodide's folder"),
]


def test_a_browser_predicts_a_goal_as_the_server_does(new_page, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from football import Football

    files = site(Bundle(Football), page=ROOT / "examples/football.html", pyodide=chromium.PYODIDE)
    with tw.Server(Football, 0, web=tw.Web(files=files)).start() as server:
        (page := new_page(viewport={"width": 960, "height": 620})).goto(server.url)
        page.wait_for_function("window.client?.stats.frames > 60")
        page.keyboard.down("ArrowUp")
        page.wait_for_function("client.view.all('Car')[0].vel.x > 50")
        before = page.evaluate("client.stats.corrections")
        page.wait_for_function("client.game.score[0] === 1")
        page.screenshot(path=tmp_path / "shot.png")
        # Without physics in the page, each of a hundred or so ticks would have been corrected.
        assert page.evaluate("client.stats.corrections") - before < 10
