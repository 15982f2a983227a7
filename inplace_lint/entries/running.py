"""Runs a file's entry points, each with the configs and packages that matter to it."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from .. import budgets
from ..give_ups import CUT_SHORT, Reason
from ..guards.decisions import Decider
from ..index.definitions import Definitions
from ..interpreter.assembly import new_machine
from ..interpreter.configs import Pick, Question
from ..interpreter.machine import BudgetError, Machine
from ..interpreter.state import Packages
from ..models.library import TorchLibrary
from ..models.torch import lost_gradients
from ..models.torch.context import Torch
from ..models.unseen import opaque_optimizers
from ..project.installed import Installed
from ..project.modules import Project, SourceModule
from ..syntax import nodes
from ..syntax.units import Unit
from . import coverage, starting, traits, wanted_configs, wanted_packages
from .discovery import Entry, entries, may_backpropagate
from .relevance import is_worth_running
from .unedited import Unedited, units_used


@dataclass(slots=True)
class Run:
    torch: Torch
    entry: Entry
    failure: Exception | None = None
    covered: set[Unit | nodes.Site] = field(default_factory=set)  # need not be run by itself
    is_superseded: bool = False  # it could not see the config, and each that may be has had a run

    def __del__(self) -> None:
        """So keep the run for as long as its state is needed."""
        self.torch.release()


def run_all(project: Project, module: SourceModule, notes_holders: bool) -> Iterator[Run]:
    """Each entry point starts from a fresh state, unless an earlier one has run it properly."""
    covered: set[Unit | nodes.Site] = set()
    definitions, unedited = Definitions(project, module), Unedited(project, module)
    for entry in entries(module):
        if coverage.is_covered(entry, covered) or not is_worth_running(definitions, entry, covered):
            continue
        if (known := unedited.covered_by(entry)) is not None:
            covered |= known
            continue
        more: set[Unit | nodes.Site] = set()
        used, is_clean = set[Unit](), True
        for run in run_with_configs(project, module, entry, notes_holders):
            more |= run.covered | coverage.definitions_of(entry)
            used.update(units_used(run.torch))
            is_clean = is_clean and not (run.failure or run.torch.graph.hazards)
            yield run
            del run
        covered |= more
        if is_clean and used:
            unedited.note(entry, used, more)
        gc.collect(0)  # cheapest now, while the entry point's objects are in the CPU's cache


def run_with_configs(
    project: Project,
    module: SourceModule,
    entry: Entry,
    notes_holders: bool,
    prepare: Callable[[Machine], None] | None = None,
) -> Iterator[Run]:
    """If its user picks its config, each of the project's gets a run, before the one with none."""

    def pick(picks: dict[Question, Pick], vm: Machine) -> None:
        if prepare:
            prepare(vm)
        vm.configs.picks = picks
        if blind and not vm.sought:  # to clear a finding, a caller must pass whatever is typed
            vm.configs.left_out = blind.torch.vm.configs.overrides

    blind = run_entry(project, module, entry, notes_holders, prepare)
    if blind is None:
        return
    vm, spent, is_trained = blind.torch.vm, 0, False
    trials = wanted_configs.wanted(blind.torch, entry)
    is_whole = not vm.configs.is_partial
    for count, picks in enumerate(trials):
        if count == budgets.CONFIGS_RUN or spent > budgets.STEPS_IN_CONFIGS:
            is_whole = False
            break
        run = run_entry(project, module, entry, notes_holders, partial(pick, picks))
        assert run is not None
        # If one does not fit the budget, the others will not either.
        spent += budgets.STEPS_IN_CONFIGS if Reason.STEPS in _gaps(run) else 0
        spent += run.torch.vm.spent
        is_trained |= bool(run.torch.graph.backwards) and not _gaps(run)
        is_idle = not count and is_trained and vm.configs.is_blind
        if is_idle and not wanted_configs.has_bearing(blind.torch, run.torch):
            is_trained, is_whole = False, True
            break
        yield run
    if not is_whole:
        vm.give_up(Reason.CONFIGS)
    blind.is_superseded = is_whole and is_trained and vm.configs.is_blind
    yield blind


def run_entry(
    project: Project,
    module: SourceModule,
    entry: Entry,
    notes_holders: bool,
    prepare: Callable[[Machine], None] | None = None,
) -> Run | None:
    """Runs it with no package in view, and then again with those that turn out to matter."""
    if project.is_overdue():
        return None
    installed = Installed(project, module.path)

    def run_with(packages: frozenset[str]) -> Run | None:
        vm = new_machine(project, module, logs_bindings=may_backpropagate(entry))
        vm.packages = Packages(installed, packages)
        torch = TorchLibrary(vm).torch
        torch.notes_holders = notes_holders
        if prepare:
            prepare(vm)
        return _run_once(torch, entry)

    run = run_with(frozenset())
    for _ in range(budgets.PACKAGE_ROUNDS):
        if run is None or run.failure or not (more := wanted_packages.wanted(run.torch)):
            break
        deeper = run_with(run.torch.vm.packages.followed | more)
        if deeper is None or deeper.failure or _shows_less(deeper, run):
            run.torch.vm.give_up(Reason.PACKAGE_CODE, ", ".join(sorted(more)))
            break
        run = deeper
    return run


def _shows_less(deeper: Run, run: Run) -> bool:
    """It left more out, or its doubts about a package bury the only bugs that were plain."""
    if not _gaps(deeper) <= _gaps(run):
        return True
    plain = {at for at, fails in _suspect_writes(run) if fails}
    now = set(_suspect_writes(deeper)) if plain else set()
    return any(at in plain for at, _ in now) and not any(fails for _, fails in now)


def _suspect_writes(run: Run) -> Iterator[tuple[nodes.Site, bool]]:
    """Each with whether it fails whatever the doubts."""
    decider = Decider(run.torch.guards)
    for hazard in run.torch.graph.hazards[: budgets.HAZARDS]:
        if hazard.write and (decision := decider.decide(hazard.guard)).is_possible:
            yield hazard.write.moment.node.at, bool(decision.fails)


def _gaps(run: Run) -> set[Reason]:
    """Why it left out part of the project's own code, which may have changed a package's layers."""
    vm = run.torch.vm
    return {
        reason
        for reason, at, _ in vm.effort.give_ups
        if reason is Reason.STEPS or (reason in CUT_SHORT and not vm.modules[at.unit.path].package)
    }


def _run_once(torch: Torch, entry: Entry) -> Run | None:
    vm, run = torch.vm, Run(torch, entry)
    if vm.packages.followed:
        vm.effort.imports_followed_until = budgets.STEPS_IN_PACKAGES
        vm.effort.limit += budgets.STEPS_IN_PACKAGES
    elif not may_backpropagate(entry):
        # Generic factories have more variants than are worth trying. Imported layers are
        # judged in their own files, and with real arguments where a program trains them.
        writes_itself = traits.writes(entry.path[-1])
        vm.effort.imports_followed_until = budgets.STEPS_IN_IMPORTS * (3 if writes_itself else 1)
    try:
        if not starting.start(torch, entry):
            return None
        run.covered = coverage.covered_by(torch, entry)
        torch.graph.hazards += lost_gradients.hazards(torch)
    except BudgetError:
        vm.give_up(Reason.STEPS)
        run.covered = {function.node.at.unit for function in vm.active[:1]}
    except Exception as error:  # one entry point must not cost the others their findings
        run.failure = error
    opaque_optimizers.settle_ownership(torch)
    return run
