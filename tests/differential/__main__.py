"""Compares the linter with PyTorch on random programs. Exits 1 if a target is not met."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.differential import program
from tests.differential.comparison import Tally, run_trial


def show(seed: int) -> None:
    """Print a program, with both answers as comments so that the output can be run."""
    print(program(seed), flush=True)
    trial = run_trial(seed)
    print("# PyTorch:", trial.outcome.error.splitlines()[0] if trial.outcome.error else "runs")
    for report in trial.reports or ["no finding"]:
        print("# linter:", report)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="how many programs")
    parser.add_argument("--start", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program")
    options = parser.parse_args()
    if options.show is not None:
        show(options.show)
        return 0

    seeds = range(options.start, options.start + options.count)
    with ProcessPoolExecutor(options.jobs) as pool:
        trials = list(pool.map(run_trial, seeds, chunksize=20))
    total = Tally(trials)
    print("forward passes:", Tally(t for t in trials if t.seed % 2 == 0).rates())
    print("training loops:", Tally(t for t in trials if t.seed % 2 == 1).rates())
    print("all:           ", total.rates())
    print(total.disagreements() or "no disagreements")
    return 0 if total.meets_targets else 1


if __name__ == "__main__":
    sys.exit(main())
