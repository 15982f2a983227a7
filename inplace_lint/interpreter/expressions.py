"""Evaluates expressions."""

from collections.abc import Callable
from typing import Any

from ..give_ups import Reason
from ..guards import TRUE, Guard
from ..syntax import nodes as n
from . import (
    attributes,
    branching,
    calls,
    conditions,
    containers,
    lookups,
    loops,
    numbers,
    operators,
    positions,
    scopes,
    statements,
)
from .machine import Machine
from .values import Arguments, Choice, Slice, Table, Unknown, Value


def evaluate(vm: Machine, node: n.Expression) -> Value:
    return _EVALUATORS[type(node)](vm, node)


def _attribute(vm: Machine, node: n.Attribute) -> Value:
    owner = _EVALUATORS[type(node.owner)](vm, node.owner)
    vm.node = node
    return attributes.get(vm, owner, node.name)


def _subscript(vm: Machine, node: n.Subscript) -> Value:
    owner, key = evaluate(vm, node.owner), evaluate(vm, node.key)
    vm.node = node
    return containers.get_item(vm, owner, key)


def _slice(vm: Machine, node: n.Slice) -> Value:
    return Slice(*[evaluate(vm, bound) if bound else None for bound in node.bounds])


def _call(vm: Machine, node: n.Call) -> Value:
    callee = _EVALUATORS[type(node.function)](vm, node.function)
    arguments = Arguments([], {})
    for argument in node.arguments:
        value = _EVALUATORS[type(argument.value)](vm, argument.value)
        if argument.keyword:
            arguments.keywords[argument.keyword] = value
        elif not argument.star:
            arguments.positional.append(value)
        elif argument.star == "*":
            items = containers.members(vm, value)
            arguments.positional += positions.visible(vm, items)[0]
            arguments.is_open |= items.is_sampled
        else:
            _add_keywords(vm, arguments, value)
    vm.node = node
    vm.effort.steps += 1
    return calls.call(vm, callee, arguments)


def _add_keywords(vm: Machine, arguments: Arguments, mapping: Value) -> None:
    if not isinstance(mapping, Table):
        table = vm.new_table({})
        containers.update(vm, table, mapping)
        if isinstance(mapping, Unknown):
            table.entries["**"] = mapping  # so that its tensors still count as arguments
        mapping = table
    arguments.is_open |= mapping.is_open
    for key, value in mapping.entries.items():
        if isinstance(key, str) and vm.presence(value)[0]:
            arguments.keywords[key] = vm.narrow(value)


def _binary(vm: Machine, node: n.Binary) -> Value:
    left, right = evaluate(vm, node.left), evaluate(vm, node.right)
    vm.node = node
    vm.effort.steps += 1
    return operators.binary(vm, node.operator, left, right)


def _unary(vm: Machine, node: n.Unary) -> Value:
    operand = evaluate(vm, node.operand)
    vm.node = node
    return operators.unary(vm, node.operator, operand)


def _either_way(
    vm: Machine, holds: Guard, then: Callable[[], Value], otherwise: Callable[[], Value]
) -> Value:
    holds = vm.guards.simple(vm.guards.within(holds, vm.guard))
    here = vm.guards.both(vm.guard, holds)
    if here == vm.guard or not here:
        return then() if here else otherwise()
    fails = vm.guards.negate(holds)
    return vm.merge([(holds, vm.under(holds, then)), (fails, vm.under(fails, otherwise))])


def _boolean(vm: Machine, node: n.Boolean) -> Value:
    left = evaluate(vm, node.left)
    holds = conditions.truth(vm, left)
    goes_on = holds if node.is_and else vm.guards.negate(holds)
    return _either_way(vm, goes_on, lambda: evaluate(vm, node.right), lambda: vm.narrow(left))


def _conditional(vm: Machine, node: n.Conditional) -> Value:
    holds = branching.holds(vm, node.test)
    return _either_way(
        vm, holds, lambda: evaluate(vm, node.then), lambda: evaluate(vm, node.otherwise)
    )


def _compare(vm: Machine, node: n.Compare) -> Value:
    left, holds = evaluate(vm, node.left), TRUE
    for relation, operand in node.links:
        right = evaluate(vm, operand)
        vm.node = node
        result = operators.compare(vm, relation, left, right)
        if len(node.links) == 1:
            return result
        left, holds = right, vm.guards.both(holds, conditions.truth(vm, result))
    return vm.boolean(holds)


def _display(vm: Machine, node: n.Display) -> Value:
    result = vm.new_list([], node.kind)
    for item in node.items:
        if isinstance(item, n.Starred):
            containers.extend(vm, result, evaluate(vm, item.value))
        else:
            result.items.append(evaluate(vm, item))
    if node.kind == "set":
        result.items = list(dict.fromkeys(result.items))
    result.created_at = vm.time
    return result


def _dict(vm: Machine, node: n.DictDisplay) -> Value:
    table = vm.new_table({})
    for key, value in node.items:
        if key is None:
            containers.update(vm, table, evaluate(vm, value))
        else:
            containers.set_item(vm, table, evaluate(vm, key), evaluate(vm, value))
    return table


def _format(vm: Machine, node: n.Format) -> Value:
    parts = [evaluate(vm, part) for part in node.parts]
    varying = [part for part in parts if isinstance(part, Choice)]

    def joined(chosen: Value) -> Value:
        texts = [numbers.as_text(chosen if part in varying else part) for part in parts]
        return numbers.text_of(texts)

    return vm.each(varying[0], joined) if len(varying) == 1 else joined(Unknown())


def _walrus(vm: Machine, node: n.Walrus) -> Value:
    value, frame = evaluate(vm, node.value), vm.frame
    inner = frame.scope
    while isinstance(frame.scope, scopes.ComprehensionScope) and frame.scope.parent:
        frame.scope = frame.scope.parent
    statements.bind(vm, node.target, value)
    frame.scope = inner
    return value


def _yield(vm: Machine, node: n.Yield) -> Value:
    value, consumer = evaluate(vm, node.value) if node.value else None, vm.frame.consumer
    if consumer and node.delegates:
        loops.for_each(vm, value, consumer)
    elif consumer:
        consumer(value)
    return Unknown()


def _unmodelled(vm: Machine, node: n.Unmodelled) -> Value:
    vm.node = node
    vm.give_up(Reason.SYNTAX)
    return Unknown()


_EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = {
    n.Constant: lambda vm, node: node.value,
    n.Name: lambda vm, node: lookups.lookup(vm, node.name),
    n.Attribute: _attribute,
    n.Subscript: _subscript,
    n.Slice: _slice,
    n.Call: _call,
    n.Binary: _binary,
    n.Unary: _unary,
    n.Boolean: _boolean,
    n.Compare: _compare,
    n.Conditional: _conditional,
    n.Display: _display,
    n.DictDisplay: _dict,
    n.Comprehension: lambda vm, node: loops.comprehend(vm, node),
    n.Format: _format,
    n.Walrus: _walrus,
    n.Yield: _yield,
    n.Function: lambda vm, node: calls.closure(node, vm.frame.scope),
    n.Starred: lambda vm, node: Unknown(),
    n.Unmodelled: _unmodelled,
}
