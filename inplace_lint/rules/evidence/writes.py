"""Sums up a write: who else sees it, what it takes in, and which ops touched its tensor."""

from itertools import chain

from ... import budgets
from ...autograd.backward import reachable
from ...autograd.tensors import Role, Storage, Tensor, Write, WriteKind
from ...evidence import Inflow, Operation, Overwrite
from ...guards import FALSE, TRUE
from ...interpreter.values import Choice, Sort, Unknown, Value, is_constant
from ...models.torch import op_table
from ...models.torch.context import Application, tensor_in
from ...models.torch.tensors import is_gradient_read
from ...moments import CallChain, Moment
from ...syntax import nodes
from . import dtypes
from .trace import Trace, behaviour_of, span, tensors_in


def uses_of(trace: Trace, write: Write) -> list[list[Write]]:
    """The repeats of a write, then those of its layer at each of the layer's other calls."""
    origin = (write.chosen_at or write.moment).node.at
    by_site = {write.moment.node.at: [write]}
    for each in trace.writes_through(origin):
        is_repeat = each is not write and (each.chosen_at or each.moment).node.at is origin
        if is_repeat and not trace.is_overruled_guess(each):
            by_site.setdefault(each.moment.node.at, []).append(each)
    return list(by_site.values())


def summary(trace: Trace, writes: list[Write]) -> Overwrite:
    node, storages = writes[0].moment.node, {each.storage for each in writes}
    here = trace.applications(node.at)
    writing = _writing(here, storages)
    links = {each.moment.node.at for each in _with_later_links(writes)}
    chained = _writing([each for site in links for each in trace.applications(site)], storages)
    targets = [target for _, target in writing]
    is_shared = any(_is_shared(trace, each) for each in writes)
    return Overwrite(
        place=span(node),
        names=frozenset(name for each in writes for name in each.names or ()),
        is_shared=is_shared,
        is_view=any(each.is_on_view for each in writes),
        is_an_option=writes[0].kind is WriteKind.OPTION,
        may_be_saved_unseen=bool(targets)
        and all(each.storage.is_foreign and each.history.needs_grad != FALSE for each in targets),
        is_inside_a_stack=not is_shared
        and any(each.names is not None for each in writes)
        and all(not each.names and _is_made_by_its_call(trace, each) for each in writes),
        is_untracked=any(_is_untracked(each, target) for each, target in writing),
        is_tensor=not any(is_reflected(each) for each in here),
        keeps_dtype=bool(writing)
        and all(
            each.name.endswith("setitem__") or dtypes.is_kept(trace, each, target)
            for each, target in chained
        ),
        inflow=max((_inflow(each, target) for each, target in writing), default=Inflow.UNKNOWN),
        is_leaf=all(each.history.is_computed == FALSE for each in targets),
        must_stay_a_leaf=any(
            each in torch.optimized or is_gradient_read(each)
            for each in targets
            for torch in trace.runs
        ),
        is_parameter=any(each.role is Role.PARAMETER for each in storages),
        is_in_constructor=all(map(_is_in_constructor, writes)),
    )


def _writing(
    applications: list[Application], storages: set[Storage]
) -> list[tuple[Application, Tensor]]:
    return [
        (each, target)
        for each in applications
        for target in tensors_in(each.given.get(0))
        if target.storage in storages and not each.results and not each.name.endswith("getitem__")
    ]


def is_reflected(application: Application) -> bool:
    """Whether it is an operator whose left side was no tensor, and so comes second."""
    name = application.name.removeprefix("Tensor.")
    return name.startswith("__r") and op_table.has_operation(f"Tensor.__{name[3:]}")


def _with_later_links(writes: list[Write]) -> list[Write]:
    """The rest of a chain such as `h.mul_(a).add_(b)`, which is rewritten as one."""
    first = writes[0].moment.node

    def is_link(node: nodes.Node) -> bool:
        while node is not first and isinstance(node, nodes.Call | nodes.Attribute):
            node = node.function if isinstance(node, nodes.Call) else node.owner
        return node is first

    storages = {each.storage for each in writes}
    return [each for storage in storages for each in storage.writes if is_link(each.moment.node)]


