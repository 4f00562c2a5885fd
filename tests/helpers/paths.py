"""Where the project's files are, and the programs in its docs."""

import re
from pathlib import Path

HELPERS = Path(__file__).parent
"""A command that is run in this folder can import the games that tests play."""
TESTS = HELPERS.parent
STORED = TESTS / "stored"
ROOT = TESTS.parent
DOCS = ROOT / "docs"


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))


def write_files_of(page, folder):
    """Each block starts with its file's name. It is the file, more of it, or a diff to it."""
    files = {}
    for block in re.findall(
        r"```(?:python|diff)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S
    ):
        name = re.match(r" ?# ([\w.]+)", block)[1]
        if not block.startswith(" "):
            files[name] = files.get(name, "") + block
            continue
        for hunk in block.partition("\n")[2].split("@@\n"):
            old, new = (re.sub(rf"(?m)^{sign}.*\n", "", hunk) for sign in (r"\+", "-"))
            old, new = (re.sub(r"(?m)^.", "", each) for each in (old, new))
            assert files[name].count(old) == 1
            files[name] = files[name].replace(old, new)
    for name, code in files.items():
        (folder / name).write_text(code)
