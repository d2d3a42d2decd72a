"""The latency CDF and its tail."""

import pytest

from figure_contents import curves, legend
from synthetic_results import latency_point, result


@pytest.fixture
def figures(draw):
    histogram = {"count": 10000, "buckets": [[0, 100, 5000], [200, 210, 4999], [90000, 91000, 1]]}
    return draw(a=result([latency_point("latency", {"size": 8}, 100, histogram=histogram)]))


def test_the_cdf_rises_through_each_bucket_and_is_not_stretched_by_an_outlier(figures):
    (axes,) = figures["latency-cdf"].axes
    (line,) = curves(axes)
    assert list(line.get_xdata()) == [1, 100, 200, 210, 90000, 91000]
    assert list(line.get_ydata()) == [0, 0.5, 0.5, 0.9999, 0.9999, 1]
    assert 210 < axes.get_xlim()[1] < 1000


def test_the_tail_shows_the_slowest_sample(figures):
    (axes,) = figures["latency-tail"].axes
    (line,) = curves(axes)
    assert axes.get_yscale() == "log"
    assert list(line.get_ydata()) == pytest.approx([1, 0.5, 0.5, 1e-4, 1e-4, 1e-4])
    assert axes.get_ylim()[0] < 1e-4
    assert axes.get_xlim()[1] > 91000
    assert line.get_markevery()[-1] == 5


def test_each_point_has_a_curve_of_its_own(draw):
    points = [latency_point("latency", {"size": size}, 1000 + size) for size in (4096, 64)]
    figure = draw(a=result(points))["latency-cdf"]
    small, large = curves(figure.axes[0])
    assert legend(figure) == ["64 B", "4 KiB"]
    assert small.get_xdata()[-1] < large.get_xdata()[-1]
