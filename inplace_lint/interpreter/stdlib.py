"""The parts of the standard library, and of its usual companions, that model code leans on."""

import re
from collections.abc import Callable
from functools import partial

from . import attributes, builtins, calls, classes, containers, loops, operators
from .machine import Machine
from .values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Descriptor,
    Instance,
    Items,
    Native,
    Partial,
    Range,
    Sort,
    Table,
    Unknown,
    Value,
    number,
)

Model = Callable[[Machine, Arguments], Value]


def imported(vm: Machine, path: str) -> Value:
    if path in _FUNCTIONS:
        return Native(_FUNCTIONS[path], vm, path, binds=False)
    if path in ("collections.OrderedDict", "typing.OrderedDict"):
        return builtins.named(vm, "dict")
    if path == "typing.NamedTuple":
        return Class("NamedTuple", [], {"<make>": Native(_make_named_tuple, vm)})
    if path == "argparse.ArgumentParser":
        methods = {name: Native(model, vm) for name, model in _PARSER_METHODS.items()}
        return Class("ArgumentParser", [], dict(methods), is_open=True)
    if path == "typing.TYPE_CHECKING":
        return True  # the imports under it are the ones that can be followed
    if path in ("math.pi", "math.inf", "math.e"):
        return number()
    if path.startswith(("math.", "random.rand", "random.uniform", "time.")):
        return Native(lambda _, given: number(), None, path, binds=False)
    return MISSING


def _first(vm: Machine, given: Arguments) -> Value:
    return given.get(0, "iterable", Unknown())


def _unchanging_decorator(vm: Machine, given: Arguments) -> Value:
    return Native(_first, vm)


def _named_tuple_class(vm: Machine, given: Arguments) -> Value:
    names = given.get(1, "field_names")
    listed = (
        re.findall(r"\w+", names) if isinstance(names, str) else containers.members(vm, names).items
    )
    cls = Class(str(given.get(0)), [], {"<make>": Native(_make_named_tuple, vm)})
    cls.fields = [name for name in listed if isinstance(name, str)]
    return cls


def _make_named_tuple(vm: Machine, given: Arguments) -> Value:
    cls = given.get(0)
    assert isinstance(cls, Class)
    result = vm.new_tuple(*classes.field_values(vm, cls, given.rest()).values())
    result.cls = cls
    if not cls.inherits(tuple_class := _class(builtins.named(vm, "tuple"))):
        cls.ancestors.append(tuple_class)
    return result


def _class(value: Value) -> Class:
    assert isinstance(value, Class)
    return value


def _dataclass(vm: Machine, given: Arguments) -> Value:
    cls = given.get(0)
    if not isinstance(cls, Class):
        return Native(_dataclass, vm)
    if classes.own_member(vm, cls, "__init__") is MISSING:
        attributes.assign(vm, cls, "__init__", Native(_initialise_fields, vm))
    return cls


def _initialise_fields(vm: Machine, given: Arguments) -> None:
    instance = given.get(0)
    if isinstance(instance, Instance):
        instance.attributes.update(classes.field_values(vm, instance.cls, given.rest()))
        if not instance.cls.is_open:
            classes.call_method(vm, instance, "__post_init__")


def _field(vm: Machine, given: Arguments) -> Value:
    factory = given.get(None, "default_factory")
    return Descriptor("staticmethod", factory) if factory else given.get(None, "default", Unknown())


def _namespace(vm: Machine, given: Arguments) -> Value:
    return Instance(Class("Namespace", [], {}, given.is_open), vm.guard, dict(given.keywords))


def _default_dict(vm: Machine, given: Arguments) -> Value:
    table = builtins.make_dict(vm, given.rest())
    table.factory = given.get(0)
    return table


def _deque(vm: Machine, given: Arguments) -> Value:
    if given.get(1, "maxlen") is not None:
        return Unknown()  # it forgets, and we would not
    return calls.call(vm, builtins.named(vm, "list"), Arguments(given.positional[:1]))


def _chain(vm: Machine, given: Arguments) -> Value:
    result = vm.new_list([])
    for source in given.positional:
        present, source = vm.presence(source)
        vm.under(present, partial(containers.extend, vm, result, source))
    return result


def _repeat(vm: Machine, given: Arguments) -> Value:
    return operators.binary(vm, "mul", vm.new_list([given.get(0)]), given.get(1, "times", number()))


def _reduce(vm: Machine, given: Arguments) -> Value:
    totals = given.positional[2:]

    def add(item: Value) -> None:
        totals.append(calls.call_with(vm, given.get(0), totals[-1], item) if totals else item)

    loops.for_each(vm, given.get(1), add)
    return totals[-1] if totals else Unknown()


