"""Fixes that set one argument: `inplace=`, `broadcast_buffers=` and `retain_graph=`."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..edits import Edit
from ..evidence import Evidence, Overwrite
from ..models.frameworks import catalogue
from . import calls, copies, variables
from .plans import UNSEEN, Plan, plan, rewrite
from .privacy import Privacy
from .source import Source
from .writes import Write

_TITLE = "Use `inplace=False`"
# Where `inplace` stands among a layer's arguments, if not first. A function's come after its input.
_POSITIONS = {
    "leakyrelu": 1, "elu": 1, "celu": 1, "rrelu": 2, "threshold": 2, "hardtanh": 2,
    "relu": 0, "relu6": 0, "selu": 0, "silu": 0, "mish": 0, "hardswish": 0, "hardsigmoid": 0,
}  # fmt: skip


def inplace_off(source: Source, evidence: Evidence, privacy: Privacy) -> Iterator[Plan]:
    call = source.node_at(evidence.culprit)
    if not (evidence.write and evidence.write.is_an_option and isinstance(call, ast.Call)):
        return
    is_function = evidence.culprit == evidence.write.place
    if is_function and not call.args:
        return
    seen = (evidence.write, *evidence.other_uses)
    uses = [_use(evidence, each, privacy) for each in seen]
    if edits := _switching_off(source, call, is_function):
        is_proven = all(_is_unseen(*pair) for pair in zip(seen, uses, strict=True)) and (
            is_function or _has_no_other_use(source, call, uses)
        )
        yield from _switched_off(source, edits, uses, is_proven)
    if not is_function and (use := uses[0]) and use.source is source and _can_write_a_clone(use):
        yield copies.cloning(source, [use.target], "Give the layer a clone to write")


def _use(evidence: Evidence, facts: Overwrite, privacy: Privacy) -> Write | None:
    """A call of the layer, in any file."""
    source, call = privacy.sources.of(facts.place.path), privacy.sources.node_at(facts.place)
    if source and isinstance(call, ast.Call) and call.args:
        return Write(source, evidence, facts, privacy, call, call.args[0])
    return None


def _switched_off(
    source: Source, flag: list[Edit], uses: list[Write | None], is_proven: bool
) -> Iterator[Plan]:
    bindings = []
    for use in uses:
        if use and _is_dropped(use):
            if use.source is not source or use.is_partial or not use.can_rebind(use.target):
                return
            bindings.append(
                source.insert(source.start(use.statement), f"{source.code(use.target)} = ")
            )
    made = rewrite(_TITLE, "switch `inplace` off", [] if is_proven else [UNSEEN], *flag, *bindings)
    yield made if bindings else replace(made, words="use `inplace=False`")


def _is_unseen(facts: Overwrite, use: Write | None) -> bool:
    """Whether only the result of this use shows the write."""
    if use is None or facts.is_untracked:
        return False
    if facts.is_inside_a_stack:
        return isinstance(use.node, ast.Call) and use.privacy.makes_its_own(use.source, use.node)
    return use.is_private and (_is_dropped(use) or not use.is_read_again)


def _can_write_a_clone(use: Write) -> bool:
    """Then the layer can stay as it is for its other uses."""
    is_saved_within = use.evidence.save == use.facts.place  # as by a stack of layers
    is_needed = _is_dropped(use) or use.is_read_again or use.facts.is_untracked
    return use.is_private and not (is_needed or is_saved_within)


def _has_no_other_use(source: Source, constructor: ast.Call, uses: list[Write | None]) -> bool:
    """Whether the file reaches the layer only through the calls that the analysis has seen."""
    if all(use and use.facts.is_inside_a_stack for use in uses):
        return _is_put_in_a_stack(source, constructor)
    seen = {use.node for use in uses if use}
    holder = _holder(source, constructor)
    if holder is None:
        return getattr(source.parents[constructor], "func", None) is constructor
    is_looked_up = isinstance(holder, ast.Attribute) and any(
        getattr(argument, "value", None) == holder.attr
        for each in source.named(source.tree, "getattr")
        for argument in getattr(source.parents[each], "args", ())
    )
    return not is_looked_up and all(
        source.parents[each] in seen and getattr(source.parents[each], "func", None) is each
        for each in _mentions_of_layer(source, holder)
    )


def _is_put_in_a_stack(source: Source, constructor: ast.Call) -> bool:
    """If it has a name of its own too, it must be given to nothing but a `Sequential`."""
    if not isinstance(source.parents[constructor], ast.Assign):
        return True
    holder = _holder(source, constructor)
    return holder is not None and all(
        calls.called_name(source.parents[each]) == "Sequential"
        for each in _mentions_of_layer(source, holder)
    )


def _is_dropped(use: Write) -> bool:
    return isinstance(use.source.parents[use.node], ast.Expr)


def _switching_off(source: Source, call: ast.Call, is_function: bool) -> list[Edit] | None:
    for keyword in call.keywords:
        if keyword.arg == "inplace":
            return [source.replace(keyword.value, "False")]
    if any(isinstance(each, ast.Starred) for each in call.args):
        return None
    name = calls.called_name(call).lower().replace("_", "")
    position = 1 if "dropout" in name else _POSITIONS.get(name)
    if position is not None:
        has_training = is_function and ("dropout" in name or name == "rrelu")
        position += is_function + has_training
        if position < len(call.args):
            return [source.replace(call.args[position], "False")]
    last = call.args[-1] if call.args else None
    if position is None and isinstance(last, ast.Constant) and last.value is True:
        return [source.replace(last, "False")]
    is_configured = calls.called_name(call) in catalogue.BUILDERS  # the option is in its config
    if is_configured or any(keyword.arg is None for keyword in call.keywords):
        return None
    return [source.add_keyword(call, "inplace=False")]  # it overrides that of a `partial`


def _holder(source: Source, constructor: ast.Call) -> ast.expr | None:
    """The name or attribute that a layer is given, by itself or as part of a `Sequential`."""
    parent = source.parents[constructor]
    if isinstance(parent, ast.Call) and calls.called_name(parent) == "Sequential":
        return _holder(source, parent)
    if isinstance(parent, ast.Assign) and len(parent.targets) == 1:
        return (
            parent.targets[0] if isinstance(parent.targets[0], ast.Name | ast.Attribute) else None
        )
    return None


def _mentions_of_layer(source: Source, holder: ast.expr) -> list[ast.expr]:
    if not isinstance(holder, ast.Attribute):
        return variables.reads(source, variables.extent(source, holder), holder)
    family = source.family(holder)
    return [
        each
        for each in source.named(source.tree, holder.attr)
        if isinstance(each, ast.Attribute)
        and not variables.is_stored(each)
        # `self.act` in an unrelated class is another layer, but `net.act` may be this one.
        and (getattr(each.value, "id", "") != "self" or source.owner(each) in family)
    ]


def broadcast_off(source: Source, evidence: Evidence) -> Iterator[Plan]:
    call = source.node_at(evidence.culprit)
    path = source.imported(call.func) if isinstance(call, ast.Call) else None
    name = (path or calls.called_name(call)).rpartition(".")[2]
    if isinstance(call, ast.Call) and name in ("DistributedDataParallel", "DDP"):
        yield from _setting(source, call, "broadcast_buffers", "False", position=4)


def graph_retained(source: Source, evidence: Evidence) -> Iterator[Plan]:
    """For two backwards in one step. One that meets its own graph again needs a `detach`."""
    first = source.node_at(evidence.freed_by)
    if (
        isinstance(first, ast.Call)
        and evidence.freed_by != evidence.culprit
        and not evidence.spans_a_step
    ):
        name, is_method = calls.called_name(first), calls.subject(source, first) not in first.args
        if name in ("backward", "grad"):
            position = 3 if name == "grad" else 2 - is_method
            yield from _setting(source, first, "retain_graph", "True", position)


def _setting(
    source: Source, call: ast.Call, name: str, value: str, position: int
) -> Iterator[Plan]:
    given = [each.value for each in call.keywords if each.arg == name] or call.args[position:][:1]
    title = f"Pass `{name}={value}`"
    if given:
        yield plan(title, False, source.replace(given[0], value), words="")
    elif all(each.arg for each in call.keywords):  # `**options` may hold it already
        yield plan(title, False, source.add_keyword(call, f"{name}={value}"), words="")