def _is_shared(trace: Trace, write: Write) -> bool:
    if write.names is not None:
        return write.is_shared
    # Nothing had saved it, so its holders were not looked for.
    storage, maker = write.storage, trace.maker(write.storage)
    is_older = maker is not None and _since(write.moment.calls, maker.moment) is None
    return is_older or storage.is_foreign or storage.role is not Role.ACTIVATION


def _is_made_by_its_call(trace: Trace, write: Write) -> bool:
    maker = trace.maker(write.storage)
    return maker is not None and any(each is write.moment.node for each in maker.moment.nodes())


def _since(call: CallChain | None, moment: Moment) -> list[nodes.Node] | None:
    """A moment's node and its callers within one call of a function, if it was within that."""
    found, outer = [moment.node], moment.calls
    while outer is not call:
        if outer is None:
            return None
        found.append(outer.call)
        outer = outer.outer
    return found


def _is_in_constructor(write: Write) -> bool:
    return any(node.at.unit.names == ("__init__",) for node in write.moment.nodes())


def _is_untracked(application: Application, target: Tensor) -> bool:
    return application.grad_enabled != TRUE and target.history.needs_grad != FALSE


def _inflow(application: Application, target: Tensor) -> Inflow:
    given = application.given
    if application.name.endswith("setitem__"):
        return _inflow_from(given.get(2), target)
    facts, values = behaviour_of(application), given.values()
    taken = [values[slot] for slot in facts.gradients_to if slot] if facts else values[1:]
    return max((_inflow_from(each, target) for each in taken), default=Inflow.NONE)


def _inflow_from(value: Value, target: Tensor) -> Inflow:
    if isinstance(value, Choice):
        return max(_inflow_from(option, target) for _, option in value.options)
    tensor = tensor_in(value)
    if tensor is None:
        is_plain = isinstance(value, Unknown) and value.sort is not Sort.ANY
        return Inflow.NONE if is_plain or is_constant(value) else Inflow.UNKNOWN
    if tensor.storage is target.storage:  # `w[0] += 1` stores the view that it has written
        return Inflow.NONE
    if tensor.history.needs_grad == FALSE:
        return Inflow.UNKNOWN if isinstance(value, Unknown) else Inflow.NONE
    ends = [node for node in reachable(tensor.history.nodes[-1:]) if not node.edges]
    return Inflow.OWN if all(node.leaf is target.history for node in ends) else Inflow.OTHER


def operations(trace: Trace, writes: list[Write]) -> tuple[Operation, ...]:
    """What ran on the written tensors during the calls of the function that wrote them."""
    found: dict[tuple[object, ...], tuple[Application, list[nodes.Node]]] = {}
    for write in {(each.storage, id(each.moment.calls)): each for each in writes}.values():
        own, *inputs = map(trace.applications, _with_inputs(trace, write.storage))
        if len(own) > budgets.PROOF_OPERATIONS:
            return ()
        # What is known of fewer ops proves less.
        for each in chain(own, *(each for each in inputs if len(each) <= budgets.PROOF_OPERATIONS)):
            path = _since(write.moment.calls, each.moment)
            if path and len(path) <= budgets.PROOF_DEPTH:
                key = (each.name, bool(each.results), *(node.at for node in path))
                found.setdefault(key, (each, path))
    return tuple(
        Operation(each.name, tuple(map(span, path)), _is_new(each)) for each, path in found.values()
    )


def _with_inputs(trace: Trace, storage: Storage) -> list[Storage]:
    """In another mode its maker may pass its input on, as dropout does."""
    maker = trace.maker(storage)
    return [storage, *(each.storage for each in tensors_in(maker.given.get(0) if maker else None))]


def _is_new(application: Application) -> bool:
    results = application.results
    return bool(results) and not any(each.storage.is_foreign for each in results)
