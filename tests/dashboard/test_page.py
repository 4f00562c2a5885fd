"""The dashboard's page in real Chromium: its tables, its link, its layout and its map."""

import math
import re

import chromium
import pytest
from dashboards import RUDE, STEPS, Club, Operator, is_live, wait_for
from support import failure

import tickwire as tw
from tickwire.server.room import Room

pytestmark = [pytest.mark.browser, chromium.needed]

POLL_FASTER = """
    const wait = setTimeout;
    window.setTimeout = (then, ms, ...rest) => wait(then, ms === 500 ? 30 : ms, ...rest);
"""


@pytest.fixture
def page(new_page):
    page = new_page()
    page.add_init_script(POLL_FASTER)
    return page


@pytest.fixture
def operator(page):
    """This needs `page` so that the server starts in the browser's network."""
    with Operator(Club) as operator:
        yield operator


def test_tick_steps_are_bars_against_the_budget(page, operator, monkeypatch):
    steps = list(STEPS)
    monkeypatch.setattr(Room, "tick_steps", lambda room: list(steps))
    operator.join("a")
    page.goto(operator.url)
    wait_for(operator, page, "#steps", r"Ship.step\s+4.17 ms\s+30.0 ms\s+snapshots\s+0.50 ms")

    def each(selector, value):
        """This is one call, since the page replaces these rows at every refresh."""
        return page.evaluate(f"[...steps.querySelectorAll('{selector}')].map(it => {value})")

    shares = each(".bar", "it.offsetWidth / it.parentNode.offsetWidth")
    assert shares == pytest.approx([1, 0.25, 0.12, 0.03], abs=0.02)
    assert each(".danger", "it.textContent") == ["30.0 ms"]
    assert each(".engine", "it.cells[0].textContent") == ["snapshots"]
    steps.clear()
    operator.until(lambda: page.is_hidden("#steps-panel"))


def test_violations_name_a_player_as_text_after_they_have_left(page, operator):
    red, _ = operator.join("a"), operator.join("a")
    for _ in range(3):
        red.game.introduce(RUDE)
    page.goto(operator.url)
    named = re.escape(RUDE) + r"\s+\(1\)\s+rate, "
    wait_for(operator, page, "#violations", named)
    operator.http.post("kick", params={"player": operator.handle("a")})
    page.locator("#count", has_text="1").wait_for()
    assert re.search(named, page.inner_text("#violations"))
    assert not page.evaluate("window.hacked || document.querySelector('img, td b')")


def test_the_chosen_room_outlasts_a_reload_and_is_said_to_be_gone(page, operator):
    name = "z&room=<i>50%+#\u00e9"
    _, client = operator.join("a"), operator.join(name)

    def shows(room):
        pressed = page.locator("[aria-pressed=true] bdi").all_inner_texts
        operator.until(lambda: is_live(page) and pressed() == [f"room {room}"])
        assert page.is_hidden("#gone")

    page.goto(operator.url)
    shows("a")
    assert page.url == operator.url
    page.get_by_role("button", name=name).click()
    page.reload()
    shows(name)
    assert page.url.startswith(f"{operator.url}&room=")
    operator.leave(client)
    for _ in range(2):
        operator.until(lambda: page.is_visible("#gone"))
        assert page.inner_text("#gone").startswith(f"room {name} is not open on this server.")
        assert page.inner_text("#status") == "1 player in 1 room" and page.is_hidden("#details")
        page.reload()
    client = operator.join(name)
    shows(name)
    page.goto(f"{operator.url}&room=A")
    shows("a")
    page.goto(f"{operator.url}&room=%zz")
    operator.until(lambda: page.is_visible("#gone"))
    page.get_by_role("button", name="room a").click()
    shows("a")


def test_a_room_that_the_operator_did_not_choose_gives_way_when_it_closes(page, operator):
    first, _ = operator.join("a"), operator.join("b")
    page.goto(operator.url)
    operator.until(lambda: is_live(page))
    operator.leave(first)
    wait_for(operator, page, "[aria-pressed=true]", "room b")
    assert page.is_hidden("#gone")


def test_nothing_scrolls_sideways_and_kick_is_in_view(page, operator):
    client = operator.join("w" * 32)
    for _ in range(3):
        client.game.introduce("W" * 300)
    page.goto(operator.url)
    wait_for(operator, page, "#violations", "WWW")
    too_wide = """[...document.querySelectorAll("html, nav, .scroll, dialog")]
        .filter(each => each.scrollWidth > each.clientWidth)
        .map(each => each.className || each.tagName)
    """
    for width in (1440, 1024, 901, 390, 360):
        page.set_viewport_size({"width": width, "height": 800})
        kick = page.locator("#players button")
        box = kick.bounding_box()
        assert 0 < box["x"] < width - box["width"] and page.evaluate(too_wide) == []
        assert page.locator("#players td").nth(1).bounding_box()["width"] > 120
        kick.click()
        assert page.evaluate(too_wide) == []
        page.get_by_role("button", name="Cancel" if width > 360 else "Kick").last.click()
    assert failure(client).cause is tw.Cause.KICKED
    wait_for(operator, page, "#outcome", "was kicked")
    assert page.evaluate(too_wide) == []


def map_width(page):
    left, right = re.search(
        r"from (\S+) to (\S+)", page.get_attribute("#map", "aria-label")
    ).groups()
    return float(right) - float(left)


def test_the_map_leaves_out_a_far_outlier_and_zooms_back_in_after_a_near_one(page, operator):
    client = operator.join("a")
    corners = [(100, 100), (-100, -100)]
    client.game.mark(corners)
    page.goto(operator.url)
    wait_for(operator, page, "#legend", "Marker 2")
    usual = map_width(page)
    client.game.mark([*corners, (4e12, 0)])
    wait_for(operator, page, "#unplotted", "1 beyond the edge")
    assert map_width(page) < 1.6 * usual
    client.game.mark([*corners, (0, 600)])
    operator.until(lambda: map_width(page) > 2 * usual)
    client.game.mark(corners)
    operator.until(lambda: map_width(page) < 1.6 * usual)
    assert page.inner_text("#unplotted") == ""


def test_the_map_holds_still(page, operator):
    page.goto(operator.url)

    def views(updates):
        script = """async updates => {
            const bounds = new (await import("./map_bounds.js")).MapBounds();
            return updates.map(dots => bounds.update(dots, [600, 400]));
        }"""
        return [(*view["centre"], view["scale"]) for view in page.evaluate(script, updates)]

    def circling(update):
        return [[100 * math.cos(update / 3 + n), 100 * math.sin(update / 3 + n)] for n in range(4)]

    assert len(set(views([circling(n) for n in range(200)])[20:])) == 1
    blinking = [circling(n) + [[500, 0]] * (n % 10 == 0) for n in range(200)]
    assert len(set(views(blinking)[20:])) == 1
    for far in (1e4, -1e9, 1.7e308):
        assert all(scale > 1 for *_, scale in views([[*circling(n), [far, far]] for n in range(9)]))
        assert views([[[3, 4], [far, far]]])[0][:2] == pytest.approx((3, 4))
        assert all(map(math.isfinite, views([[[far, far]]])[0]))
    falling = views([[*circling(n), [0, 5 * n * n]] for n in range(60)])
    assert falling[-1][2] > 1
    ((*_, scale),) = views([[[0, 0], [0, 0], [800, 0]]])
    assert 800 * scale < 600  # A player who walks away from the others is no outlier.
