"""The part of a player's client that reads their wallet."""

from tickwire.backend.common_calls import CommonCalls


class WalletCalls(CommonCalls):
    """The calls of `Backend` that read a wallet. Only a game server can change one."""
