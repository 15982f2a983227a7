"""Decides which of a run's hazards are bugs, and on which conditions."""

from dataclasses import dataclass, field

from .. import budgets
from ..autograd.hazards import Hazard
from ..autograd.tensors import Write
from ..give_ups import Reason
from ..guards import FALSE, TRUE, Guard
from ..guards.covers import cover
from ..guards.decisions import Decider, Decision
from ..models.torch.context import Torch
from ..models.unseen import opaque_modules
from .conditions import condition_of
from .diagnosis import Diagnosis, diagnose


@dataclass(slots=True)
class Suspicion:
    """The worst hazard that a write may cause."""

    hazard: Hazard
    bug: object = None  # the key of its diagnosis, if it is one
    unseen: str = ""  # or else, what it depends on


@dataclass(slots=True)
class Judgement:
    diagnoses: dict[object, Diagnosis] = field(default_factory=dict)
    suspicions: dict[Write, Suspicion] = field(default_factory=dict)
    possible: list[Hazard] = field(default_factory=list)  # those that fail, or may


def judge(torch: Torch) -> Judgement:
    judgement, decider, hazards = Judgement(), Decider(torch.guards), torch.graph.hazards
    decisions: dict[object, list[Decision]] = {}
    for position, hazard in enumerate(hazards):
        is_late = position >= budgets.HAZARDS
        decision = Decision(True, is_too_costly=True) if is_late else decider.decide(hazard.guard)
        if decision.is_too_costly:
            event = hazard.write or hazard.backward
            torch.vm.node = event.moment.node if event else torch.vm.node
            torch.vm.give_up(Reason.HAZARDS if is_late else Reason.CONDITIONS)
        judgement.possible += [hazard] if decision.is_possible else []
        if decision.fails:
            diagnosis = diagnose(torch, hazard)
            judgement.diagnoses.setdefault(diagnosis.key, diagnosis)
            decisions.setdefault(diagnosis.key, []).append(decision)
            known = judgement.suspicions.get(hazard.write) if hazard.write else None
            if hazard.write and not (known and known.bug):
                judgement.suspicions[hazard.write] = Suspicion(hazard, diagnosis.key)
        elif decision.is_possible and hazard.write and hazard.write not in judgement.suspicions:
            unseen = next(iter(decider.doubts_in(hazard.guard)), "code that was not followed")
            judgement.suspicions[hazard.write] = Suspicion(hazard, unseen=unseen)
    trains = _when_it_trains(torch) if decisions else TRUE
    for key, diagnosis in judgement.diagnoses.items():
        hazard = diagnosis.hazard
        ways = cover(torch.guards, decisions[key], trains if hazard.backward else TRUE)
        diagnosis.condition = condition_of(ways)
        if hazard.node and opaque_modules.guessed_network(torch, hazard.node):
            clause = f"{hazard.node.operation} is a trainable network"
            diagnosis.condition = diagnosis.condition.also(clause)
        for clause in torch.vm.configs.conditions:
            diagnosis.condition = diagnosis.condition.also(clause)
    return judgement


def _when_it_trains(torch: Torch) -> Guard:
    """When some backward of its own runs. A module that is run alone is taken to be trained."""
    trains = FALSE
    for backward in torch.graph.backwards:
        if backward.is_assumed:
            return TRUE
        inner = {child for node in backward.nodes for _, child in node.edges}
        for root in (each for each in backward.nodes if each not in inner):
            trains = torch.guards.either(trains, backward.reach(root))
    return trains or TRUE
