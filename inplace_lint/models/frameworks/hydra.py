"""Hydra: composing a config from its defaults lists, and building objects from `_target_`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ... import budgets
from ...give_ups import Reason
from ...interpreter import calls, lookups, tables
from ...interpreter.configs import Pick, Suspects
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Instance,
    Items,
    Native,
    Partial,
    Table,
    Unknown,
    Value,
)
from ...project.config_files import YAML, files_under
from ..python import attribute_dicts, config_choices, config_loaders, paths
from ..python.attribute_dicts import table_of
from ..torch.context import Torch
from ..torch.registry import class_model, function
from .interface import Framework

FRAMEWORK = Framework(packages=("hydra",), builders=("instantiate",))

STORE = class_model("hydra.core.config_store.ConfigStore")

_SELF, _GLOBAL = "_self_", "_global_"
_OWN_KEYS = ("_target_", "_partial_", "_recursive_", "_convert_", "_args_")


def _state(torch: Torch) -> Instance:
    """The one `ConfigStore`, which also keeps the folder that `initialize` was given."""
    store = Instance(torch.modelled(STORE.name), internals={"nodes": Table({})})
    found = torch.vm.externals.setdefault("<hydra>", store)
    assert isinstance(found, Instance)
    return found


STORE.class_method("instance")(lambda torch, given: _state(torch))


@STORE.method("store")
def _store(torch: Torch, given: Arguments) -> None:
    name, group, nodes = (
        given.get(1, "name"),
        given.get(3, "group"),
        _state(torch).internals["nodes"],
    )
    if isinstance(name, str) and isinstance(nodes, Table):
        nodes.entries[f"{group}/{name}" if isinstance(group, str) else name] = given.get(2, "node")


def _folder(vm: Machine, name: Value) -> Value:
    """A relative one starts at the file that names it."""
    name = paths.name_of(name)
    here = vm.frame.scope.module.source.path.parent
    return os.path.normpath(here / (name or ".")) if isinstance(name, str | None) else Unknown()


@function("hydra.main")
def _main(torch: Torch, given: Arguments) -> Value:
    vm, name = torch.vm, given.get(1, "config_name")
    folder = _folder(vm, given.get(0, "config_path"))

    def run(task: Value, passed: Arguments) -> Value:
        if any(table_of(each) for each in passed.values()):
            return calls.call(vm, task, passed)
        pick = config_choices.chosen(vm, partial(_other_options, torch, folder))
        overrides = [pick.choice] if pick and pick.choice else []
        return calls.call_with(vm, task, _Composer(torch, folder, overrides).compose(name))

    return Native(lambda _, decorated: Native(run, decorated.get(0), binds=False), None)


def _other_options(torch: Torch, folder: Value, is_suspect: Suspects) -> list[Pick]:
    """The defaults, then the files of config groups that the command line could pick instead."""
    vm, usual = torch.vm, Pick("", "")
    if not isinstance(folder, str):
        return [usual]
    groups = [
        each
        for each in files_under(vm.project, Path(folder), YAML)
        if each.parent != Path(folder) and each not in vm.configs.read
    ]
    vm.configs.is_partial |= len(groups) > budgets.CONFIGS_COMPARED
    read, others = (
        [found for each in listed if (found := config_choices.outline(vm, each, YAML))]
        for listed in (vm.configs.read, config_choices.spread(groups))
    )
    others = [each for each in others if _may_bear_on_model(vm, each)]
    traits = frozenset(trait for each in read for trait in each.traits)
    first = config_choices.Outline(Path(folder), frozenset(), traits)
    picks = [usual]
    for each in config_choices.most_distinct([first], others, is_suspect)[1:]:
        group = each.path.parent.relative_to(folder).as_posix()
        is_listed = any(other.parent == each.path.parent for other in vm.configs.read)
        override = f"{'' if is_listed else '+'}{group}={each.path.stem}"
        picks.append(Pick(override, f"it is run with `{override}`"))
    return picks


def _may_bear_on_model(vm: Machine, option: config_choices.Outline) -> bool:
    """One whose targets are all a package's, as a logger's or a sweeper's are, cannot."""
    pairs = (each for each in option.traits if isinstance(each, tuple))
    packages = {str(each[1]).partition(".")[0] for each in pairs if each[0] == "_target_"}
    is_own = (vm.project.resolve(each, 0, vm.script, vm.script) for each in packages if each)
    return not packages or "torch" in packages or any(is_own)


