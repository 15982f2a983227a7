"""Plants a write after, or a hook into, real models of installed packages, and lints each program.

PyTorch says which programs fail. The linter should report those, and none of the others.
ENVIRONMENT has torch and the packages of `installed/models.py`. The row `uses` is for the programs
of `installed/uses.txt`, which do to those models what users do.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from installed.models import MODELS, USES

from inplace_lint.engine import Engine, Options

MIN_FOUND_RATE = 0.85
PACKAGES = [*dict.fromkeys(each.package for each in MODELS), USES]


def judged_programs(environment: Path, seed: str, packages: list[str], kept: Path | None) -> list:
    if kept and kept.exists():
        text = kept.read_text(encoding="utf-8")
    else:
        judge = Path(__file__).parent / "installed" / "judge.py"
        command = [environment / "bin" / "python", "-W", "ignore", judge, seed, *packages]
        text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        if kept:
            kept.write_text(text, encoding="utf-8")
    return [row for row in map(json.loads, text.splitlines()) if row["package"] in packages]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path)
    parser.add_argument("--packages", nargs="+", choices=PACKAGES, default=PACKAGES)
    parser.add_argument("--seed", default="0", help="picks the layers that get hooks")
    parser.add_argument("--verdicts", type=Path, help="a file that keeps PyTorch's, for next time")
    parser.add_argument("--keep", type=Path, help="a folder for the programs that are judged wrong")
    arguments = parser.parse_args()

    environment = arguments.environment.absolute()
    rows = judged_programs(environment, arguments.seed, arguments.packages, arguments.verdicts)
    engine, counts = Engine(Options(python=environment)), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for number, row in enumerate(rows):
            is_reported = bool(engine.check(Path(folder, "main.py"), row["source"]).findings)
            for package in (row["package"], "all"):
                counts[package, row["fails"], is_reported] += 1
            if is_reported != row["fails"]:
                name = f"{row['package']}_{number}.py"
                verdict = "missed" if row["fails"] else "FALSE ALARM"
                print(f"{verdict}: {name}: {row['model']}: {row['plant']}")
                if arguments.keep:
                    (arguments.keep / name).write_text(row["source"], encoding="utf-8")

    print(f"\n{'':14}{'found':>12}{'false alarms':>16}")
    for package in [*arguments.packages, "all"]:
        found, alarms = (
            f"{counts[package, fails, True]} of "
            f"{counts[package, fails, True] + counts[package, fails, False]}"
            for fails in (True, False)
        )
        print(f"{package:14}{found:>12}{alarms:>16}")
    bugs = counts["all", True, True] + counts["all", True, False]
    is_good = counts["all", True, True] >= MIN_FOUND_RATE * bugs and not counts["all", False, True]
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
