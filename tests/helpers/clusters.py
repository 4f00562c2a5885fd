"""A backend and nodes as processes, with a real NATS server, and PostgreSQL where there is one."""

import asyncio
import contextlib
import re

from backend_instances import POSTGRESQL
from internals import transport_of
from nats_server import Nats
from paths import HELPERS
from room_game import RoomGame
from support import play_until, running

import tickwire as tw
from tickwire.backend import Backend
from tickwire.cluster import node
from tickwire.cluster.broker import Broker
from tickwire.tools.bench.backend_growth import scratch


class Cluster(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.nats = self.enter_context(
            contextlib.closing(Nats(folder, "--user", "u", "--pass", "p@w"))
        )
        self.nats_url = self.nats.url.replace("//", "//u:p%40w@")
        self.broker = Broker(self.nats_url)
        database = self.enter_context(scratch(POSTGRESQL)).engine.url
        self._storage = "--data", folder, "--database", database.render_as_string(False)
        self.start_backend()
        self.watcher = self.enter_context(Backend(self.url))

    def start_backend(self, port=0):
        self.backend, said = self.run("backend", *self._storage, until="Backend: .*\n", port=port)
        self.url = re.search(r"http://[\d.:]+", said)[0]

    def run(self, *arguments, until, port=0, cwd=HELPERS, **environment):
        given = *arguments, "--nats", self.nats_url
        return self.enter_context(running(*given, until=until, cwd=cwd, port=port, **environment))

    def node(self, name, region, *options, port=0, game="MatchmadeGame"):
        options = "--name", name, "--region", region, *options
        process, said = self.run(
            "node", f"matchmade_game:{game}", *options, until="Serving.*\n", port=port
        )
        process.port = int(re.search(r"Serving.*:(\d+)", said)[1])
        return process

    def registered(self):
        return {each.name: each for each in asyncio.run(node.list_nodes(self.broker))}

    def listed(self):
        return {server.name for server in self.watcher.servers().result()}

    def player(self):
        player = self.enter_context(Backend(self.url))
        player.sign_in().result()
        return player

    def play(self, region, others=()):
        """A client in a new match, whose `port` is its node's."""
        search = self.player().find_match("solo", region=region)
        play_until(lambda: search.done, *others)
        client = self.enter_context(tw.connect(RoomGame, search.result().ticket))
        play_until(lambda: client.connected, client, *others)
        client.port = int(transport_of(client).name.rpartition(":")[2])
        assert client.game.name == search.result().id
        return client
