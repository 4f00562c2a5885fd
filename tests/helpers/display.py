"""A display of its own, with real windows and keys."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest
from PIL import ImageGrab

needed = pytest.mark.skipif(
    not (shutil.which("Xvfb") and shutil.which("xdotool")), reason="needs Xvfb and xdotool"
)


class Display(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # Without -noreset it starts over whenever its last client leaves, as after each picture,
        # and a window that opens just then is refused.
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
        command += ["-screen", "0", "1280x720x24"]
        xvfb = self._start(command, stdout=subprocess.PIPE, text=True)
        self.name = f":{xvfb.stdout.readline().strip()}"
        self.environment = os.environ | {"DISPLAY": self.name, "SDL_AUDIODRIVER": "dummy"}

    def _start(self, command, **options):
        process = self.enter_context(subprocess.Popen(command, **options))
        self.callback(process.terminate)
        return process

    def python(self, *arguments, **options):
        return self._start([sys.executable, *map(str, arguments)], env=self.environment, **options)

    def keys(self, words):
        subprocess.run(["xdotool", *words.split()], env=self.environment, check=True)

    def picture(self):
        return ImageGrab.grab(xdisplay=self.name)

    def shows(self, colour):
        return any(each == colour for _, each in self.picture().getcolors(1 << 24))
