"""Measures the autofix under PyTorch: cures on the labelled cases, and the meaning of safe fixes.

Run it from the repository's root, as `python -m benchmarks.fixes`. The DDP cases need a torch
before 2.12: set IPL_TEST_TORCH_PYTHON to a Python that has one.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.case_files import BUGGY_CASES, CASES, copy_unmarked
from tests.fixes.cures import MIN_CURE_RATE, attempt, fix_folder
from tests.fixes.meaning import KEPT, NO_REFERENCE, NOT_EDITED, program_for, verdict_on
from tests.pytorch import old_torch_python


def measure_cures() -> bool:
    cases = [case for case in BUGGY_CASES if old_torch_python() or not case.needs_old_torch]
    safe = sum(attempt(case, unsafe=False).is_cured for case in cases)
    attempts = [attempt(case) for case in cases]
    cured = sum(each.is_cured for each in attempts)
    spoilt = [each.case.name for each in attempts if each.is_edited and not each.is_cured]
    print(f"bugs: {len(cases)} ({len(BUGGY_CASES) - len(cases)} more need an older torch)")
    print(f"cured by --fix: {safe}")
    print(f"cured by --fix --unsafe-fixes: {cured} ({cured / len(cases):.0%})")
    print(f"edited but not cured: {len(spoilt)}", *spoilt)
    print("not edited:", *(each.case.name for each in attempts if not each.is_edited))
    return cured / len(cases) >= MIN_CURE_RATE and not spoilt


def measure_restraint() -> bool:
    touched = []
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            copy_unmarked(case.ok, Path(folder))
            if fix_folder(Path(folder), unsafe=True):
                touched.append(case.name)
    print(f"correct programs touched: {len(touched)} of {len(CASES)}", *touched)
    return not touched


def measure_meaning(programs: int) -> bool:
    verdicts = {seed: verdict_on(program_for(seed)) for seed in range(programs)}
    counts = Counter(verdicts.values())
    harmless = KEPT, NOT_EDITED, NO_REFERENCE
    changed = {seed: each for seed, each in verdicts.items() if each not in harmless}
    print(
        f"random programs: {programs}", *(f"{each}: {counts[each]}" for each in harmless), sep="; "
    )
    print(f"changed by a safe fix: {len(changed)}", *changed.items(), sep="\n")
    return not changed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=2000, help="how many random programs")
    programs = parser.parse_args().programs
    return int(not all([measure_cures(), measure_restraint(), measure_meaning(programs)]))


if __name__ == "__main__":
    sys.exit(main())
