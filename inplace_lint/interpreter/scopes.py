"""Names. A module's top-level statements run only when one of their names is looked up."""

from collections.abc import Iterable
from functools import partial

from .. import budgets
from ..give_ups import Reason
from ..guards import FALSE, TRUE, Guard
from ..project.modules import SourceModule
from ..syntax import nodes
from ..syntax.limits import UnreadableError
from ..syntax.units import Kind, Unit
from . import attributes, calls, classes, packages, registries, statements
from .machine import Frame, Machine
from .values import (
    CONSTANT_TYPES,
    MISSING,
    Choice,
    Class,
    Function,
    Instance,
    Items,
    Module,
    Native,
    Table,
    Unknown,
    Value,
)

_CARRY_NO_GRAPH = CONSTANT_TYPES | {Class, Function, Module, Native}
_ENVIRONMENT_VARIABLES = ("os.environ", "os.getenv")


class Scope:
    __slots__ = ("declared", "exists_when", "module", "parent", "variables")

    def __init__(self, parent: "Scope", exists_when: Guard) -> None:
        self.variables: dict[str, Value] = {}
        self.parent: Scope | None = parent
        self.module: ModuleScope = parent.module
        self.exists_when = exists_when
        self.declared: dict[str, Scope] | None = None  # by `global` and `nonlocal`


class ComprehensionScope(Scope):
    __slots__ = ()


class ModuleScope(Scope):
    __slots__ = ("done", "is_running", "name", "package", "source")

    def __init__(self, source: SourceModule) -> None:
        self.variables, self.parent, self.module = {}, None, self
        self.exists_when, self.declared = TRUE, None
        self.source = source
        self.name = self.package = ""  # its full name and the first part of it, if it is installed
        self.done: set[Unit | tuple[str, Unit]] = set()  # a pair, for one name of an import
        self.is_running = False  # its statements run in order, as a script's do


def module_scope(vm: Machine, source: SourceModule) -> ModuleScope:
    if source.path not in vm.modules:
        vm.modules[source.path] = ModuleScope(source)
    return vm.modules[source.path]


def run_script(vm: Machine, scope: ModuleScope) -> None:
    scope.is_running = True
    scope.variables["__name__"] = "__main__"
    vm.frame = Frame(scope)
    for unit in scope.source.units:
        if unit not in scope.done and not _can_wait(scope, unit):
            _run_unit(vm, scope, unit)
            vm.guard = vm.guard or TRUE


def _can_wait(scope: ModuleScope, unit: Unit) -> bool:
    if unit.kind is Kind.IMPORT and "*" in unit.names:
        return True
    is_definition = unit.kind in (Kind.FUNCTION, Kind.CLASS, Kind.IMPORT)
    binders = scope.source.binders
    return (
        is_definition
        and not registries.may_register(scope, unit)
        and all(each.kind is unit.kind for name in unit.names for each in binders[name])
    )


def _run_unit(vm: Machine, scope: ModuleScope, unit: Unit) -> None:
    scope.done.add(unit)
    head = unit.statements[0] if unit.members is not None else None
    if isinstance(head, nodes.Class):
        classes.define(vm, head, unit)
    else:
        statements.run_block(vm, unit.statements)


def run_aside(vm: Machine, scope: Scope, units: Iterable[Unit]) -> None:
    """Run definitions that were put off, as if at import time."""
    state = vm.frame, vm.guard, vm.raised, vm.node, vm.calls, vm.iteration, vm.loops.sampling_since
    attempt, vm.attempt = vm.attempt, None
    entered_under, vm.packages.entered_under = vm.packages.entered_under, TRUE
    try:
        for unit in units:
            vm.frame, vm.guard, vm.raised = Frame(scope), TRUE, FALSE
            vm.calls, vm.iteration, vm.loops.sampling_since = None, None, -1
            if isinstance(scope, ModuleScope):
                _run_unit(vm, scope, unit)
            else:
                statements.run_block(vm, unit.statements)
    except UnreadableError:
        if scope.module.source is vm.script:
            raise
    finally:
        vm.frame, vm.guard, vm.raised, vm.node, vm.calls, vm.iteration, vm.loops.sampling_since = (
            state
        )
        vm.attempt, vm.packages.entered_under = attempt, entered_under


def lookup(vm: Machine, name: str) -> Value:
    scope: Scope | None = vm.frame.scope
    while scope is not None:
        value = scope.variables.get(name, MISSING)
        if value is not MISSING:
            if vm.iteration and vm.bindings and type(value) not in _CARRY_NO_GRAPH:
                vm.bindings.read(scope, name, vm.time, vm.iteration)
            return vm.narrow(value) if type(value) is Choice else value
        scope = scope.parent
    module = vm.frame.scope.module
    value = MISSING if name in module.source.binders else vm.library.builtin(name)
    if value is MISSING:
        value = module_member(vm, module, name)
    if value is MISSING:
        implied = vm.library.implied_import(name)
        value = external(vm, implied) if implied else Unknown(name)
    module.variables[name] = value
    return vm.narrow(value)


def assign(vm: Machine, name: str, value: Value, target: nodes.Node | None = None) -> None:
    scope = vm.frame.scope
    if scope.declared:
        scope = scope.declared.get(name, scope)
    old = scope.variables.get(name, MISSING)
    scope.variables[name] = value if old is MISSING else vm.updated(old, value, scope.exists_when)
    if vm.bindings and target:
        vm.bindings.bind(scope, name, vm.now(), target, value)


