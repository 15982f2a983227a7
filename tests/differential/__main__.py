"""Compares the linter with PyTorch on random programs. Exits 1 if a target is not met."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.differential.comparison import Tally, program_and_harness, run_trial


def show(seed: int, is_lone: bool) -> None:
    """Print a program, with both answers as comments so that the output can be run."""
    print(program_and_harness(seed, is_lone)[0], flush=True)
    trial = run_trial(seed, is_lone)
    print("# PyTorch:", trial.outcome.error.splitlines()[0] if trial.outcome.error else "runs")
    for report in trial.reports or ["no finding"]:
        print("# linter:", report)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="how many programs")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program")
    parser.add_argument("--lone", action="store_true", help="model files with no trainer")
    options = parser.parse_args()
    if options.show is not None:
        show(options.show, options.lone)
        return 0

    seeds = range(options.start, options.start + options.count)
    with ProcessPoolExecutor(options.jobs) as pool:
        trials = list(pool.map(partial(run_trial, is_lone=options.lone), seeds, chunksize=20))
    total = Tally(trials)
    kinds = (
        ("one write", "whole networks") if options.lone else ("forward passes", "training loops")
    )
    for parity, kind in enumerate(kinds):
        print(f"{kind + ':':15}", Tally(t for t in trials if t.seed % 2 == parity).rates())
    print("all:           ", total.rates())
    print(total.disagreements() or "no disagreements")
    return int(not (total.meets_targets_for_lone_models if options.lone else total.meets_targets))


if __name__ == "__main__":
    sys.exit(main())
