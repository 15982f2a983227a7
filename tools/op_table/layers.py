"""Describes how an `nn` layer is constructed, and which options give it state."""

import inspect
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from typing import Any

from torch import nn

from inplace_lint.models.torch.op_table.behaviour import Layer, LayerState
from tools.op_table.sample import Sample, look_up, state_of

# Broadest first: `LayerNorm(elementwise_affine=False)` has no bias, whatever `bias` says.
_STATE_SWITCHES = ("affine", "elementwise_affine", "track_running_stats", "bias")


@cache
def _constructor(name: str) -> tuple[inspect.Parameter, ...]:
    layer = look_up(name)
    is_rnn = issubclass(layer, nn.RNNBase)
    parameters = list(
        inspect.signature((nn.RNNBase if is_rnn else layer).__init__).parameters.values()
    )
    if is_rnn:  # these take `*args` and pass them on, after a mode
        del parameters[1]
    if layer is nn.RNN:
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters.insert(4, inspect.Parameter("nonlinearity", kind, default="tanh"))
    return tuple(
        each for each in parameters[1:] if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    )


def constructor_defaults(name: str) -> dict[str, Any]:
    """Every constructor parameter, with None for one that has no default."""
    return {
        each.name: None if each.default is each.empty else each.default
        for each in _constructor(name)
    }


def with_each_state(sample: Sample) -> list[Sample]:
    """The layer with all its optional state, then without each part that changes its kernel."""
    return [_switched(sample, off) for off in (None, *_switches(sample)) if off != "bias"]


def describe(sample: Sample, options: Collection[str]) -> Layer:
    parameters = _constructor(sample.name)
    remaining = {off: state_of(_switched(sample, off).build()) for off in _switches(sample)}
    state = tuple(
        LayerState(
            name,
            is_parameter=isinstance(tensor, nn.Parameter),
            only_if=next((off for off in remaining if name not in remaining[off]), None),
        )
        for name, tensor in state_of(_switched(sample, None).build()).items()
    )
    names = tuple(each.name for each in parameters)
    return Layer(
        name=sample.name,
        parameters=names,
        defaults={
            each.name: each.default
            for each in parameters
            if each.default is None or isinstance(each.default, int | float | str)
        },
        options=tuple(name for name in (*names, "training") if name in options),
        state=state,
        bases=tuple(
            base.__name__
            for base in look_up(sample.name).__mro__[1:]
            if issubclass(base, nn.Module) and base is not nn.Module
        ),
        children={
            child: _public_class(sample.build().get_submodule(child))  # type: ignore[attr-defined]
            for each in state
            if (child := each.name.rpartition(".")[0])
        },
    )


def _public_class(layer: nn.Module) -> str:
    return next(f"torch.nn.{c.__name__}" for c in type(layer).__mro__ if hasattr(nn, c.__name__))


def _switches(sample: Sample) -> list[str]:
    return [name for name in _STATE_SWITCHES if name in constructor_defaults(sample.name)]


def _switched(sample: Sample, off: str | None) -> Sample:
    switches = {name: name != off for name in _switches(sample)}
    return replace(sample, constructor={**(sample.constructor or {}), **switches})
