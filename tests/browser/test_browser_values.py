"""Structures, unions, sets and grids in real Chromium."""

import random

import chromium
import pytest
from quarry_game import Bat, Digger, Fly, Item, Quarry, Tile, Vec

import tickwire as tw
from tickwire.web import Bundle, site

pytestmark = [pytest.mark.browser, chromium.needed]

JOIN = """async () => {
  const tw = await import("./tickwire/tickwire.js");
  window.failure = (work) => Promise.try(work).catch((e) => `${e.name}: ${e.message}`);
  const screen = { progress() {}, password: () => null, error() {}, hide() {} };
  window.join = (hello) => tw.connect({ hello, screen });
  Object.assign(window, { client: await join({ name: "Al" }), seen: [], controls: {} });
  Object.assign(window, { game: client.game, me: client.view.all("Digger")[0] });
  window.play = () => setInterval(() => (client.update(controls), seen.push(...client.events)), 16);
  window.timer = play();
  window.change = (field) => seen.findLast((event) => event.field === field);
  window.plain = (value) => JSON.parse(JSON.stringify(value, (_, it) => {
    const cls = [Map, Set, Uint8Array].find((each) => it instanceof each);
    return it === me ? "me" : cls ? { [cls.name]: [...it] } : it;
  }));
}"""


@pytest.fixture
def quarry(new_page, tmp_path):
    """A page that has joined, and a function that changes the game and waits for the page."""
    (tmp_path / "empty.html").write_text("<!doctype html><body>")
    files = site(Bundle(Quarry), page=tmp_path / "empty.html", pyodide=chromium.PYODIDE)
    with tw.Server(Quarry, 0, web=tw.Web(files=files)).start() as server:
        (page := new_page()).goto(server.url)
        page.evaluate(JOIN)

        def edit(change):
            def marked(game):
                change(game)
                game.greeting += "."
                return game.greeting

            page.wait_for_function("it => game.greeting === it", arg=server.call(marked).result())

        yield page, edit


def test_structured_values_cross_both_ways(quarry):
    page, edit = quarry
    assert page.evaluate("game.greeting") == "Hello(name='Al', colour=(0, 0, 0))"
    assert page.evaluate("plain([me.pos, me.bag, me.order, me.notes, game.crews])") == [
        {"x": 0, "y": 0},
        [{"kind": "pick", "count": 1, "tags": []}, None],
        None,
        {"title": "day 1"},
        [["me", 1]],
    ]

    def plan(game):
        digger = game.world.all(Digger)[0]
        digger.order, digger.notes["page"] = Fly(Vec(1, 2)), 3
        digger.bag[0].tags.append("old")
        game.chests[3, 4] = Item("gem")
        game.lit.add((5, 6))

    edit(plan)
    page.wait_for_function("me.order && change('bag')")
    assert page.evaluate("""[
      me.order, me.notes.page, change("bag").old[0].tags, change("bag").new[0].tags,
      change("bag").new === me.bag, change("bag").cells, change("order").old,
      game.chests.get([3, 4]).kind, game.chests.has([4, 3]), game.lit.has([5, 6]),
    ]""") == [
        *({"$type": "Fly", "to": {"x": 1, "y": 2}}, 3, [], ["old"], True, [], None),
        *("gem", False, True),
    ]

    page.evaluate("controls = { move: { x: 9, y: 0 }, stance: 'duck', dig: [17, 2000] }")
    page.wait_for_function("me.pos.x > 0.1 && me.stance === 'duck' && change('tiles')")
    assert page.evaluate("[game.tiles.get(17, 2000), change('tiles').cells]") == [
        "AIR",
        [[17, 2000]],
    ]

    page.evaluate("""() => {
      const table = new Map([[[1, 2], { title: "a" }]]);
      const items = [{ kind: "axe" }];
      const usual = [items, null, table, new Set([2, 1]), [1, "GOLD"], Uint8Array.of(7)];
      window.echo = (at, value) => game.echo(usual.with(at, value));
    }""")
    axe = {"kind": "axe", "count": 1, "tags": []}
    assert page.evaluate("echo(1, me).then(plain)") == [
        *([axe], "me", {"Map": [[[1, 2], {"title": "a"}]]}),
        *({"Set": [1, 2]}, [1, "GOLD"], {"Uint8Array": [7]}),
    ]
    for option in ({"$type": "Walk", "to": {"x": 1, "y": 2}}, "GOLD", "text", 2.5, 2, None):
        assert page.evaluate("async it => (await echo(1, it))[1]", option) == option
    called = page.wait_for_function("seen.find((event) => event.name === 'found')?.args")
    assert called.json_value() == {"item": axe, "by": {"$type": "Fly", "to": {"x": 1, "y": 2}}}

    for mistake, words in {
        "echo(0, [{}])": "Quarry.echo(things).0 needs 'kind'",
        "echo(0, [{ kind: 'a', size: 1 }])": "has no 'size'. It has kind, count, tags",
        "echo(0, [{ kind: 3 }])": "(things).0.kind must be a str, not int 3",
        "echo(0, [{ kind: 'a', count: 100 }])": "count must be from 0 to 99, not 100",
        "echo(0, [{ kind: '' }])": "is not a valid Item: it has no kind",
        "echo(0, [[1]])": "must be a Item, which is an object with kind, count, tags, not [1]",
        "echo(0, null)": "must be an array, not null",
        "echo(1, { to: [1, 2] })": "needs a $type, to say which it is: 'Walk' or 'Fly'",
        "echo(1, { $type: 'Fly', to: { x: 1 } })": "(things).1.to needs 'y'",
        "echo(1, { $type: 'Swim' })": "not a Swim",
        "echo(2, new Map([[[1], {}]]))": "must be an array of 2 values, not [1]",
        "echo(2, 3)": "must be a Map or an object, not 3",
        "echo(3, [{}])": "must be a number, not {}",
        "echo(4, [3])": "must be one of 1, 'two'",
        "echo(5, 'abc')": "must be a Uint8Array, not 'abc'",
        "client.update({ move: { x: 'a', y: 0 } })": "Controls.move.x must be a number",
        "client.update({ stance: 'lie' })": "Controls.stance must be one of 'stand', 'duck'",
        "join({ name: 'Bo', colour: [1] })": "the hello of Quarry.colour must be an array of 3",
        "game.tiles.get(0.5, 1)": "this grid takes 2 whole numbers",
        "me.bag[0].tags.push('a')": "Cannot add",
    }.items():
        said = page.evaluate(f"failure(() => {mistake})")
        assert said.startswith("TypeError: ") and words in said, said


