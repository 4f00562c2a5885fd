"""The net graph in each engine. An engine is imported only once it is drawn to."""

import functools
from typing import Any, Protocol

from tickwire.client.netgraph.layout import BACKGROUND, HEIGHT, TEXT_SIZE, WIDTH, GraphPicture

_AFTER_DRAWING = 55
"""The sort order that makes a Panda3D task run once the frame has been drawn."""


class Painter(Protocol):
    """Draws the net graph in one engine."""

    def paint(self, picture: GraphPicture, target: Any) -> None:
        """Prepare the picture. This is called a few times a second."""

    def show(self, target: Any, x: float, y: float) -> None:
        """Put the last picture on the target. This is called on each frame."""


class _Pygame:
    """A `Painter` for a pygame surface."""

    def paint(self, picture: GraphPicture, target: Any) -> None:
        import pygame

        pygame.font.init()
        font = pygame.font.Font(None, TEXT_SIZE * 3 // 2)
        self._image = image = pygame.Surface((WIDTH, HEIGHT), pygame.SRCALPHA)
        image.fill(BACKGROUND)
        for line in picture.lines:
            pygame.draw.aalines(image, line.colour, False, line.points)
        for text, x, y, colour, ends_there in picture.labels:
            words = font.render(text, True, colour)
            image.blit(words, (x - ends_there * words.get_width(), y - words.get_height() // 2))

    def show(self, target: Any, x: float, y: float) -> None:
        target.blit(self._image, (x, y))


class _Arcade:
    """A `Painter` for an arcade window."""

    def __init__(self) -> None:
        self._texts: list[Any] = []

    def paint(self, picture: GraphPicture, target: Any) -> None:
        import arcade

        self._picture = picture
        self._texts = self._texts or [
            arcade.Text("", 0, 0, label.colour, TEXT_SIZE * 3 / 4, anchor_y="center")
            for label in picture.labels
        ]
        for text, label in zip(self._texts, picture.labels, strict=True):
            text.text, text.anchor_x = label.text, "right" if label.ends_there else "left"

    def show(self, target: Any, x: float, y: float) -> None:
        import arcade

        top = target.height - y
        with target.default_camera.activate():
            arcade.draw_lbwh_rectangle_filled(x, top - HEIGHT, WIDTH, HEIGHT, BACKGROUND)
            for points, colour in self._picture.lines:
                arcade.draw_line_strip([(x + right, top - down) for right, down in points], colour)
            for text, label in zip(self._texts, self._picture.labels, strict=True):
                if text.position != (place := (x + label.x, top - label.y)):
                    text.position = place
                text.draw()


class _Panda:
    """A `Painter` for a Panda3D `ShowBase`."""

    def paint(self, picture: GraphPicture, target: Any) -> None:
        from panda3d.core import CardMaker, LineSegs, NodePath, TextNode, TransparencyAttrib

        self._node = node = NodePath("net graph")
        node.set_transparency(TransparencyAttrib.M_alpha)
        card, pen = CardMaker(""), LineSegs()
        card.set_frame(0, WIDTH, -HEIGHT, 0)
        card.set_color(*(part / 255 for part in BACKGROUND))
        node.attach_new_node(card.generate())
        for points, colour in picture.lines:
            pen.set_color(*_shares(colour))
            pen.move_to(points[0][0], 0, -points[0][1])
            for right, down in points[1:]:
                pen.draw_to(right, 0, -down)
        node.attach_new_node(pen.create())
        for text, x, y, colour, ends_there in picture.labels:
            label = TextNode("")
            label.text, label.text_color = text, _shares(colour)
            label.align = TextNode.A_right if ends_there else TextNode.A_left
            placed = node.attach_new_node(label)
            placed.set_scale(TEXT_SIZE + 1)
            placed.set_pos(x, 0, -y - TEXT_SIZE / 3)

    def show(self, target: Any, x: float, y: float) -> None:
        """For one frame, as in the other engines."""
        self._node.reparent_to(target.pixel2d)
        self._node.set_pos(x, 0, -y)
        target.task_mgr.add(self._node.detach_node, "net graph", _AFTER_DRAWING, [])


class _Canvas:
    """A `Painter` for a browser's canvas."""

    def paint(self, picture: GraphPicture, target: Any) -> None:
        import js

        self._image = js.OffscreenCanvas.new(2 * WIDTH, 2 * HEIGHT)
        pen = self._image.getContext("2d")
        pen.scale(2, 2)
        pen.fillStyle = f"#{bytes(BACKGROUND).hex()}"
        pen.fillRect(0, 0, WIDTH, HEIGHT)
        pen.font, pen.textBaseline = f"{TEXT_SIZE}px system-ui, sans-serif", "middle"
        for points, colour in picture.lines:
            pen.strokeStyle = f"#{bytes(colour).hex()}"
            pen.stroke(js.Path2D.new("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in points)))
        for text, x, y, colour, ends_there in picture.labels:
            pen.fillStyle = f"#{bytes(colour).hex()}"
            pen.textAlign = "right" if ends_there else "left"
            pen.fillText(text, x, y)

    def show(self, target: Any, x: float, y: float) -> None:
        target.drawImage(self._image, x, y, WIDTH, HEIGHT)


def _shares(colour: tuple[int, ...]) -> tuple[float, ...]:
    return (*(part / 255 for part in colour), 1)


_BY_BASE: dict[tuple[str, str], type[Painter]] = {
    ("pygame", "Surface"): _Pygame,
    ("arcade", "Window"): _Arcade,
    ("direct", "ShowBase"): _Panda,
    ("pyodide", "JsProxy"): _Canvas,
}


@functools.cache
def painter_for(kind: type) -> type[Painter]:
    for base in kind.__mro__:
        if painter := _BY_BASE.get((base.__module__.partition(".")[0], base.__name__)):
            return painter
    raise TypeError(
        "the net graph is drawn on a pygame surface, an arcade window, a Panda3D ShowBase or a "
        f"canvas's context, not on a {kind.__name__}. Its figures are in client.stats"
    )
