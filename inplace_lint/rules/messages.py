"""Words a diagnosis as a finding: what is overwritten, who saved it and where, and the cure."""

from ..autograd.hazards import HazardKind
from ..autograd.tensors import Role, Write, WriteKind
from ..findings import Finding, Step
from ..models.torch import op_table
from ..syntax import nodes
from .diagnosis import Diagnosis
from .evidence import evidence_of, shape_of
from .quoting import Locator, code, operation_name, out_of_place, place_of, quote, text_of
from .wordings import word

_SPECIAL_WORDINGS = {HazardKind.OUT_ARGUMENT: "out=", HazardKind.RESCALED: "rescaled"}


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
        phrases["other_cure"] = "before that forward" if is_layer else "give that op a `.clone()`"
    if view := hazard.restriction:
        phrases["view"] = f"{operation_name(view.source)} ({where(view.moment.node)})"
    if write := hazard.write:
        phrases["written_at"] = where(write.moment.node)
        phrases["spoilt"] = f"{quote(write.moment.node)} ({phrases['written_at']}) has overwritten"
        phrases["cure"] = _cure(write)
        is_state = write.storage.role is not Role.ACTIVATION
        phrases["silent_cure"] = (
            f"move it after {phrases['backward']}" if is_state else "write to a copy"
        )
    if (binding := diagnosis.binding) and binding.target:
        name = text_of(binding.target)
        phrases["detach"] = f"detach each tensor in {code(name)}"
        if shape_of(binding.value) == "tensor":
            phrases["detach"] = f"use {code(f'{name} = {name}.detach()')}"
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


def _cure(write: Write) -> str:
    node = write.moment.node
    if write.kind is WriteKind.OPTION:
        return "use `inplace=False`"
    if isinstance(node, nodes.Assign | nodes.AugmentedAssign):
        target = node.targets[0] if isinstance(node, nodes.Assign) else node.target
        is_slice = write.is_on_view or write.kind is WriteKind.INDEX
        if isinstance(node, nodes.AugmentedAssign) and not (
            is_slice and isinstance(target, nodes.Subscript)
        ):
            return f"use {code(out_of_place(node))}"
        while isinstance(target, nodes.Subscript):
            target = target.owner
        name = text_of(target)
        return f"write to a copy, as with {code(f'{name} = {name}.clone()')} first"
    plain = write.operation.removesuffix("_")
    has_plain_form = plain != write.operation and op_table.has_operation(f"Tensor.{plain}")
    if has_plain_form and not write.is_on_view:
        return f"use `{plain}` and keep its result"
    return "write to a `.clone()`"


def _steps(diagnosis: Diagnosis) -> tuple[Step, ...]:
    hazard, write, backward = diagnosis.hazard, diagnosis.hazard.write, diagnosis.hazard.backward
    saver = hazard.node if hazard.kind is not HazardKind.RESCALED else None
    saved = f"the {_part(diagnosis)} of {operation_name(saver.operation)}" if saver else ""
    events = {
        f"saved here: {saved}": saver,
        "the view is made here": hazard.restriction,
        "overwritten here": write,
        "freed by this backward": hazard.freed_by,
        "needed by this backward": None if backward and backward.is_assumed else backward,
    }
    steps = [(each.moment.time, label, each.moment.node) for label, each in events.items() if each]
    if write and write.chosen_at:
        steps.append((0, "set up here", write.chosen_at.node))
    if binding := diagnosis.binding:
        steps.append(
            (binding.moment.time, "kept for a later iteration here", diagnosis.culprits[0])
        )
    steps.sort(key=lambda step: step[0])
    return tuple(Step(label, place_of(node)) for _, label, node in steps)
