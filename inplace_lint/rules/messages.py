"""Words a diagnosis as a finding: what is overwritten, who saved it and where, and the cure."""

from ..autograd.backward import Backward
from ..autograd.hazards import HazardKind
from ..autograd.tensors import Node, Restriction, Role, Write, WriteKind
from ..findings import Evidence, Finding, Step
from ..interpreter.bindings import Binding
from ..interpreter.values import Choice, Instance, Items, Table, Value, is_constant
from ..libraries import op_table
from ..libraries.context import tensor_in
from ..places import Place
from ..syntax import nodes
from .diagnosis import Diagnosis
from .quoting import Locator, code, operation_name, out_of_place, place_of, quote, text_of

_MAX_CONDITIONS = 3


def finding(diagnosis: Diagnosis, locator: Locator) -> Finding | None:
    culprit = diagnosis.culprits[0]
    anchor = next(filter(locator.is_here, diagnosis.culprits), None)
    if anchor is None:
        return None
    subject = (
        quote(culprit) if anchor is culprit else f"{quote(culprit)} ({locator.where(culprit)})"
    )
    word = _carried if diagnosis.code.startswith("IPL3") else _direct
    problem, advice = word(diagnosis, subject, locator)
    if diagnosis.conditions:
        problem += f", when {' and '.join(diagnosis.conditions[:_MAX_CONDITIONS])}"
    steps, evidence = _steps(diagnosis), _evidence(diagnosis)
    return Finding(diagnosis.code, problem, advice, place_of(anchor), steps, evidence)


def _saved(diagnosis: Diagnosis, locator: Locator) -> str:
    node, save = diagnosis.hazard.node, diagnosis.hazard.save
    assert node is not None
    saver, where = operation_name(node.operation), locator.where(node.moment.node)
    return (
        f"the {_part(diagnosis) if save else 'tensors'} that {saver} saved for backward ({where})"
    )


def _part(diagnosis: Diagnosis) -> str:
    save = diagnosis.hazard.save
    if save is None:
        return ""
    if save.part.startswith("running"):
        return "running statistics"
    if save.storage.role is not Role.ACTIVATION and save.part in ("input", "tensor", "index"):
        return str(save.storage.role.value)
    return "weight" if "weight_" in save.part else save.part


def _direct(diagnosis: Diagnosis, subject: str, locator: Locator) -> tuple[str, str]:
    hazard, rule = diagnosis.hazard, diagnosis.code
    write = hazard.write
    if write is None:
        assert hazard.freed_by is not None
        first = locator.where(hazard.freed_by.moment.node)
        problem = (
            f"{subject} needs {_saved(diagnosis, locator)}, which the backward at {first} freed"
        )
        return (
            problem,
            "sum the losses and call backward once, or pass `retain_graph=True` to the first",
        )
    if rule == "IPL105":
        cure = "write under `torch.no_grad()` if this sets or updates a weight, or else compute out of place"
        return f"{subject} writes a leaf tensor that requires grad, or a view of one", cure
    if hazard.restriction:
        source = operation_name(hazard.restriction.source)
        where = locator.where(hazard.restriction.moment.node)
        return f"{subject} writes a view from {source} ({where}), which autograd forbids", _cure(
            write
        )
    if hazard.kind is HazardKind.OUT_ARGUMENT:
        return (
            f"{subject} uses `out=` where gradients are needed",
            "use the returned tensor instead",
        )
    if hazard.kind is HazardKind.RESCALED:
        problem = f"{subject} scales a result where autograd cannot see it, so the gradient lacks the factor"
        return problem, "multiply the tensor itself, out of place"
    saved = _saved(diagnosis, locator)
    assert hazard.backward is not None
    later = (
        "backward"
        if hazard.backward.is_assumed
        else f"the backward at {locator.where(hazard.backward.moment.node)}"
    )
    if rule == "IPL501":
        problem = f"{subject} changes {saved} without autograd noticing, so the gradient is silently wrong"
        is_state = write.storage.role is not Role.ACTIVATION
        return problem, f"move it after {later}" if is_state else "write to a copy"
    if rule == "IPL401":
        again = locator.where(write.moment.node)
        problem = (
            f"{subject} broadcasts buffers at the next forward ({again}), overwriting {saved},"
            " which raises before torch 2.12"
        )
        return problem, "pass `broadcast_buffers=False`, or run one forward per backward"
    if rule == "IPL201":
        problem = f"{subject} overwrites {saved}, and {later} still needs that"
        return (
            problem,
            "run that forward again after the step, or step after that backward and limit each backward with `inputs=`",
        )
    if rule == "IPL202":
        return (
            f"{subject} overwrites {saved}",
            f"move it after {later}, or give that op a `.clone()`",
        )
    return f"{subject} overwrites {saved}", _cure(write)


