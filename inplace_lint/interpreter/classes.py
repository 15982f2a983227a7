"""Classes: their definition, method resolution, construction and `isinstance`."""

from .. import budgets
from ..give_ups import Reason
from ..guards import FALSE, TRUE, Guard
from ..syntax import nodes
from ..syntax.limits import UnreadableError
from ..syntax.units import Unit
from . import conditions, decorators, packages, scopes
from .machine import Frame, Machine
from .values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Descriptor,
    Function,
    Generator,
    Instance,
    Items,
    Native,
    Partial,
    Range,
    Sort,
    Table,
    Unknown,
    Value,
    contents_of,
    options_of,
)

_OWNER = "<class>"
_PROTOCOLS = {
    "Iterable": "__iter__",
    "Collection": "__iter__",
    "Container": "__contains__",
    "Sized": "__len__",
    "Callable": "__call__",
}
_HARMLESS_BASES = ("abc.", "collections.abc.", "typing.", "typing_extensions.")


def being_defined(scope: scopes.Scope) -> Class | None:
    owner = scope.variables.get(_OWNER)
    return owner if isinstance(owner, Class) else None


def define(vm: Machine, node: nodes.Class, unit: Unit | None = None) -> None:
    """Given its `unit`, each member is run only when it is first needed."""
    bases = _bases(vm, node)
    known = [base for base in bases if isinstance(base, Class)]
    scope = scopes.Scope(vm.frame.scope, vm.guard)
    cls = Class(node.name, _linearise(known), scope.variables, scope=scope, at=node.at)
    scope.variables[_OWNER] = cls
    cls.is_open = any(
        base.is_open if isinstance(base, Class) else not _is_harmless(base) for base in bases
    )
    cls.packages = cls.packages.union(*[packages.behind(vm, base) for base in bases])
    cls.fields = list(dict.fromkeys(name for base in known[::-1] for name in base.fields))
    if unit is None:
        frame, vm.frame = vm.frame, Frame(scope)
        vm.evaluator.run_block(node.body)
        vm.frame = frame
        annotated = [s for s in node.body if type(s) is nodes.Assign and s.annotation is not None]
        cls.fields += [nodes.last_name(each.targets[0]) for each in annotated]
    else:
        cls.pending = dict(unit.members_by_name)
        cls.fields = list(dict.fromkeys([*cls.fields, *unit.annotated_members]))
    if cls.is_open:
        vm.library.complete_class(cls)
    for ancestor in cls.ancestors:
        ancestor.descendants.append(cls)
        if hook := ancestor.namespace.get("<subclassed>"):
            _call_with(vm, hook, cls)
    if (hook := find(vm, cls, "__init_subclass__", after=cls)) is not MISSING:
        vm.node = node
        vm.evaluator.call(hook, Arguments([cls]))
    scopes.assign(vm, node.name, decorators.decorate(vm, cls, node.decorators))


def _bases(vm: Machine, node: nodes.Class) -> list[Value]:
    if vm.effort.subclasses_waiting >= budgets.BASE_CLASSES:
        vm.node = node
        vm.give_up(Reason.BASE_CLASSES)
        return [Unknown() for _ in node.bases]
    vm.effort.subclasses_waiting += 1
    try:
        return [options_of(vm.evaluator.evaluate(base))[0][1] for base in node.bases]
    finally:
        vm.effort.subclasses_waiting -= 1


def _is_harmless(base: Value) -> bool:
    while isinstance(base, Unknown) and not base.path and base.parent is not None:
        base = base.parent
    return isinstance(base, Unknown) and base.path.startswith(_HARMLESS_BASES)


def _linearise(bases: list[Class]) -> list[Class]:
    """Depth first, keeping the last of each repeat. For the usual hierarchies this is C3."""
    order = [each for base in bases for each in (base, *base.ancestors)]
    return list(dict.fromkeys(order[::-1]))[::-1]


def own_member(vm: Machine, cls: Class, name: str) -> Value:
    if name in cls.pending and cls.scope:
        units = cls.pending.pop(name)
        for unit in units:
            # A class's own names are visible in its body: `forward = _run`, `@value.setter`.
            for other in _names_used_at_once(unit):
                own_member(vm, cls, other)
        scopes.run_aside(vm, cls.scope, units)
    return cls.namespace.get(name, MISSING)


def _names_used_at_once(member: Unit) -> list[str]:
    try:
        statements = member.statements
    except UnreadableError:
        return []
    heads = tuple(
        each._replace(body=()) if type(each) is nodes.Function else each for each in statements
    )
    return [each.name for each in nodes.walk(heads) if type(each) is nodes.Name]


def find(vm: Machine, cls: Class, name: str, after: Class | None = None) -> Value:
    if after is None and name in cls.found:
        return cls.found[name]
    order = [cls, *cls.ancestors]
    value: Value = MISSING
    for each in order[order.index(after) + 1 :] if after in order else order:
        if (value := own_member(vm, each, name)) is not MISSING:
            break
    if after is None:
        cls.found[name] = value
    return value


def has_member(cls: Class, name: str) -> bool:
    return any(name in each.namespace or name in each.pending for each in (cls, *cls.ancestors))


def bound(vm: Machine, member: Value, instance: Value, cls: Class) -> Value:
    """A class's member as seen through an instance, or through the class if that is `MISSING`."""
    if isinstance(member, Choice):
        return vm.each(member, lambda option: bound(vm, option, instance, cls))
    if isinstance(member, Descriptor):
        if member.kind == "staticmethod":
            return member.function
        if member.kind == "classmethod":
            return Partial(member.function, Arguments([cls]))
        return member if instance is MISSING else _call_with(vm, member.function, instance)
    if type(member) is Instance and has_member(member.cls, "__get__"):
        return call_method(vm, member, "__get__", None if instance is MISSING else instance, cls)
    is_method = isinstance(member, Function) or (isinstance(member, Native) and member.binds)
    return (
        Partial(member, Arguments([instance])) if is_method and instance is not MISSING else member
    )


