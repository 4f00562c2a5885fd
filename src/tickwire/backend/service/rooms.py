"""Listing, creating and joining the rooms of listed servers."""

from tickwire.backend.match_models import Admission
from tickwire.backend.service.calls import RouteCall, Routes
from tickwire.backend.service.database import Row
from tickwire.backend.service.server_list import issue_ticket

route = Routes("rooms")


def invited_ticket(call: RouteCall, server: Row, room: str) -> Admission:
    """The caller's ticket for a room to which a friend who is in it has invited them."""
    return issue_ticket(call, server)
