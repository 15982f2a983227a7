"""Finds the expressions through which ops saved the tensor that a write spoils."""

from ... import budgets
from ...autograd.tensors import Node, Save, Storage, Write
from ...evidence import Calls
from ...interpreter.values import Items, Value, options_of
from ...models.torch import op_table
from ...models.torch.context import Application, tensor_in
from ...places import Place
from ...syntax import nodes
from .trace import Trace, behaviour_of, calls_of, span, tensors_in
from .writes import is_reflected

Operand = tuple[nodes.Expression, Value]


def spoilt_by(trace: Trace, writes: list[Write]) -> list[tuple[Node, Save]]:
    last = {write.storage: write for write in sorted(writes, key=lambda write: write.moment.time)}
    earlier = [
        (node, save)
        for storage, write in last.items()
        if trace.saving_sites(storage) <= budgets.CLONED_SAVES
        for node, save in trace.saves(storage)
        if _is_before(save, write)
    ]
    return [*earlier, *(each for write in writes for each in trace.first_spoilt_by(write))]


def savers(spoilt: list[tuple[Node, Save]]) -> tuple[Calls, ...]:
    return tuple(dict.fromkeys(calls_of(node.moment) for node, _ in spoilt))


def to_clone(trace: Trace, spoilt: list[tuple[Node, Save]]) -> tuple[Place, ...]:
    """Those to clone so that no save is spoilt, or none if there is no such choice."""
    by_site: dict[tuple[nodes.Site, bool], tuple[nodes.Node, set[Storage]]] = {}
    for node, save in spoilt:
        key = node.moment.node.at, save.part == "output"
        by_site.setdefault(key, (node.moment.node, set()))[1].add(save.storage)
    found: dict[nodes.Site, nodes.Node] = {}
    for (site, is_result), (code, storages) in by_site.items():
        applications = trace.applications(site)
        # A layer that works in place would write the copy.
        if any(map(_is_layer, applications)) and any(
            each.storage in storages for each in trace.writes_through(site)
        ):
            return ()
        named = _result(code, applications) if is_result else _inputs(code, applications, storages)
        if not named:
            return ()
        found.update((each.at, each) for each in named)
    return tuple(sorted(map(span, found.values())))


def _is_before(save: Save, write: Write) -> bool:
    writes = save.storage.writes
    return save.version < len(writes) and writes[save.version].moment.time <= write.moment.time


def _is_layer(application: Application) -> bool:
    return op_table.layer(application.name) is not None


def _result(node: nodes.Node, applications: list[Application]) -> list[nodes.Node]:
    is_one_tensor = all(len(each.results) == 1 or _is_passing_on(each) for each in applications)
    is_expression = isinstance(node, nodes.Call | nodes.Binary)
    return [node] if applications and is_one_tensor and is_expression else []


def _is_passing_on(application: Application) -> bool:
    """As `Flatten` does, in a stack of layers."""
    return _is_layer(application) and not application.results


def _inputs(
    node: nodes.Node, applications: list[Application], storages: set[Storage]
) -> list[nodes.Node]:
    operands: list[Operand] = []
    for application in applications:
        written = _unsaved_slots(application)
        if any(_holds(each, storages) for each in _statistics(application)):
            return []
        for slot, (expression, value) in enumerate(_paired(node, application)):
            if expression and slot not in written:
                operands += _unpacked(expression, value)
            elif slot not in written and _holds(value, storages):  # such as a layer's own weight
                return []
    saved = {each.at: each for each, value in operands if _holds(value, storages)}
    are_tensors = all(
        tensor_in(option)
        for each, value in operands
        if each.at in saved
        for _, option in options_of(value)
    )
    return list(saved.values()) if are_tensors else []


def _statistics(application: Application) -> list[Value]:
    """A norm updates these without raising their version, and would update the copy."""
    facts, values = behaviour_of(application), application.given.values()
    slots = facts.slots.items() if facts else ()
    return [values[slot] for name, slot in slots if name.startswith("running_")]


def _unsaved_slots(application: Application) -> tuple[int, ...]:
    """An op that makes no new tensor passes its first on, and a copy of that would be written."""
    if application.name.endswith("setitem__"):
        return 0, 2
    return () if application.results and not application.name.endswith("getitem__") else (0,)


def _holds(value: Value, storages: set[Storage]) -> bool:
    return any(each.storage in storages for each in tensors_in(value))


def _paired(
    node: nodes.Node, application: Application
) -> list[tuple[nodes.Expression | None, Value]]:
    """An op's arguments, each with the expression that gave it if there is one."""
    given, positional = application.given, _positional(node, application)
    if len(positional) != len(given.positional):
        positional = [None] * len(given.positional)
    arguments = node.arguments if isinstance(node, nodes.Call) else ()
    named = {each.keyword: each.value for each in arguments if each.keyword}
    return list(zip([*positional, *map(named.get, given.keywords)], given.values(), strict=True))


def _positional(node: nodes.Node, application: Application) -> list[nodes.Expression | None]:
    if isinstance(node, nodes.Call) and not any(each.star for each in node.arguments):
        found: list[nodes.Expression | None] = [
            each.value for each in node.arguments if not each.keyword
        ]
        is_method = application.name.startswith("Tensor.") and len(found) < len(
            application.given.positional
        )
        if is_method and isinstance(node.function, nodes.Attribute):
            found.insert(0, node.function.owner)
        return found
    if isinstance(node, nodes.Binary):
        return [node.right, node.left] if is_reflected(application) else [node.left, node.right]
    if isinstance(node, nodes.Subscript):
        return [node.owner, node.key]
    if isinstance(node, nodes.Assign) and len(node.targets) == 1:
        return _indexed(node.targets[0], application)
    if isinstance(node, nodes.AugmentedAssign):
        if application.name.endswith("item__"):
            return _indexed(node.target, application)
        return [node.value, None] if is_reflected(application) else [None, node.value]
    return []


def _indexed(target: nodes.Expression, application: Application) -> list[nodes.Expression | None]:
    key = target.key if isinstance(target, nodes.Subscript) else None
    return [None, key, None][: len(application.given.positional)]


def _unpacked(expression: nodes.Expression, value: Value) -> list[Operand]:
    """The members of `(h, c)`."""
    if (
        isinstance(expression, nodes.Display)
        and isinstance(value, Items)
        and len(expression.items) == len(value.items)
        and not any(isinstance(each, nodes.Starred) for each in expression.items)
    ):
        pairs = zip(expression.items, value.items, strict=True)
        return [each for pair in pairs for each in _unpacked(*pair)]
    return [(expression, value)]
