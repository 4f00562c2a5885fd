"""From the controls of each frame to those of each tick, with no press lost or repeated."""

from collections import deque

from tickwire.codec.lanes import State
from tickwire.game.history import ViewTime
from tickwire.game.schema.inputs import Input
from tickwire.game.schema.kinds import IdResolver
from tickwire.game.schema.schema import Schema

MAX_WAITING_PRESSES = 256


class InputLatch:
    """Holds the controls that frames give until a tick takes them."""

    def __init__(self, schema: Schema, view: IdResolver) -> None:
        self._schema = schema
        self._controls = schema.controls
        self._view = view
        self._held = schema.controls.neutral
        self._press: tuple[State, ViewTime] | None = None
        """The controls and view time of the first press since the last tick, plus later presses."""
        self._press_began = 0.0
        self._saved: deque[tuple[State, ViewTime]] = deque(maxlen=MAX_WAITING_PRESSES)

    def give(self, controls: Input, moment: ViewTime | None, now: float, paused: bool) -> None:
        """Take one frame's controls. Until the game is on screen, presses are ignored."""
        state = self._controls.to_wire(controls)
        self._held = self._controls.held(state)
        if moment is None or not self._controls.pressed(state):
            return
        if self._press and paused and now - self._press_began >= self._schema.dt:
            # No ticks are running, and this press is a tick or more later, so keep the two apart.
            self._saved.append(self._press)
            self._press = None
        if self._press:
            first, moment = self._press
            state = self._controls.with_presses(first, tuple(map(max, first, state)))
        else:
            self._press_began = now
        self._press = (state, moment)

    def let_go(self) -> None:
        self._held = self._controls.let_go(self._held)

    def latched(self, moment: ViewTime) -> tuple[State, ViewTime]:
        """The next tick's controls and their view time, less references to unseen entities."""
        state = self._held
        if self._press:
            (state, moment), self._press = self._press, None
        elif self._saved:
            pressed, moment = self._saved.popleft()
            state = self._controls.with_presses(state, pressed)
        return self._controls.among(state, self._view), moment
