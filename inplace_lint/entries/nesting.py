"""Defines a function or class that stands under a branch, or in a function that is not run."""

from collections.abc import Iterator

from ..index.facts import Facts
from ..index.reading import facts
from ..interpreter import calls, lookups, scopes, statements
from ..interpreter.machine import Frame, Machine
from ..interpreter.values import Unknown, Value
from ..syntax import nodes
from .discovery import Entry

Definition = nodes.Function | nodes.Class


def nodes_along(entry: Entry) -> list[tuple[Definition, list[nodes.Block]]]:
    """Each definition of its path that is in its unit, with the blocks that lead to that."""
    assert entry.unit
    block, parent = entry.unit.statements, facts(entry.unit)
    found = []
    for own in entry.path[bool(entry.owner) :]:
        place = 0 if own is parent else _place(own, parent)
        found.append(list(_definitions(block, []))[place])
        block, parent = found[-1][0].body, own
    return found


def _place(own: Facts, parent: Facts) -> int:
    return next(place for place, each in enumerate(parent.inner) if each is own)


def _definitions(
    block: nodes.Block, around: list[nodes.Block]
) -> Iterator[tuple[Definition, list[nodes.Block]]]:
    around = [*around, block]
    for statement in block:
        if isinstance(statement, Definition):
            yield statement, around
        for inner in _blocks_of(statement):
            yield from _definitions(inner, around)


def _blocks_of(statement: nodes.Statement) -> list[nodes.Block]:
    if isinstance(statement, nodes.If):
        return [*(block for _, block in statement.branches), statement.otherwise]
    if isinstance(statement, nodes.For | nodes.While):
        return [statement.body, statement.otherwise]
    if isinstance(statement, nodes.Try):
        return [statement.body, *statement.handlers, statement.otherwise, statement.finally_]
    if isinstance(statement, nodes.Match):
        return [block for _, _, block in statement.cases]
    return [statement.body] if isinstance(statement, nodes.With) else []


def define(vm: Machine, along: list[tuple[Definition, list[nodes.Block]]]) -> Value:
    """The last of them. It sees the definitions and imports around it; the rest is unknown."""
    for node, blocks in along:
        scope = scopes.Scope(vm.frame.scope, vm.guard)
        vm.frame = Frame(scope)
        beside = [each for block in blocks for each in block if each is not node]
        statements.run_block(vm, tuple(filter(_is_declaration, beside)))
        if node is along[-1][0]:
            statements.run_block(vm, (node,))
        elif isinstance(node, nodes.Function):
            scope.variables.update(_variables(node))
    return lookups.lookup(vm, along[-1][0].name)


def _is_declaration(statement: nodes.Statement) -> bool:
    return isinstance(statement, Definition | nodes.Import)


def _variables(function: nodes.Function) -> dict[str, Value]:
    blocks, names = [function.body], [function.rest, function.rest_keywords]
    for block in blocks:
        for statement in block:
            blocks += _blocks_of(statement)
            targets = statement.targets if isinstance(statement, nodes.Assign) else ()
            for target in targets:
                parts = target.items if isinstance(target, nodes.Display) else (target,)
                names += [each.name for each in parts if isinstance(each, nodes.Name)]
    parameters = function.positional + function.keyword_only
    found: dict[str, Value] = {name: Unknown(name) for name in names if name}
    return found | {each.name: calls.unknown_parameter(each) for each in parameters}
