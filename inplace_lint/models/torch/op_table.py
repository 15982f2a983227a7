"""Reads the measured table of torch operations, which `python -m tools.op_table` writes."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from .behaviour import (
    Alias,
    Behaviour,
    Certainty,
    Dtype,
    Given,
    Layer,
    LayerState,
    Layout,
    Output,
    Returns,
    Saved,
)
from .op_signature import Signature
from .op_variants import Overload, Variant, resolve

OPERATIONS_FILE = Path(__file__).with_name("operations.jsonl")
LAYERS_FILE = Path(__file__).with_name("layers.jsonl")

Record = dict[str, Any]


def has_operation(name: str) -> bool:
    return name in _lines(OPERATIONS_FILE)


@lru_cache(maxsize=8192)
def behaviour(
    name: str, positional: tuple[Given, ...], keywords: tuple[tuple[str, Given], ...]
) -> Behaviour | None:
    """What this call does, or None if the table lacks the operation."""
    return resolve(_overloads(name), positional, keywords) if has_operation(name) else None


@cache
def layer(name: str) -> Layer | None:
    line = _lines(LAYERS_FILE).get(name)
    if line is None:
        return None
    record = json.loads(line)
    return Layer(
        name=name,
        parameters=tuple(record["parameters"]),
        defaults=record["defaults"],
        options=tuple(record["options"]),
        state=tuple(LayerState(**state) for state in record["state"]),
        bases=tuple(record["bases"]),
    )


@cache
def _lines(path: Path) -> dict[str, str]:
    """Undecoded lines by name: each starts `{"name":"…"`, and a run needs only a few."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return {line.split('"', 4)[3]: line for line in lines}


@cache
def _overloads(name: str) -> tuple[Overload, ...]:
    record = json.loads(_lines(OPERATIONS_FILE)[name])
    if "same_as" in record:
        return _overloads(record["same_as"])
    return tuple(
        Overload(
            Signature.parse(overload["signature"]),
            overload.get("defaults", {}),
            tuple(map(_variant, overload["variants"])),
        )
        for overload in record["overloads"]
    )


def _variant(record: Record) -> Variant:
    tensors: list[str] = record["tensors"]

    def indices(names: Sequence[str]) -> tuple[int, ...]:
        return tuple(map(tensors.index, names))

    saves = tuple(
        Saved(
            index=saved["output"] if "output" in saved else tensors.index(saved["argument"]),
            is_output="output" in saved,
            needs_grad=indices(saved["for"]),
            certainty=Certainty(saved.get("certainty", "always")),
        )
        for saved in record.get("saves", ())
    )
    facts = Behaviour(
        returns=Returns(record.get("returns", "tensor")),
        outputs=tuple(_output(output, tensors) for output in record.get("outputs", ())),
        tensors=indices(tensors),
        tensor_only=(),
        gradients_to=indices(record.get("gradients_to", ())),
        saves=saves,
        writes=indices(record.get("writes", ())),
        holds_tensors=indices(record.get("holds_tensors", ())),
        autocasts=record.get("autocasts", False),
    )
    numbers = tuple(record.get("numbers", ()))
    return Variant(tuple(tensors), numbers, record.get("options", {}), facts)


def _output(record: Record, tensors: Sequence[str]) -> Output:
    return Output(
        differentiable=record.get("differentiable", True),
        alias=Alias(record.get("alias", "none")),
        alias_of=tensors.index(record["of"]) if "of" in record else 0,
        layout=Layout(record.get("layout", "contiguous")),
        dtype=Dtype(record.get("dtype", "like-input")),
        field=record.get("field"),
    )
