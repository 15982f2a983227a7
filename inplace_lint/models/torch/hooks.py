"""A module's hooks, and those for all modules, as `Module._call_impl` runs them."""

from collections.abc import Callable, Iterator
from functools import partial

from ...autograd.tensors import Restriction
from ...guards import FALSE, Guard
from ...interpreter import calls, conditions, containers, tables
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Instance,
    Items,
    Table,
    Value,
    options_of,
)
from .context import Torch
from .modules import MODULE, descendants, receiver
from .registry import class_model, first_argument, function

BEFORE, AFTER = "_forward_pre_hooks", "_forward_hooks"
_BACKWARD = ("_backward_hooks", "_backward_pre_hooks")
_RUN_BY_CALLS = frozenset({BEFORE, AFTER, *_BACKWARD})
# Each way to register one, with the dict that keeps it.
_DICTS = {
    "forward_pre_hook": BEFORE,
    "forward_hook": AFTER,
    "full_backward_hook": _BACKWARD[0],
    "full_backward_pre_hook": _BACKWARD[1],
    "backward_hook": "_node_hooks",
    "state_dict_pre_hook": "_state_dict_pre_hooks",
    "state_dict_post_hook": "_state_dict_hooks",
    "load_state_dict_pre_hook": "_load_state_dict_pre_hooks",
    "load_state_dict_post_hook": "_load_state_dict_post_hooks",
}
_FOR_ALL = "<hooks of all modules>"
_TAKES_KEYWORDS = "with_kwargs"  # ends the key of a hook that does

_HANDLE = class_model("torch.utils.hooks.RemovableHandle")
_HANDLE.method("__enter__")(first_argument)


def _dict(name: str, torch: Torch, given: Arguments) -> Value:
    module = receiver(given)
    return module.attributes.setdefault(name, Table({}, module.exists_when))


def register(name: str, torch: Torch, given: Arguments) -> Instance:
    vm, hooks = torch.vm, _dict(name, torch, given)
    torch.hook_dicts.add(name)
    suffix = _TAKES_KEYWORDS if given.get(None, _TAKES_KEYWORDS) else ""
    key = f"{vm.now().time} {suffix}"
    if given.get(None, "prepend") is True and isinstance(hooks, Table):
        hooks.entries = {key: MISSING, **hooks.entries}
    containers.set_item(vm, hooks, key, given.get(1, "hook"))
    return Instance(torch.modelled(_HANDLE.name), vm.guard, {"id": key}, internals={"in": hooks})


@_HANDLE.method("remove", "__exit__")
def remove(torch: Torch, given: Arguments) -> None:
    handle = receiver(given)
    containers.delete_item(torch.vm, handle.internals.get("in"), handle.attributes.get("id"))


def _register_for_all(name: str, torch: Torch, given: Arguments) -> Value:
    owner = torch.vm.externals.setdefault(_FOR_ALL, Instance(Class("", [], {})))
    return register(name, torch, given.after(owner))


for _kind, _name in _DICTS.items():
    MODULE.getter(_name)(partial(_dict, _name))
    MODULE.method(f"register_{_kind}")(partial(register, _name))
    if _name in _RUN_BY_CALLS:
        _path = f"torch.nn.modules.module.register_module_{_kind}"
        function(_path)(partial(_register_for_all, _name))


def _registered(torch: Torch, module: Instance, name: str) -> Iterator[tuple[Guard, bool, Value]]:
    """Each hook, with when it is there and whether it takes keywords."""
    for owner in (torch.vm.externals.get(_FOR_ALL), module):
        held = owner.attributes.get(name) if isinstance(owner, Instance) else None
        for guard, hooks in options_of(held):
            for present, key, hook in (
                tables.pairs(torch.vm, hooks) if isinstance(hooks, Table) else ()
            ):
                yield torch.guards.both(guard, present), str(key).endswith(_TAKES_KEYWORDS), hook


def notify(torch: Torch, module: Value, kind: str, *arguments: Value) -> None:
    """Runs the hooks that saving or loading calls, in the module and all below it."""
    if _DICTS[kind] not in torch.hook_dicts:
        return
    for guard, _, owner in descendants(torch, module):
        found = _registered(torch, owner, _DICTS[kind]) if isinstance(owner, Instance) else ()
        for present, _, hook in list(found):
            run = partial(calls.call_with, torch.vm, hook, owner, *arguments)
            torch.vm.under(torch.guards.both(guard, present), run)


def call(torch: Torch, module: Instance, forward: Value, given: Arguments) -> Value:
    vm = torch.vm
    if _RUN_BY_CALLS.isdisjoint(module.attributes) and _FOR_ALL not in vm.externals:
        return calls.call(vm, forward, given)

    def replaced(old: Value, present: Guard, run: Callable[[], Value]) -> Value:
        answer = vm.under(present, run)
        is_new = torch.guards.without(present, conditions.identical(vm, answer, None))
        return old if answer is MISSING else vm.select(is_new, answer, old)

    args: Value = vm.new_tuple(*given.positional)
    kwargs: Value = vm.new_table(dict(given.keywords))
    for present, takes_keywords, hook in list(_registered(torch, module, BEFORE)):
        if takes_keywords:
            run = partial(calls.call_with, vm, hook, module, args, kwargs)
            args, kwargs = containers.unpack(
                vm, replaced(vm.new_tuple(args, kwargs), present, run), 2
            )
        else:
            args = replaced(args, present, partial(calls.call_with, vm, hook, module, args))
            args = vm.each(args, lambda each: each if _is_tuple(each) else vm.new_tuple(each))
    is_watched = FALSE
    for name in _BACKWARD:
        for present, _, _ in _registered(torch, module, name):
            is_watched = torch.guards.either(is_watched, present)
    args = _watched(torch, args, is_watched)
    entries = kwargs.entries if isinstance(kwargs, Table) else given.keywords
    keywords = {str(key): value for key, value in entries.items()}
    positional = list(containers.members(vm, args).items)
    result = calls.call(vm, forward, Arguments(positional, keywords, given.is_open))
    for present, takes_keywords, hook in list(_registered(torch, module, AFTER)):
        seen = (args, kwargs, result) if takes_keywords else (args, result)
        result = replaced(result, present, partial(calls.call_with, vm, hook, module, *seen))
    return _watched(torch, result, is_watched)


def _is_tuple(value: Value) -> bool:
    return isinstance(value, Items) and value.kind == "tuple"


def _watched(torch: Torch, values: Value, when: Guard) -> Value:
    """A backward hook passes tensors through a Function that returns views of them."""
    vm, when = torch.vm, torch.guards.both(when, torch.graph.grad_enabled)

    def restricted(value: Value) -> Value:
        tensor = torch.known_tensor(value)
        if tensor is None or not tensor.history.needs_grad:
            return value
        view = tensor.view(tensor.geometry)
        version = len(tensor.storage.writes)
        view.restriction = Restriction("a backward hook", vm.now(), version, when)
        return view

    def each_restricted(value: Value) -> Value:
        if not (isinstance(value, Items) and _is_tuple(value)):
            return restricted(value)
        result = vm.new_list([vm.each(each, restricted) for each in value.items], "tuple", value)
        result.cls = value.cls
        return result

    return vm.each(values, each_restricted) if when else values
