"""Calls: binding arguments and running a function's body."""

from collections.abc import Callable
from functools import partial

from .. import budgets
from ..give_ups import Reason
from ..guards import FALSE, Guard
from ..moments import CallChain
from ..syntax import nodes
from . import bookkeeping, classes, packages, scopes
from .machine import Frame, Machine
from .values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Descriptor,
    Function,
    Generator,
    Instance,
    Native,
    Partial,
    Sort,
    Unknown,
    Value,
    is_constant,
)

_SORTS = {"int": Sort.NUMBER, "float": Sort.NUMBER, "str": Sort.PLAIN, "ndarray": Sort.ARRAY}


def call(vm: Machine, callee: Value, arguments: Arguments) -> Value:
    if type(callee) is Native:
        return callee.run(callee.context, arguments)
    if type(callee) is Partial:
        bound = callee.arguments
        keywords = bound.keywords | arguments.keywords if bound.keywords else arguments.keywords
        joined = Arguments(bound.positional + arguments.positional, keywords)
        joined.is_open = bound.is_open or arguments.is_open
        return call(vm, callee.function, joined)
    if type(callee) is Function:
        return _call_function(vm, callee, arguments)
    if type(callee) is Class:
        if callee.at and is_out_of_reach(vm, callee.at):
            return not_followed(vm, callee, arguments)
        return classes.construct(vm, callee, arguments)
    if type(callee) is Choice:
        return vm.each(callee, lambda option: call(vm, option, _narrowed(vm, arguments)))
    if type(callee) is Instance:
        method = classes.find(vm, callee.cls, "__call__")
        if method is not MISSING:
            return call(vm, classes.bound(vm, method, callee, callee.cls), arguments)
    if type(callee) is Descriptor:
        return call(vm, callee.function, arguments)
    if type(callee) is Generator:  # a context manager, used as a decorator
        return Native(partial(_call_within, vm, callee), arguments.get(0))
    if is_constant(callee):
        if not vm.fail_lookup():
            vm.rule_out()  # a TypeError
        return Unknown()
    result = vm.library.call_unknown(callee, arguments)
    packages.note_call(vm, callee, arguments, result)
    return result


def _call_within(vm: Machine, manager: Value, callee: Value, arguments: Arguments) -> Value:
    results: list[tuple[Guard, Value]] = []
    vm.evaluator.within(manager, lambda _: results.append((vm.guard, call(vm, callee, arguments))))
    return vm.merge(results)


def is_out_of_reach(vm: Machine, definition: nodes.Site) -> bool:
    building = 0 if vm.effort.building_since is None else vm.spent - vm.effort.building_since
    to_build = (
        budgets.STEPS_TO_BUILD_IN_PACKAGES if vm.packages.followed else budgets.STEPS_TO_BUILD
    )
    is_late = vm.effort.steps > vm.effort.imports_followed_until or building > to_build
    path = definition.unit.path
    if not is_late or path == vm.script.path or (vm.sought and path in vm.sought.names):
        return False
    vm.give_up(Reason.IMPORTED_CODE)
    return True


def is_given_up(vm: Machine, function: Value) -> bool:
    if type(function) is not Function:
        return False
    return is_out_of_reach(vm, function.node.at) or bookkeeping.has_idled_enough(vm, function)


def call_with(vm: Machine, callee: Value, *positional: Value) -> Value:
    return call(vm, callee, Arguments(list(positional)))


def _narrowed(vm: Machine, arguments: Arguments) -> Arguments:
    keywords = {name: vm.narrow(value) for name, value in arguments.keywords.items()}
    return Arguments(
        [vm.narrow(each) for each in arguments.positional], keywords, arguments.is_open
    )


def unknown_parameter(parameter: nodes.Parameter) -> Unknown:
    value = Unknown(parameter.name, _SORTS.get(parameter.annotation, Sort.ANY))
    value.is_given |= parameter.annotation not in ("", "Any")
    return value


def closure(node: nodes.Function, scope: scopes.Scope) -> Function:
    """Defaults are worked out when first needed, except names, which may be rebound by then."""
    function = Function(node, scope)
    for name, default, _ in node.positional + node.keyword_only:
        if type(default) is nodes.Name and default.name in scope.variables:
            function.defaults[name] = scope.variables[default.name]
    return function


def default_of(vm: Machine, function: Function, parameter: nodes.Parameter) -> Value:
    default = parameter.default
    if default is None:
        return unknown_parameter(parameter)
    if type(default) is nodes.Constant:
        return default.value
    if parameter.name not in function.defaults:
        frame, node, guard = vm.frame, vm.node, vm.guard
        in_class = function.owner and function.owner.scope
        vm.frame, vm.guard = Frame(in_class or function.scope), function.scope.module.exists_when
        function.defaults[parameter.name] = vm.evaluator.evaluate(default)
        vm.frame, vm.node, vm.guard = frame, node, guard
    return function.defaults[parameter.name]


def _bind(vm: Machine, function: Function, arguments: Arguments) -> scopes.Scope:
    node, positional = function.node, arguments.positional
    scope = scopes.Scope(function.scope, vm.guard)
    variables, keywords = scope.variables, dict(arguments.keywords)
    given = len(positional)
    for index, parameter in enumerate(node.positional + node.keyword_only):
        value = keywords.pop(parameter.name, MISSING)
        if value is MISSING and index < given and index < len(node.positional):
            value = positional[index]
        if value is not MISSING and type(value) is not Choice:
            variables[parameter.name] = value
        elif arguments.is_open and "inplace" not in parameter.name:
            variables[parameter.name] = vm.otherwise(value, partial(unknown_parameter, parameter))
        else:
            variables[parameter.name] = vm.otherwise(
                value, partial(default_of, vm, function, parameter)
            )
    if node.rest:
        variables[node.rest] = rest = vm.new_tuple(*positional[len(node.positional) :])
        if arguments.is_open and rest.items:
            rest.mark_sampled()
    if node.rest_keywords:
        variables[node.rest_keywords] = table = vm.new_table(keywords)
        table.is_open = arguments.is_open
    return scope


