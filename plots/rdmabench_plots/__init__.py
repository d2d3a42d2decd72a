"""Loads rdmabench results as tidy rows or a pandas frame, and draws them onto matplotlib axes.

    results = rdmabench_plots.load("before.json", "after.json")
    results.where(op="write").draw(axes, x="size", y="latency_p50_ns", series="transport")

The names below are the public interface. The modules beside this one may change in any release.
"""

from .requirements import check_python

check_python()

from .api import Results, load, paper_style  # noqa: E402
from .errors import PlotError  # noqa: E402

__all__ = ["PlotError", "Results", "load", "paper_style"]
