"""What the exporter makes of a server's figures."""

from types import SimpleNamespace

import tickwire as tw
from tickwire.metrics import Exporter


def test_every_refusal_is_counted_and_the_usual_causes_start_at_zero():
    stats = tw.types.ServerStats(refusals={tw.Cause.TICKET: 3, tw.Cause.CLOSED: 1})
    with Exporter(SimpleNamespace(stats=stats, tick_watchers=[]), 0) as exporter:
        counts = [
            exporter.registry.get_sample_value("tickwire_refusals_total", {"cause": cause})
            for cause in ("ticket", "closed", "full")
        ]
    assert counts == [3, 1, 0]
