"""`client.tuning`."""

from dataclasses import dataclass


@dataclass(slots=True)
class Tuning:
    """Switches for seeing what each technique does. The defaults are the ones to play with."""

    prediction: bool = True
    interpolation: bool = True
    extrapolation: bool = True
    redundancy: bool = True
    """Off, an input with no press is sent only once."""
    fixed_buffer: float | None = None
    """Draw this many seconds behind the snapshots, in place of a delay that adapts."""
    eager: bool = True
    """Off, a type is drawn, and has its events, only when the view is asked for it. For bots."""
