"""The client and its JavaScript API in real Chromium."""

import json
import math
import re
import time

import chromium
import digests
import pytest
from arena import Arena, Ship
from club_game import Club
from fuzz.kitchen import Cook, Kitchen, Pot, play
from paths import HELPERS
from room_game import RoomGame, Tables
from saved_game import Mine
from support import play_until, running

import tickwire as tw
from tickwire.testing import Link, Simulation, simulator
from tickwire.transport.ticket_signing import TicketIssuer, TicketVerifier
from tickwire.transport.tickets import TicketClaims
from tickwire.web import Bundle, site

pytestmark = [pytest.mark.browser, chromium.needed]

QUIET_SCREEN = "{ progress() {}, password: () => null, error() {}, hide() {} }"


def serving(game, bundle, tmp_path, web=(), **options):
    (tmp_path / "empty.html").write_text("<!doctype html><body>")
    files = site(bundle, page=tmp_path / "empty.html", pyodide=chromium.PYODIDE)
    return tw.Server(game, 0, web=tw.Web(files=files, **dict(web)), **options).start()


def ticket_for(server):
    issuer, gate = TicketIssuer(bytes(32)), TicketVerifier("run", time.time, required=False)
    gate.issuer = issuer.public
    server.take_tickets(gate, b"")
    ticket = tw.types.Ticket(tw.types.Account("id", "Red"))
    return str(issuer.sign(TicketClaims(ticket, server.invite, "run", "nonce", math.inf)))


def recorded_match(monkeypatch):
    frames = []

    def recording(game, network, address, *_, **__):
        port = network.transport_to(address, None)

        def receive(real=port.receive):
            packets = real()
            frames.append((port.now(), port.openings, [packet.hex() for packet in packets]))
            return packets

        port.receive = receive
        return digests.core_on(port)

    monkeypatch.setattr(simulator, "build_client", recording)
    sim = Simulation(Kitchen, seed=1)
    sim.join(Link.named("typical"), play, transport="websocket")
    sim.run(8)
    return json.dumps(frames)


def test_math_and_the_codec_give_the_same_bits_as_natively(new_page, monkeypatch, tmp_path):
    page, frames = new_page(), recorded_match(monkeypatch)
    with serving(Kitchen, Bundle(Kitchen, main="digests"), tmp_path) as server:
        page.goto(server.url)
        script = """async (frames) => {
          const digests = await (await import("./tickwire/tickwire.js")).run();
          return [digests.of_math(), digests.of_a_match(frames)];
        }"""
        assert page.evaluate(script, frames) == [digests.of_math(), digests.of_a_match(frames)]


def test_a_page_creates_lists_and_finds_rooms(new_page, tmp_path):
    (tmp_path / "empty.html").write_text("<!doctype html>")
    files = site(Bundle(Tables), page=tmp_path / "empty.html", pyodide=chromium.PYODIDE)
    script = """async () => {
      const tw = await import("./tickwire/tickwire.js");
      const create = { name: "Club", options: { map: "ice" }, password: "pw" };
      const owner = await tw.connect({ room: { create } });
      const found = await tw.connect({ room: { any: { map: "sand" } } });
      const rooms = await tw.listRooms({ where: { map: "ice" } });
      const screen = { progress() {}, hide() {}, error() {}, password: () => "pw" };
      const guest = await tw.connect({ room: rooms[0], screen });
      const rest = await tw.listRooms({ after: rooms[0] });
      return [owner.room, guest.game.map, rooms[0].has_password, rest[0].name === found.room];
    }"""
    with tw.RoomServer(Tables, 0, web=tw.Web(files=files)).start() as server:
        (page := new_page()).goto(server.url)
        assert page.evaluate(script) == ["club", "ice", True, True]


def test_a_page_joins_the_room_in_its_address(new_page, tmp_path):
    (tmp_path / "empty.html").write_text("<!doctype html><body>")
    web = tw.Web(
        files=site(Bundle(RoomGame), page=tmp_path / "empty.html", pyodide=chromium.PYODIDE)
    )
    with tw.RoomServer(RoomGame, 0, workers=1, web=web).start() as server:
        (page := new_page()).goto(f"{server.url}?room=Blue+Room")
        joined = "(await (await import('./tickwire/tickwire.js')).connect()).game.name"
        assert page.evaluate(f"async () => {joined}") == "blue room"


