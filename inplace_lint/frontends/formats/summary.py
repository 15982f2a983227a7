"""The closing lines of a run: what was found, and how much the silence is worth."""

from collections import Counter
from collections.abc import Collection

from ...rules.catalogue import RULES
from ..diagnostics import Outcome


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
    if cut_short := sum(outcome.entry_points_cut_short for outcome in outcomes):
        lines.append(f"{counted(cut_short, 'entry point')} reached a limit of the analysis.")
    return "".join(f"{line}\n" for line in lines)


def statistics(outcomes: Collection[Outcome]) -> str:
    codes = Counter(each.code for outcome in outcomes for each in outcome.diagnostics)
    rows = [(codes[code], f"{code} {RULES[code].name}") for code in sorted(codes)]
    rows.append((sum(outcome.entry_points for outcome in outcomes), "entry points analysed"))
    width = max(len(str(number)) for number, _ in rows)
    return "".join(f"{number:>{width}}  {what}\n" for number, what in rows) + "\n"
