import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, *sorted(ROOT.glob("docs/**/*.md"))]
OTHERS = [ROOT / name for name in ("CHANGELOG.md", "CONTRIBUTING.md", "benchmarks/README.md")]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def relative_links(page):
    """Each link and picture, as a path and an anchor."""
    for token in tokens(page):
        for child in token.children or ():
            target = child.attrs.get("href") or child.attrs.get("src")
            if target and "://" not in target:
                path, _, anchor = target.partition("#")
                yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    found = tokens(page)
    titles = [found[k + 1].content for k, each in enumerate(found) if each.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES + OTHERS, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_resolve(page):
    links = set(relative_links(page))
    assert not [path for path, _ in links if not path.exists()]
    known = {path: anchors(path) for path in {path for path, anchor in links if anchor}}
    assert not [(path.name, name) for path, name in links if name and name not in known[path]]


def test_the_readme_links_to_every_page():
    assert set(PAGES) - {path for path, _ in relative_links(README)} == {README}


def test_the_pages_that_the_code_names_exist():
    files = [
        path
        for pattern in (
            "src/**/*.py",
            "src/**/*.jinja",
            "benchmarks/[!r]*/*.py",
            "benchmarks/runners/**/*.py",
            "tests/**/*.py",
        )
        for path in ROOT.glob(pattern)
    ]
    named = [
        (f, page) for f in files for page in re.findall(r"docs/[\w/-]+\.md", f.read_text("utf-8"))
    ]
    assert not [(file.name, page) for file, page in named if not (ROOT / page).exists()]
