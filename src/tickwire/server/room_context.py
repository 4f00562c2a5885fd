"""What all the rooms of one process share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from tickwire.game.logs import LogThrottle
from tickwire.game.role import Role
from tickwire.game.step_timer import StepTimer
from tickwire.game.tasks import Tasks
from tickwire.game.thread_owner import ThreadOwner
from tickwire.server.ban_list import BanList
from tickwire.transport.cookies import Cookies
from tickwire.transport.handshake import KEY_BYTES, Entropy


class TaskRunner(Protocol):
    """The event loop on which the games of one process run their coroutines."""

    def new_tasks(self, role: Role, game: Any) -> Tasks: ...
    def run_idle(self) -> None:
        """Call between ticks, so that a library's own tasks go on while no game has any."""

    def close(self) -> None: ...


@dataclass
class RoomContext:
    """The clock, randomness, bans and event loop that a driver gives to its rooms."""

    clock: Callable[[], float]
    entropy: Entropy
    bans: BanList
    task_runner: TaskRunner
    on_error: Callable[[Exception], None] | None = None
    should_yield: Callable[[], bool] = lambda: False
    """Asked between the ticks of a catch-up. If true, the rest wait for the next `advance`."""
    ban_account: Callable[[str, str, float], object] = lambda account, reason, seconds: None
    """Passes a game's ban on to the backend, if there is one."""
    step_timer: StepTimer = field(default_factory=StepTimer)
    thread_owner: ThreadOwner = field(default_factory=ThreadOwner)
    slow_tick_throttle: LogThrottle = field(default_factory=LogThrottle)

    def __post_init__(self) -> None:
        self.cookies = Cookies(self.entropy(KEY_BYTES))
