"""Saucers' page in real Chromium, against a real server. Screenshots go to each test's tmp_path."""

import time

import chromium
import pytest
from brief_saucers import Brief
from proxy import Proxy
from support import own, play_until

import tickwire as tw
from tickwire.demos.chat import heard
from tickwire.demos.saucers.entities import Bullet, Controls, Ship
from tickwire.demos.saucers.game import Saucers
from tickwire.tools.cli.web import own_page
from tickwire.web import Bundle, site

pytestmark = [pytest.mark.browser, chromium.needed]

EXPOSE = """import("./main.js").then(({ client }) => {
  window.client = client;
  window.ship = (mine) => client.view.all("Ship").find((s) => (s.owner === client.player) === mine);
  return true;
})"""
MARKUP = "<img src=x onerror=a()>"


def serving(game=Saucers, web=(), **options):
    files = site(Bundle(game), page=own_page(game), pyodide=chromium.PYODIDE)
    return tw.Server(game(pause=999), 0, web=tw.Web(files=files, **dict(web)), **options).start()


def others(client, cls):
    return [each for each in client.view.all(cls) if each.owner is not client.player]


def test_a_browser_and_a_udp_player_see_each_other_move_shoot_and_chat(new_page, tmp_path):
    page = new_page()
    with serving() as server:
        page.goto(server.url)
        page.wait_for_function("document.querySelector('progress')?.value > 0")
        page.screenshot(path=tmp_path / "loading.png")
        page.evaluate(EXPOSE)
        native = tw.connect(Saucers, f"udp://127.0.0.1:{server.port}")
        play_until(lambda: native.connected and others(native, Ship), native)

        def until(script, controls):
            play_until(lambda: page.evaluate(script), native, controls=controls)

        page.keyboard.down("a")
        until("ship(false)?.x > 900", Controls(dx=1))
        play_until(lambda: others(native, Ship)[0].x < 400, native, controls=Controls())
        page.keyboard.up("a")

        page.mouse.move(1270, 10)
        page.mouse.down()
        play_until(lambda: others(native, Bullet), native)
        assert -1.5 < others(native, Bullet)[0].heading < 0
        until(
            "client.view.all('Bullet').some((b) => b.owner !== client.player)",
            Controls(aim=3, fire=True),
        )

        page.fill("#name", "<b>Red</b>")
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        page.keyboard.type(MARKUP)
        page.keyboard.press("Enter")
        play_until(lambda: ("<b>Red</b>", MARKUP) in heard(native), native)
        native.game.introduce("<i>Blue")
        native.game.say(MARKUP)
        until("chat.children.length === 4", None)
        page.screenshot(path=tmp_path / "saucers.png")
        assert f"<i>Blue: {MARKUP}" in page.inner_text("#chat")
        assert {"<b>Red</b>", "<i>Blue"} <= set(page.inner_text("#scores").split())
        assert page.locator("img, b, i").count() == 0

        page.reload(wait_until="commit")
        play_until(lambda: ("", "<b>Red</b> has left") in heard(native), native, limit=9)
        native.close()


def test_with_150_ms_added_the_ship_responds_by_the_next_tick_and_is_not_corrected(new_page):
    page = new_page(viewport={"width": 320, "height": 180})
    with serving() as server, Proxy(server.port, rtt=0.15) as proxy:
        page.goto(f"http://127.0.0.1:{proxy.port}/")
        page.evaluate(EXPOSE)
        page.evaluate("""() => {
          const update = client.update.bind(client);
          const predictedTick = () => client.python._core.timeline.predictor.tick;
          window.steer = () => ({});
          client.update = () => {
            const [tick, vy] = [predictedTick(), ship(true).vy];
            update(steer(performance.now() / 150));
            if (predictedTick() > tick) window.responded?.(ship(true).vy - vy);
          };
        }""")
        page.wait_for_function("client.stats.frames > 120")
        change = page.evaluate("""new Promise((resolve) => {
          steer = () => ({ dy: 1 });
          responded = resolve;
        })""")
        assert change > 0
        assert page.evaluate("client.stats.rtt") > 0.15

        # A busy machine can hold an input up, so one stretch of several must be clean.
        page.evaluate(
            "void (steer = (turn) => ({ dx: Math.cos(turn), dy: Math.sin(turn), aim: turn }))"
        )
        for _ in range(10):
            before = page.evaluate("client.stats")
            page.wait_for_function(f"client.stats.frames > {before['frames'] + 150}", polling=200)
            if (corrections := page.evaluate("client.stats.corrections")) == before["corrections"]:
                break
        assert corrections == before["corrections"]


