"""Messages between nodes, through a real NATS server."""

import contextlib
import random

import nats_server
import pytest
from support import play_until

from tickwire.cluster.broker import Broker
from tickwire.cluster.bus import NatsBus

pytestmark = [pytest.mark.cluster, nats_server.needed]


def test_a_message_over_max_payload_arrives_whole_and_in_its_turn(tmp_path):
    with contextlib.ExitStack() as stack:
        nats = stack.enter_context(contextlib.closing(nats_server.Nats(tmp_path)))
        west, east = (
            stack.enter_context(contextlib.closing(NatsBus(Broker(nats.url), b"world", name)))
            for name in ("west", "east")
        )
        play_until(lambda: west.send("east", b"{}") or east.receive())
        sent, got = [b"[1]", b"[" + random.Random(1).randbytes(3 << 20), b"[2]"], []
        for data in sent:
            west.send("east", data)
        play_until(lambda: got.extend(east.receive()) or b"[2]" in got)
        assert [data for data in got if data != b"{}"] == sent
