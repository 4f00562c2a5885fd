"""`tw.draw_net_graph`."""

import time
import weakref
from typing import Any

from tickwire.client.netgraph.layout import GraphLayout
from tickwire.client.netgraph.painters import Painter, painter_for

_graphs: weakref.WeakKeyDictionary[Any, tuple[Painter, GraphLayout]] = weakref.WeakKeyDictionary()
"""Each client's net graph, which is kept from frame to frame."""


def draw_net_graph(client: Any, target: Any, x: float = 10, y: float = 10) -> None:
    """Draw the last ten seconds of a client's or a peer's network. Call it on each frame, last.

    `target` is a pygame surface, an arcade window, a Panda3D `ShowBase`, or a canvas's 2D context.
    `x` and `y` are pixels from its top left corner.
    """
    kind = painter_for(target.__class__)
    if client not in _graphs or type(_graphs[client][0]) is not kind:
        _graphs[client] = kind(), GraphLayout()
    painter, layout = _graphs[client]
    if layout.is_due(now := time.perf_counter()):
        layout.add(client.stats, now)
        painter.paint(layout.picture(), target)
    painter.show(target, x, y)
