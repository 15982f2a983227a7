"""`torch.utils.checkpoint`. Backward runs the function again, from inputs that are checked.

So a later write cannot spoil a tensor that the function made, and a weight that changes meanwhile
is used with its new values, unnoticed.
"""

from functools import partial

from ...autograd.cuts import Cut, CutKind
from ...autograd.graph import Operands
from ...autograd.tensors import History, Node, Role, Save, Tensor
from ...guards import FALSE, TRUE
from ...interpreter import attributes, calls, containers
from ...interpreter.values import Arguments, Choice, Instance, Items, Unknown, Value
from . import gradients, modes, modules
from .context import Torch
from .registry import class_model, function

_LABEL = "checkpoint"
_OPTIONS = "use_reentrant preserve_rng_state context_fn determinism_check debug early_stop".split()


@function("torch.utils.checkpoint.checkpoint")
def _checkpoint(torch: Torch, given: Arguments) -> Value:
    vm, callee = torch.vm, given.get(0, "function")
    keywords = {key: v for key, v in given.keywords.items() if key not in ("function", *_OPTIONS)}
    arguments = Arguments(given.positional[1:], keywords, given.is_open)
    if not torch.graph.is_recording:
        return calls.call(vm, callee, arguments)

    def run(use_reentrant: Value) -> Value:
        if use_reentrant is None or use_reentrant is True:
            return _with_reentry(torch, callee, arguments)
        # Where the mode is unknown, this one stands for both: it refuses fewer programs.
        return _without_reentry(
            torch, callee, arguments, given.get(None, "early_stop") is not False
        )

    return vm.each(given.get(None, "use_reentrant", Unknown() if given.is_open else None), run)


def _inputs(torch: Torch, given: Arguments) -> Operands:
    """Tensors in a list, or given by keyword, are neither saved nor checked."""
    plain = [each for each in given.positional if isinstance(each, Tensor | Unknown | Choice)]
    return [each for value in plain for each in torch.operands(value, depth=0)]


def _recorded(
    torch: Torch, callee: Value, given: Arguments
) -> tuple[Value, list[tuple[int, Save]]]:
    """Runs the function. Gives its result, and what it saved when."""
    graph, outer, saves = torch.graph, torch.graph.recomputed, list[tuple[int, Save]]()
    graph.recomputed = saves
    result = calls.call(torch.vm, callee, given)
    graph.recomputed = outer
    handed_in = {each.storage for _, each in torch.operands(torch.vm.new_list(given.values()))}
    unchecked = handed_in - {each.storage for _, each in _inputs(torch, given)}
    for _, save in saves:
        if save.storage.role is Role.PARAMETER or save.storage in unchecked:
            save.is_unchecked = True
        elif save.until is None:
            save.until = len(save.storage.writes)
    return result, saves


def _without_reentry(torch: Torch, callee: Value, given: Arguments, stops_early: bool) -> Value:
    """The inputs are saved first. What the function saves goes through hooks, unchecked."""
    graph, inputs = torch.graph, _inputs(torch, given)
    entry = graph.node(_LABEL, inputs)[0] or Node(torch.vm.now(), _LABEL, [], [])
    graph.save(entry, inputs, graph.grad_enabled, "input")
    result, saves = _recorded(torch, callee, given)
    checked = {save.storage for save in entry.saves}
    for _, save in saves:
        save.is_unchecked = True
        if save.storage in checked:
            save.until = save.version
        elif save.until is not None and stops_early:  # at its last save
            writes = save.storage.writes[: save.until]
            save.until = sum(each.moment.time <= saves[-1][0] for each in writes)
    for _, output in torch.operands(result):
        if any(each.moment.time > entry.moment.time for each in output.history.nodes[-1:]):
            node, recorded = graph.node(_LABEL, [(TRUE, output)])
            if node:
                node.edges.append((recorded, entry))
                output.history.nodes.append(node)
    return result


