"""A module's tensors by name: reading them, loading into them, and calling it with others."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ...autograd.tensors import Role, Tensor
from ...guards import TRUE, Guard
from ...interpreter import calls, conditions, containers, lookups
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Instance,
    Items,
    Sort,
    Table,
    Unknown,
    Value,
    contents_of,
)
from . import hooks, lineage, modules
from .context import Torch, opaque
from .modules import MODULE, Named
from .registry import class_model, function

LEFT_OUT = "non-persistent buffers"


def _tensors(torch: Torch, module: Value) -> list[Named]:
    return modules.state_of(torch, modules.descendants(torch, module), Role.PARAMETER, Role.BUFFER)


def _persistent(torch: Torch, module: Value) -> list[Named]:
    owners = modules.descendants(torch, module)
    left_out = {
        f"{path}.{name!s}".lstrip(".")
        for _, path, owner in owners
        if isinstance(owner, Instance) and LEFT_OUT in owner.internals
        for name in modules.names_in(owner, LEFT_OUT).items
    }
    found = modules.state_of(torch, owners, Role.PARAMETER, Role.BUFFER)
    return [each for each in found if each[1] not in left_out]


@MODULE.method("state_dict")
def _state_dict(torch: Torch, given: Arguments) -> Value:
    hooks.notify(torch, given.get(0), "state_dict_pre_hook", "", False)
    found = _persistent(torch, given.get(0))
    if given.get(None, "keep_vars") is not True:
        found = [(guard, name, torch.as_tensor(each).detached()) for guard, name, each in found]
    prefix = given.get(None, "prefix", "")
    table = modules.as_table(torch, [(g, f"{prefix!s}{name}", each) for g, name, each in found])
    hooks.notify(torch, given.get(0), "state_dict_post_hook", table, "", Unknown("", Sort.PLAIN))
    return table


def _has_key(torch: Torch, name: str, source: Value) -> Guard:
    table = contents_of(source)
    if isinstance(table, Table) and (name in table.entries or not table.is_open):
        return torch.vm.presence(table.entries.get(name, MISSING))[0]
    return torch.condition("the state dict has that tensor")


@MODULE.method("load_state_dict")
def load_state_dict(torch: Torch, given: Arguments) -> Value:
    vm, guards, source = torch.vm, torch.guards, given.get(1, "state_dict")
    copies = guards.negate(conditions.truth(vm, given.get(3, "assign")))
    unseen = [Unknown("", Sort.PLAIN) for _ in range(6)]
    hooks.notify(torch, given.get(0), "load_state_dict_pre_hook", source, *unseen)
    is_strict, loaded = given.get(2, "strict", True) is True, list[Named]()
    for guard, name, tensor in _persistent(torch, given.get(0)):
        is_given = TRUE if is_strict else vm.any_option(source, partial(_has_key, torch, name))
        if when := guards.both(guards.both(guard, copies), is_given):
            loaded.append((when, name, tensor))
            if isinstance(table := contents_of(source), Table) and name in table.entries:
                lineage.note_hidden_store(torch, torch.as_tensor(tensor), table.entries[name])
    modules.overwrite(torch, loaded, "load_state_dict")
    hooks.notify(torch, given.get(0), "load_state_dict_post_hook", Unknown("", Sort.PLAIN))
    return Unknown("", Sort.PLAIN)


_AVERAGED = class_model("torch.optim.swa_utils.AveragedModel", base=MODULE.name)


@_AVERAGED.method("__init__")
def _hold_copy(torch: Torch, given: Arguments) -> None:
    copy = lookups.external(torch.vm, "copy.deepcopy")
    module = calls.call_with(torch.vm, copy, given.get(1, "model"))
    modules.receiver(given).attributes["module"] = module


_AVERAGED.method("forward")(modules.call_wrapped)


@_AVERAGED.method("update_parameters")
def _average(torch: Torch, given: Arguments) -> None:
    modules.overwrite(torch, _tensors(torch, given.get(0)), "update_parameters")


@function("torch.func.functional_call", "torch.nn.utils.stateless.functional_call")
def _functional_call(torch: Torch, given: Arguments) -> Value:
    vm, args, kwargs = torch.vm, given.get(2, "args"), given.get(3, "kwargs")
    source = given.get(1, "parameter_and_buffer_dicts", given.get(None, "parameters_and_buffers"))
    weights, keywords = vm.new_table({}), vm.new_table({})
    for each in source.items if isinstance(source, Items) else [source]:
        containers.update(vm, weights, each)
    containers.update(vm, keywords, kwargs)
    is_tuple = isinstance(args, Items) and args.kind == "tuple"
    arguments = Arguments(
        args.items if is_tuple and isinstance(args, Items) else [] if args is None else [args],
        {str(key): value for key, value in keywords.entries.items()},
        keywords.is_open,
    )

    def call(module: Value) -> Value:
        if not isinstance(module, Instance):  # its own weights take no part
            inputs = [each for value in given.values()[1:] for each in torch.operands(value)]
            torch.graph.note_unseen_use([tensor for _, tensor in inputs], "functional_call")
            result = Unknown()
            opaque(result).provenance = torch.provenance("functional_call", inputs)
            return result
        undo = _substitute(torch, module, _replacements(torch, module, weights, source))
        outputs = calls.call(vm, module, arguments)
        undo()
        return outputs

    return vm.each(given.get(0, "module"), call)


def _replacements(
    torch: Torch, module: Instance, weights: Table, source: Value
) -> dict[Value, Value]:
    """Where a dict's keys are not visible, any parameter may be replaced by any of its values."""
    found, own = dict[Value, Value](), _tensors(torch, module)
    is_open = weights.is_open or not weights.entries.keys() <= {name for _, name, _ in own}
    for _, name, old in own:
        if name in weights.entries:
            present, new = torch.vm.presence(weights.entries[name])
            found[old] = torch.vm.select(present, new, old)
        elif is_open and type(old) is Tensor and old.storage.role is Role.PARAMETER:
            inputs = [*torch.operands(source), (torch.graph.maybe, old)]
            found[old] = torch.computed("functional_call", inputs).like(old)
    return found


def _substitute(torch: Torch, module: Value, new: dict[Value, Value]) -> Callable[[], None]:
    """Replaces tensors wherever they are held, so tied weights stay tied. Gives its undoing."""
    changes: list[tuple[Any, object, Value]] = []
    for _, _, owner in modules.descendants(torch, module):
        if not isinstance(owner, Instance):
            continue
        listed = owner.internals.get(modules.ITEMS)
        slots: list[tuple[Any, object]] = [(owner.attributes, key) for key in owner.attributes]
        if isinstance(listed, Table):
            slots += [(listed.entries, key) for key in listed.entries]
        elif isinstance(listed, Items):
            slots += [(listed.items, index) for index in range(len(listed.items))]
        for holder, key in slots:
            old = holder[key]
            options = old.options if type(old) is Choice else [(TRUE, old)]
            if any(option in new for _, option in options):
                changes.append((holder, key, old))
                holder[key] = torch.vm.merge([(g, new.get(each, each)) for g, each in options])

    def undo() -> None:
        for holder, key, old in reversed(changes):
            holder[key] = old

    return undo
