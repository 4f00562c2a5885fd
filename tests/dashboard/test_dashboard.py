import contextlib
import logging
import os
import re
import signal
import sys
import threading
import time

import chromium
import pytest
from arena import Arena, Controls
from dashboards import RUDE, Club, Operator, asker, is_live, wait_for
from paths import HELPERS
from room_game import RoomGame
from support import failure, joined, play_until, run_until, running, tickwire, weave

import tickwire as tw
from tickwire.dashboard import Dashboard, server_queries
from tickwire.net.game_lock import game_lock
from tickwire.server.overview import OperatorView
from tickwire.testing import Link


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
    for _ in range(6):
        sim.run(1)
        details = sim.server.overview("").details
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
        for player in ("", "x", "-1", "1", "9" * 5000):
            assert http.post("kick", params={"player": player}).status_code == 400
        (player,) = http.get("state").json()["details"]["players"]
        wordy = http.post("kick", params={"player": player["handle"], "reason": "\u00e9" * 250})
        assert (wordy.status_code, wordy.text) == (400, "The reason is 8 bytes too long.")
        assert http.post("kick", params={"player": player["handle"] + "7"}).status_code == 410
        assert http.get("state").json()["details"]["players"][0]["state"] == "connected"
        roomless = http.get("state?room=a")
        assert (roomless.status_code, roomless.text) == (404, "This server has no rooms.")
        host.server.close()
        assert http.get("state").status_code == 503
    with pytest.raises(ValueError, match="16 or more"):
        Dashboard(host.server, token="short")


@pytest.mark.parametrize("interval", [0.05, 0.7, 1.9, 4, 20])
def test_rates_are_true_however_often_they_are_asked_for(interval):
    link = Link()
    sim, client = joined(Arena, link, weave)

    def ask():
        sim.run(interval)
        while (details := sim.server.overview("").details)["sent"] is None:
            sim.run(0.2)
        return details

    before = link.bytes_down
    sim.run(1)
    truth = link.bytes_down - before
    for _ in range(3):
        details = ask()
        assert details["sent"] == details["players"][0]["sent"] == pytest.approx(truth, rel=0.1)
        assert 0 < sum(rate for *_, rate in details["fields"]) < truth
    client.close()
    run_until(sim, lambda: not sim.game.players)
    details = ask()
    assert (details["sent"], details["fields"]) == (0, [])


class Calm(RoomGame):
    connection_timeout = 60

    def on_start(self):
        super().on_start()
        if self.room_name == "freezing":
            logging.getLogger("tickwire").addFilter(suspend_at_a_kick)


def suspend_at_a_kick(record):
    if "kicked from the dashboard" in record.msg:
        os.kill(os.getpid(), signal.SIGSTOP)
    return True


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.processes)])
def test_a_kick_hits_the_player_that_it_names_or_nobody(workers, caplog):
    caplog.set_level(logging.INFO, "tickwire")
    with Operator(Calm, workers) as operator:
        first, bystander = operator.join("a"), operator.join("b")
        old, id = operator.handle("room a"), first.player.id
        operator.leave(first)
        assert operator.kick("room a", old).status_code == 410
        second = operator.join("a")
        assert second.player.id == bystander.player.id == id
        for room in ("room a", "room b"):
            refusal = operator.kick(room, old)
            assert (refusal.status_code, refusal.text) == (410, "They have already left.")
        new = operator.handle("room a")
        assert second.connected and "kicked" not in caplog.text
        assert [operator.kick("room a", new).status_code for _ in range(2)] == [200, 410]
        assert failure(second).cause is tw.Cause.KICKED
        play_until(lambda: "left: kicked" in caplog.text, bystander)
        assert caplog.text.count("kicked from the dashboard") == 1


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.processes)])
def test_a_room_is_found_as_it_is_typed_or_is_said_to_be_unknown(workers):
    with Operator(Calm, workers) as operator:
        clients = [operator.join(name) for name in ("a", "Blue Team", None)]
        typed = "blue team", " BLUE  Team", "Room Blue Team", "room blue team", "a", "room"
        states = operator.states(*typed)
        assert [each["shown"] for each in states] == ["room blue team"] * 4 + ["room a", "room "]
        assert all(len(each["details"]["players"]) == 1 for each in states)
        for name in ("c", "room c", "match a", "a\u200b", "x" * 70):
            unknown = operator.http.get("state", params={"room": name})
            assert (unknown.status_code, unknown.text) == (404, f"There is no room named {name!r}.")
        for room, state in (("A", states[4]), ("", states[0])):
            assert operator.kick(room, state["details"]["players"][0]["handle"]).status_code == 200
        assert [failure(client).cause for client in clients[:2]] == [tw.Cause.KICKED] * 2


