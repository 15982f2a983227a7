"""The closing lines of a run: what was found, and how much the silence is worth."""

from collections import Counter
from collections.abc import Collection

from ...excerpts import printable
from ...give_ups import Reason
from ...rules.catalogue import RULES
from ..diagnostics import Limitation, Outcome


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {plural or noun + 's'}"


def summary(outcomes: Collection[Outcome]) -> str:
    if not outcomes:
        return "No Python files or notebooks to check.\n"
    diagnostics = [diagnostic for outcome in outcomes for diagnostic in outcome.diagnostics]
    found = counted(len(diagnostics), "finding") if diagnostics else "No findings"
    lines = [f"{found} in {counted(len(outcomes), 'file')}."]
    fixes = Counter(each.fix.is_safe for each in diagnostics if each.fix)
    offers = [f"{fixes[True]:,} fixable with `--fix`"] if fixes[True] else []
    if fixes[False]:
        offers.append(
            f"{fixes[False]:,} {'more' if offers else 'fixable'} with `--fix --unsafe-fixes`"
        )
    if offers:
        lines.append(f"{', '.join(offers)}.")
    safe = sum(outcome.safe_writes for outcome in outcomes)
    undecided = sum(outcome.undecided_writes for outcome in outcomes)
    writes = f"{counted(safe, 'in-place write')} found safe, {undecided:,} undecided"
    is_audited = any(RULES[diagnostic.code].is_audit for diagnostic in diagnostics)
    hint = "; `--select=IPL,IPL9` lists them" if (safe or undecided) and not is_audited else ""
    lines.append(f"{writes}{hint}.")
    cut_short = sum(outcome.entry_points_cut_short for outcome in outcomes)
    narrowed = sum(outcome.entry_points_narrowed for outcome in outcomes)
    if cut_short or narrowed:
        lines.append(
            f"{counted(cut_short + narrowed, 'entry point')} reached a limit of the analysis"
            f" ({cut_short:,} cut short, {narrowed:,} narrowed); `--statistics` says where."
        )
    return "".join(f"{line}\n" for line in [*lines, *_missing_packages(outcomes)])


def _missing_packages(outcomes: Collection[Outcome]) -> list[str]:
    names = sorted(
        {
            f"`{printable(each.detail)}`"
            for outcome in outcomes
            for each in outcome.limitations
            if each.reason == Reason.MISSING_PACKAGE.value
        }
    )
    if not names:
        return []
    listed = f"{', '.join(names[:-1])} and {names[-1]} are" if names[1:] else f"{names[0]} is"
    return [
        f"Some writes are undecided because {listed} not in the environment."
        " Point `--python` at the one that the project runs in."
    ]


def statistics(outcomes: Collection[Outcome]) -> str:
    codes = Counter(each.code for outcome in outcomes for each in outcome.diagnostics)
    rows = [(codes[code], f"{code} {RULES[code].name}") for code in sorted(codes)]
    rows.append((sum(outcome.entry_points for outcome in outcomes), "entry points analysed"))
    by_reason: dict[str, list[Limitation]] = {}
    for outcome in outcomes:
        for limitation in outcome.limitations:
            by_reason.setdefault(limitation.reason, []).append(limitation)
    width = len(str(max([number for number, _ in rows] + [*map(len, by_reason.values())])))
    lines = [f"{number:>{width}}  {what}" for number, what in rows]
    for reason, found in sorted(by_reason.items()):
        lines.append(f"{len(found):>{width}}  gave up because {reason}")
        lines += [f"{'':{width}}    {printable(_where(each))}" for each in found]
    return "".join(f"{line}\n" for line in lines) + "\n"


def _where(limitation: Limitation) -> str:
    detail = f": {limitation.detail}" if limitation.detail else ""
    others = f" and {counted(limitation.places - 1, 'other place')}" * (limitation.places > 1)
    return f"{limitation.location}{others}, running {limitation.entry_point}{detail}"
