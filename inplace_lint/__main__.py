"""`python -m inplace_lint`."""

import sys

from .frontends.command import main

if __name__ == "__main__":
    sys.exit(main())
