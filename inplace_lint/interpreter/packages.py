"""Installed packages: importing those that are in view, and noting how the others are used."""

import sys
from dataclasses import replace

from ..give_ups import Reason
from ..index.reading import facts
from ..syntax import nodes
from ..syntax.limits import UnreadableError
from ..syntax.units import Kind, Unit
from . import scopes
from .machine import Machine
from .state import Use
from .values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Function,
    Instance,
    Module,
    Native,
    Unknown,
    Value,
)

_NONE: frozenset[str] = frozenset()


def import_module(vm: Machine, name: str) -> Value:
    """By its full name. Gives `MISSING` unless its package is in view."""
    installed = vm.packages.installed
    if installed is None or name.partition(".")[0] not in vm.packages.followed:
        return MISSING
    try:
        if (source := installed.module(name)) is None:
            return MISSING
        source.binders  # noqa: B018
    except UnreadableError:
        vm.give_up(Reason.UNREADABLE_PACKAGE, name)
        return MISSING
    if source.path not in vm.modules:
        scope = scopes.module_scope(vm, source)
        scope.name, scope.package = name, name.partition(".")[0]
        scope.variables.update(__name__=name, __package__=_parent(scope, 1))
    return Module(vm.modules[source.path])


def full_name(importer: scopes.ModuleScope, name: str, level: int) -> str:
    """What a relative import means."""
    return f"{_parent(importer, level)}.{name}".strip(".") if level else name


def _parent(module: scopes.ModuleScope, level: int) -> str:
    parts = module.name.split(".")
    return ".".join(parts[: len(parts) - level + module.source.is_package])


def sole_import(scope: scopes.ModuleScope, unit: Unit, name: str) -> nodes.Import | None:
    """The one import in a statement that binds a name, if the rest of it need not be run.

    A package that exports lazily imports everything under `if TYPE_CHECKING`.
    """
    imports = [each for each in unit.imports if each.name == name]
    if len(imports) != 1 or unit.kind in (Kind.FUNCTION, Kind.CLASS):
        return None
    found = imports[0]
    is_own = found.level > 0 or found.module.partition(".")[0] == scope.package
    is_export = is_own and scope.source.is_package
    if scope.package:
        is_enough = is_export or (unit.kind is Kind.IMPORT and not facts(unit).inner)
    else:  # a project's plain import is run whole, since defining a class may register it
        is_enough = is_export and any(each.module != found.module for each in unit.imports)
    return nodes.Import(nodes.Site(unit, 0), *found) if is_enough else None


def is_absent(vm: Machine, name: str) -> bool:
    """Whether importing it is sure to fail, which is how a package tells what else there is."""
    installed, package = vm.packages.installed, name.partition(".")[0]
    return installed is not None and _is_third_party(vm, package) and not installed.path_of(package)


def star_sources(vm: Machine, scope: scopes.ModuleScope, name: str) -> list[str]:
    """The star import that gives a name, in a module that has too many to parse them all."""
    installed = vm.packages.installed
    stars = [each for unit in scope.source.binders.get("*", ()) for each in unit.imports]
    modules = [full_name(scope, each.module, each.level) for each in stars if each.member == "*"]

    def likeness(module: str) -> int:
        last = module.rpartition(".")[2].replace("_", "")
        return len(last) if name.lower().replace("_", "").startswith(last) else 0

    if installed is None or installed.path_of(f"{scope.name}.{name}"):
        return []
    ranked = sorted(modules, key=likeness, reverse=True)
    found = (each for each in ranked if installed.mentions(each, name))
    return [each for each, _ in zip(found, range(1), strict=False)]


def modelled(vm: Machine, method: Function) -> Value:
    """A package's method, or the model that stands for it in one class or in all."""
    assert method.owner is not None
    name, module = method.node.name, method.scope.module
    for owner in (f"{module.name}.{method.owner.name}", f"{module.package}.*"):
        if isinstance(model := vm.library.imported(f"{owner}.{name}"), Native):
            return replace(model, binds=True)
    return method


def behind(vm: Machine, value: Value) -> frozenset[str]:
    """The packages out of view whose source would tell what a value is."""
    while isinstance(value, Unknown):
        if value.path:
            package = value.path.partition(".")[0]
            is_unseen = package not in vm.packages.followed and _is_third_party(vm, package)
            return frozenset([package]) if is_unseen else _NONE
        if value in vm.packages.makers:
            return vm.packages.makers[value]
        value = value.parent
    if type(value) is Choice:
        return _NONE.union(*[behind(vm, option) for _, option in value.options])
    if type(value) is Instance:
        return value.cls.packages
    return value.packages if type(value) is Class else _NONE


def _is_third_party(vm: Machine, package: str) -> bool:
    return package not in sys.stdlib_module_names and not vm.library.replaces(package)


def note_call(vm: Machine, callee: Value, arguments: Arguments, result: Value) -> None:
    packages = behind(vm, callee)
    if packages and isinstance(callee, Unknown):
        if callee.path:  # it may wrap what it is given
            packages = packages.union(*[behind(vm, each) for each in arguments.values()])
        if isinstance(result, Unknown) and result is not callee.parent:
            vm.packages.makers.setdefault(result, packages)
        _note(vm, packages, callee, arguments, result)


def note_assignment(vm: Machine, owner: Unknown, name: str, value: Value) -> None:
    """The name is empty for an item."""
    if packages := behind(vm, owner):
        _note(vm, packages, owner, Arguments([], {name: value}), None)


def _note(
    vm: Machine, names: frozenset[str], subject: Unknown, given: Arguments, result: Value
) -> None:
    vm.packages.uses.append(Use(names, vm.now(), subject, given, result, vm.library.is_recording()))


def note_derived(vm: Machine, source: Value, value: Value) -> None:
    """For a copy of an unseen object, or what entering it gives."""
    if isinstance(value, Unknown) and value is not source and (packages := behind(vm, source)):
        vm.packages.makers[value] = packages
