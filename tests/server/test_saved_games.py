"""`save=` in the simulator. A simulation that is not closed stands for a server that is killed."""

import json
import logging

import pytest
from full_disk import files_in, full_disk
from saved_game import (
    BOB,
    Arrow,
    Character,
    Chest,
    Controls,
    First,
    Second,
    enter,
    leave,
    release,
)
from support import run_until

import tickwire as tw
from tickwire.testing import Simulation

SAVED = 3.1
"""Enough seconds for a save."""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "saves" / "mine.save"


def hero_with(annotations, **body):
    return release(type("Hero", (Character,), {"__annotations__": annotations, **body}))


def visit(game, path, **changes):
    """Start a release, change Ann's hero, and stop. Returns its fields as they were found."""
    with Simulation(game, save=path) as sim:
        _, hero = enter(sim)
        found = {field.name: getattr(hero, field.name) for field in tw.fields(hero)}
        for name, value in changes.items():
            setattr(hero, name, value)
    return found


def test_a_character_survives_a_log_out_a_kill_a_renamed_field_and_a_roll_back(path):
    sim = Simulation(First, save=path)
    ann, hero = enter(sim)
    hero.gold, hero.bag = 50, ["axe"]
    leave(sim, ann)
    enter(sim)[1].gold += 1
    sim.run(SAVED)

    sim = Simulation(Second, save=path)
    _, hero = enter(sim)
    assert (hero.coins, hero.mana, hero.bag) == (51, 7, ["axe"])
    dragon = sim.game.world.spawn(Second.Dragon(heat=900), owner=hero.owner)
    wild = sim.game.world.spawn(Second.Dragon(heat=1))
    hero.coins, hero.mana, hero.friends = 60, 3, [dragon, sim.game.chest, wild]
    sim.game.chest.opened_by = wild
    sim.run(SAVED)

    with Simulation(First, save=path) as sim:
        _, hero = enter(sim)
        assert (hero.gold, hero.friends) == (60, [sim.game.chest])
        hero.gold = 65
        sim.game.world.spawn(Arrow())

    with Simulation(Second, save=path) as sim:
        _, hero = enter(sim)
        assert (hero.coins, hero.mana) == (65, 3)
        assert [each.id for each in hero.friends] == [dragon.id, sim.game.chest.id, wild.id]
        assert (hero.friends[0].heat, hero.friends[0].owner) == (900, hero.owner)
        assert sim.game.chest.opened_by.heat == 1 and len(sim.game.world.all(Arrow)) == 1


def test_the_saved_world_replaces_that_of_on_start_and_the_clock_and_ids_go_on(path):
    with Simulation(First, save=path) as sim:
        ann, _ = enter(sim)
        sim.game.chest.coins, sim.game.chest.x = 4, 0.123456
        gone = sim.game.world.spawn(Arrow())
        sim.game.world.despawn(gone)
    with Simulation(First, save=path) as again:
        game = again.game
        assert game.world.all(tw.Entity) == [game.chest]
        assert (game.chest.coins, game.chest.x, game.tick) == (4, 0.123456, sim.game.tick)
        assert (game.visits, game.present, game.stops) == (1, 0, 1)
        bob, hero = enter(again, BOB)
        assert hero.id > gone.id and bob.player.id > ann.player.id
        assert bob.view.get(game.chest.id).coins == 4
        game.world.despawn(game.chest)
    assert Simulation(First, save=path).game.world.all(Chest) == []


def test_those_who_were_playing_at_a_kill_leave_at_the_next_start(path):
    sim = Simulation(First, save=path)
    _, hero = enter(sim, ticket=(ticket := tw.types.Ticket(tw.types.Account("ann", "Ann"))))
    hero.gold = 2
    sim.game.world.spawn(Arrow(), owner=hero.owner)
    sim.run(SAVED)
    hero.gold = 3
    again = Simulation(First, save=path)
    assert (again.game.players, again.game.present, again.game.stops) == ((), 0, 0)
    assert again.game.world.all(tw.Entity) == [again.game.chest]
    sim.close()  # It has been killed, and so writes nothing.
    assert enter(again, BOB, ticket=ticket)[1].gold == 2