def test_a_page_says_hello_and_reads_the_fields_of_players(new_page, tmp_path):
    with serving(Club, Bundle(Club), tmp_path) as server:
        server.call(lambda game: game.add_bot(hello="Robot")).result()
        (page := new_page()).goto(server.url)
        refusals = page.evaluate(
            f"""async () => {{
          const tw = await import("./tickwire/tickwire.js");
          const join = (hello) => tw.connect({{ hello, screen: {QUIET_SCREEN} }});
          const refusals = [await join(3).catch(String), await join().catch(String)];
          Object.assign(window, {{ client: await join("Red"), seen: [] }});
          setInterval(() => (client.update(), seen.push(...client.events)), 16);
          await client.game.award("first");
          return refusals;
        }}"""
        )
        assert refusals == [
            "TypeError: the hello of Club must be a str, not int 3",
            "Disconnected: give a name",
        ]
        page.wait_for_function("client.player.gold === 15")
        assert page.evaluate(
            """[
          client.game.players.map((each) => [each.name, each.badges, each.hero.owner === each]),
          seen.filter((event) => event.entity === client.player).map((event) => event.field),
          client.view.all().map((each) => each.$type),
          Object.keys(client.player).sort().join(" "),
        ]"""
        ) == [
            [["Robot", [], True], ["Red", ["first"], True]],
            ["badges", "gold"],
            ["Hero", "Hero"],
            "$type badges gold hero id name rival score team",
        ]


def test_the_javascript_api(new_page, tmp_path):
    page = new_page()
    with serving(Kitchen, Bundle(Kitchen), tmp_path) as server:
        page.goto(server.url)
        page.evaluate(
            """async (ticket) => {
          window.tw = await import("./tickwire/tickwire.js");
          Object.assign(window, { client: await tw.connect({ ticket }), seen: [], controls: {} });
          window.cook = client.view.all("Cook")[0];
          window.timer = setInterval(() => {
            client.update(controls);
            controls.fire = false;
            seen.push(...client.events);
          }, 16);
          window.failure = (work) => Promise.try(work).catch((e) => `${e.name}: ${e.message}`);
          window.told = (type) => seen.filter((event) => event.type === type);
        }""",
            ticket_for(server),
        )
        assert server.game.players[0].account.name == "Red"
        # Pots swing in and out of sight, so this one is read in the frame in which it is found.
        found = "(window.pot = client.view.all('Pot').find((pot) => pot.friend)) && "
        assert page.wait_for_function(
            found
            + """[
          pot.$type, typeof pot.id, client.view.get(pot.id) === pot, pot.lid.length, pot.owner,
          ["CALM", "CROSS", "KEEN"].includes(pot.mood), pot.soup instanceof Uint8Array,
          pot.counts.get("\u00e9").length, pot.friend.$type, client.game.menu.get(client.player),
          cook.owner === client.game.players[0], client.predicts(cook), client.predicts(pot),
        ]"""
        ).json_value() == [
            "Pot",
            "string",
            True,
            4,
            None,
            True,
            True,
            1,
            "Pot",
            "peas",
            True,
            True,
            False,
        ]

        page.evaluate("controls = { dx: 9, look: [0, 1, 0, 0], gear: ['BOOTS'], pot, fire: true }")
        page.wait_for_function("told('confirmed').length && told('called').length && cook.x > 0.2")
        given = server.call(lambda game: game.world.all(Cook)[0].notes)
        assert len(given.result()) == 1
        assert page.evaluate("""[
          told("raised")[0].effect === told("confirmed")[0].effect, told("raised")[0].effect.name,
          told("raised")[0].effect.source === cook, told("spawned").some((e) => e.entity === cook),
          told("called")[0].name, told("called")[0].args.pitch, told("called")[0].target.$type,
          told("spawned").find((e) => e.entity.$type === "Pea").entity.id.length > 16,
        ]""") == [True, "bang", True, True, "whistle", 1.5, "Pot", True]
        # A pot that whistles as it comes into sight has no change, so this may come later.
        relabelled = "(e) => e.field === 'label' && e.new.startsWith('pot')"
        page.wait_for_function(f"told('changed').some({relabelled})")

        # A reply names only what is in sight, as a player's own pot always is.
        server.call(lambda game: game.world.spawn(Pot(), owner=game.players[0]))
        page.wait_for_function("window.mine = client.view.all('Pot').find((pot) => pot.owner)")
        owned = "client.view.all('Pot', { owner: client.player }).map((pot) => pot === mine)"
        assert page.evaluate(owned) == [True]
        assert page.evaluate("""(async () => {
          const pots = [mine];
          const table = new Map([[1, ["a"]]]);
          const args = ["tea", Uint8Array.of(1), table, [...pots, null], client.player, "KEEN"];
          const result = await client.game.order(...args, 0.5, true);
          return [result.length, result[0] === pots[0], await cook.wave(["HAT"], [0, 0, 0, 1])];
        })()""") == [1, True, None]
        for mistake, words in {
            "client.game.ask(mine, 'Al')": "Refused: no",
            "client.game.ask(mine)": "TypeError: Kitchen.ask(): missing",
            "client.game.ask(cook, 'Al')": "TypeError: Kitchen.ask(pot) must be a Pot",
            "cook.wave(['CAPE'], [0, 0, 0, 1])": "TypeError: Cook.wave(gear) must be of flags(HAT",
            "client.update({ jump: true })": "TypeError: Controls has no field 'jump'",
            "client.update({ dx: NaN })": "TypeError: Controls.dx",
            "cook.notes.push(1)": "TypeError: Cannot add",
            "client.view.all('Pot', { floor: 1 })": "TypeError: Pot has no field named floor",
            "client.view.all('Pan')": "TypeError: Kitchen has no entity type Pan",
        }.items():
            assert page.evaluate(f"failure(() => {mistake})").startswith(words)

        page.evaluate("clearInterval(timer)")
        order = "client.game.order('', Uint8Array.of(), { 1: [] }, [], null, 'CALM', 0, false)"
        assert page.evaluate(order) == [], "it is answered with no update"
        page.evaluate("client.close()")
        play_until(lambda: not server.call(lambda game: game.players).result(), limit=9)
        assert page.evaluate("failure(() => client.update())").startswith("Disconnected")
        assert page.evaluate("failure(() => cook.wave([], [0, 0, 0, 1]))").startswith("Refused")


