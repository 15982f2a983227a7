"""The parts of the standard library, and of its usual companions, that model code leans on."""

import keyword
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from ...guards import TRUE
from ...interpreter import (
    attributes,
    calls,
    containers,
    lookups,
    loops,
    numbers,
    operators,
    packages,
    scopes,
    statements,
    tables,
)
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Descriptor,
    Function,
    Instance,
    Items,
    Module,
    Native,
    Partial,
    Table,
    Unknown,
    Value,
    is_constant,
    number,
    untracked,
)
from . import (
    attribute_dicts,
    builtins,
    command_line,
    config_loaders,
    introspection,
    iteration_tools,
    mappings,
    paths,
    patterns,
    python_configs,
    records,
)

Model = Callable[[Machine, Arguments], Value]

_DICTS = (
    "collections.OrderedDict",
    "typing.OrderedDict",
    "weakref.WeakKeyDictionary",
    "weakref.WeakValueDictionary",
)


def imported(vm: Machine, path: str) -> Value:
    if path.startswith("torch."):  # by far the commonest question
        return MISSING
    if path in _FUNCTIONS:
        return Native(_FUNCTIONS[path], vm, path, binds=False)
    if path in _DICTS:
        return builtins.named(vm, "dict")
    if path == "argparse.ArgumentParser":
        return command_line.parser_class(vm)
    if path == "contextlib.ExitStack":
        return Class("ExitStack", [], {name: Native(run, vm) for name, run in _STACK.items()}, True)
    if path == "contextvars.ContextVar":
        return Class("ContextVar", [], {name: Native(run, vm) for name, run in _VARIABLE.items()})
    if path == "typing.TYPE_CHECKING":
        return True  # the imports under it are the ones that can be followed
    if path in ("math.pi", "math.inf", "math.e"):
        return number()
    if path.startswith(("math.", "random.rand", "random.uniform", "time.")):
        return Native(_any_number, vm, path, binds=False)
    found = (
        each.imported(vm, path)
        for each in (records, introspection, mappings, patterns, paths, attribute_dicts)
    )
    return next((each for each in found if each is not MISSING), MISSING)


def _first(vm: Machine, given: Arguments) -> Value:
    return given.get(0, "iterable", Unknown())


def _on_numbers(name: str, vm: Machine, given: Arguments) -> Value:
    """Depths and widths are rounded from constants."""
    values = given.positional
    if len(values) == 1 and isinstance(values[0], int | float):
        with suppress(ArithmeticError, ValueError):
            return numbers.fold("pos", getattr(math, name)(values[0]))
    return _any_number(vm, given)


def _any_number(vm: Machine, given: Arguments) -> Value:
    return vm.library.number_from(given.get(0))


def _cached(vm: Machine, given: Arguments) -> Value:
    """A cached answer about the environment stays the same, and is not paid for again."""
    function, results = given.get(0), dict[tuple[Value, ...], Value]()
    if not isinstance(function, Function):
        return Native(_cached, vm) if is_constant(function) else function
    if not function.scope.module.package or function.owner:
        return function

    def run(vm: Machine, inner: Arguments) -> Value:
        key = (*inner.keywords, *inner.values())
        if not all(map(is_constant, key)):
            return calls.call(vm, function, inner)
        if key not in results:
            guard, vm.guard = vm.guard, TRUE
            attempt, vm.attempt = vm.attempt, None
            results[key] = calls.call(vm, function, inner)
            vm.guard, vm.attempt = guard, attempt
        return vm.narrow(results[key])

    return Native(run, vm)


def _find_spec(vm: Machine, given: Arguments) -> Value:
    name = given.get(0, "name")
    if not (vm.package and isinstance(name, str)):
        return Unknown()
    return None if packages.is_absent(vm, name) else untracked()


def _default_dict(vm: Machine, given: Arguments) -> Value:
    table = builtins.make_dict(vm, given.rest())
    table.factory = given.get(0)
    return table


def _deque(vm: Machine, given: Arguments) -> Value:
    if given.get(1, "maxlen") is not None:
        return Unknown()  # it forgets, and we would not
    return calls.call(vm, builtins.named(vm, "list"), Arguments(given.positional[:1]))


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
        result = Instance(value.cls, vm.guard, dict(value.attributes), model=value.model)
        result.internals = dict(value.internals)
        result.contents = cast(Items | Table | None, _shallow_copy(vm, Arguments([value.contents])))
        return result
    return value if isinstance(value, Choice) else vm.library.copy(value)


def deep_copy(vm: Machine, value: Value, copies: dict[int, Value]) -> Value:
    if id(value) in copies:
        return copies[id(value)]
    vm.effort.steps += 1
    result: Value
    if isinstance(value, Choice):
        result = Choice([(g, deep_copy(vm, v, copies)) for g, v in value.options], value.default)
    elif isinstance(value, Items):
        result = copies[id(value)] = vm.new_list([], value.kind, like=value)
        result.items += [deep_copy(vm, each, copies) for each in value.items]
    elif isinstance(value, Table):
        result = copies[id(value)] = tables.copy(vm, value)
        result.entries = {key: deep_copy(vm, v, copies) for key, v in value.entries.items()}
    elif isinstance(value, Instance):
        result = copies[id(value)] = Instance(value.cls, vm.guard, model=value.model)
        result.attributes = {key: deep_copy(vm, v, copies) for key, v in value.attributes.items()}
        result.internals = {key: deep_copy(vm, v, copies) for key, v in value.internals.items()}
        result.contents = cast(Items | Table | None, deep_copy(vm, value.contents, copies))
    elif isinstance(value, Partial):
        bound = value.arguments
        positional = [deep_copy(vm, each, copies) for each in bound.positional]
        result = Partial(value.function, Arguments(positional, bound.keywords))
    else:
        result = vm.library.copy(value)
        packages.note_derived(vm, value, result)
    copies[id(value)] = result
    return result


