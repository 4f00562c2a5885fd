"""`tw.draw_net_graph`."""

import time
import weakref
from dataclasses import dataclass, field
from typing import Any

from tickwire.client.netgraph.layout import GraphLayout
from tickwire.client.netgraph.painters import Painter, painter_for


@dataclass
class _Graph:
    """One client's net graph, kept from frame to frame."""

    painter: Painter
    chart: GraphLayout = field(default_factory=GraphLayout)


_graphs: weakref.WeakKeyDictionary[Any, _Graph] = weakref.WeakKeyDictionary()


def draw_net_graph(client: Any, target: Any, x: float = 10, y: float = 10) -> None:
    """Draw the last ten seconds of a client's or a peer's network. Call it on each frame, last.

    `target` is a pygame surface, an arcade window, a Panda3D `ShowBase`, or a canvas's 2D context.
    `x` and `y` are pixels from its top left corner.
    """
    kind = painter_for(target)
    if (graph := _graphs.get(client)) is None or type(graph.painter) is not kind:
        graph = _graphs[client] = _Graph(kind())
    if graph.chart.is_due(now := time.perf_counter()):
        graph.chart.add(client.stats, now)
        graph.painter.paint(graph.chart.picture(), target)
    graph.painter.show(target, x, y)
