"""Mistakes in the user's own code. A peer's mistakes are `Malformed`, and never reach the user."""


class DeclarationError(TypeError):
    """A game, entity or input class is declared wrongly."""


class UsageError(RuntimeError):
    """Something was done in a place where it cannot be, such as on the wrong side."""


class ReadOnlyError(UsageError, AttributeError):
    """A field was written through a view."""
