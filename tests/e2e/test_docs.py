"""The manual's links lead somewhere."""

import re

from harness import ROOT


def pages():
    nested = (page for folder in ("docs", "packaging", "tests") for page in (ROOT / folder).rglob("*.md"))
    return [*ROOT.glob("*.md"), *(page for page in nested if "node_modules" not in page.parts)]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_has_its_file_and_heading():
    links = [(page, link) for page in pages() for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))]
    assert len(links) > 50
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link in links if not resolves(page, link)] == []


def test_every_source_file_that_the_manual_names_is_there():
    pattern = r"`((?:collectors|common|demo|deploy|exporter|packaging|scripts|tests)/[\w./-]*)`"
    names = {name for page in (ROOT / "docs").glob("*.md") for name in re.findall(pattern, prose(page))}
    assert len(names) > 20
    assert sorted(name for name in names if "NAME" not in name and not (ROOT / name).exists()) == []
