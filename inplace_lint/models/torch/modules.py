"""`nn.Module`: calls, hooks, and walking its children, parameters and buffers."""

from collections.abc import Iterator
from functools import partial

from ... import budgets
from ...autograd.data_types import DataType, Device
from ...autograd.tensors import Restriction, Role, Tensor, WriteKind
from ...give_ups import Reason
from ...guards import TRUE, Guard
from ...interpreter import attributes, calls, conditions, containers
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Instance,
    Items,
    Sort,
    Table,
    Unknown,
    Value,
    options_of,
)
from ...syntax import nodes
from ..python import methods
from ..unseen import batches, opaque_modules
from . import casts, lineage, placement
from .context import ModuleCall, Torch, opaque
from .registry import class_model, first_argument, nothing

ITEMS = "items"  # a container's children
_BUFFERS = "buffers"

MODULE = class_model("torch.nn.Module", "torch.jit.ScriptModule", "torch.nn.modules.module.Module")
MODULE.constants["training"] = True
MODULE.method("__init__", "register_load_state_dict_post_hook", "reset_parameters")(nothing)
MODULE.method("share_memory")(first_argument)

Named = tuple[Guard, str, Value]


def receiver(given: Arguments) -> Instance:
    module = given.get(0)
    if isinstance(module, Instance):
        return module
    return Instance(Class("", [], {}))  # an unbound call on something that we cannot see


def children(torch: Torch, module: Instance, guard: Guard = TRUE) -> list[Named]:
    """Also those that we cannot see, where they may be modules."""
    named: list[tuple[str, Value, bool]] = []
    listed = module.internals.get(ITEMS)
    if isinstance(listed, Table):
        named += [(str(key), each, True) for key, each in listed.entries.items()]
    elif isinstance(listed, Items):
        names = {id(each): name for name, each in module.guessed.items()}
        named += [(names.get(id(v), str(i)), v, True) for i, v in enumerate(listed.items)]
    named += [(name, value, False) for name, value in module.attributes.items()]
    return [
        (torch.guards.both(guard, inner), name, option)
        for name, value, is_listed in named
        if type(value) in (Instance, Choice, Unknown)
        for inner, option in options_of(value)
        if torch.is_module(option)
        or (isinstance(option, Unknown) and (is_listed or opaque_modules.may_be_one(option)))
    ]


