"""Starts an entry point, making up the arguments that no visible caller gives."""

from functools import reduce
from typing import TypeGuard

from ..autograd.graph import Operands
from ..guards import FALSE, TRUE, Guard
from ..interpreter import attributes, calls, classes, conditions, lookups, loops, scopes
from ..interpreter.machine import Frame, Machine
from ..interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Function,
    Instance,
    Sort,
    Unknown,
    Value,
)
from ..models.frameworks import catalogue
from ..models.torch.context import Provenance, Torch, opaque
from ..models.unseen import naming
from ..syntax import nodes
from . import nesting
from .aging import age
from .discovery import Entry, Start


def start(torch: Torch, entry: Entry) -> bool:
    """Gives whether it turned out to be an entry point."""
    vm = torch.vm
    scope = scopes.module_scope(vm, vm.script)
    vm.frame = Frame(scope)
    if entry.unit is None:
        lookups.run_script(vm, scope)
        return True
    along = nesting.nodes_along(entry)
    if len(entry.path) - entry.is_method > 1 or (entry.is_nested and not entry.owner):
        defined = nesting.define(vm, along[:-1] if entry.is_method else along)
    else:
        defined = lookups.module_member(vm, scope, entry.path[0].name)
    definition = along[-1][0]
    vm.node = along[0][0] if entry.owner is None else entry.owner.statements[0]
    if isinstance(definition, nodes.Class):
        return isinstance(defined, Class) and _train_module(torch, defined)
    instance, callee, skipped = None, defined, 0
    if entry.is_method:
        if not _has_plain_methods(defined, torch):
            return False
        member = classes.find(vm, defined, definition.name)
        kind = member.kind if isinstance(member, Descriptor) else "method"
        if kind not in ("method", "staticmethod", "classmethod"):
            return False
        instance = _construct(torch, defined) if kind == "method" else None
        callee = attributes.get(vm, instance or defined, definition.name)
        skipped = int(kind != "staticmethod")
    vm.node = definition
    if entry.start is Start.FORWARD:
        is_model = definition.name == "forward" or naming.is_loss(definition.name)
        _train(torch, callee, _arguments(torch, definition, skipped, True), is_model)
    else:
        _repeat_step(torch, callee, definition, skipped)
        graph = torch.graph
        if instance and not graph.backwards and entry.path[-1].tests_self:
            age(instance)
            _repeat_step(torch, callee, definition, skipped)
        if graph.backwards and not graph.step_times and not any(b.nodes for b in graph.backwards):
            # Its backward would fail unless an argument needed grad.
            calls.call(vm, callee, _arguments(torch, definition, skipped, True))
    return True


def _has_plain_methods(cls: Value, torch: Torch) -> TypeGuard[Class]:
    """Those of an autograd function run with grad off."""
    return isinstance(cls, Class) and not cls.inherits(torch.modelled("torch.autograd.Function"))


def _repeat_step(torch: Torch, callee: Value, definition: nodes.Function, skipped: int) -> None:
    """A method that does one whole training step is called again, as its caller would."""
    vm, graph = torch.vm, torch.graph
    takes_self = skipped or [each.name for each in definition.positional[:1]] == ["self"]
    receiver = Unknown("self")
    with loops.looping(vm, is_sampled=False, repeats=True) as begin_pass:
        for _ in loops.and_again(vm, range(2)):
            begin_pass()
            arguments = _arguments(torch, definition, skipped, False)
            if takes_self and not skipped:
                arguments.positional[0] = receiver
            calls.call(vm, callee, arguments)
            is_step = all(each.moment.iteration is vm.iteration for each in graph.backwards)
            if not (takes_self and is_step and graph.step_times):
                break


def _train_module(torch: Torch, cls: Class) -> bool:
    vm = torch.vm
    if loop := catalogue.loop_for(torch, cls):
        loop.train(torch, _construct(torch, cls))
        return True
    if not cls.inherits(torch.module_class):
        return False
    module = _construct(torch, cls)
    name = "__call__" if "__call__" in {*cls.pending, *cls.namespace} else "forward"
    definition = _definition(cls, name, vm)
    arguments = (
        _arguments(torch, definition, 1, True)
        if definition
        else Arguments([_input(torch, Unknown())])
    )
    _train(torch, module, arguments, is_model=True)
    return True


def _has_weights(torch: Torch) -> bool:
    nodes_run = [node for backward in torch.graph.backwards for node in backward.nodes]
    return any(node.leaf and node.leaf.needs_grad == TRUE for node in nodes_run)


