"""Reads the manual: its pages, their links, and the commands and files that they show."""

import re
from dataclasses import dataclass

from machines import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"(?ms)^([^\n]*)\n+```(\w*)\n(.*?)^```$")


@dataclass
class Block:
    language: str
    text: str
    file_name: str | None  # under a line that ends with "`NAME`:"
    needs: set[str]  # under "<!-- needs: A, B -->"


def blocks_of(page):
    for before, language, text in FENCE.findall(page.read_text().replace("```\n", "```\n\n\n")):
        name = re.search(r"`([\w./-]+\.\w+)`:$", before)
        needs = re.fullmatch(r"<!-- needs: (.*?) -->", before)
        yield Block(
            language, text, name and name[1], set(re.findall(r"[\w-]+", needs[1])) if needs else set()
        )


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)) if "://" not in link]
