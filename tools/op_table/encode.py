"""Writes records in the form that the table's reader takes, without defaults."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict

from inplace_lint.models.torch.op_table.behaviour import Alias, BackwardNodes, Layer, Output, Saved
from inplace_lint.models.torch.op_table.reading import Record
from inplace_lint.models.torch.op_table.variants import Overload, Variant

_DEFAULTS = {
    "alias": "none",
    "autocasts": False,
    "certainty": "always",
    "differentiable": True,
    "dtype": "like-input",
    "has_base": False,
    "layout": "contiguous",
    "returns": "tensor",
    "shape": "unknown",
}


def encode_operations(operations: Mapping[str, Mapping[str, Overload]]) -> str:
    """A method or alias that behaves like an operation above it just names that one."""
    first_names: dict[str, str] = {}
    records = []
    for name in sorted(operations, key=lambda name: (name.startswith("Tensor."), name)):
        overloads = [_overload(text, overload) for text, overload in operations[name].items()]
        first = first_names.setdefault(json.dumps(overloads), name)
        body = {"overloads": overloads} if first == name else {"same_as": first}
        records.append({"name": name, **body})
    return _lines(records)


def encode_layers(layers: Iterable[Layer]) -> str:
    return _lines(asdict(layer) for layer in sorted(layers, key=lambda layer: layer.name))


def encode_nodes(nodes: Mapping[str, BackwardNodes]) -> str:
    return _lines(
        _record(name=name, results=sorted(each.results), inner=sorted(each.inner))
        for name, each in sorted(nodes.items())
        if each.results
    )


def _lines(records: Iterable[Record]) -> str:
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def _record(**fields: object) -> Record:
    return {
        key: value
        for key, value in fields.items()
        if value not in (None, [], {}) and value != _DEFAULTS.get(key)
    }


def _overload(text: str, overload: Overload) -> Record:
    variants = list(map(_variant, overload.variants))
    return _record(signature=text, defaults=overload.defaults, variants=variants)


def _variant(variant: Variant) -> Record:
    facts = variant.behaviour

    def names(indices: Iterable[int]) -> list[str]:
        return [variant.tensors[index] for index in indices]

    def save(saved: Saved) -> Record:
        return _record(
            **_saved_tensor(saved.index, saved.is_output, variant.tensors),
            **{"for": names(saved.needs_grad)},
            certainty=saved.certainty.value,
        )

    return _record(
        tensors=list(variant.tensors),
        numbers=list(variant.numbers),
        options=variant.options,
        returns=facts.returns.value,
        outputs=[_output(output, variant.tensors) for output in facts.outputs],
        gradients_to=names(facts.gradients_to),
        saves=list(map(save, facts.saves)),
        gpu_saves=list(map(save, facts.gpu_saves)),
        writes=names(facts.writes),
        holds_tensors=names(facts.holds_tensors),
        autocasts=facts.autocasts,
        upcasts_on=list(facts.upcasts_on),
    )


def _saved_tensor(index: int, is_output: bool, tensors: Sequence[str]) -> Record:
    return {"output": index} if is_output else {"argument": tensors[index]}


def _output(output: Output, tensors: Sequence[str]) -> Record:
    return _record(
        field=output.field,
        differentiable=output.differentiable,
        alias=output.alias.value,
        of=None if output.alias is Alias.NONE else tensors[output.alias_of],
        layout=output.layout.value,
        dtype=output.dtype.value,
        shape=output.shape.value,
        has_base=output.has_base,
        skips=[_saved_tensor(*each, tensors) for each in sorted(output.skips)],
    )
