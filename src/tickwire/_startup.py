"""Keeps Ctrl-C from printing a traceback while the `tickwire` command is still importing.

Python imports the whole package before it runs any of the command, so the package imports this
first. It does nothing in any other program.
"""

import re
import signal
import sys

_SCRIPT = re.compile(r"(^|[\\/])tickwire(\.exe[\\/]__main__\.py)?$")
"""The script that an installer writes. On Windows it is inside an executable zip file."""


def _is_the_command() -> bool:
    """Judges by the code that is importing the package, since a program may change `sys.argv`."""
    frame = sys._getframe().f_back
    while frame:
        code = frame.f_code
        if code.co_name == "_run_module_as_main":  # This is how `python -m` starts.
            return frame.f_locals.get("mod_name") == "tickwire"
        if code.co_name == "<module>" and _SCRIPT.search(code.co_filename):
            return "tickwire.tools.cli" in code.co_names
        frame = frame.f_back
    return False


def exit_on_ctrl_c() -> None:
    """From now on it ends the process at once, unless it is being ignored or handled."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def raise_on_ctrl_c() -> None:
    """From now on it raises `KeyboardInterrupt` again."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_the_command():
    exit_on_ctrl_c()
