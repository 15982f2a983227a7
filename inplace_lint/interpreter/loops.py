"""Loops. Short ones run in full; others run twice, as their first pass and their last."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice

from .. import budgets
from ..give_ups import Reason
from ..guards import FALSE, Guard
from ..moments import Iteration
from ..syntax import nodes
from . import branching, classes, conditions, containers, expressions, scopes, statements
from .machine import Frame, Machine
from .values import (
    MISSING,
    Class,
    Counter,
    Function,
    Generator,
    Instance,
    Items,
    Table,
    Unknown,
    Value,
    options_of,
)


@contextmanager
def looping(vm: Machine, is_sampled: bool, repeats: bool) -> Iterator[Callable[[], None]]:
    """Gives the function to call at the start of each pass."""
    outer, sampled = vm.iteration, (vm.loops.sampling_since, vm.loops.sampled_pass)
    started, counts, thresholds = (
        vm.now().time,
        len(vm.loops.counts_by_hand),
        len(vm.loops.thresholds_reached),
    )
    if is_sampled:
        vm.loops.sampling_since = started - 1
    vm.loops.depth += 1

    def begin_pass() -> None:
        vm.spend()
        vm.iteration = Iteration(started, vm.now().time, repeats, outer)
        if is_sampled:
            vm.loops.sampled_pass = vm.iteration.started
        for count in vm.loops.counts_by_hand[counts:] if is_sampled else ():
            count.has_skipped = True
        # The threshold may be the loop's last count, so no pass follows the one that reached it.
        for begun_at, reached in vm.loops.thresholds_reached[thresholds:]:
            if begun_at > started:
                vm.guard = vm.guards.without(vm.guard, reached)

    try:
        yield begin_pass
    finally:
        vm.iteration, (vm.loops.sampling_since, vm.loops.sampled_pass) = outer, sampled
        vm.loops.depth -= 1
        while is_sampled and len(vm.loops.counts_by_hand) > counts:
            vm.loops.counts_by_hand.pop().is_over = True


def and_again(vm: Machine, passes: Iterable[Value]) -> Iterator[Value]:
    """Adds a pass if a backward met an earlier pass's graph, which the first may not complete."""
    last: Value = MISSING
    for last in passes:
        yield last
    if vm.iteration and vm.iteration.loop_started in vm.loops.carrying and last is not MISSING:
        yield vm.library.another_like(last)


def for_each(
    vm: Machine,
    source: Value,
    run: Callable[[Value], None],
    short: int = budgets.SHORT_RANGE,
    has_shown_all: Callable[[], bool] | None = None,
) -> None:
    """Run once for each item, leaving `vm.guard` to the paths that reach the end."""
    if isinstance(source, Instance):
        inner = classes.call_method(vm, source, "__iter__")
        source = Unknown() if inner in (MISSING, source) else inner
    if isinstance(source, Generator):
        source.run(run)
        return
    is_crowded = vm.loops.depth >= budgets.LOOP_DEPTH or vm.effort.steps > vm.effort.limit // 2
    is_building = short == budgets.SHORT_RANGE and _is_building(vm)
    items = containers.members(vm, source, short=2 if is_crowded or is_building else short)
    passes, is_sampled = list(items.items), items.is_sampled
    if len(passes) > budgets.PASSES and vm.effort.steps + 40 * len(passes) > vm.effort.limit // 2:
        passes, is_sampled = [passes[0], passes[-1]], True
        vm.give_up(Reason.PASSES)
    if vm.loops.depth >= budgets.LOOP_DEPTH and (
        is_sampled or vm.loops.depth >= 2 * budgets.LOOP_DEPTH
    ):
        passes = passes[-1:]
        vm.give_up(Reason.PASSES)
    is_stream = _is_stream(vm, source, items)
    with looping(vm, is_sampled, is_stream) as begin_pass:
        chosen = _with_middle(vm, passes) if is_sampled else _skipping_costly(vm, passes)
        if has_shown_all and is_sampled and is_stream:
            chosen = _until(has_shown_all, chosen)
        for item in and_again(vm, chosen) if is_sampled else chosen:
            before = vm.guard
            present, item = vm.presence(item)
            vm.guard = here = vm.guards.both(before, present)
            if here:
                begin_pass()
                run(item)
            if vm.guard == here:
                vm.guard = before
            else:
                vm.guard = vm.guards.either(vm.guard, vm.guards.without(before, present))


