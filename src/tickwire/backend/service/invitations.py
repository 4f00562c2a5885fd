"""Invitations to a group or a room."""

from tickwire.backend.service.calls import Routes

route = Routes("invitations")
