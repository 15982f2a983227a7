"""`python -m inplace_lint.runtime`: the form of `inplace-lint run` that torchrun can start."""

import sys

from inplace_lint.runtime.launcher import run

if __name__ == "__main__":
    sys.exit(run(sys.argv[1:]))
