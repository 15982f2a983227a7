"""Adds `# noqa` comments to a run's files, and removes those that hide nothing."""

from collections.abc import Callable, Iterable

from ..edits import Edit
from ..fixes.splicing import Splice
from ..project.noqa import Change
from ..project.settings import Job
from .analysis import Analysis
from .checker import Checker
from .fixing import Repair


def add_noqa(repair: Repair, jobs: Iterable[Job]) -> None:
    _edit(repair, jobs, lambda analysis: analysis.noqa_additions(analysis.findings))


def remove_noqa(repair: Repair, jobs: Iterable[Job]) -> None:
    _edit(repair, jobs, Analysis.noqa_removals)


def _edit(repair: Repair, jobs: Iterable[Job], plan: Callable[[Analysis], list[Change]]) -> None:
    checker = Checker()
    for job in jobs:
        if draft := repair.open(job.path):
            analysis = checker.check(job, draft.text)
            edits = [Edit(analysis.place_of(change), change.text) for change in plan(analysis)]
            repair.count += len(edits)
            repair.revise(draft, Splice(draft.program, edits).text)
