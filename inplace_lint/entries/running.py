"""Runs entry points, making up the arguments that no visible caller gives."""

import gc
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TypeGuard

from .. import budgets
from ..give_ups import CUT_SHORT, Reason
from ..guards import TRUE
from ..index.definitions import Definitions
from ..index.reading import evident_writes, facts
from ..interpreter import attributes, calls, classes, conditions, lookups, loops, scopes
from ..interpreter.assembly import new_machine
from ..interpreter.configs import Pick, Question
from ..interpreter.machine import BudgetError, Frame, Machine
from ..interpreter.state import Packages
from ..interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Function,
    Instance,
    Sort,
    Unknown,
    Value,
)
from ..models.frameworks import catalogue
from ..models.library import TorchLibrary
from ..models.torch import lost_gradients
from ..models.torch.context import Provenance, Torch, opaque
from ..models.unseen import naming, opaque_optimizers
from ..project.installed import Installed
from ..project.modules import Project, SourceModule
from ..syntax import nodes
from ..syntax.units import Unit
from . import nesting, traits, wanted_configs, wanted_packages
from .aging import age
from .discovery import Entry, Start, entries, may_backpropagate
from .relevance import is_worth_running
from .unedited import Unedited, units_used


@dataclass(slots=True)
class Run:
    torch: Torch
    entry: Entry
    failure: Exception | None = None
    covered: set[Unit | nodes.Site] = field(default_factory=set)  # need not be run by itself
    is_superseded: bool = False  # it could not see the config, and each that may be has had a run


def run_all(project: Project, module: SourceModule, notes_holders: bool) -> Iterator[Run]:
    """Each entry point starts from a fresh state, unless an earlier one has run it properly."""
    covered: set[Unit | nodes.Site] = set()
    definitions, unedited = Definitions(project, module), Unedited(project, module)
    for entry in entries(module):
        if _is_covered(entry, covered) or not is_worth_running(definitions, entry, covered):
            continue
        if (known := unedited.covered_by(entry)) is not None:
            covered |= known
            continue
        more: set[Unit | nodes.Site] = set()
        used, is_clean = set[Unit](), True
        for run in run_with_configs(project, module, entry, notes_holders):
            more |= run.covered | _definitions_of(entry)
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
        if deeper is None or deeper.failure or not _gaps(deeper) <= _gaps(run):
            run.torch.vm.give_up(Reason.PACKAGE_CODE, ", ".join(sorted(more)))
            break
        run = deeper
    return run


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
        if not _start(torch, entry):
            return None
        run.covered = _covered_by(torch, entry)
        torch.graph.hazards += lost_gradients.hazards(torch)
    except BudgetError:
        vm.give_up(Reason.STEPS)
        run.covered = {function.node.at.unit for function in vm.active[:1]}
    except Exception as error:  # one entry point must not cost the others their findings
        run.failure = error
    opaque_optimizers.settle_ownership(torch)
    return run


def _is_covered(entry: Entry, covered: set[Unit | nodes.Site]) -> bool:
    if entry.is_nested:
        return entry.unit in covered and nesting.nodes_along(entry)[-1][0].at in covered
    return entry.unit in covered


def _definitions_of(entry: Entry) -> set[Unit | nodes.Site]:
    """With a module's `forward`, which need not be run as a function too."""
    if entry.unit is None or entry.is_nested:
        return set()
    return {entry.unit, *(each for each in entry.unit.members or () if each.names == ("forward",))}


def _covered_by(torch: Torch, entry: Entry) -> set[Unit | nodes.Site]:
    """The definitions that need not be run again by themselves, and the units they stand in."""
    backwards = torch.graph.backwards
    if not backwards:
        return set()
    reached = {node for backward in backwards for node in backward.nodes}
    is_really_trained = not backwards[-1].is_assumed
    if entry.start is Start.FORWARD and not entry.path[-1].parameters:
        return set()  # a demo
    covered = set(torch.vm.functions_run)
    for call in torch.module_calls:
        outputs = torch.operands(call.result)
        is_judged = call.input_needs_grad and any(
            node in reached for _, tensor in outputs for node in tensor.history.nodes
        )
        if call.cls.at and (is_really_trained or is_judged or not call.grad_enabled):
            covered.add(call.cls.at)
    if not is_really_trained:
        # A hazard that is lost in the doubts of a large model may be plain in its own class.
        writers = {each.write.moment.node.at.unit for each in torch.graph.hazards if each.write}
        writers |= _with_writes_left_out(torch)
        covered = {at for at in covered if writers.isdisjoint([at.unit, *(at.unit.members or ())])}
    return {*covered, *(at.unit for at in covered)}


