"""A candidate fix, with what its advice needs besides the edits."""

import ast
from dataclasses import dataclass, replace

from ..edits import Edit, Fix


@dataclass(frozen=True, slots=True)
class Plan:
    fix: Fix
    # The advice, for an edit that is no use as quoted code. Empty if the rule's own words say it.
    words: str | None = None
    parts: tuple[ast.expr, ...] = ()  # the edited expressions, to quote if a statement is too long
    proviso: str = ""  # what an unsafe edit takes for granted
    summary: str = ""  # names it beside a safe plan, if most people would look for this one first

    def unsafe(self) -> "Plan":
        return replace(self, fix=replace(self.fix, is_safe=False))


def plan(title: str, is_safe: bool, *edits: Edit, words: str | None = None) -> Plan:
    return Plan(Fix(title, is_safe, tuple(sorted(edits, key=lambda edit: edit.start))), words)


def rewrite(title: str, summary: str, provisos: list[str], *edits: Edit) -> Plan:
    """One that makes a new tensor in place of a write. It is safe if it needs no proviso."""
    made = plan(title, not provisos, *edits)
    return replace(made, proviso=" and ".join(provisos), summary=summary)


UNSEEN = "nothing else needs to see the write"
SAME_DTYPE = "the dtypes are the same"
