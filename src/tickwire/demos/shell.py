"""What the demos' windows share: the loop, chat, and the keys that spoil the network."""

import functools
import math
import time
from typing import Any, Generic, TypeVar

import pygame

import tickwire as tw
from tickwire.demos.chat import MAX_CHAT, Card, Chatty, heard
from tickwire.game.text import whole_prefix, without_unsafe
from tickwire.testing import Link

G = TypeVar("G", bound=Chatty)
Colour = tuple[int, int, int]

WIDTH, HEIGHT = 1280, 720
_CHAT_WIDTH = 900
WHITE, GREY = (235, 240, 255), (150, 160, 185)
_ON, _OFF = (130, 235, 150), (255, 120, 120)
_PRESETS = {pygame.K_1: "perfect", pygame.K_2: "typical", pygame.K_3: "bad", pygame.K_4: "awful"}
_BUTTONS = {pygame.BUTTON_LEFT: "left", pygame.BUTTON_RIGHT: "right"}


def colour_of(player: tw.Player | None) -> Colour:
    colour = pygame.Color.from_hsva((player.id * 137 + 150) % 360 if player else 0, 50, 100, 100)
    return colour.r, colour.g, colour.b


def aim_from(entity: Any) -> float:
    """The angle from an entity to the mouse, or 0 if there is no entity."""
    x, y = pygame.mouse.get_pos()
    return math.atan2(y - entity.y, x - entity.x) if entity else 0.0


def dim(colour: Colour, share: float) -> Colour:
    red, green, blue = (int(part * min(max(share, 0), 1)) for part in colour)
    return red, green, blue


@functools.lru_cache(maxsize=512)
def text(words: str, size: int, colour: Colour = WHITE, width: int = 0) -> pygame.Surface:
    """An image of these words, which are wrapped if a `width` is given."""
    font, words = _font(size), without_unsafe(words)
    # pygame raises on text that has no width, such as a lone joiner.
    return font.render(words if font.size(words)[0] else "", True, colour, wraplength=width)


@functools.cache
def _font(size: int) -> pygame.font.Font:
    return pygame.font.Font(None, size)


def write(
    screen: pygame.Surface, words: str, size: int, colour: Colour, **anchor: tuple[float, float]
) -> None:
    image = text(words, size, colour)
    screen.blit(image, image.get_rect(**anchor))


def open_window(title: str) -> pygame.Surface:
    pygame.display.init()
    pygame.font.init()
    pygame.display.set_caption(title)
    opened = pygame.display.get_surface()
    return opened or pygame.display.set_mode((WIDTH, HEIGHT), pygame.SCALED | pygame.RESIZABLE)


