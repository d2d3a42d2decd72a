"""The oldest Python and libraries that will do. Any Python 3 must be able to run this module."""

import importlib
import re
import sys

OLDEST_PYTHON = (3, 9)
OLDEST_MATPLOTLIB = (3, 4)


def check_python() -> None:
    if sys.version_info[:2] >= OLDEST_PYTHON:
        return
    cause = "is Python %d.%d, and figures need %d.%d or later" % (sys.version_info[:2] + OLDEST_PYTHON)  # noqa: UP031
    # Python sets this while it looks for the module of `python -m`, which is how rdmabench starts us.
    if sys.argv[:1] != ["-m"]:
        raise ImportError(sys.executable + " " + cause)
    _stop("rdmabench", cause + ". Install a newer one with matplotlib, and name it in RDMABENCH_PYTHON.")


def check_libraries(program: str, *others: str) -> None:
    """Ends the program unless matplotlib and the other named libraries will do."""
    otherwise = ", or name another interpreter in RDMABENCH_PYTHON."
    for name in ("matplotlib", *others):
        try:
            importlib.import_module(name)
        except ImportError as error:
            is_absent = error.name == name
            cause = "has no " + name if is_absent else "cannot import " + name + " (" + str(error) + ")"
            _stop(program, cause + ". Install python3-" + name + otherwise)
    version = sys.modules["matplotlib"].__version__
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_MATPLOTLIB:
        needed = ".".join(map(str, OLDEST_MATPLOTLIB))
        cause = "has matplotlib " + version + ", and figures need " + needed + " or later"
        _stop(program, cause + ". Upgrade it" + otherwise)


def _stop(program: str, message: str) -> None:
    print(program + ": " + sys.executable + " " + " ".join(message.split()), file=sys.stderr)
    sys.exit(2)