def _with_writes_left_out(torch: Torch) -> set[Unit]:
    """The file's functions in which a write was not reached, for want of some option."""
    vm = torch.vm
    reached = {each.moment.node.at for each in torch.graph.writes}.union(vm.plain_writes)
    units = {at.unit for at in vm.functions_run if at.unit.path == vm.script.path}
    return {
        unit
        for unit in units
        if unit.names != ("__init__",) and facts(unit).writes
        if any(each.at not in reached for each in evident_writes(unit))
    }


def _start(torch: Torch, entry: Entry) -> bool:
    """Gives whether it turned out to be an entry point."""
    vm = torch.vm
    scope = scopes.module_scope(vm, vm.script)
    vm.frame = Frame(scope)
    if entry.unit is None:
        lookups.run_script(vm, scope)
        return True
    along = nesting.nodes_along(entry)
    if len(entry.path) - entry.is_method > 1 or (entry.is_nested and not entry.owner):
        defined = nesting.define(vm, along[:-1] if entry.is_method else along)
    else:
        defined = lookups.module_member(vm, scope, entry.path[0].name)
    definition = along[-1][0]
    vm.node = along[0][0] if entry.owner is None else entry.owner.statements[0]
    if isinstance(definition, nodes.Class):
        return isinstance(defined, Class) and _train_module(torch, defined)
    instance, callee, skipped = None, defined, 0
    if entry.is_method:
        if not _has_plain_methods(defined, torch):
            return False
        member = classes.find(vm, defined, definition.name)
        kind = member.kind if isinstance(member, Descriptor) else "method"
        if kind not in ("method", "staticmethod", "classmethod"):
            return False
        instance = _construct(torch, defined) if kind == "method" else None
        callee = attributes.get(vm, instance or defined, definition.name)
        skipped = int(kind != "staticmethod")
    vm.node = definition
    if entry.start is Start.FORWARD:
        _train(torch, callee, _arguments(torch, definition, skipped, True))
    else:
        _repeat_step(torch, callee, definition, skipped)
        graph = torch.graph
        if instance and not graph.backwards and entry.path[-1].tests_self:
            age(instance)
            _repeat_step(torch, callee, definition, skipped)
        if graph.backwards and not graph.step_times and not any(b.nodes for b in graph.backwards):
            # Its backward would fail unless an argument needed grad.
            calls.call(vm, callee, _arguments(torch, definition, skipped, True))
    return True


def _has_plain_methods(cls: Value, torch: Torch) -> TypeGuard[Class]:
    """Those of an autograd function run with grad off."""
    return isinstance(cls, Class) and not cls.inherits(torch.modelled("torch.autograd.Function"))


def _repeat_step(torch: Torch, callee: Value, definition: nodes.Function, skipped: int) -> None:
    """A method that does one whole training step is called again, as its caller would."""
    vm, graph = torch.vm, torch.graph
    takes_self = skipped or [each.name for each in definition.positional[:1]] == ["self"]
    receiver = Unknown("self")
    with loops.looping(vm, is_sampled=False, repeats=True) as begin_pass:
        for _ in loops.and_again(vm, range(2)):
            begin_pass()
            arguments = _arguments(torch, definition, skipped, False)
            if takes_self and not skipped:
                arguments.positional[0] = receiver
            calls.call(vm, callee, arguments)
            is_step = all(each.moment.iteration is vm.iteration for each in graph.backwards)
            if not (takes_self and is_step and graph.step_times):
                break


def _train_module(torch: Torch, cls: Class) -> bool:
    vm = torch.vm
    if loop := catalogue.loop_for(torch, cls):
        loop.train(torch, _construct(torch, cls))
        return True
    if not cls.inherits(torch.module_class):
        return False
    module = _construct(torch, cls)
    name = "__call__" if "__call__" in {*cls.pending, *cls.namespace} else "forward"
    definition = _definition(cls, name, vm)
    arguments = (
        _arguments(torch, definition, 1, True)
        if definition
        else Arguments([_input(torch, Unknown())])
    )
    _train(torch, module, arguments)
    return True


