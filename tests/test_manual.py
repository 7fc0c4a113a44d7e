"""The manual's links lead somewhere, and the README leads to every page."""

import re

from harness.stage import SOURCE_ROOT

PAGES = sorted([*SOURCE_ROOT.glob("*.md"), *SOURCE_ROOT.glob("docs/*.md")])


def prose(page):
    return re.sub("```.*?```", "", page.read_text(), flags=re.DOTALL)


def links(page):
    """Each as a file and an anchor."""
    found = re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", re.sub("`.*?`", "", prose(page)))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page):
    headings = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(SOURCE_ROOT / "README.md")}
    assert set(SOURCE_ROOT.glob("docs/*.md")) <= listed
