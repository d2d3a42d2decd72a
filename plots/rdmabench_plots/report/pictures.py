"""The plotting package's own figures, as images for the page."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import matplotlib

from .. import explanations
from ..changes import ROWS_PER_PAGE, draw_comparison
from ..choices import Choice
from ..comparison import Comparison
from ..figures import Names, Sheet, draw_sheets
from ..fleet.figures import draw_scans
from ..fleet.scan import Scan
from ..history.figures import FEWEST_FOR_AN_OVERVIEW, draw_overview, draw_tracks
from ..history.tracks import History, Track
from ..looks import Look
from ..model import Point
from ..node.heat_maps import draw_checks
from ..node.reading import Check
from ..search.figures import draw_search
from ..search.reading import Search
from ..subjects import Subject
from .marks import Mark, marks_of, marks_of_listed, marks_of_overview, marks_of_spots
from .subjects import report_subjects

# At this width the type is still about 7 points on A4.
_LOOK = Look(width=9.0)
_PIXELS_PER_INCH = 120
# These keep the page quick to make and to open. The tables hold every point.
_MOST_PANELS = 120
_MOST_PANELS_OF_A_CHART = 32
_MOST_VECTOR_MARKS = 1000


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    source: str
    width: int
    height: int
    marks: Sequence[Mark]
    benchmark: str = ""
    remark: str = ""


def draw_pictures(points: Sequence[Point], studied: Sequence[Point], names: Names) -> list[Picture]:
    subjects = report_subjects(points, studied, _LOOK.most_series)
    share = _fair_share([len(subject.panels) for subject in subjects])
    return [picture for subject in subjects for picture in _pictures_of(subject, share, names)]


def draw_fleets(scans: Sequence[Scan], names: Names) -> list[Picture]:
    return [
        _picture(sheet, drawing.title, marks_of_spots(drawing.spots()), "fleet")
        for sheet, drawing in draw_scans(scans, _LOOK, names)
    ]


def draw_hosts(checks: Sequence[Check], names: Names) -> list[Picture]:
    return [
        _picture(sheet, drawing.title, marks_of_spots(drawing.spots()), "node")
        for sheet, drawing in draw_checks(checks, _LOOK, names)
    ]


def draw_finds(search: Search, names: Names) -> dict[int, Picture]:
    """Each anomaly's by its number, and the overview as 0."""
    return {
        number: _picture(sheet, drawing.title, marks_of_spots(drawing.spots()))
        for number, sheet, drawing in draw_search(search, _LOOK, names, "search")
    }


def draw_history(history: History, tracks: set[Track], choice: Choice, names: Names) -> list[Picture]:
    """The overview, then those of the history's tracks that are in `tracks`."""
    sheets = []
    if history.timeline.is_dated and len(history.tracks) >= FEWEST_FOR_AN_OVERVIEW:
        sheets.append(draw_overview(history, _LOOK, names, lists_events=False))
    if own := [track for track in history.tracks if track in tracks]:
        subject = "Points that changed" if all(track.changes for track in own) else "Points"
        sheets += draw_tracks([history], own, choice, _LOOK, names, ("history", f"{subject}, by {choice.x}"))
    return [_picture(sheet, drawing.title, marks_of_spots(drawing.spots())) for sheet, drawing in sheets]


def draw_changes(comparison: Comparison, names: Names) -> list[Picture]:
    """The worst rows, and the overview that a long comparison has."""
    changes = comparison.changes
    if all(change.change is None for change in changes):
        return []
    # Its notes stand on the page already.
    first, *others = draw_comparison(
        replace(comparison, notes=()), _LOOK, names, notes=[], most_rows=ROWS_PER_PAGE
    )
    pictures = [
        _picture(first, comparison.title, marks_of_listed(changes[:ROWS_PER_PAGE], first.figure.axes[0]))
    ]
    for overview in others[-1:]:
        marks = marks_of_overview(changes, overview.figure.axes[0])
        pictures.insert(0, _picture(overview, f"{comparison.title}, overview", marks))
    return pictures


def _fair_share(counts: Sequence[int]) -> int:
    """How many panels each chart may have, so that the short ones are whole."""
    shares = range(_MOST_PANELS_OF_A_CHART, 1, -1)
    return next((share for share in shares if sum(min(count, share) for count in counts) <= _MOST_PANELS), 1)


def _pictures_of(subject: Subject, share: int, names: Names) -> Iterator[Picture]:
    start, total = 0, len(subject.panels)
    for sheet in draw_sheets([subject], _LOOK, names, notes=[], all_pages=True):
        all_axes = [axes for axes in sheet.figure.axes if axes.get_label() != "<colorbar>"]
        panels = subject.panels[start : start + len(all_axes)]
        start += len(panels)
        marks = marks_of(subject, panels, all_axes)
        picture = _picture(sheet, explanations.title(subject), marks, subject.drawn[0].benchmark)
        if share <= start < total:
            remark = (
                f"Only the first {start} of the {total:,} panels of “{subject.chart.title}” are drawn. "
                "The table has every point, and rdmabench plot --all-pages draws them all."
            )
            yield replace(picture, remark=remark)
            return
        yield picture


def _picture(sheet: Sheet, title: str, marks: Sequence[Mark], benchmark: str = "") -> Picture:
    """An image, unlike inline SVG, shares no names with the page, and adds nothing for it to lay out."""
    if len(marks) > _MOST_VECTOR_MARKS:
        for axes in sheet.figure.axes:
            for artist in (*axes.lines, *axes.collections):
                artist.set_rasterized(True)
    drawing = io.BytesIO()
    # Letters drawn as outlines would make most of the page's size, and of its time to open.
    with _LOOK.context(), matplotlib.rc_context({"svg.fonttype": "none"}):
        sheet.figure.savefig(drawing, format="svg", dpi=200, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in sheet.figure.get_size_inches())
    return Picture(sheet.name, title, source, width, height, marks, benchmark)
