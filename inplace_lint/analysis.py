"""Analyses one file: runs its entry points and turns their hazards into findings."""

import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .entries.running import Run, run_all
from .findings import Finding, Report, could_not_analyse
from .give_ups import CUT_SHORT, GiveUp, Reason
from .index.definitions import Definitions
from .options import Options, Statistics
from .project.modules import Project, SourceModule
from .project.torch_version import declared_version
from .rules import messages
from .rules.audit import Audit
from .rules.bugs import Bugs
from .rules.diagnosis import Diagnosis
from .rules.judging import judge
from .rules.proofs import Verdict
from .rules.quoting import Locator, place_of
from .syntax import nodes
from .syntax.limits import UnreadableError

_DDP_CURED_IN = (2, 12)


@dataclass
class _Outcome:
    audit: Audit
    bugs: Bugs
    failures: list[Finding] = field(default_factory=list)
    give_ups: list[GiveUp] = field(default_factory=list)
    entry_points: int = 0
    cut_short: int = 0
    narrowed: int = 0


def analyse(
    project: Project, module: SourceModule, options: Options, describe_line: Callable[[int], str]
) -> Report:
    locator = Locator(module.path, describe_line)
    outcome = _Outcome(Audit(Definitions(project, module), locator), Bugs(project, module))
    for run in run_all(project, module, notes_holders=options.audit):
        _add_run(outcome, run, options)
        del run  # so that `run_all` can free it
    if options.audit:
        for torch, judgement in outcome.bugs.callers.sample(outcome.audit.units_found_safe):
            outcome.audit.add_callers_run(torch, judgement.suspicions)
    shown_elsewhere: dict[Path, set[object]] = {}
    findings: dict[tuple[int, int, str], Finding] = {}
    for diagnosis in outcome.bugs.latent:
        outcome.audit.clear(diagnosis)
    for diagnosis in outcome.bugs.real.values():
        if diagnosis.code == "IPL401":
            version = options.torch_version or declared_version(project, module.path)
            if version and version >= _DDP_CURED_IN:
                continue
            if not options.torch_version:
                diagnosis.condition = diagnosis.condition.also("torch is older than 2.12")
        if _is_reported_deeper(project, diagnosis, locator, shown_elsewhere):
            continue
        if finding := messages.finding(diagnosis, locator):
            findings.setdefault((finding.place.line, finding.place.column, finding.code), finding)
    # A forbidden view raises first, and its cure also spares what the write would overwrite.
    forbidden = {(line, column) for line, column, code in findings if code == "IPL106"}
    found = [
        each for key, each in findings.items() if key[2] == "IPL106" or key[:2] not in forbidden
    ]
    listed, writes = outcome.audit.results() if options.audit else ([], [])
    found += listed + outcome.failures[:1]
    counts = Counter() if options.statistics is Statistics.NONE else outcome.audit.count()
    return Report(
        tuple(sorted(found, key=lambda finding: (finding.place, finding.code))),
        counts[Verdict.SAFE],
        counts[Verdict.UNDECIDED],
        outcome.entry_points,
        outcome.cut_short,
        outcome.narrowed,
        tuple(outcome.give_ups),
        tuple(sorted(writes, key=lambda write: write.place)),
    )


def failure_finding(path: Path, error: Exception, entry_point: str = "") -> Finding:
    if isinstance(error, UnreadableError):
        return could_not_analyse(path, str(error), error.line)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{Path(frame.filename).name}, line {frame.lineno}"
    reason = f"internal error, {type(error).__name__} in {where}: {error}"
    return could_not_analyse(path, reason, subject=entry_point or "this file")


def _add_run(outcome: _Outcome, run: Run, options: Options) -> None:
    vm, failure = run.torch.vm, run.failure
    if failure:
        vm.give_up(Reason.INTERNAL_ERROR)
    try:
        judgement = judge(run.torch)
        if not run.is_superseded and (options.audit or options.statistics is not Statistics.NONE):
            outcome.audit.add_run(run.torch, judgement.suspicions)
        outcome.bugs.add(run, judgement)
    except Exception as error:  # one entry point must not cost the others their findings
        failure = failure or error
        vm.give_up(Reason.INTERNAL_ERROR)
    if failure:
        outcome.failures.append(failure_finding(vm.script.path, failure, run.entry.name))
    places: dict[tuple[Reason, str], list[nodes.Node]] = {}
    for (reason, _, detail), node in vm.effort.give_ups.items():
        places.setdefault((reason, detail), []).append(node)
    for (reason, detail), found in places.items():
        first = next((each for each in found if each.at.unit.path == vm.script.path), found[0])
        place = place_of(first) if options.statistics is Statistics.PLACES else first.at.unit.start
        outcome.give_ups.append(GiveUp(reason, detail, run.entry.name, place, len(found)))
    is_cut_short = any(reason in CUT_SHORT for reason, _ in places)
    outcome.entry_points += 1
    outcome.cut_short += is_cut_short
    outcome.narrowed += bool(places) and not is_cut_short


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
            bugs = Bugs(project, module := project.read(path))
            for run in run_all(project, module, notes_holders=False):
                bugs.add(run, judge(run.torch))
            shown[path] = set(bugs.real)
        if diagnosis.key in shown[path]:
            return True
    return False
