"""A server's figures, for Prometheus. Needs the extra `tickwire[metrics]`."""

from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tickwire.game.closeable import Closeable
from tickwire.game.violations import Offence
from tickwire.net.server_loop import ServerLoop
from tickwire.transport.closing import Cause

_BUCKETS = (0.0005, 0.001, 0.002, 0.004, 0.008, 1 / 60, 1 / 30, 0.05, 0.1, 0.25, 1)
_USUAL_REFUSALS = (Cause.FULL, Cause.PASSWORD, Cause.VERSION, Cause.BANNED, Cause.TICKET)
"""These are exported from the start, as zeros. Any other cause appears once it has happened."""


class Exporter(Closeable):
    """Serves a server's metrics over HTTP, on a thread of its own, until it is closed."""

    def __init__(self, server: ServerLoop, port: int, host: str = "127.0.0.1") -> None:
        self.registry = CollectorRegistry()
        """A game may add metrics of its own."""
        self._server = server
        self._took = self._histogram("tick_seconds", "Time to run a tick and send it.")
        self._late = self._histogram("tick_lateness_seconds", "How late a tick began.")
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        self._http, self._thread = start_http_server(port, host, self.registry)
        self.port: int = self._http.server_port
        server.tick_watchers.append(self._watch)

    def _histogram(self, name: str, words: str) -> Histogram:
        return Histogram(f"tickwire_{name}", words, buckets=_BUCKETS, registry=self.registry)

    def _watch(self, took: float, late: float) -> None:
        self._took.observe(took)
        self._late.observe(late)

    def collect(self) -> Iterator[Metric]:
        stats, count, gauge = self._server.stats, CounterMetricFamily, GaugeMetricFamily
        states = {"connected": stats.players, "dropped": stats.dropped, "bot": stats.bots}
        sizes = {"in": stats.bytes_in, "out": stats.bytes_out}
        datagrams = {"in": stats.datagrams_in, "out": stats.datagrams_out}
        losses = {"in": stats.loss_in, "out": stats.loss_out}
        handshakes = {"answered": stats.handshakes, "throttled": stats.handshakes_throttled}
        causes = (*_USUAL_REFUSALS, *stats.refusals)
        refusals = {cause.value: stats.refusals.get(cause, 0) for cause in causes}
        violations = {kind.value: stats.violations.get(kind, 0) for kind in Offence}
        yield _family(gauge, "players", "Players who have a seat.", "state", states)
        yield _family(count, "bytes", "Bytes, with IP and UDP.", "direction", sizes)
        yield _family(count, "datagrams", "Datagrams.", "direction", datagrams)
        yield _family(gauge, "loss_ratio", "Mean share of packets lost.", "direction", losses)
        yield _family(count, "handshakes", "Key exchanges asked for.", "result", handshakes)
        yield _family(count, "refusals", "Clients that were not let in.", "cause", refusals)
        yield _family(count, "violations", "Rules that clients broke.", "kind", violations)
        yield gauge("tickwire_rooms", "Games that are running.", stats.rooms)
        yield gauge("tickwire_rtt_seconds", "Mean round trip.", stats.rtt)
        yield count("tickwire_junk_datagrams", "Not ours, not authentic, or twice.", stats.junk)
        yield count("tickwire_ticks_given_up", "Ticks lost to stalls.", stats.ticks_given_up)

    def close(self) -> None:
        if self._watch in self._server.tick_watchers:
            self._server.tick_watchers.remove(self._watch)
            self._http.shutdown()
            self._http.server_close()
            self._thread.join()


def _family(kind: Any, name: str, words: str, label: str, values: Mapping[str, float]) -> Any:
    family = kind(f"tickwire_{name}", words, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family