def call_method(vm: Machine, instance: Value, name: str, *positional: Value) -> Value:
    """Gives `MISSING` if there is no such method."""
    if not isinstance(instance, Instance):
        return MISSING
    method = find(vm, instance.cls, name)
    if method is MISSING:
        return MISSING
    return _call_with(vm, bound(vm, method, instance, instance.cls), *positional)


def construct(vm: Machine, cls: Class, arguments: Arguments) -> Value:
    maker = find(vm, cls, "<make>")  # a modelled class whose objects are not `Instance`s
    if maker is not MISSING:
        return vm.evaluator.call(maker, arguments.after(cls))
    if (allocator := find(vm, cls, "__new__")) is not MISSING:
        made = vm.evaluator.call(allocator, arguments.after(cls))
        return vm.each(made, lambda option: _made_by_new(vm, cls, option, arguments))
    return initialised(vm, Instance(cls, vm.guard), arguments)


def _made_by_new(vm: Machine, cls: Class, made: Value, arguments: Arguments) -> Value:
    if isinstance(made, Unknown):  # from `object.__new__`
        made = Instance(cls, vm.guard)
    if isinstance(made, Instance) and made.cls.inherits(cls):
        return initialised(vm, made, arguments)
    return made


def initialised(vm: Machine, instance: Instance, arguments: Arguments) -> Instance:
    initialiser = find(vm, instance.cls, "__init__")
    if initialiser is not MISSING:
        outer = vm.effort.building_since
        # A trainer may do all its work in its constructor, and a package's model costs much of it.
        is_counted = not vm.packages.followed or (
            instance.cls.scope and instance.cls.scope.module.package
        )
        vm.effort.building_since = vm.spent if outer is None and is_counted else outer
        vm.evaluator.call(initialiser, arguments.after(instance))
        vm.effort.building_since = outer
    return instance


def field_values(vm: Machine, cls: Class, arguments: Arguments) -> dict[str, Value]:
    """Binds arguments to the fields of a dataclass or named tuple."""
    values = {}
    for position, name in enumerate(cls.fields):
        value = arguments.get(position, name, MISSING)
        if value is MISSING and not arguments.is_open:
            value = find(vm, cls, name)
            if isinstance(value, Descriptor):
                value = _call_with(vm, value.function)
        values[name] = Unknown(name) if value is MISSING else value
    return values


def is_instance(vm: Machine, value: Value, cls: Value) -> Guard:
    if isinstance(cls, Items):
        holds = FALSE
        for each in cls.items:
            holds = vm.guards.either(holds, is_instance(vm, value, each))
        return holds
    return vm.any_option(
        cls, lambda kind: vm.any_option(value, lambda option: _is_instance(vm, option, kind))
    )


def _is_instance(vm: Machine, value: Value, cls: Value) -> Guard:
    if cls is None:  # in a union
        return conditions.equal(vm, value, None)
    if isinstance(cls, Native) and cls.name == "functools.partial":
        return (
            conditions.question(vm, value, "is partial")
            if isinstance(value, Unknown)
            else conditions.known(isinstance(value, Partial))
        )
    if not isinstance(cls, Class | Unknown):
        return vm.either_way()
    if (answer := vm.library.is_instance(value, cls)) is not None:
        return answer
    if isinstance(value, Unknown):
        if value.sort is Sort.NUMBER and cls.name not in ("int", "float", "Number"):
            return FALSE
        words = f"`{value.name}` is a `{cls.name}`"
        is_one = conditions.question(vm, value, ("isinstance", cls), words)
        return vm.guards.without(is_one, conditions.equal(vm, value, None))
    own = vm.library.type_of(value)
    if isinstance(cls, Class):
        is_mapping = cls.name == "Mapping" and isinstance(contents_of(value), Table)
        return conditions.known(is_mapping or (isinstance(own, Class) and own.inherits(cls)))
    if cls.name in _PROTOCOLS and isinstance(value, Instance):
        is_one = has_member(value.cls, _PROTOCOLS[cls.name])
        return (
            vm.guards.doubtful() if value.cls.is_open and not is_one else conditions.known(is_one)
        )
    if cls.name in ("Iterable", "Collection", "Sized", "Container"):
        return conditions.known(isinstance(value, Items | str | Table | Range | Generator))
    if cls.name in ("Sequence", "List", "Tuple"):
        return conditions.known(isinstance(contents_of(value), Items | str))
    if cls.name in ("EnumMeta", "EnumType"):
        return conditions.known(isinstance(value, Class) and "__members__" in value.namespace)
    if cls.name == "Hashable":
        return conditions.known(
            not isinstance(value, Table) and getattr(value, "kind", "") != "list"
        )
    if cls.name == "Dict":
        return conditions.known(isinstance(contents_of(value), Table))
    if cls.name in ("Number", "Real", "Integral"):
        return conditions.known(isinstance(value, int | float))
    if cls.name == "Callable":
        return conditions.known(isinstance(value, Function | Native | Partial | Class))
    if cls.name == "FunctionType":
        return conditions.known(isinstance(value, Function | Native))
    is_unsure = isinstance(value, Instance) and value.cls.is_open
    return vm.guards.doubtful() if is_unsure else TRUE if cls.name == "Any" else FALSE


def _call_with(vm: Machine, callee: Value, *positional: Value) -> Value:
    return vm.evaluator.call(callee, Arguments(list(positional)))
