"""The entry point that `rdmabench report` executes."""

import importlib.util
import sys

if missing := [name for name in ("matplotlib", "jinja2") if importlib.util.find_spec(name) is None]:
    packages = " ".join(f"python3-{name}" for name in missing)
    print(
        f"rdmabench report: {sys.executable} has no {' or '.join(missing)}. Install {packages} (Debian's "
        "names), or name another interpreter in RDMABENCH_PYTHON.",
        file=sys.stderr,
    )
    sys.exit(2)

from .cli import main

sys.exit(main())