def _shallow_copy(vm: Machine, given: Arguments) -> Value:
    value = given.get(0)
    if isinstance(value, Items | Table):
        return calls.call_with(vm, attributes.get(vm, value, "copy"))
    if isinstance(value, Instance):
        return Instance(value.cls, vm.guard, dict(value.attributes), model=value.model)
    return value if isinstance(value, Choice) else vm.library.copy(value)


def deep_copy(vm: Machine, value: Value, copies: dict[int, Value]) -> Value:
    if id(value) in copies:
        return copies[id(value)]
    vm.steps += 1
    result: Value
    if isinstance(value, Choice):
        result = Choice([(g, deep_copy(vm, v, copies)) for g, v in value.options], value.default)
    elif isinstance(value, Items):
        result = copies[id(value)] = vm.new_list([], value.kind, like=value)
        result.items += [deep_copy(vm, each, copies) for each in value.items]
    elif isinstance(value, Table):
        result = copies[id(value)] = containers.copy_table(vm, value)
        result.entries = {key: deep_copy(vm, v, copies) for key, v in value.entries.items()}
    elif isinstance(value, Instance):
        result = copies[id(value)] = Instance(value.cls, vm.guard, model=value.model)
        result.attributes = {key: deep_copy(vm, v, copies) for key, v in value.attributes.items()}
    elif isinstance(value, Partial):
        bound = value.arguments
        positional = [deep_copy(vm, each, copies) for each in bound.positional]
        result = Partial(value.function, Arguments(positional, bound.keywords))
    else:
        result = vm.library.copy(value)
    copies[id(value)] = result
    return result


def _add_argument(vm: Machine, given: Arguments) -> None:
    """Switches and choices are tried every way; other options keep only a text default."""
    parser, flags = given.get(0), [each for each in given.positional[1:] if isinstance(each, str)]
    if not isinstance(parser, Instance) or not flags:
        return
    flag = next((each for each in flags if each.startswith("--")), flags[0])
    name = str(given.get(None, "dest", flag.lstrip("-").replace("-", "_")))
    action = given.get(None, "action")
    default = given.get(
        None, "default", {"store_true": False, "store_false": True}.get(str(action))
    )
    choices, value = given.get(None, "choices"), Value()
    if isinstance(default, bool):
        value = vm.flag(name, default, not default)
    elif isinstance(default, str) and isinstance(choices, Items):
        value = default
        for other in choices.items[:8]:
            if other != default:
                value = vm.select(vm.guards.free(f"`{flag} {other}`", "", False), other, value)
    elif isinstance(default, str) and not re.search("path|dir|file|resume", name):
        value = default
    else:
        value = Unknown(name, Sort.NUMBER if isinstance(default, int | float) else Sort.ANY)
    parser.attributes[name] = value


def _parse_arguments(vm: Machine, given: Arguments) -> Value:
    parser = given.get(0)
    options = parser.attributes if isinstance(parser, Instance) else {}
    return _namespace(vm, Arguments([], options, is_open=True))


_PARSER_METHODS: dict[str, Model] = {
    "add_argument": _add_argument,
    "add_argument_group": _first,
    "add_mutually_exclusive_group": _first,
    "parse_args": _parse_arguments,
    "parse_known_args": lambda vm, given: vm.new_tuple(_parse_arguments(vm, given), Unknown()),
}
_FUNCTIONS: dict[str, Model] = {
    "functools.partial": lambda vm, given: Partial(given.get(0), given.rest()),
    "functools.wraps": _unchanging_decorator,
    "functools.reduce": _reduce,
    "functools.cached_property": lambda vm, given: Descriptor("cached_property", given.get(0)),
    "collections.namedtuple": _named_tuple_class,
    "collections.defaultdict": _default_dict,
    "collections.deque": _deque,
    "dataclasses.dataclass": _dataclass,
    "dataclasses.field": _field,
    "types.SimpleNamespace": _namespace,
    "argparse.Namespace": _namespace,
    "itertools.chain": _chain,
    "itertools.repeat": _repeat,
    "itertools.count": lambda vm, given: Range(given.get(0, "start", 0), number(), 1),
    "copy.copy": _shallow_copy,
    "copy.deepcopy": lambda vm, given: deep_copy(vm, given.get(0), {}),
    "typing.cast": lambda vm, given: given.get(1),
    "tqdm.trange": lambda vm, given: calls.call_with(
        vm, builtins.named(vm, "range"), *given.positional
    ),
    **dict.fromkeys(("tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm"), _first),
    **{
        f"operator.{name}": partial(
            lambda name, vm, given: operators.binary(vm, name, given.get(0), given.get(1)), name
        )
        for name in ("add", "sub", "mul")
    },
}