def _definition(cls: Class, name: str, vm: Machine) -> nodes.Function | None:
    """A method as it is written, without its decorators."""
    member = classes.find(vm, cls, name)
    for each in (cls, *cls.ancestors):
        if each.at and classes.own_member(vm, each, name) is not MISSING:
            units = each.at.unit.members_by_name.get(name, ())
            found = [s for unit in units for s in unit.statements if isinstance(s, nodes.Function)]
            if found:
                return found[-1]
            break
    return member.node if isinstance(member, Function) else None


def _construct(torch: Torch, cls: Class) -> Instance:
    vm = torch.vm
    definition = _definition(cls, "__init__", vm)
    arguments = _arguments(torch, definition, 1, False) if definition else Arguments([])
    catalogue.complete_arguments(torch, cls, arguments)
    instance = classes.construct(vm, cls, arguments)
    torch.receiver = instance if isinstance(instance, Instance) else Instance(cls)
    catalogue.complete_object(torch, torch.receiver)
    return torch.receiver


def _arguments(torch: Torch, definition: nodes.Function, skipped: int, trains: bool) -> Arguments:
    """Unknown values for required parameters, and both values for flags."""
    arguments = Arguments([])
    parameters = definition.positional[skipped:] + definition.keyword_only
    first = next((each for each in parameters if each.name != "self"), None)
    for parameter in parameters:
        unknown = calls.unknown_parameter(parameter)
        if trains and unknown.sort is Sort.ANY and _needs_grad(parameter, parameter is first):
            _input(torch, unknown)
        if parameter.default is None and parameter in definition.positional:
            arguments.positional.append(unknown)
        elif (value := _option(torch.vm, parameter, unknown)) is not MISSING:
            arguments.keywords[parameter.name] = value
    if trains and definition.rest and first is None:
        arguments.positional.append(_input(torch, Unknown()))
    return arguments


def _needs_grad(parameter: nodes.Parameter, is_first: bool) -> bool:
    name = parameter.name
    is_input = is_first and not (naming.is_discrete(name) or naming.is_data(name))
    return parameter.annotation != "bool" and (is_input or naming.is_activation(name))


def _option(vm: Machine, parameter: nodes.Parameter, unknown: Unknown) -> Value:
    """Gives `MISSING` where only the default is tried."""
    name, default = parameter.name, parameter.default
    if default is None:
        return unknown
    if not isinstance(default, nodes.Constant) or "inplace" in name.replace("_", ""):
        return MISSING
    if naming.is_for_inference(name):
        return MISSING
    unknown.is_given = True
    if isinstance(default.value, bool):
        is_mode = naming.Meaning.TRAINING.is_in(name) and (default.value or "_" not in name)
        return MISSING if is_mode else vm.flag(name, default.value, not default.value)
    if default.value is None:
        return vm.flag(name, None, unknown)
    if conditions.is_dropout_off(name, default.value):
        return conditions.dropout_rate(vm, name)
    return MISSING


def _input(torch: Torch, value: Unknown) -> Unknown:
    """An activation from some earlier layer."""
    needs_grad = torch.guards.premise(
        f"{f'`{value.name}`' if value.name else 'its input'} needs grad"
    )
    opaque(value).provenance = Provenance(torch.vm.now(), "the caller", needs_grad, is_input=True)
    return value


def _train(torch: Torch, callee: Value, arguments: Arguments, is_model: bool) -> None:
    """Backpropagate its results, unless it runs its own backward: they are then only for show."""
    result = calls.call(torch.vm, callee, arguments)
    if all(each.retains for each in torch.graph.backwards) and not torch.graph.step_times:
        results = torch.vm.new_tuple(result, *_stored_in(arguments))
        roots = torch.operands(results, depth=5)
        torch.graph.backward(roots, is_assumed=True)
        if is_model:  # some result of a model needs grad, whereas a helper may only prepare data
            torch.guards.assume(torch.graph.needs_grad(roots), _when_any(torch, roots))
    if not _has_weights(torch):
        # It may be a transform or a post-processing step, so it vouches only for its own lines.
        torch.graph.hazards = [
            each
            for each in torch.graph.hazards
            if each.write is None or each.write.moment.node.at.unit.path == torch.vm.script.path
        ]


def _when_any(torch: Torch, roots: Operands) -> Guard:
    """When one of them is there that may need grad."""
    guards = (guard for guard, tensor in roots if tensor.history.needs_grad)
    return reduce(torch.guards.either, guards, FALSE)


def _stored_in(arguments: Arguments) -> list[Value]:
    """What a call has put into its caller's dicts and lists."""
    return [
        item
        for holder in arguments.values()
        if isinstance(holder, Unknown)
        for key, item in holder.derived.items()
        if isinstance(key, tuple) and key[0] == "item"
        if not (isinstance(item, Unknown) and item.parent is holder)
    ]
