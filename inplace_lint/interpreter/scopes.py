"""Where variables live, and running a module's or a class's statements in their scope."""

from collections.abc import Iterable

from ..guards import FALSE, TRUE, Guard
from ..project.modules import SourceModule
from ..syntax import nodes
from ..syntax.limits import UnreadableError
from ..syntax.units import Unit
from .machine import Frame, Machine
from .values import (
    MISSING,
    Value,
)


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


def run_unit(vm: Machine, scope: ModuleScope, unit: Unit) -> None:
    scope.done.add(unit)
    head = unit.statements[0] if unit.members is not None else None
    if isinstance(head, nodes.Class):
        vm.evaluator.define_class(head, unit)
    else:
        vm.evaluator.run_block(unit.statements)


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
                run_unit(vm, scope, unit)
            else:
                vm.evaluator.run_block(unit.statements)
    except UnreadableError:
        if scope.module.source is vm.script:
            raise
    finally:
        vm.frame, vm.guard, vm.raised, vm.node, vm.calls, vm.iteration, vm.loops.sampling_since = (
            state
        )
        vm.attempt, vm.packages.entered_under = attempt, entered_under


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