def test_a_page_sends_no_password_unprotected_and_joins_no_foreign_server(
    elsewhere, new_page, tmp_path
):
    page, sockets = new_page(), []
    page.on("websocket", lambda socket: sockets.append(socket.url))
    options = {"web": {"insecure": True}, "public": True, "address": elsewhere}
    with (
        serving(Arena, Bundle(Arena), tmp_path, **options) as server,
        tw.Server(Arena, 0).start() as private,
    ):
        page.goto(server.url)
        attempt = f"""async (options) => {{
          const {{ connect }} = await import("./tickwire/tickwire.js");
          const joining = connect({{ ...options, screen: {QUIET_SCREEN} }});
          return joining.then((client) => client.player.id, (error) => error.message);
        }}"""
        assert "never sent over plain ws://" in page.evaluate(attempt, {"password": "open"})
        assert "ticket is never sent" in page.evaluate(attempt, {"ticket": ticket_for(server)})
        assert sockets == []
        assert "did not open" in page.evaluate(
            attempt, {"address": f"ws://127.0.0.1:{private.port}"}
        )
        assert private.stats.handshakes == 0
        assert [page.evaluate(attempt, {"identity": each}) for each in "aba"] == [1, 2, 1]


def test_each_tab_gets_its_own_character_back(new_page, tmp_path):
    earn = f"""async (amount) => {{
      const {{ connect }} = await import("./tickwire/tickwire.js");
      const client = await connect({{ screen: {QUIET_SCREEN} }});
      setInterval(() => client.update({{}}), 30);
      return client.view.all("Hero").find((each) => each.owner === client.player).earn(amount);
    }}"""
    first = new_page()
    with serving(Mine, Bundle(Mine), tmp_path) as server:
        first.goto(server.url)
        with first.expect_popup() as opened:
            first.evaluate("open(location)")
        second = opened.value
        second.wait_for_load_state()
        assert [first.evaluate(earn, 1), second.evaluate(earn, 100)] == [1, 100]
        first.reload()
        assert first.evaluate(earn, 1) == 2


def test_a_game_with_no_page_gets_a_map(new_page, tmp_path):
    page, options = new_page(), ("--pyodide", chromium.PYODIDE)
    with running("web", "arena:Arena", *options, until="Page: .*\n", cwd=HELPERS) as (_, said):
        url = re.search(r"http://(\S+)", said)
        page.goto(url[0])
        page.wait_for_selector("#tickwire-screen")
        page.wait_for_selector("#tickwire-screen", state="detached")
        page.keyboard.down("ArrowRight")
        page.keyboard.press("Space")
        with tw.connect(Arena, url[1]) as native:
            play_until(lambda: any(s.x > 2 and s.shots for s in native.view.all(Ship)), native)
            page.screenshot(path=tmp_path / "map.png")
