"""Loads rdmabench results as tidy rows or a pandas frame, and draws them onto matplotlib axes.

    results = rdmabench_plots.load("before.json", "after.json")
    results.where(op="write").draw(axes, x="size", y="latency_p50_ns", series="transport")

The names below are the public interface. The modules beside this one may change in any release.
"""

from .api import Results, load, paper_style
from .errors import PlotError

__all__ = ["PlotError", "Results", "load", "paper_style"]
