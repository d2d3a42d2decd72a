"""The error that a user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class PlotError(Exception):
    """Its message gives the cause and the remedy."""


class NothingMeasuredError(PlotError):
    """No point has a value. The caller knows which files to name."""


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turns a field that is missing, or of the wrong type, into an error that names the file."""
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise PlotError(
            f"{path} is damaged: {cause}. Check it against its schema in results/, or make it again."
        ) from error
