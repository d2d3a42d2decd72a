"""The public interface. Only drawing needs matplotlib, and only `Results.frame` needs pandas."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from .choices import Choice, subjects_for
from .conditions import Condition, axis_name, parse_conditions, select
from .errors import NothingMeasuredError, PlotError
from .looks import Look
from .model import Point
from .reading import read_points
from .rows import Row, result_rows
from .subjects import Subject
from .wording import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

Value = str | int | float | bool
# One pair of axes has no panels to spill into, so it holds as many lines as can be told apart.
_MOST_SERIES = (24, 24)


class Results:
    """The points of one or more result files. `load` makes one."""

    def __init__(self, points: Sequence[Point]) -> None:
        self._points = points

    def __len__(self) -> int:
        """The number of points, skipped and failed ones too."""
        return len(self._points)

    def __repr__(self) -> str:
        return f"<Results: {len(self)} points of {listing({point.benchmark for point in self._points})}>"

    def where(self, *conditions: str, **values: Value | Sequence[Value]) -> "Results":
        """The points that meet every condition, as in `where("size<=4K", op=["write", "read"])`.

        Raises PlotError if none does.
        """
        parsed = [condition for text in conditions for condition in parse_conditions(text)]
        for axis, wanted in values.items():
            some = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
            parsed.append(Condition(axis, "=", tuple(map(str, some))))
        return Results(select(self._points, parsed))

    def rows(self, per: Literal["point", "flow"] = "point") -> list[Row]:
        """One dictionary for each metric of each point or flow, in base units. All have the same keys."""
        if per not in ("point", "flow"):
            raise PlotError(f"there are no rows per {per!r}. Give per='point' or per='flow'.")
        return result_rows(self._points, per_flow=per == "flow")

    def frame(self, per: Literal["point", "flow"] = "point") -> "DataFrame":
        """`rows` as a pandas frame. Raises ImportError without pandas."""
        try:
            import pandas
        except ImportError as error:
            raise ImportError(
                "frame() needs pandas. Install it (Debian: python3-pandas), or use rows() instead."
            ) from error
        return pandas.DataFrame(self.rows(per))

    def draw(
        self,
        axes: "Axes",
        *,
        x: str | None = None,
        y: str | Sequence[str] = (),
        series: str | Sequence[str] | None = None,
        kind: Literal["line", "bar", "cdf", "tail", "heatmap", "time"] = "line",
        ratio_to: str | None = None,
        legend: bool = True,
    ) -> str:
        """Draws one panel onto matplotlib axes, with the devices named under it, and returns a caption.

        The arguments are those of `rdmabench plot`. Raises PlotError, having drawn nothing, if the choice
        would mix unlike points or need several panels.
        """
        from .own_axes import draw_onto

        choice = Choice(
            kind, x and axis_name(x), _names(y), None if series is None else _names(series), (), ratio_to
        )
        try:
            subjects, _ = subjects_for(self._points, choice, _MOST_SERIES)
        except NothingMeasuredError as error:
            raise PlotError(f"nothing to draw: {error}") from error
        return draw_onto(axes, _as_one_panel(subjects), legend)


def load(*paths: str | PathLike[str]) -> Results:
    """Reads result files. Raises PlotError for one that is missing, damaged or not a result."""
    return Results(read_points([Path(path) for path in paths]))


def paper_style() -> AbstractContextManager[Any]:
    """matplotlib's settings for `--style paper`. Make, draw and save the figure inside it."""
    return Look(paper=True).context()


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(axis_name, names.split(",") if isinstance(names, str) else names))


def _as_one_panel(subjects: Sequence[Subject]) -> Subject:
    subject, *others = subjects
    if others:
        benchmarks = listing({one.drawn[0].benchmark for one in subjects})
        raise PlotError(f"the points differ in benchmark ({benchmarks}). Pick one with where(benchmark=...).")
    if len(subject.panels) == 1:
        return subject
    if subject.chart.apart:
        raise PlotError(f"{listing(subject.chart.metrics)} differ in unit. Draw each on axes of its own.")
    differing = [axis for axis, _ in subject.panels[0].settings] or ["label"]
    raise PlotError(
        f"the points differ in {' and '.join(differing)}, and would need {len(subject.panels)} panels. "
        f"Pick one value with where({differing[0]}=...), and draw each on axes of its own."
    )
