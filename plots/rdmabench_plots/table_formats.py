"""Writes rows as CSV, and tables as LaTeX and Markdown. Labels stay text in each."""

from __future__ import annotations

import csv
import io
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

from .rows import Row
from .tables import Table
from .wording import printable

# A float cannot break across pages, so a long table is several.
_ROWS_PER_FLOAT = 40
_FLOATS_BEFORE_A_FLUSH = 10
# In \small type.
_CHARACTERS_IN_A_COLUMN, _CHARACTERS_IN_A_PAGE = 50, 108
_COLUMN_GAP = 3
_SHORTEST_LINE = 12

# Only what LaTeX's default fonts have as outlines: \$ and \textmu would bring in Type 3 bitmaps.
_MATH = {
    **{character: character for character in "<>|"},
    **{character: "\\" + character for character in "${}"},
    **{"\\": r"\backslash", "µ": r"\mu", "±": r"\pm", "×": r"\times", "÷": r"\div", "−": "-"},
    **{"→": r"\rightarrow", "†": r"\dagger", "≤": r"\leq", "≥": r"\geq"},
}
_LATEX = {
    **{character: "\\" + character for character in "&%#_"},
    **{character: f"{{{character}}}" for character in "[]*`'-"},
    **{character: f"${command}$" for character, command in _MATH.items()},
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': r"\texttt{\char34}",
    "–": "{--}",
    "—": "{---}",
    "…": r"\dots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "æ": r"\ae{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc"))


def csv_text(rows: Sequence[Row]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    columns = list(dict.fromkeys(chain.from_iterable(rows)))
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(map(_csv_cell, map(row.get, columns)) for row in rows)
    return text.getvalue()


# Most cells repeat in every row of a point.
@lru_cache(maxsize=4096, typed=True)
def _csv_cell(value: str | float | None) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = printable(value)
    # A spreadsheet would run such a text as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def markdown_text(table: Table) -> str:
    rule = ["---" if index < table.key_columns else "---:" for index in range(len(table.header))]
    header, *rows = ([_markdown(cell) for cell in row] for row in (table.header, *table.rows))
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *rows)]
    return "\n".join([*lines, "", _markdown(table.caption), ""])


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))


def latex_text(table: Table, name: str) -> str:
    """Floats to \\input. They need booktabs, and graphicx if they are wider than a page."""
    header = [_lines(cell, table, index) for index, cell in enumerate(table.header)]
    width = sum(
        _COLUMN_GAP + max(map(len, (*lines, *(row[index] for row in table.rows))))
        for index, lines in enumerate(header)
    )
    environment = "table" if width <= _CHARACTERS_IN_A_COLUMN else "table*"
    shrunk = width > _CHARACTERS_IN_A_PAGE
    lines = [r"% Needs \usepackage{booktabs" + (",graphicx}" if shrunk else "}")]
    for number, start in enumerate(range(0, len(table.rows), _ROWS_PER_FLOAT)):
        if number and number % _FLOATS_BEFORE_A_FLUSH == 0:
            lines.append(r"\clearpage")
        caption = rf"\caption{{{latex_escaped(table.caption)}}}\label{{tab:{name}}}"
        tabular = _tabular(header, table.rows[start : start + _ROWS_PER_FLOAT], table.key_columns)
        lines += [
            rf"\begin{{{environment}}}[tp]",
            caption if number == 0 else rf"\caption{{Table~\ref{{tab:{name}}}, continued.}}",
            r"\centering\small",
            *([r"\resizebox{\linewidth}{!}{%", *tabular, "}"] if shrunk else tabular),
            rf"\end{{{environment}}}",
        ]
    return "\n".join([*lines, ""])


def _lines(heading: str, table: Table, column: int) -> list[str]:
    """A heading, broken so that it makes its column little wider than the values do."""
    room = max(_SHORTEST_LINE, *(len(row[column]) for row in table.rows))
    return textwrap.wrap(printable(heading), room, break_long_words=False, break_on_hyphens=False) or [""]


def _tabular(header: Sequence[Sequence[str]], rows: Sequence[Sequence[str]], key_columns: int) -> list[str]:
    sides = "l" * key_columns + "r" * (len(header) - key_columns)
    depth = max(map(len, header))
    header_rows = zip(*([""] * (depth - len(lines)) + list(lines) for lines in header))
    return [
        rf"\begin{{tabular}}{{@{{}}{sides}@{{}}}}",
        r"\toprule",
        *map(_latex_row, header_rows),
        r"\midrule",
        *map(_latex_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _latex_row(cells: Sequence[str]) -> str:
    return " & ".join(map(latex_escaped, cells)) + r" \\"


def latex_escaped(text: str) -> str:
    # A lone hyphen is safe, and two would make a dash.
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text))))
    return re.sub(r"(?<=\w)\{([-'])\}(?=\w)", r"\1", escaped)


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that no font of its own has.
    return f"(U+{ord(character):04X})"