def _until(is_done: Callable[[], bool], passes: Iterator[Value]) -> Iterator[Value]:
    yield from islice(passes, 1)
    if not is_done():
        yield from passes


def _is_building(vm: Machine) -> bool:
    return any(each.node.name == "__init__" for each in vm.active)


def _is_in_model(vm: Machine) -> bool:
    return any(each.node.name in ("__init__", "forward") for each in vm.active)


def _with_middle(vm: Machine, passes: list[Value]) -> Iterator[Value]:
    """A model's loop also runs the passes that its first one singles out, as by `i == 11`.

    A training loop does not: the passes that are skipped may be the ones that detach its state.
    """
    yield from _skipping_costly(vm, passes[:-1])
    first = passes[0] if len(passes) > 1 else None
    counter, *others = first.items if isinstance(first, Items) and first.items else [first]
    if isinstance(counter, Counter) and counter.count.singled_out and _is_in_model(vm):
        count = counter.count
        if count.values is not None:
            middle = [each for each in count.singled_out if each in count.values[1:-1]]
        elif conditions.is_lost(count.stop) and isinstance(count.start, int):
            middle = [each for each in count.singled_out if each > count.start]
        else:
            middle = []  # the last pass may be any of them
        if len(middle) > budgets.MIDDLE_PASSES:
            vm.give_up(Reason.MIDDLE_PASSES)
        else:
            for index in sorted(middle, reverse=counter.is_last):
                rest = [vm.library.another_like(each) for each in others]
                yield vm.new_tuple(index, *rest) if rest else index
    yield from passes[-1:]


def _skipping_costly(vm: Machine, passes: list[Value]) -> Iterator[Value]:
    """A script that tries a long list of models or settings runs the first and the last.

    So does another file's bookkeeping, such as matching each weight's name with every other.
    """
    for position, item in enumerate(passes, 1):
        spent, effects = vm.spent, vm.effects
        yield item
        cost, left = vm.spent - spent, len(passes) - position
        is_costly = cost > budgets.STEPS_FOR_ONE_MODEL and left > 2
        is_idle = cost > budgets.PASSES and vm.effects == effects and not _holds_object(item)
        is_endless = is_idle and cost * left > budgets.STEPS_TO_BUILD
        if is_endless and vm.node.at.unit.path != vm.script.path:
            vm.give_up(Reason.IMPORTED_CODE)
        elif is_costly and _names_a_model(vm, item):
            vm.give_up(Reason.MODELS)
        else:
            continue
        yield passes[-1]
        return


def _holds_object(item: Value) -> bool:
    if isinstance(item, Items):
        return not all(isinstance(part, str) for part in item.items)
    return isinstance(item, Instance)


def _names_a_model(vm: Machine, item: Value) -> bool:
    parts = item.items if isinstance(item, Items) else [item]
    if vm.package or any(type(part) is Instance for part in parts):  # a walk over layers
        return False
    return not _is_in_model(vm) and any(isinstance(part, Function | Class | str) for part in parts)


def _is_stream(vm: Machine, source: Value, items: Items) -> bool:
    """Whether it gives batches or counts, and not the tasks, losses or networks of one step."""
    if isinstance(source, Table) or not items.items:
        return False
    firsts = [option for _, option in options_of(items.items[0])]
    parts = [part for each in firsts for part in (each.items if type(each) is Items else [each])]
    return not any(
        isinstance(part, str | Instance) or vm.library.is_in_graph(part) for part in parts
    )


