"""`nn.Module` as a tree: its children, parameters and buffers."""

from collections.abc import Iterator

from ... import budgets
from ...autograd.tensors import Role, Tensor, Write, WriteKind
from ...give_ups import Reason
from ...guards import TRUE, Guard
from ...interpreter import attributes, calls, conditions
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Instance,
    Items,
    Table,
    Unknown,
    Value,
    options_of,
)
from .context import Torch
from .registry import class_model

ITEMS = "items"  # a container's children
BUFFERS = "buffers"  # their names
PARAMETER_TABLE = "_parameters"  # as it was last handed out

MODULE = class_model("torch.nn.Module", "torch.jit.ScriptModule", "torch.nn.modules.module.Module")
MODULE.constants["training"] = True

Named = tuple[Guard, str, Value]
_MAY_BE_MODULES = frozenset({Instance, Choice, Unknown})


def receiver(given: Arguments) -> Instance:
    module = given.get(0)
    if isinstance(module, Instance):
        return module
    return Instance(Class("", [], {}))  # an unbound call on something that we cannot see


def _contents(module: Instance) -> list[tuple[str, Value]]:
    """What a container holds, by name."""
    listed = module.internals.get(ITEMS)
    if isinstance(listed, Table):
        return [(str(key), each) for key, each in listed.entries.items()]
    if not isinstance(listed, Items):
        return []
    names = {id(each): name for name, each in module.guessed.items()}
    return [(names.get(id(each), str(i)), each) for i, each in enumerate(listed.items)]


def children(torch: Torch, module: Instance, guard: Guard = TRUE) -> list[Named]:
    """Also those that we cannot see, where they may be modules."""
    found: list[Named] = []
    listed = _contents(module) if ITEMS in module.internals else ()
    for is_listed, named in ((True, listed), (False, module.attributes.items())):
        for name, value in named:
            if type(value) not in _MAY_BE_MODULES:
                continue
            for inner, option in options_of(value):
                if torch.is_module(option) or (
                    isinstance(option, Unknown)
                    and (is_listed or torch.unseen.may_be_module(option))
                ):
                    found.append((torch.guards.both(guard, inner), name, option))
    return found


def descendants(torch: Torch, module: Value) -> list[Named]:
    """The module, then all below it."""
    found: list[Named] = []
    seen: set[tuple[int, Guard]] = set()

    def visit(guard: Guard, path: str, value: Value) -> None:
        if path.count(".") >= budgets.MODULE_DEPTH:
            torch.vm.give_up(Reason.RECURSION)
        elif (id(value), guard) not in seen:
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
    return state_of(torch, descendants(torch, module) if recurse else [(TRUE, "", module)], role)


def state_of(torch: Torch, owners: list[Named], *roles: Role) -> list[Named]:
    found: dict[tuple[Guard, Tensor], Named] = {}
    for role in roles:
        for outer, path, owner in owners:
            for inner, name, tensor in _own_state(torch, owner, role):
                guard = outer if inner == TRUE else torch.guards.both(outer, inner)
                if (guard, tensor) not in found:
                    found[guard, tensor] = guard, f"{path}.{name}" if path else name, tensor
    return list(found.values())


def _own_state(torch: Torch, owner: Value, role: Role) -> Iterator[tuple[Guard, str, Tensor]]:
    if isinstance(owner, Unknown):
        yield from ((TRUE, "", each) for each in torch.unseen.state(torch, owner, role))
    elif isinstance(owner, Instance):
        values, is_buffer = list(owner.attributes.items()), role is Role.BUFFER
        registered = names_in(owner, BUFFERS).items if BUFFERS in owner.internals else ()
        if ITEMS in owner.internals and not is_buffer:
            values += _contents(owner)
        for name, value in values:
            if type(value) is Tensor:
                is_one = name in registered or value.storage.role is role
                if is_one if is_buffer else _is_parameter_of(owner, name, value):
                    yield TRUE, name, value
            elif type(value) is Choice and (name in registered or not is_buffer):
                for guard, option in value.options:
                    if type(option) is Tensor and (
                        is_buffer or _is_parameter_of(owner, name, option)
                    ):
                        yield guard, name, option


def _is_parameter_of(module: Instance, name: str, tensor: Tensor) -> bool:
    """Meta-learning puts computed tensors straight into `_parameters`."""
    if is_parameter(tensor):
        return True
    table = module.internals.get(PARAMETER_TABLE)
    stored = table.entries.get(name) if isinstance(table, Table) else None
    return any(each is tensor for _, each in options_of(stored))


def is_parameter(tensor: Tensor) -> bool:
    nodes = tensor.history.nodes
    is_leaf = bool(nodes) and nodes[0].leaf is not None and not tensor.is_view
    return is_leaf and tensor.storage.role is Role.PARAMETER


def names_in(module: Instance, name: str) -> Items:
    """A list that the models keep on it."""
    items = module.internals.setdefault(
        name, Items([], exists_when=module.exists_when, created_at=1 << 60)
    )
    assert isinstance(items, Items)
    return items


def call_wrapped(torch: Torch, given: Arguments) -> Value:
    """The `forward` of a wrapper that keeps what it wraps as `module`."""
    return calls.call(torch.vm, attributes.get(torch.vm, given.get(0), "module"), given.rest())


def overwrite(
    torch: Torch, tensors: list[Named], label: str, kind: WriteKind = WriteKind.CALL
) -> list[Write]:
    """At one moment, from outside the graph, and each under its own guard."""
    moment, writes = torch.vm.now(), []
    for guard, _, tensor in tensors:
        write = torch.graph.update(torch.as_tensor(tensor), kind, label, moment)
        write.guard = torch.guards.both(write.guard, guard)
        writes.append(write)
    return writes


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


def as_table(torch: Torch, found: list[Named]) -> Table:
    table = torch.vm.new_table({})
    for guard, name, value in found:
        table.entries[name] = torch.vm.select(guard, value, table.entries.get(name, MISSING))
    return table