def _cure(write: Write) -> str:
    node = write.moment.node
    if write.kind is WriteKind.OPTION:
        return "use `inplace=False`"
    if isinstance(node, nodes.AugmentedAssign) and not isinstance(node.target, nodes.Subscript):
        return f"use {code(out_of_place(node))}"
    if isinstance(node, nodes.Assign | nodes.AugmentedAssign):
        target = node.target if isinstance(node, nodes.AugmentedAssign) else node.targets[0]
        if (
            isinstance(node, nodes.AugmentedAssign)
            and write.kind is WriteKind.AUGMENTED
            and not write.is_on_view
        ):
            return f"use {code(out_of_place(node))}"
        while isinstance(target, nodes.Subscript):
            target = target.owner
        return f"write to a copy, as with {code(f'{text_of(target)} = {text_of(target)}.clone()')} first"
    plain = write.operation.removesuffix("_")
    if write.operation.endswith("_") and op_table.has_operation(f"Tensor.{plain}"):
        return f"use `{plain}` and keep its result"
    return "write to a `.clone()`"


def _carried(diagnosis: Diagnosis, subject: str, locator: Locator) -> tuple[str, str]:
    hazard, binding = diagnosis.hazard, diagnosis.binding
    assert hazard.backward is not None
    if hazard.write:
        fate = f"{quote(hazard.write.moment.node)} ({locator.where(hazard.write.moment.node)}) has overwritten"
    else:
        fate = "an earlier backward has freed"
    result = (
        f"so the backward at {locator.where(hazard.backward.moment.node)} needs"
        f" {_saved(diagnosis, locator)}, which {fate}"
    )
    name = text_of(binding.target) if binding and binding.target else ""
    if diagnosis.code == "IPL301":
        is_plain = binding is not None and _shape(binding.value) == "tensor"
        cure = (
            f"use {code(f'{name} = {name}.detach()')}"
            if is_plain
            else f"detach each tensor in {code(name)}"
        )
        return (
            f"{subject} carries its graph into the next iteration, {result}",
            f"{cure} between iterations",
        )
    if diagnosis.is_hoisted:
        problem = (
            f"{subject} is computed once, with its graph, and used in every iteration, {result}"
        )
        return problem, "compute it inside the loop, or detach it if it is a constant there"
    problem = f"{subject} keeps a graph from an earlier iteration, {result}"
    return problem, "reset it after each backward, or store detached values"


def _shape(value: Value, depth: int = 4) -> str:
    """How carried state is built."""
    if isinstance(value, Choice):
        options = [option for _, option in value.options]
        shapes = {_shape(option, depth) for option in options if not is_constant(option)}
        prefix = "optional " if any(map(is_constant, options)) else ""
        return prefix + shapes.pop() if len(shapes) == 1 and "" not in shapes else ""
    if isinstance(value, Items | Table):
        parts = value.items if isinstance(value, Items) else list(value.entries.values())
        inner = _shape(Choice([(1, part) for part in parts]), depth - 1) if depth else ""
        is_plain = isinstance(value, Table) or value.cls is None
        kind = value.kind if isinstance(value, Items) else "dict"
        return f"{kind} of {inner}" if inner and is_plain else ""
    if isinstance(value, Instance):
        return "object"
    tensor = tensor_in(value)
    return "tensor" if tensor and tensor.storage.is_tensor else ""