def declare(vm: Machine, node: nodes.Declare) -> None:
    scope = vm.frame.scope
    scope.declared = scope.declared or {}
    for name in node.names:
        owner = scope.module if node.is_global else scope.parent or scope
        while owner.parent and name not in owner.variables:
            owner = owner.parent
        scope.declared[name] = owner


def module_member(vm: Machine, scope: ModuleScope, name: str, depth: int = 0) -> Value:
    if name in scope.variables:
        return scope.variables[name]
    if scope.package and (model := vm.library.imported(f"{scope.name}.{name}")) is not MISSING:
        return scope.variables.setdefault(name, model)
    try:
        binders = scope.source.binders
    except UnreadableError:
        return MISSING
    units = binders.get(name, [])
    if scope.package and units and (only := packages.sole_import(scope, units[-1], name)):
        if (name, units[-1]) not in scope.done:
            scope.done.add((name, units[-1]))
            scope.variables[name] = _imported(vm, scope, only)
        units = []
    elif scope.is_running:
        units = [unit for unit in units if _can_wait(scope, unit)]
    elif any(unit.kind is Kind.SCRIPT for unit in units):
        units = [unit for unit in units if unit.kind is Kind.IMPORT]
    run_aside(vm, scope, (unit for unit in units if unit not in scope.done))
    value = scope.variables.get(name, MISSING)
    if value is MISSING and not name.startswith("_"):
        if depth < budgets.STAR_IMPORT_DEPTH:
            return _from_stars(vm, scope, name, depth)
        vm.give_up(Reason.IMPORTS)
    if isinstance(value, Table | Instance | Items | Class) and not scope.is_running:
        registries.fill(vm, scope, name, value)
    return value


def _from_stars(vm: Machine, scope: ModuleScope, name: str, depth: int) -> Value:
    stars = [(each.module, each.level) for each in reversed(scope.source.star_imports)]
    if scope.package and not stars:
        stars = [(each, 0) for each in packages.star_sources(vm, scope, name)]
    for path, level in stars:
        module = import_module(vm, scope, path, level)
        if isinstance(module, Unknown):
            value = vm.library.imported(f"{module.path}.{name}")
        elif isinstance(module, Module) and _may_export(vm, module.scope, name):
            value = module_member(vm, module.scope, name, depth + 1)
        else:
            continue
        if value is not MISSING:
            return value
    return MISSING


def _may_export(vm: Machine, scope: ModuleScope, name: str) -> bool:
    installed, source = vm.packages.installed, scope.source
    if not (scope.package and installed):
        return source.may_export(name)
    if source.is_package:
        return source.may_export(name) or "*" in source.binders
    is_possible = installed.mentions(scope.name, name) or installed.mentions(scope.name, "import *")
    return is_possible and source.may_export(name)


def module_attribute(vm: Machine, module: Module, name: str) -> Value:
    return vm.otherwise(find_in_module(vm, module, name), lambda: Unknown(name))


def find_in_module(vm: Machine, module: Module, name: str) -> Value:
    scope = module.scope
    if name == "__dict__":
        return module
    value = module_member(vm, scope, name)
    if value is MISSING and scope.source.is_package:
        inner = import_module(vm, scope, name, 1)
        value = inner if isinstance(inner, Module) else MISSING
    if value is MISSING and (hook := module_member(vm, scope, "__getattr__")) is not MISSING:
        value = statements.probe(vm, partial(calls.call_with, vm, hook, name))
    return value


def import_module(vm: Machine, importer: ModuleScope, name: str, level: int) -> Value:
    if importer.package:
        name, level = packages.full_name(importer, name, level), 0
    elif level or not vm.library.replaces(name.partition(".")[0]):
        source = vm.project.resolve(name, level, importer.source, vm.script)
        if source and (level or source is not importer.source):
            return Module(module_scope(vm, source))
    if level:
        return Unknown(name)
    installed = packages.import_module(vm, name)
    return external(vm, name) if installed is MISSING else installed


def run_import(vm: Machine, node: nodes.Import) -> None:
    if node.member == "*":
        return
    scope, name = vm.frame.scope.module, node.module
    if vm.attempt and scope.package and not node.level and packages.is_absent(vm, name):
        vm.attempt.caught = vm.guards.either(vm.attempt.caught, vm.guard)
    assign(vm, _bound_name(node), _imported(vm, scope, node))


def _bound_name(node: nodes.Import) -> str:
    return node.alias or node.member or node.module.partition(".")[0]


def _imported(vm: Machine, importer: ModuleScope, node: nodes.Import) -> Value:
    name = node.module if node.member or node.alias else _bound_name(node)
    value = import_module(vm, importer, name, node.level)
    if not node.member:
        return value
    return _modelled_class(vm, value, node.member) or attributes.get(vm, value, node.member)


def _modelled_class(vm: Machine, module: Value, name: str) -> Class | None:
    """A framework's base class is taken from its model even inside the framework's own source."""
    if not isinstance(module, Module) or module.scope.package:
        return None
    path = module.scope.source.path
    found = vm.library.imported(f"{path.parent.name}.{path.stem}.{name}")
    return found if isinstance(found, Class) and found.is_open else None


def external(vm: Machine, path: str) -> Value:
    """A name from outside the project."""
    if path in _ENVIRONMENT_VARIABLES and vm.package:  # a package is taken as it is by default
        unset = vm.new_table({})
        return unset if path == "os.environ" else attributes.get(vm, unset, "get")
    if path not in vm.externals:
        value = vm.library.imported(path)
        if value is MISSING:
            value = Unknown(path.rpartition(".")[2])
            value.path, value.is_given = path, True
            value.is_untracked = path.endswith(".__version__")  # we cannot tell which ones exist
        vm.externals[path] = value
    return vm.externals[path]