class Shell(Generic[G]):
    """The base of the demos' windows. A subclass gives `controls` and `draw`."""

    help = ""
    shows_network = False
    """Whether the network panel is shown, which covers a corner of the field."""

    def __init__(self, client: Any, link: Link) -> None:
        """`client` may also be a `tw.Peer` or a `tw.Replay`."""
        self.screen = open_window(type(client.game).__name__)
        self.write = functools.partial(write, self.screen)
        self.circle = functools.partial(pygame.draw.aacircle, self.screen)
        pygame.mouse.set_cursor(pygame.SYSTEM_CURSOR_CROSSHAIR)
        pygame.key.stop_text_input()
        self.client: tw.Client[G] = client
        self._replay = client if isinstance(client, tw.Replay) else None
        self._peer = client if isinstance(client, tw.Peer) else None
        self.compensate = True
        self._link = link
        self._typing: str | None = None
        self._open = True
        self._chat: list[tuple[float, str]] = []

    def controls(self, dx: float, dy: float, pressed: set[str]) -> tw.Input:
        """`pressed` has "left", "right" and "space" if they went down in this frame."""
        raise NotImplementedError

    def draw(self, dt: float) -> None:
        raise NotImplementedError

    def run(self, seconds: float | None) -> None:
        clock = pygame.time.Clock()
        end = math.inf if seconds is None else time.monotonic() + seconds
        try:
            while self._open and time.monotonic() < end:
                dt = clock.tick(120) / 1000
                self.client.update(self._read_input())
                self.draw(dt)
                self._draw_timeline(self._replay) if self._replay else self._draw_network()
                self._draw_chat()
                pygame.display.flip()
        finally:
            pygame.display.quit()

    def draw_scores(self) -> None:
        cards = sorted(self.client.view.all(Card), key=lambda card: -card.score)
        for row, card in enumerate(cards):
            colour, y = colour_of(card.owner), 14 + 21 * row
            self.write(card.name, 23, colour, topright=(WIDTH - 90, y))
            self.write(f"{card.score:,}", 23, colour, topright=(WIDTH - 16, y))

    def _read_input(self) -> tw.Input | None:
        pressed = set()
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                self._open = False
            elif event.type == pygame.MOUSEBUTTONDOWN:
                pressed.add(_BUTTONS.get(event.button, ""))
            elif self._typing is not None:
                self._type(event, self._typing)
            elif event.type == pygame.KEYDOWN:
                pressed.add("space" if event.key == pygame.K_SPACE else "")
                self._command(event.key)
        keys = pygame.key.get_pressed()

        def held(*either: int) -> bool:
            return self._typing is None and any(keys[key] for key in either)

        dx = held(pygame.K_d, pygame.K_RIGHT) - held(pygame.K_a, pygame.K_LEFT)
        dy = held(pygame.K_s, pygame.K_DOWN) - held(pygame.K_w, pygame.K_UP)
        return self.controls(dx, dy, pressed) if self.client.player else None

    def _command(self, key: int) -> None:
        client, link = self.client, self._link
        if key == pygame.K_ESCAPE:
            self._open = False
        elif self._replay:
            self._replay.speed = float(bool(self._replay.speed) != (key == pygame.K_SPACE))
            if step := (key == pygame.K_RIGHT) - (key == pygame.K_LEFT):
                self._replay.seek(self._replay.time + 5 * step)
        elif key == pygame.K_RETURN and client.player:
            self._typing = ""
            pygame.key.start_text_input()
        elif key == pygame.K_n:
            self.shows_network ^= True
        elif key in _PRESETS:
            preset = Link.named(_PRESETS[key])
            for setting in ("rtt", "jitter", "loss", "burst"):
                setattr(link, setting, getattr(preset, setting))
        elif key in (pygame.K_5, pygame.K_6):
            link.rtt = min(max(link.rtt + (0.05 if key == pygame.K_6 else -0.05), 0), 1)
        elif key in (pygame.K_7, pygame.K_8):
            link.loss = min(max(link.loss + (0.05 if key == pygame.K_8 else -0.05), 0), 0.5)
        elif not self._peer:
            client.tuning.prediction ^= key == pygame.K_p
            client.tuning.interpolation ^= key == pygame.K_i
            self.compensate ^= key == pygame.K_l

    def _type(self, event: pygame.Event, typed: str) -> None:
        """A line that is too long is not sent, and stays to be shortened."""
        if event.type == pygame.TEXTINPUT:
            self._typing = typed + event.text
        elif event.type == pygame.KEYDOWN and event.key == pygame.K_BACKSPACE:
            self._typing = typed and whole_prefix(typed, len(typed) - 1)
        elif event.type == pygame.KEYDOWN and event.key in (pygame.K_RETURN, pygame.K_ESCAPE):
            if event.key == pygame.K_RETURN:
                if len(typed) > MAX_CHAT:
                    return
                self.client.game.say(typed)
            self._typing = None
            pygame.key.stop_text_input()

    def _draw_timeline(self, replay: tw.Replay[G]) -> None:
        words = f"Replay  {replay.time:.0f} of {replay.duration:.0f} s"
        self.write(words, 23, WHITE, topleft=(14, 14))
        self.write("arrows seek    space pause", 20, GREY, midbottom=(WIDTH / 2, HEIGHT - 6))

    def _draw_network(self) -> None:
        client, link = self.client, self._link
        self.write(self.help, 20, GREY, midbottom=(WIDTH / 2, HEIGHT - 6))
        if client.reconnecting:
            self.write("Reconnecting", 54, WHITE, center=(WIDTH / 2, HEIGHT / 2))
        if code := getattr(client, "code", None):
            self.write(f"Join code {code}", 28, WHITE, bottomright=(WIDTH - 16, HEIGHT - 36))
        if not self.shows_network:
            words = f"RTT {client.stats.rtt * 1000:.0f} ms    N for the network"
            self.write(words, 20, GREY, topleft=(14, 14))
            return
        tw.draw_net_graph(client, self.screen)
        rows = [
            ("1-4", "perfect, typical, bad, awful", GREY),
            ("5 6", f"added delay {link.rtt * 1000:.0f} ms", GREY),
            ("7 8", f"added loss {link.loss:.0%}", GREY),
            *self._techniques(),
            ("N", "hide this" + "    (relayed)" * (client.path == "relay"), GREY),
        ]
        for row, (key, words, colour) in enumerate(rows):
            self.write(key, 20, WHITE, topleft=(18, 162 + 19 * row))
            self.write(words, 20, colour, topleft=(52 if key else 18, 162 + 19 * row))

    def _techniques(self) -> list[tuple[str, str, Colour]]:
        if self._peer:
            return [("", f"{self._peer.mode}, {self._peer.stats.lead * 1000:.0f} ms guessed", _ON)]
        switches = {
            "P": ("prediction", self.client.tuning.prediction),
            "I": ("interpolation", self.client.tuning.interpolation),
            "L": ("lag compensation", self.compensate),
        }
        return [
            (key, f"{name} {'on' if on else 'off'}", _ON if on else _OFF)
            for key, (name, on) in switches.items()
        ]

    def _draw_chat(self) -> None:
        now, news = time.monotonic(), heard(self.client)
        self._chat += [(now, f"{who}: {words}" if who else words) for who, words in news]
        self._chat = [(at, line) for at, line in self._chat[-6:] if now - at < 12]
        lines = [(line, WHITE) for _, line in self._chat]
        if self._typing is not None:
            lines.append((f"> {self._typing}_", WHITE))
            if (length := len(self._typing)) > MAX_CHAT:
                lines.append((f"Too long to send: {length} of {MAX_CHAT} characters", _OFF))
        bottom = HEIGHT - 36
        for line, colour in reversed(lines):
            image = text(line, 23, colour, _CHAT_WIDTH)
            self.screen.blit(image, image.get_rect(bottomleft=(14, bottom)))
            bottom -= image.get_height() + 4
