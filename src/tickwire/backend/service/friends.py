"""Friends, requests and blocks."""

from tickwire.backend.service.calls import Routes

route = Routes("friends")
