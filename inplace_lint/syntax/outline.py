"""Splits a module into units, and notes from the host's `ast` what each binds and imports."""

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from . import abridging, imports, limits
from . import nodes as n
from .units import Kind, Unit

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LIST_EDITS = ("append", "insert")


class Outline(NamedTuple):
    units: list[Unit]
    added_paths: list[tuple[str, bool]]  # to `sys.path`, and whether in front
    exports: frozenset[str] | None  # `__all__`, if it is one plain list


def outline(
    path: Path, text: str, tree: ast.Module | None = None, keeps_tree: bool = False
) -> Outline:
    """For a module whose lines end in LF. A kept tree saves the index a parse, at much memory."""
    limits.check_size(text)
    try:
        body = (tree or limits.host_tree(text)).body
    except SyntaxError as error:
        body, keeps_tree = _with_newer_syntax(text, error), False
    except ValueError as error:
        raise limits.UnreadableError(f"it is not Python source ({error})") from None
    splitter = _Splitter(path, text.split("\n"), keeps_tree)
    units = splitter.units(body, in_class=False)
    added_paths = imports.added_paths(splitter.path_edits, body, splitter.origins)
    changes = sum("__all__" in (*unit.names, unit.subject) for unit in units)
    return Outline(units, added_paths, splitter.exports if changes == 1 else None)


def _with_newer_syntax(text: str, error: SyntaxError) -> list[ast.stmt]:
    """libcst knows newer syntax than the host does. If it fails too, the host says why best."""
    from .skeleton import skeleton

    line = error.lineno or 1
    if error.msg.startswith("too many"):
        raise limits.UnreadableError(f"it nests deeper than Python's limit ({error.msg})", line)
    limits.check_depth(text, 1)
    try:
        return skeleton(text)
    except (limits.UnreadableError, SyntaxError, ValueError):
        raise limits.UnreadableError(f"syntax error: {error.msg}", line) from None


class _Splitter:
    def __init__(self, path: Path, lines: list[str], keeps_tree: bool) -> None:
        self._path = path
        self._lines = lines
        self._keeps_tree = keeps_tree
        self.origins: dict[str, str] = {}
        self.path_edits: list[ast.Call] = []
        self.exports: frozenset[str] | None = None

    def units(self, body: list[ast.stmt], in_class: bool) -> list[Unit]:
        runs = [] if in_class else list(abridging.long_runs(body))
        joined = {statement for run in runs for statement in run[1:]}
        groups: list[list[ast.stmt]] = []
        for statement in body:
            if statement in joined or (groups and groups[-1][-1].end_lineno == statement.lineno):
                groups[-1].append(statement)
            else:
                groups.append([statement])
        groups = [each for each in groups if not all(map(_is_idle, each))]
        units = [self._unit(each, in_class) for each in groups]
        read = abridging.names_read(body if runs else [])
        for unit, group in zip(units, groups, strict=True):
            if runs and len(group) > limits.LONG_RUN:
                unit.read_elsewhere = frozenset(read - abridging.names_read(group))
        return units

    def _unit(self, group: list[ast.stmt], in_class: bool) -> Unit:
        first = group[0]
        start = _first_line(first, self._lines)
        text = "\n".join(self._lines[start - 1 : group[-1].end_lineno])
        kinds = {_kind(each) for each in group if not _is_idle(each)}
        kind = kinds.pop() if len(kinds) == 1 else Kind.OTHER
        names = tuple(dict.fromkeys(_bound_names(group)))
        unit = Unit(self._path, text, start, kind, names, self.origins)
        unit.in_class = in_class
        unit.tree = group if self._keeps_tree else None
        if isinstance(first, DEFINITIONS):
            unit.decorators = decorator_names(first)
            unit.bases = base_names(first) if isinstance(first, ast.ClassDef) else ()
        else:
            unit.subject = _subject(first)
            fields = [each for each in group if isinstance(each, ast.AnnAssign)]
            unit.annotated = tuple(_bound_names(fields)) if fields else ()
        if isinstance(first, ast.ClassDef) and not in_class:
            self._split_class(unit, first)
        if unit.members is None:
            unit.imports = self._imports_in(group)
        if len(group) == 1 and isinstance(first, ast.Import | ast.ImportFrom) and not in_class:
            # As lowering would give it. Following a name through a package then needs no libcst.
            unit.statements = tuple(n.Import(n.Site(unit, 0), *each) for each in unit.imports)
        if names == ("__all__",) and not in_class:
            self.exports = imports.listed_names(first)
        return unit

    def _split_class(self, unit: Unit, node: ast.ClassDef) -> None:
        first, lines = node.body[0], self._lines
        start = _first_line(first, lines)
        indent = lines[start - 1][: first.col_offset]
        if indent.isspace() and not lines[start - 2].endswith("\\"):
            unit.header = "\n".join([*lines[unit.line - 1 : start - 1], f"{indent}pass"])
            unit.members = self.units(node.body, in_class=True)

    def _imports_in(self, statements: list[ast.stmt]) -> tuple[imports.Imported, ...]:
        """Also notes the calls that may edit `sys.path`."""
        found: list[imports.Imported] = []
        pending = statements[::-1]
        while pending:
            statement = pending.pop()
            if type(statement) is ast.Expr:
                call = statement.value
                if type(call) is ast.Call and getattr(call.func, "attr", "") in _LIST_EDITS:
                    self.path_edits.append(call)
            elif type(statement) is ast.Import or type(statement) is ast.ImportFrom:
                found += imports.imported_by(statement)
            elif type(statement) is not ast.Assign and type(statement) is not ast.Return:
                pending += inner_statements(statement)[::-1]
        for each in found:
            self.origins.setdefault(each.name, each.path)
        return tuple(found)


