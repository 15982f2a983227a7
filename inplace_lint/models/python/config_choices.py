"""The configs that a program's user may pick, each of which gets a run of its own."""

import os
from collections.abc import Iterable, Set
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ... import budgets
from ...index.reading import facts
from ...interpreter.configs import Lister, Pick, Suspects
from ...interpreter.machine import Machine
from ...interpreter.values import Unknown, Value
from ...project import config_files
from ...syntax.limits import UnreadableError


class Outline(NamedTuple):
    path: Path
    keys: frozenset[str]  # at its top
    traits: frozenset[object]  # its settings, as far as they may change what is built
    has_base: bool = False  # from which it has other keys


def chosen(vm: Machine, list_picks: Lister) -> Pick | None:
    """This run's answer to a question here. The first run has none, and notes the question."""
    question = tuple(node.at for node in vm.now().nodes())
    vm.configs.questions.setdefault(question, list_picks)
    return vm.configs.picks.get(question)


def chosen_file(
    vm: Machine, path: Value, suffixes: tuple[str, ...], unseen: Unknown
) -> Path | None:
    """`unseen` stands for the config in a run that has none, and so learns which keys are read."""
    option = path.name if isinstance(path, Unknown) else ""
    default = vm.configs.defaults.get(option)
    vm.configs.optional.pop(option, None)
    pick = chosen(vm, partial(_project_files, vm, default, suffixes, unseen))
    vm.configs.is_blind |= pick is None
    return Path(pick.choice) if pick else None


def _project_files(
    vm: Machine,
    default: str | None,
    suffixes: tuple[str, ...],
    unseen: Unknown,
    is_suspect: Suspects,
) -> list[Pick]:
    """An option's default and those like it, or else the files whose keys the program uses."""
    project, root = vm.project, vm.project.root_of(vm.script.path)
    first = config_files.locate(project, vm.script.path, default) if default else None
    usual = outline(vm, first, suffixes) if first else None
    if first and not usual:
        return [_pick(first, root)]  # its run says why it cannot be read
    paths = config_files.files_under(project, first.parent if first else root, suffixes)
    if suffixes == config_files.PYTHON:  # any other module would pass for one
        paths = [each for each in paths if _is_python_config(each, root)]
    paths = [each for each in paths if each != first and each not in vm.modules]
    words = usual.keys if usual else _words_run(vm)
    outlines = (outline(vm, each, suffixes) for each in spread(paths))
    fitting = [each for each in outlines if each and _fits(each, words)]
    if read := _keys_read(unseen):
        fitting = [each for each in fitting if _has_most(each, read)]
    fitting.sort(key=lambda each: -len(each.keys & words))
    fitting = [each for each in fitting if _has_most(each, fitting[0].keys & words)]
    vm.configs.is_partial |= len(paths) > budgets.CONFIGS_COMPARED
    ranked = most_distinct([usual] if usual else [], fitting, is_suspect)
    return [_pick(each.path, root) for each in ranked]


def _keys_read(unseen: Unknown) -> set[str]:
    """By subscript, which would fail for a config that lacks one."""
    return {
        each.name for each in unseen.derived.values() if isinstance(each, Unknown) and each.is_keyed
    }


def _fits(config: Outline, words: frozenset[str]) -> bool:
    """A Python config has variables of its own beside the settings."""
    known = len(config.keys & words)
    return known * (4 if config.path.suffix in config_files.PYTHON else 2) >= len(config.keys)


def _has_most(config: Outline, keys: Set[str]) -> bool:
    """Whether it is whole, and not a part that others include."""
    return config.has_base or 2 * len(config.keys & keys) >= len(keys)


def _is_python_config(path: Path, root: Path) -> bool:
    """By OpenMMLab's custom, the parts that configs share are under `_base_`."""
    name = Path(os.path.relpath(path, root)).as_posix().lower()
    return ("conf" in name or "cfg" in name) and "/_" not in name


def spread(paths: list[Path]) -> list[Path]:
    """As many as are compared, from all over the list."""
    return paths[:: -(-len(paths) // budgets.CONFIGS_COMPARED) or 1]


def _pick(path: Path, root: Path) -> Pick:
    return Pick(str(path), f"the config is `{Path(os.path.relpath(path, root)).as_posix()}`")


def most_distinct(
    first: list[Outline], others: list[Outline], is_suspect: Suspects
) -> list[Outline]:
    """Each next one adds the most to those before it. One that would add nothing is left out."""
    is_crowded = len(first) + len(others) > budgets.CONFIGS_RUN
    traits = {trait for each in others for trait in each.traits} if is_crowded else set()
    suspects = {each for each in traits if (name := _name_in(each)) and is_suspect(name)}
    ranked = first or ([] if suspects else others[:1])
    seen = {trait for each in ranked for trait in each.traits}
    while others and len(ranked) <= budgets.CONFIGS_RUN:
        best = max(others, key=lambda e: (len(e.traits & suspects - seen), len(e.traits - seen)))
        if best.traits <= seen:
            break
        ranked.append(best)
        seen |= best.traits
    return ranked


def _name_in(trait: object) -> str:
    value = trait[-1] if isinstance(trait, tuple) else trait
    return value.rpartition(".")[2] if isinstance(value, str) else ""


def outline(vm: Machine, path: Path, suffixes: tuple[str, ...]) -> Outline | None:
    with suppress(UnreadableError):
        if suffixes == config_files.PYTHON:
            source = vm.project.read(path)
            units, names = source.units, source.binders
            words = [word for each in units for word in facts(each).strings | facts(each).keywords]
            public = frozenset(name for name in names if not name.startswith("_"))
            return Outline(path, public, frozenset([*words, path]), "_base_" in names)
        config = config_files.read_config(vm.project, path, suffixes)
        if isinstance(config.data, dict) and config.data:
            traits = frozenset(_traits(config.settings()))
            keys = frozenset(map(str, config.data))
            has_base = any("base" in key.lower().split("_") for key in keys)
            return Outline(path, keys, traits, has_base)
    return None


def _traits(settings: Iterable[tuple[str, object]]) -> Iterable[object]:
    """Names and switches. Of a number, only whether it is none, one or several matters."""
    for key, value in settings:
        if isinstance(value, int | float):
            yield key, value > 0, value > 1
        elif value is None or (isinstance(value, str) and value.replace(".", "_").isidentifier()):
            yield key, value


def _words_run(vm: Machine) -> frozenset[str]:
    words: set[str] = set()
    for unit in (*{each.unit for each in vm.functions_run}, *vm.script.units):
        found = facts(unit)
        words.update(found.strings, found.attributes, found.parameters)
    return frozenset(words | vm.configs.keys)
