"""Plants bugs in copies of library models, and prints the share that the linter finds.

    python -m benchmarks.planted LIBS_DIR

Silence on working code is worth little unless the same code gets a report once it is broken.
LIBS_DIR holds package folders, as `pip install --target` leaves them. It is only read: each
copy is handed to the linter as an editor hands over an unsaved file.

The first row takes any `forward` with a ReLU, sigmoid, tanh or softmax as a site, so some of its
misses are no bugs. The others take only sites from which gradients surely flow.
"""

import argparse
import random
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

from benchmarks.planting.plants import KINDS, MARK, Plant, plant_in_each_forward, possible_plants
from inplace_lint.engine import Engine
from inplace_lint.options import Options, Statistics

MIN_FOUND_RATE = 0.95
ANY_ACTIVATION = "after any activation"


@dataclass(frozen=True)
class Trial:
    path: Path
    plant: Plant

    def planted_source(self) -> str:
        return self.plant.apply(self.path.read_text(encoding="utf-8"))

    def planted_lines(self) -> dict[int, str]:
        lines = enumerate(self.planted_source().split("\n"), 1)
        return {number: line.removesuffix(MARK) for number, line in lines if line.endswith(MARK)}

    def is_found(self, engine: Engine) -> bool:
        """Whether the right rule reports one of the planted lines."""
        findings = engine.check(self.path, self.planted_source().replace(MARK, "")).findings
        planted = self.planted_lines()
        return any(f.code == self.plant.code and f.place.line in planted for f in findings)


def possible_trials(libraries: Path, seed: int) -> dict[str, dict[str, list[Trial]]]:
    """Return all trials, by row and then by library."""
    rows = (ANY_ACTIVATION, *KINDS)
    trials: dict[str, dict[str, list[Trial]]] = {row: defaultdict(list) for row in rows}
    for path in sorted(libraries.glob("*/**/*.py")):
        try:
            source = path.read_text(encoding="utf-8")
            if "def forward" not in source:
                continue
            dice = random.Random(f"{path.relative_to(libraries)} {seed}")
            plants = [(ANY_ACTIVATION, each) for each in plant_in_each_forward(source, dice)]
            plants += [(each.code, each) for each in possible_plants(source)]
        except (SyntaxError, UnicodeDecodeError) as error:
            print(f"skipped {path}: {error}", file=sys.stderr)
            continue
        for row, plant in plants:
            trials[row][path.relative_to(libraries).parts[0]].append(Trial(path, plant))
    return trials


def sample(by_library: dict[str, list[Trial]], count: int, dice: random.Random) -> list[Trial]:
    """Take from each library in turn, so that the largest does not decide the result."""
    shuffled = [dice.sample(trials, len(trials)) for trials in by_library.values()]
    return list(islice(filter(None, chain.from_iterable(zip_longest(*shuffled))), count))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=Path, metavar="LIBS_DIR")
    parser.add_argument("--count", type=int, default=60, help="bugs of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--verbose", action="store_true", help="print the lines of each miss")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    planted, engine = 0, Engine(Options(statistics=Statistics.NONE))
    misses: list[Trial] = []
    for row, by_library in possible_trials(options.libraries, options.seed).items():
        trials = sample(by_library, options.count, random.Random(f"{row} {options.seed}"))
        missed = [trial for trial in trials if not trial.is_found(engine)]
        print(score(f"{row} {KINDS.get(row, '')}", len(trials), len(missed)), flush=True)
        planted += len(trials)
        misses += missed
    print(score("all", planted, len(misses)))

    for miss in misses:
        print(f"missed {miss.plant.code} at {miss.path}:{miss.plant.line} ({miss.plant.model})")
        if options.verbose:
            print(*(f"{n:8} {line}" for n, line in miss.planted_lines().items()), sep="\n")
    return 0 if planted and 1 - len(misses) / planted >= MIN_FOUND_RATE else 1


def score(title: str, planted: int, missed: int) -> str:
    if not planted:
        return f"{title:32} no site"
    return f"{title:32}{planted - missed:5} /{planted:5}  {1 - missed / planted:6.1%}"


if __name__ == "__main__":
    sys.exit(main())