def _with_reentry(torch: Torch, callee: Value, given: Arguments) -> Value:
    """It is a Function, whose backward runs the function on leaves that stand for its inputs."""
    vm, graph, guards, inputs = torch.vm, torch.graph, torch.guards, _inputs(torch, given)
    is_recorded = graph.needs_grad(inputs)
    if any(each.storage.is_foreign and not each.history.needs_grad for _, each in inputs):
        is_recorded = guards.either(is_recorded, guards.doubtful("whether an input needs grad"))

    def as_leaf(value: Value) -> Value:
        tensor = torch.known_tensor(value)
        if tensor is None or not tensor.history.needs_grad:
            return value
        leaf = tensor.detached()
        leaf.history = History([], tensor.history.needs_grad)
        edges = [(TRUE, tensor.history.nodes[-1])]
        leaf.history.nodes.append(Node(vm.now(), "", edges, [], leaf=leaf.history))
        return leaf

    def attach(value: Value) -> Value:
        if isinstance(value, Items) and value.kind == "tuple":
            return vm.new_list([vm.each(each, attach) for each in value.items], "tuple", value)
        tensor = torch.known_tensor(value)
        node, recorded = graph.node(_LABEL, [(TRUE, tensor)]) if tensor else (None, FALSE)
        if not (tensor and node):
            return value
        graph.save(node, inputs, recorded, "input")
        return gradients.function_output(torch, tensor, (node, recorded), inputs, _LABEL)

    leaves = Arguments([vm.each(each, as_leaf) for each in given.positional], given.keywords)
    cut = None
    if not is_recorded and all(each.lineage.is_seen for _, each in inputs):
        weights = modules.state(torch, callee, Role.PARAMETER) if torch.is_module(callee) else []
        behind = tuple(node for *_, each in weights for node in torch.as_tensor(each).history.nodes)
        cut = Cut(CutKind.CHECKPOINT, vm.now(), vm.guard, behind)
    undo = modes.switch_grad(torch, guards.both(graph.grad_enabled, is_recorded), cut)
    result = vm.each(_recorded(torch, callee, leaves)[0], attach)
    undo()
    return result


_WRAPPERS = "torch.distributed.algorithms._checkpoint.checkpoint_wrapper"
_WRAPPER = class_model(f"{_WRAPPERS}.CheckpointWrapper", base="torch.nn.Module")
_WRAPPED = "_checkpoint_wrapped_module"


@function(f"{_WRAPPERS}.checkpoint_wrapper")
def _wrap(torch: Torch, given: Arguments) -> Value:
    mode = given.get(1, "checkpoint_impl")
    is_reentrant = isinstance(mode, Unknown) and mode.name == "REENTRANT"
    parts = {_WRAPPED: given.get(0, "module"), "use_reentrant": is_reentrant}
    return Instance(torch.modelled(_WRAPPER.name), torch.vm.guard, parts)


@_WRAPPER.method("forward")
def _call_wrapped(torch: Torch, given: Arguments) -> Value:
    parts, arguments = modules.receiver(given).attributes, given.rest()
    keywords = arguments.keywords | {"use_reentrant": parts.get("use_reentrant")}
    return _checkpoint(torch, Arguments([parts.get(_WRAPPED), *arguments.positional], keywords))


@_WRAPPER.method("__getattr__")
def _of_wrapped(torch: Torch, given: Arguments) -> Value:
    wrapped = modules.receiver(given).attributes.get(_WRAPPED)
    return attributes.get(torch.vm, wrapped, str(given.get(1)))


@function("torch.utils.checkpoint.checkpoint_sequential")
def _checkpoint_layers(torch: Torch, given: Arguments) -> Value:
    """Every segment but the last."""
    vm, value, segments = torch.vm, given.get(2, "input"), given.get(1, "segments")
    layers = containers.members(vm, given.get(0, "functions"))
    stack = partial(calls.call_with, vm, torch.modelled("torch.nn.Sequential"))
    if type(segments) is not int or layers.is_sampled or not 0 < segments <= len(layers.items):
        manager = modes.saving_unseen(torch, given)
        return modes.call_within(torch, manager, stack(*layers.items), Arguments([value]))
    size, mode = len(layers.items) // segments, {"use_reentrant": given.get(3, "use_reentrant")}
    for start in range(0, size * (segments - 1), size):
        segment = stack(*layers.items[start : start + size])
        value = _checkpoint(torch, Arguments([segment, value], mode))
    return calls.call_with(vm, stack(*layers.items[size * (segments - 1) :]), value)
