"""Against a stand-in for the Agones sidecar, written from the docs of its REST API."""

import re
import time

import yaml
from paths import HELPERS, ROOT
from room_game import RoomGame
from support import play_until, running
from typer.main import get_command

import tickwire as tw
from tickwire.cluster import agones
from tickwire.tools.cli import app
from tickwire.tools.cli.common import load_game


def test_the_command_gives_out_the_pods_address_and_shuts_down_after_its_match(
    isolated, sidecar, tmp_path
):
    environment = {agones.PORT_VARIABLE: str(sidecar.server_port), "XDG_CONFIG_HOME": str(tmp_path)}
    options = "serve", "room_game:RoomGame", *(["--public"] if isolated else [])
    with running(*options, until="(Invite|Add).*\n", cwd=HELPERS, **environment) as (process, said):
        assert "tickwire://192.0.2.9:7654/" in said or not isolated
        play_until(lambda: sidecar.state == "Ready" and sidecar.watchers)
        sidecar.become("Allocated")
        with tw.connect(
            RoomGame, "127.0.0.1:" + re.search(r"(?:port |:)(\d+),", said)[1]
        ) as client:
            play_until(lambda: client.connected, client)
            beats = len(sidecar.calls)
            play_until(lambda: len(sidecar.calls) > beats + 1, client)
        assert process.wait(20) == 0
    assert sidecar.story == ["ready", "shutdown"]


def test_rooms_allocate_themselves_are_ready_again_when_empty_and_drain_when_told(sidecar):
    with (
        tw.RoomServer(RoomGame, 0) as server,
        agones.Sidecar(sidecar.server_port).attending(server),
    ):
        server.start()
        for visits in (1, 2):
            play_until(lambda: sidecar.state == "Ready")
            with tw.connect(RoomGame, server.invite, room="a") as client:
                play_until(lambda: client.connected and sidecar.state == "Allocated", client)
            assert sidecar.story[: 2 * visits] == ["ready", "allocate"] * visits
        play_until(lambda: sidecar.state == "Ready")
        sidecar.become("Shutdown")
        play_until(lambda: server.draining)


def test_a_server_that_hangs_is_not_healthy_and_an_unused_allocation_ends(sidecar, monkeypatch):
    monkeypatch.setattr(agones, "NO_SHOW", 0.2)
    with tw.Server(RoomGame, 0) as server, agones.Sidecar(sidecar.server_port).attending(server):
        time.sleep(0.3)
        assert sidecar.calls == []
        play_until(lambda: server.update() and sidecar.state == "Ready" and sidecar.watchers)
        sidecar.become("Allocated")
        play_until(lambda: server.update() is None)
    assert sidecar.story == ["ready", "shutdown"]


def test_the_commands_in_the_manifests_are_ours():
    def read(name):
        text = (ROOT / "deploy" / name).read_text()
        return next(yaml.safe_load_all(re.sub(r"\$\{\w+:-(.*?)}", r"\1", text)))

    services, pod = read("compose.yaml")["services"], read("fleet.yaml")["spec"]["template"]["spec"]
    lines = [services[name]["command"].split() for name in ("first", "second")]
    for name, *arguments in [*lines, pod["template"]["spec"]["containers"][0]["args"]]:
        options = get_command(app).commands[name].make_context(name, arguments).params
        assert load_game(options["game"]) and options["public"]
        assert options["port"] == pod["ports"][0]["containerPort"]
