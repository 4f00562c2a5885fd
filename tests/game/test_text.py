"""People's text stays whole in logs, names and the demos' chat, and can harm nothing."""

import logging

import chromium
import pytest
from arena import Arena
from paths import STORED
from support import frames, joined, play_until, run_until

import tickwire as tw
from tickwire.codec.buffers import Malformed
from tickwire.demos.chat import MAX_CHAT, MAX_NAME, heard
from tickwire.demos.deathmatch.game import Deathmatch
from tickwire.demos.hockey.game import Hockey
from tickwire.demos.saucers.game import Saucers
from tickwire.game.schema.schema import FINGERPRINT_BYTES
from tickwire.testing import Link
from tickwire.tools.cli.web import own_page
from tickwire.transport.join_request import JoinRequest
from tickwire.transport.room_names import room_name
from tickwire.web import Bundle, site

GRAPHEMES = {
    "family": "\U0001f468\u200d\U0001f469\u200d\U0001f467",
    "skin tone": "\U0001f44d\U0001f3fd",
    "variation selector": "\u2764\ufe0f",
    "keycap": "1\ufe0f\u20e3",
    "country": "\U0001f1f3\U0001f1ff",
    "Scotland": "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    "accents": "e\u0323\u0302",
    "conjunct": "\u0915\u094d\u0937\u093f",
    "Hangul": "\u1112\u1161\u11ab",
}
WHOLE = {
    **GRAPHEMES,
    "new emoji": "\U0001fae8\U0001fae9\U0001faff",
    "spaces": "a\u00a0b\u3000c\u202fd\u200be",
    "Persian": "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645\u200f",
}
LINE = " ".join(WHOLE.values())
HARMFUL = "\0\a\b\t\n\r\x1b\x7f\x85\x9b\u2028\u2029\u202a\u202d\u202e\u2066\u2069\ud800\U000e0041"


def over_the_wire(room):
    return JoinRequest.decode(JoinRequest(bytes(FINGERPRINT_BYTES), room=room).encode()).room


def test_printable_keeps_text_whole_and_spells_out_what_can_harm():
    assert tw.printable(LINE) == LINE
    assert tw.printable(LINE + HARMFUL) == LINE + ascii(HARMFUL)[1:-1]


@pytest.mark.parametrize("grapheme", GRAPHEMES.values(), ids=GRAPHEMES)
def test_a_long_line_of_the_log_is_cut_between_graphemes(caplog, grapheme):
    for padding in range(len(grapheme)):
        logging.getLogger("tickwire").warning("%s", "-" * padding + grapheme * 4000)
        assert caplog.messages[-1].replace(grapheme, "") == "-" * padding + "..."


@pytest.mark.parametrize("grapheme", GRAPHEMES.values(), ids=GRAPHEMES)
def test_a_long_reason_is_cut_between_graphemes_and_ends_in_dots(grapheme):
    sim, client = joined()
    sim.game.kick(sim.game.players[0], grapheme * 500)
    run_until(sim, lambda: client.error)
    assert grapheme in client.error.reason
    assert client.error.reason.replace(grapheme, "") == "kicked: ..."


def test_a_rooms_name_can_have_joiners_and_new_emoji(caplog):
    caplog.set_level(logging.INFO, "tickwire")
    name = WHOLE["Persian"].rstrip("\u200f") + WHOLE["family"] + WHOLE["new emoji"]
    with tw.RoomServer(Arena, 0).start() as server:
        with tw.connect(Arena, server.invite, room=name) as client:
            play_until(lambda: client.connected, client)
        with pytest.raises(ValueError, match="the name of a room"):
            tw.connect(Arena, server.invite, room="a\u202eb")
    assert f"room '{name}' has opened" in caplog.messages


def test_a_rooms_name_keeps_what_shapes_its_neighbours():
    for name in (
        *(grapheme for kind, grapheme in GRAPHEMES.items() if kind not in ("accents", "Hangul")),
        "\U0001f3f3\ufe0f\u200d\U0001f308",  # the rainbow flag
        "\U0001f3c3\U0001f3fd\u200d\u2640\ufe0f",  # a woman who runs
        "\u0646\u0627\u0645\u0647\u200c\u0647\u0627",  # Persian
        "\u0dc1\u0dca\u200d\u0dbb\u0dd3",  # Sinhala
        "\u845b\U000e0100",  # a variant of an ideograph
    ):
        assert over_the_wire(room_name(name)) == name
    assert room_name("Red\u2122\ufe0f") == "redtm"


