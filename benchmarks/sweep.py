"""Lints folders, and prints every finding and how much of each folder the analysis decided.

    python -m benchmarks.sweep torchvision timm

Exits 1 if a file met an internal error.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.sources import count_lines, python_files
from inplace_lint.engine import Engine
from inplace_lint.findings import Report
from inplace_lint.give_ups import Reason

_COLUMNS = (
    *("Folder", "Files", "Lines", "Findings", "IPL001", "Entry points", "Cut short", "Narrowed"),
    *("Safe writes", "Undecided", "CPU"),
)


def sweep(folder: Path) -> list[Report]:
    engine, reports = Engine(), []
    for path in python_files(folder):
        report = engine.check(path)
        for finding in report.findings:
            place = f"{path}:{finding.place.line}:{finding.place.column + 1}"
            print(f"{place}: {finding.code} {finding.message}", flush=True)
        report.dependencies.clear()  # they would outweigh all else that is kept
        reports.append(report)
    return reports


def summary(folder: Path, reports: list[Report], seconds: float) -> list[str]:
    codes = [finding.code for report in reports for finding in report.findings]
    refused = codes.count("IPL001")
    safe = sum(report.safe_writes for report in reports)
    undecided = sum(report.undecided_writes for report in reports)
    counts = (
        *(len(reports), count_lines(folder), len(codes) - refused, refused),
        sum(report.entry_points for report in reports),
        sum(report.entry_points_cut_short for report in reports),
        sum(report.entry_points_narrowed for report in reports),
        safe,
    )
    share = f"{undecided:,} ({undecided / (safe + undecided or 1):.0%})"
    return [folder.resolve().name, *(f"{count:,}" for count in counts), share, f"{seconds:.1f} s"]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR")
    table, has_failed = [list(_COLUMNS), ["---"] * len(_COLUMNS)], False
    give_ups: Counter[Reason] = Counter()
    for folder in parser.parse_args().folders:
        start = time.process_time()
        reports = sweep(folder)
        table.append(summary(folder, reports, time.process_time() - start))
        give_ups += Counter(each.reason for report in reports for each in report.give_ups)
        problems = [finding.problem for report in reports for finding in report.findings]
        has_failed |= any("internal error" in problem for problem in problems)
    print("", *(f"| {' | '.join(row)} |" for row in table), sep="\n")
    print("", "| Give-ups | Reason |", "| --- | --- |", sep="\n")
    for reason, count in give_ups.most_common():
        print(f"| {count:,} | {reason.value} |")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
