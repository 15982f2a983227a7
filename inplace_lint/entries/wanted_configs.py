"""Decides from a run which of the project's configs are worth running it again with.

Each costs a whole run, and most differ only in rates and paths.
"""

from ..index.reading import facts
from ..interpreter.configs import Pick, Question
from ..models.frameworks import catalogue
from ..models.torch.context import Torch
from .discovery import Entry, Start


def wanted(torch: Torch, entry: Entry) -> list[dict[Question, Pick]]:
    """Only a program is run with its configs, and only one that trains."""
    is_program = entry.start is Start.SCRIPT or (
        entry.start is Start.TRAINING and not entry.is_method
    )
    vm = torch.vm
    return vm.configs.trials() if is_program and vm.configs.questions and _may_train(torch) else []


def _may_train(torch: Torch) -> bool:
    """Without its config, it may have seen only the call that starts the training."""
    vm = torch.vm
    units = {*(each.unit for each in vm.functions_run), *vm.script.units}
    return bool(torch.graph.backwards) or any(
        not catalogue.STARTS.isdisjoint(facts(each).called_names()) for each in units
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