def decorator_names(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> tuple[str, ...]:
    return tuple(imports.dotted(getattr(each, "func", each)) for each in node.decorator_list)


def base_names(node: ast.ClassDef) -> tuple[str, ...]:
    bases = [each.value if isinstance(each, ast.Subscript) else each for each in node.bases]
    return tuple(map(imports.dotted, bases))


def _is_idle(statement: ast.stmt) -> bool:
    """A docstring, `...` or `pass`."""
    is_constant = type(statement) is ast.Expr and type(statement.value) is ast.Constant
    return is_constant or type(statement) is ast.Pass


def _subject(statement: ast.stmt) -> str:
    node = statement.targets[0] if type(statement) is ast.Assign else None
    node = node or getattr(statement, "target", None) or getattr(statement, "value", None)
    is_used = False
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        is_used = not isinstance(node, ast.Call)
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if is_used and isinstance(node, ast.Name) else ""


def _first_line(statement: ast.stmt, lines: list[str]) -> int:
    if not isinstance(statement, DEFINITIONS) or not statement.decorator_list:
        return statement.lineno
    line = statement.decorator_list[0].lineno
    while line > 1 and not lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def _kind(statement: ast.stmt) -> Kind:
    if isinstance(statement, DEFINITIONS):
        return Kind.CLASS if isinstance(statement, ast.ClassDef) else Kind.FUNCTION
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return Kind.IMPORT
    if isinstance(statement, ast.For | ast.While):
        return Kind.SCRIPT
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return Kind.ASSIGNMENT
    if isinstance(statement, ast.If) and _is_main_guard(statement.test):
        return Kind.SCRIPT
    inner = {_kind(each) for each in inner_statements(statement) if not _is_idle(each)}
    if Kind.SCRIPT in inner:
        return Kind.SCRIPT
    return Kind.IMPORT if inner and inner <= {Kind.IMPORT, Kind.FUNCTION} else Kind.OTHER


def _is_main_guard(test: ast.expr) -> bool:
    return any(
        isinstance(each, ast.Constant) and each.value == "__main__" for each in ast.walk(test)
    )


def inner_statements(statement: ast.stmt) -> list[ast.stmt]:
    """Those directly in its clauses, in order."""
    found = [*getattr(statement, "body", ())]
    for clause in getattr(statement, "handlers", None) or getattr(statement, "cases", ()):
        found += clause.body
    return [*found, *getattr(statement, "orelse", ()), *getattr(statement, "finalbody", ())]


def _bound_names(statements: Sequence[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, DEFINITIONS):
            yield statement.name
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            yield from (each.name for each in imports.imported_by(statement))
        else:
            targets = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
            targets += [item.optional_vars for item in getattr(statement, "items", ())]
            for target in targets:
                if isinstance(target, ast.Name):
                    yield target.id
                elif isinstance(target, ast.Tuple | ast.List):
                    targets += target.elts
            yield from _bound_names(inner_statements(statement))
