"""Splits a module into units, using the host's `ast` only to find where statements start."""

import ast
from collections.abc import Iterator
from pathlib import Path

from . import limits
from . import nodes as n
from .units import Kind, Unit

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def outline(path: Path, text: str, tree: ast.Module | None = None) -> list[Unit]:
    """The units of a module whose lines end in LF."""
    limits.check_size(text)
    try:
        body = (tree or limits.host_tree(text)).body
    except SyntaxError as error:
        body = _with_newer_syntax(text, error)
    except ValueError as error:
        raise limits.UnreadableError(f"it is not Python source ({error})") from None
    return _units(path, text.split("\n"), body, in_class=False)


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


def _units(path: Path, lines: list[str], body: list[ast.stmt], in_class: bool) -> list[Unit]:
    groups: list[list[ast.stmt]] = []
    for statement in body:
        if groups and groups[-1][-1].end_lineno == statement.lineno:
            groups[-1].append(statement)
        else:
            groups.append([statement])
    units = []
    for group in groups:
        first = group[0]
        if len(group) == 1 and isinstance(first, ast.Expr) and type(first.value) is ast.Constant:
            continue
        start = _first_line(first, lines)
        text = "\n".join(lines[start - 1 : group[-1].end_lineno])
        kind = _kind(first) if len(group) == 1 else Kind.OTHER
        unit = Unit(path, text, start, kind, tuple(dict.fromkeys(_bound_names(group))))
        unit.in_class = in_class
        if isinstance(first, ast.ClassDef) and not in_class:
            _split_class(unit, first, lines)
        elif len(group) == 1 and isinstance(first, ast.Import | ast.ImportFrom) and not in_class:
            unit.statements = _plain_import(first, n.Site(unit, 0))
        units.append(unit)
    return units


def _plain_import(statement: ast.Import | ast.ImportFrom, at: n.Site) -> n.Block:
    """As lowering would give it. Following a name through a package then needs no libcst."""
    if isinstance(statement, ast.Import):
        return tuple(n.Import(at, each.name, 0, None, each.asname) for each in statement.names)
    module, level = statement.module or "", statement.level
    return tuple(n.Import(at, module, level, each.name, each.asname) for each in statement.names)


def _split_class(unit: Unit, node: ast.ClassDef, lines: list[str]) -> None:
    first = node.body[0]
    start = _first_line(first, lines)
    indent = lines[start - 1][: first.col_offset]
    if indent.isspace() and not lines[start - 2].endswith("\\"):
        unit.header = "\n".join([*lines[unit.line - 1 : start - 1], f"{indent}pass"])
        unit.members = _units(unit.path, lines, node.body, in_class=True)


def _first_line(statement: ast.stmt, lines: list[str]) -> int:
    if not isinstance(statement, _DEFINITIONS) or not statement.decorator_list:
        return statement.lineno
    line = statement.decorator_list[0].lineno
    while line > 1 and not lines[line - 1].lstrip().startswith("@"):
        line -= 1
    return line


def _kind(statement: ast.stmt) -> Kind:
    if isinstance(statement, _DEFINITIONS):
        return Kind.CLASS if isinstance(statement, ast.ClassDef) else Kind.FUNCTION
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return Kind.IMPORT
    if isinstance(statement, ast.For | ast.While):
        return Kind.SCRIPT
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return Kind.ASSIGNMENT
    if isinstance(statement, ast.If) and _is_main_guard(statement.test):
        return Kind.SCRIPT
    inner = {_kind(each) for each in _inner_statements(statement) if type(each) is not ast.Pass}
    if Kind.SCRIPT in inner:
        return Kind.SCRIPT
    return Kind.IMPORT if inner and inner <= {Kind.IMPORT, Kind.FUNCTION} else Kind.OTHER


def _is_main_guard(test: ast.expr) -> bool:
    return any(
        isinstance(each, ast.Constant) and each.value == "__main__" for each in ast.walk(test)
    )


def _inner_statements(statement: ast.stmt) -> list[ast.stmt]:
    holders = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    fields = ("body", "orelse", "finalbody")
    return [each for holder in holders for name in fields for each in getattr(holder, name, ())]


def _bound_names(statements: list[ast.stmt]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, _DEFINITIONS):
            yield statement.name
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            yield from (a.asname or a.name.partition(".")[0] for a in statement.names)
        else:
            targets = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
            targets += [item.optional_vars for item in getattr(statement, "items", ())]
            for target in targets:
                if isinstance(target, ast.Name):
                    yield target.id
                elif isinstance(target, ast.Tuple | ast.List):
                    targets += target.elts
            yield from _bound_names(_inner_statements(statement))
