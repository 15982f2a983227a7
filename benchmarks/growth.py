"""Does ten times the input cost about ten times the CPU? Exits 1 if some shape costs more.

    python -m benchmarks.growth [SHAPE ...]

Start-up, which is the same shape at size 1, is subtracted.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.timing.processes import Cost, check, compile_the_linter, measure
from benchmarks.timing.shapes import SHAPES, Shape

MAX_RATIO = 15
_NOISE = 0.1  # seconds; a shorter time counts as this


def cost(shape: Shape, size: int, repeats: int) -> Cost:
    """The least of several runs, each on new files, since `--fix` changes them."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in shape.files(size).items():
                Path(scratch, name).parent.mkdir(exist_ok=True)
                Path(scratch, name).write_text(text, encoding="utf-8")
            command = check(Path(scratch), "--no-cache", "--jobs=1", *shape.options)
            costs.append(measure(command, Path(scratch)))
    return min(costs, key=lambda each: each.cpu)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("shapes", nargs="*", metavar="SHAPE", help=", ".join(SHAPES))
    parser.add_argument("--repeats", type=int, default=3, help="of the smaller runs (default: 3)")
    options = parser.parse_args()
    if unknown := set(options.shapes) - set(SHAPES):
        parser.error(f"no such shape: {', '.join(sorted(unknown))}")
    compile_the_linter()
    print("| Shape | N | Time at N | At 10 N | Ratio | Memory |\n|---|---|---|---|---|---|")
    worst = 0.0
    for name in options.shapes or SHAPES:
        shape = SHAPES[name]
        start_up, small = (cost(shape, size, options.repeats).cpu for size in (1, shape.size))
        large = cost(shape, 10 * shape.size, 1)
        ratio = (large.cpu - start_up) / max(small - start_up, _NOISE)
        times = (f"{max(each - start_up, 0):.2f} s" for each in (small, large.cpu))
        row = (name, f"{shape.size:,}", *times, f"{ratio:.1f}x", f"{large.peak_megabytes:.0f} MB")
        print(f"| {' | '.join(row)} |", flush=True)
        worst = max(worst, ratio)
    return int(worst > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
