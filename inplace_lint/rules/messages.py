"""Words a diagnosis as a finding: what is overwritten, who saved it and where, and the cure."""

from ..autograd.hazards import Hazard, HazardKind
from ..autograd.tensors import Role, Write, WriteKind
from ..findings import Finding, Step
from .config_steps import config_steps
from .diagnosis import Diagnosis
from .evidence import evidence_of
from .quoting import Locator, operation_name, place_of, quote
from .wordings import CUTS, word

_SPECIAL_WORDINGS = {
    HazardKind.OUT_ARGUMENT: "out=",
    HazardKind.RESCALED: "rescaled",
    HazardKind.CONSTANT_INPUT: "constant input",
    HazardKind.REPLACED: "replaced",
    HazardKind.UNREGISTERED: "unregistered",
    HazardKind.NOT_A_LEAF: "not a leaf",
}


def finding(diagnosis: Diagnosis, locator: Locator) -> Finding | None:
    culprit = diagnosis.culprits[0]
    anchor = next(filter(locator.is_here, diagnosis.culprits), None)
    if anchor is None:
        return None
    subject = quote(culprit) + ("" if anchor is culprit else f" ({locator.where(culprit)})")
    key = _SPECIAL_WORDINGS.get(diagnosis.hazard.kind, diagnosis.code)
    key = "hoisted" if diagnosis.is_hoisted else "stepped" if diagnosis.spans_a_step else key
    problem, advice = word(key, _phrases(diagnosis, locator))
    condition = diagnosis.condition.text
    if condition:
        problem += f", when {diagnosis.condition.brief}"
    steps, evidence = _steps(diagnosis), evidence_of(diagnosis)
    return Finding(
        diagnosis.code, f"{subject} {problem}", advice, place_of(anchor), steps, evidence, condition
    )


def _phrases(diagnosis: Diagnosis, locator: Locator) -> dict[str, str]:
    hazard, where = diagnosis.hazard, locator.where
    phrases = {"backward": "backward", "spoilt": "an earlier backward has freed"}
    if hazard.backward and not hazard.backward.is_assumed:
        phrases["backward"] = f"the backward at {where(hazard.backward.moment.node)}"
    if hazard.freed_by:
        phrases["freer"] = f"the backward at {where(hazard.freed_by.moment.node)}"
    if node := hazard.node:
        saver = f"{operation_name(node.operation)} saved for backward ({where(node.moment.node)})"
        phrases["saved"] = f"the {_part(diagnosis)} that {saver}"
        is_layer = node.operation[:1].isupper()  # it reads its own weights, so takes no copy
        phrases["other_cure"] = "before that forward" if is_layer else "give that op a clone"
    if hazard.cut:
        phrases["cuts"], phrases["cure"] = CUTS[hazard.cut.kind.value]
    if hazard.step:
        phrases["optimizer"] = f"the optimizer at {where(hazard.step.node)}"
    if view := hazard.restriction:
        phrases["view"] = f"{operation_name(view.source)} ({where(view.moment.node)})"
    if write := hazard.write:
        phrases["written_at"] = where(write.moment.node)
        phrases["spoilt"] = f"{quote(write.moment.node)} ({phrases['written_at']}) has overwritten"
        phrases["cure"] = _cure(hazard, write)
        is_state = write.storage.role is not Role.ACTIVATION
        phrases["silent_cure"] = (
            f"move it after {phrases['backward']}" if is_state else "write to a copy"
        )
    if (binding := diagnosis.binding) and binding.target:
        phrases["detach"] = f"detach every tensor of the state in {quote(binding.target)}"
    return phrases


def _part(diagnosis: Diagnosis) -> str:
    save = diagnosis.hazard.save
    if save is None:
        return "tensors"
    if save.part.startswith("running"):
        return "running statistics"
    if save.storage.role is not Role.ACTIVATION and save.part in ("input", "tensor", "index"):
        return str(save.storage.role.value)
    return "weight" if "weight_" in save.part else save.part


def _cure(hazard: Hazard, write: Write) -> str:
    """In words, for a finding that gets no edit. Code that is not planned may well fail."""
    if hazard.restriction:
        return "index the base instead if the write must reach it, or else work on a clone"
    if write.kind is WriteKind.OPTION:
        return "switch its in-place option off, and use its result"
    if write.is_on_view or write.kind is WriteKind.INDEX:
        return "clone the tensor where it is saved, or collect the parts and join them afterwards"
    return "work out of place and use the result, or clone the tensor where it is saved"


def _steps(diagnosis: Diagnosis) -> tuple[Step, ...]:
    hazard, write, backward = diagnosis.hazard, diagnosis.hazard.write, diagnosis.hazard.backward
    saver = hazard.node if hazard.kind is not HazardKind.RESCALED else None
    saved = f"the {_part(diagnosis)} of {operation_name(saver.operation)}" if saver else ""
    events = {
        f"saved here: {saved}": saver,
        "the view is made here": hazard.restriction,
        "overwritten here": write,
        "the graph is cut here": hazard.cut,
        "freed by this backward": hazard.freed_by,
        "needed by this backward": None if backward and backward.is_assumed else backward,
    }
    steps = [(each.moment.time, label, each.moment.node) for label, each in events.items() if each]
    for label, moment in ("made here", hazard.made), ("the optimizer", hazard.step):
        steps += [(moment.time, label, moment.node)] if moment else []
    if write and write.chosen_at:
        steps.append((0, "set up here", write.chosen_at.node))
    if binding := diagnosis.binding:
        steps.append(
            (binding.moment.time, "kept for a later iteration here", diagnosis.culprits[0])
        )
    steps.sort(key=lambda step: step[0])
    return (*config_steps(diagnosis), *(Step(label, place_of(node)) for _, label, node in steps))
