"""Finds the overloads that torch declares for an operation, and the one a sample uses."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch

from inplace_lint.models.torch.op_table.signature import Binding, Signature
from tools.op_table.sample import Sample, look_up, tensors_in

# Old spellings that the argument parser still accepts, though no schema has them.
_DEPRECATED = {
    "add": "input alpha other",
    "sub": "input alpha other",
    "addcmul": "input value tensor1 tensor2",
    "addcdiv": "input value tensor1 tensor2",
    "addmm": "input beta alpha mat1 mat2",
}
_DEPRECATED_NUMBERS = {"alpha", "beta", "value"}
_UNARY_OPERATORS = {"__abs__", "__invert__", "__neg__", "__pos__"}


@dataclass(frozen=True)
class Declared:
    text: str  # as `Signature.parse` reads it
    defaults: Mapping[str, Any] = field(default_factory=dict)
    tensors: frozenset[str] | None = None  # None where the types are not declared

    @property
    def signature(self) -> Signature:
        return _parse(self.text)

    def bind(self, sample: Sample) -> Binding:
        return self.signature.bind(len(sample.args), list(sample.kwargs))


_parse = cache(Signature.parse)

# These take their arguments apart by hand.
_NONZERO = Declared("input * as_tuple?", {"as_tuple": False})
_UNDECLARED = {
    "torch.einsum": Declared("equation *operands"),
    "torch.lu": Declared("A pivot? get_infos?", {"get_infos": False}),
    "torch.nonzero": _NONZERO,
    "Tensor.nonzero": _NONZERO,
}


def overload_of(sample: Sample) -> Declared:
    def mismatch(declared: Declared) -> tuple[int, int]:
        binding = declared.bind(sample)
        wrong_types = sum(
            bool(tensors_in(sample.values[slots[0]])) != (name in declared.tensors)
            for name, slots in binding.slots.items()
            if declared.tensors is not None and sample.values[slots[0]] is not None
        )
        return binding.misfits, wrong_types

    return min(overloads(sample), key=mismatch)


def overloads(sample: Sample) -> tuple[Declared, ...]:
    return (Declared(sample.adapter.signature),) if sample.adapter else _declared(sample.name)


@cache
def _declared(name: str) -> tuple[Declared, ...]:
    target = look_up(name)
    last = name.rpartition(".")[2]
    is_method = name.startswith("Tensor.")
    if last.startswith("__"):
        return (Declared("input" if last in _UNARY_OPERATORS else "input other"),)
    if name in _UNDECLARED:
        return (_UNDECLARED[name],)
    if inspect.isclass(target):
        return (_python_overload(look_up(f"{name}.forward"), skip=1),)
    if inspect.isfunction(target):
        while dispatch := torch._jit_internal.boolean_dispatched.get(target):
            target = dispatch["if_false"]
        return (_python_overload(target),)
    declared = list(_schema_overloads(target.__name__, is_method))
    if text := _DEPRECATED.get(last.rstrip("_")):
        declared.append(Declared(text, {}, frozenset(text.split()) - _DEPRECATED_NUMBERS))
    return tuple(declared)


def _python_overload(function: Any, skip: int = 0) -> Declared:
    words: list[str] = []
    defaults = {}
    for parameter in list(inspect.signature(function).parameters.values())[skip:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in "".join(words):
            words.append("*")
        name = "input" if parameter.name == "self" else parameter.name
        if parameter.kind is parameter.VAR_POSITIONAL:
            words.append(f"*{name}")
        elif parameter.default is parameter.empty:
            words.append(name)
        else:
            words.append(f"{name}?")
            defaults[name] = parameter.default
    return Declared(" ".join(words), defaults)


def _schema_overloads(operator: str, is_method: bool) -> Iterator[Declared]:
    for schema in torch._C._jit_get_schemas_for_operator(f"aten::{operator}"):
        arguments = list(schema.arguments)
        names = {each.name: "input" if each.name == "self" else each.name for each in arguments}
        tensors = frozenset(names[each.name] for each in arguments if "Tensor" in str(each.type))
        if not tensors or any(each.is_out for each in arguments):
            continue
        if is_method:
            arguments.sort(key=lambda each: each.name != "self")
        words = [names[each.name] + "?" * each.has_default_value() for each in arguments]
        count = sum(not each.kwarg_only for each in arguments)
        if is_method and count == 2 and str(arguments[1].type) == "List[int]":
            words[1] = f"*{arguments[1].name}"
        elif count < len(words):
            words.insert(count, "*")
        defaults = {each.name: each.default_value for each in arguments if each.has_default_value()}
        yield Declared(" ".join(words), defaults, tensors)
