"""Combines the behaviours a call might have into what is true of all of them."""

from collections.abc import Iterable, Mapping, Sequence

from .behaviour import Alias, Behaviour, Certainty, Dtype, Layout, Output, Returns, Saved, Shape

SaveKey = tuple[int, bool, int]  # index, is_output, the slot whose gradient needs it

# Each of these is also a true, if weaker, description of those after it.
_ALIASES = (Alias.VIEW_IF_CONTIGUOUS, Alias.VIEW, Alias.SIBLING_VIEW, Alias.SAME)
_CERTAINTIES = (Certainty.MAYBE, Certainty.CONTIGUOUS, Certainty.ALWAYS)
_LAYOUTS = (Layout.PERMUTED, Layout.LIKE_INPUT, Layout.CONTIGUOUS)


def split_saves(saves: Iterable[Saved]) -> dict[SaveKey, Certainty]:
    return {
        (saved.index, saved.is_output, slot): saved.certainty
        for saved in saves
        for slot in saved.needs_grad
    }


def group_saves(certainties: Mapping[SaveKey, Certainty]) -> tuple[Saved, ...]:
    groups: dict[tuple[int, bool, Certainty], list[int]] = {}
    for (index, is_output, slot), certainty in sorted(certainties.items()):
        groups.setdefault((index, is_output, certainty), []).append(slot)
    return tuple(
        Saved(index, is_output, tuple(slots), certainty)
        for (index, is_output, certainty), slots in groups.items()
    )


def merge_outputs(outputs: Sequence[Output]) -> Output:
    aliases = {output.alias for output in outputs}
    sources = {output.alias_of for output in outputs if output.alias is not Alias.NONE}
    if aliases == {Alias.NONE}:
        alias = Alias.NONE
    elif len(sources) == 1 and aliases.issubset(_ALIASES):
        alias = min(aliases, key=_ALIASES.index)
    else:
        alias = Alias.MAYBE
    dtypes = {output.dtype for output in outputs}
    shapes = {output.shape for output in outputs}
    if Shape.SAME_RANK in shapes:
        shapes.discard(Shape.LIKE_INPUT)
    if Shape.BROADCAST in shapes:  # an operand that is a number has no shape
        shapes.discard(Shape.LIKE_INPUT)
    return Output(
        differentiable=any(output.differentiable for output in outputs),
        alias=alias,
        alias_of=min(sources, default=0),
        layout=min((output.layout for output in outputs), key=_LAYOUTS.index),
        dtype=dtypes.pop() if len(dtypes) == 1 else Dtype.LIKE_INPUT,
        field=outputs[0].field,
        shape=shapes.pop() if len(shapes) == 1 else Shape.UNKNOWN,
        has_base=all(output.has_base for output in outputs),
        skips=frozenset(each for output in outputs for each in output.skips),
    )


def merge(behaviours: Sequence[Behaviour]) -> Behaviour:
    """A fact about a slot is judged only by the behaviours in which that slot is a tensor."""
    first = behaviours[0]
    if len(behaviours) == 1:
        return first
    same_form = len({(each.returns, len(each.outputs)) for each in behaviours}) == 1
    outputs = zip(*(each.outputs for each in behaviours), strict=True) if same_form else ()
    gradients_to = _in_any(each.gradients_to for each in behaviours)
    return Behaviour(
        returns=first.returns if same_form else Returns.OTHER,
        outputs=tuple(map(merge_outputs, outputs)),
        tensors=_in_any(each.tensors for each in behaviours),
        tensor_only=_in_all([each.tensor_only for each in behaviours]),
        gradients_to=gradients_to,
        saves=tuple(
            saved for saved in _merge_saves(behaviours) if same_form or not saved.is_output
        ),
        writes=_in_all([each.writes for each in behaviours]),
        holds_tensors=tuple(
            slot
            for slot in gradients_to
            if all(slot in each.holds_tensors for each in behaviours if slot in each.gradients_to)
        ),
        autocasts=any(each.autocasts for each in behaviours),
        upcasts_on=tuple(sorted({kind for each in behaviours for kind in each.upcasts_on})),
        gpu_saves=tuple(
            saved for saved in first.gpu_saves if all(saved in b.gpu_saves for b in behaviours)
        ),
        slots=first.slots,
    )


def _merge_saves(behaviours: Sequence[Behaviour]) -> tuple[Saved, ...]:
    tables = [split_saves(each.saves) for each in behaviours]
    merged: dict[SaveKey, Certainty] = {}
    for key in {key for table in tables for key in table}:
        index, is_output, slot = key
        opinions = (
            table.get(key, Certainty.MAYBE)
            for each, table in zip(behaviours, tables, strict=True)
            if slot in each.gradients_to and (is_output or index in each.tensors)
        )
        merged[key] = min(opinions, key=_CERTAINTIES.index, default=Certainty.MAYBE)
    return group_saves(merged)


def _in_any(groups: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(sorted({slot for group in groups for slot in group}))


def _in_all(groups: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(slot for slot in groups[0] if all(slot in group for group in groups))
