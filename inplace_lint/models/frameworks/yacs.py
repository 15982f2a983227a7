"""yacs, and the nodes of fvcore and Detectron2 that derive from its `CfgNode`."""

import ast
from contextlib import suppress
from functools import partial
from pathlib import Path

from ... import budgets
from ...give_ups import Reason
from ...interpreter import calls, containers, lookups
from ...interpreter.machine import Machine
from ...interpreter.values import Arguments, Items, Table, Unknown, Value
from ...project.config_files import YAML, locate
from ..python import attribute_dicts, config_loaders, paths
from ..torch.context import Torch
from ..torch.registry import class_model, nothing
from .interface import Framework

FRAMEWORK = Framework(packages=("yacs",))

NODE = class_model(
    "yacs.config.CfgNode",
    "fvcore.common.config.CfgNode",
    "detectron2.config.CfgNode",
    base=attribute_dicts.BASE,
)
NODE.method("freeze", "defrost", "set_new_allowed")(nothing)
NODE.method("dump")(lambda torch, given: Unknown())


@NODE.method("__init__")
def _initialise(torch: Torch, given: Arguments) -> None:
    attribute_dicts.merge(torch.vm, given.get(0), given.get(1, "init_dict"))


@NODE.method("clone")
def _clone(torch: Torch, given: Arguments) -> Value:
    return calls.call_with(torch.vm, lookups.external(torch.vm, "copy.deepcopy"), given.get(0))


@NODE.method("merge_from_other_cfg")
def _merge_other(torch: Torch, given: Arguments) -> None:
    attribute_dicts.merge(torch.vm, given.get(0), given.get(1, "cfg_other"))


@NODE.method("merge_from_file")
def _merge_file(torch: Torch, given: Arguments) -> None:
    vm = torch.vm
    if known := attribute_dicts.table_of(given.get(0)):
        vm.configs.keys.update(map(str, known.entries))
    loaded = config_loaders.load(vm, given.get(1, "cfg_filename"), YAML, partial(_read, vm, ()))
    attribute_dicts.merge(vm, given.get(0), loaded)


@NODE.class_method("load_cfg")
def _load(torch: Torch, given: Arguments) -> Value:
    name = paths.file_behind(given.get(1)) or Unknown()
    return calls.call_with(torch.vm, given.get(0), config_loaders.load(torch.vm, name, YAML))


def _read(vm: Machine, outer: tuple[Path, ...], path: Path) -> Value:
    """fvcore puts a file on top of its `_BASE_`."""
    if path in outer or len(outer) > budgets.CONFIG_INCLUDES:
        vm.give_up(Reason.UNREADABLE_CONFIG, f"{path.name}: {config_loaders.CIRCULAR}")
        return Unknown()
    config = config_loaders.parsed(vm, path, YAML)
    own = config_loaders.value_of(vm, _decoded(config.data)) if config else Unknown()
    name = own.entries.pop("_BASE_", None) if isinstance(own, Table) else None
    if not isinstance(name, str):
        return own
    found = locate(vm.project, path, name)
    base = _read(vm, (*outer, path), found) if found else Unknown()
    attribute_dicts.merge(vm, base, own)
    return base


def _decoded(data: object) -> object:
    """A string that is a Python literal stands for its value, as `(10, 20)` does."""
    if isinstance(data, dict):
        return {key: _decoded(each) for key, each in data.items()}
    if isinstance(data, str) and len(data) <= budgets.TEXT_LENGTH:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return ast.literal_eval(data)
    return data


@NODE.method("merge_from_list")
def _merge_list(torch: Torch, given: Arguments) -> None:
    """What comes from the command line is taken to be empty."""
    vm, listed = torch.vm, given.get(1, "cfg_list")
    items = listed.items if isinstance(listed, Items) and not listed.is_sampled else []
    for key, value in zip(items[::2], items[1::2], strict=False):
        if isinstance(key, str):
            *outer, last = key.split(".")
            node = given.get(0)
            for part in outer:
                node = containers.get_item(vm, node, part)
            if isinstance(value, str):
                value = config_loaders.value_of(vm, _decoded(value))
            containers.set_item(vm, node, last, value)