def _has_weights(torch: Torch) -> bool:
    nodes_run = [node for backward in torch.graph.backwards for node in backward.nodes]
    return any(node.leaf and node.leaf.needs_grad == TRUE for node in nodes_run)


def _definition(cls: Class, name: str, vm: Machine) -> nodes.Function | None:
    """A method as it is written, without its decorators."""
    member = classes.find(vm, cls, name)
    for each in (cls, *cls.ancestors):
        if each.at and classes.own_member(vm, each, name) is not MISSING:
            units = each.at.unit.members_by_name.get(name, ())
            found = [s for unit in units for s in unit.statements if isinstance(s, nodes.Function)]
            if found:
                return found[-1]
            break
    return member.node if isinstance(member, Function) else None


def _construct(torch: Torch, cls: Class) -> Instance:
    vm = torch.vm
    definition = _definition(cls, "__init__", vm)
    arguments = _arguments(torch, definition, 1, False) if definition else Arguments([])
    catalogue.complete_arguments(torch, cls, arguments)
    instance = classes.construct(vm, cls, arguments)
    torch.receiver = instance if isinstance(instance, Instance) else Instance(cls)
    return torch.receiver


def _arguments(torch: Torch, definition: nodes.Function, skipped: int, trains: bool) -> Arguments:
    """Unknown values for required parameters, and both values for flags."""
    arguments = Arguments([])
    parameters = definition.positional[skipped:] + definition.keyword_only
    first = next((each for each in parameters if each.name != "self"), None)
    for parameter in parameters:
        unknown = calls.unknown_parameter(parameter)
        if trains and unknown.sort is Sort.ANY and _needs_grad(parameter, parameter is first):
            _input(torch, unknown)
        if parameter.default is None and parameter in definition.positional:
            arguments.positional.append(unknown)
        elif (value := _option(torch.vm, parameter, unknown)) is not MISSING:
            arguments.keywords[parameter.name] = value
    if trains and definition.rest and first is None:
        arguments.positional.append(_input(torch, Unknown()))
    return arguments


def _needs_grad(parameter: nodes.Parameter, is_first: bool) -> bool:
    name = parameter.name
    is_input = is_first and not (naming.is_discrete(name) or naming.is_data(name))
    return parameter.annotation != "bool" and (is_input or naming.is_activation(name))


def _option(vm: Machine, parameter: nodes.Parameter, unknown: Unknown) -> Value:
    """Gives `MISSING` where only the default is tried."""
    name, default = parameter.name, parameter.default
    if default is None:
        return unknown
    if not isinstance(default, nodes.Constant) or "inplace" in name.replace("_", ""):
        return MISSING
    if naming.is_for_inference(name):
        return MISSING
    unknown.is_given = True
    if isinstance(default.value, bool):
        is_mode = name in ("training", "train")
        return MISSING if is_mode else vm.flag(name, default.value, not default.value)
    if default.value is None:
        return vm.flag(name, None, unknown)
    if conditions.is_dropout_off(name, default.value):
        return conditions.dropout_rate(vm, name)
    return MISSING


def _input(torch: Torch, value: Unknown) -> Unknown:
    """An activation from some earlier layer."""
    needs_grad = torch.guards.premise(
        f"{f'`{value.name}`' if value.name else 'its input'} needs grad"
    )
    opaque(value).provenance = Provenance(torch.vm.now(), "the caller", needs_grad, is_input=True)
    return value


def _train(torch: Torch, callee: Value, arguments: Arguments) -> None:
    """Backpropagate its results, unless it runs its own backward: they are then only for show."""
    result = calls.call(torch.vm, callee, arguments)
    if all(each.retains for each in torch.graph.backwards) and not torch.graph.step_times:
        results = torch.vm.new_tuple(result, *_stored_in(arguments))
        torch.graph.backward(torch.operands(results, depth=5)).is_assumed = True
    if not _has_weights(torch):
        # It may be a transform or a post-processing step, so it vouches only for its own lines.
        torch.graph.hazards = [
            each
            for each in torch.graph.hazards
            if each.write is None or each.write.moment.node.at.unit.path == torch.vm.script.path
        ]


def _stored_in(arguments: Arguments) -> list[Value]:
    """What a call has put into its caller's dicts and lists."""
    return [
        item
        for holder in arguments.values()
        if isinstance(holder, Unknown)
        for key, item in holder.derived.items()
        if isinstance(key, tuple) and key[0] == "item"
        if not (isinstance(item, Unknown) and item.parent is holder)
    ]
