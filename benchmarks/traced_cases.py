"""Runs labelled cases under the tracer: is each bug named, and each correct program unchanged?

    python -m benchmarks.traced_cases [--python PYTHON] [--preload MODULE]... FOLDER...

A folder holds cases in the format of tests/cases. PYTHON must have the packages that they import.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.case_files import copy_unmarked
from tests.pytorch import OLD_TORCH_VARIABLE
from tests.runtime.running import run_file

# Trainer's summary, and a progress bar.
TIMINGS = re.compile(r"'train_(runtime|\w+_per_second)': [^,]*|━.*")


def names_blamed_line(bug: Path, **options: object) -> tuple[bool, bool]:
    """Whether a report names one, and whether the first stands on one."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(bug, folder, dirs_exist_ok=True)  # with its config files
        blamed = copy_unmarked(bug, Path(folder))
        reports = run_file(Path(folder, "main.py"), **options).reports
    named = {line for r in reports for line in (r.saved, r.written, r.carried, r.origin, r.place)}
    return bool(named & blamed), bool(reports) and reports[0].place in blamed


def is_unchanged(program: Path, **options: object) -> bool:
    plain, traced = (
        run_file(program / "main.py", traced=each, gradients=True, **options)
        for each in (False, True)
    )
    before, after = ((e.error, TIMINGS.sub("", e.stdout), e.gradients) for e in (plain, traced))
    if plain.error:
        print(f"{program.parent.name}: fails untraced too: {plain.error.strip()[:100]}")
    return before == after and not traced.reports


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--preload", action="append", default=[], help="import it only once")
    parser.add_argument("--only", choices=("bug", "ok"))
    arguments = parser.parse_args()
    os.environ[OLD_TORCH_VARIABLE] = arguments.python
    options = {"old_torch": True, "preload": tuple(arguments.preload)}
    for folder in arguments.folders:
        bugs, correct = (
            sorted(folder.resolve().glob(f"*/{kind}")) if arguments.only in (None, kind) else []
            for kind in ("bug", "ok")
        )
        found = {bug.parent.name: names_blamed_line(bug, **options) for bug in bugs}
        changed = [each.parent.name for each in correct if not is_unchanged(each, **options)]
        missed = [name for name, (is_named, _) in found.items() if not is_named]
        first = sum(is_first for _, is_first in found.values())
        print(
            f"{folder.name}: {len(bugs) - len(missed)} of {len(bugs)} bugs named, {first} of them"
            f" as the line to change; missed: {missed}\n"
            f"{len(correct) - len(changed)} of {len(correct)} correct programs unchanged and"
            f" quiet; not: {changed}",
            flush=True,
        )


if __name__ == "__main__":
    main()
