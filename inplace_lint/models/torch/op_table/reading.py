"""Reads the table's files."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from .behaviour import (
    Alias,
    BackwardNodes,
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
    Shape,
)
from .signature import Signature
from .variants import Overload, Variant, resolve

OPERATIONS_FILE = Path(__file__).with_name("operations.jsonl")
LAYERS_FILE = Path(__file__).with_name("layers.jsonl")
NODES_FILE = Path(__file__).with_name("backward_nodes.jsonl")

Record = dict[str, Any]


def has_operation(name: str) -> bool:
    return name in _lines(OPERATIONS_FILE)


@cache
def members(owner: str) -> tuple[str, ...]:
    """Those of a class, such as `log_prob` for `torch.distributions.Normal`."""
    parts = (name.rpartition(".") for name in _lines(OPERATIONS_FILE))
    return tuple(member for path, _, member in parts if path == owner)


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
        children=record["children"],
    )


@cache
def backward_nodes(name: str) -> BackwardNodes:
    """For an operation's name in the table, or for `Node.kind`. Both back ends' are included."""
    record = json.loads(_lines(NODES_FILE).get(name, "{}"))
    return BackwardNodes(frozenset(record.get("results", ())), frozenset(record.get("inner", ())))


def operations_with(node_name: str) -> list[str]:
    """The operations that may make a node of this name."""
    return [name for name in _lines(NODES_FILE) if node_name in backward_nodes(name).all]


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

    def saves(key: str) -> tuple[Saved, ...]:
        return tuple(
            Saved(
                *_saved_tensor(saved, tensors),
                needs_grad=indices(saved["for"]),
                certainty=Certainty(saved.get("certainty", "always")),
            )
            for saved in record.get(key, ())
        )

    facts = Behaviour(
        returns=Returns(record.get("returns", "tensor")),
        outputs=tuple(_output(output, tensors) for output in record.get("outputs", ())),
        tensors=indices(tensors),
        tensor_only=(),
        gradients_to=indices(record.get("gradients_to", ())),
        saves=saves("saves"),
        writes=indices(record.get("writes", ())),
        holds_tensors=indices(record.get("holds_tensors", ())),
        autocasts=record.get("autocasts", False),
        upcasts_on=tuple(record.get("upcasts_on", ())),
        gpu_saves=saves("gpu_saves"),
    )
    numbers = tuple(record.get("numbers", ()))
    return Variant(tuple(tensors), numbers, record.get("options", {}), facts)


def _saved_tensor(record: Record, tensors: Sequence[str]) -> tuple[int, bool]:
    is_output = "output" in record
    return record["output"] if is_output else tensors.index(record["argument"]), is_output


def _output(record: Record, tensors: Sequence[str]) -> Output:
    return Output(
        differentiable=record.get("differentiable", True),
        alias=Alias(record.get("alias", "none")),
        alias_of=tensors.index(record["of"]) if "of" in record else 0,
        layout=Layout(record.get("layout", "contiguous")),
        dtype=Dtype(record.get("dtype", "like-input")),
        field=record.get("field"),
        shape=Shape(record.get("shape", "unknown")),
        has_base=record.get("has_base", False),
        skips=frozenset(_saved_tensor(each, tensors) for each in record.get("skips", ())),
    )
