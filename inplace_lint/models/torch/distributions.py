"""`torch.distributions`: results depend on the parameters, through ops that keep tensors."""

from ...autograd.graph import Operands
from ...autograd.tensors import new_tensor
from ...interpreter.values import Arguments, Instance, Value
from . import modules
from .context import Torch
from .registry import class_model

_NAMES = (
    "Bernoulli Beta Categorical Cauchy Dirichlet Exponential Gamma Gumbel Independent Laplace "
    "LogNormal MultivariateNormal Normal OneHotCategorical Poisson Uniform"
).split()
_SNAKE_NAMES = {"MultivariateNormal": "multivariate_normal", "LogNormal": "log_normal"}
_DISTRIBUTION = class_model(
    *[f"torch.distributions.{name}" for name in _NAMES],
    *[f"torch.distributions.{_SNAKE_NAMES.get(name, name.lower())}.{name}" for name in _NAMES],
    is_open=True,
)
_PARAMETERS = "parameters"


def _parameters(torch: Torch, distribution: Value) -> Operands:
    found = distribution.internals.get(_PARAMETERS) if isinstance(distribution, Instance) else None
    return torch.operands(distribution if found is None else found)


@_DISTRIBUTION.method("__init__")
def _construct(torch: Torch, given: Arguments) -> None:
    inputs = [each for value in given.values()[1:] for each in _parameters(torch, value)]
    modules.receiver(given).internals[_PARAMETERS] = torch.computed("a distribution", inputs)


@_DISTRIBUTION.method("log_prob", "entropy", "rsample", "cdf")
def _evaluate(torch: Torch, given: Arguments) -> Value:
    inputs = [each for value in given.values() for each in _parameters(torch, value)]
    return torch.computed("a distribution", inputs, holds_tensors=True)


@_DISTRIBUTION.method("sample")
def _sample(torch: Torch, given: Arguments) -> Value:
    return new_tensor()
