"""Python's built-in functions and types."""

import builtins as python_builtins
from collections.abc import Callable
from functools import partial

from ...guards import TRUE
from ...interpreter import (
    attributes,
    calls,
    classes,
    conditions,
    containers,
    lookups,
    numbers,
    operators,
)
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Function,
    Instance,
    Items,
    Module,
    Native,
    Partial,
    Slice,
    Sort,
    Super,
    Table,
    Unknown,
    Value,
    is_constant,
    is_number,
    number,
)
from . import evaluation, iteration, methods, paths

Model = Callable[[Machine, Arguments], Value]


def exists(name: str) -> bool:
    return hasattr(python_builtins, name) or name == "__file__"


def named(vm: Machine, name: str) -> Value:
    if name == "__file__":
        return str(vm.frame.scope.module.source.path)
    key = f"builtins.{name}"
    if key not in vm.externals:
        vm.externals[key] = _make(vm, name)
    return vm.externals[key]


def _make(vm: Machine, name: str) -> Value:
    if name in _TYPES:
        members = methods.inherited(vm, name) if name in ("dict", "list") else {}
        members["<make>"] = Native(lambda _, given: _construct(vm, name, given), None)
        if name == "property":
            members["__get__"] = Native(_read_property, vm)
        if name == "dict":
            members["fromkeys"] = Native(_from_keys, vm, binds=False)
        return Class(name, [], members)
    if name == "object":
        return Class(name, [], {})
    if model := _FUNCTIONS.get(name) or iteration.FUNCTIONS.get(name):
        return Native(model, vm, name, binds=False)
    if name == "__name__":
        return ""
    return Native(lambda _, given: Unknown("", Sort.PLAIN), None, name, binds=False)


def _construct(vm: Machine, name: str, given: Arguments) -> Value:
    cls = given.get(0)
    if isinstance(cls, Class) and cls.scope and name in ("dict", "list"):
        contents = vm.new_table({}) if name == "dict" else vm.new_list([])
        return classes.initialised(vm, Instance(cls, vm.guard, contents=contents), given.rest())
    if isinstance(cls, Class) and cls.scope and name == "property":
        return Instance(cls, vm.guard, {"fget": given.get(1)})
    return _TYPES[name](vm, given.rest())


def _read_property(vm: Machine, given: Arguments) -> Value:
    return calls.call_with(vm, attributes.get(vm, given.get(0), "fget"), given.get(1))


def _from_keys(vm: Machine, given: Arguments) -> Value:
    table, keys = vm.new_table({}), containers.members(vm, given.get(0))
    for item in keys.items:
        present, key = vm.presence(item)
        vm.under(present, partial(containers.set_item, vm, table, key, given.get(1)))
    table.is_open |= keys.is_sampled
    return table


def type_of(vm: Machine, value: Value) -> Value:
    if isinstance(value, Instance):
        return value.cls
    if isinstance(value, Items):
        return value.cls or named(vm, value.kind)
    if isinstance(value, Table):
        return named(vm, "dict")
    if isinstance(value, Class | Slice):
        return named(vm, "type" if isinstance(value, Class) else "slice")
    if is_constant(value):
        return named(vm, type(value).__name__)
    found = vm.library.attribute(value, "__class__")
    if found is MISSING and isinstance(value, Unknown):
        return attributes.get(vm, value, "__class__")
    return Unknown() if found is MISSING else found


def _collection(kind: str, vm: Machine, given: Arguments) -> Value:
    if not given.positional:
        return vm.new_list([], kind)

    def convert(source: Value) -> Value:
        if isinstance(source, Unknown) and source.sort is not Sort.ANY:
            return source
        items = containers.members(vm, source)
        kept = dict.fromkeys(items.items) if kind == "set" else items.items
        return vm.new_list(list(kept), kind, like=items)

    return vm.each(given.get(0), convert)


def make_dict(vm: Machine, given: Arguments) -> Table:
    table = vm.new_table({})
    containers.update(vm, table, given.get(0))
    table.entries.update(given.keywords.items())
    table.is_open |= given.is_open
    return table


def _numeric(name: str, vm: Machine, given: Arguments) -> Value:
    values = given.positional
    if name in ("min", "max") and len(values) == 1:
        items = containers.members(vm, values[0])
        values = [Unknown()] if items.is_sampled else items.items
    is_cheap = name != "round" or len(values) == 1
    if is_cheap and values and all(isinstance(each, int | float | str) for each in values):
        try:
            result: Value = getattr(python_builtins, name)(*values)
            return numbers.fold("pos", result) if is_number(result) else result
        except (ArithmeticError, TypeError, ValueError):
            return number()
    if name == "abs" and (result := vm.library.operate("abs", values)) is not MISSING:
        return result
    if name == "float" and values:
        return vm.library.number_from(values[0])
    is_numeric = name in ("int", "float", "round") or any(map(is_number, values))
    return number() if is_numeric else Unknown()


def _text(vm: Machine, given: Arguments) -> Value:
    text = _spelt(given.get(0, default=""))
    return Unknown("", Sort.PLAIN) if text is None else text


def _spelt(value: Value) -> str | None:
    """Libraries key their tables by how a class prints."""
    if isinstance(value, Class) and value.scope:
        return f"<class '{value.scope.module.name or '__main__'}.{value.name}'>"
    return numbers.as_text(value)


def _identity(vm: Machine, given: Arguments) -> Value:
    def identity(value: Value) -> Value:
        if isinstance(value, Unknown):
            return value.remember("id", number())
        return vm.answers.identities.setdefault(value, len(vm.answers.identities) + 1)

    return vm.each(given.get(0), identity)


