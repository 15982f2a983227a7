"""`argparse`."""

import re
from collections.abc import Callable
from dataclasses import replace

from ... import budgets
from ...give_ups import Reason
from ...guards import FALSE, TRUE
from ...interpreter import attributes, calls, conditions
from ...interpreter.machine import Machine
from ...interpreter.values import (
    Arguments,
    Class,
    Instance,
    Items,
    Native,
    Sort,
    Unknown,
    Value,
    untracked,
)
from ...project.config_files import SUFFIXES
from . import paths, records

Model = Callable[[Machine, Arguments], Value]

_FILE_TYPES = ("Path", "open")


def parser_class(vm: Machine) -> Class:
    return Class(
        "ArgumentParser",
        [],
        {name: Native(model, vm) for name, model in _METHODS.items()},
        is_open=True,
    )


def _add_argument(vm: Machine, given: Arguments) -> None:
    """Switches and choices are tried every way; other options keep only a text default."""
    parser, flags = given.get(0), [each for each in given.positional[1:] if isinstance(each, str)]
    if not isinstance(parser, Instance) or not flags:
        return
    flag = next((each for each in flags if each.startswith("--")), flags[0])
    name = str(given.get(None, "dest", flag.lstrip("-").replace("-", "_")))
    action = given.get(None, "action")
    default = given.get(
        None, "default", {"store_true": False, "store_false": True}.get(str(action))
    )
    choices, kind = given.get(None, "choices"), given.get(None, "type")
    if isinstance(default, str) and isinstance(kind, Class) and kind.name in ("int", "float"):
        default = calls.call_with(vm, kind, default)  # argparse converts a default that is text
    is_required = given.get(None, "required", flag[:1] != "-" and "nargs" not in given.keywords)
    value: Value
    if isinstance(default, bool):
        value = _switch(vm, parser, name, default)
    elif isinstance(default, str) and isinstance(choices, Items):
        value = default
        if len(choices.items) > budgets.CHOICES:
            vm.give_up(Reason.OPTIONS, flag)
            is_other = vm.guards.free(f"`{flag}` is changed", "", False)
            value = vm.select(is_other, untracked(Sort.PLAIN), value)
        for other in choices.items[: budgets.CHOICES]:
            if other != default:
                value = vm.select(vm.guards.free(f"`{flag} {other!s}`", "", False), other, value)
    elif isinstance(text := paths.name_of(default), str) and text.endswith(SUFFIXES):
        value = Unknown(name, Sort.PLAIN)  # a config, for which others may be tried
        value.is_given, vm.configs.defaults[name] = True, text
        value.derived["truth"] = TRUE
    elif default is None and name in vm.configs.left_out:
        value = None
    elif isinstance(default, str) and vm.sought:
        value = Unknown(name, Sort.PLAIN)  # to clear a finding, it must pass whatever is typed
        value.is_given = True
    elif isinstance(default, str) and not re.search("path|dir|file|resume", name):
        value = default
    elif conditions.is_dropout_off(name, default):
        value = conditions.dropout_rate(vm, name)
    else:
        value = Unknown(name, Sort.NUMBER if isinstance(default, int | float) else Sort.ANY)
        value.is_given |= is_required is True
        if default is None:
            vm.configs.optional[name] = value
    if isinstance(value, Unknown) and isinstance(kind, Class | Native) and kind.name in _FILE_TYPES:
        value = vm.select(conditions.equal(vm, value, None), None, calls.call_with(vm, kind, value))
    parser.attributes[name] = value


def _switch(vm: Machine, parser: Instance, name: str, default: bool) -> Value:
    flag = vm.flag(name, default, not default)
    if parser.model is not None:  # an exclusive group, and when one of its switches is given
        is_given = conditions.equal(vm, flag, not default)
        vm.guards.assume(vm.guards.negate(is_given), parser.model)
        parser.model = vm.guards.either(parser.model, is_given)
    return flag


def _exclusive_group(vm: Machine, given: Arguments) -> Value:
    parser = given.get(0)
    return replace(parser, model=FALSE) if isinstance(parser, Instance) else parser


def _set_defaults(vm: Machine, given: Arguments) -> None:
    for name, default in given.keywords.items():
        if isinstance(default, bool | str):
            _add_argument(vm, Arguments([given.get(0), name], {"default": default}))
        else:
            attributes.assign(vm, given.get(0), name, default)


def _parse_arguments(vm: Machine, given: Arguments) -> Value:
    parser = given.get(0)
    options = parser.attributes if isinstance(parser, Instance) else {}
    return records.namespace(vm, Arguments([], options, is_open=True))


_METHODS: dict[str, Model] = {
    "add_argument": _add_argument,
    "add_argument_group": lambda vm, given: given.get(0),
    "add_mutually_exclusive_group": _exclusive_group,
    "set_defaults": _set_defaults,
    "error": lambda vm, given: vm.rule_out(),
    "parse_args": _parse_arguments,
    "parse_known_args": lambda vm, given: vm.new_tuple(_parse_arguments(vm, given), Unknown()),
}