def _import_module(vm: Machine, given: Arguments) -> Value:
    def load(name: Value) -> Value:
        if not isinstance(name, str) or not name:
            return _sought_module(vm)
        path, package = name.lstrip("."), given.get(1, "package")
        if name == f".{path}" and isinstance(package, str) and package not in ("", "__main__"):
            name = path = package + name
        return lookups.import_module(vm, vm.frame.scope.module, path, len(name) - len(path))

    return vm.each(given.get(0, "name"), load)


def _sought_module(vm: Machine) -> Value:
    unit = vm.node.at.unit
    paths = vm.sought.imports.get((unit.path, unit.line), ()) if vm.sought else ()
    modules: list[Value] = [Module(scopes.module_scope(vm, vm.project.read(p))) for p in paths]
    return vm.otherwise(vm.any_of(modules), Unknown)


def _single_dispatch(vm: Machine, given: Arguments) -> Value:
    """The function as written is only the fallback, so running it would mislead."""
    return Native(lambda _, inner: vm.library.call_unknown(Unknown(), inner), None)


def _entered(stack: Value) -> list[Value]:
    if not isinstance(stack, Instance):
        return []
    stack.model = stack.model or []
    return cast(list[Value], stack.model)


def _enter_context(vm: Machine, given: Arguments) -> Value:
    _entered(given.get(0)).append(vm.only_if(vm.guard, given.get(1)))
    return statements.send_to_manager(vm, given.get(1), "__enter__")


def _unwind(vm: Machine, given: Arguments) -> None:
    managers = _entered(given.get(0))
    while managers:
        statements.send_to_manager(vm, managers.pop(), "__exit__", None, None, None)


def _set_variable(vm: Machine, given: Arguments) -> Value:
    """The token that it gives is the old value."""
    token = vm.new_tuple(attributes.get(vm, given.get(0), "value"))
    attributes.assign(vm, given.get(0), "value", given.get(1))
    return token


_VARIABLE: dict[str, Model] = {
    "__init__": lambda vm, given: attributes.assign(
        vm, given.get(0), "value", given.get(None, "default", Unknown())
    ),
    "get": lambda vm, given: attributes.get(vm, given.get(0), "value"),
    "set": _set_variable,
    "reset": lambda vm, given: attributes.assign(
        vm, given.get(0), "value", containers.get_item(vm, given.get(1), 0)
    ),
}
_STACK: dict[str, Model] = {
    "__enter__": _first,
    "__exit__": _unwind,
    "close": _unwind,
    "enter_context": _enter_context,
}


def _operate(name: str, in_place: bool, vm: Machine, given: Arguments) -> Value:
    return operators.binary(vm, name, given.get(0), given.get(1), in_place)


_FUNCTIONS: dict[str, Model] = {
    "importlib.import_module": _import_module,
    "sys.exit": lambda vm, given: builtins.leave(vm, given),
    "types.MethodType": lambda vm, given: Partial(given.get(0), given.rest()),
    "functools.singledispatch": _single_dispatch,
    "functools.partial": lambda vm, given: Partial(given.get(0), given.rest()),
    "functools.lru_cache": _cached,
    "functools.cache": _cached,
    "importlib.util.find_spec": _find_spec,
    "keyword.iskeyword": lambda vm, given: given.get(0) in keyword.kwlist,
    **{f"math.{name}": partial(_on_numbers, name) for name in ("ceil", "floor", "sqrt", "log2")},
    "functools.reduce": _reduce,
    "functools.cached_property": lambda vm, given: Descriptor("cached_property", given.get(0)),
    "collections.defaultdict": _default_dict,
    "collections.deque": _deque,
    **iteration_tools.FUNCTIONS,
    **config_loaders.FUNCTIONS,
    **python_configs.FUNCTIONS,
    "argparse.FileType": lambda vm, given: Native(paths.open_file, vm, "open", binds=False),
    "copy.copy": _shallow_copy,
    "copy.deepcopy": lambda vm, given: deep_copy(vm, given.get(0), {}),
    "typing.cast": lambda vm, given: given.get(1),
    "tqdm.trange": lambda vm, given: calls.call_with(
        vm, builtins.named(vm, "range"), *given.positional
    ),
    **dict.fromkeys(("tqdm.tqdm", "tqdm.auto.tqdm", "tqdm.notebook.tqdm"), _first),
    **{
        f"operator.{prefix}{name}": partial(_operate, name, bool(prefix))
        for name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul")
        for prefix in ("", "i")
    },
    "operator.getitem": lambda vm, given: containers.get_item(vm, given.get(0), given.get(1)),
    "operator.setitem": lambda vm, given: containers.set_item(
        vm, given.get(0), given.get(1), given.get(2)
    ),
}
