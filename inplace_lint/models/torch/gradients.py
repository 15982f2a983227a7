"""Backward passes and custom autograd Functions."""

from ...autograd.cuts import CutKind
from ...autograd.data_types import DataType
from ...autograd.graph import Operands
from ...autograd.tensors import Node, Restriction, Storage, Tensor, WriteKind, new_tensor
from ...guards import FALSE, TRUE, Guard
from ...interpreter import calls, classes, conditions, containers
from ...interpreter.values import MISSING, Arguments, Class, Instance, Items, Unknown, Value
from . import lineage, modes
from .context import Provenance, Torch, opaque
from .registry import class_model, function, nothing, tensor_method


def _backpropagate(
    torch: Torch, roots: Value, given: Arguments, options_at: int, inputs: Value, accumulates: bool
) -> Guard:
    """Gives the guard under which the pass builds a graph of its own."""
    vm = torch.vm
    creates = conditions.truth(vm, given.get(options_at + 1, "create_graph"))
    retain = given.get(options_at, "retain_graph")
    if given.is_open or isinstance(retain, Unknown):
        retains = torch.guards.doubtful()
    else:
        retains = vm.any_option(retain, lambda v: creates if v is None else conditions.truth(vm, v))
    targets = None if inputs is None else torch.operands(inputs)
    outputs = torch.operands(roots)
    backward = torch.graph.backward(outputs, retains, targets, accumulates)
    lineage.check_backward(torch, backward, outputs, targets or [])
    return creates


@tensor_method("backward")
def backward(torch: Torch, given: Arguments) -> None:
    _backpropagate(torch, given.get(0), given, 2, given.get(4, "inputs"), True)


def loss_argument(given: Arguments) -> Value:
    return given.get(1, "loss", given.get(None, "tensor"))


def backward_of_argument(torch: Torch, given: Arguments) -> None:
    """A framework's `backward(loss, ...)`."""
    backward(torch, given.rest(2).after(loss_argument(given)))


@function("torch.autograd.backward")
def _backward_of_many(torch: Torch, given: Arguments) -> None:
    _backpropagate(torch, given.get(0, "tensors"), given, 2, given.get(5, "inputs"), True)


@function("torch.autograd.grad")
def _grad(torch: Torch, given: Arguments) -> Value:
    outputs, inputs = given.get(0, "outputs"), given.get(1, "inputs", Unknown())
    creates = _backpropagate(torch, outputs, given, 3, inputs, False)
    # A gradient's own graph goes back into the original one only where its formula is not linear.
    reuses = torch.guards.both(creates, torch.guards.doubtful())

    def gradient() -> Tensor:
        if not creates:
            plain = new_tensor(DataType(is_float=True))
            plain.history.lineage = torch.graph.cut(CutKind.NOT_RECORDED, torch.operands(outputs))
            return plain
        own_graph = (creates, torch.leaf(Storage(), TRUE))
        return torch.computed("grad", [*torch.operands(outputs, reuses), own_graph])

    wanted = inputs if isinstance(inputs, Items) else containers.members(torch.vm, Unknown())
    count = 1 if type(inputs) is Tensor else len(wanted.items)
    gradients: list[Value] = [gradient() for _ in range(count)]
    return torch.vm.new_list(gradients, "tuple", like=None if type(inputs) is Tensor else wanted)


_FUNCTION = class_model(
    "torch.autograd.Function",
    "torch.autograd.function.Function",
    "torch.autograd.function.InplaceFunction",
)
_CONTEXT = class_model("<context>", is_open=True)
_CONTEXT.method("set_materialize_grads")(nothing)
for _note in ("save_for_backward", "mark_dirty", "mark_non_differentiable"):

    @_CONTEXT.method(_note)
    def _remember(torch: Torch, given: Arguments, note: str = _note) -> None:
        context = given.get(0)
        assert isinstance(context, Instance)
        context.model[note] = context.model.get(note, []) + torch.operands(
            torch.vm.new_list(given.positional[1:]), torch.vm.guard
        )


@_FUNCTION.class_method("apply")
def _apply(torch: Torch, given: Arguments) -> Value:
    vm, graph, cls = torch.vm, torch.graph, given.get(0)
    assert isinstance(cls, Class)
    arguments = given.rest()
    inputs = [
        each for v in arguments.values() if not isinstance(v, Items) for each in torch.operands(v)
    ]
    node, recorded = graph.node(cls.name, inputs)
    notes: dict[str, Operands] = {}
    context = Instance(torch.modelled("<context>"), vm.guard, model=notes)
    forward, setup = classes.find(vm, cls, "forward"), classes.find(vm, cls, "setup_context")
    if forward is MISSING:
        return Unknown()
    manager = modes.without_grad(torch)
    result = modes.call_within(
        torch, manager, forward, arguments.after(context) if setup is MISSING else arguments
    )
    if setup is not MISSING:
        calls.call_with(vm, setup, context, vm.new_tuple(*arguments.positional), result)
    if node is None:
        return result
    dirty = [tensor for _, tensor in notes.get("mark_dirty", [])]
    frozen = [tensor for _, tensor in notes.get("mark_non_differentiable", [])]

    def attach(value: Value) -> Value:
        if isinstance(value, Items) and value.kind == "tuple":
            return vm.new_tuple(*[vm.each(each, attach) for each in value.items])
        if isinstance(value, Unknown) and not torch.is_tensor_like(value):
            if value.model is None or value.model.tensor is None:
                opaque(value).provenance = Provenance(
                    node.moment, cls.name, recorded, [(TRUE, node)]
                )
            return value
        if not torch.is_tensor_like(value) or (source := torch.as_tensor(value)) in frozen:
            return value
        output = function_output(torch, source, (node, recorded), inputs, f"{cls.name}.apply")
        if source in dirty:
            source.history = output.history
        return value if source in dirty else output

    for tensor in dirty:
        if not tensor.storage.writes or tensor.storage.writes[-1].moment.time < node.moment.time:
            graph.update(tensor, WriteKind.CALL, f"{cls.name}.apply", vm.now())
    graph.save(
        node,
        notes.get("save_for_backward", []),
        recorded if "save_for_backward" in notes else FALSE,
        "tensor",
    )
    return vm.each(result, attach)


def function_output(
    torch: Torch, source: Tensor, node: tuple[Node, Guard], inputs: Operands, label: str
) -> Tensor:
    """What a Function's caller gets for a tensor that it returns. A view may not be written."""
    output = torch.result(node)
    output.like(source).storage = source.storage
    is_input = any(tensor.storage is source.storage for _, tensor in inputs)
    if is_view := TRUE if is_input or source.is_view else source.storage.has_base:
        version = len(source.storage.writes)
        output.restriction = Restriction(label, node[0].moment, version, is_view)
    return output
