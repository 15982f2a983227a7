"""Calls of code that we cannot see.

An opaque module passes gradients and saves its own parameters. Whether some unknown callee is one
stays doubtful until the program shows it: by a conventional name, by using it as a module, or by
backpropagating a result that could get its gradient from nowhere else.
"""

from ...autograd.tensors import Node, Role, Storage, Tensor
from ...guards import FALSE, TRUE, Guard
from ...index.reading import facts
from ...interpreter import references
from ...interpreter.seeking import Sought
from ...interpreter.values import (
    Arguments,
    Class,
    Function,
    Instance,
    Items,
    Sort,
    Table,
    Unknown,
    Value,
    is_constant,
)
from ...syntax import nodes
from ..torch import lineage
from ..torch.context import Provenance, Torch, opaque, with_owners
from . import naming

_DATA_PIPELINES = ("torch.utils.data.", "torchvision.transforms.", "torchvision.datasets.")


def may_be_one(value: Unknown) -> bool:
    """For an attribute of a module."""
    if value.sort is not Sort.ANY or value.path:
        return False
    learnt = value.model
    return naming.is_network(value.name) or bool(learnt and (learnt.is_module or learnt.maker))


def trains(torch: Torch, module: Unknown) -> Guard:
    learnt = opaque(module)
    if learnt.trains is None:
        name = f"`{module.name}`" if module.name else "an unseen object"
        learnt.trains = torch.guards.doubtful(f"whether {name} has trainable weights")
    return learnt.trains


def guessed_network(torch: Torch, node: Node) -> Unknown | None:
    """The callee of an op that saves its weights, if only its name or its use says it has any."""
    saved = {each.storage for each in node.saves}
    for weights, callee in torch.opaque_owners.items():
        if weights.storage in saved and not _is_undefined_layer(torch, callee):
            return None if _is_optimized(torch, callee) else callee
    return None


def _is_optimized(torch: Torch, part: Value) -> bool:
    return any(e.model and e.model.parameters in torch.optimized for e in with_owners(part))


def parameters(torch: Torch, module: Unknown) -> Tensor:
    learnt = opaque(module)
    if learnt.parameters is None:
        storage = Storage(role=Role.PARAMETER, name="weights", is_foreign=True)
        is_frozen = any(_is_frozen(torch, each) for each in with_owners(module))
        learnt.parameters = torch.leaf(storage, FALSE if is_frozen else trains(torch, module))
        torch.opaque_owners[learnt.parameters] = module
    return learnt.parameters


def _is_frozen(torch: Torch, module: Unknown) -> bool:
    weights = module.model and module.model.parameters
    return bool(weights) and not torch.guards.are_compatible(
        weights.history.needs_grad, torch.vm.guard
    )


def is_evaluated(module: Unknown) -> bool:
    return any(each.model and each.model.is_evaluated for each in with_owners(module))


def called_parts(module: Unknown) -> list[Unknown]:
    """Its submodules and methods that have been run, each of which has parameters of its own."""
    parts = [module]
    for part in parts:
        inner = [each for each in references.parts_of(part) if isinstance(each, Unknown)]
        parts += dict.fromkeys(each for each in inner if each.parent is part)
    return [each for each in parts[1:] if each.model and each.model.parameters]


def state(torch: Torch, module: Unknown, role: Role) -> list[Tensor]:
    if role is Role.BUFFER:
        return []
    parts = [module, *called_parts(module)]
    torch.vm.spend(len(parts))
    return [parameters(torch, each) for each in parts]


def call(torch: Torch, callee: Value, given: Arguments) -> Value:
    result = Unknown()
    if not isinstance(callee, Unknown):
        callee = Unknown(nodes.callee_name(torch.vm.node), parent=callee)
    owner, values = callee.parent, given.values()
    if callee.sort is Sort.ARRAY or callee.path.startswith("numpy.") or _is_array(owner):
        result.sort, result.notes = Sort.ARRAY, lineage.of_numbers([owner, *values]).cuts
        return result
    if callee.sort is not Sort.ANY:
        result.sort = Sort.PLAIN
        return result
    has_receiver = callee.is_attribute and torch.is_tensor_like(owner)
    if naming.is_query(callee.name) and all(map(is_constant, values)) and not has_receiver:
        result = callee.derived.setdefault(("call", *values), result)
    if callee.model:
        callee.model.provenance = None  # what is called is not a tensor
    _forget_state(torch, [*values, owner] if naming.resets_state(callee.name) else values)
    if callee.path:
        opaque(result).maker, result.is_given = callee.path, True
    if torch.vm.sought and torch.graph.is_recording:
        _note_hand_over(torch.vm.sought, callee.path, values)
    if torch.graph.is_recording:
        opaque(result).provenance = _provenance(
            torch, callee, [*values, owner] if has_receiver else values
        )
    return result


def _note_hand_over(sought: Sought, callee: str, values: list[Value]) -> None:
    """A data pipeline runs what it is given on data. Other code but torch's may train it."""
    if callee.startswith(_DATA_PIPELINES):
        sought.is_inferred = sought.is_inferred or any(map(sought.is_in, values))
    elif not callee.startswith("torch."):
        sought.is_handed_over = sought.is_handed_over or any(map(sought.is_in, values))


def _is_array(value: Value) -> bool:
    return isinstance(value, Unknown) and value.sort is Sort.ARRAY


