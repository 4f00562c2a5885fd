import contextlib
import re
from pathlib import Path

import chromium
import httpx
import pytest
from arena import Arena, Controls
from support import failure, joined, play_until, running, tickwire, weave

import tickwire as tw
from tickwire.dashboard import Dashboard

HERE = Path(__file__).parent
RUDE = '<img src=x onerror="window.hacked=1"><b>Red</b>'


class Tag(tw.Entity):
    name: str = ""


class Club(Arena):
    entities = (*Arena.entities, Tag)

    @tw.rpc("server", rate=1, burst=1)
    def introduce(self, name: str):
        self.world.spawn(Tag(name=name), owner=self.caller)


def asker(url):
    base, _, token = url.partition("#")
    return httpx.Client(
        base_url=base, headers={"Authorization": f"Bearer {token}"}, trust_env=False
    )


@pytest.mark.parametrize("others", [0, 12])
def test_bytes_are_put_down_to_the_fields_that_took_them(others):
    class Noisy(tw.Entity):
        x: float
        wide: int
        narrow: int
        still: int = 5
        story: bytes = b""

        def step(self, dt):
            self.wide, self.narrow = (self.game.random.getrandbits(bits) for bits in (32, 8))
            if self.game.tick % 60 == 0:
                self.story = self.game.random.randbytes(1000)

    sim, _ = joined(type("Loud", (Arena,), {"entities": (*Arena.entities, Noisy)}), play=weave)
    for _ in range(others):
        sim.join(fps=30)
    for _ in range(4):
        sim.game.world.spawn(Noisy())
    for _ in range(3):
        sim.run(2)
        details = sim._server.overview("").details
    each = {(t, f): rate / (1 + others) / 4 for t, f, rate in details["fields"]}
    sends = Arena.send_rate or Arena.tick_rate
    assert each["Noisy", "wide"] / sends == pytest.approx(4.3, abs=0.4)
    assert each["Noisy", "narrow"] / sends == pytest.approx(1.2, abs=0.3)
    assert each["Noisy", "story"] == pytest.approx(1010, abs=40) and each["Ship", "x"] > 0
    assert each.get(("Noisy", "still"), 0) < 1
    assert 0.6 < sum(rate for *_, rate in details["fields"]) / details["sent"] < 1


def test_only_the_token_opens_it():
    with tw.host(Club, 0) as host, Dashboard(host.server) as board, asker(board.url) as http:
        play_until(lambda: host.connected, host)
        assert board.url.startswith("http://127.0.0.1:")
        for token in ("", "Bearer ", "Bearer wrong", "Bearer \u00e9".encode()):
            for method, path in (("GET", "state"), ("POST", "kick?player=1")):
                wrong = {"Authorization": token.strip()}
                assert http.request(method, path, headers=wrong).status_code == 401
        assert board.url.partition("#")[2] not in http.get("").text
        assert http.get("kick?player=1").status_code == http.get("../x").status_code == 404
        for player in ("", "x", "-1", "9" * 5000):
            assert http.post("kick", params={"player": player}).status_code == 400
        assert http.post("kick?player=77").is_success
        assert http.get("state").json()["details"]["players"][0]["state"] == "connected"
        host.server.close()
        assert http.get("state").status_code == 503
    with pytest.raises(ValueError, match="16 or more"):
        Dashboard(host.server, token="short")


def test_a_busy_port_is_named():
    with tw.Server(Club, 0) as server:
        result = tickwire(
            "serve", "arena:Arena", "--port", 0, "--dashboard-port", server.port, cwd=HERE
        )
        assert f"cannot serve the dashboard on port {server.port}" in result.stderr


@pytest.mark.browser
@chromium.needed
@pytest.mark.parametrize("options", [(), ("--workers", 2)])
def test_the_page_shows_players_text_as_text_and_kicks(new_page, tmp_path, options):
    page, rooms = new_page(), [None, None] if not options else ["<i>a</i>", "b"]
    command = "serve", "test_dashboard:Club", "--dashboard", *options
    with contextlib.ExitStack() as stack:
        _, said = stack.enter_context(running(*command, until="Serving.*\n", cwd=HERE))
        url, address = re.search(r"Dashboard: (\S+)\nServing.* on ([\d.:]+)", said).groups()
        red, blue = (stack.enter_context(tw.connect(Club, address, room=room)) for room in rooms)
        for _ in range(3):
            red.game.introduce(RUDE)

        def shows(part, words):
            text = page.locator(part).inner_text
            play_until(
                lambda: re.search(words, text()), red, blue, controls=Controls(dx=1), limit=60
            )

        page.goto(url.partition("#")[0] + "#wrong")
        shows("#status", "Open the link")
        page.goto(url)
        shows("#status", "2 players in 2 rooms" if options else "2 players")
        if options:
            page.get_by_role("button", name="room b").click()
            shows("#clean", "none")
            page.get_by_role("button", name="room <i>a</i>").click()
        shows("#players", re.escape(RUDE) + r"\s+127.0.0.1, udp\s+\d+ ms")
        shows("#violations", "rate, ")
        shows("#fields", r"Ship\s+[\d.]+ k?B/s")
        shows("#legend", r"Ship \d")
        shows("#tick-words", r"\d ms of 16.7 ms")
        page.screenshot(path=tmp_path / "dashboard.png")
        page.locator("#players tr", has_text="Red").get_by_role("button").click()
        page.get_by_label("Reason").fill("for <that> & more")
        page.keyboard.press("Enter")
        assert failure(red).reason == "kicked: for <that> & more"
        red = blue
        shows("#status", "1 player")
        shows("#players", "udp")
        assert not page.evaluate("window.hacked || document.querySelector('img, i, td b')")
    page.get_by_text("The server is not running.").wait_for()
