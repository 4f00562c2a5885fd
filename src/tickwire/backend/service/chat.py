"""Chat outside a match."""

from tickwire.backend.service.calls import Routes

route = Routes("chat")
