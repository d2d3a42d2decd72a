"""The public interface. Only drawing needs matplotlib, and only `Results.frame` needs pandas."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Union

from .choices import Choice, subjects_for
from .conditions import RUN_AXES, Condition, axis_name, parse_conditions, select
from .errors import NothingMeasuredError, PlotError
from .folders import DAMAGED, read_files, whole_points
from .looks import Look
from .model import Point, Run
from .overrides import AxisOverrides, Limits, Overrides, parse_limits
from .reading import check_result, results_of
from .rows import Row, result_rows
from .subjects import Subject
from .wording import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

    from .history.tracks import History

Value = Union[str, int, float, bool]
# One pair of axes has no panels to spill into, so it holds as many lines as can be told apart.
_MOST_SERIES = (24, 24)


class Results:
    """The points of one or more result files. `load` makes one."""

    def __init__(self, points: Sequence[Point], empty_runs: Sequence[Run] = ()) -> None:
        self._points, self._empty_runs = points, empty_runs

    def __len__(self) -> int:
        """The number of points, skipped and failed ones too."""
        return len(self._points)

    def __repr__(self) -> str:
        return f"<Results: {len(self)} points of {listing({point.benchmark for point in self._points})}>"

    def where(self, *conditions: str, **values: Value | Sequence[Value]) -> Results:
        """The points that meet every condition, as in `where("size<=4K", op=["write", "read"])`.

        Raises PlotError if none does.
        """
        parsed = [condition for text in conditions for condition in parse_conditions(text)]
        for axis, wanted in values.items():
            some = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
            parsed.append(Condition(axis, "=", tuple(map(str, some))))
        keeps_empty = not any(condition.axis in RUN_AXES for condition in parsed)
        return Results(select(self._points, parsed), self._empty_runs if keeps_empty else ())

    def rows(self, per: Literal["point", "flow"] = "point") -> list[Row]:
        """One dictionary for each metric of each point or flow, in base units. All have the same keys.

        Those are label, benchmark, point and each setting; metric, value, low and high; and status, reason,
        saturated, latency_kind, devices, device_kind and path. A flow also has flow and role, and rank, host
        and device with from_ and to_ before them.
        """
        if per not in ("point", "flow"):
            raise PlotError(f"there are no rows per {per!r}. Give per='point' or per='flow'.")
        return result_rows(self._points, per_flow=per == "flow")

    def history(self, y: str | Sequence[str] = ()) -> list[Row]:
        """One dictionary for each night of each point and metric. `y` picks the metrics.

        The keys include date, firmware, label, point and its axes, metric, value, low, high, status, and
        level, which is the value of the flat stretch or drift that the night belongs to.
        """
        from .history.rows import night_rows

        histories = self._histories(Choice(x="date", y=_names(y)))
        return night_rows([track for history in histories for track in history.tracks], anonymous=False)

    def level_changes(self, y: str | Sequence[str] = ()) -> list[Row]:
        """One dictionary for each step or drift of each point and metric. `y` picks the metrics.

        The keys include date, with earliest and latest as its range; point, metric, and kind ("step" or
        "drift"); before, after, change (-0.1 is 10% less) and direction; and set_up, which says what changed
        in the set-up.
        """
        from .history.rows import change_rows
        from .history.words import coverage

        histories = self._histories(Choice(x="date", y=_names(y)))
        for history in (history for history in histories if not history.is_judged):
            warnings.warn(coverage(history), stacklevel=2)
        events = [event for history in histories for event in history.events]
        return change_rows([change for event in events for change in event.changes], anonymous=False)

    def frame(self, per: Literal["point", "flow"] = "point") -> DataFrame:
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
        axes: Axes,
        *,
        x: str | None = None,
        y: str | Sequence[str] = (),
        series: str | Sequence[str] | None = None,
        kind: Literal["line", "bar", "cdf", "tail", "heatmap", "time"] = "line",
        ratio_to: str | None = None,
        legend: bool = True,
        title: str | None = None,
        xlabel: str | None = None,
        ylabel: str | None = None,
        xlim: str | tuple[float | None, float | None] | None = None,
        ylim: str | tuple[float | None, float | None] | None = None,
        xscale: Literal["linear", "log"] | None = None,
        yscale: Literal["linear", "log"] | None = None,
        rename: Mapping[str, str] | None = None,
        footer: bool = True,
    ) -> str:
        """Draws one panel onto matplotlib axes, with the devices named under it, and returns a caption.

        The arguments are those of `rdmabench plot`. Raises PlotError, having drawn nothing, if the choice
        would mix unlike points or need several panels. Limits are a text like "1us..20us", or a pair in base
        units. A limit, scale or name that does not suit the panel raises PlotError once it is drawn.
        """
        from .history.choosing import HISTORY_AXES
        from .history.figures import draw_onto as draw_history_onto
        from .own_axes import draw_onto

        choice = Choice(
            kind, x and axis_name(x), _names(y), None if series is None else _names(series), (), ratio_to
        )
        across, up = (
            AxisOverrides(xlabel, _limits(xlim), xscale),
            AxisOverrides(ylabel, _limits(ylim), yscale),
        )
        overrides = Overrides(title, across, up, rename or {}, footer)
        if choice.x in HISTORY_AXES:
            caption = draw_history_onto(axes, self._histories(choice), choice.x, legend, overrides)
        else:
            caption = draw_onto(axes, self._subject(choice), legend, overrides)
        if causes := overrides.unmet():
            raise PlotError("\n".join(causes))
        return caption

    def _subject(self, choice: Choice) -> Subject:
        try:
            subjects, _ = subjects_for(whole_points(self._points), choice, _MOST_SERIES)
        except NothingMeasuredError as error:
            raise PlotError(f"nothing to draw: {error}") from error
        return _as_one_panel(subjects)

    def _histories(self, choice: Choice) -> list[History]:
        from .history.choosing import histories_of

        results: dict[Run, list[Point]] = {run: [] for run in self._empty_runs}
        for point in self._points:
            results.setdefault(point.run, []).append(point)
        notes: list[str] = []
        histories = histories_of(results, choice, notes)
        for note in notes:
            warnings.warn(note, stacklevel=3)
        return histories


def load(*paths: str | PathLike[str]) -> Results:
    """Reads result files, and the results in folders.

    Raises PlotError for a file that is missing, damaged or not a result. One in a folder is left out, with a
    warning if it is damaged.
    """
    notes: list[str] = []
    files = read_files([Path(path) for path in paths], notes)
    results = results_of([path for path, _ in files], [check_result(*file) for file in files])
    for note in (note for note in notes if note.startswith(DAMAGED)):
        warnings.warn(note, stacklevel=2)
    return Results([point for _, own in results for point in own], [run for run, own in results if not own])


def paper_style() -> AbstractContextManager[Any]:
    """matplotlib's settings for `--style paper`. Make, draw and save the figure inside it."""
    return Look(paper=True).context()


def _limits(limits: str | tuple[float | None, float | None] | None) -> Limits | None:
    if limits is None:
        return None
    return parse_limits(limits) if isinstance(limits, str) else Limits(*limits)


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
