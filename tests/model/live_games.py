"""A game with a backend, players who use it as a real client would, and faults at random."""

import asyncio
import itertools
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import ClassVar

import tickwire as tw
from tickwire.backend import BackendError, Online, Queue
from tickwire.backend.simulation import SimulatedBackend
from tickwire.testing import Link, Simulation

STEP, PRICE, PRIZE = 0.25, 30, 20
BAN_FOR, BAN_WITHIN = 15, 5
"""A ban must have worked within so many seconds of it, or of an outage that followed it."""
PLAYS_WITHIN = 200
"""This is longer than the backend waits for a dead server and then for a player who never comes."""
EXPECTED_ERRORS = {"unreachable", "banned", "cancelled", "no_rematch", "update", "no_server"}


@dataclass
class Books:
    """What the backend has acknowledged to the game servers."""

    paid: set = field(default_factory=set)
    """Each is an account, the id of a ledger entry, and its amount."""
    refused: set = field(default_factory=set)


class Member(tw.Player):
    gold: int = 0


class Bout(tw.Game, Online):
    """Matches last a few seconds, and pay those who are there at the end."""

    player_class, tick_rate, connection_timeout, max_players = Member, 10, 3, 4
    books: ClassVar[Books]

    async def on_start(self) -> None:
        self.matches = set()
        await asyncio.sleep(0.1)

    async def on_join(self, player: Member) -> None:
        player.gold = (await self.backend.wallet(player.account.id)).get("gold", 0)
        if (match := player.ticket.match) and match not in self.matches:
            self.matches.add(match)
            self.start_task(self.play(player.ticket))

    async def on_leave(self, player: Member) -> None:
        await self.backend.save_for(player.account.id, "server/gold", player.gold, etag="*")

    async def play(self, ticket) -> None:
        await tw.sleep(12 if ticket.match[-1] in "012" else 4)
        if not (players := [each for each in self.players if each.ticket.match == ticket.match]):
            self.matches.remove(ticket.match)
            return
        rewards = {each.account.id: {"gold": PRIZE} for each in players}
        try:
            ranks = range(1, ticket.teams + 1)
            receipt = await self.backend.report(ticket.match, ranks=[*ranks], rewards=rewards)
        except BackendError as error:
            if error.error not in ("conflict", "unreachable"):  # A room may have opened twice.
                raise
        else:
            paid = rewards.keys() - receipt.skipped.keys() if receipt.counted else ()
            self.books.paid |= {(account, ticket.match, PRIZE) for account in paid}
        for player in list(self.players):
            if player.ticket.match == ticket.match:
                self.kick(player, "the match is over")

    @tw.rpc("server")
    async def buy(self, order: int) -> None:
        account = self.caller.account.id
        entry = account, f"buy:{order}", -PRICE
        try:
            await self.backend.write(entry[1], wallets={account: {"gold": -PRICE}})
        except BackendError as error:
            if error.error != "insufficient_funds":
                raise
            self.books.refused.add(entry)
        else:
            self.books.paid.add(entry)


class User:
    """One player's program, which takes a step at a time and never blocks."""

    def __init__(self, script, name):
        self.script, self.name, self.release = script, name, 0
        self.call = self.client = None
        self.may_rematch = self.wants_rematch = self.is_rematching = False
        self.played_at, self.back_at = -1.0, 0.0
        self.api = script.backend.player(name)
        self.id = self.api.account.id

    @property
    def game(self):
        return self.script.releases[self.release]

    def step(self):
        script = self.script
        if script.sim.now < self.back_at:
            return
        if self.api is None:
            self.api = script.backend.client(game=self.game)
            self.call = self.api.log_in(self.name, "simulated password")
        elif self.client:
            self.play()
        elif self.call is None:
            self.search()
        elif self.call.done:
            self.take_answer()

    def search(self):
        script, game, self.is_rematching = self.script, self.game, False
        if not script.has_queue:
            self.call = self.api.join_room(tw.AnyRoom({"map": script.rng.choice("ab")}), game=game)
        elif self.may_rematch and not script.is_calm and self.wants_rematch:
            self.call = self.api.rematch(game=game)
            self.is_rematching = True
        else:
            self.call = self.api.find_match("bout", game=game)

    def take_answer(self):
        script, call, self.call = self.script, self.call, None
        self.may_rematch = False
        try:
            answer = call.result()
        except BackendError as error:
            script.seen[error.error] += 1
            is_too_late = self.is_rematching and error.error == "not_found"
            assert error.error in EXPECTED_ERRORS or is_too_late, error
            if error.error == "update":
                assert self.release < script.release, "a current client was told to update"
                self.release = script.release
            self.back_at = script.sim.now + 1
            if self.api.account is None:
                self.api.close()
                self.api = None
            return
        if hasattr(answer, "ticket"):
            script.seen["rematches" if self.is_rematching else "tickets"] += 1
            # The players of a match mostly agree, or there would hardly ever be a rematch.
            was_fun = script.has_queue and answer.id[0] in "0123456789"
            self.wants_rematch = was_fun and script.rng.random() < 0.9
            link = Link(script.rng.uniform(0, 0.15), 0, script.rng.choice((0, 0.05)))
            self.client = script.sim.join(link, fps=10, ticket=answer, game=self.game)

    def play(self):
        script, client = self.script, self.client
        if client.error:
            assert client.error.cause != "version", client.error
            script.seen[f"left: {client.error.cause}"] += 1
            self.client, self.may_rematch = None, client.error.cause == "kicked"
        elif client.connected:
            self.played_at, chance = script.sim.now, script.rng.random()
            if chance < 0.1:
                for _ in range(3):
                    client.game.buy(next(script.orders))
            elif chance < (0.12 if script.has_queue else 0.2) and not script.is_banned(self):
                client.close()
                self.client = None
                if script.has_queue and script.rng.random() < 0.5:
                    self.api.leave_match()

    def crash(self):
        if self.api:
            self.script.backend.crash(self.api)
        if self.client:
            self.script.sim.freeze(self.client)
        self.api = self.client = self.call = None
        self.may_rematch = self.is_rematching = False
        self.back_at = self.script.sim.now + self.script.rng.choice((1, 5, 15))


