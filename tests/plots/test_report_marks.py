"""What hovering says is what is drawn at that place, in every benchmark's figures."""

import re
from collections import Counter

import pytest

from rdmabench_plots.charts import NATURAL_CHARTS, Kind
from rdmabench_plots.choices import Choice, subjects_for
from rdmabench_plots.comparison import comparison_of
from rdmabench_plots.figures import Names
from rdmabench_plots.grouping import group_by
from rdmabench_plots.reading import points_of
from rdmabench_plots.report import pictures
from synthetic_clusters import points_of_any
from synthetic_results import ROOT, change, comparison, default_sweep, latency_point, result

UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9, "k": 1e3, "M": 1e6, "G": 1e9}


@pytest.fixture(autouse=True)
def _keep_the_figure_and_skip_the_svg(monkeypatch):
    monkeypatch.setattr(pictures, "_picture", lambda sheet, title, marks, *_: (sheet.figure, marks))


def subjects_of(*results):
    points = points_of([ROOT / f"{n}.json" for n in range(len(results))], [result(own) for own in results])
    return subjects_for(points, Choice(), (8, 24))[0]


def drawn(subject):
    return pictures._pictures_of(subject, len(subject.panels), Names())


def under(figure, mark):
    """The axes at the mark, and the place in their coordinates."""
    pixel = figure.transFigure.transform((mark.x, 1 - mark.y))
    axes = next(axes for axes in figure.axes if axes.bbox.padded(1).contains(*pixel))
    return axes, axes.transData.inverted().transform(pixel)


def amount_in(line):
    number, unit = re.search(r"(?:: |take )([\d.e+-]+) ?([^ (]*)", line).groups()
    return float(number) * UNITS.get(unit, UNITS.get(unit[:1], 1))


def near(axes, value):
    """Three digits are shown, and a place is known to a ten-thousandth of the figure."""
    return pytest.approx(value, rel=0.012, abs=axes.get_ylim()[1] / 500 * (axes.get_yscale() == "linear"))


@pytest.mark.parametrize("benchmark", NATURAL_CHARTS)
def test_every_value_has_a_mark_at_its_height(benchmark):
    kinds = (Kind.LINES, Kind.BARS)
    subjects = [one for one in subjects_of(points_of_any(benchmark)) if one.chart.kind in kinds]
    assert subjects
    for subject in subjects:
        count = 0
        for figure, marks in drawn(subject):
            count += len(marks)
            for mark in marks:
                axes, (_, height) = under(figure, mark)
                assert amount_in(mark.lines[1]) == near(axes, height), mark
        assert count == sum(len(series.points) for panel in subject.panels for series in panel.series)


def test_overlaid_results_are_named():
    (subject,) = subjects_of(default_sweep("unsignaled"), default_sweep("unsignaled", speed=2))
    ((figure, marks),) = drawn(subject)
    slow, fast = (next(m for m in marks if m.lines[0] == f"{n}: signal every 16") for n in "01")
    assert amount_in(fast.lines[1]) == pytest.approx(2 * amount_in(slow.lines[1]), rel=0.01)
    assert under(figure, fast)[1][0] == pytest.approx(16, rel=0.01)


def test_a_distribution_is_read_at_its_percentiles():
    # Of its 10,000 samples, 7,900 take at most 1.04 µs, 9,990 at most 2.08 µs, and the slowest 20.8 µs.
    _, cdf, tail = subjects_of([latency_point("latency", {"op": "write", "size": 8}, 1000)])
    for subject, height in ((cdf, 0.5), (tail, 0.5)):
        ((figure, marks),) = drawn(subject)
        median = next(mark for mark in marks if mark.lines[1].startswith("50% "))
        assert median.lines[1:] == ["50% of samples take 1.04 µs or less", "half a round trip"]
        assert list(under(figure, median)[1]) == pytest.approx([1040, height], rel=0.01)
    assert marks[-2].lines[1] == "99.9% of samples take 2.08 µs or less"
    assert marks[-1].lines[1] == "All 10,000 samples take 20.8 µs or less"


def test_a_cell_of_a_heat_map_says_what_is_written_in_it():
    subject = next(
        one for one in subjects_of(default_sweep("numa-loopback")) if one.chart.kind is Kind.HEAT_MAP
    )
    figure, marks = next(drawn(subject))
    assert set(Counter(under(figure, mark)[0] for mark in marks).values()) == {4}
    for mark in marks:
        axes, place = under(figure, mark)
        (text,) = [text for text in axes.texts if text.get_position() == pytest.approx(place, abs=0.01)]
        assert f": {text.get_text().split()[0]} " in mark.lines[1]
        assert f"CPU node {round(place[1])}, memory node {round(place[0])}" in mark.lines[0]


def test_a_cell_of_winners_lists_every_rival_from_the_best():
    subject = next(
        one for one in subjects_of(default_sweep("function-shipping")) if one.chart.kind is Kind.WINNERS
    )
    figure, marks = next(drawn(subject))
    assert len({mark.lines[1].split(":")[0] for mark in marks}) > 1
    for mark in marks:
        times = [amount_in(line) for line in mark.lines[1:]]
        assert len(times) == len(group_by(subject.drawn, ["strategy"]))
        assert times == sorted(times)
        axes, place = under(figure, mark)
        (text,) = [text for text in axes.texts if text.get_position() == pytest.approx(place, abs=0.01)]
        initials = "".join(word[0] for word in mark.lines[1].split(":")[0].split("-")).upper()
        assert text.get_text().startswith(initials)


def test_both_figures_of_a_long_comparison_can_be_read():
    rows = [change(f"postlist/postlist:{n}", (n * 7 % 60 - 30) / 1000) for n in range(60)]
    rows[0] = change("latency/size:8", 0.2, "regressed", metric="latency_p50_ns", higher_is_better=False)
    (overview, all_marks), (listing, listed) = pictures.draw_changes(
        comparison_of(ROOT / "c.json", comparison(rows)), Names()
    )
    assert [mark.lines[0] for mark in listed] == [row["point"] for row in rows[:50]]
    assert [round(under(listing, mark)[1][1]) for mark in listed] == list(range(50))
    assert all_marks[0].lines[0] == "latency/size:8"
    assert all_marks[0].lines[2].startswith("regressed: +20.0%")
    lines = [line for line in overview.axes[0].lines if line.get_label() in ("pass", "regressed")]
    vertices = sorted(place for line in lines for place in line.get_xydata().tolist())
    assert len(all_marks) == len(vertices)
    for mark, (rank, gain) in zip(all_marks, vertices):
        x, y = under(overview, mark)[1]
        assert (round(x), y) == (rank, pytest.approx(gain, abs=0.001))
