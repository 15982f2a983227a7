"""`pathlib`, `os.path` and `open`, as far as they lead to a config file."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import PurePath

from ...interpreter import lookups, numbers
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Instance,
    Items,
    Native,
    Sort,
    Unknown,
    Value,
)

Model = Callable[[Machine, Arguments], Value]

_PATH, _FILE = "pathlib.Path", "io.TextIOWrapper"


def imported(vm: Machine, path: str) -> Value:
    if path in _FUNCTIONS:
        return Native(_FUNCTIONS[path], vm, path, binds=False)
    if path == _PATH:
        members: dict[str, Value] = {name: Native(run, vm) for name, run in _METHODS.items()}
        for name, run in _PROPERTIES.items():
            members[name] = Descriptor("property", Native(run, vm))
        return Class("Path", [], members, is_open=True)
    if path == _FILE:
        members = {name: Native(run, vm) for name, run in _FILE_METHODS.items()}
        return Class("TextIOWrapper", [], members, is_open=True)
    return MISSING


def name_of(path: Value) -> Value:
    """The text of a path or of an open file's path, or an unknown value."""
    return path.internals.get(numbers.TEXT, Unknown()) if isinstance(path, Instance) else path


def file_behind(source: Value) -> Value:
    """The path of an open file, or of the file that some text was read from, or else None."""
    if isinstance(source, Unknown):
        return source.derived.get("read from")
    is_file = isinstance(source, Instance) and source.cls.name == "TextIOWrapper"
    return name_of(source) if is_file else None


def _named(kind: str, vm: Machine, name: Value) -> Value:
    cls = lookups.external(vm, kind)
    assert isinstance(cls, Class)
    return vm.each(name, lambda each: Instance(cls, vm.guard, internals={numbers.TEXT: each}))


def _derived(change: Callable[..., object], vm: Machine, given: Arguments) -> Value:
    """A path worked out from others. An unknown part lends its name, which may be an option's."""

    def apply(done: list[Value], rest: list[Value]) -> Value:
        if rest:
            return vm.each(rest[0], lambda each: apply([*done, name_of(each)], rest[1:]))
        if given.is_open or not all(isinstance(each, str) for each in done):
            last = next((each for each in done[::-1] if isinstance(each, Unknown)), Unknown())
            return Unknown(last.name, Sort.PLAIN)
        try:
            return numbers.text_of([str(change(*done))])
        except (TypeError, ValueError):
            return Unknown("", Sort.PLAIN)

    return apply([], given.positional)


def _to_path(change: Callable[..., object], vm: Machine, given: Arguments) -> Value:
    return _named(_PATH, vm, _derived(change, vm, given))


def _in_two(split: Callable[[str], tuple[str, str]], vm: Machine, given: Arguments) -> Value:
    return vm.new_tuple(*[_derived(lambda p, i=i: split(p)[i], vm, given) for i in (0, 1)])


def _parents(vm: Machine, given: Arguments) -> Value:
    name = name_of(given.get(0))
    if not (isinstance(name, str) and os.path.isabs(name)):
        return Unknown()
    return Items([_named(_PATH, vm, str(each)) for each in PurePath(name).parents], "tuple")


def open_file(vm: Machine, given: Arguments) -> Value:
    return _named(_FILE, vm, vm.each(given.get(0, "file"), name_of))


def _read(vm: Machine, given: Arguments) -> Value:
    text = Unknown("", Sort.PLAIN)
    text.derived["read from"] = name_of(given.get(0))
    return text


def _first(vm: Machine, given: Arguments) -> Value:
    return given.get(0)


# The working directory is not known, so a relative path stays so until a file is looked for.
_FUNCTIONS: dict[str, Model] = {
    "os.path.join": partial(_derived, os.path.join),
    "os.path.dirname": partial(_derived, os.path.dirname),
    "os.path.basename": partial(_derived, os.path.basename),
    "os.path.split": partial(_in_two, os.path.split),
    "os.path.splitext": partial(_in_two, os.path.splitext),
    **{
        f"os.path.{name}": partial(_derived, os.path.normpath)
        for name in ("abspath", "realpath", "normpath", "expanduser")
    },
    "os.fspath": partial(_derived, str),
    "os.getcwd": lambda vm, given: os.curdir,
    "io.open": open_file,
    "codecs.open": open_file,
}
_METHODS: dict[str, Model] = {
    "<make>": lambda vm, given: _to_path(PurePath, vm, given.rest()),
    "__truediv__": partial(_to_path, PurePath),
    "joinpath": partial(_to_path, PurePath),
    "with_name": partial(_to_path, lambda path, name: PurePath(path).with_name(name)),
    "with_suffix": partial(_to_path, lambda path, suffix: PurePath(path).with_suffix(suffix)),
    **dict.fromkeys(("resolve", "absolute", "expanduser"), _first),
    "as_posix": partial(_derived, str),
    "cwd": lambda vm, given: _named(_PATH, vm, os.curdir),
    "open": open_file,
    "read_text": _read,
    "read_bytes": _read,
}
_PROPERTIES: dict[str, Model] = {
    "parent": partial(_to_path, lambda path: PurePath(path).parent),
    "parents": _parents,
    "name": partial(_derived, lambda path: PurePath(path).name),
    "stem": partial(_derived, lambda path: PurePath(path).stem),
    "suffix": partial(_derived, lambda path: PurePath(path).suffix),
}
_FILE_METHODS: dict[str, Model] = {"__enter__": _first, "read": _read}