def test_edits_reach_the_page_and_leave_the_rest_as_it_was(quarry):
    page, edit = quarry

    def fill(game):
        game.rows = [[Item("a", x % 90) for x in range(200)] for _ in range(9)]
        game.heights = list(range(5000))
        game.chests = {(n, n): Item("b") for n in range(200)}

    def touch(game):
        game.rows[7][8].count = 99
        game.chests[9, 9].tags.append("open")
        game.tiles[2047, 15:17] = Tile.GOLD
        game.heat[8, 2, 9] = 0.5

    edit(fill)
    page.evaluate("void (window.was = { ...game })")
    page.evaluate("game.chests.delete(game.chests.keys().next().value), game.rows = null")
    edit(touch)
    assert page.evaluate("""[
      game.rows.filter((row, at) => row !== was.rows[at]).length,
      game.rows[7].filter((item, at) => item !== was.rows[7][at]).map((item) => item.count),
      [...game.chests].filter(([key, item]) => item !== was.chests.get(key)).map(([key]) => key),
      game.heights === was.heights, game.crews === was.crews, change("rows").old === was.rows,
    ]""") == [1, [99], [[0, 0], [9, 9]], True, True, True]
    assert page.evaluate("""[
      game.tiles.shape, game.tiles.cell, game.tiles.cellAt(33, -1), change("tiles").cells,
      game.tiles.get(2047, 16), change("tiles").old.get(2047, 16), game.tiles.get(2048, 0),
      game.heat.get(8, 2, 9), game.heat.cell, change("heat").cells,
    ]""") == [
        *([2048, 2048], 16, [2, -1], [[2047, 15], [2047, 16]]),
        *("GOLD", "DIRT", None, 0.5, None, [[8, 2, 9]]),
    ]

    rng, expected = random.Random(1), []

    def shuffle(game):
        for _ in range(3):
            game.heights.insert(rng.randrange(5000), game.heights.pop(rng.randrange(5000)))
            rng.choice(game.rows).insert(rng.randrange(20), rng.choice(game.rows).pop())
            game.chests[key] = game.chests.pop(key := rng.choice(list(game.chests)))
            game.lit ^= {(rng.randrange(4), 0)}
        counts = [[item.count for item in row] for row in game.rows]
        keys = [[list(key) for key in each] for each in (game.chests, game.lit)]
        expected[:] = [list(game.heights), counts, *keys]

    shown = """[game.heights, game.rows.map((row) => row.map((item) => item.count)),
                [...game.chests.keys()], [...game.lit]]"""
    for _ in range(8):
        edit(shuffle)
        assert page.evaluate(shown) == expected

    page.evaluate("clearInterval(timer), seen.length = 0")
    edit(lambda game: game.tiles.__setitem__((1, 1), Tile.AIR))
    edit(lambda game: game.tiles.__setitem__((900, 0), Tile.AIR))
    assert page.evaluate("""() => {
      client.update();
      const event = client.python.events.find((each) => each.field === "tiles");
      return [client.events.find((each) => each.field === "tiles").cells, `${event.cells}`];
    }""") == [[[1, 1], [900, 0]], "[(1, 1), (900, 0)]"], "frames that were not drawn are merged"


def test_the_default_page_finds_positions_in_vectors_and_rects(new_page):
    files = site(Bundle(Quarry), pyodide=chromium.PYODIDE)
    with tw.Server(Quarry, 0, web=tw.Web(files=files)).start() as server:
        (page := new_page()).add_init_script("""
          window.labels = {};
          const { fillText } = CanvasRenderingContext2D.prototype;
          CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
            labels[text] = [x, y];
            fillText.call(this, text, x, y);
          };""")
        page.goto(f'{server.url}?hello={{"name":"Al"}}')
        page.wait_for_function("labels.Cart && labels.Bat && labels['Digger (you)']")
        cart, me, bat = page.evaluate("[labels.Cart, labels['Digger (you)'], labels.Bat]")
        assert cart[0] < me[0] < bat[0] and bat[1] < me[1] < cart[1]


def test_a_page_reads_the_time_scale(quarry):
    page, edit = quarry
    assert page.evaluate("game.time_scale") == 1
    edit(lambda game: setattr(game, "time_scale", 0.25))
    page.wait_for_function("change('time_scale')")
    assert page.evaluate("[game.time_scale, change('time_scale').new]") == [0.25, 0.25]


def test_a_page_sees_a_rider_move_with_its_carrier(quarry):
    page, edit = quarry
    assert page.evaluate("(window.bat = client.view.all('Bat')[0]).attached_to") is None
    edit(lambda game: game.world.all(Bat)[0].attach(game.world.all(Digger)[0]))
    edit(lambda game: game.world.all(Digger)[0].teleport(pos=Vec(10, 20)))
    page.wait_for_function("bat.attached_to === me && bat.position.join() === '13,17'")
