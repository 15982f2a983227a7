"""Measures the linter beside flake8, and prints a Markdown table. Use a quiet machine.

    python -m benchmarks.speed torchvision timm --large transformers

Times are medians of CPU time, unless a row says otherwise.
"""

import argparse
import asyncio
import compileall
import os
import platform
from collections.abc import Iterator
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

import inplace_lint
from benchmarks.sources import count_lines, scratch_copies
from benchmarks.timing.editing import edit_latencies, model_file
from benchmarks.timing.processes import check, flake8, measure, side_by_side

ROWS = ("plugin", "uncached", "cached", "deselected", "unrelated", "editor", "jobs")
_UNCACHED = ("--jobs=1", "--no-cache")
_AGAINST_FLAKE8 = {
    "plugin": ("`flake8 -j1 --select=IPL`", 2.0),
    "uncached": ("`check --jobs=1 --no-cache`", 1.0),
    "cached": ("`check`, nothing changed", 0.1),
    "deselected": ("flake8 with the plugin, IPL not selected", 1.1),
    "unrelated": ("`flake8 -j1 --select=IPL`, no PyTorch", 1.1),
}


class Row(NamedTuple):
    code: str
    measure: str
    figure: str
    ratio: str = ""
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "**no**", None: ""}[self.is_met]
        return f"| {' | '.join((*self[:5], verdict))} |"


def against_flake8(folder: Path, rows: list[str], repeats: int) -> Iterator[Row]:
    if not rows:
        return
    commands = {
        "plugin": flake8(folder, "IPL"),
        "unrelated": flake8(folder, "IPL"),
        "deselected": flake8(folder, "E9"),
        "uncached": check(folder, *_UNCACHED),
        "cached": check(folder),
    }
    if "cached" in rows:
        measure(commands["cached"], folder.parent)
    chosen = {"alone": flake8(folder, "E9", with_plugin=False)} | {r: commands[r] for r in rows}
    costs = side_by_side(chosen, folder.parent, repeats)
    alone = costs["alone"].cpu
    yield Row(folder.name, f"flake8 alone, {count_lines(folder):,} lines", f"{alone:.2f} s")
    for row in rows:
        (label, limit), cpu = _AGAINST_FLAKE8[row], costs[row].cpu
        ratio, target = cpu / alone, f"at most {limit}x"
        yield Row(folder.name, label, f"{cpu:.2f} s", f"{ratio:.2f}x", target, ratio <= limit)


def editor(folder: Path, edits: int) -> Iterator[Row]:
    if path := model_file(folder):
        times = [1000 * seconds for seconds in edit_latencies(path, folder.parent, edits)]
        slow = quantiles(times, n=20, method="inclusive")[-1]
        label = f"An edit in `{path.name}` ({count_lines(path):,} lines), wall time"
        figure = f"median {median(times):.0f} ms, 95th percentile {slow:.0f} ms"
        yield Row(folder.name, label, figure, "", "under 500 ms", slow < 500)


def jobs(large: Path, reference: Path, repeats: int) -> Iterator[Row]:
    commands = {
        "one": check(large, *_UNCACHED),
        "two": check(large, "--jobs=2", "--no-cache"),
        "reference": check(reference, *_UNCACHED),
    }
    one, two, small = side_by_side(commands, large.parent, repeats).values()
    name, lines = large.name, count_lines(large)
    gain, figure = one.wall / two.wall, f"{two.wall:.1f} s against {one.wall:.1f} s"
    label = f"Two jobs against one, {lines:,} lines, wall time"
    yield Row(name, label, figure, f"{gain:.2f}x", "at least 1.7x", gain >= 1.7)
    peak = max(one.peak_megabytes, two.peak_megabytes)
    yield Row(name, "Peak memory of a process", f"{peak:.0f} MB", "", "under 1 GB", peak < 1000)
    ours, theirs = 1e6 * one.cpu / lines, 1e6 * small.cpu / count_lines(reference)
    label, figure = f"Time a line, against {reference.name}", f"{ours:.0f} against {theirs:.0f} µs"
    yield Row(name, label, figure, f"{ours / theirs:.2f}x", "at most 1.5x", ours <= 1.5 * theirs)


def all_rows(options: argparse.Namespace) -> Iterator[Row]:
    large = [options.large] if options.large and "jobs" in options.rows else []
    with scratch_copies([*options.libraries, options.unrelated, *large]) as copies:
        on_libraries = [row for row in ROWS[:4] if row in options.rows]
        for library in options.libraries:
            yield from against_flake8(copies[library], on_libraries, options.repeats)
            if "editor" in options.rows:
                yield from editor(copies[library], options.edits)
        if "unrelated" in options.rows:
            yield from against_flake8(copies[options.unrelated], ["unrelated"], options.repeats)
        for folder in large:
            yield from jobs(copies[folder], copies[options.libraries[-1]], options.large_repeats)


def _row_names(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(ROWS):
        raise argparse.ArgumentTypeError(f"no such row: {', '.join(sorted(unknown))}")
    return text.split(",")


def _folder(text: str) -> Path:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"no such folder: {text}")
    return Path(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("libraries", nargs="+", type=_folder, metavar="LIBRARY", help="a package's folder")
    add("--large", type=_folder, help="for the jobs rows; it is compared with the last LIBRARY")
    asyncio_folder = Path(asyncio.__file__).parent
    add("--unrelated", type=_folder, default=asyncio_folder, help="no PyTorch (default: asyncio)")
    add("--rows", type=_row_names, default=ROWS, help=f"some of {','.join(ROWS)}")
    add("--repeats", type=int, default=3, help="runs of each command (default: 3)")
    add("--large-repeats", type=int, default=1, help="the same for the jobs rows (default: 1)")
    add("--edits", type=int, default=40, help="edits for the editor row (default: 40)")
    options = parser.parse_args()
    # As pip does on installing, or every run might pay for compiling the linter.
    compileall.compile_dir(Path(inplace_lint.__file__).parent, quiet=2)
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Code | Measure | Figure | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    for row in all_rows(options):
        print(row, flush=True)


if __name__ == "__main__":
    main()
