"""What a game server does when the backend does not answer, or its game uses it wrongly."""

import pytest
from paths import HELPERS
from paying_game import Paying
from support import failure, play_until, running

import tickwire as tw
from tickwire.backend import Agent, Online, request_thread
from tickwire.backend.simulation import SimulatedBackend
from tickwire.testing import Simulation


def test_waiting_for_a_result_cannot_stop_a_server_for_long(site, monkeypatch, caplog):
    monkeypatch.setattr(request_thread, "_LONGEST_STALL", 0.2)
    server, red = tw.Server(Paying, 0), site.player()
    listing = site.exits.enter_context(Agent(server, site.url, site.server.token))
    site.exits.enter_context(server.start())
    play_until(lambda: listing.listed)
    with tw.connect(Paying, red(f"POST /servers/{listing.id}/tickets")["ticket"]) as client:
        play_until(lambda: client.connected, client)
        with site.database.transaction(writes=True) as db:  # This holds the writes up.
            db.lock("account", red.id)
            requests = client.game.wait_in_plain_code(), client.game.wait_in_async_code()
            play_until(lambda: all(each.status != "pending" for each in requests), client)
    errors = [record.exc_info[1] for record in caplog.records if record.exc_info]
    assert {type(error) for error in errors} == {TimeoutError, tw.UsageError}
    assert all("Await the call" in str(error) for error in errors)


@pytest.mark.processes
@pytest.mark.parametrize("options", [["--rooms"], ["--workers", "1"]])
def test_a_write_that_is_lost_at_the_stop_is_logged_with_its_id(site, options, tmp_path, capfd):
    (tmp_path / "token").write_text(site.server.token)
    command = ["serve", "paying_game:Paying", "--tickets-only", *options]
    command += ["--backend", site.url, "--token-file", tmp_path / "token"]
    red = site.player()
    with running(*command, until="Serving", cwd=HELPERS) as (process, _):
        play_until(lambda: red("GET /servers"))
        (listed,) = red("GET /servers")
        assert "backend sends" in failure(tw.connect(Paying, listed["invite"], room="a")).reason
        ticket = red(f"POST /servers/{listed['id']}/tickets")["ticket"]
        with tw.connect(Paying, ticket, room="a") as client:
            play_until(lambda: client.connected, client)
            process.terminate()
            play_until(lambda: "draining" in capfd.readouterr().err, client)
            with site.database.transaction(writes=True) as db:
                db.lock("account", red.id)
                process.terminate()
                process.wait(40)
    said = capfd.readouterr().err
    assert f"the write 'farewell' of {{'{red.id}': {{'gold': 5}}}} may be lost" in said


class NotOnline(tw.Game):
    async def on_join(self, player):
        await self.backend.wallet(player.account.id)


class WithoutBackend(tw.Game, Online):
    async def on_join(self, player):
        await self.backend.wallet("0" * 32)


class NotAwaiting(tw.Game, Online):
    async def on_join(self, player):
        self.backend.wallet(player.account.id)["gold"]


@pytest.mark.parametrize(
    ("game", "cure"),
    [(NotOnline, "Online"), (WithoutBackend, "not been given"), (NotAwaiting, "awaited")],
)
def test_a_common_mistake_comes_with_its_cure(game, cure):
    with pytest.raises((AttributeError, TypeError), match=cure), Simulation(game) as sim:
        if game is WithoutBackend:
            sim.join()
        else:
            backend = SimulatedBackend(sim)
            sim.join(ticket=backend.player().ticket(backend.servers[0].id))
        sim.run(2)
