"""Fixes a labelled case, and asks PyTorch whether that cured it."""

import json
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inplace_lint.engine import Engine, Options
from inplace_lint.fixes import fix_sources
from tests.case_files import Case, copy_unmarked
from tests.pytorch import Outcome, run_program

MIN_CURE_RATE = 0.7

# Prints the creation order and shape of each parameter that a gradient other than zero reaches.
_WATCHER = """\
import json, runpy, sys, torch
from torch.nn.modules.module import register_module_parameter_registration_hook

watched, reached = [], set()

def watch(module, name, parameter):
    if any(parameter is each for each in watched):
        return
    label = f"{len(watched)} {name} {list(parameter.shape)}"
    watched.append(parameter)
    if parameter.requires_grad:
        parameter.register_hook(lambda grad: note(label, grad))

def note(label, grad):
    if grad is not None and grad.ne(0).any():
        reached.add(label)

register_module_parameter_registration_hook(watch)
sys.path[0] = FOLDER
runpy.run_path(FOLDER + "/main.py", run_name="__main__")
print("\\n" + json.dumps(sorted(reached)))
"""


@dataclass(frozen=True)
class Attempt:
    case: Case
    is_edited: bool
    outcome: Outcome | None = None
    trains_like_twin: bool = False

    @property
    def is_cured(self) -> bool:
        return self.outcome is not None and self.outcome.error is None and self.trains_like_twin


def fix_folder(folder: Path, *, unsafe: bool) -> int:
    texts = {path: path.read_text(encoding="utf-8") for path in folder.rglob("*.py")}
    fixed = fix_sources(Engine(Options()), texts, lambda finding: True, unsafe)
    for path, text in fixed.texts.items():
        path.write_text(text, encoding="utf-8")
    return fixed.count


def run_watched(folder: Path, old_torch: bool) -> tuple[Outcome, list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        script = Path(scratch, "watch.py")
        script.write_text(f"FOLDER = {str(folder)!r}\n{_WATCHER}", encoding="utf-8")
        outcome = run_program(script, old_torch=old_torch)
    return outcome, [] if outcome.error else json.loads(outcome.stdout.splitlines()[-1])


def attempt(case: Case, *, unsafe: bool = True) -> Attempt:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        copy_unmarked(case.bug, folder)
        if not fix_folder(folder, unsafe=unsafe):
            return Attempt(case, is_edited=False)
        return outcome_of(case, folder)


def outcome_of(case: Case, edited: Path) -> Attempt:
    outcome, reached = run_watched(edited, case.needs_old_torch)
    twin, expected = _run_twin(case)
    return Attempt(case, True, outcome, twin.error is None and reached == expected)


@cache
def _run_twin(case: Case) -> tuple[Outcome, list[str]]:
    return run_watched(case.ok, case.needs_old_torch)
