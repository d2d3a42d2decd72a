import pytest

from rdmabench_plots.cli import sheets_for
from rdmabench_plots.flags import parser
from synthetic_results import write


@pytest.fixture
def sheets(tmp_path):
    """Plots documents, given as file name=document, with some flags, and returns the sheets by name."""

    def sheets_of(*flags, **documents):
        paths = [write(tmp_path / f"{name}.json", document) for name, document in documents.items()]
        options = parser().parse_args([*map(str, paths), "-o", "unused", *flags])
        return {sheet.name: sheet for sheet in sheets_for(options, notes=[])}

    return sheets_of


@pytest.fixture
def draw(sheets):
    """The same, for just the figures."""
    return lambda *flags, **documents: {name: one.figure for name, one in sheets(*flags, **documents).items()}
