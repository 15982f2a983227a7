"""`Sequential`, `ModuleList`, `ModuleDict` and their kin for parameters."""

from functools import partial

from ... import budgets
from ...autograd.tensors import Tensor
from ...interpreter import attributes, calls, classes, containers, membership
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Instance,
    Items,
    Slice,
    Table,
    Unknown,
    Value,
)
from ..python import builtins, methods
from . import factories
from .context import Torch, opaque
from .modules import ITEMS, children, is_parameter, receiver
from .registry import Model, class_model

_MODULE = "torch.nn.Module"
_LIST = class_model("torch.nn.ModuleList", base=_MODULE)
_DICT = class_model("torch.nn.ModuleDict", base=_MODULE)
_SEQUENTIAL = class_model("torch.nn.Sequential", base=_MODULE)


def _items(torch: Torch, given: Arguments) -> Items:
    module = receiver(given)
    items = module.internals.setdefault(
        ITEMS, Items([], exists_when=module.exists_when, created_at=torch.vm.time)
    )
    return items if isinstance(items, Items) else torch.vm.new_list([])


def _table(torch: Torch, given: Arguments) -> Table:
    module = receiver(given)
    table = module.internals.setdefault(ITEMS, Table({}, module.exists_when))
    return table if isinstance(table, Table) else torch.vm.new_table({})


def _layers(torch: Torch, given: Arguments) -> Items:
    """A subclass may also add children as attributes."""
    module, items = receiver(given), _items(torch, given)
    if items.length and not items.length.name:
        items.length.is_untracked = True  # a model may compare it with the depth it was built from
    if not module.cls.at:
        return items
    listed = Instance(module.cls, attributes=module.attributes)
    more = [torch.vm.only_if(guard, child) for guard, _, child in children(torch, listed)]
    return torch.vm.new_list([*items.items, *more], like=items)


@_LIST.method("__init__")
def _make_list(torch: Torch, given: Arguments) -> None:
    items, source = _items(torch, given), given.get(1, "modules", given.get(None, "values"))
    if source is not None:
        containers.extend(torch.vm, items, source)
    if isinstance(source, Items):
        items.length = source.length


@_SEQUENTIAL.method("__init__")
def _make_sequential(torch: Torch, given: Arguments) -> None:
    items, first = _items(torch, given), given.get(1)
    if isinstance(first, Table):
        items.items += first.entries.values()
        receiver(given).guessed.update({str(key): value for key, value in first.entries.items()})
    else:
        items.items += given.positional[1:]
    if given.is_open or getattr(first, "is_open", False):
        items.mark_sampled()


@_SEQUENTIAL.method("add_module", "register_module")
@_LIST.method("add_module", "register_module")
def _add_module(torch: Torch, given: Arguments) -> None:
    name, layer = given.get(1, "name"), given.get(2, "module")
    if not _replace_layer(torch, given, name, layer):
        containers.append(torch.vm, _items(torch, given), layer)
        if isinstance(name, str):
            receiver(given).guessed[name] = layer


@_SEQUENTIAL.method("__setattr__")
@_LIST.method("__setattr__")
def _set_attribute(torch: Torch, given: Arguments) -> None:
    name, items = given.get(1), _items(torch, given)
    if _replace_layer(torch, given, name, given.get(2)):
        return
    if isinstance(name, str) and name.isdecimal() and int(name) < len(items.items):
        containers.set_item(torch.vm, items, int(name), given.get(2))
    elif _is_new_child(torch, given):
        _add_module(torch, given)
    else:
        attributes.set_plainly(torch.vm, given)


@_SEQUENTIAL.method("__getattr__")
@_LIST.method("__getattr__")
def _get_by_number(torch: Torch, given: Arguments) -> Value:
    name, items = given.get(1), _items(torch, given)
    is_there = isinstance(name, str) and name.isdecimal() and int(name) < len(items.items)
    return items.items[int(str(name))] if is_there and not items.is_sampled else MISSING


def _is_new_child(torch: Torch, given: Arguments) -> bool:
    """For an assignment to an attribute. A subclass's children stay attributes."""
    return not receiver(given).cls.at and torch.is_module(given.get(2))


@_SEQUENTIAL.method("__setitem__")
@_LIST.method("__setitem__")
def _set_layer(torch: Torch, given: Arguments) -> None:
    items, named = _items(torch, given), receiver(given).guessed
    before = list(items.items)
    containers.set_item(torch.vm, items, given.get(1), given.get(2))
    for old, new in zip(before, items.items, strict=False):
        named.update({name: new for name, each in named.items() if each is old})


@_SEQUENTIAL.method("__delattr__")
def _delete_layer(torch: Torch, given: Arguments) -> None:
    if not _replace_layer(torch, given, given.get(1), MISSING):
        attributes.delete_plainly(torch.vm, given)


def _replace_layer(torch: Torch, given: Arguments, name: Value, layer: Value) -> bool:
    """A new layer under a name that is in use takes the old one's place."""
    named, items = receiver(given).guessed, _items(torch, given)
    if not isinstance(name, str) or name not in named or named[name] not in items.items:
        return False
    slot = items.items.index(named[name])
    named[name] = items.items[slot] = torch.vm.updated(named[name], layer, items.exists_when)
    return True


@_SEQUENTIAL.method("forward")
def _run_layers(torch: Torch, given: Arguments) -> Value:
    vm, value = torch.vm, given.get(1, "input")
    for item in _layers(torch, given).items:
        present, layer = vm.presence(item)
        if isinstance(layer, Unknown):
            opaque(layer).is_module = True
        vm.spend()
        value = vm.select(
            present, vm.under(present, partial(calls.call_with, vm, layer, value)), value
        )
    return value