def test_a_kick_that_a_busy_server_does_not_answer_is_withdrawn_or_is_called_unconfirmed(
    monkeypatch,
):
    with Operator(Calm, 0) as operator:
        client, handle = operator.join("a"), operator.handle("a")
        with monkeypatch.context() as patch, game_lock:
            patch.setattr(server_queries, "_PATIENCE", 0.2)
            assert operator.kick("a", handle).status_code == 504
        assert operator.handle("a") == handle and client.connected

        kick, may_go_on = OperatorView.kick, threading.Event()
        monkeypatch.setattr(server_queries, "_PATIENCE", 1)
        monkeypatch.setattr(
            OperatorView, "kick", lambda *given: may_go_on.wait(60) and kick(*given)
        )
        status = operator.kick("a", handle).status_code
        may_go_on.set()
        assert status == 202 and failure(client).cause is tw.Cause.KICKED


def test_a_handle_from_before_a_restart_names_nobody():
    (before, _), (after, client) = joined(seed=1), joined(seed=2)
    (player,) = before.server.overview("").details["players"]
    assert player["id"] == str(client.player.id) and player["handle"]
    with pytest.raises(LookupError):
        after.server.kick(player["handle"], "")


@pytest.mark.processes
@pytest.mark.parametrize("workers", [0, 2])
def test_each_poller_gets_every_room_and_its_own_details_at_the_first_request(workers):
    with Operator(Calm, workers) as operator:
        keys = [f"room {operator.join(name).game.name}" for name in "abcd"]
        for _ in range(3):
            for key, state in zip(keys, operator.states("", *keys[1:]), strict=True):
                assert (sorted(state["rooms"]), state["shown"]) == (keys, key)
                assert state["details"]["sent"] > 0


@pytest.mark.browser
@chromium.needed
def test_an_open_dialog_keeps_its_player_and_says_when_they_have_left(new_page, tmp_path):
    page = new_page()
    with Operator(Calm, 2) as operator:
        first, bystander = operator.join("a"), operator.join("b")
        page.goto(operator.url)
        wait_for(operator, page, "#players", "udp")
        page.screenshot(path=tmp_path / "live.png")
        page.evaluate("rooms.lastChild.click(); players.querySelector('button').click()")
        assert page.evaluate("details.hidden") and "room b" not in page.inner_text("#kick")
        page.get_by_role("button", name="Cancel").click()
        page.get_by_role("button", name="room a").click()
        operator.until(lambda: is_live(page))
        page.locator("#players button").click()
        assert page.inner_text("#question") == "Kick player 1 of room a?"
        operator.leave(first)
        second = operator.join("a")
        page.get_by_label("Reason").fill("x" * 500)
        page.keyboard.press("Enter")
        assert page.is_visible("#kick") and not page.inner_text("#outcome")
        page.get_by_label("Reason").fill("x" * 492)
        page.keyboard.press("Enter")
        wait_for(operator, page, "#outcome", "1 of room a was not kicked. They have already left.")
        operator.until(lambda: is_live(page))
        page.screenshot(path=tmp_path / "kick-failed.png")
        assert second.connected and bystander.connected
        operator.leave(second)
        wait_for(operator, page, "#status", "1 player in 1 room")
        page.get_by_role("button", name="room b").click()
        operator.until(lambda: is_live(page))


can_be_suspended = pytest.mark.skipif(sys.platform == "win32", reason="needs SIGSTOP")


