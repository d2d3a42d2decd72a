"""Reads back what a figure shows."""

from itertools import combinations

import matplotlib


def panels(figure):
    return {axes.get_title(): axes for axes in figure.axes if axes.get_label() != "<colorbar>"}


def curves(axes):
    """The lines that show data: not error-bar caps, limits, rings or the line of no change."""
    return [
        line
        for line in axes.lines
        if line.get_marker() not in ("_", "|", "None") and line.get_label() != "saturated"
    ]


def values_by_label(axes):
    return {line.get_label(): list(line.get_ydata()) for line in curves(axes)}


def error_bars(axes):
    return [(low, high) for bars in axes.collections for (_, low), (_, high) in bars.get_segments()]


def x_ticks(axes):
    return {label.get_text(): at for label, at in zip(axes.get_xticklabels(), axes.get_xticks())}


def cell_texts(axes):
    """A map's texts, by the names of their column and row."""
    columns, rows = (
        [label.get_text() for label in axis.get_ticklabels()] for axis in (axes.xaxis, axes.yaxis)
    )
    return {
        (columns[text.get_position()[0]], rows[text.get_position()[1]]): text.get_text()
        for text in axes.texts
    }


def legend(figure):
    return [text.get_text() for box in figure.legends for text in box.get_texts()]


def one_line(text):
    return text.replace("\n", " ")


def words(figure):
    return " ".join(one_line(text.get_text()) for text in figure.texts)


@matplotlib.rc_context({"text.hinting": "no_hinting"})
def assert_nothing_overlaps_or_is_cut_off(figure):
    """Panels with all their labels, the legend and the notes are apart, and so are neighbouring ticks."""
    renderer = figure.canvas.get_renderer()
    boxes = [artist.get_tightbbox(renderer) for artist in (*figure.axes, *figure.legends, *figure.texts)]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    for axes in figure.axes:
        titles = [axes.title, axes.xaxis.label, axes.yaxis.label]
        boxes += [text.get_window_extent(renderer) for text in titles if text.get_text()]
        for axis in (axes.xaxis, axes.yaxis):
            upright = [label for label in axis.get_ticklabels() if label.get_rotation() == 0]
            ticks = [label.get_window_extent(renderer) for label in upright if label.get_text()]
            assert not any(one.overlaps(other) for one, other in combinations(ticks, 2))
    page = figure.bbox.padded(0.5)
    assert all(page.contains(*box.min) and page.contains(*box.max) for box in boxes)
