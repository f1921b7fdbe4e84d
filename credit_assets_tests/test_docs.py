"""The manual's examples run, and its links lead somewhere."""

import re
from functools import cache
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
MANUAL = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "data/README.md", *MANUAL]


def name(page):
    return page.relative_to(ROOT).as_posix()


@cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page, language):
    return [t.content for t in tokens(page) if t.type == "fence" and t.info == language]


def links(page):
    inline = [child for token in tokens(page) for child in token.children or []]
    targets = [t.attrGet("href") or t.attrGet("src") for t in inline]
    return [target for target in targets if target and not target.startswith("http")]


def anchors(page):
    """The headings, spelled as GitHub spells them in an address."""
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def exists(link, seen_from):
    path, _, anchor = link.partition("#")
    target = seen_from.parent / path if path else seen_from
    return target.exists() and (not anchor or anchor in anchors(target.resolve()))


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=name)
def test_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    assert [link for link in links(page) if not exists(link, page)] == []


def test_the_index_links_to_every_page():
    index = ROOT / "docs/README.md"
    listed = {(index.parent / link).resolve() for link in links(index)}
    assert set(MANUAL) - listed == {index}


def test_pages_that_the_code_names_exist():
    files = [ROOT / "pyproject.toml", ROOT / "Makefile", ROOT / "data/credit.yaml"]
    for folder in ["credit_assets", "dbt_like_sql", "benchmarks"]:
        files += [f for f in (ROOT / folder).rglob("*.*") if f.suffix != ".pyc"]
    named = {
        link
        for file in files
        for link in re.findall(r"docs/[\w/-]+\.md(?:#[\w-]+)?", file.read_text(encoding="utf-8"))
    }
    assert named
    assert [link for link in named if not exists(link, ROOT / "README.md")] == []
