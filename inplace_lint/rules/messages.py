"""Words a diagnosis as a finding: what is overwritten, who saved it and where, and the cure."""

from ..autograd.hazards import HazardKind
from ..autograd.tensors import Role, WriteKind
from ..findings import Finding, Step
from ..moments import Moment
from .accounts import Account, Label, operation_name
from .config_steps import config_steps
from .diagnosis import Diagnosis
from .evidence import evidence_of
from .quoting import Locator, package_folder, place_of, quote

_SPECIAL_WORDINGS = {
    HazardKind.OUT_ARGUMENT: "out=",
    HazardKind.RESCALED: "rescaled",
    HazardKind.CONSTANT_INPUT: "constant input",
    HazardKind.REPLACED: "replaced",
    HazardKind.UNREGISTERED: "unregistered",
    HazardKind.CONSTANT_WEIGHTS: "constant weights",
    HazardKind.NOT_A_LEAF: "not a leaf",
}


def finding(diagnosis: Diagnosis, locator: Locator) -> Finding | None:
    culprit = diagnosis.culprits[0]
    anchor = next(filter(locator.is_here, diagnosis.culprits), None)
    if anchor is None:
        return None
    subject = quote(culprit) + ("" if anchor is culprit else f" ({locator.where(culprit)})")
    account, condition = _account(diagnosis, locator), diagnosis.condition.text
    problem = f"{subject} {account.problem}"
    if condition:
        problem += f", when {diagnosis.condition.brief}"
    steps, evidence = _steps(diagnosis, account), evidence_of(diagnosis)
    return Finding(
        diagnosis.code, problem, account.advice, place_of(anchor), steps, evidence, condition
    )


def _account(diagnosis: Diagnosis, locator: Locator) -> Account:
    def at(moment: Moment | None) -> str:
        return locator.where(moment.node) if moment else ""

    hazard, binding = diagnosis.hazard, diagnosis.binding
    saver, view, write, backward = hazard.node, hazard.restriction, hazard.write, hazard.backward
    case = "trainer" if diagnosis.is_trainers_step else _SPECIAL_WORDINGS.get(hazard.kind, "")
    return Account(
        diagnosis.code,
        "hoisted" if diagnosis.is_hoisted else "stepped" if diagnosis.spans_a_step else case,
        part=_part(diagnosis),
        saver=operation_name(saver.operation) if saver else "",
        saved_at=at(saver.moment) if saver else "",
        view=operation_name(view.source) if view else "",
        view_at=at(view.moment) if view else "",
        write=quote(write.moment.node) if write else "",
        written_at=at(write.moment) if write else "",
        carrier=quote(binding.target) if binding and binding.target else "",
        cut=hazard.cut.kind.value if hazard.cut else "",
        optimizer_at=at(hazard.step),
        freed_at=at(hazard.freed_by.moment) if hazard.freed_by else "",
        needed_at=at(backward.moment) if backward and not backward.is_assumed else "",
        is_option=bool(write and write.kind is WriteKind.OPTION),
        is_installed=bool(write and package_folder(write.moment.node.at.unit.path)),
        is_partial=bool(write and (write.is_on_view or write.kind is WriteKind.INDEX)),
        is_state=bool(write and write.storage.role is not Role.ACTIVATION),
        is_layers_own=bool(saver and saver.operation[:1].isupper()),
    )


def _part(diagnosis: Diagnosis) -> str:
    save = diagnosis.hazard.save
    if save is None:
        return "tensors"
    if save.part.startswith("running"):
        return "running statistics"
    if save.storage.role is not Role.ACTIVATION and save.part in ("input", "tensor", "index"):
        return str(save.storage.role.value)
    return "weight" if "weight_" in save.part else save.part


def _steps(diagnosis: Diagnosis, account: Account) -> tuple[Step, ...]:
    hazard, write, backward = diagnosis.hazard, diagnosis.hazard.write, diagnosis.hazard.backward
    saver = hazard.node if hazard.kind is not HazardKind.RESCALED else None
    events = {
        account.save_label: saver,
        Label.VIEW: hazard.restriction,
        Label.WRITE: write,
        Label.CUT: hazard.cut,
        Label.FREED: hazard.freed_by,
        Label.NEEDED: None if backward and backward.is_assumed else backward,
    }
    steps = [(each.moment.time, label, each.moment.node) for label, each in events.items() if each]
    for label, moment in (Label.MADE, hazard.made), (Label.OPTIMIZER, hazard.step):
        steps += [(moment.time, label, moment.node)] if moment else []
    if write and write.chosen_at:
        steps.append((0, Label.SET_UP, write.chosen_at.node))
    if binding := diagnosis.binding:
        steps.append((binding.moment.time, Label.KEPT, diagnosis.culprits[0]))
    steps.sort(key=lambda step: step[0])
    return (*config_steps(diagnosis), *(Step(label, place_of(node)) for _, label, node in steps))
