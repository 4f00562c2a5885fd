"""Listing, creating and joining the rooms of listed servers."""

from tickwire.backend.service.calls import Routes

route = Routes("rooms")
