"""Loading a config: the file's data becomes the values that the program would get."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ... import budgets
from ...give_ups import Reason
from ...interpreter import attributes, lookups, scopes
from ...interpreter.machine import Machine
from ...interpreter.values import (
    Arguments,
    Class,
    Instance,
    Module,
    Native,
    Unknown,
    Value,
    is_constant,
    number,
)
from ...project import config_files
from ...project.config_files import JSON, TOML, YAML
from ...syntax.limits import UnreadableError
from . import config_choices, paths

Suffixes = tuple[str, ...]
Reader = Callable[[Path], Value]

CIRCULAR = "it includes itself, or too many files"


def load(vm: Machine, name: Value, suffixes: Suffixes, read: Reader | None = None) -> Value:
    """What the file at some path holds. An unknown path may stand for one of the project's."""

    def load_one(option: Value) -> Value:
        text, unseen = paths.name_of(option), Unknown()
        if isinstance(text, str):
            path = config_files.locate(vm.project, vm.script.path, text)
        else:
            path = None if vm.package else config_choices.chosen_file(vm, text, suffixes, unseen)
        if path is None:
            return unseen
        return read(path) if read else read_file(vm, path, suffixes)

    return vm.each(name, load_one)


def read_file(vm: Machine, path: Path, suffixes: Suffixes) -> Value:
    config = parsed(vm, path, suffixes)
    return value_of(vm, config.data) if config else Unknown()


def parsed(vm: Machine, path: Path, suffixes: Suffixes) -> config_files.ConfigFile | None:
    try:
        config = config_files.read_config(vm.project, path, suffixes)
    except UnreadableError as refusal:
        vm.give_up(Reason.UNREADABLE_CONFIG, f"{path.name}: {refusal}")
        return None
    vm.configs.read[path] = config.text
    return config


def value_of(vm: Machine, data: Any, key: str = "") -> Value:
    vm.effort.steps += isinstance(data, dict | list)
    if isinstance(data, dict):
        entries = {k: value_of(vm, v, str(k)) for k, v in data.items() if is_constant(k)}
        return vm.new_table(entries)
    if isinstance(data, list | tuple):
        is_long = len(data) > budgets.PASSES
        items = vm.new_list(
            [value_of(vm, v) for v in (data[:: len(data) - 1] if is_long else data)],
            type(data).__name__,
        )
        if is_long:
            items.mark_sampled()
        return items
    if isinstance(data, int) and data.bit_length() > 64:
        return number(key)
    if isinstance(data, str) and data[:1].isdigit() and "e-" in data:
        with suppress(ValueError):
            return float(data)  # a number in YAML 1.2, which OmegaConf follows in this
    is_long = isinstance(data, str | bytes) and len(data) > budgets.TEXT_LENGTH
    value: Value = data if is_constant(data) and data is not ... and not is_long else Unknown(key)
    return value


def existing(vm: Machine, path: Path) -> Path | None:
    return config_files.locate(vm.project, vm.script.path, str(path))


def scalar(text: str) -> Value:
    """A value as it is typed on a command line."""
    named: dict[str, Value] = {"true": True, "false": False, "null": None}
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return named.get(text.lower(), text if text.replace(".", "_").isidentifier() else Unknown())


def nested(vm: Machine, dotted: str, value: Value) -> Value:
    """The dicts that hold a value under a dotted key."""
    for key in reversed(dotted.split(".") if dotted else []):
        value = vm.new_table({key: value})
    return value


def object_named(vm: Machine, dotted: Value) -> Value:
    """What a config means by the full name of a class or function."""
    if not isinstance(dotted, str) or not all(map(str.isidentifier, dotted.split("."))):
        return Unknown()
    first, *rest = dotted.split(".")
    script = scopes.module_scope(vm, vm.script)
    is_script = first in ("__main__", vm.script.path.stem)
    value = Module(script) if is_script else lookups.import_module(vm, script, first, 0)
    for name in rest:
        value = attributes.get(vm, value, name)
    return value


def _load_stream(suffixes: Suffixes, vm: Machine, given: Arguments) -> Value:
    """From an open file, or from the text that was read from one."""

    def load_one(source: Value) -> Value:
        name = paths.file_behind(source)
        return Unknown() if name is None else load(vm, name, suffixes)

    return vm.each(next(iter(given.values()), None), load_one)


def _load_toml(vm: Machine, given: Arguments) -> Value:
    """The `toml` package also takes a path."""
    source = given.get(0, "f")
    return load(vm, paths.file_behind(source) or source, TOML)


def _yaml_reader(vm: Machine, given: Arguments) -> Value:
    def read(_: object, asked: Arguments) -> Value:
        return load(vm, paths.file_behind(asked.get(1)) or asked.get(1), YAML)

    return Instance(Class("YAML", [], {"load": Native(read, None)}, is_open=True))


FUNCTIONS: dict[str, Callable[[Machine, Arguments], Value]] = {
    **{
        f"{package}.{name}": partial(_load_stream, YAML)
        for package in ("yaml", "oyaml", "ruamel.yaml", "ruamel_yaml")
        for name in ("load", "safe_load", "full_load", "unsafe_load")
    },
    **{
        f"{package}.{name}": partial(_load_stream, suffixes)
        for package, suffixes in (
            ("json", JSON),
            ("tomllib", TOML),
            ("tomli", TOML),
            ("toml", TOML),
        )
        for name in ("load", "loads")
    },
    "toml.load": _load_toml,
    "ruamel.yaml.YAML": _yaml_reader,
    "pydoc.locate": lambda vm, given: vm.each(given.get(0, "path"), partial(object_named, vm)),
}
