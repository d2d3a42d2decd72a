"""Writes a sheet's files. The same sheet always gives the same bytes."""

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from .errors import PlotError
from .figures import Sheet
from .looks import Look
from .table_formats import csv_text, latex_text, markdown_text
from .user_files import unwritable

FORMATS = ("png", "pdf", "svg")
TABLE_FORMATS = ("latex", "markdown")
_UNDATED: dict[str, dict[str, None]] = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}


def files_of(
    sheet: Sheet, look: Look, formats: Sequence[str], tables: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    for extension in formats:
        yield f"{sheet.name}.{extension}", _rendered(sheet.figure, look, extension)
    yield f"{sheet.name}.csv", csv_text(sheet.rows()).encode()
    if tables and (table := sheet.table()).rows:
        if "latex" in tables:
            yield f"{sheet.name}.tex", latex_text(table, sheet.name).encode()
        if "markdown" in tables:
            yield f"{sheet.name}.md", markdown_text(table).encode()


def _rendered(figure: Figure, look: Look, extension: str) -> bytes:
    content = io.BytesIO()
    with look.context():
        figure.savefig(content, format=extension, metadata=_UNDATED[extension])
    return content.getvalue()


def replace_file(path: Path, content: bytes, inputs: Sequence[Path]) -> None:
    """A reader sees the old file or the new one, never a part."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and any(path.samefile(one) for one in inputs):
            raise PlotError(f"{path} is one of the inputs, and would be overwritten. Give -o another folder.")
        try:
            temporary.write_bytes(content)
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise unwritable(path, error, "Give -o a folder that you can write to.") from error
