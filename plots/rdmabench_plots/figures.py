"""Turns subjects into finished pages, each with its data."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from matplotlib.figure import Figure

from . import captions, explanations
from .charts import KEPT, Kind
from .grouping import Panel, runs_of, values_of
from .looks import Grid, Look
from .page import Page, Words
from .painting import Painter
from .rows import Row, figure_rows
from .styles import Styles
from .subjects import Subject
from .tables import Table, table_of

# About half a minute's drawing. Nobody reads more, and a huge sweep would make thousands.
MOST_PANELS = 150
_COST_OF_A_DISTRIBUTION = 3
_MOST_NAMED_ROWS = 40


@dataclass(frozen=True)
class Sheet:
    """A figure and its data. `name` is distinct from every other sheet's, and safe for a file."""

    name: str
    figure: Figure
    rows: Callable[[], Sequence[Row]]
    table: Callable[[], Table]


class Names:
    def __init__(self, stem: str | None = None) -> None:
        self._stem = stem
        self._taken: set[str] = set()

    def take(self, wanted: str) -> str:
        stem = self._stem or re.sub(r"[^a-z0-9]+", "-", wanted.lower())[:100].strip("-") or "figure"
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}-{number}"
        self._taken.add(name)
        return name


def draw_sheets(
    subjects: Sequence[Subject], look: Look, names: Names, notes: list[str], all_pages: bool = False
) -> Iterator[Sheet]:
    """Adds to `notes` for each subject that has more pages than are drawn."""
    grids = [_grid(subject, look) for subject in subjects]
    for subject, grid, affordable in zip(subjects, grids, _most_pages(subjects, grids)):
        most_pages = None if all_pages else affordable
        size = grid.panels_per_page
        pages = [subject.panels[start : start + size] for start in range(0, len(subject.panels), size)]
        if most_pages is not None and len(pages) > most_pages:
            notes.append(
                f"{subject.chart.name} has {len(pages)} pages, and only the first {most_pages} were drawn. "
                "Pick points with --where, or add --all-pages."
            )
        styles = Styles(subject)
        for number, panels in enumerate(pages[:most_pages], start=1):
            numbering = f" ({number} of {len(pages)})" if len(pages) > 1 else ""
            with look.context():
                page = Page(look, grid, len(panels), color_bar=subject.chart.kind is Kind.HEAT_MAP)
                figure = _finish(
                    page, Painter(subject, panels, styles), panels, _words(subject, panels, look, numbering)
                )
            yield Sheet(
                names.take(subject.chart.name),
                figure,
                partial(figure_rows, subject, panels, look.paper),
                partial(table_of, subject, panels, look.paper),
            )


def _grid(subject: Subject, look: Look) -> Grid:
    chart, count = subject.chart, len(subject.panels)
    facets = [axis for axis, _ in subject.panels[0].settings]
    # A row holds the metrics or files to be compared, or else one sweep of the last facet.
    in_a_row = len(runs_of(subject.drawn)) if chart.kind.is_map else 1 + len(chart.apart)
    if (
        in_a_row == 1
        and len(facets) > 1
        and count % (sweep := len(values_of(subject.drawn, facets[-1]))) == 0
    ):
        in_a_row = sweep
    if not chart.kind.is_map:
        # No page holds four in a row, so each set of four metrics stands two by two.
        return look.grid(count, 2 if len(chart.apart) == 3 else in_a_row)
    columns = len(values_of(subject.drawn, chart.x or ""))
    grid = look.grid(count, in_a_row, panel_width=min(max(0.55 * columns + 1.2, 3.0), 6.5))
    if chart.metric != KEPT:
        return grid
    # Every neighbour needs its name and its figures.
    rows = min(len(values_of(subject.drawn, chart.rows or "")), _MOST_NAMED_ROWS)
    return replace(grid, panel_height=max(grid.panel_height, 0.22 * rows))


def _most_pages(subjects: Sequence[Subject], grids: Sequence[Grid]) -> list[int]:
    """Each subject gets a page, and then they take turns. A sweep's own distributions come last."""
    pages = [1] * len(subjects)
    sizes = [(len(one.panels), grid.panels_per_page) for one, grid in zip(subjects, grids)]
    spare = MOST_PANELS - sum(min(size) for size in sizes)
    secondary = [one.chart.kind.is_distribution and not one.chart.is_chosen for one in subjects]
    turns = sorted(
        (secondary[index], first // per_page, index, min(per_page, panels - first))
        for index, (panels, per_page) in enumerate(sizes)
        for first in range(per_page, panels, per_page)
    )
    for _, _, index, panels in turns:
        spare -= panels * (_COST_OF_A_DISTRIBUTION if subjects[index].chart.kind.is_distribution else 1)
        if spare < 0:
            break
        pages[index] += 1
    return pages


def _finish(page: Page, painter: Painter, panels: Sequence[Panel], words: Words) -> Figure:
    for axes, panel in zip(page.panels, panels):
        painter.paint(axes, panel)
    if page.color_bar is not None:
        painter.add_color_bar(page.panels[0], cax=page.color_bar)
    return page.finish(words, painter.legend())


def _words(subject: Subject, panels: Sequence[Panel], look: Look, numbering: str) -> Words:
    points = explanations.points_behind(subject, panels)
    notes = explanations.essential_notes(subject, panels)
    if not look.paper:
        mark = {Kind.HEAT_MAP: "± is", Kind.WINNERS: ""}.get(subject.chart.kind, "Error bars are")
        notes = explanations.further_notes(subject, panels, mark) + notes
    return Words(
        explanations.title(subject) + numbering,
        captions.caveats(points),
        [*captions.provenance(points, anonymous=look.paper), " ".join(notes)],
    )
