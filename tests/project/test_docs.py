import re

import pytest
from paths import ROOT, code_of

import tickwire as tw


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere_and_the_readme_has_every_page():
    pages, broken = list((ROOT / "docs").glob("*.md")), []
    for page in [*pages, *ROOT.glob("*.md")]:
        text = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text("utf-8"))
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    readme = (ROOT / "README.md").read_text("utf-8")
    assert broken == [page.name for page in pages if f"docs/{page.name}" not in readme] == []


def test_the_architecture_page_names_only_code_that_exists():
    page, source = (ROOT / "docs/architecture.md").read_text("utf-8"), ROOT / "src/tickwire"
    code = "".join(path.read_text("utf-8") for path in source.rglob("*.py"))
    steps = re.findall(r"`(\S+\.py)`(?:, `(\w+)\.?(\w*)`)?", page)
    assert len(steps) > 17
    for path, name, method in steps:
        text = (source / path).read_text("utf-8")
        assert not name or f"class {name}" in text, path
        assert not method or f"def {method}(" in text, path
    classes = set(re.findall(r"`([A-Z][a-z]\w+)[`.]", page))
    assert [name for name in classes if not re.search(rf"class {name}\b", code)] == []


@pytest.mark.parametrize(
    "page",
    [
        "guide",
        "latency",
        "contact",
        "interest",
        "players",
        "security",
        "vision",
        "peers",
        "replays",
        "transports",
        "migration",
        "zones",
        "recipes",
        "saving",
        "async",
        "rooms",
    ],
)
def test_a_pages_examples_run(page):
    scope = {}
    exec(code_of(f"docs/{page}.md"), scope)
    assert scope["sim"].now > 0


def test_the_reference_has_every_public_name():
    reference = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    names = [*tw.__all__, *(f"types.{name}" for name in tw.types.__all__)]
    assert [name for name in names if f"tw.{name}" not in reference] == []
