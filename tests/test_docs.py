import re
from pathlib import Path

import pytest

import tickwire as tw

ROOT = Path(__file__).parents[1]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S))


def test_the_readme_example_runs(monkeypatch):
    host, drawn = tw.host, [0]
    monkeypatch.setattr(tw, "host", lambda game: host(game, port=0))
    scope = {"running": lambda: drawn[-1] < 1, "draw": drawn.append}
    exec(code_of("README.md"), scope)
    scope["client"].close()
    assert drawn[-1] >= 1


@pytest.mark.parametrize(
    "page",
    [
        "guide",
        "latency",
        "scale",
        "security",
        "vision",
        "peers",
        "replays",
        "transports",
        "migration",
        "zones",
    ],
)
def test_a_pages_examples_run(page):
    scope = {}
    exec(code_of(f"docs/{page}.md"), scope)
    assert scope["sim"].now > 0


def test_the_reference_has_every_public_name():
    reference = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    assert [name for name in tw.__all__ if f"tw.{name}" not in reference] == []