def test_a_rooms_name_has_nothing_that_is_invisible_where_it_stands():
    hidden = "\u200b\ufeff\xad\u200c\u200d\u200e\u200f\u061c\u2060\u2062\u180e\u034f\ufe0f\u3164"
    hidden += "\u115f\u2800\ue000\uffff\U000e0100\U000e0067\U0001d173"
    names = [form.format(each) for each in hidden for form in ("{}", "a{}", "{}a", "a{}b", "1{}")]
    names += ["\u0645\u200c", "\u200c\u0645", "\u0645\u200c\u200c\u0645", "\u0645\u200c \u0645"]
    names += ["\U0001f468\u200d", "\U0001f468\u200da", "\u2764\ufe0f\ufe0f"]
    names += ["\U0001f3f4\U000e0061\U000e0061\U000e0061\U000e007f"]
    for name in names:
        with pytest.raises(ValueError, match=r"visible text, but .* has U\+[0-9A-F]{4}"):
            room_name(name)
        with pytest.raises(Malformed):
            over_the_wire(name)


def chat_after(sim, client):
    return [line for _ in frames(sim, 0.5) for line in heard(client)]


@pytest.mark.parametrize("game", [Saucers, Deathmatch, Hockey])
def test_the_demos_keep_names_and_chat_whole(game):
    sim, client = joined(game)
    name = WHOLE["Persian"] + WHOLE["family"]
    client.game.introduce(name)
    client.game.say(LINE)
    client.game.say("one\ntwo\u202e\x1b")
    assert chat_after(sim, client) == [("", f"{name} has joined"), (name, LINE), (name, "one two")]


def test_a_long_name_is_cut_between_graphemes_with_a_notice():
    sim, client = joined(Saucers)
    client.game.introduce("Red" + WHOLE["family"] * 3)
    notice = f"Red{WHOLE['family'] * 2} has joined (names are cut to {MAX_NAME} characters)"
    assert chat_after(sim, client) == [("", notice)]


def test_a_peers_replay_from_version_0_1_with_a_long_name_still_plays():
    with tw.Replay(Hockey, STORED / "replays" / "hockey-long-name-1.twr") as old:
        old.verify()
        assert old.duration > 1


@pytest.mark.filterwarnings("ignore:no fast renderer")
def test_the_window_draws_any_text_and_keeps_a_long_line_until_it_fits(monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    from tickwire.demos import shell
    from tickwire.demos.saucers.window import Window

    monkeypatch.setattr(pygame.mouse, "set_cursor", lambda _: None)  # that driver has no cursors
    sim, client = joined(Saucers(pause=999))
    window = Window(client, Link())

    def press(key, then=""):
        pygame.event.post(pygame.Event(pygame.KEYDOWN, key=key))
        for character in then:
            pygame.event.post(pygame.Event(pygame.TEXTINPUT, text=character))
        window._read_input()
        window.draw(0)
        window._draw_chat()

    try:
        for words in (*WHOLE.values(), *LINE, *HARMFUL, ""):
            assert shell.text(words, 23).get_height() > 0
        client.game.introduce("\u200d")
        fitting = LINE.ljust(MAX_CHAT - 1, "W")
        press(pygame.K_RETURN, then=fitting + WHOLE["family"])
        press(pygame.K_RETURN)
        pygame.image.save(window.screen, tmp_path / "too-long.png")
        assert chat_after(sim, client) == [("", "\u200d has joined")]
        press(pygame.K_BACKSPACE)
        press(pygame.K_RETURN)
        assert chat_after(sim, client) == [("\u200d", fitting)]
    finally:
        pygame.display.quit()


@pytest.mark.browser
@chromium.needed
def test_the_page_keeps_text_whole_and_keeps_a_long_line_until_it_fits(new_page, tmp_path):
    files = site(Bundle(Saucers), page=own_page(Saucers), pyodide=chromium.PYODIDE)
    page, name = new_page(), WHOLE["family"] * 3
    with tw.Server(Saucers(pause=999), 0, web=tw.Web(files=files)).start() as server:
        page.goto(server.url)
        page.get_by_text("Player 1").wait_for()
        page.focus("#name")
        page.keyboard.insert_text(name)
        page.keyboard.press("Enter")
        page.keyboard.press("Enter")
        fitting = LINE.ljust(MAX_CHAT, "\U0001f600")
        page.keyboard.insert_text(fitting + "!")
        page.keyboard.press("Enter")
        page.get_by_text("Too long to send: 121 of 120").wait_for()
        page.screenshot(path=tmp_path / "too-long.png")
        page.keyboard.press("Backspace")
        page.keyboard.press("Enter")
        page.wait_for_function("line => chat.textContent.endsWith(line)", arg=f"{name}: {fitting}")
        assert not page.inner_text("#too-long")
