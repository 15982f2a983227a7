"""Calls of `torch.distributions`, as functions of the tensors that each object holds.

A class is measured as the function from its arguments to that state. Each member is measured as a
function of its own arguments and the state, which it gets by keyword.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributions
from torch.distributions import Distribution, Transform

from tools.op_table.inputs import floats
from tools.op_table.sample import Adapter, Sample

_MEMBERS = (
    "sample rsample entropy mean mode stddev variance probs logits concentration0 concentration1 "
    "loc scale scale_tril covariance_matrix"
).split()
_BY_PROBABILITY = (
    "Bernoulli Categorical ContinuousBernoulli Geometric OneHotCategorical "
    "OneHotCategoricalStraightThrough"
)
_BY_TWO_TENSORS = "Beta Cauchy Gamma Gumbel Kumaraswamy Laplace LogNormal Normal Pareto Weibull"
_BY_ONE_TENSOR = "Chi2 Dirichlet Exponential HalfCauchy HalfNormal Poisson"


class _State(tuple[Tensor, ...]):
    """Like a named tuple, whose fields may be dotted or private."""

    _fields: tuple[str, ...]


def distribution_samples() -> Iterator[Sample]:
    for name, args, kwargs in _constructions():
        cls = getattr(distributions, name)
        made, path = cls(*args, **kwargs), f"torch.distributions.{name}"
        if _state(made):
            adapter = Adapter(_signature(cls), partial(_construct, cls))
            yield Sample(path, args, kwargs, adapter=adapter)
        members = _of_transform(made) if isinstance(made, Transform) else _of_distribution(made)
        for member, arguments in members:
            state = _state(made)
            names = [f"value{index or ''}" for index in range(len(arguments))]
            adapter = Adapter(" ".join([*names, "*", *state]), partial(_use, made, member))
            yield Sample(f"{path}.{member}", arguments, state, adapter=adapter)
        if isinstance(made, Distribution):
            pair = {"p": made, "q": _copied(made, {})}
            state = _state(pair)
            adapter = Adapter(" ".join(["*", *state]), partial(_divergence, pair))
            yield Sample(f"{path}.kl_divergence", (), state, adapter=adapter)


def _constructions() -> Iterator[tuple[str, tuple[Any, ...], dict[str, Any]]]:
    for option in ("probs", "logits"):
        for name in _BY_PROBABILITY.split():
            yield name, (), {option: floats(3, 4)}
        for name in ("Binomial", "Multinomial", "NegativeBinomial"):
            yield name, (3,), {option: floats(3, 4)}
        for name in ("RelaxedBernoulli", "RelaxedOneHotCategorical"):
            yield name, (torch.tensor(0.5),), {option: floats(3, 4)}
    for name in _BY_TWO_TENSORS.split():
        yield name, (floats(3, 4), floats(3, 4)), {}
    for name in _BY_ONE_TENSOR.split():
        yield name, (floats(3, 4),), {}
    yield "Uniform", (floats(3, 4), floats(3, 4) + 1), {}
    yield "StudentT", (floats(3, 4) + 2, floats(3, 4), floats(3, 4)), {}
    for option in ("covariance_matrix", "scale_tril"):
        yield "MultivariateNormal", (floats(3, 4),), {option: torch.diag_embed(floats(3, 4))}
    for name in ("Exp", "Sigmoid", "Softplus", "Tanh"):
        yield f"{name}Transform", (), {}
    yield "AffineTransform", (floats(3, 4), floats(3, 4)), {}


def _of_distribution(made: Distribution) -> Iterator[tuple[str, tuple[Tensor, ...]]]:
    value = _copied(made, {}).sample()  # a copy, since it may cache what it works out
    yield from ((name, ()) for name in _MEMBERS if name not in _state(made))
    yield from ((name, (value,)) for name in ("log_prob", "cdf"))
    yield "icdf", (floats(*value.shape),)


def _of_transform(made: Transform) -> Iterator[tuple[str, tuple[Tensor, ...]]]:
    yield from ((name, (floats(3, 4),)) for name in ("_call", "_inverse"))
    yield "log_abs_det_jacobian", (floats(3, 4), floats(3, 4))


def _signature(cls: type) -> str:
    parameters = inspect.signature(cls).parameters.values()
    return " ".join(each.name + "?" * (each.default is not each.empty) for each in parameters)


def _state(owner: object) -> dict[str, Tensor]:
    """Its tensors by dotted name. One that it holds twice goes by its first name."""
    found: dict[str, Tensor] = {}
    seen: set[int] = set()

    def visit(prefix: str, value: object) -> None:
        if isinstance(value, list | dict):
            for name, each in value.items() if isinstance(value, dict) else enumerate(value):
                visit(f"{prefix}{name}.", each)
        elif isinstance(value, Tensor | Distribution | Transform) and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, Tensor):
                found[prefix[:-1]] = value
            else:
                visit(prefix, vars(value))

    visit("", owner)
    return found


def _construct(cls: Callable[..., object], *args: Any, **kwargs: Any) -> _State:
    found = _state(cls(*args, **kwargs))
    state = _State(found.values())
    state._fields = tuple(found)
    return state


def _holding(template: object, state: dict[str, Any]) -> Any:
    if not all(isinstance(each, Tensor) for each in state.values()):
        raise TypeError("a constructor has turned numbers into tensors")
    return _copied(template, {id(old): state[name] for name, old in _state(template).items()})


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    """`deepcopy` would part a transform from its inverse."""
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, Distribution | Transform):
        result = copies[id(value)] = object.__new__(type(value))
        vars(result).update(_copied(dict(vars(value)), copies))
        return result
    if isinstance(value, dict):
        return {name: _copied(each, copies) for name, each in value.items()}
    if isinstance(value, list):
        return [_copied(each, copies) for each in value]
    return copies.setdefault(id(value), value.clone()) if isinstance(value, Tensor) else value


def _use(template: object, member: str, *args: Any, **state: Any) -> Any:
    found = getattr(_holding(template, state), member)
    return found(*args) if callable(found) else found


def _divergence(pair: dict[str, Distribution], **state: Any) -> Tensor:
    return distributions.kl_divergence(**_holding(pair, state))
