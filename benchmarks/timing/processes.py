"""Times whole commands, each in a process of its own."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import inplace_lint

_RUN_FLAKE8 = "import sys; from flake8.main.cli import main; sys.exit(main())"
# flake8 has no switch for this, and a second environment would differ in more than the plugin.
_HIDE_PLUGIN = """\
from flake8.plugins import finder
find = finder.find_plugins
finder.find_plugins = lambda *given: [p for p in find(*given) if p.entry_point.name != "IPL"]
"""
_BYTES_IN_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, with its workers'
    wall: float
    peak_megabytes: float  # of its largest process


def compile_the_linter() -> None:
    """As pip does on installing, or every run might pay for it."""
    compileall.compile_dir(Path(inplace_lint.__file__).parent, quiet=2)


def flake8(folder: Path, select: str, *options: str, with_plugin: bool = True) -> list[str]:
    """flake8 runs all of its own checks whatever is selected."""
    program = _RUN_FLAKE8 if with_plugin else _HIDE_PLUGIN + _RUN_FLAKE8
    options = ("--isolated", "-j1", f"--select={select}", *options)
    return [sys.executable, "-c", program, *options, str(folder)]


def check(folder: Path, *options: str) -> list[str]:
    return [sys.executable, "-m", "inplace_lint", "check", *options, str(folder)]


def measure(command: Sequence[str], root: Path) -> Cost:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        complaint = errors.read().decode(errors="replace")
    if process.returncode not in (0, 1) or "Traceback" in complaint:
        raise SystemExit(f"{command} ended with status {process.returncode}\n{complaint}")
    peak = usage.ru_maxrss * _BYTES_IN_RSS_UNIT / 2**20
    return Cost(usage.ru_utime + usage.ru_stime, wall, peak)


def side_by_side(commands: dict[str, list[str]], root: Path, repeats: int) -> dict[str, Cost]:
    """Median times and the highest peak. The commands take turns, so noise hits them alike."""
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(repeats):
        for name, command in commands.items():
            costs[name].append(measure(command, root))
    return {
        name: Cost(
            median(cost.cpu for cost in found),
            median(cost.wall for cost in found),
            max(cost.peak_megabytes for cost in found),
        )
        for name, found in costs.items()
    }
