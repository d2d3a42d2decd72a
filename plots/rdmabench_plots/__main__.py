"""The entry point that `rdmabench plot` executes."""

import gc
import importlib.util
import sys

if importlib.util.find_spec("matplotlib") is None:
    print(
        f"rdmabench plot: {sys.executable} has no matplotlib. Install it (Debian: python3-matplotlib).",
        file=sys.stderr,
    )
    sys.exit(2)

from .cli import main

# A large result is millions of objects, which the collector would otherwise scan again and again.
gc.set_threshold(200_000)
sys.exit(main())
