"""Measures and wraps text in the current font, far faster than drawing it would."""

from functools import cache

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from .wording import printable

POINTS_PER_INCH = 72
# The smallest type in any figure.
SMALL_TYPE = 8.0


def type_size(setting: str = "font.size") -> float:
    """In points, even where the setting is a word such as "medium"."""
    return float(FontProperties(size=matplotlib.rcParams[setting]).get_size_in_points())


def text_width(text: str, size: float, bold: bool = False) -> float:
    """Of the longest line, in inches."""
    family = tuple(matplotlib.rcParams["font.family"])
    ems = max(sum(_advance(character, family, bold) for character in line) for line in text.split("\n"))
    return ems * size / POINTS_PER_INCH


def wrap(text: str, inches: float, size: float, bold: bool = False) -> str:
    """Breaks at spaces, and within a word only if it is too long for a line."""
    lines = [""]
    for word in printable(text).split():
        joined = f"{lines[-1]} {word}".lstrip()
        if text_width(joined, size, bold) <= inches:
            lines[-1] = joined
            continue
        if lines[-1]:
            lines.append("")
        for character in word:
            if lines[-1] and text_width(lines[-1] + character, size, bold) > inches:
                lines.append("")
            lines[-1] += character
    return "\n".join(lines)


def literal(text: str) -> str:
    """For matplotlib, which would read what stands between two dollar signs as a formula."""
    # A caller of the package may have turned formulas off, and then the backslash would show.
    return text.replace("$", r"\$") if matplotlib.rcParams.get("text.parse_math", True) else text


def shorten(text: str, inches: float, size: float) -> str:
    """Drops the middle of a text that is too long."""
    shown = text = printable(text)
    kept = min(len(text) // 2, 100)
    while kept > 1 and text_width(shown, size) > inches:
        kept -= 1
        shown = f"{text[:kept]}…{text[-kept:]}"
    return shown


@cache
def _advance(character: str, family: tuple[str, ...], bold: bool) -> float:
    font = FontProperties(family=list(family), weight="bold" if bold else "normal", size=1)
    # Between two bars, since a space alone has no extent.
    between, bars = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return float(between - bars)
