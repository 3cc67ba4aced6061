"""The manual's links lead somewhere, and a figure that it quotes is the one that was recorded."""

import re
from pathlib import Path

from benchmarks.__main__ import benchmarks
from benchmarks.figures_page import PAGE, split

ROOT = Path(__file__).parents[2]
LINKS = [
    (page.name, text, (page.parent / (path or page.name)).resolve(), anchor)
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    for text, path, anchor in re.findall(r"\[([^\]]*)\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())
]


def anchors(page):
    """As GitHub makes them. A benchmark may be linked to before it is first recorded."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    found = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
    return found | set(benchmarks() if page == PAGE.resolve() else ())


def numbers(text):
    return set(re.findall(r"(?<![\w.,])\d+(?:[.,]\d+)*", text))


def test_every_link_leads_to_a_page_and_a_heading():
    known = {page: anchors(page) for page in {link[2] for link in LINKS if link[3]} if page.exists()}
    assert known
    assert [
        (source, page.name, anchor)
        for source, _, page, anchor in LINKS
        if not page.exists() or (anchor and anchor not in known[page])
    ] == []


def test_a_number_in_a_link_to_a_benchmark_stands_in_its_tables():
    """So the README quotes a figure as `[0.883](docs/figures.md#cost)`."""
    _, sections = split(PAGE.read_text(), "##")
    assert numbers("p99 is 1,200.5, or 3.10 times.") == {"1,200.5", "3.10"}
    assert [
        (source, text)
        for source, text, page, anchor in LINKS
        if page == PAGE.resolve() and not numbers(text) <= numbers(sections.get(anchor, ""))
    ] == []
