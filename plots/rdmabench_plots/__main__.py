"""The entry point that `rdmabench plot` executes."""

import gc
import sys

from .requirements import check_libraries

check_libraries("rdmabench plot")

from .cli import main  # noqa: E402

# A large result is millions of objects, which the collector would otherwise scan again and again.
gc.set_threshold(200_000)
sys.exit(main())
