"""Measures the linter beside flake8, and prints a Markdown table. Use a quiet machine.

    python -m benchmarks.speed torchvision timm --large transformers \\
        --research clones/* --python ENV

Times are medians of CPU time, unless a row says otherwise.
"""

import argparse
import asyncio
import os
import platform
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from statistics import median, quantiles
from typing import NamedTuple

from benchmarks.sources import count_lines, scratch_copies
from benchmarks.timing.editing import edit_latencies, model_file
from benchmarks.timing.processes import check, compile_the_linter, flake8, measure, side_by_side

ROWS = ("plugin", "again", "uncached", "cached", "deselected", "unrelated", "editor", "jobs")
_UNCACHED = ("--jobs=1", "--no-cache")
_LABELS = {
    "plugin": "`flake8 -j1 --select=IPL`",
    "again": "The same, nothing changed",
    "uncached": "`check --jobs=1 --no-cache`",
    "cached": "`check`, nothing changed",
    "deselected": "flake8 with the plugin, IPL not selected",
    "unrelated": "`flake8 -j1 --select=IPL`, no PyTorch",
}
# As multiples of flake8 alone.
_ON_LIBRARIES = {"plugin": 1.6, "uncached": 0.6, "cached": 0.05, "deselected": 1.1}
_ON_RESEARCH = {"plugin": 2.5, "again": 1.2, "uncached": 1.5}
_PLUGIN_ON_ANY_REPOSITORY = 8
_EDIT_MILLISECONDS = 300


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


def cpu_times(folder: Path, rows: Collection[str], options: argparse.Namespace) -> dict[str, float]:
    """Of these rows, and of flake8 `alone`."""
    python = [f"--python={options.python.resolve()}"] if options.python else []
    ipl_python = [each.replace("--", "--ipl-", 1) for each in python]
    with tempfile.TemporaryDirectory() as cache:
        commands = {
            "alone": flake8(folder, "E9", with_plugin=False),
            "plugin": flake8(folder, "IPL", "--ipl-no-cache", *ipl_python),
            "again": flake8(folder, "IPL", f"--ipl-cache-dir={cache}", *ipl_python),
            "unrelated": flake8(folder, "IPL", "--ipl-no-cache"),
            "deselected": flake8(folder, "E9"),
            "uncached": check(folder, *_UNCACHED, *python),
            "cached": check(folder, f"--cache-dir={cache}", *python),
        }
        for row in {"again", "cached"}.intersection(rows):
            measure(commands[row], folder.parent)
        chosen = {row: commands[row] for row in ("alone", *rows)}
        costs = side_by_side(chosen, folder.parent, options.repeats)
    return {row: cost.cpu for row, cost in costs.items()}


def against_flake8(
    name: str, folders: list[Path], targets: dict[str, float], options: argparse.Namespace
) -> Iterator[Row]:
    """In total over the folders, each of which is checked by itself."""
    rows = [row for row in targets if row in options.rows]
    if not (rows and folders):
        return
    times = {folder.name: cpu_times(folder, rows, options) for folder in folders}
    alone, lines = sum(each["alone"] for each in times.values()), sum(map(count_lines, folders))
    yield Row(name, f"flake8 alone, {lines:,} lines", f"{alone:.2f} s")
    for row in rows:
        yield _ratio_row(name, row, sum(each[row] for each in times.values()), alone, targets[row])
    if len(folders) > 1 and "plugin" in rows:
        worst = max(times, key=lambda each: times[each]["plugin"] / times[each]["alone"])
        cpu, alone = times[worst]["plugin"], times[worst]["alone"]
        yield _ratio_row(f"The worst, {worst}", "plugin", cpu, alone, _PLUGIN_ON_ANY_REPOSITORY)


def _ratio_row(name: str, row: str, cpu: float, alone: float, limit: float) -> Row:
    ratio = cpu / alone
    return Row(
        name, _LABELS[row], f"{cpu:.2f} s", f"{ratio:.2f}x", f"at most {limit}x", ratio <= limit
    )


def editor(folder: Path, edits: int) -> Iterator[Row]:
    if path := model_file(folder):
        times = [1000 * seconds for seconds in edit_latencies(path, folder.parent, edits)]
        slow = quantiles(times, n=20, method="inclusive")[-1]
        label = f"An edit in `{path.name}` ({count_lines(path):,} lines), wall time"
        figure = f"median {median(times):.0f} ms, 95th percentile {slow:.0f} ms"
        yield Row(
            folder.name,
            label,
            figure,
            "",
            f"under {_EDIT_MILLISECONDS} ms",
            slow < _EDIT_MILLISECONDS,
        )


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
        for library in options.libraries:
            yield from against_flake8(library.name, [copies[library]], _ON_LIBRARIES, options)
            if "editor" in options.rows:
                yield from editor(copies[library], options.edits)
        unrelated = copies[options.unrelated]
        yield from against_flake8(unrelated.name, [unrelated], {"unrelated": 1.1}, options)
        # Where they stand, since their config files count.
        research = [each.resolve() for each in options.research]
        yield from against_flake8(f"{len(research)} repositories", research, _ON_RESEARCH, options)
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
    add("--research", nargs="+", type=_folder, default=[], metavar="CLONE", help="repositories")
    add("--python", type=Path, help="an environment that holds their packages")
    asyncio_folder = Path(asyncio.__file__).parent
    add("--unrelated", type=_folder, default=asyncio_folder, help="no PyTorch (default: asyncio)")
    add("--rows", type=_row_names, default=ROWS, help=f"some of {','.join(ROWS)}")
    add("--repeats", type=int, default=3, help="runs of each command (default: 3)")
    add("--large-repeats", type=int, default=1, help="the same for the jobs rows (default: 1)")
    add("--edits", type=int, default=40, help="edits for the editor row (default: 40)")
    options = parser.parse_args()
    compile_the_linter()
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Code | Measure | Figure | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    for row in all_rows(options):
        print(row, flush=True)


if __name__ == "__main__":
    main()
