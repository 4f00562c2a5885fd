"""`tw.Near`, a value of an entity's `predicted_by`."""

from dataclasses import dataclass

from tickwire.game.schema.errors import DeclarationError


@dataclass(frozen=True)
class Near:
    """The entity is predicted by each client that controls something within `radius` of it."""

    radius: float

    def __post_init__(self) -> None:
        if not (isinstance(self.radius, int | float) and 1e-9 < self.radius < 1e100):
            raise DeclarationError(f"tw.Near needs a positive number, not {self.radius!r}")