def _provenance(torch: Torch, callee: Unknown, values: list[Value]) -> Provenance | None:
    graph, guards, learnt = torch.graph, torch.guards, opaque(callee)
    inputs = [each for value in values for each in torch.operands(value)]
    name = nodes.callee_name(torch.vm.node) or callee.name
    graph.note_unseen_use([tensor for _, tensor in inputs], f"`{name}`")
    is_layer = torch.is_module(callee.parent) and not callee.is_attribute
    is_layer = is_layer or (torch.module_depth > 0 and not callee.path and not callee.is_attribute)
    # Code that was not followed is what its body says, whatever it is called.
    clue = "" if isinstance(callee.parent, Function | Class) and not callee.is_attribute else name
    is_module = learnt.is_module or (naming.is_network(clue) and not callee.path)
    is_loss = naming.is_loss(clue) and not _may_hold_adversary(torch, clue)
    is_loss &= learnt.trains != TRUE  # a trainer's model, called by its `compute_loss`
    is_undefined = _is_undefined_layer(torch, callee)
    is_layer |= is_undefined
    if is_undefined and not naming.is_weightless(name):
        learnt.trains = learnt.trains or _undefined_layers_train(torch)
    # Imported functions, and methods of results, have no parameters.
    is_method_of_result = callee.is_attribute and torch.is_tensor_like(callee.parent)
    may_train = bool(inputs) and not (is_loss or callee.path or is_method_of_result)
    if (sought := torch.vm.sought) and sought.forward:
        # What a caller feeds a model is data, unless something suggests a module in between.
        may_train = may_train and (is_module or is_layer or may_be_one(callee))
    is_sure = is_module or is_loss or is_layer
    passes = TRUE if is_sure else guards.doubtful(f"whether `{name}` passes gradients")
    weights = [(TRUE, parameters(torch, callee))] if may_train else []
    if weights and passes != TRUE:
        passes = guards.either(passes, trains(torch, callee))
    node, recorded = graph.node(
        f"`{name}`", [(guards.both(g, passes), t) for g, t in inputs] + weights
    )
    if node is None:
        return None
    learnt.is_module |= is_module or is_layer
    if weights:
        if not torch.module_depth:
            torch.networks.setdefault(callee, clue)
        kept = guards.both(recorded, TRUE if is_module else trains(torch, callee))
        # Under autocast most layers save casts of their weights.
        weights = [(guards.either(guards.negate(torch.autocast), graph.maybe), weights[0][1])]
        graph.save(node, weights, kept, "weights")
        if is_undefined and naming.saves_its_input(name):
            graph.save(node, torch.operands(values[0]), guards.both(kept, weights[0][0]), "input")
    holds = recorded if is_loss else node.holds_tensors
    return Provenance(node.moment, node.operation, recorded, node.edges, node.saves, holds)


def _is_undefined_layer(torch: Torch, callee: Unknown) -> bool:
    """Whether it is an attribute of a module that nothing sets, as when `__init__` is left out."""
    owner = callee.parent
    if not (callee.is_attribute and isinstance(owner, Instance) and torch.is_module(owner)):
        return False
    if owner.cls.is_open or any(name.startswith("<") for name in owner.attributes):
        return False  # an unseen base may set it, or a `setattr` with a name that is not known
    written = [each.at.unit for each in (owner.cls, *owner.cls.ancestors) if each.at]
    is_here = bool(written) and written[0].path == torch.vm.script.path
    return is_here and not any(callee.name in facts(each).assigned for each in written)


def _undefined_layers_train(torch: Torch) -> Guard:
    """One premise for them all, which keeps a condition short."""
    layers = torch.vm.externals.setdefault("<undefined layers>", Unknown())
    assert isinstance(layers, Unknown)
    shared = opaque(layers)
    shared.trains = shared.trains or torch.guards.premise("its undefined layers have weights")
    return shared.trains


def _may_hold_adversary(torch: Torch, loss: str) -> bool:
    """A discriminator's loss, where none has been run, may run it and detach the fakes itself."""
    networks = [name for name in torch.networks.values() if not naming.is_loss(name)]
    return naming.is_adversarial(loss) and not any(map(naming.is_adversarial, networks))


def _forget_state(torch: Torch, values: list[Value]) -> None:
    """Unseen code that is handed a model may reset or detach the state kept on it."""
    pending = [value for value in values if type(value) is Instance]
    if not pending:
        return
    seen = {id(value) for value in pending}

    def visit_objects_in(value: Value) -> bool:
        parts = references.parts_of(value) if type(value) in (Items, Table) else [value]
        inner = [each for each in parts if type(each) is Instance and id(each) not in seen]
        seen.update(map(id, inner))
        pending.extend(inner)
        return bool(inner)

    for instance in pending:
        for value in instance.internals.values():
            visit_objects_in(value)
        for name, value in list(instance.attributes.items()):
            if is_constant(value) or visit_objects_in(value):
                continue
            if instance.cls.at and _holds_results(torch, value):
                instance.attributes[name] = torch.vm.updated(
                    value, Unknown(name), instance.exists_when
                )
    if torch.graph.is_recording:  # or else it is inference, which trains nothing
        torch.training.handed_over.update(pending)
    torch.vm.effort.steps += len(pending) // 4


def _holds_results(torch: Torch, value: Value) -> bool:
    if isinstance(value, Unknown):
        return torch.is_in_graph(value)
    return any(tensor.history.is_computed != FALSE for _, tensor in torch.operands(value))
