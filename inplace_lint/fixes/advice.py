"""Gives a finding its best fix, and advice that quotes that very edit."""

import ast
from collections.abc import Callable, Iterable
from dataclasses import replace

from ..edits import Edit
from ..findings import Finding
from ..project.modules import Project
from .planning import plans_for
from .plans import Plan
from .source import Simple, Source, Sources

_LONGEST_CODE = 100
_MOST_INSTRUCTIONS = 3


def advised(
    findings: Iterable[Finding], project: Project, describe_line: Callable[[int], str]
) -> tuple[Finding, ...]:
    """A finding with no fix in its own file keeps its rule's advice, which is only words."""
    sources = Sources(project, {})
    return tuple(_advised(each, sources, describe_line) for each in findings)


def _advised(finding: Finding, sources: Sources, describe_line: Callable[[int], str]) -> Finding:
    try:
        plans = plans_for(finding, sources, {finding.place.path})
    except Exception:  # the finding matters more; `--fix` reports the failure
        return finding
    source = sources.of(finding.place.path) if plans else None
    if source is None:
        return finding
    best, *others = plans
    advice = best.words
    if advice is None:
        advice = _Quoter(source, finding, describe_line).instructions(best)
    if best.proviso:
        advice += f", if {best.proviso}"
    elif not best.summary and (usual := next((each for each in others if each.summary), None)):
        advice += f", or {usual.summary} if {usual.proviso}" if usual.proviso else ""
    return replace(finding, advice=advice or finding.advice, fix=best.fix)


class _Quoter:
    def __init__(
        self, source: Source, finding: Finding, describe_line: Callable[[int], str]
    ) -> None:
        self._source = source
        self._own = source.statement_at((finding.place.line, finding.place.column + 1))
        self._describe_line = describe_line

    def instructions(self, plan: Plan) -> str:
        """The edits as code to type, or if that would be too long, their title."""
        found: list[str | None] = []
        by_statement: dict[ast.stmt | None, list[Edit]] = {}
        for edit in plan.fix.edits:
            if edit.replacement.strip("\r\n") != edit.replacement:
                found.append(self._added(edit))
            else:
                by_statement.setdefault(self._source.statement_at(edit.start), []).append(edit)
        for statement, edits in by_statement.items():
            found += self._changed(statement, edits, plan.parts) if statement else [None]
        if None not in found and len(found) <= _MOST_INSTRUCTIONS:
            return " and ".join(filter(None, found))
        title = plan.fix.title
        return title[0].lower() + title[1:]

    def _added(self, edit: Edit) -> str | None:
        """A line above or below a statement."""
        source, code = self._source, edit.replacement.strip()
        indent = edit.replacement.strip("\r\n").removesuffix(code)
        if edit.replacement[0] in "\r\n":
            side, anchor = "after", source.statement_at(edit.start)
            while anchor and len(source.indent(anchor)) > len(indent):
                anchor = source.statement(source.parents[anchor])
        else:
            side, anchor = "before", source.statement_at((edit.place.line, len(indent) + 1))
        if anchor is None or not _fits(code):
            return None
        where = self._describe_line(anchor.lineno)
        if side == "after" and not isinstance(anchor, Simple):
            where = f"the block at {where}"
        return f"add `{code}` {side} {'it' if anchor is self._own else where}"

    def _changed(
        self, statement: ast.stmt, edits: list[Edit], parts: tuple[ast.expr, ...]
    ) -> list[str | None]:
        source = self._source
        where = "" if statement is self._own else f" at {self._describe_line(statement.lineno)}"
        if isinstance(statement, Simple) and _fits(code := self._edited(statement, edits)):
            return [f"use `{code}`{where}"]
        wide = [self._unmistakable(each) for each in parts if source.statement(each) is statement]
        outermost = [
            each for each in dict.fromkeys(wide) if set(source.ancestors(each)).isdisjoint(wide)
        ]
        pairs = [(self._edited(each, []), self._edited(each, edits)) for each in outermost]
        if not (pairs and all(_fits(new) for _, new in pairs)):
            return [None]
        return [f"replace `{old}` with `{new}`{where}" for old, new in pairs]

    def _unmistakable(self, part: ast.expr) -> ast.expr:
        """The expression, or one around it whose text stands only once on its lines."""
        source, statement = self._source, self._source.statement(part)
        last = statement.end_lineno if isinstance(statement, Simple) else part.end_lineno
        text = "".join(source.lines[statement.lineno - 1 : last])
        candidates = [
            each for each in (part, *source.ancestors(part)) if isinstance(each, ast.expr)
        ]
        unique = (each for each in candidates if text.count(source.code(each)) == 1)
        return next(unique, candidates[-1])

    def _edited(self, node: ast.stmt | ast.expr, edits: list[Edit]) -> str:
        source = self._source
        done, end, pieces = source.start(node), source.end(node), []
        for edit in edits:
            if done <= edit.start and edit.end <= end:
                pieces += [source.between(done, edit.start), edit.replacement]
                done = edit.end
        code = "".join([*pieces, source.between(done, end)])
        if code.isprintable():
            return code
        return ast.unparse(ast.parse(code if isinstance(node, ast.stmt) else f"({code})"))


def _fits(code: str) -> bool:
    return len(code) <= _LONGEST_CODE and code.isprintable() and "`" not in code
