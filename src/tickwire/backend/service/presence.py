"""Which accounts have a client that is running."""

from tickwire.backend.service.calls import Routes

route = Routes("presence")
