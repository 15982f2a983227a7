"""Python files that a program loads by their paths, as it does its configs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ...give_ups import Reason
from ...interpreter import attributes, reflection, scopes
from ...interpreter.machine import Machine
from ...interpreter.values import Arguments, Class, Instance, Module, Native, Unknown, Value
from ...project.config_files import PYTHON
from ...syntax.limits import UnreadableError
from ...syntax.units import Kind
from . import config_loaders, paths

Model = Callable[[Machine, Arguments], Value]


def opened(vm: Machine, path: Path) -> scopes.ModuleScope | None:
    """A scope of its own, in which nothing has run yet."""
    try:
        source = vm.project.read(path)
        source.binders  # noqa: B018
    except UnreadableError as refusal:
        vm.give_up(Reason.UNREADABLE_CONFIG, f"{path.name}: {refusal}")
        return None
    vm.configs.read[path] = source.text
    scope = scopes.ModuleScope(source)
    vm.modules.setdefault(path, scope)
    return scope


def run_rest(vm: Machine, scope: scopes.ModuleScope) -> dict[str, Value]:
    """Gives the names that it binds."""
    units = [each for each in scope.source.units if each.kind is not Kind.SCRIPT]
    scopes.run_aside(vm, scope, (each for each in units if each not in scope.done))
    return {name: value for name, value in scope.variables.items() if name in scope.source.binders}


def _module(vm: Machine, name: Value) -> Value:
    def read(path: Path) -> Value:
        if (scope := opened(vm, path)) is None:
            return Unknown()
        starred = Native(lambda _, given: attributes.get(vm, Module(scope), str(given.get(1))), vm)
        cls = Class("module", [], {"__getattr__": starred}, bool(scope.source.star_imports))
        return Instance(cls, vm.guard, run_rest(vm, scope))

    return config_loaders.load(vm, name, PYTHON, read)


def _loader(vm: Machine, given: Arguments) -> Value:
    """It is also its own spec. The file runs when the module is made, not in `exec_module`."""
    name = vm.each(given.get(1, "location", given.get(None, "path")), paths.name_of)
    load = Native(lambda _, asked: _module(vm, name), None)
    loader = reflection.record("SourceFileLoader", load_module=load)
    loader.attributes.update(loader=loader, exec_module=Native(lambda _, asked: None, None))
    return loader


def _module_from_spec(vm: Machine, given: Arguments) -> Value:
    spec = given.get(0, "spec")
    load = spec.attributes.get("load_module") if isinstance(spec, Instance) else None
    return load.run(load.context, given) if isinstance(load, Native) else Unknown()


def _run_path(vm: Machine, given: Arguments) -> Value:
    return vm.each(_module(vm, given.get(0, "path_name")), partial(_names_in, vm))


def _names_in(vm: Machine, module: Value) -> Value:
    return attributes.get(vm, module, "__dict__")


FUNCTIONS: dict[str, Model] = {
    "importlib.util.spec_from_file_location": _loader,
    "importlib.machinery.SourceFileLoader": _loader,
    "importlib.util.module_from_spec": _module_from_spec,
    "runpy.run_path": _run_path,
}
