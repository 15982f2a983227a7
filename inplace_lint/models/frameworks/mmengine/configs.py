"""`Config`: files in Python, YAML or JSON that inherit from their `_base_`."""

from functools import partial
from pathlib import Path

from .... import budgets
from ....give_ups import Reason
from ....interpreter import (
    containers,
    scopes,
    tables,
)
from ....interpreter.values import (
    Arguments,
    Items,
    Table,
    Unknown,
    Value,
)
from ....project.config_files import JSON, PYTHON, YAML, locate
from ...python import attribute_dicts, config_loaders, python_configs
from ...python.attribute_dicts import table_of
from ...torch.context import Torch
from ...torch.registry import class_model, nothing
from .. import training
from .exports import exported

CONFIG = class_model(
    *exported("ConfigDict", "mmengine.config.config", "mmcv.utils.config"),
    *exported("Config", "mmengine.config.config", "mmcv.utils.config"),
    base=attribute_dicts.BASE,
)
CONFIG.method("dump")(nothing)

_BASES, _REPLACING = "_base_", "_delete_"


@CONFIG.method("update", "merge")
def _update(torch: Torch, given: Arguments) -> None:
    for source in (*given.positional[1:], torch.vm.new_table(given.keywords)):
        attribute_dicts.merge(torch.vm, given.get(0), source, _REPLACING)


@CONFIG.method("merge_from_dict")
def _merge_options(torch: Torch, given: Arguments) -> None:
    """What comes from the command line is taken to be empty."""
    vm, options = torch.vm, table_of(given.get(1, "options"))
    for _, key, value in tables.pairs(vm, options) if options else ():
        change = config_loaders.nested(vm, str(key), value)
        attribute_dicts.merge(vm, given.get(0), change, _REPLACING)


@CONFIG.class_method("fromfile")
def _from_file(torch: Torch, given: Arguments) -> Value:
    read = partial(_read, torch, [])
    loaded = config_loaders.load(torch.vm, given.get(1, "filename"), PYTHON, read)
    return attribute_dicts.converted(torch.vm, torch.modelled(CONFIG.name), loaded)


def _read(torch: Torch, included: list[Path], path: Path) -> Value:
    vm = torch.vm
    included.append(path)
    if len(included) > budgets.CONFIG_INCLUDES:
        vm.give_up(Reason.UNREADABLE_CONFIG, f"{included[0].name}: {config_loaders.CIRCULAR}")
        return Unknown()
    if path.suffix in PYTHON:
        scope = python_configs.opened(vm, path)
        return _run_file(torch, included, scope) if scope else Unknown()
    own = config_loaders.read_file(vm, path, JSON if path.suffix in JSON else YAML)
    names = own.entries.pop(_BASES, None) if isinstance(own, Table) else None
    merged = _bases(torch, included, path, training.listed(torch, names))
    attribute_dicts.merge(vm, merged, own, _REPLACING)
    return merged


def _bases(torch: Torch, included: list[Path], path: Path, names: list[Value]) -> Table:
    vm, merged = torch.vm, torch.vm.new_table({})
    for name in names:
        found = locate(vm.project, path, name) if isinstance(name, str) else None
        containers.update(vm, merged, _read(torch, included, found) if found else Unknown())
    return merged


def _run_file(torch: Torch, included: list[Path], scope: scopes.ModuleScope) -> Value:
    """Its bases are what `_base_` lists, or in the newer style the files that it star-imports."""
    vm, source = torch.vm, scope.source
    scopes.run_aside(vm, scope, source.binders.get(_BASES, []))
    names = training.listed(torch, scope.variables.get(_BASES))
    for each in (each for each in source.star_imports if each.level):
        names.append(f"{'../' * (each.level - 1)}{each.module.replace('.', '/')}.py")
    base = attribute_dicts.converted(
        vm, torch.modelled(CONFIG.name), _bases(torch, included, source.path, names)
    )
    inherited = (table_of(base) or Table({})).entries
    scope.variables[_BASES] = base
    if source.star_imports:
        scope.variables.update({str(key): value for key, value in inherited.items()})
    own = {
        name: _without_braces(torch, value)
        for name, value in python_configs.run_rest(vm, scope).items()
        if name != _BASES and value is not inherited.get(name)
    }
    if source.star_imports:
        inherited.update(own)
    else:
        attribute_dicts.merge(vm, base, vm.new_table(own), _REPLACING)
    return attribute_dicts.copied(vm, base)


def _without_braces(torch: Torch, value: Value) -> Value:
    """`{{_base_.name}}` reads as a set in a set."""
    holder = Items([attribute_dicts.copied(torch.vm, value)])
    pending: list[Items | Table] = [holder]

    def bare(part: Value) -> Value:
        match part:
            case Items(kind="set", items=[Items(kind="set", items=[inner])]):
                return inner
            case Items() | Table():
                pending.append(part)
        return part

    for each in pending:
        if isinstance(each, Items):
            each.items = [bare(part) for part in each.items]
        else:
            each.entries = {key: bare(part) for key, part in each.entries.items()}
    return holder.items[0]