@contextlib.contextmanager
def suspended(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.processes
@can_be_suspended
@pytest.mark.parametrize("workers", [1, 2])
def test_a_kick_that_failed_is_not_done_when_the_worker_resumes(workers):
    with Operator(Calm, workers) as operator:
        client, handle = operator.join("a"), operator.handle("a")
        with suspended(client.game.process):
            assert operator.kick("a", handle).status_code == 504
        tick = client.game.tick
        operator.until(lambda: client.game.tick > tick + 180)
        assert operator.handle("a") == handle


@pytest.mark.processes
@can_be_suspended
def test_a_kick_that_a_worker_stops_in_the_middle_of_is_called_unconfirmed(caplog):
    caplog.set_level(logging.INFO, "tickwire")
    with Operator(Calm, 2) as operator:
        client, handle = operator.join("freezing"), operator.handle("freezing")
        status = operator.kick("freezing", handle).status_code
        os.kill(client.game.process, signal.SIGCONT)
        assert status == 202 and failure(client).cause is tw.Cause.KICKED


@pytest.mark.browser
@chromium.needed
@can_be_suspended
def test_only_the_rooms_of_a_suspended_worker_go_stale(new_page, tmp_path):
    with Operator(Calm, 2) as operator:
        clients, pages = {name: operator.join(name) for name in "abc"}, {}
        while len({client.game.process for client in clients.values()}) < 2:
            operator.leave(clients["c"])  # A worker that is slow to start gets no rooms until then.
            clients["c"] = operator.join("c")
        for name in clients:
            pages[name] = page = new_page()
            page.goto(operator.url)
            page.get_by_role("button", name=f"room {name}").click()
            operator.until(lambda page=page: is_live(page))
        end = time.monotonic() + 2
        while time.monotonic() < end:
            assert all(page.is_visible("#details") for page in pages.values())
        worker, handle = clients["a"].game.process, operator.handle("room a")
        other = next(name for name in clients if clients[name].game.process != worker)
        with suspended(worker):
            wait_for(operator, pages["a"], "#stale", "Stale. This room is not answering")
            wait_for(operator, pages[other], "#rooms", r"room a\s*not answering")
            assert pages["a"].evaluate("details.inert") and is_live(pages[other])
            assert operator.kick("room a", handle).status_code == 504
            pages["a"].screenshot(path=tmp_path / "stale-room.png")
        operator.until(lambda: is_live(pages["a"]))


@pytest.mark.browser
@chromium.needed
@can_be_suspended
def test_the_page_goes_stale_and_recovers_with_its_server(new_page, tmp_path):
    page = new_page()

    def serving(port, token):
        command = "serve", "arena:Arena", "--dashboard-port", port
        return running(
            *command, until="Serving.*\n", cwd=HELPERS, TICKWIRE_DASHBOARD_TOKEN=token * 16
        )

    def goes_stale(words):
        page.locator("#stale", has_text=words).wait_for()
        assert page.evaluate("details.inert && rooms.inert") and page.is_hidden("#status")

    with serving(0, "a") as (process, said):
        url, port = re.search(r"Dashboard: (\S+:(\d+)\S+)", said).groups()
        page.goto(url)
        play_until(lambda: is_live(page))
        with suspended(process.pid):
            goes_stale("not answering")
            page.screenshot(path=tmp_path / "stale.png")
        play_until(lambda: is_live(page))
    goes_stale("not running")
    with serving(port, "a"):
        play_until(lambda: is_live(page))
    with serving(port, "b"):
        goes_stale("Open the link")


def test_a_busy_port_is_named():
    with tw.Server(Club, 0) as server:
        result = tickwire(
            "serve", "arena:Arena", "--port", 0, "--dashboard-port", server.port, cwd=HELPERS
        )
        assert f"cannot serve the dashboard on port {server.port}" in result.stderr


@pytest.mark.browser
@chromium.needed
@pytest.mark.parametrize("options", [(), ("--workers", 2)])
def test_the_page_shows_players_text_as_text_and_kicks(new_page, tmp_path, options):
    page, rooms = new_page(), [None, None] if not options else ["<i>a</i>", "b"]
    command = "serve", "dashboards:Club", "--dashboard", *options
    with contextlib.ExitStack() as stack:
        server = running(*command, until="Serving.*\n", cwd=HELPERS)
        _, said = stack.enter_context(server)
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
        shows("#stale", "Open the link")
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
        shows("#outcome", "was kicked")
        shows("#status", "1 player")
        shows("#players", "udp")
        assert not page.evaluate("window.hacked || document.querySelector('img, i, td b')")
    page.get_by_text("The server is not running.").wait_for()