def run_for(vm: Machine, node: nodes.For) -> None:
    source = evaluate_lazily(vm, node.source)

    def run(item: Value) -> None:
        vm.node = node
        statements.bind(vm, node.target, item)
        _run_body(vm, node.body)

    with _jumps(vm, node.otherwise):
        vm.node = node
        walks_layers, uses_position = _uses_of_counter(node)
        short = budgets.PASSES if walks_layers else budgets.SHORT_RANGE
        if uses_position and not walks_layers and _is_building(vm):
            short = budgets.DISTINCT_LAYERS
        if vm.package and _is_building(vm):  # its users pick layers by position
            short = budgets.PASSES
        for_each(vm, source, run, short, _early_end(vm, uses_position))


def _early_end(vm: Machine, uses_position: bool) -> Callable[[], bool]:
    """Gives the test of whether a loop's first pass has shown all that a second one would.

    An inner loop shows what it carries the first time that it is met, so nesting need not multiply.
    """
    library, moment, branches = vm.library, vm.now(), len(vm.loops.branches_taken)
    key = tuple(each.at for each in moment.nodes())
    was_met = key in vm.loops.met
    vm.loops.met.add(key)

    def has_shown_all() -> bool:
        if uses_position and library.awaits_backward():
            return False  # a later pass may be the one that finishes the graph, or spoils it
        if library.has_trained_since(moment.time):
            return was_met and len(vm.loops.branches_taken) == branches  # a warm-up may have ended
        is_inference = not (library.is_recording() or _is_in_model(vm))
        return is_inference or (was_met and not uses_position)

    return has_shown_all


def _uses_of_counter(loop: nodes.For) -> tuple[bool, bool]:
    """Whether it picks layers from a list, and whether it makes one pass differ from another."""
    known = loop.at.unit.notes
    if loop.at not in known:
        names = {each.name for each in nodes.walk(loop.target) if isinstance(each, nodes.Name)}

        def mentions(root: tuple[object, ...]) -> bool:
            return any(isinstance(n, nodes.Name) and n.name in names for n in nodes.walk(root))

        body = nodes.walk(loop.body)
        walks_layers = any(each[1:] == ("len",) for each in nodes.walk(loop.source)) or any(
            isinstance(each, nodes.Call)
            and isinstance(each.function, nodes.Subscript)
            and mentions(each.function.key)
            for each in body
        )
        is_counted = nodes.callee_name(loop.source) in ("range", "enumerate")
        tests: list[nodes.Node] = [n for n in body if isinstance(n, nodes.Compare | nodes.Format)]
        tests += [each.key for each in body if isinstance(each, nodes.Subscript)]
        known[loop.at] = walks_layers, is_counted and any(map(mentions, tests))
    return known[loop.at]


def run_while(vm: Machine, node: nodes.While) -> None:
    frame, left = vm.frame, FALSE
    # A count kept by hand is a plain constant in the first pass, so it needs one pass more.
    is_counted = isinstance(node.test, nodes.Compare) and vm.loops.depth < 3
    passes = 1 if vm.loops.depth >= budgets.LOOP_DEPTH else 2 + is_counted
    if passes == 1:
        vm.give_up(Reason.PASSES)
    with _jumps(vm, node.otherwise), looping(vm, True, True) as begin_pass:
        for _ in and_again(vm, range(passes)):
            if not vm.guard:
                break
            begin_pass()
            holds = _goes_on(vm, node)
            left = vm.guards.either(left, vm.guards.without(vm.guard, holds))
            vm.guard = vm.guards.both(vm.guard, holds)
            _run_body(vm, node.body)
        is_endless = isinstance(node.test, nodes.Constant)
        if is_endless and frame.broken:
            # The only way out is `break`, so whatever comes with it has happened.
            vm.rule_out()
        vm.guard = vm.guards.either(vm.guard, left)


