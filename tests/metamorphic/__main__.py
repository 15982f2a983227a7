"""Rewrites each labelled case, and prints the findings that change. Exits 1 if any does."""

import argparse
import sys
from pathlib import Path

from tests.case_files import CASES_FOLDER
from tests.metamorphic.comparison import REWRITES, Rewritten, some_rewrites


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.metamorphic", description=__doc__)
    parser.add_argument("cases", nargs="?", type=Path, default=CASES_FOLDER)
    parser.add_argument("--only", default="*", metavar="GLOB", help="the names of the cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--rewrite", action="append", choices=REWRITES, help="default: half of them"
    )
    parser.add_argument("--show", action="store_true", help="print each program that differs")
    options = parser.parse_args()
    programs = [
        each
        for kind in ("bug", "ok")
        for each in sorted(options.cases.glob(f"{options.only}/{kind}"))
    ]
    changed = 0
    for program in programs:
        rewrites = options.rewrite or some_rewrites(program, options.seed)
        rewritten = Rewritten(program, rewrites, options.seed)
        before, after = Rewritten(program, ()).findings(), rewritten.findings()
        if before != after:
            changed += 1
            culprits = [
                each
                for each in rewrites
                if Rewritten(program, [each], options.seed).findings() != before
            ]
            print(f"{program.parent.name}/{program.name}: {', '.join(culprits or rewrites)}")
            print(f"    lost {sorted(before - after)}, gained {sorted(after - before)}")
            print(*rewritten.sources.values() if options.show else (), sep="\n", end="")
    print(f"{len(programs) - changed} of {len(programs)} programs keep their findings")
    return int(changed > 0)


if __name__ == "__main__":
    sys.exit(main())