def _is_too_deep(vm: Machine) -> bool:
    if len(vm.active) <= budgets.FILES_DEEP:
        return False
    files = {each.scope.module for each in vm.active if not each.scope.module.package}
    return len(vm.active) >= budgets.CALL_DEPTH or len(files) > budgets.FILES_DEEP


def _call_function(vm: Machine, function: Function, arguments: Arguments) -> Value:
    depth, is_too_deep = vm.active.count(function), _is_too_deep(vm)
    if is_too_deep or (depth >= budgets.RECURSION and not _ends(vm, function, arguments, depth)):
        vm.give_up(Reason.CALL_DEPTH if is_too_deep else Reason.RECURSION)
        return not_followed(vm, function, arguments)
    is_layer = function.node.name in ("__init__", "forward", "__call__")
    if is_layer or function.node.at.unit.path == vm.script.path:
        return _enter(vm, function, arguments)
    if (result := bookkeeping.result_of(vm, function, arguments)) is not MISSING:
        return result
    if is_given_up(vm, function):
        return not_followed(vm, function, arguments)
    spent, effects, atoms = vm.spent, vm.effects, len(vm.guards.atoms)
    result = _enter(vm, function, arguments)
    steps = vm.spent - spent
    if function.scope.module.package:  # work on known values is worth it: it builds the model
        steps = min(steps, budgets.IDLE_STEPS_FOR_ONE_TEST * (len(vm.guards.atoms) - atoms))
    bookkeeping.note_call(vm, function, steps, vm.effects != effects)
    return result


def not_followed(vm: Machine, callee: Value, arguments: Arguments) -> Value:
    """The program determines the result, so a test of it cannot be taken to go either way."""
    result = vm.library.call_unknown(callee, arguments)
    if isinstance(result, Unknown):
        result.is_untracked = True
    return result


def _enter(vm: Machine, function: Function, arguments: Arguments) -> Value:
    vm.functions_run.add(function.node.at)
    frame = Frame(_bind(vm, function, arguments), function, arguments.get(0), vm.frame)
    if function.node.is_generator:
        return Generator(lambda consumer: _run_generator(vm, frame, consumer))
    if function.scope.module.package:
        return _run_installed(vm, frame, arguments)
    return _run(vm, frame)


def _run_installed(vm: Machine, frame: Frame, arguments: Arguments) -> Value:
    outer = vm.packages.entered_under
    vm.packages.entered_under = outer if vm.package else vm.guard
    result = _run(vm, frame)
    vm.packages.entered_under = outer
    return result if frame.results or vm.attempt else not_followed(vm, frame.function, arguments)


def _ends(vm: Machine, function: Function, arguments: Arguments, depth: int) -> bool:
    """Nested layers and nested state end, whereas a tree that builds itself may not."""
    name, earlier = function.node.name, _earlier_arguments(vm, function)
    new = {type(each) for each in arguments.values() if each not in earlier}
    if name == "__init__":
        is_cheap = vm.spent < budgets.STEPS_IN_IMPORTS
        if int in new and depth < budgets.NESTED_LEVELS and is_cheap:
            return True
    elif Instance in new and (name == "forward" or vm.packages.followed):
        return True  # a walk over layers
    first = arguments.get(0)
    is_state = not isinstance(first, Unknown | Choice | Instance) and not is_constant(first)
    return depth < 2 * budgets.RECURSION and (is_state or name == "forward")


def _earlier_arguments(vm: Machine, function: Function) -> list[Value]:
    frame: Frame | None = vm.frame
    while frame and frame.function is not function:
        frame = frame.caller
    variables = frame.scope.variables if frame else {}
    return [variables.get(each.name) for each in function.node.positional]


def _run(vm: Machine, frame: Frame) -> Value:
    assert frame.function is not None
    outer, node, chain, guard, raised = vm.frame, vm.node, vm.calls, vm.guard, vm.raised
    vm.frame, vm.calls, vm.raised = frame, CallChain(node, chain), FALSE
    vm.active.append(frame.function)
    vm.evaluator.run_block(frame.function.node.body)
    vm.active.pop()
    if vm.guard:
        frame.results.append((vm.guard, None))
    vm.frame, vm.node, vm.calls, vm.guard, vm.raised = outer, node, chain, guard, raised
    return vm.merge([(vm.guards.within(when, guard), value) for when, value in frame.results])


def _run_generator(vm: Machine, start: Frame, consumer: Callable[[Value], None]) -> None:
    reader, node, chain = vm.frame, vm.node, vm.calls
    scope = scopes.Scope(start.scope.parent or start.scope, vm.guard)
    scope.variables.update(start.scope.variables)
    frame = Frame(scope, start.function, start.receiver, reader)
    if len(vm.active) >= budgets.CALL_DEPTH:
        vm.give_up(Reason.CALL_DEPTH)
        return

    def hand_over(item: Value) -> None:
        inside = vm.frame, vm.node, vm.calls
        vm.frame, vm.node, vm.calls = reader, node, chain
        consumer(item)
        vm.frame, vm.node, vm.calls = inside

    frame.consumer = hand_over
    _run(vm, frame)
