"""Every public method of `Tensor` and `nn.Module` has a model, or is declared to have none."""

import pytest
import torch
from torch import nn

from inplace_lint.models import library  # noqa: F401  (it registers the models)
from inplace_lint.models.torch import modules, tensors, unmodelled
from tests.linting import lint_source


def public_methods(cls):
    return {name for name in dir(cls) if not name.startswith("_") and callable(getattr(cls, name))}


@pytest.mark.parametrize(
    ("cls", "is_modelled", "declared"),
    [
        (torch.Tensor, tensors.is_method, unmodelled.TENSOR_METHODS),
        (nn.Module, modules.MODULE.methods.__contains__, unmodelled.MODULE_METHODS),
    ],
    ids=["Tensor", "Module"],
)
def test_each_method_is_modelled_or_declared_unknown(cls, is_modelled, declared):
    assert {name for name in public_methods(cls) if not is_modelled(name)} == declared


def verdicts(use):
    findings = lint_source(
        "import torch\n"
        "layer = torch.nn.Linear(4, 4)\n"
        "h = layer(torch.randn(3, 4))\n"
        f"y = {use}\n"
        "h += 1\n"
        "(h + y).sum().backward()\n",
        audit=True,
    )
    return [each.verdict for each in findings if each.place.line == 5]


@pytest.mark.parametrize("use", ["h.cfloat()", "h.istft(4)", "layer.set_extra_state(h)"])
def test_a_write_after_an_unknown_method_is_undecided(use):
    assert verdicts("h.neg()") == ["safe"]
    assert verdicts(use) == ["undecided"]