@function("hydra.initialize", "hydra.initialize_config_dir")
def _initialise(torch: Torch, given: Arguments) -> Value:
    name = given.get(0, "config_path", given.get(None, "config_dir"))
    _state(torch).internals["folder"] = _folder(torch.vm, name)
    return Unknown()


@function("hydra.compose")
def _compose(torch: Torch, given: Arguments) -> Value:
    listed = given.get(1, "overrides")
    overrides = [
        each
        for each in (listed.items if isinstance(listed, Items) else ())
        if isinstance(each, str)
    ]
    composer = _Composer(torch, _state(torch).internals.get("folder"), overrides)
    return composer.compose(given.get(0, "config_name"))


@dataclass
class _Composer:
    torch: Torch
    folder: Value
    overrides: list[str]
    options: dict[str, Value] = field(default_factory=dict)  # by group, as overridden
    unused: dict[str, str] = field(default_factory=dict)  # those that no defaults list has yet
    count: int = 0

    def compose(self, name: Value) -> Value:
        vm = self.torch.vm
        if not (isinstance(self.folder, str) and isinstance(name, str)):
            return Unknown()
        changes = []
        for override in self.overrides:
            key, _, text = override.lstrip("+").partition("=")
            if os.path.isdir(os.path.join(self.folder, key)):
                self.options[key] = self.unused[key] = text
            elif text:
                changes.append(config_loaders.nested(vm, key, config_loaders.scalar(text)))
        layers = list(self._layers(name, "", ()))
        added = [
            each
            for group, option in list(self.unused.items())
            for each in self._layers(f"{group}/{option}", group.replace("/", "."), ())
        ]
        if added:  # its own overrides apply to the lists before it
            layers = list(self._layers(name, "", ()))
        merge = lookups.external(vm, "omegaconf.OmegaConf.merge")
        return calls.call_with(vm, merge, *layers[::-1], *added[::-1], *changes)

    def _layers(self, name: str, package: str, outer: tuple[str, ...]) -> Iterator[Value]:
        """A config and its defaults, last first, since an override stands after what it changes."""
        vm, group = self.torch.vm, name.rpartition("/")[0]
        self.count += 1
        if name in outer or self.count > budgets.CONFIG_INCLUDES:
            vm.give_up(Reason.UNREADABLE_CONFIG, f"{name}: {config_loaders.CIRCULAR}")
            return
        own, header = self._read(name)
        if header is not None:
            package = (
                header.replace("_group_", group.replace("/", ".")).replace(_GLOBAL, "").strip(".")
            )
        defaults = own.entries.pop("defaults", None) if isinstance(own, Table) else None
        entries = list(defaults.items) if isinstance(defaults, Items) else []
        for entry in reversed(entries if _SELF in entries else [*entries, _SELF]):
            if entry == _SELF:
                yield config_loaders.nested(vm, package, own)
            else:
                for inner, inner_package in self._named_by(entry, group, package):
                    yield from self._layers(inner, inner_package, (*outer, name))

    def _named_by(self, entry: Value, group: str, package: str) -> Iterator[tuple[str, str]]:
        """The configs that an entry of a defaults list stands for, each with its package."""
        key, option = (
            next(iter(entry.entries.items()), ("", None))
            if isinstance(entry, Table)
            else (entry, MISSING)
        )
        if not isinstance(key, str):
            return
        *keywords, path = key.split() or [""]
        path, has_package, written = path.partition("@")
        full = path[1:] if path.startswith("/") else f"{group}/{path}".lstrip("/")
        if full.partition("/")[0] == "hydra":
            return
        if "override" in keywords:
            self.options.setdefault(full, option)
            return
        if option is MISSING:
            names, path = [full], path.rpartition("/")[0]
        else:
            self.unused.pop(full, None)
            option = self.options.get(full, option)
            listed = option.items[::-1] if isinstance(option, Items) else [option]
            names = [f"{full}/{each}" for each in listed if isinstance(each, str)]
        relative = written if has_package else path.strip("/").replace("/", ".")
        parts = [relative] if relative.startswith(_GLOBAL) else [package, relative]
        kept = [
            each
            for part in parts
            for each in part.split(".")
            if each not in ("", _GLOBAL, "_here_")
        ]
        for name in names:
            if "optional" not in keywords or self._path(name):
                yield name, ".".join(kept)

    def _path(self, name: str) -> Path | None:
        path = Path(
            os.path.normpath(os.path.join(str(self.folder), f"{name.removesuffix('.yaml')}.yaml"))
        )
        return config_loaders.existing(self.torch.vm, path)

    def _read(self, name: str) -> tuple[Value, str | None]:
        """Its data, and the package that a header gives it."""
        vm, stored = self.torch.vm, _state(self.torch).internals["nodes"]
        if (path := self._path(name)) is None:
            node = stored.entries.get(name, Unknown()) if isinstance(stored, Table) else Unknown()
            made = calls.call_with(vm, lookups.external(vm, "omegaconf.OmegaConf.create"), node)
            return attribute_dicts.copied(vm, made), None
        config = config_loaders.parsed(vm, path, YAML)
        if config is None:
            return Unknown(), None
        comments = [line[1:].split() for line in config.text.splitlines() if line.startswith("#")]
        header = next((each[1] for each in comments if each[:1] == ["@package"] and each[1:]), None)
        return config_loaders.value_of(vm, config.data or {}), header


