"""Stands in for the host's `ast` where a module's syntax is newer than the host's.

Where the host cannot parse a statement, it holds only what the outline reads: its lines, its sort,
its decorators and the names that it binds.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import libcst as cst
from libcst.helpers import get_full_name_for_node

from . import limits, parsing
from .lowering import IMPORTS
from .units import without_form_feeds

_TEMPLATES: dict[type, str] = {
    cst.FunctionDef: "def _(): pass",
    cst.ClassDef: "class _: pass",
    cst.For: "for () in _: pass",
    cst.While: "while _: pass",
    cst.Assign: "() = _",
    cst.AnnAssign: "() = _",
}


def skeleton(text: str) -> list[ast.stmt]:
    module = parsing.parse(without_form_feeds(text), 1)
    return _Skeleton(module).block(module)


class _Skeleton:
    def __init__(self, module: cst.Module) -> None:
        self._module = module
        self._positions = parsing.positions(module)

    def block(self, holder: cst.CSTNode) -> list[ast.stmt]:
        return [self._statement(node, line) for node, line in _statements_in(holder)]

    def _statement(self, node: cst.CSTNode, line: cst.CSTNode) -> ast.stmt:
        statement: ast.stmt = self._stand_in(node)
        decorators = getattr(node, "decorators", ())
        start = self._positions[decorators[0] if decorators else line].start
        statement.lineno, statement.col_offset = start.line, start.column
        statement.end_lineno = self._positions[line].end.line
        return statement

    def _stand_in(self, node: Any) -> Any:
        if isinstance(node, cst.BaseSmallStatement):
            code = self._module.code_for_node(node)
            if type(node).__name__ in IMPORTS:
                code = code.removeprefix("lazy").lstrip(" \t\\\n")
            with suppress(SyntaxError):
                return limits.host_tree(code).body[0]
        stand_in: Any = ast.parse(_TEMPLATES.get(type(node), "if _: pass")).body[0]
        if isinstance(node, cst.FunctionDef | cst.ClassDef):
            stand_in.name = node.name.value
            stand_in.decorator_list = [self._name(each.decorator) for each in node.decorators]
            stand_in.bases = [self._name(each.value) for each in getattr(node, "bases", ())]
        if isinstance(node, cst.If) and "__main__" in self._module.code_for_node(node.test):
            stand_in.test = ast.Constant("__main__")
        if isinstance(node, cst.BaseCompoundStatement):
            stand_in.body = self.block(node)
        stand_in.targets = [ast.Name(name, ast.Store()) for name in _assigned_names(node)]
        return stand_in

    def _name(self, node: cst.BaseExpression) -> ast.expr:
        """That of a decorator or a base class."""
        name = ast.Name(get_full_name_for_node(node) or "", ast.Load())
        name.lineno = self._positions[node].start.line
        return name


def _statements_in(holder: cst.CSTNode) -> Iterator[tuple[cst.CSTNode, cst.CSTNode]]:
    """Those of all its clauses, each with the node that spans its whole logical line."""
    for child in holder.children:
        if isinstance(child, cst.BaseSmallStatement):
            yield child, holder
        elif isinstance(child, cst.BaseCompoundStatement):
            yield child, child
        elif hasattr(child, "body") and not isinstance(child, cst.BaseExpression):
            yield from _statements_in(child)


def _assigned_names(node: cst.CSTNode) -> Iterator[str]:
    targets: list[cst.CSTNode] = []
    if isinstance(node, cst.Assign):
        targets += [each.target for each in node.targets]
    elif isinstance(node, cst.AnnAssign | cst.AugAssign | cst.For):
        targets.append(node.target)
    elif isinstance(node, cst.With):
        targets += [item.asname.name for item in node.items if item.asname]
    for target in targets:
        if isinstance(target, cst.Name):
            yield target.value
        elif isinstance(target, cst.Tuple | cst.List):
            targets += [each.value for each in target.elements if isinstance(each, cst.Element)]