def _steps(diagnosis: Diagnosis) -> tuple[Step, ...]:
    hazard = diagnosis.hazard
    steps: list[tuple[int, str, nodes.Node]] = []
    if hazard.node and hazard.kind is not HazardKind.RESCALED:
        saver, part = operation_name(hazard.node.operation), _part(diagnosis) or "tensors"
        steps.append(
            (hazard.node.moment.time, f"saved here: the {part} of {saver}", hazard.node.moment.node)
        )
    if hazard.restriction:
        steps.append((0, "the view is made here", hazard.restriction.moment.node))
    if write := hazard.write:
        if write.chosen_at:
            steps.append((-1, "set up here", write.chosen_at.node))
        steps.append((write.moment.time, "overwritten here", write.moment.node))
    if hazard.freed_by:
        steps.append(
            (hazard.freed_by.moment.time, "freed by this backward", hazard.freed_by.moment.node)
        )
    if diagnosis.binding:
        steps.append(
            (
                diagnosis.binding.moment.time,
                "kept for a later iteration here",
                diagnosis.culprits[0],
            )
        )
    if hazard.backward and not hazard.backward.is_assumed:
        steps.append(
            (hazard.backward.moment.time, "needed by this backward", hazard.backward.moment.node)
        )
    return tuple(
        Step(label, place_of(node)) for _, label, node in sorted(steps, key=lambda step: step[0])
    )


def _evidence(diagnosis: Diagnosis) -> Evidence:
    def span(node: nodes.Node) -> Place:
        return node.at.unit.place(node.at)

    def calls(event: Backward | Binding | Node | Restriction | Write | None) -> tuple[Place, ...]:
        return tuple(map(span, event.moment.nodes())) if event else ()

    hazard, write, backward = diagnosis.hazard, diagnosis.hazard.write, diagnosis.hazard.backward
    source = hazard.restriction or hazard.node
    writes = write.storage.writes if write else []
    # In another iteration, the same statement may have written while the tensor had an alias.
    repeats = [each for each in writes if write and each.moment.node is write.moment.node]
    return Evidence(
        culprit=span(diagnosis.culprits[0]),
        write=span(write.moment.node) if write else None,
        save=span(source.moment.node) if source else None,
        saved_part=hazard.save.part if hazard.save else "",
        names=tuple(dict.fromkeys(name for each in repeats for name in each.names)),
        is_shared=not repeats or any(each.is_shared for each in repeats),
        is_view=write.is_on_view if write else False,
        may_promote=write.may_promote if write else False,
        carried=_shape(diagnosis.binding.value) if diagnosis.binding else "",
        saver=hazard.node.operation if hazard.node else "",
        saver_writes=any(source and each.moment.node is source.moment.node for each in writes),
        is_parameter=write is not None and write.storage.role is Role.PARAMETER,
        is_hoisted=diagnosis.is_hoisted,
        is_rebound_within_step=_is_rebound_within_step(diagnosis),
        is_trained_anyway=diagnosis.is_hoisted and _is_trained_anyway(diagnosis),
        culprit_calls=calls(diagnosis.binding or write),
        save_calls=calls(source),
        backward_calls=calls(backward) if backward and not backward.is_assumed else (),
        freed_by=span(hazard.freed_by.moment.node) if hazard.freed_by else None,
    )


def _is_rebound_within_step(diagnosis: Diagnosis) -> bool:
    binding, backward = diagnosis.binding, diagnosis.hazard.backward
    if not (binding and backward and (step := backward.moment.iteration)):
        return False
    iteration = binding.moment.iteration
    while iteration and iteration.loop_started != step.loop_started:
        iteration = iteration.outer
    earlier = binding.previous
    while earlier and earlier.target is not binding.target:
        earlier = earlier.previous
    return bool(earlier and iteration and earlier.moment.time > iteration.started)


def _is_trained_anyway(diagnosis: Diagnosis) -> bool:
    binding, backward = diagnosis.binding, diagnosis.hazard.backward
    if not (binding and backward):
        return False
    uses = [
        (node.moment.time > binding.moment.time, child)
        for node in backward.nodes
        for _, child in node.edges
        if child.leaf
    ]
    return {leaf for _, leaf in uses} == {leaf for is_fresh, leaf in uses if is_fresh}