def _getattr(vm: Machine, given: Arguments) -> Value:
    owner, default = given.get(0), given.get(2, default=MISSING)

    def read(name: Value) -> Value:
        if not isinstance(name, str):
            return vm.each(owner, partial(_sought_member, vm))
        exists = TRUE if default is MISSING else attributes.has(vm, owner, name)
        return vm.select(exists, vm.under(exists, lambda: attributes.get(vm, owner, name)), default)

    return vm.each(given.get(1), read)


def _sought_member(vm: Machine, module: Value) -> Value:
    """What a name that is not known may pick from a module."""
    if isinstance(module, Unknown) and module.path == "torch.nn":
        return lookups.external(vm, "torch.nn.<some layer>")
    if not (vm.sought and isinstance(module, Module)):
        return Unknown()
    members = [lookups.module_member(vm, module.scope, name) for name in vm.sought.all_names]
    return vm.otherwise(vm.any_of(list(filter(vm.sought.matches, members))), Unknown)


def _setattr(vm: Machine, given: Arguments) -> None:
    owner, name = given.get(0), given.get(1)
    key = name if isinstance(name, str) else f"<set at {vm.now().time}>"
    attributes.assign(vm, owner, key, given.get(2, default=MISSING), vm.node)


def _hasattr(vm: Machine, given: Arguments) -> Value:
    name = given.get(1)
    exists = attributes.has(vm, given.get(0), name) if isinstance(name, str) else vm.either_way()
    return vm.boolean(exists)


def _names_of(vm: Machine, given: Arguments) -> Value:
    """Only for asking whether a name is among them."""
    contains = Native(lambda _, asked: _hasattr(vm, asked.after(given.get(0))), None, binds=False)
    return Instance(Class("list", [], {"__contains__": contains}, is_open=True))


def _issubclass(vm: Machine, given: Arguments) -> Value:
    def test(cls: Value) -> int:
        stand_in = Instance(cls) if isinstance(cls, Class) else cls
        return classes.is_instance(vm, stand_in, given.get(1))

    return vm.boolean(vm.any_option(given.get(0), test))


def _callable(vm: Machine, given: Arguments) -> Value:
    def test(value: Value) -> int:
        if isinstance(value, Unknown):
            return conditions.question(vm, value, "callable")
        if isinstance(value, Instance):
            return conditions.known(value.cls.is_open or classes.has_member(value.cls, "__call__"))
        return conditions.known(isinstance(value, Function | Native | Partial | Class))

    return vm.boolean(vm.any_option(given.get(0), test))


def _super(vm: Machine, given: Arguments) -> Value:
    function = vm.frame.function
    after = given.get(0, default=function.owner if function else None)
    instance = given.get(1, default=vm.frame.receiver)
    return Super(after, instance) if isinstance(after, Class) else Unknown()


def _eval(vm: Machine, given: Arguments) -> Value:
    text = given.get(0)
    if not isinstance(text, str):
        return _sought_member(vm, Module(vm.frame.scope.module))
    return evaluation.evaluated(vm, text)


def _import(vm: Machine, given: Arguments) -> Value:
    """Without a `fromlist`, it gives the outermost package."""
    is_inner = conditions.truth(vm, given.get(3, "fromlist")) == TRUE

    def load(name: Value) -> Value:
        wanted = name.partition(".")[0] if isinstance(name, str) and not is_inner else name
        return calls.call_with(vm, lookups.external(vm, "importlib.import_module"), wanted)

    return vm.each(given.get(0, "name"), load)


def leave(vm: Machine, given: Arguments) -> None:
    """Callers are taken to go on, since ruling the path out would hide what went before."""
    vm.leave(Unknown())


def descriptor(kind: str, vm: Machine, given: Arguments) -> Value:
    return Descriptor(kind, given.get(0), given.get(1))


_TYPES: dict[str, Model] = {
    **{kind: partial(_collection, kind) for kind in ("list", "tuple", "set")},
    **{name: partial(_numeric, name) for name in ("int", "float")},
    "frozenset": partial(_collection, "set"),
    "dict": make_dict,
    "str": _text,
    "property": partial(descriptor, "property"),
    "bytes": lambda vm, given: Unknown("", Sort.PLAIN),
    "NoneType": lambda vm, given: None,
    "bool": lambda vm, given: vm.boolean(conditions.truth(vm, given.get(0))),
    "type": lambda vm, given: vm.each(given.get(0), lambda value: type_of(vm, value)),
    "slice": lambda vm, given: Slice(
        *[None, *given.positional, None, None][len(given.positional) > 1 :][:3]
    ),
}
_FUNCTIONS: dict[str, Model] = {
    **{name: partial(_numeric, name) for name in ("min", "max", "abs", "round")},
    **{kind: partial(descriptor, kind) for kind in ("classmethod", "staticmethod")},
    "id": _identity,
    "len": lambda vm, given: containers.length(vm, given.get(0)),
    "isinstance": lambda vm, given: vm.boolean(classes.is_instance(vm, given.get(0), given.get(1))),
    "pow": lambda vm, given: operators.binary(vm, "pow", given.get(0), given.get(1)),
    "vars": lambda vm, given: attributes.get(vm, given.get(0, default=Unknown()), "__dict__"),
    "getattr": _getattr,
    "setattr": _setattr,
    "delattr": _setattr,
    "hasattr": _hasattr,
    "dir": _names_of,
    "issubclass": _issubclass,
    "callable": _callable,
    "super": _super,
    "eval": _eval,
    "__import__": _import,
    "open": paths.open_file,
    "globals": lambda vm, given: Module(vm.frame.scope.module),
    **dict.fromkeys(("exit", "quit"), leave),
}
