"""The entry point that `rdmabench report` executes."""

import sys

from ..requirements import check_libraries

check_libraries("rdmabench report", "jinja2")

from .cli import main  # noqa: E402

sys.exit(main())
