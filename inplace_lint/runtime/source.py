"""The syntax at a place in the running program."""

import ast
import linecache
from dataclasses import replace

from inplace_lint.runtime.reports import Place


def _nodes(place: Place) -> list[ast.stmt | ast.expr]:
    try:
        tree = ast.parse("".join(linecache.getlines(place.path)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.expr)]


def _holds(node: ast.stmt | ast.expr, place: Place) -> bool:
    if place.start is None:
        return node.lineno <= place.line <= (node.end_lineno or 0)
    end = (node.end_lineno or 0, node.end_col_offset or 0)
    return (node.lineno, node.col_offset) <= (place.line, place.start) < end


def statement_at(place: Place) -> ast.stmt | None:
    """The innermost one, unless it has a body."""
    holders = [n for n in _nodes(place) if isinstance(n, ast.stmt) and _holds(n, place)]
    return holders[-1] if holders and not hasattr(holders[-1], "body") else None


def call_at(place: Place) -> ast.AST | None:
    """The call that is running there, or else its statement."""
    for node in _nodes(place):
        is_ending = (getattr(node, "end_lineno", 0), node.end_col_offset) == (place.line, place.end)
        if isinstance(node, ast.Call) and is_ending:
            return node
    return statement_at(place)


def _targets(statement: ast.stmt | None) -> list[ast.expr]:
    whole = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    return [part for target in whole if target for part in getattr(target, "elts", [target])]


def stores_in_object(place: Place) -> bool:
    return any(not isinstance(target, ast.Name) for target in _targets(statement_at(place)))


def carrier_at(kept: Place, reused: Place | None) -> ast.expr | None:
    """Of what the one statement assigns, the part that the other reads."""
    targets = _targets(statement_at(kept))
    reader = statement_at(reused) if reused else None
    read = {
        ast.unparse(node)
        for node in (ast.walk(reader) if reader else ())
        if isinstance(getattr(node, "ctx", None), ast.Load)
    }
    shared = [target for target in targets if ast.unparse(target) in read]
    return next(iter(shared or (targets if len(targets) == 1 else [])), None)


def constructor_near(added: Place, class_name: str, name: str) -> Place:
    """Where an in-place layer was built, given where it was added to a model under this name."""
    statement, nodes = statement_at(added), _nodes(added)
    if statement is None:
        return added
    functions = [n for n in nodes if isinstance(n, ast.FunctionDef) and _holds(n, added)]
    calls = [
        node
        for node in (ast.walk(functions[-1]) if functions else nodes)
        if isinstance(node, ast.Call) and node.lineno <= (statement.end_lineno or 0)
    ]
    builders = [
        call
        for call in calls
        if ast.unparse(call.func).rpartition(".")[2] == class_name and (call.args or call.keywords)
    ]
    # A `Sequential` names each layer by its position among the arguments.
    at_position = [
        argument
        for call in calls
        if call.lineno >= statement.lineno and name.isdecimal()
        for argument in call.args[int(name) : int(name) + 1]
        if argument in builders
    ]
    built = max(at_position or builders, key=lambda node: node.lineno, default=None)
    if built is None:
        return added
    end = built.end_col_offset if built.end_lineno == built.lineno else None
    return replace(added, line=built.lineno, start=built.col_offset, end=end)
