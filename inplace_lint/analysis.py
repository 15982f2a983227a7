"""Analyses one file: runs its entry points and turns their hazards into findings."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from . import budgets
from .autograd.tensors import Write
from .entries.running import Run, run_all
from .findings import Finding, Report, could_not_analyse
from .options import Options
from .project.modules import Project, SourceModule
from .project.torch_version import declared_version
from .rules import messages
from .rules.audit import Audit, Verdict
from .rules.diagnosis import Diagnosis, diagnose
from .rules.quoting import Locator
from .syntax.limits import UnreadableError

_DDP_CURED_IN = (2, 12)


@dataclass
class _Outcome:
    audit: Audit
    diagnoses: dict[object, Diagnosis] = field(default_factory=dict)
    failures: list[Exception] = field(default_factory=list)
    entry_points: int = 0
    cut_short: int = 0
    narrowed: int = 0


def analyse(
    project: Project, module: SourceModule, options: Options, describe_line: Callable[[int], str]
) -> Report:
    locator = Locator(module.path, describe_line)
    outcome = _run(project, module, locator, options.audit)
    shown_elsewhere: dict[Path, set[object]] = {}
    findings: dict[tuple[int, int, str], Finding] = {}
    for diagnosis in outcome.diagnoses.values():
        if diagnosis.code == "IPL401":
            version = options.torch_version or declared_version(project, module.path)
            if version and version >= _DDP_CURED_IN:
                continue
        if _is_reported_deeper(project, diagnosis, locator, shown_elsewhere):
            continue
        if finding := messages.finding(diagnosis, locator):
            findings.setdefault((finding.place.line, finding.place.column, finding.code), finding)
    # A forbidden view raises first, and its cure also spares what the write would overwrite.
    forbidden = {(line, column) for line, column, code in findings if code == "IPL106"}
    found = [
        each for key, each in findings.items() if key[2] == "IPL106" or key[:2] not in forbidden
    ]
    if options.audit:
        found += outcome.audit.findings(module)
    found += [failure_finding(module.path, error) for error in outcome.failures[:1]]
    return Report(
        tuple(sorted(found, key=lambda finding: (finding.place, finding.code))),
        outcome.audit.count(Verdict.SAFE),
        outcome.audit.count(Verdict.UNDECIDED),
        outcome.entry_points,
        outcome.cut_short,
        outcome.narrowed,
    )


def failure_finding(path: Path, error: Exception) -> Finding:
    if isinstance(error, UnreadableError):
        return could_not_analyse(path, str(error), error.line)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(frame.filename).name}, line {frame.lineno}"
    return could_not_analyse(path, f"internal error, {type(error).__name__} in {where}: {error}")


def _run(project: Project, module: SourceModule, locator: Locator, audits: bool) -> _Outcome:
    outcome = _Outcome(Audit(locator))
    for run in run_all(project, module, notes_holders=audits):
        doubts: dict[Write, Verdict] = {}
        _judge(run, outcome, doubts)
        outcome.audit.add_run(run.torch, doubts)
        outcome.entry_points += 1
        outcome.cut_short += run.torch.vm.effort.was_cut_short
        outcome.narrowed += run.torch.vm.effort.was_narrowed
        if run.failure:
            outcome.failures.append(run.failure)
        del run, doubts  # so that `run_all` can free them
    return outcome


def _judge(run: Run, outcome: _Outcome, doubts: dict[Write, Verdict]) -> None:
    torch = run.torch
    for hazard in torch.graph.hazards[: budgets.HAZARDS]:
        is_possible, conditions = torch.guards.verdict(hazard.guard)
        if is_possible and hazard.write:
            verdict = Verdict.UNDECIDED if conditions is None else Verdict.HAZARD
            doubts[hazard.write] = max(verdict, doubts.get(hazard.write, verdict))
        if conditions is not None:
            diagnosis = diagnose(torch, hazard, conditions)
            known = outcome.diagnoses.setdefault(diagnosis.key, diagnosis)
            if len(conditions) < len(known.conditions):
                outcome.diagnoses[diagnosis.key] = diagnosis


def _is_reported_deeper(
    project: Project, diagnosis: Diagnosis, locator: Locator, shown: dict[Path, set[object]]
) -> bool:
    """Whether a file between this one and the culprit shows the bug by itself."""
    for node in diagnosis.culprits:
        path = node.at.unit.path
        if path == locator.path:
            return False
        if any(run.vm.modules[path].package for run in diagnosis.runs if path in run.vm.modules):
            continue  # an installed package is never judged by itself
        if path not in shown:
            other = _run(project, project.read(path), Locator(path, str), audits=False)
            shown[path] = set(other.diagnoses)
        if diagnosis.key in shown[path]:
            return True
    return False
