"""Follows a message as a user would: from its words alone, knowing nothing of the planned edit."""

import ast
import re
import textwrap
from pathlib import Path

from inplace_lint.engine import Engine, Options
from inplace_lint.findings import Finding

_WHERE = r"(?: at line (?P<line>\d+))?"
_INSTRUCTION = "|".join(["use", "replace", "add", "put it under", "pass"])


def follow_advice(folder: Path) -> list[str]:
    """Type in the first advice that has code, lint again, and so on. Returns what was followed."""
    followed = []
    while len(followed) < 8:
        reports = (Engine(Options()).check(path) for path in sorted(folder.rglob("*.py")))
        findings = (each for report in reports for each in report.findings)
        finding = next(
            (each for each in findings if re.match(f"({_INSTRUCTION}) `", each.advice)), None
        )
        if finding is None:
            return followed
        path = finding.place.path
        path.write_text(typed_in(path.read_text(encoding="utf-8"), finding), encoding="utf-8")
        followed.append(finding.advice)
    raise AssertionError(f"the advice goes round in circles: {followed}")


def typed_in(source: str, finding: Finding) -> str:
    page = _Page(source, finding)
    for instruction in re.split(f" and (?=(?:{_INSTRUCTION}) `)", finding.advice):
        if found := re.match(r"(?:use|pass) `(\w+)=(False|True)`", instruction):
            page.set_option(*found.groups())
        elif found := re.match(f"use `(?P<code>[^`]+)`{_WHERE}", instruction):
            page.replace(page.statement(found["line"]), found["code"])
        elif found := re.match(f"replace `([^`]+)` with `([^`]+)`{_WHERE}", instruction):
            page.replace(page.part(found["line"], found[1]), found[2])
        elif found := re.match(r"put it under `([^`]+)`", instruction):
            statement = page.statement(None)
            page.replace(statement, f"{found[1]}\n    {ast.unparse(statement)}")
        else:
            found = re.match(
                r"add `([^`]+)` (\w+) (?:it|(?:the block at )?line (\d+))", instruction
            )
            page.add(page.statement(found[3]), found[1], is_after=found[2] == "after")
    return page.text()


class _Page:
    """Collects changes against the line numbers that the message was written for."""

    def __init__(self, source: str, finding: Finding) -> None:
        self._lines = source.encode().splitlines(keepends=True)
        self._nodes = [each for each in ast.walk(ast.parse(source)) if hasattr(each, "lineno")]
        self._place = finding.place
        self._changes: list[tuple[int, int, str]] = []

    def statement(self, line: str | None) -> ast.stmt:
        number = int(line or self._place.line)
        statements = (each for each in self._nodes if isinstance(each, ast.stmt))
        return [each for each in statements if each.lineno <= number <= each.end_lineno][-1]

    def part(self, line: str | None, code: str) -> ast.expr:
        statement, wanted = self.statement(line), ast.unparse(ast.parse(code))
        parts = (each for each in ast.walk(statement) if isinstance(each, ast.expr))
        return next(each for each in parts if ast.unparse(each) == wanted)

    def set_option(self, name: str, value: str) -> None:
        place = self._place
        (call,) = (
            each
            for each in self._nodes
            if isinstance(each, ast.Call)
            and (each.lineno, each.col_offset, each.end_col_offset)
            == (place.line, place.column, place.end_column)
        )
        given = [each.value for each in call.keywords if each.arg == name]
        given = given or [each for each in call.args if getattr(each, "value", None) is True]
        if given:
            self.replace(given[-1], value)
        else:
            call.keywords.append(ast.keyword(name, ast.Name(value)))
            self.replace(call, ast.unparse(call))

    def replace(self, node: ast.AST, code: str) -> None:
        indented = textwrap.indent(code, " " * node.col_offset).lstrip()
        self._changes.append((*self._span(node), indented))

    def add(self, statement: ast.stmt, code: str, is_after: bool) -> None:
        (start, end), line_break = self._span(statement), "\n" + " " * statement.col_offset
        self._changes.append(
            (end, end, line_break + code) if is_after else (start, start, code + line_break)
        )

    def text(self) -> str:
        content = b"".join(self._lines)
        for start, end, code in sorted(self._changes, reverse=True):
            content = content[:start] + code.encode() + content[end:]
        return content.decode()

    def _span(self, node: ast.AST) -> tuple[int, int]:
        start, end = (sum(map(len, self._lines[: n - 1])) for n in (node.lineno, node.end_lineno))
        return start + node.col_offset, end + node.end_col_offset
