"""Makes the `RoomContext` of a real process, and that of a simulated one."""

import secrets
from collections.abc import Callable

from tickwire.game.step_timer import StepTimer
from tickwire.game.thread_owner import ThreadOwner
from tickwire.net.game_lock import game_lock
from tickwire.net.task_runner import LazyTaskRunner
from tickwire.server.ban_list import BanList
from tickwire.server.room_context import RoomContext
from tickwire.transport.handshake import Entropy


def real_context(clock: Callable[[], float], bans: BanList) -> RoomContext:
    """The thread that runs its rooms has yet to claim them."""
    return RoomContext(
        clock,
        secrets.token_bytes,
        bans,
        LazyTaskRunner(clock),
        should_yield=game_lock.is_wanted,
        step_timer=StepTimer(clock),
        thread_owner=ThreadOwner(game_lock.is_held),
    )


def simulated_context(
    clock: Callable[[], float],
    entropy: Entropy,
    bans: BanList,
    on_error: Callable[[Exception], None] | None = None,
) -> RoomContext:
    """Its rooms belong to this thread, and to whichever has the game lock."""
    (owner := ThreadOwner(game_lock.is_held)).claim()
    runner = LazyTaskRunner(clock, is_simulated=True)
    return RoomContext(clock, entropy, bans, runner, on_error, thread_owner=owner)