class LiveScript:
    """Plays one seed: a time of faults, and then a calm in which everyone must get to play."""

    def __init__(self, seed):
        self.rng, self.books, self.seen = random.Random(seed), Books(), Counter()
        self.has_queue, self.has_rooms = seed % 4 != 3, seed % 4 != 2
        backfill, size = self.rng.random() < 0.5, self.rng.choice((1, 2))
        queue = Queue(name="bout", size=size, backfill=backfill) if self.has_queue else None
        self.features = f"seed {seed}: rooms={self.has_rooms} {queue!r}"
        shared = {"queue": queue, "books": self.books}
        self.releases = [type("Bout", (Bout,), shared | {"game_version": v}) for v in "12"]
        self.release, self.is_calm, self.orders = 0, False, itertools.count()
        self.sim = Simulation(self.releases[0], seed, rooms=self.has_rooms)
        self.backend = SimulatedBackend(self.sim, latency=self.rng.choice((0.02, 0.08, 0.3)))
        self.users = [User(self, f"User {n}") for n in range(2 * size + self.rng.randint(1, 2))]
        gifts = {user.id: {"gold": 100} for user in self.users}
        self.backend.server.write("gifts", wallets=gifts).result()
        self.down_at, self.bans = 0.0, []

    def play(self, seconds):
        with self.backend:
            faults = [self.ban, self.take_down, self.crash_user, self.crash_server, self.roll]
            if not self.has_queue:  # Only a room lasts long enough to show each ban that fails.
                self.ban_a_player()
            while self.sim.now < seconds:
                if self.rng.random() < STEP / 4:
                    (fault := self.rng.choice(faults))()
                    self.seen[fault.__name__] += 1
                self.step()
            self.calm_down()
            self.sim.close()
            return [self.check_ledger(user.id) for user in self.users]

    def step(self):
        for user in self.users:
            user.step()
        self.sim.run(STEP)
        if not self.backend.is_up:
            self.down_at = self.sim.now
        self.check_bans()

    def calm_down(self):
        self.is_calm, began = True, self.sim.now
        self.bans.clear()
        for user in self.users:
            self.backend.server.unban(user.id)
        while waiting := [user.name for user in self.users if user.played_at <= began]:
            assert self.sim.now < began + PLAYS_WITHIN, f"{waiting} never got to play"
            self.step()

    # Faults

    def ban(self):
        playing = [each for each in self.users if each.client and each.client.connected]
        user = self.rng.choice(playing or self.users)
        call = self.backend.server.ban(user.id, "testing", BAN_FOR)
        self.bans.append([user.id, call, None, self.sim.now + BAN_FOR])

    def ban_a_player(self):
        while not any(user.client and user.client.connected for user in self.users):
            assert self.sim.now < PLAYS_WITHIN, "nobody got to play"
            self.step()
        self.ban()
        for _ in range(round((BAN_WITHIN + 1) / STEP)):
            self.step()

    def take_down(self):
        self.backend.take_down(self.rng.choice((0.1, 2, 7, 12)))

    def crash_user(self):
        self.rng.choice(self.users).crash()

    def crash_server(self):
        server = self.rng.choice([each for each in self.backend.servers if each.is_running])
        server.crash()
        if not server.draining:
            self.backend.add_server(server.game_class)

    def roll(self):
        """Release the new version, or replace its server with another."""
        old, self.release = list(self.backend.servers), 1
        self.backend.add_server(self.releases[1])
        for server in old:
            server.drain()
        for user in self.users:
            if user.call is None and self.rng.random() < 0.5:
                user.release = 1

    # Invariants

    def is_banned(self, user):
        """A banned player does not leave of their own accord, so the server must put them out."""
        return any(ban[0] == user.id and self.sim.now < ban[-1] for ban in self.bans)

    def check_bans(self):
        present = {
            player.account.id
            for server in self.backend.servers
            if server.is_running
            for game in ([server.game] if server.has_one_game else server.rooms.values())
            for player in game.players
            if player.connected
        }
        for ban in self.bans:
            account, call, since, until = ban
            if since is None and call.done:
                call.result()
                ban[2] = self.sim.now
            elif since and until > self.sim.now > max(since, self.down_at) + BAN_WITHIN:
                assert account not in present, "a banned account is still playing"

    def check_ledger(self, account):
        server, entries = self.backend.server, []
        while page := server.ledger(account, before=entries[-1] if entries else None).result():
            entries += page
        balance = 0
        for entry in reversed(entries):
            balance += entry.changes["gold"]
            assert entry.balances["gold"] == balance >= 0
        assert server.wallet(account).result().get("gold", 0) == balance
        made = Counter((account, entry.id, entry.changes["gold"]) for entry in entries)
        assert max(made.values()) == 1, "something was paid twice"
        assert {each for each in self.books.paid if each[0] == account} <= made.keys()
        assert not self.books.refused & made.keys()
        return entries
