"""Playing again with the same players."""

from tickwire.backend.service.calls import Routes

route = Routes("rematches")
