"""A node starts at once in place of a dead one, and never beside one that it would clash with."""

import contextlib
import re
import time

import pytest
from backend_instances import at_once
from paths import HELPERS
from room_game import RoomGame
from support import play_until, running
from zoned_game import Realm

import tickwire as tw
from tickwire.backend.service.database import Database
from tickwire.cluster import lease_manager
from tickwire.cluster.lease_manager import LeaseManager
from tickwire.cluster.world_server import WorldServer


@pytest.fixture
def exits():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def connect(database_url, exits):
    return lambda clock=time.time: exits.enter_context(
        contextlib.closing(Database(database_url, clock))
    )


@pytest.mark.parametrize("ahead", [0, 3600], ids=["just now", "before the clock was set back"])
def test_it_takes_over_from_a_node_that_died(connect, exits, monkeypatch, ahead):
    monkeypatch.setattr(lease_manager, "LEASE", 1.5)
    ours, dead = connect(), LeaseManager(Realm, connect(lambda: time.time() + ahead), None, "other")
    dead.step()
    dead.step()
    assert len(dead.leases) == 4
    ahead = 0
    server = exits.enter_context(WorldServer(Realm, ours, 0)).start()
    play_until(lambda: len(server.zone_host.zones) == 4)
    with pytest.raises(ValueError, match="another node runs this world"):
        dead.step()


def test_of_those_that_start_at_once_one_runs_and_keeps_all_others_out(connect, exits):
    def start(database):
        with contextlib.suppress(ValueError):
            return exits.enter_context(WorldServer(Realm, database, 0))

    database = connect()
    assert len([*filter(None, at_once(lambda: start(database) for _ in range(3)))]) == 1
    with pytest.raises(ValueError, match="another node runs this world"):
        WorldServer(Realm, database, 0)
    with pytest.raises(ValueError, match="another node runs this world"):
        LeaseManager(Realm, database, None, "other").step()  # as a node that has NATS would
    WorldServer(Realm, database, 0, world="another").close()


@pytest.mark.processes
def test_a_server_gets_its_port_back_from_the_workers_of_one_that_was_killed(exits, tmp_path):
    where = {"cwd": HELPERS, "XDG_CONFIG_HOME": str(tmp_path)}
    serving = running("serve", "room_game:RoomGame", "--workers", 1, until="Serving.*\n", **where)
    process, said = exits.enter_context(serving)
    port = int(re.search(r"Serving.*:(\d+)", said)[1])
    client = exits.enter_context(tw.connect(RoomGame, f"127.0.0.1:{port}", room="a"))
    play_until(lambda: client.connected, client)
    process.kill()
    process.wait()
    assert exits.enter_context(tw.RoomServer(RoomGame, port, workers=1)).port == port
    with pytest.raises(OSError, match="already in use"):
        tw.RoomServer(RoomGame, port, workers=1)
