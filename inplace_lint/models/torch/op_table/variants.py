"""Picks, among an operation's measured variants, those nearest to a call."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from .behaviour import Alias, Argument, Behaviour, Constant, Given, Output, Saved
from .merge import group_saves, merge, split_saves
from .signature import OTHER_VALUE, Binding, Signature, option_class

# What an unknown option is taken to be, since the code being judged is being trained.
_ASSUMED: dict[str, Constant] = {
    "beta": OTHER_VALUE,
    "dropout": OTHER_VALUE,
    "inplace": False,
    "p": OTHER_VALUE,
    "padding": 0,
    "train": True,
    "training": True,
}

# How far a call is from a variant. Facts about an omitted tensor can simply be left out, so that
# is the smallest difference.
_TENSOR_OMITTED = 1
_NUMBER_OMITTED = 4
_WRONG_OPTION = 16
_WRONG_KIND = 64
_MISFIT = 256


@dataclass(frozen=True, slots=True)
class Variant:
    """The slots of `behaviour` are indices into `tensors`."""

    tensors: tuple[str, ...]
    numbers: tuple[str, ...]  # parameters that could have been tensors, but were numbers
    options: Mapping[str, Constant]
    behaviour: Behaviour


@dataclass(frozen=True, slots=True)
class Overload:
    signature: Signature
    defaults: Mapping[str, Constant]  # of the options
    variants: tuple[Variant, ...]


def resolve(
    overloads: Iterable[Overload],
    positional: Sequence[Given],
    keywords: Sequence[tuple[str, Given]],
) -> Behaviour:
    values = (*positional, *(value for _, value in keywords))
    candidates: list[tuple[int, Overload, Variant, Binding]] = []
    for overload in overloads:
        binding = overload.signature.bind(len(positional), [name for name, _ in keywords])
        given = {name: values[slots[0]] for name, slots in binding.slots.items()}
        operands = {name for variant in overload.variants for name in variant.tensors}
        for variant in overload.variants:
            distance = (
                binding.misfits * _MISFIT
                + sum(_operand_distance(variant, name, given.get(name)) for name in operands)
                + sum(_WRONG_KIND for name in given.keys() - operands if _is_tensor(given[name]))
                + _option_distance(variant, {**overload.defaults, **given})
            )
            candidates.append((distance, overload, variant, binding))
    nearest = min(distance for distance, *_ in candidates)
    return merge(
        [
            _in_slots(overload, variant, binding, values)
            for distance, overload, variant, binding in candidates
            if distance == nearest
        ]
    )


def _is_tensor(value: Given) -> bool:
    return value is Argument.TENSOR


def _operand_distance(variant: Variant, name: str, value: Given) -> int:
    if name in variant.tensors:
        if value is None:
            return _TENSOR_OMITTED
        return 0 if isinstance(value, Argument) else _WRONG_KIND
    if _is_tensor(value):
        return _WRONG_KIND
    if name in variant.numbers:
        return _NUMBER_OMITTED if value is None else 0
    return 0 if value is None else _NUMBER_OMITTED


def _option_distance(variant: Variant, given: Mapping[str, Given]) -> int:
    distance = 0
    for name, measured in variant.options.items():
        value = given.get(name)
        if isinstance(value, Argument):
            value = _ASSUMED.get(name, measured)
        if option_class(value) != measured:
            is_alike = isinstance(value, str) == isinstance(measured, str)
            distance += _WRONG_OPTION + (0 if is_alike or value is None else _NUMBER_OMITTED)
    return distance


def _in_slots(
    overload: Overload, variant: Variant, binding: Binding, values: Sequence[Given]
) -> Behaviour:
    """Restates a variant's facts in the call's own slots, without those it left out."""
    slots = [
        [slot for slot in binding.slots.get(name, ()) if isinstance(values[slot], Argument)]
        for name in variant.tensors
    ]

    def moved(indices: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(slot for index in indices for slot in slots[index]))

    def moved_output(output: Output) -> Output:
        if output.skips:
            skips = frozenset(
                (target, is_output)
                for index, is_output in output.skips
                for target in ([index] if is_output else slots[index])
            )
            output = replace(output, skips=skips)
        if output.alias is Alias.NONE:
            return output
        if not slots[output.alias_of]:
            return replace(output, alias=Alias.NONE, alias_of=0)
        return replace(output, alias_of=slots[output.alias_of][0])

    def moved_saves(saves: Iterable[Saved]) -> tuple[Saved, ...]:
        return group_saves(
            {
                (target, is_output, slot): certainty
                for (index, is_output, needs_grad), certainty in split_saves(saves).items()
                for target in ([index] if is_output else slots[index])
                for slot in slots[needs_grad]
            }
        )

    facts = variant.behaviour
    numbers = {name for other in overload.variants for name in other.numbers}
    return replace(
        facts,
        outputs=tuple(map(moved_output, facts.outputs)),
        tensors=moved(range(len(slots))),
        tensor_only=moved(i for i, name in enumerate(variant.tensors) if name not in numbers),
        gradients_to=moved(facts.gradients_to),
        saves=moved_saves(facts.saves),
        gpu_saves=moved_saves(facts.gpu_saves),
        slots={name: found[0] for name, found in binding.slots.items()},
        writes=moved(facts.writes),
        holds_tensors=moved(facts.holds_tensors),
    )
