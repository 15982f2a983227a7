"""Finds the IPL codes in `# noqa` comments that hide nothing."""

from collections.abc import Iterable, Iterator

from ..findings import Finding
from ..places import Place
from ..project.noqa import Change, Directive, Suppressions
from ..project.selection import NOT_ANALYSED, PREFIX, UNUSED_NOQA, has_audit
from ..project.settings import Job


def unused_noqa(
    job: Job, suppressions: Suppressions, findings: Iterable[Finding]
) -> Iterator[tuple[Finding, Change]]:
    """Each with its cure. `findings` are all that the analysis gave, selected or not."""
    codes_under: dict[int, set[str]] = {}
    for finding in findings:
        if directive := suppressions.directive_for(finding.place.line):
            codes_under.setdefault(directive.line, set()).add(finding.code)
    for directive in suppressions.comments():
        hidden = codes_under.get(directive.line, set())
        unused = [
            code
            for code in dict.fromkeys(directive.codes)
            if _can_be_judged(code, job) and not any(each.startswith(code) for each in hidden)
        ]
        if unused:
            yield _finding(job, directive, unused), directive.without(unused)


def _can_be_judged(code: str, job: Job) -> bool:
    """An audit rule that is off was not run, and IPL001 may depend on the machine."""
    if NOT_ANALYSED.startswith(code) or code == UNUSED_NOQA:
        return False
    is_ours = code.rstrip("0123456789") == PREFIX
    return is_ours and (job.options.audit or not has_audit([code]))


def _finding(job: Job, directive: Directive, unused: list[str]) -> Finding:
    place = Place(job.path, directive.line, directive.start, directive.line, directive.end)
    listed = ", ".join(unused)
    return Finding(UNUSED_NOQA, f"this `noqa` hides no {listed}", f"remove {listed}", place)