def test_a_phone_elsewhere_joins_with_tls_and_a_password(
    elsewhere, new_page, certificate, tmp_path
):
    phone = {"viewport": {"width": 844, "height": 390}, "has_touch": True, "is_mobile": True}
    page = new_page(**phone, ignore_https_errors=True)
    with serving(web=certificate[0], public=True, address=elsewhere, password="open") as server:
        page.goto(server.url.replace("https", "http"))
        for words, typed in (("A password is needed", "shut"), ("Wrong password", "open")):
            page.get_by_text(words).wait_for()
            page.screenshot(path=tmp_path / "password.png")
            page.get_by_label("Password").fill(typed)
            page.keyboard.press("Enter")
        page.evaluate(EXPOSE)
        native = tw.connect(Saucers, f"tcp://127.0.0.1:{server.port}", password="open")
        play_until(lambda: native.connected, native)
        touch = page.context.new_cdp_session(page)
        for kind, thumbs in (
            ("Start", [(150, 250), (650, 200)]),
            ("Move", [(150, 290), (610, 200)]),
        ):
            points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(thumbs)]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        (ship,) = others(native, Ship)
        play_until(lambda: ship.y > 550 and others(native, Bullet), native)
        page.screenshot(path=tmp_path / "touch.png")
        assert abs(ship.heading) == pytest.approx(3.14, abs=0.01)
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.tap("#beam")
        play_until(lambda: native.game.shots == 1, native)

        server.call(lambda game: game.kick(game.players[0], MARKUP))
        page.get_by_text(f"kicked: {MARKUP}").wait_for()
        page.screenshot(path=tmp_path / "kicked.png")
        assert page.errors.pop() == f"kicked: {MARKUP}"
        native.close()


def test_a_tab_that_was_hidden_or_frozen_recovers(isolated, tmp_path):
    with serving(Brief) as server, chromium.plain_tab(server.url, tmp_path) as tab:
        tab.wait_for("document.querySelector('#scores tr')")
        tab.evaluate(EXPOSE)
        native = tw.connect(Brief, server.invite)

        def press(code):
            tab.evaluate(f"void dispatchEvent(new KeyboardEvent('keydown', {{ code: '{code}' }}))")

        def flies_again():
            tab.show()
            play_until(lambda: tab.evaluate("client.connected && !!ship(true)"), native)
            play_until(lambda: others(native, Ship), native)
            play_until(lambda: press("KeyW") or others(native, Ship)[0].y < 100, native)
            assert tab.evaluate("ship(true).y < 100 && !banner.textContent.includes('connecting')")
            assert tab.evaluate("ship(false).x") == pytest.approx(own(native, Ship).x, abs=1)

        play_until(lambda: native.connected, native)
        press("KeyD")
        tab.hide()
        native.game.say("anyone there?")
        end = time.monotonic() + 6
        play_until(lambda: time.monotonic() > end, native, controls=Controls(dx=-1))
        assert others(native, Ship)[0].x < 1200, "its controls were let go"
        flies_again()
        assert tab.evaluate("[client.player.id, chat.innerText]") == [1, "Player 2: anyone there?"]

        tab.evaluate("void (window.game = client.game)")
        tab.hide()
        tab.freeze()
        play_until(lambda: len(native.game.players) == 1, native)
        flies_again()
        assert tab.evaluate("[client.player.id, client.view.all('Ship').length]") == [3, 2]
        assert tab.evaluate("client.game === game && game.players.includes(client.player)")
        native.close()