@pytest.mark.parametrize("is_killed", [False, True])
def test_bots_play_on_unless_their_brain_cannot_be_found(path, is_killed):
    class Busy(First):
        def on_start(self):
            self.add_bot(lambda bot: Controls(dx=1))

        def retreat(self, bot):
            return Controls(dx=-1)

    sim = Simulation(Busy, save=path)
    sim.game.add_bot(sim.game.retreat)
    sim.game.add_bot(lambda bot: None)
    sim.run(SAVED)
    if not is_killed:
        sim.close()
    sim = Simulation(Busy, save=path)
    sim.run(2)
    assert [player.id for player in sim.game.players] == [1, 2] and sim.game.present == 2
    assert [hero.x for hero in sim.game.world.all(Busy.Hero)] == pytest.approx([51, -51], abs=1.1)


def test_a_host_that_hands_its_match_over_saves_it(path):
    class Moving(First):
        host_migration = True

    sim = Simulation(Moving, save=path)
    host, hero = enter(sim, host=True)
    enter(sim, BOB)
    hero.gold, old = 6, sim.game
    sim.run(1)
    host.close()
    run_until(sim, lambda: sim.game is not old)
    sim = Simulation(Moving, save=path)
    assert (enter(sim, host=True)[1].gold, sim.game.stops) == (6, 0)


def test_on_save_is_kept_through_a_release_without_it_and_through_its_own_errors(path):
    class Noting(First):
        notes = b"new"

        def on_save(self):
            return self.notes

        def on_restore(self, data):
            self.notes = data

    Simulation(First, save=path).close()
    with Simulation(Noting, save=path) as sim:
        assert sim.game.notes == b"new"
        sim.game.notes = b"\xff"
    Simulation(First, save=path).close()
    with Simulation(Noting, save=path, raise_errors=False) as sim:
        sim.game.notes = None
    assert Simulation(Noting, save=path).game.notes == b"\xff"
    Noting.on_restore = lambda self, data: data.decode()
    with pytest.raises(tw.SaveError, match="on_restore has raised UnicodeDecodeError"):
        Simulation(Noting, save=path)


def test_each_save_has_every_change_since_the_one_before(path):
    sim = Simulation(First, save=path)
    chests = [sim.game.world.spawn(Chest(coins=n)) for n in range(600)]
    _, hero = enter(sim)
    hero.skills = {"dig": 1.0}
    sim.run(SAVED)
    sim.game.world.despawn(chests[3])
    chests[550].coins, hero.skills["dig"] = -1, 1.01  # That is less than a step.
    sim.game.world.columns(Chest).x[7] = 2.5
    hero.bag += ["stone"] * 2000
    sim.run(SAVED)
    again = Simulation(First, save=path)
    assert repr(again.game.world.all(Chest)) == repr(sim.game.world.all(Chest))
    _, back = enter(again)
    assert (back.skills, back.bag) == ({"dig": 1.01}, ["stone"] * 2000)


def test_a_world_at_rest_is_written_only_once_a_minute(path):
    sim = Simulation(First, save=path)
    sim.run(SAVED)
    first = path.read_bytes()
    sim.run(30)
    assert path.read_bytes() == first
    sim.run(35)
    assert json.loads(path.read_bytes())["tick"] > 60 * First.tick_rate


