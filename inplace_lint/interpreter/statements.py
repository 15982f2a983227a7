"""Runs statements."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

from ..give_ups import Reason
from ..guards import FALSE, TRUE, Guard
from ..syntax import nodes as n
from . import (
    attributes,
    branching,
    calls,
    classes,
    conditions,
    containers,
    decorators,
    expressions,
    lookups,
    loops,
    operators,
    packages,
    scopes,
)
from .machine import Attempt, Machine
from .values import (
    MISSING,
    Count,
    Counter,
    Generator,
    Slice,
    Sort,
    Unknown,
    Value,
    options_of,
)

_LONGEST_PROBE = 3  # statements


def run_block(vm: Machine, block: n.Block) -> None:
    for statement in block:
        if not vm.guard:
            return
        vm.spend()
        _RUNNERS[type(statement)](vm, statement)
        if vm.attempt:
            _skip_caught(vm, vm.attempt)


def _skip_caught(vm: Machine, attempt: Attempt) -> None:
    vm.guard = vm.guards.without(vm.guard, attempt.caught)


def bind(vm: Machine, target: n.Expression, value: Value) -> None:
    if isinstance(value, Unknown) and not value.name:
        value.name = n.last_name(target)
    if isinstance(target, n.Name):
        scopes.assign(vm, target.name, value, target)
    elif isinstance(target, n.Display):
        _bind_each(vm, target.items, value)
    elif isinstance(target, n.Attribute | n.Subscript):
        statement, owner = vm.node, _written_through(vm, target.owner)
        if isinstance(target, n.Attribute):
            vm.node = statement
            attributes.assign(vm, owner, target.name, value, target)
        else:
            key = expressions.evaluate(vm, target.key)
            vm.node = statement
            vm.note_write(owner)
            containers.set_item(vm, owner, key, value, target)


def _written_through(vm: Machine, node: n.Expression) -> Value:
    """`x[i][j] = y` is meant to change `x`, so an `i` that may be a position is one."""
    if not isinstance(node, n.Subscript):
        return expressions.evaluate(vm, node)
    owner, key = _written_through(vm, node.owner), expressions.evaluate(vm, node.key)
    vm.node = node
    return vm.each(
        owner, lambda each: containers.get_item(vm, each, vm.library.position(each, key))
    )


def _bind_each(vm: Machine, targets: tuple[n.Expression, ...], value: Value) -> None:
    star = next((i for i, each in enumerate(targets) if isinstance(each, n.Starred)), None)
    if star is None:
        values = containers.unpack(vm, value, len(targets))
    else:
        items, after = containers.members(vm, value), len(targets) - star - 1
        keys = [*range(star), Slice(star, -after or None, None), *range(-after, 0)]
        values = [containers.get_item(vm, items, key) for key in keys]
    for target, item in zip(targets, values, strict=True):
        bind(vm, target.value if isinstance(target, n.Starred) else target, item)


def _assign(vm: Machine, node: n.Assign) -> None:
    if node.value is not None:
        value = loops.evaluate_lazily(vm, node.value)
        if type(value) is int and type(total := node.value) is n.Binary and total.operator == "add":
            is_own = n.last_name(total.left) == n.last_name(node.targets[0])
            if is_own and type(total.right) is n.Constant:
                value = _counted(vm, value, total.right.value)
        if vm.attempt:
            _skip_caught(vm, vm.attempt)
        for target in node.targets if vm.guard else ():
            vm.node = node
            bind(vm, target, value)


def _counted(vm: Machine, total: int, step: Value) -> Value:
    """A number that is raised in a sampled loop goes on rising in the passes that are not run."""
    if vm.loops.sampling_since < 0 or step != 1:
        return total
    if vm.packages.followed and any(each.scope.module.package for each in vm.active):
        return total  # in a hook or a processor it counts layers, and those are all run
    vm.loops.counts_by_hand.append(Count(total, None, begun_at=vm.now().time))
    return Counter(vm.loops.counts_by_hand[-1], is_last=False)


def _augmented_assign(vm: Machine, node: n.AugmentedAssign) -> None:
    target = node.target
    if isinstance(target, n.Subscript):
        owner, key = _written_through(vm, target.owner), expressions.evaluate(vm, target.key)
        vm.node = node
        old = containers.get_item(vm, owner, key)
    else:
        old = expressions.evaluate(vm, target)
    operand = expressions.evaluate(vm, node.value)
    vm.node = node
    vm.note_write(old)
    if isinstance(old, Unknown) and old.sort is Sort.ANY:
        vm.packages.written[old] = vm.now().time
    new = operators.binary(vm, node.operator, old, operand, in_place=True)
    if type(new) is int and node.operator == "add":
        new = _counted(vm, new, operand)
    if isinstance(target, n.Subscript):
        containers.set_item(vm, owner, key, new, target)
    else:
        bind(vm, target, new)


def _branch(vm: Machine, branches: Iterable[tuple[Callable[[], Guard], n.Block]]) -> None:
    """Run the first block whose test holds, for every way in which the tests can go."""
    guards, before, outer_raised = vm.guards, vm.guard, vm.raised
    remaining, ends, is_unbroken = before, [], True
    vm.raised = FALSE
    for test, block in branches:
        vm.guard = remaining
        holds = guards.simple(guards.within(test(), remaining))
        vm.guard = here = guards.both(remaining, holds)
        if here and block:
            vm.loops.branches_taken.add(block[0].at)
        run_block(vm, block)
        ends.append(vm.guard)
        is_unbroken = is_unbroken and vm.guard == here
        remaining = guards.without(remaining, holds)
        if not remaining:
            break
    vm.guard = before if is_unbroken else remaining
    for end in () if is_unbroken else ends:
        vm.guard = guards.either(vm.guard, end)
    if vm.guard:
        # Paths that raised are assumed away, so taking them back keeps later guards simple.
        vm.guard, vm.raised = guards.either(vm.guard, vm.raised), FALSE
    vm.raised = guards.either(vm.raised, outer_raised)


def _test(vm: Machine, test: n.Expression | None) -> Guard:
    return TRUE if test is None else branching.holds(vm, test)


def _if(vm: Machine, node: n.If) -> None:
    branches = [*node.branches, (None, node.otherwise)]
    _branch(vm, ((partial(_test, vm, test), block) for test, block in branches))


def _match(vm: Machine, node: n.Match) -> None:
    subject = expressions.evaluate(vm, node.subject)

    def fits(pattern: n.Pattern, test: n.Expression | None) -> Guard:
        holds = _matches(vm, pattern, subject)
        return holds and vm.guards.both(holds, _test(vm, test))

    _branch(vm, ((partial(fits, pattern, test), block) for pattern, test, block in node.cases))


def _matches(vm: Machine, pattern: n.Pattern, subject: Value) -> Guard:
    for name in pattern.captures:
        scopes.assign(vm, name, subject)
    if pattern.value is not None:
        test = conditions.equal if pattern.kind == "value" else classes.is_instance
        return test(vm, subject, expressions.evaluate(vm, pattern.value))
    if pattern.kind == "either":
        holds = FALSE
        for part in pattern.parts:
            holds = vm.guards.either(holds, _matches(vm, part, subject))
        return holds
    if pattern.kind == "sequence":
        count = len(pattern.parts)
        holds = conditions.equal(vm, containers.length(vm, subject), count)
        for part, item in zip(pattern.parts, containers.unpack(vm, subject, count), strict=True):
            holds = vm.guards.both(holds, _matches(vm, part, item))
        return holds
    if pattern.kind == "any":
        return TRUE
    vm.give_up(Reason.SYNTAX, "a `case` pattern")
    return vm.guards.doubtful("which `case` matches")


def _try(vm: Machine, node: n.Try) -> None:
    """A handler runs only for a failure that we see, since others are rare."""
    guards, before, outer = vm.guards, vm.guard, vm.attempt
    if node.handlers:
        vm.attempt = attempt = Attempt(vm.frame, before, len(node.body) <= _LONGEST_PROBE)
        run_block(vm, node.body)
        vm.attempt = outer
        run_block(vm, node.otherwise)
        finished, vm.guard = vm.guard, attempt.caught
        if attempt.caught:  # the exception's type is not followed
            tests = [guards.doubtful] * (len(node.handlers) - 1) + [lambda: TRUE]
            _branch(vm, zip(tests, node.handlers, strict=True))
        vm.guard = guards.either(vm.guard, finished)
    else:
        run_block(vm, node.body)
    if node.finally_:
        finished, vm.guard, vm.attempt = vm.guard, before, None
        run_block(vm, node.finally_)
        vm.guard, vm.attempt = guards.both(vm.guard, finished), outer


def _with(vm: Machine, node: n.With, position: int = 0) -> None:
    if position == len(node.items):
        run_block(vm, node.body)
        return
    source, target = node.items[position]

    def run_body(entered: Value) -> None:
        if target:
            bind(vm, target, entered)
        _with(vm, node, position + 1)

    manager = expressions.evaluate(vm, source)
    vm.node = source
    within(vm, manager, run_body)


def within(vm: Machine, manager: Value, run_body: Callable[[Value], None]) -> None:
    """Run something inside a context manager."""
    before, attempt = vm.guard, vm.attempt
    if any(isinstance(option, Generator) for _, option in options_of(manager)):
        _within_generator(vm, manager, run_body)
        return
    run_body(send_to_manager(vm, manager, "__enter__"))
    finished, vm.guard, vm.attempt = vm.guard, before, None
    send_to_manager(vm, manager, "__exit__", None, None, None)
    vm.guard, vm.attempt = finished, attempt


def send_to_manager(vm: Machine, manager: Value, method: str, *arguments: Value) -> Value:
    def to(option: Value) -> Value:
        result = classes.call_method(vm, option, method, *arguments)
        if result is MISSING:
            result = Unknown()
            packages.note_derived(vm, option, result)
        return result

    return vm.each(manager, to)


def _within_generator(vm: Machine, manager: Value, run_body: Callable[[Value], None]) -> None:
    ends: list[Guard] = []

    def run_once(entered: Value) -> None:
        here = vm.guard
        run_body(entered)
        ends.append(vm.guard)
        vm.guard = here

    def enter(option: Value) -> None:
        here, count = vm.guard, len(ends)
        if isinstance(option, Generator):
            option.run(run_once)
        else:
            within(vm, option, run_once)
        vm.guard = here
        if len(ends) == count:
            run_once(Unknown())

    vm.each(manager, enter)
    vm.guard = reduce(vm.guards.either, ends, FALSE)


def _return(vm: Machine, node: n.Return) -> None:
    value = expressions.evaluate(vm, node.value) if node.value else None
    if vm.attempt:
        _skip_caught(vm, vm.attempt)
    vm.leave(value)


def _jump(vm: Machine, node: n.Jump) -> None:
    frame, guards, attempt = vm.frame, vm.guards, vm.attempt
    if node.kind == "break":
        frame.broken = guards.either(frame.broken, vm.guard)
    elif node.kind == "continue":
        frame.continued = guards.either(frame.continued, vm.guard)
    elif attempt and (attempt.is_deep or attempt.frame is frame or attempt.guard == vm.guard):
        # A check deep inside some callee is taken to pass, as it is outside a `try`.
        attempt.caught = guards.either(attempt.caught, vm.guard)
    else:
        vm.rule_out()
        vm.raised = guards.either(vm.raised, vm.guard)
    vm.guard = FALSE


def _assert(vm: Machine, node: n.Assert) -> None:
    """Only one about options can rule out a path that matters; those about shapes cannot."""
    if not any(isinstance(each, n.Call | n.Subscript) for each in n.walk(node.test)):
        vm.under(vm.guards.negate(_test(vm, node.test)), vm.rule_out)


def _delete(vm: Machine, target: n.Expression) -> None:
    if isinstance(target, n.Display):
        for each in target.items:
            _delete(vm, each)
    elif isinstance(target, n.Subscript):
        owner, key = expressions.evaluate(vm, target.owner), expressions.evaluate(vm, target.key)
        vm.each(owner, lambda option: containers.delete_item(vm, option, key))
    elif isinstance(target, n.Attribute):
        attributes.assign(vm, expressions.evaluate(vm, target.owner), target.name, MISSING)


def _define(vm: Machine, node: n.Function) -> None:
    scope = vm.frame.scope
    function = calls.closure(node, scope)
    if owner := classes.being_defined(scope):
        function.scope, function.owner = scope.parent or scope, owner
    defined = packages.modelled(vm, function) if owner and vm.package else function
    scopes.assign(vm, node.name, decorators.decorate(vm, defined, node.decorators))


_RUNNERS: dict[type, Callable[[Machine, Any], object]] = {
    n.Assign: _assign,
    n.AugmentedAssign: _augmented_assign,
    n.Evaluate: lambda vm, node: expressions.evaluate(vm, node.value),
    n.If: _if,
    n.For: lambda vm, node: loops.run_for(vm, node),
    n.While: lambda vm, node: loops.run_while(vm, node),
    n.Try: _try,
    n.With: _with,
    n.Match: _match,
    n.Return: _return,
    n.Jump: _jump,
    n.Assert: _assert,
    n.Delete: lambda vm, node: _delete(vm, node.target),
    n.Declare: lambda vm, node: scopes.declare(vm, node),
    n.Import: lambda vm, node: lookups.run_import(vm, node),
    n.Function: _define,
    n.Class: lambda vm, node: classes.define(vm, node),
}
