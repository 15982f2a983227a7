"""Measures an operation's variants, and keeps only the distinctions that matter."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from inplace_lint.models.torch.op_table.behaviour import Argument, Behaviour, Given
from inplace_lint.models.torch.op_table.merge import merge
from inplace_lint.models.torch.op_table.signature import OTHER_VALUE, Signature
from inplace_lint.models.torch.op_table.variants import Overload, Variant, resolve
from tools.op_table.back_ends import on_any_back_end
from tools.op_table.measure import measure
from tools.op_table.sample import Sample
from tools.op_table.variants import VariantKey, classify, option_defaults


def measure_overloads(variants: Mapping[VariantKey, list[Sample]]) -> dict[str, Overload]:
    """The overloads that these samples of one operation reach, by the text of the signature."""
    by_signature: dict[str, dict[VariantKey, list[Sample]]] = {}
    for key, group in variants.items():
        by_signature.setdefault(key.signature, {})[key] = group
    return dict(_overload(text, groups) for text, groups in sorted(by_signature.items()))


def _overload(text: str, groups: Mapping[VariantKey, list[Sample]]) -> tuple[str, Overload]:
    example = next(iter(groups.values()))[0]
    operands = dict.fromkeys(name for key in groups for name in key.tensors)
    variants = _merge_alike(
        [
            Variant(
                key.tensors,
                tuple(name for name in key.others if name in operands),
                dict(key.options),
                on_any_back_end(group[0], key.tensors, merge(list(map(measure, group)))),
            )
            for key, group in groups.items()
        ]
    )
    defaults = {name: classify(value) for name, value in option_defaults(example).items()}
    for option in list(defaults):
        if not _matters(option, variants):
            del defaults[option]
            variants = _merge_alike([_without(option, variant) for variant in variants])
    if example.constructor is not None:
        declared = text.replace("?", "").split()
        extra = [f"{name}?" for name in (*defaults, *operands) if name not in declared]
        text = " ".join([text, *["*"] * (bool(extra) and "*" not in text), *extra])
    return text, _without_implied(Overload(Signature.parse(text), defaults, tuple(variants)))


def _condition(variant: Variant) -> str:
    return repr((variant.tensors, variant.numbers, variant.options))


def _merge_alike(variants: Sequence[Variant]) -> list[Variant]:
    groups: dict[str, list[Variant]] = {}
    for variant in variants:
        groups.setdefault(_condition(variant), []).append(variant)
    return [
        replace(group[0], behaviour=merge([variant.behaviour for variant in group]))
        for _, group in sorted(groups.items())
    ]


def _without(option: str, variant: Variant) -> Variant:
    options = {name: value for name, value in variant.options.items() if name != option}
    return replace(variant, options=options)


def _matters(option: str, variants: Sequence[Variant]) -> bool:
    return any(
        first.behaviour != second.behaviour and _condition(first) == _condition(second)
        for first, second in combinations([_without(option, each) for each in variants], 2)
    )


def _without_implied(overload: Overload) -> Overload:
    """Drops each variant that the reader derives anyway from one with more tensors."""
    if overload.signature.variadic:
        return overload
    dropped: list[tuple[Variant, Behaviour]] = []
    for variant in sorted(overload.variants, key=lambda each: -len(each.tensors)):
        others = tuple(each for each in overload.variants if each is not variant)
        if variant.numbers or not any(set(variant.tensors) < set(e.tensors) for e in others):
            continue
        smaller = replace(overload, variants=others)
        expected = [*dropped, (variant, _read(overload, variant))]
        if all(_read(smaller, each) == facts for each, facts in expected):
            overload, dropped = smaller, expected
    return overload


def _read(overload: Overload, variant: Variant) -> Behaviour:
    keywords: dict[str, Given] = {
        **dict.fromkeys(variant.tensors, Argument.TENSOR),
        **dict.fromkeys(variant.numbers, OTHER_VALUE),
        **variant.options,
    }
    return resolve([overload], (), tuple(keywords.items()))
