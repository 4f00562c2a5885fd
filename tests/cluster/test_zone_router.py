"""A client's choice of links in a world, with connections whose endings the test decides."""

from types import SimpleNamespace
from unittest.mock import Mock

from zoned_game import Realm

from tickwire.client.zone_router import ZoneRouter
from tickwire.codec.buffers import Reader
from tickwire.game.game import schema_of
from tickwire.replication.messages import MessageType
from tickwire.transport.closing import NOT_HERE, Cause, Disconnected
from tickwire.transport.join_request import JoinIntent
from tickwire.transport.redirects import Redirect, Route


class ScriptedConnector:
    """Each of its connections has sent 100 bytes and received 10."""

    game, room, server_key = Realm, "", None

    def __init__(self):
        self.now, self.opened = 0.0, []

    def reach(self, address, kind):
        return SimpleNamespace(kind="udp", now=lambda: self.now, clock_offset=lambda: 0.0)

    def connect(self, transport, target, key):
        connection = Mock(transport=transport, ending=None, server_key=b"world")
        connection.established = Mock(bytes_sent=100, bytes_received=10, closed=False)
        connection.established.close = lambda cause, reason: setattr(
            connection, "ending", connection.ending or Disconnected(cause, reason)
        )
        self.opened.append(connection)
        return connection


def redirect(connection, room):
    target = Redirect("b.example:7777", room, JoinIntent.NEW_SEAT)
    connection.ending = Disconnected(Cause.REDIRECTED, NOT_HERE, target)


def test_a_zone_that_is_given_up_for_another_has_its_bytes_counted_once():
    connector = ScriptedConnector()
    router = ZoneRouter(connector, Mock(schema=schema_of(Realm)))

    def frame(now):
        connector.now = now
        assert router.transmit(now) is None

    connector.opened[0].ending = Disconnected(Cause.REDIRECTED, NOT_HERE)
    frame(0)
    slow_node = connector.opened[-1]
    router.read_message(router.home, *route_to("a.example:7777"))
    frame(1.1)
    frame(1.7)  # It asks the second node, while the first has yet to answer.
    redirect(connector.opened[-1], "silent")
    frame(1.8)
    redirect(slow_node, "other")
    frame(5.9)
    rooms = [link.target.room for link in router.links]
    assert "other" in rooms and "silent" not in rooms
    assert router.traffic == (100 * len(connector.opened), 10 * len(connector.opened))


def route_to(address):
    """The message by which a client learns of one more node."""
    return MessageType.ROUTE, Reader(Route((), (address,)).encode())