@function("hydra.utils.instantiate", "hydra.utils.call")
def _instantiate(torch: Torch, given: Arguments) -> Value:
    vm = torch.vm
    config = given.get(0, "config")
    keywords = {name: value for name, value in given.keywords.items() if name != "config"}

    def build(option: Value) -> Value:
        if isinstance(option, Instance) and option.cls.fields:
            option = calls.call_with(vm, lookups.external(vm, "omegaconf.OmegaConf.create"), option)
        if isinstance(option, Unknown):
            return vm.library.call_unknown(Unknown(), given)
        if table_of(option):
            option = attribute_dicts.copied(vm, option)
            attribute_dicts.merge(vm, option, vm.new_table(keywords))
        return _built(torch, option, given.positional[1:], budgets.CONFIG_DEPTH)

    return vm.each(config, build)


def _built(torch: Torch, node: Value, positional: list[Value], depth: int) -> Value:
    vm = torch.vm
    vm.spend()
    if isinstance(node, Choice):
        return vm.each(node, lambda option: _built(torch, option, positional, depth))
    if isinstance(node, Items):
        return vm.new_list([_built(torch, each, [], depth - 1) for each in node.items], like=node)
    if not isinstance(node, Table) or not depth:
        return node
    table = tables.copy(vm, node)
    target, is_partial, is_recursive, _, more = (table.entries.pop(k, None) for k in _OWN_KEYS)
    if is_recursive is not False:
        table.entries = {k: _built(torch, v, [], depth - 1) for k, v in table.entries.items()}
    node_class = torch.modelled("omegaconf.DictConfig")
    if target is None:
        return attribute_dicts.converted(vm, node_class, table)
    keywords = {
        str(k): attribute_dicts.converted(vm, node_class, v) for k, v in table.entries.items()
    }
    listed = _built(torch, more, [], depth - 1)
    arguments = Arguments(
        positional or (listed.items if isinstance(listed, Items) else []), keywords, table.is_open
    )
    callee = vm.each(target, partial(config_loaders.object_named, vm))
    return Partial(callee, arguments) if is_partial is True else calls.call(vm, callee, arguments)


@function(*[f"hydra.utils.get_{each}" for each in ("class", "method", "object", "static_method")])
def _get_object(torch: Torch, given: Arguments) -> Value:
    return torch.vm.each(given.get(0, "path"), partial(config_loaders.object_named, torch.vm))


function("hydra.utils.get_original_cwd")(lambda torch, given: os.curdir)
function("hydra.utils.to_absolute_path")(lambda torch, given: given.get(0, "path"))