@pytest.mark.parametrize("is_persistent", [False, True])
@pytest.mark.parametrize("is_killed", [False, True])
def test_a_players_fields_come_back_only_if_their_class_is_persistent(
    path, is_persistent, is_killed
):
    def club(score_name, **options):
        body = {"__annotations__": {score_name: int}, score_name: tw.field(**options)}

        class Club(First):
            player_class = type("Member", (tw.Player,), body | {"persistent": is_persistent})
            hello_class = str
            left: list[str]

            def on_start(self):
                self.add_bot(hello="Bot")

            def on_leave(self, player):
                self.left.append(f"{player.hello} {player.mood} {getattr(player, score_name)}")

        return Club

    sim = Simulation(club("score"), save=path)
    enter(sim, hello="Ann")
    for player in sim.game.players:
        player.score, player.mood = 10 * player.id, "calm"
    sim.run(SAVED) if is_killed else sim.close()
    sim = Simulation(club("points", was="score"), save=path)
    client, _ = enter(sim, hello="Anna")
    bot, ann = sim.game.players
    assert sim.game.left == ["Ann calm 20"] and (bot.points, bot.hello, bot.mood) == (
        10,
        "Bot",
        "calm",
    )
    assert (ann.points, ann.hello, hasattr(ann, "mood")) == (20 * is_persistent, "Anna", False)
    assert client.player.points == ann.points and [each.name for each in tw.fields(ann)] == [
        "points"
    ]


class TestReleases:
    @pytest.mark.parametrize("is_killed", [False, True])
    def test_a_release_in_which_a_type_is_not_persistent_loses_no_character(self, path, is_killed):
        sim = Simulation(new := hero_with({"gold": int}), save=path)
        enter(sim)[1].gold = 4
        sim.run(SAVED) if is_killed else sim.close()
        assert visit(hero_with({"gold": int}, persistent=False), path, gold=1)["gold"] == 0
        assert visit(new, path)["gold"] == 4

    def test_a_field_that_is_renamed_without_was_is_warned_of_and_can_be_got_back(
        self, path, caplog
    ):
        visit(hero_with({"gold": int}), path, gold=9)
        assert visit(hero_with({"coins": int}), path)["coins"] == 0
        assert "has Hero.gold, which the game does not declare" in caplog.text
        mended = hero_with({"coins": int}, coins=tw.field(was="gold"))
        assert visit(mended, path, coins=0)["coins"] == 9
        assert visit(mended, path)["coins"] == 0

    def test_a_field_follows_two_renames_forwards_and_back(self, path):
        one, two = hero_with({"a": int}), hero_with({"b": int}, b=tw.field(was="a"))
        three = hero_with({"c": int}, c=tw.field(was=("b", "a")))
        visit(one, path, a=1)
        assert visit(three, path, c=2)["c"] == 1
        assert visit(two, path, b=3)["b"] == 2
        assert visit(one, path, a=4)["a"] == 3
        assert visit(three, path)["c"] == 4

    def test_a_hook_converts_a_changed_type_and_the_old_release_still_finds_its_value(self, path):
        def convert_saved(cls, name, value):
            assert name == "purse"
            return {"gold": value}

        old, hook = hero_with({"gold": int}), classmethod(convert_saved)
        new = hero_with({"purse": dict[str, int]}, purse=tw.field(was="gold"), convert_saved=hook)
        visit(old, path, gold=5)
        assert visit(new, path, purse={"gold": 5, "gems": 1})["purse"] == {"gold": 5}
        assert visit(old, path)["gold"] == 5
        assert visit(new, path)["purse"] == {"gold": 5, "gems": 1}
        visit(old, path, gold=8)
        assert visit(new, path)["purse"] == {"gold": 8}

    def test_an_int_and_a_float_stand_for_each_other_where_nothing_is_lost(self, path):
        visit(hero_with({"gold": int}), path, gold=5)
        assert repr(visit(hero_with({"gold": float}), path)["gold"]) == "5.0"
        assert repr(visit(hero_with({"gold": int}), path)["gold"]) == "5"

    @pytest.mark.parametrize(
        ("before", "value", "after", "body"),
        [
            (float, 2.5, int, {}),
            (int, 5, bool, {}),
            (int, 5, str, {}),
            (int, 500, int, {"gold": tw.field(max=100)}),
            (str, "KING", type(Character().job), {}),
            (list[str], ["ab"], dict[str, str], {}),
            (str, "x", int, {"convert_saved": staticmethod(lambda name, value: int(value))}),
            (str, "x", int, {"convert_saved": staticmethod(lambda name, value: None)}),
        ],
    )
    @pytest.mark.parametrize("is_playing", [False, True])
    def test_a_value_that_cannot_be_read_stops_the_start_and_changes_nothing(
        self, path, before, value, after, body, is_playing
    ):
        sim = Simulation(old := hero_with({"gold": before}), save=path)
        _, hero = enter(sim)
        hero.gold = value
        sim.run(SAVED) if is_playing else sim.close()
        saved = path.read_bytes()
        with pytest.raises(tw.SaveError, match=rf"mine.save: entity {hero.id}\b.*Hero.gold cannot"):
            Simulation(hero_with({"gold": after}, **body), save=path)
        assert path.read_bytes() == saved and visit(old, path)["gold"] == value

    def test_the_games_own_fields_follow_the_same_rules(self, path):
        class Old(tw.Game):
            day: int = 0
            weather: str = ""

        class New(tw.Game):
            date: int = tw.field(was="day")
            seed: int = 0

            def on_start(self):
                self.seed = 12

        Simulation(Old(day=3, weather="rain"), save=path).close()
        with Simulation(New, save=path) as sim:
            assert (sim.game.date, sim.game.seed) == (3, 12)
            sim.game.date = 4
        game = Simulation(Old, save=path).game
        assert (game.day, game.weather) == (4, "rain")

    def test_a_former_name_cannot_be_another_fields(self):
        with pytest.raises(tw.DeclarationError, match=r"Hero\.coins was 'gold', but another"):
            hero_with({"gold": int, "coins": int}, coins=tw.field(was="gold"))


