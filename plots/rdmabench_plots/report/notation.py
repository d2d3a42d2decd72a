"""Short forms for many ranks and many hosts."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby


def ranges(numbers: Iterable[int], width: int = 1) -> list[str]:
    """For example: 0-3 and 7."""
    runs = groupby(enumerate(sorted(set(numbers))), key=lambda pair: pair[1] - pair[0])
    spans = ([f"{number:0{width}}" for _, number in run] for _, run in runs)
    return [span[0] if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans]


def host_list(names: Iterable[str]) -> str:
    """In Slurm's notation, as in node[01-16,20]."""
    groups: dict[tuple[str, int, str], set[int]] = defaultdict(set)
    plain = set()
    for name in names:
        if match := re.fullmatch(r"([^.]*?)([0-9]{1,9})([^0-9.]*(?:\..*)?)", name):
            groups[match[1], len(match[2]), match[3]].add(int(match[2]))
        else:
            plain.add(name)
    for (before, width, after), numbers in groups.items():
        spans = ",".join(ranges(numbers, width))
        plain.add(before + (f"[{spans}]" if len(numbers) > 1 else spans) + after)
    return ", ".join(sorted(plain))
