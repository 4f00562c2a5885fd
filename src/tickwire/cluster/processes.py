"""Child processes that leave Ctrl-C to their parent, and do not outlive it."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess
from typing import Any


def start_process(
    name: str, function: Callable[..., None], *arguments: Any, grace: float = 0.0
) -> BaseProcess:
    """If this process dies, the new one has `grace` seconds in which to finish by itself."""
    context = multiprocessing.get_context("spawn")  # A fork would copy other threads' locks.
    given = grace, function, *arguments
    process = context.Process(target=_run, args=given, name=name, daemon=True)
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # If `start` did this, it would unblock SIGINT.
            # A terminal sends Ctrl-C to every process of a command. The child inherits this mask,
            # so it is not interrupted even while Python starts.
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        process.start()
    return process


def ignore_signal(number: signal.Signals) -> None:
    """Unlike `SIG_IGN` or a mask, this is not inherited by the programs that a game starts."""
    signal.signal(number, lambda *_: None)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])


def _run(grace: float, function: Callable[..., None], *arguments: Any) -> None:
    ignore_signal(signal.SIGINT)
    threading.Thread(target=_exit_after_parent, args=(grace,), daemon=True).start()
    function(*arguments)


def _exit_after_parent(grace: float) -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    time.sleep(grace)
    os._exit(1)
