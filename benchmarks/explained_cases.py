"""Gives `explain` the real error of each labelled bug, with no installed package in view.

    python -m benchmarks.explained_cases [--python PYTHON] [--preload MODULE]... FOLDER...

A folder holds cases in the format of tests/cases. PYTHON must have the packages that they import.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.explaining.ranks import MESSAGE, TRACEBACK, failing
from tests.pytorch import OLD_TORCH_VARIABLE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--preload", action="append", default=[], help="import it only once")
    arguments = parser.parse_args()
    os.environ[OLD_TORCH_VARIABLE] = arguments.python
    options = {"old_torch": True, "preload": tuple(arguments.preload)}
    for folder in arguments.folders:
        with tempfile.TemporaryDirectory() as copies:
            programs = sorted(folder.resolve().glob("*/bug"))
            found = (failing(e, Path(copies, e.parent.name).resolve(), **options) for e in programs)
            bugs = list(filter(None, found))
            for log in (TRACEBACK, MESSAGE):
                ranks = {each.folder.name: each.rank(log, site_packages=False) for each in bugs}
                others = {name: rank for name, rank in ranks.items() if rank != 1}
                near = sum(rank is not None and rank <= 3 for rank in ranks.values())
                print(
                    f"{folder.name}, from {log}: of {len(bugs)} errors, first in"
                    f" {len(bugs) - len(others)} and in the first three in {near}; {others}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
