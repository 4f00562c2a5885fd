"""A browser in a world of two nodes, in real Chromium."""

import contextlib
import time

import chromium
import nats_server
import pytest
from support import play_until
from two_zones import Brief

import tickwire as tw
from tickwire.backend.service.database import Database, sqlite_url
from tickwire.cluster.broker import Broker
from tickwire.cluster.world_server import WorldServer
from tickwire.web import Bundle, site

pytestmark = [pytest.mark.browser, chromium.needed, nats_server.needed]

PAGE = """<!doctype html><body><script type="module">
  import { connect } from "./tickwire/tickwire.js";
  const client = await connect({ password: "sesame", identity: "a long secret" });
  const hero = () => client.view.all("Hero").find((each) => each.owner === client.player);
  Object.assign(window, { client, hero, goal: 940, game: client.game });
  requestAnimationFrame(function frame() {
    client.update({ dx: hero() && Math.abs(goal - hero().x) > 9 ? Math.sign(goal - hero().x) : 0 });
    requestAnimationFrame(frame);
  });
</script>"""


@pytest.fixture
def nodes(isolated, tmp_path):
    (tmp_path / "page.html").write_text(PAGE)
    web = tw.Web(files=site(Bundle(Brief), page=tmp_path / "page.html", pyodide=chromium.PYODIDE))
    with contextlib.ExitStack() as stack:
        nats = stack.enter_context(contextlib.closing(nats_server.Nats(tmp_path)))
        database = Database(sqlite_url(tmp_path / "world.db"), time.time)
        stack.callback(database.close)
        options = {"broker": Broker(nats.url), "web": web, "password": "sesame"}
        nodes = [
            stack.enter_context(WorldServer(Brief, database, 0, **options).start()) for _ in "ab"
        ]
        play_until(lambda: all(len(node.zone_host.zones) == 1 for node in nodes), limit=60)
        yield nodes


def players(nodes):
    """The node, the key and the transport of each."""
    return [
        (node.port, player.key, player.transport)
        for node in nodes
        for zone in list(node.zone_host.zones.values())
        for player in list(zone.game.players)
    ]


def test_a_page_crosses_between_nodes_and_rejoins_after_a_freeze(nodes, tmp_path):
    with chromium.plain_tab(nodes[0].url, tmp_path / "profile") as tab:

        def walk_to(x):
            tab.evaluate(f"goal = {x}")
            tab.wait_for("client.connected && hero() && Math.abs(hero().x - goal) < 20")
            assert tab.evaluate("hero().count(7)") == 7
            play_until(lambda: len(players(nodes)) == 1)
            return players(nodes)[0]

        tab.wait_for("window.client")
        id = tab.evaluate("client.player.id")
        west, east, back = walk_to(850), walk_to(1150), walk_to(850)
        assert west == back and west[0] != east[0] and west[1:] == east[1:]
        assert (west[2], tab.evaluate("client.player.id")) == ("websocket", id)

        tab.hide()
        tab.freeze()
        play_until(lambda: not players(nodes), limit=60)
        tab.show()
        tab.wait_for(f"client.connected && client.player.id !== {id}")
        assert walk_to(1150) == east
        assert tab.evaluate("[client.game === game, client.view.all('Hero').length]") == [True, 1]
