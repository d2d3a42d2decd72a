"""Draws a subject onto a caller's axes. The legend and the devices hang below, where they cover no data."""

from collections.abc import Mapping, Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.transforms import offset_copy

from . import captions, explanations
from .charts import Kind
from .page import WARNING_COLOR, fitted_legend
from .painting import Painter
from .scales import inner_size
from .styles import Styles
from .subjects import Subject
from .typesetting import SMALL_TYPE, literal, wrap

_GAP = 0.05


def draw_onto(axes: Axes, subject: Subject, legend: bool) -> str:
    """Returns the caption."""
    (panel,) = subject.panels
    painter = Painter(subject, subject.panels, Styles(subject))
    painter.paint(axes, panel)
    if subject.chart.kind is Kind.HEAT_MAP:
        painter.add_color_bar(axes, ax=axes)
    points = explanations.points_behind(subject, subject.panels)
    notes = [*captions.provenance(points, anonymous=True), *explanations.essential_notes(subject, [panel])]
    hang_below(axes, painter.legend() if legend else {}, captions.caveats(points), notes)
    return explanations.caption(subject, subject.panels, "Error bars are", anonymous=True)


def hang_below(
    axes: Axes, entries: Mapping[str, Artist], caveats: Sequence[str], notes: Sequence[str]
) -> None:
    figure = axes.figure
    renderer = RendererAgg(1, 1, figure.dpi)
    width, height = inner_size(axes)
    depth = (axes.bbox.y0 - axes.xaxis.get_tightbbox(renderer).y0) / figure.dpi + _GAP
    labels_depth = depth
    if entries:
        below = offset_copy(axes.transAxes, figure, y=-depth)
        box = fitted_legend(axes, entries, width, bbox_to_anchor=(0.5, 0), bbox_transform=below)
        depth += box.get_window_extent(renderer).height / figure.dpi + _GAP
    for words, color in (([f"{caveat}." for caveat in caveats], WARNING_COLOR), (notes, "0.25")):
        if words:
            lines = literal(wrap(" ".join(words), width, SMALL_TYPE))
            text = axes.text(0, 0, lines, fontsize=SMALL_TYPE, color=color, va="top", usetex=False)
            text.set_transform(offset_copy(axes.transAxes, figure, y=-depth))
            depth += text.get_window_extent(renderer).height / figure.dpi + _GAP / 2
    if not (figure.figure.get_constrained_layout() or figure.figure.get_tight_layout()):
        lacking = max(depth - labels_depth, depth - axes.bbox.y0 / figure.dpi)
        _give_up_room(axes, min(lacking / height, 0.5))


def _give_up_room(axes: Axes, share: float) -> None:
    """With no layout engine to find room, the axes shrink, as they do for a colour bar."""
    left, bottom, width, height = axes.get_position().bounds
    axes.set_position((left, bottom + share * height, width, (1 - share) * height))
    # set_position takes axes out of any layout that the caller may yet ask for.
    axes.set_in_layout(True)
