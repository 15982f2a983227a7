"""`re` and `fnmatch` on constant text, with which libraries pick layers by name."""

import fnmatch
import re
import warnings
from functools import partial
from typing import Any

from ... import budgets
from ...interpreter import reflection
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Instance,
    Native,
    Partial,
    Sort,
    Unknown,
    Value,
    is_constant,
)

_FUNCTIONS = ("match", "fullmatch", "search", "findall", "split", "sub")


def imported(vm: Machine, path: str) -> Value:
    module, _, name = path.partition(".")
    if module == "re" and name in _FUNCTIONS:
        return Native(partial(_apply, name), vm, path, binds=False)
    if path == "re.compile":
        return Native(_compile, vm, path, binds=False)
    if path == "fnmatch.fnmatch":
        return Native(_matches_wildcards, vm, path, binds=False)
    return MISSING


def _compile(vm: Machine, given: Arguments) -> Value:
    if len(given.values()) != 1:
        return Unknown("", Sort.PLAIN)
    methods = {name: Partial(Native(partial(_apply, name), vm), given) for name in _FUNCTIONS}
    return reflection.record("Pattern", pattern=given.get(0), **methods)


def _is_quick(pattern: Value, text: Value) -> bool:
    """Whether matching cannot backtrack for long: no group repeats, and little else does."""
    if not (isinstance(pattern, str) and isinstance(text, str)):
        return False
    if any(each in pattern for each in (")*", ")+", "){", "(?x")):
        return False
    repeats = sum(map(pattern.count, "*+{")) + sum(map(pattern.count, "?|")) // 8
    return repeats <= budgets.PATTERN_REPEATS and len(text) <= budgets.PATTERN_SUBJECT


def _apply(name: str, vm: Machine, given: Arguments) -> Value:
    values = [
        each.attributes.get("pattern", each) if isinstance(each, Instance) else each
        for each in given.positional
    ]
    is_plain = len(values) == 2 + (name == "sub") and all(type(each) is str for each in values)
    if given.keywords or not is_plain or not _is_quick(values[0], values[-1]):
        return Unknown("", Sort.PLAIN)
    vm.spend(5)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _as_value(vm, getattr(re, name)(*values))
    except (re.error, IndexError, OverflowError):
        return Unknown("", Sort.PLAIN)


def matches_whole(vm: Machine, pattern: str, text: str) -> bool | None:
    found = _apply("fullmatch", vm, Arguments([pattern, text]))
    return None if isinstance(found, Unknown) else found is not None


def _as_value(vm: Machine, result: Any) -> Value:
    if isinstance(result, list | tuple):
        return vm.new_list([_as_value(vm, each) for each in result], type(result).__name__)
    if isinstance(result, re.Match):
        methods = {name: Native(partial(_ask, result, name), vm) for name in ("group", "groups")}
        return reflection.record("Match", **methods)
    value: Value = result
    return value


def _ask(match: re.Match[str], method: str, vm: Machine, given: Arguments) -> Value:
    try:
        if all(map(is_constant, given.positional)):
            return _as_value(vm, getattr(match, method)(*given.positional))
    except (IndexError, TypeError):
        pass
    return Unknown("", Sort.PLAIN)


def _matches_wildcards(vm: Machine, given: Arguments) -> Value:
    text, pattern = given.get(0), given.get(1)
    if isinstance(text, str) and isinstance(pattern, str) and _is_quick(pattern, text):
        return fnmatch.fnmatchcase(text, pattern)
    return Unknown("", Sort.PLAIN)
