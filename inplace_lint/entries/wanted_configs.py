"""Decides from a run which of the project's configs are worth running it again with.

Each costs a whole run, and most differ only in rates and paths.
"""

from contextlib import suppress
from functools import cache, partial

from .. import budgets
from ..index.reading import facts
from ..index.words import words_around
from ..interpreter.configs import Pick, Question
from ..interpreter.machine import Machine
from ..models.frameworks import catalogue
from ..models.torch.context import Torch
from ..syntax.limits import UnreadableError
from . import traits
from .discovery import Entry, Start


def wanted(torch: Torch, entry: Entry) -> list[dict[Question, Pick]]:
    """Only a program is run with its configs, and only one that trains."""
    vm = torch.vm
    is_function = entry.start is Start.TRAINING and not entry.is_method
    is_program = entry.start is Start.SCRIPT or (is_function and vm.spent < budgets.STEPS)
    is_wanted = is_program and vm.configs.questions and _may_train(torch)
    return vm.configs.trials(cache(partial(_is_suspect, vm))) if is_wanted else []


def _is_suspect(vm: Machine, name: str) -> bool:
    """Whether it names a class whose writes are safe or not by what comes before it."""
    if vm.sought:
        return name in vm.sought.all_names
    if not name[:1].isupper():
        return False
    project, words = vm.project, words_around(vm.project, vm.script.path)
    for path in sorted(words.files_with(project, name) & words.files_with(project, "forward")):
        with suppress(UnreadableError):
            for whole in map(facts, project.read(path).binders.get(name, ())):
                if any(traits.writes_what_it_is_given(each, whole) for each in whole.inner):
                    return True
    return False


def _may_train(torch: Torch) -> bool:
    """Without its config, it may have seen only the call that starts the training."""
    vm = torch.vm
    units = {*(each.unit for each in vm.functions_run), *vm.script.units}
    return bool(torch.graph.backwards) or any(
        catalogue.starts_a_loop(facts(each).called_names()) for each in units
    )


def has_bearing(blind: Torch, configured: Torch) -> bool:
    """Whether a config decided which layers run or what a write hits, or may decide a hazard."""
    if blind.graph.hazards or configured.graph.hazards:
        return True
    return not _footprint(configured) <= _footprint(blind)


def _footprint(torch: Torch) -> set[object]:
    writes = (each for each in torch.graph.writes if each.in_graph and each.is_tracked)
    return {
        *(each.cls.at for each in torch.module_calls if each.cls.at),
        *((each.moment.node.at, each.storage.is_foreign) for each in writes),
    }