def _get_layer(torch: Torch, given: Arguments) -> Value:
    found = containers.get_item(torch.vm, _layers(torch, given), given.get(1))
    if not isinstance(given.get(1), Slice) or not isinstance(found, Items):
        return found
    return _container_like(torch, given, found)


def _container_like(torch: Torch, given: Arguments, items: Items) -> Instance:
    is_sequential = receiver(given).cls.inherits(torch.modelled(_SEQUENTIAL.name))
    cls = torch.modelled((_SEQUENTIAL if is_sequential else _LIST).name)
    return Instance(cls, torch.vm.guard, internals={ITEMS: items})


@_SEQUENTIAL.method("__add__")
@_LIST.method("__add__")
def _joined(torch: Torch, given: Arguments) -> Value:
    items = torch.vm.new_list([])
    for part in given.positional:
        containers.extend(torch.vm, items, part)
    return _container_like(torch, given, items)


@_SEQUENTIAL.method("__mul__", "__rmul__", "__imul__")
def _repeated(torch: Torch, given: Arguments) -> Value:
    count = given.get(1)
    times = count if type(count) is int and count <= budgets.SHORT_RANGE else 2
    return _joined(torch, Arguments([given.get(0)] * max(times, 1)))


def _change_list(name: str, torch: Torch, given: Arguments) -> Value:
    method = methods.of_builtin(torch.vm, _items(torch, given), name)
    result = calls.call(torch.vm, method, given.rest())
    return result if name == "pop" else given.get(0)


for _model in (_LIST, _SEQUENTIAL):
    _model.method("__getitem__")(_get_layer)
    _model.method("__delitem__")(
        lambda torch, given: containers.delete_item(torch.vm, _items(torch, given), given.get(1))
    )
    _model.method("__iter__")(_layers)
    _model.method("__len__")(
        lambda torch, given: containers.length(torch.vm, _layers(torch, given))
    )
    _model.method("__iadd__")(partial(_change_list, "extend"))
    for _name in ("append", "extend", "insert", "pop"):
        _model.method(_name)(partial(_change_list, _name))


@_DICT.method("__init__", "update")
def _fill_dict(torch: Torch, given: Arguments) -> None:
    entries = given.get(1, "modules", given.get(None, "parameters"))
    source = builtins.make_dict(torch.vm, Arguments([entries]))
    containers.update(torch.vm, _table(torch, given), source)


@_DICT.method("__getitem__", "__getattr__")
def _get_entry(torch: Torch, given: Arguments) -> Value:
    return containers.get_item(torch.vm, _table(torch, given), given.get(1))


@_DICT.method("__setitem__", "add_module", "register_module")
def _set_entry(torch: Torch, given: Arguments) -> None:
    containers.set_item(torch.vm, _table(torch, given), given.get(1), given.get(2))


@_DICT.method("__setattr__")
def _set_entry_or_attribute(torch: Torch, given: Arguments) -> None:
    if given.get(1) in _table(torch, given).entries or _is_new_child(torch, given):
        _set_entry(torch, given)
    else:
        attributes.set_plainly(torch.vm, given)


@_DICT.method("__contains__")
def _has_entry(torch: Torch, given: Arguments) -> Value:
    return torch.vm.boolean(membership.contains(torch.vm, _table(torch, given), given.get(1)))


def _use_table(name: str, torch: Torch, given: Arguments) -> Value:
    return calls.call(torch.vm, attributes.get(torch.vm, _table(torch, given), name), given.rest())


_DICT.method("__iter__")(_table)
_DICT.method("__len__")(lambda torch, given: containers.length(torch.vm, _table(torch, given)))
_DICT.method("__delitem__")(partial(_use_table, "pop"))
for _name in ("keys", "values", "items", "pop", "get", "clear", "popitem", "setdefault"):
    _DICT.method(_name)(partial(_use_table, _name))


@_DICT.method("copy", "__or__")
def _merged(torch: Torch, given: Arguments) -> Value:
    merged = Instance(receiver(given).cls, torch.vm.guard)
    for part in given.positional:
        entries = part.internals.get(ITEMS) if isinstance(part, Instance) else part
        classes.call_method(torch.vm, merged, "update", entries)
    return merged


def _then_wrapping(change: Model, torch: Torch, given: Arguments) -> Value:
    """A container of parameters makes one of each plain tensor that it is given."""
    vm, result = torch.vm, change(torch, given)
    held = receiver(given).internals.get(ITEMS)

    def wrapped(value: Value) -> Value:
        if type(value) is Choice:
            return vm.merge([(guard, wrapped(each)) for guard, each in value.options])
        is_plain = type(value) is Tensor and not is_parameter(value)
        return factories.parameter(torch, value) if is_plain else value

    if isinstance(held, Items):
        held.items[:] = map(wrapped, held.items)
    elif isinstance(held, Table):
        for key, value in held.entries.items():
            held.entries[key] = wrapped(value)
            result = held.entries[key] if value is result else result
    return result


_CHANGES = "__init__ __setitem__ __setattr__ __iadd__ append extend update setdefault".split()
for _name, _model in (("torch.nn.ParameterList", _LIST), ("torch.nn.ParameterDict", _DICT)):
    class_model(_name, base=_MODULE).methods = {
        name: partial(_then_wrapping, method) if name in _CHANGES else method
        for name, method in _model.methods.items()
    }