class TestTheFile:
    def test_a_full_disk_leaves_the_last_save_and_the_game_saves_again_later(self, path, caplog):
        sim = Simulation(First, save=path)
        sim.run(SAVED)
        before, sim.game.chest.coins = files_in(path.parent), 77
        with caplog.at_level(logging.ERROR), full_disk(100):
            sim.run(2 * SAVED)
        assert files_in(path.parent) == before
        assert caplog.text.count("could not be saved") == 1 and "mine.save" in caplog.text
        sim.run(SAVED)
        assert Simulation(First, save=path).game.chest.coins == 77

    @pytest.mark.parametrize(
        ("damage", "words"),
        [
            (lambda data: data[:-9], "is damaged: .* line"),
            (lambda data: b"\x80PNG", "not a saved game"),
            (lambda data: b"[1]", "not a saved game"),
            (lambda data: data.replace(b'"version": 1', b'"version": 2'), "newer Tickwire"),
            (lambda data: data.replace(b'"put_away"', b'"away"'), "'put_away' is missing"),
            (lambda data: data.replace(b'"id": 2', b'"id": 1'), "two entities have the id 1"),
            (lambda data: data.replace(b'"x": 5.0', b'"x": NaN'), "entity 1: Chest.x cannot"),
        ],
    )
    def test_a_damaged_file_is_refused_and_left_alone(self, path, damage, words):
        visit(First, path)
        path.write_bytes(damaged := damage(path.read_bytes()))
        with pytest.raises(tw.SaveError, match=words):
            Simulation(First, save=path)
        assert path.read_bytes() == damaged

    @pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
    def test_it_opens_after_an_editor_has_saved_it(self, path, encoding):
        visit(First, path, bag=["\u00e9p\u00e9e"])
        text = json.dumps(json.loads(path.read_bytes()), indent=2, ensure_ascii=False)
        path.write_text(text, encoding, newline="\r\n")
        assert visit(First, path)["bag"] == ["\u00e9p\u00e9e"]

    def test_an_empty_file_is_a_new_game_and_a_folder_is_refused(self, tmp_path):
        (tmp_path / "new").touch()
        assert visit(First, tmp_path / "new")["gold"] == 0
        with pytest.raises(tw.SaveError, match="saved in a file"):
            Simulation(First, save=tmp_path)

    def test_peers_refuse_it(self, path):
        with pytest.raises(ValueError, match="save is for a server"):
            Simulation(First, mode="rollback", save=path)
