"""Names and imports. A module's statements run only when one of their names is looked up."""

from functools import partial

from .. import budgets
from ..give_ups import Reason
from ..guards import TRUE
from ..syntax import nodes
from ..syntax.limits import UnreadableError
from ..syntax.units import Kind, Unit
from . import packages, registries
from .machine import Frame, Machine
from .scopes import ModuleScope, Scope, assign, module_scope, run_aside, run_unit
from .values import (
    CONSTANT_TYPES,
    MISSING,
    Arguments,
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


def run_script(vm: Machine, scope: ModuleScope) -> None:
    scope.is_running = True
    scope.variables["__name__"] = "__main__"
    vm.frame = Frame(scope)
    for unit in scope.source.units:
        if unit not in scope.done and not _can_wait(scope, unit):
            run_unit(vm, scope, unit)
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
    may_skip = scope.package or (len(units) == 1 and not scope.is_running)
    if may_skip and units and (only := packages.sole_import(scope, units[-1], name)):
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
        value = vm.probe(partial(vm.evaluator.call, hook, Arguments([name])))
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
    return _modelled_class(vm, value, node.member) or vm.evaluator.get_attribute(value, node.member)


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
        return unset if path == "os.environ" else vm.evaluator.get_attribute(unset, "get")
    if path not in vm.externals:
        value = vm.library.imported(path)
        if value is MISSING:
            value = Unknown(path.rpartition(".")[2])
            value.path, value.is_given = path, True
            value.is_untracked = path.endswith(".__version__")  # we cannot tell which ones exist
        vm.externals[path] = value
    return vm.externals[path]
