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
