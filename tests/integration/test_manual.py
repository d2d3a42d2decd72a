"""The manual stays short, its links lead somewhere, and it names only flags that exist.

ci/manual runs its commands.
"""

import functools
import re
import subprocess

import pytest

from machines import DEADLINE, ROOT
from manual import PAGES, anchors_of, blocks_of, links_of
from rig import PROGRAM

MOST_WORDS = 28_000


def test_the_manual_is_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= MOST_WORDS


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links_of(PAGES[0]))


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    assert not list(filter(is_broken, links_of(page)))


def output_of(*words):
    return subprocess.check_output([PROGRAM, *words], text=True, timeout=DEADLINE)


@functools.cache
def flags_of(command):
    text = output_of(command, "--help") + (output_of("list", "axes") if command == "run" else "")
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))


def test_every_command_line_has_only_flags_that_its_help_shows():
    lines = [
        (page.name, *match)
        for page in PAGES
        for block in blocks_of(page)
        if block.language == "sh"
        for match in re.findall(
            r"(?<![\w.-])rdmabench ([a-z-]+) ([^\n#|;&]*)", block.text.replace("\\\n", " ")
        )
    ]
    assert len(lines) > 50
    unknown = [
        (page, command, flag)
        for page, command, rest in lines
        if command not in ("perftest", "--help")
        for flag in re.findall(r"(?<!\S)--?[a-zA-Z][\w-]*", re.sub("'.*?'", "", rest.partition(" -- ")[0]))
        if flag not in flags_of(command) | {"--help"}
    ]
    assert not unknown