def descendants(torch: Torch, module: Value) -> list[Named]:
    """The module, then all below it."""
    found: list[Named] = []
    seen: set[tuple[int, Guard]] = set()

    def visit(guard: Guard, path: str, value: Value) -> None:
        if (id(value), guard) not in seen and path.count(".") < budgets.MODULE_DEPTH:
            seen.add((id(value), guard))
            found.append((guard, path, value))
            for inner, name, child in (
                children(torch, value, guard) if type(value) is Instance else ()
            ):
                visit(inner, f"{path}.{name}" if path else name, child)

    for guard, option in options_of(module):
        visit(guard, "", option)
    torch.vm.spend(len(found) // 2)
    return found


def state(torch: Torch, module: Value, role: Role, recurse: bool = True) -> list[Named]:
    """Its parameters or its buffers."""
    found: dict[tuple[Guard, Tensor], str] = {}
    for guard, path, owner in descendants(torch, module) if recurse else [(TRUE, "", module)]:
        for inner, name, tensor in _own_state(torch, owner, role):
            key = torch.guards.both(guard, inner), tensor
            found.setdefault(key, f"{path}.{name}" if path else name)
    return [(guard, name, tensor) for (guard, tensor), name in found.items()]


def _own_state(torch: Torch, owner: Value, role: Role) -> Iterator[tuple[Guard, str, Tensor]]:
    if isinstance(owner, Unknown):
        yield from ((TRUE, "", each) for each in opaque_modules.state(torch, owner, role))
    elif isinstance(owner, Instance):
        listed = owner.internals.get(ITEMS)
        values = list(owner.attributes.items())
        if role is Role.BUFFER:
            registered = _listed(torch, owner, _BUFFERS).items
            values = [
                (name, value)
                for name, value in values
                if name in registered or (type(value) is Tensor and value.storage.role is role)
            ]
        elif isinstance(listed, Items | Table):
            parts = listed.items if isinstance(listed, Items) else listed.entries.values()
            values += [("", each) for each in parts]
        for name, value in values:
            for guard, option in options_of(value):
                if type(option) is Tensor and (role is Role.BUFFER or is_parameter(option)):
                    yield guard, name, option


def is_parameter(tensor: Tensor) -> bool:
    first = tensor.history.nodes[:1]
    is_leaf = bool(first) and first[0].leaf is not None and not tensor.is_view
    return is_leaf and tensor.storage.role is Role.PARAMETER


def _listed(torch: Torch, module: Instance, name: str) -> Items:
    items = module.internals.setdefault(
        name, Items([], exists_when=module.exists_when, created_at=1 << 60)
    )
    assert isinstance(items, Items)
    return items


def _as_list(torch: Torch, found: list[Named], with_names: bool) -> Items:
    vm = torch.vm
    result = vm.new_list([])
    for guard, name, value in found:
        item = vm.new_tuple(name, value) if with_names else value
        result.items.append(vm.only_if(guard, item))
    return result


def _list_state(role: Role, with_names: bool, torch: Torch, given: Arguments) -> Value:
    recurse = given.get(1 + with_names, "recurse", True) is not False
    found = state(torch, given.get(0), role, recurse)
    return _as_list(torch, found, with_names)


for _prefix in ("", "named_"):
    MODULE.method(f"{_prefix}parameters")(partial(_list_state, Role.PARAMETER, bool(_prefix)))
    MODULE.method(f"{_prefix}buffers")(partial(_list_state, Role.BUFFER, bool(_prefix)))

    @MODULE.method(f"{_prefix}children")
    def _list_children(torch: Torch, given: Arguments, with_names: bool = bool(_prefix)) -> Value:
        return _as_list(torch, children(torch, receiver(given)), with_names)

    @MODULE.method(f"{_prefix}modules")
    def _list_modules(torch: Torch, given: Arguments, with_names: bool = bool(_prefix)) -> Value:
        return _as_list(torch, descendants(torch, given.get(0)), with_names)


def _as_table(torch: Torch, found: list[Named]) -> Table:
    table = torch.vm.new_table({})
    for guard, name, value in found:
        table.entries[name] = torch.vm.select(guard, value, table.entries.get(name, MISSING))
    return table


@MODULE.getter("_modules")
def _child_table(torch: Torch, given: Arguments) -> Value:
    table = _as_table(torch, children(torch, receiver(given)))
    table.mirror = given.get(0)
    return table


@MODULE.method("state_dict")
def _state_dict(torch: Torch, given: Arguments) -> Value:
    found = [
        each for role in (Role.PARAMETER, Role.BUFFER) for each in state(torch, given.get(0), role)
    ]
    return _as_table(torch, [(g, name, torch.as_tensor(v).detached()) for g, name, v in found])


@MODULE.method("load_state_dict")
def load_state_dict(torch: Torch, given: Arguments) -> Value:
    if given.get(2, "strict", True) is True and not given.get(3, "assign"):
        moment = torch.vm.now()
        for role in (Role.PARAMETER, Role.BUFFER):
            for guard, _, tensor in state(torch, given.get(0), role):
                write = torch.graph.update(
                    torch.as_tensor(tensor), WriteKind.CALL, "load_state_dict", moment
                )
                write.guard = torch.guards.both(write.guard, guard)
    return Unknown("", Sort.PLAIN)


def _convert(name: str, torch: Torch, given: Arguments) -> Value:
    """It swaps each tensor's data, which raises no version."""
    if name in ("to", "to_empty"):
        target = placement.target_of(torch, given.rest())
    elif name == "type":
        target = placement.Target(placement.dtype_in(torch, given.get(1, "dst_type")), Device())
    else:
        target = casts.target_of_method(torch, name, given)
    module = given.get(0)
    is_sure = torch.vm.guard in (TRUE, receiver(given).exists_when)
    unsure: tuple[dict[DataType, DataType], dict[Device, Device]] = {}, {}
    for role in (Role.PARAMETER, Role.BUFFER):
        for _, _, value in state(torch, module, role):
            tensor = torch.as_tensor(value)
            dtype, device = placement.dtype_after(torch, tensor, target), target.device
            if dtype is not tensor.dtype and tensor.dtype.is_float is not False:
                either = unsure[0].setdefault(tensor.dtype, DataType(is_float=True))
                tensor.dtype = dtype if is_sure else either
            if device and device is not tensor.device:
                tensor.device = device if is_sure else unsure[1].setdefault(tensor.device, Device())
    return module


for _name in (
    "to",
    "to_empty",
    "type",
    "float",
    "double",
    "half",
    "bfloat16",
    *casts.DEVICE_METHODS,
):
    MODULE.method(_name)(partial(_convert, _name))


@MODULE.method("zero_grad")
def zero_grad(torch: Torch, given: Arguments) -> None:
    clear_gradients(torch, state(torch, given.get(0), Role.PARAMETER), given)


def clear_gradients(torch: Torch, parameters: list[Named], given: Arguments) -> None:
    if given.get(1, "set_to_none", True) is not False:
        for guard, _, parameter in parameters:
            history = torch.as_tensor(parameter).history
            if history.gradient_events:
                history.note_gradient((torch.guards.both(guard, torch.vm.guard), False))


@MODULE.method("requires_grad_")
def require_grad(torch: Torch, given: Arguments) -> Value:
    wanted = conditions.truth(torch.vm, given.get(1, "requires_grad", True))
    for _, _, parameter in state(torch, given.get(0), Role.PARAMETER):
        torch.graph.set_requires_grad(torch.as_tensor(parameter), wanted)
    return given.get(0)


@MODULE.method("train")
def _train(torch: Torch, given: Arguments) -> Value:
    mode = given.get(1, "mode", True)
    for _, _, module in descendants(torch, given.get(0)):
        if isinstance(module, Instance):
            old = module.attributes.get("training", True)
            module.attributes["training"] = torch.vm.updated(old, mode, module.exists_when)
    return given.get(0)


@MODULE.method("eval")
def _evaluate(torch: Torch, given: Arguments) -> Value:
    return _train(torch, Arguments([given.get(0), False]))


@MODULE.method("apply")
def _apply(torch: Torch, given: Arguments) -> Value:
    for guard, _, module in reversed(descendants(torch, given.get(0))):
        if isinstance(module, Instance):
            torch.vm.under(guard, partial(calls.call_with, torch.vm, given.get(1, "fn"), module))
    return given.get(0)


@MODULE.method("add_module", "register_module", "register_parameter")
def _add(torch: Torch, given: Arguments) -> None:
    name = given.get(1, "name")
    value = given.get(2, "module", given.get(None, "param"))
    key = name if isinstance(name, str) else f"<added at {torch.vm.now().time}>"
    attributes.assign(torch.vm, given.get(0), key, value)


@MODULE.method("register_buffer")
def register_buffer(torch: Torch, given: Arguments) -> None:
    name, value = given.get(1, "name"), given.get(2, "tensor")
    if isinstance(name, str):
        value = torch.as_tensor(value) if isinstance(value, Unknown) else value
        for _, tensor in torch.operands(value):
            tensor.storage.role, tensor.storage.name = Role.BUFFER, name
            torch.place_state(tensor)
        _listed(torch, receiver(given), _BUFFERS).items.append(name)
        attributes.assign(torch.vm, given.get(0), name, value)


for _hook in ("forward_pre_hook", "forward_hook", "full_backward_hook"):

    @MODULE.method(f"register_{_hook}")
    def _register_hook(torch: Torch, given: Arguments, kind: str = _hook) -> Value:
        hooks = _listed(torch, receiver(given), kind)
        if not given.get(None, "with_kwargs"):
            containers.append(torch.vm, hooks, given.get(1, "hook"))
        handle = Instance(Class("RemovableHandle", [], {}))
        handle.attributes["remove"] = methods.of_builtin(torch.vm, hooks, "clear")
        return handle


@MODULE.method("__call__")
def _call(torch: Torch, given: Arguments) -> Value:
    vm, module, arguments = torch.vm, receiver(given), given.rest()
    if not torch.module_depth:
        torch.networks.setdefault(module, nodes.callee_name(vm.node))
    if torch.module_depth > budgets.MODULE_DEPTH:
        vm.give_up(Reason.CALL_DEPTH)
        return Unknown()
    is_inference = not (torch.graph.grad_enabled or torch.graph.awaits_backward)
    if module.cls.at and is_inference and not (vm.sought and vm.sought.is_untried(module)):
        # Inference can spoil nothing while no graph is waiting, and it is much of a program.
        torch.module_calls.append(ModuleCall(module.cls, None, False, False))
        return lineage.as_inferred(torch, opaque_modules.call(torch, Unknown(), given))
    if module.cls.at and calls.is_out_of_reach(vm, module.cls.at):
        unseen = Unknown()
        opaque(unseen).is_module = True
        return opaque_modules.call(torch, unseen, arguments)
    forward = attributes.get(vm, module, "forward")
    if arguments.is_open:
        arguments = batches.spread(vm, module, arguments)
    torch.module_depth += 1
    has_hooks = not _HOOKS.isdisjoint(module.internals)
    if has_hooks:
        result = _call_with_hooks(torch, module, forward, arguments)
    else:
        result = calls.call(vm, forward, arguments)
    torch.module_depth -= 1
    if module.cls.at and module.cls.at.unit.path == vm.script.path:
        has_input = any(map(torch.is_tensor_like, arguments.values())) and bool(
            torch.graph.needs_grad(torch.operands(vm.new_list(arguments.values())))
        )
        call = ModuleCall(module.cls, result, bool(torch.graph.grad_enabled), has_input)
        torch.module_calls.append(call)
    return result


_HOOKS = frozenset({"forward_pre_hook", "forward_hook", "full_backward_hook"})


def _call_with_hooks(torch: Torch, module: Instance, forward: Value, arguments: Arguments) -> Value:
    vm = torch.vm

    def run_hooks(kind: str, *values: Value) -> Value:
        """Each hook may replace the last of the values."""
        last = values[-1]
        for item in _listed(torch, module, kind).items:
            present, hook = vm.presence(item)
            answer = vm.under(
                present, partial(calls.call_with, vm, hook, module, *values[:-1], last)
            )
            is_kept = conditions.equal(vm, answer, None)
            last = vm.select(torch.guards.without(present, is_kept), answer, last)
        return last

    inputs = run_hooks("forward_pre_hook", vm.new_tuple(*arguments.positional))
    positional: list[Value] = inputs.items if isinstance(inputs, Items) else [inputs]
    is_watched = conditions.truth(vm, _listed(torch, module, "full_backward_hook")) == TRUE
    if is_watched:
        positional = [_restricted(torch, each) for each in positional]
    result = calls.call(vm, forward, Arguments(positional, arguments.keywords))
    result = run_hooks("forward_hook", vm.new_tuple(*positional), result)
    return _restricted(torch, result) if is_watched else result


def _restricted(torch: Torch, value: Value) -> Value:
    """A backward hook passes tensors through a Function that returns views of them."""
    if type(value) is not Tensor or not value.history.needs_grad:
        return value
    view = value.view(value.geometry)
    view.restriction = Restriction("a backward hook", torch.vm.now(), len(value.storage.writes))
    return view
