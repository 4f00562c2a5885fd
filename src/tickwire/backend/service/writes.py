"""One atomic write over several records, wallets and accounts."""

from tickwire.backend.service.calls import Routes

route = Routes("writes")
