"""In rollback, what a command or an input names when the spawn that it saw was a wrong guess."""

import pytest
from peer_support import match

import tickwire as tw


class Crate(tw.Entity):
    x: float
    label: int
    opened: int

    @tw.rpc("server")
    def open(self):
        self.opened += 1


class Controls(tw.Input):
    drop: bool = tw.press()
    throw: bool = tw.press()
    shove: bool = tw.press()
    jam: bool = tw.press()
    open: bool = tw.press()
    aim: Crate | None = None


class Porter(tw.Entity):
    x: float
    dropping: bool

    def control(self, controls, dt):
        game = self.game
        self.dropping = controls.drop
        game.jammed |= controls.jam
        for http_policy in self.world.all(Porter) if controls.shove else ():
            http_policy.x += 0.5
        if controls.throw:
            self.world.spawn(Crate(x=self.x, label=9 if game.jammed else 1), self.owner)
        if controls.open and controls.aim:
            controls.aim.opened += 1


class Dock(tw.Game):
    controls = Controls
    entities = (Porter, Crate)
    jammed: bool

    def on_join(self, player):
        self.world.spawn(Porter(x=10 * player.id), player)

    def step(self, dt):
        for http_policy in self.world.all(Porter):
            if http_policy.dropping and not (self.jammed and http_policy.owner.id == 2):
                self.world.spawn(Crate(x=http_policy.x), self.players[1])

    @tw.rpc("server")
    def open_one(self, crate: Crate):
        crate.opened += 1

    @tw.rpc("server")
    def open_all(self, piles: dict[str, list[Crate | None]]):
        for crate in filter(None, piles["top"]):
            crate.opened += 1


WAYS = {
    "target": lambda peer, crate: crate.open(),
    "argument": lambda peer, crate: peer.game.open_one(crate),
    "deep argument": lambda peer, crate: peer.game.open_all({"top": [None, crate]}),
    "input": lambda peer, crate: peer.update(Controls(open=True, aim=crate)),
}
# What the second player does, what the first does unseen on that tick, and the crates that result.
STORIES = {
    "another takes its place": (Controls(drop=True), Controls(drop=True, jam=True), [(10, 0)]),
    "another is spawned first": (Controls(drop=True), Controls(drop=True), [(10, 0), (20, 1)]),
    "its control spawns another": (Controls(throw=True), Controls(jam=True), [(20, 0)]),
    "it is spawned elsewhere": (Controls(throw=True), Controls(shove=True), [(20.5, 1)]),
    "the guess is right": (Controls(drop=True), Controls(), [(20, 1)]),
}


@pytest.mark.parametrize("story", STORIES)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("wait", [0, 0.5], ids=["at once", "after the rollback"])
def test_a_guessed_entity_is_reached_if_it_survives_and_no_other_is(story, way, wait):
    ours, theirs, expected = STORIES[story]
    sim, (first, second), links = match("rollback", 2, play=None, game=Dock)
    assert first.simulated.tick == second.simulated.tick
    links[0].up.loss = 1
    first.update(theirs)
    second.update(ours)
    sim.run(3 / 60)
    (guessed,) = second.view.all(Crate)
    assert guessed.x == 20
    links[0].up.loss = 0 if wait else 1
    sim.run(wait)
    request = WAYS[way](second, guessed)
    sim.run(2 / 60)
    links[0].up.loss = 0
    sim.run(0.5)
    for peer in (first, second):
        assert [(crate.x, crate.opened) for crate in peer.view.all(Crate)] == expected
    if way in ("target", "argument"):
        assert request.status == ("confirmed" if expected[-1][1] else "refused")


def test_spawns_of_one_tick_keep_their_order_and_alike_ones_have_ids_of_their_own():
    class Warehouse(Dock):
        def step(self, dt):
            for number in range(2500 * (self.tick == 30)):
                self.world.spawn(Crate(label=number // 50))

    sim, (first,), _ = match("rollback", 1, play=None, game=Warehouse)
    late = sim.join()
    sim.run(1)
    for peer in (first, late):
        assert [crate.label for crate in peer.view.all(Crate)] == [n // 50 for n in range(2500)]