def _goes_on(vm: Machine, loop: nodes.While) -> Guard:
    """Counts keep their exact values here, so that its bound does not end it early."""
    skipped = [count for count in vm.loops.counts_by_hand if count.has_skipped]
    for count in skipped:
        count.has_skipped = False
    outer, vm.loops.is_testing = vm.loops.is_testing, True
    holds = branching.holds(vm, loop.test)
    vm.loops.is_testing = outer
    for count in skipped:
        count.has_skipped = True
    return holds


def _run_body(vm: Machine, body: nodes.Block) -> None:
    frame = vm.frame
    frame.continued = FALSE
    statements.run_block(vm, body)
    vm.guard = vm.guards.either(vm.guard, frame.continued)


@contextmanager
def _jumps(vm: Machine, otherwise: nodes.Block) -> Iterator[None]:
    frame, before = vm.frame, vm.guard
    outer = frame.broken, frame.continued
    frame.broken = FALSE
    yield
    broken, (frame.broken, frame.continued) = frame.broken, outer
    before = vm.guards.without(before, frame.returned)
    if otherwise:
        vm.guard = vm.guards.without(before, broken)
        statements.run_block(vm, otherwise)
        before = vm.guards.either(vm.guard, broken)
    vm.guard = before


def _generate(
    vm: Machine, node: nodes.Comprehension, first: Value, consume: Callable[[Value], None]
) -> None:
    """Hands each element to a consumer. `first` is the value of the outermost source."""
    frame, outer, guard = vm.frame, vm.frame.scope, vm.guard
    inner = frame.scope = scopes.ComprehensionScope(outer, guard)

    def run(depth: int) -> None:
        if depth == len(node.clauses):
            element = expressions.evaluate(vm, node.element)
            frame.scope = outer
            consume(element)
            frame.scope = inner
            return
        clause = node.clauses[depth]

        def run_pass(item: Value) -> None:
            before = inner.exists_when = vm.guard
            statements.bind(vm, clause.target, item)
            for test in clause.tests:
                if vm.guard:
                    vm.guard = vm.guards.both(vm.guard, branching.holds(vm, test))
            if vm.guard:
                run(depth + 1)
            vm.guard = before

        for_each(vm, expressions.evaluate(vm, clause.source) if depth else first, run_pass, short)

    # A package works out which layers to build or return from such lists of numbers.
    is_plain = vm.package and not any(type(each) is nodes.Call for each in nodes.walk(node.element))
    short = budgets.PASSES if is_plain else budgets.SHORT_RANGE
    run(0)
    frame.scope, vm.guard = outer, guard


def evaluate_lazily(vm: Machine, node: nodes.Expression) -> Value:
    """A generator expression that a loop may read does its work between that loop's passes."""
    if not isinstance(node, nodes.Comprehension) or node.kind != "generator":
        return expressions.evaluate(vm, node)
    home, first = vm.frame, evaluate_lazily(vm, node.clauses[0].source)

    def run(consumer: Callable[[Value], None]) -> None:
        reader, scope = vm.frame, vm.frame.scope

        def hand_over(element: Value) -> None:
            inside, vm.frame, reader.scope = vm.frame, reader, scope
            consumer(element)
            vm.frame = inside

        vm.frame = Frame(home.scope, home.function, home.receiver, reader)
        _generate(vm, node, first, hand_over)
        vm.frame = reader

    return Generator(run)


def comprehend(vm: Machine, node: nodes.Comprehension) -> Value:
    result = vm.new_list([], "set" if node.kind == "set" else "list")
    source = expressions.evaluate(vm, node.clauses[0].source)
    _generate(vm, node, source, partial(containers.append, vm, result))
    if isinstance(source, Items) and source.length and not node.clauses[0].tests:
        result.length = source.length
    if node.kind != "dict":
        return result
    table = vm.new_table({})
    containers.update(vm, table, result)
    table.is_open |= result.is_sampled
    return table
