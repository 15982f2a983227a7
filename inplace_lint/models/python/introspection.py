"""`inspect`, and the other ways in which a library looks at the code that it is given."""

from collections.abc import Callable
from functools import partial

from ...interpreter import (
    attributes,
    calls,
    classes,
    conditions,
    containers,
    lookups,
    packages,
    reflection,
)
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Function,
    Module,
    Native,
    Partial,
    Unknown,
    Value,
    untracked,
)

Model = Callable[[Machine, Arguments], Value]

_KINDS = "POSITIONAL_ONLY POSITIONAL_OR_KEYWORD VAR_POSITIONAL KEYWORD_ONLY VAR_KEYWORD".split()
_EMPTY = ("inspect.Parameter.empty", "inspect.Signature.empty", "inspect._empty")


def imported(vm: Machine, path: str) -> Value:
    owner, _, name = path.rpartition(".")
    if path in _FUNCTIONS:
        return Native(_FUNCTIONS[path], vm, path, binds=False)
    if path in _EMPTY:
        return reflection.record("empty") if path == _EMPTY[0] else lookups.external(vm, _EMPTY[0])
    if owner == "inspect.Parameter" and name in _KINDS:
        return _KINDS.index(name)
    if path == "sys.modules":
        table = vm.new_table({})
        table.is_open = True
        table.load = lambda key: table.entries.update({key: packages.import_module(vm, key)})
        return table
    return MISSING


def unwrapped(vm: Machine, callee: Value) -> tuple[Function | None, int]:
    """The function that a call of something runs, and how many arguments are bound already."""
    bound = 0
    if isinstance(callee, Class):
        callee, bound = classes.find(vm, callee, "__init__"), 1
    elif isinstance(callee, Partial):
        bound, callee = len(callee.arguments.positional), callee.function
    seen = []
    while (
        isinstance(callee, Function) and "__wrapped__" in callee.attributes and callee not in seen
    ):
        seen.append(callee)
        callee = callee.attributes["__wrapped__"]
    return callee if isinstance(callee, Function) else None, bound


def _signature(vm: Machine, given: Arguments) -> Value:
    """Without its annotations, which bear on no tensor."""
    function, bound = unwrapped(vm, given.get(0))
    if function is None:
        return untracked()
    node, empty, table = function.node, lookups.external(vm, _EMPTY[0]), vm.new_table({})
    kinds: dict[str, Value] = {name: number for number, name in enumerate(_KINDS)}

    def add(name: str | None, kind: str, default: Value = empty) -> None:
        if name:
            own = {"name": name, "default": default, "kind": kinds[kind], "annotation": empty}
            table.entries[name] = reflection.record("Parameter", empty=empty, **own, **kinds)

    for group, kind, rest, rest_kind in (
        (node.positional[bound:], "POSITIONAL_OR_KEYWORD", node.rest, "VAR_POSITIONAL"),
        (node.keyword_only, "KEYWORD_ONLY", node.rest_keywords, "VAR_KEYWORD"),
    ):
        for each in group:
            add(each.name, kind, calls.default_of(vm, function, each) if each.default else empty)
        add(rest, rest_kind)
    return reflection.record("Signature", parameters=table, empty=empty, return_annotation=empty)


def _is_a(kinds: tuple[type, ...], vm: Machine, given: Arguments) -> Value:
    def test(value: Value) -> int:
        if isinstance(value, Unknown):
            return conditions.question(vm, value, kinds)
        return conditions.known(isinstance(value, kinds))

    return vm.boolean(vm.any_option(given.get(0), test))


def _annotations(with_bases: bool, vm: Machine, given: Arguments) -> Value:
    cls = given.get(0)
    if not isinstance(cls, Class):
        return untracked()
    return reflection.annotations(vm, [cls, *cls.ancestors] if with_bases else [cls])


def _update_wrapper(vm: Machine, given: Arguments) -> Value:
    wrapper, wrapped = given.get(0, "wrapper"), given.get(1, "wrapped")
    if isinstance(wrapper, Function) and isinstance(wrapped, Function):
        for name in ("__name__", "__qualname__", "__module__"):
            wrapper.attributes[name] = attributes.get(vm, wrapped, name)
        wrapper.attributes["__wrapped__"] = wrapped
    return wrapper


def _wraps(vm: Machine, given: Arguments) -> Value:
    return Partial(Native(_update_wrapper, vm), Arguments([], {"wrapped": given.get(0)}))


def _getter(read: Callable[[Machine, Value, Value], Value], vm: Machine, keys: Arguments) -> Value:
    def get(vm: Machine, given: Arguments) -> Value:
        found = [read(vm, given.get(0), key) for key in keys.positional]
        return found[0] if len(found) == 1 else vm.new_tuple(*found)

    return Native(get, vm, binds=False)


def _dotted_attribute(vm: Machine, value: Value, path: Value) -> Value:
    if not isinstance(path, str):
        return Unknown()
    for name in path.split("."):
        value = attributes.get(vm, value, name)
    return value


_FUNCTIONS: dict[str, Model] = {
    "inspect.signature": _signature,
    "inspect.isclass": partial(_is_a, (Class,)),
    "inspect.isfunction": partial(_is_a, (Function,)),
    "inspect.ismodule": partial(_is_a, (Module,)),
    "inspect.unwrap": lambda vm, given: unwrapped(vm, given.get(0))[0] or given.get(0),
    "inspect.get_annotations": partial(_annotations, False),
    "typing.get_type_hints": partial(_annotations, True),
    "functools.wraps": _wraps,
    "functools.update_wrapper": _update_wrapper,
    "operator.attrgetter": partial(_getter, _dotted_attribute),
    "operator.itemgetter": partial(_getter, containers.get_item),
}
