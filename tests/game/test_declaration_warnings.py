"""A beginner's mistakes are named, and what is only like one is left alone."""

import logging
import random
import warnings

import numpy as np
import pytest
from arena import Arena, Controls, Ship
from support import game_with, joined, tickwire

import tickwire as tw


def hook(self, argument):
    pass


@pytest.mark.parametrize(
    ("name", "value", "meant"),
    [
        ("on_joined", hook, "on_join"),
        ("on_connect", hook, "on_join"),
        ("update", hook, "step"),
        ("tickrate", 30, "tick_rate"),
    ],
)
def test_a_misspelt_hook_or_setting_of_a_game_is_warned_of(name, value, meant):
    with pytest.warns(UserWarning, match=rf"Typo\.{name}\. Did you mean {meant}\?") as caught:
        type("Typo", (tw.Game,), {name: value})
    assert caught[0].filename == __file__


@pytest.mark.parametrize("name", ["controls", "contrl"])
def test_so_is_an_entitys(name):
    with pytest.warns(UserWarning, match="Did you mean control"):
        game_with(type("Blob", (tw.Entity,), {name: hook}))


def test_names_that_are_used_or_whose_hook_is_there_are_not():
    class Blob(tw.Entity):
        def update(self, dt):
            pass

    with warnings.catch_warnings(action="error"):

        class Fine(tw.Game):
            entities = (Blob,)
            near = tw.Radius(5)

            def on_start(self):
                self.on_joined(self.near)

            def on_joined(self, player):
                pass

            def on_started(self):
                pass

    assert Fine.interest is None


def test_an_interest_under_another_name_would_leak_and_so_is_an_error():
    with pytest.raises(tw.DeclarationError, match="call it 'interest'"):
        type("Typo", (Arena,), {"intrest": tw.Radius(5)})


@pytest.mark.parametrize(
    ("hint", "words"),
    [(tuple, r"tuple\[int, int\]"), (np.ndarray, "tw.Grid"), (complex, "tw.structure")],
)
def test_a_type_that_cannot_be_sent_comes_with_one_that_can(hint, words):
    with pytest.raises(tw.DeclarationError, match=words):
        type("Blob", (tw.Entity,), {"__annotations__": {"it": hint}})


def test_mistakes_in_play():
    sim, client = joined()
    with pytest.raises(tw.UsageError, match=r"as in Ship\(\)"):
        sim.game.world.spawn(Ship)
    with pytest.raises(TypeError, match=r"use all\(Ship\)"):
        client.view.get(Ship)
    with pytest.raises(AttributeError, match="field of the game's player_class"):
        client.player.name  # noqa: B018
    with pytest.raises(ValueError, match=r"Ship\.x is too large"):
        sim.game.world.all(Ship)[0].x = 10**400


def test_steady_corrections_are_warned_of_once(caplog):
    class Shaky(tw.Entity):
        x: float

        def control(self, controls, dt):
            self.x += random.random()

    sim, _ = joined(game_with(Shaky), "typical", lambda _: Controls())
    sim.run(12)
    (warning,) = [each.message for each in caplog.records if each.levelno >= logging.WARNING]
    assert "Shaky" in warning and "tickwire lab" in warning


GAME = """
import tickwire as tw

class Controls(tw.Input):
    dx: int = tw.field(min=-1, max=1)

class Blob(tw.Entity):
    score: int = 0
    lives = 3
    top_speed = 5

    def control(self, controls, dt):
        self.lives -= 1
        self.scroe = self._own = self.top_speed

class Lobby(tw.Game):
    controls, entities = Controls, (Blob,)
"""


@pytest.mark.processes
@pytest.mark.parametrize("command", ["check", "lab --link perfect", "bots --port 0 --count 2"])
def test_a_tool_that_never_got_to_play_says_so(tmp_path, command):
    (tmp_path / "game.py").write_text(GAME)
    result = tickwire(*command.split(), "game", "--seconds", 1, cwd=tmp_path)
    said = result.stdout + result.stderr
    words = (
        "no player was given a Blob" if command != "lab --link perfect" else "No Blob was spawned"
    )
    assert words in said and "top_speed" not in said
    if command == "check":
        assert "unless it is 'lives: int = 3'" in said and "Did you mean score" in said


def test_an_import_that_fails_or_plays_shows_only_the_users_part(tmp_path):
    (tmp_path / "game.py").write_text(GAME + "client = tw.host(Lobby, 0)\nwhile True: pass")
    assert "if __name__" in tickwire("serve", "game", cwd=tmp_path).stderr
    (tmp_path / "typo.py").write_text(GAME + "oops(")
    said = tickwire("serve", "typo", cwd=tmp_path).stderr
    assert "SyntaxError" in said and "typo.py" in said and len(said.splitlines()) < 6
