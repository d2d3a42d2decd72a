"""Fills the templates, which gives one file with its style and script inside."""

import base64
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from ..wording import printable
from .contents import Report

_TEMPLATES = Path(__file__).parent / "templates"
_ROWS_AT_ONCE = 300


def render(report: Report) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_without_controls,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["grouped"] = "{:,}".format
    environment.globals["rows_at_once"] = _ROWS_AT_ONCE
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    style, script = _asset("report.css"), _asset("tables.js") + _asset("figures.js")
    # Nothing may be fetched, and only these very texts may style or run, even if escaping were to fail.
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'"
    )
    return environment.get_template("report.html").render(
        report=report, style=Markup(style), script=Markup(script), policy=Markup(policy)
    )


def _asset(name: str) -> str:
    return (_TEMPLATES / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _without_controls(value: object) -> object:
    """A label could otherwise reverse the text around it, or hold half a character that UTF-8 cannot."""
    return printable(value) if type(value) is str and not value.isprintable() else value
