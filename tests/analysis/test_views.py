"""Which casts, reshapes and products share memory with their input. PyTorch gives each answer."""

import pytest

from tests.linting import lint_source
from tests.pytorch import OVERWRITTEN

PRELUDE = """
import einops, torch
import torch.nn.functional as F
from einops import rearrange, reduce, repeat
from torch import nn
linear = nn.Linear(4, 4)
t = linear(torch.randn(2, 3, 4))
image = nn.Conv2d(4, 4, 1)(torch.randn(2, 4, 3, 5))
"""

CASTS = """
t.float()
t.half()
t.half().float()
t.type(t.dtype)
t.type("torch.FloatTensor")
t.type(torch.DoubleTensor)
t.type_as(image)
t.type_as(image.double())
t.to(linear.weight.dtype)
t.to(torch.device("cpu"), non_blocking=True)
t.to("cpu", torch.float32, False, True)
t.to(torch.get_default_dtype())
torch.as_tensor(t)
torch.as_tensor(t, dtype=torch.float64)
image.contiguous(memory_format=torch.channels_last)
"""

RESHAPES = """
t.transpose(1, 2).contiguous()
t.transpose(1, 2).transpose(1, 2).contiguous()
t.unsqueeze(1).transpose(1, 2).contiguous()
t[1:].contiguous()
t[:, 1:].contiguous()
t[:, 1:].reshape(-1, 4)
t[..., :2].reshape(-1, 2)
t[..., :2].reshape(-1)
t.permute(1, 0, 2).flatten(0, 1)
t.permute(2, 0, 1).flatten(1)
t.view(2, 3, 2, 2).transpose(1, 2).reshape(4, 3, 2)
t.mT.reshape(2, 2, 2, 3)
t.expand(2, 2, 3, 4).contiguous()
nn.Flatten()(t)
nn.Flatten()(t.mT)
torch.broadcast_tensors(t, t)[0]
image.permute(0, 2, 3, 1).reshape(2, -1, 4)
image.permute(0, 2, 3, 1).reshape(-1, 4)
image[:, :2].reshape(2, -1)
image[..., 1:].flatten(2)
torch.einsum("bij->bji", t)
torch.einsum("bij->bi", t)
rearrange(t, "b n (h d) -> b h n d", h=2)
rearrange(t, "b n (h d) -> (b h) n d", h=2)
rearrange(image, "b c h w -> b (h w) c")
rearrange(image, "b c h w -> (b h w) c")
repeat(t, "b n d -> b (n k) d", k=2)
einops.unpack(t, [[1], [2]], "b * d")[0]
"""

USES = """
linear(t.float())
linear(t.double().float())
linear(t[:, 0])
linear(t[:, 1:])
linear(t.transpose(0, 1))
t @ linear.weight
t.mT @ t.clone()
torch.einsum("bij,bkj->bik", t, t.clone())
torch.einsum("bqhd,bkhd->bhqk", t.view(2, 3, 2, 2), t.clone().view(2, 3, 2, 2))
einops.einsum(t, linear.weight, "b n d, e d -> b n e")
reduce(t, "b n d -> b d", "min")
reduce(t, "b n d -> b d", "mean")
reduce(t, "b n d -> b d", torch.logsumexp)
F.scaled_dot_product_attention(t[None], t[None], t[None], is_causal=True)
"""


def assert_agreement(program):
    source, fails = PRELUDE + program, False
    try:
        exec(source, {})
    except RuntimeError as error:
        assert OVERWRITTEN in str(error)
        fails = True
    assert [each.condition for each in lint_source(source)] == [None] * fails


@pytest.mark.parametrize("expression", CASTS.strip().split("\n") + RESHAPES.strip().split("\n"))
def test_a_write_reaches_the_source_unless_it_was_copied(expression):
    assert_agreement(
        f"t, image = t.tanh(), image.tanh()\ny = {expression}\ny *= 2\n"
        "(t.sum() + image.sum()).backward()\n"
    )


@pytest.mark.parametrize("expression", USES.strip().split("\n"))
def test_an_op_saves_its_input_unless_it_copies_it(expression):
    assert_agreement(f"y = {expression}\nt *= 2\ny.sum().backward()\n")


def test_a_cast_of_an_unseen_dtype_gives_a_condition():
    (finding,) = lint_source(
        "import torch\n"
        "class Gate(torch.nn.Module):\n"
        "    def forward(self, x):\n"
        "        gate = x.sigmoid().float()\n"
        "        gate *= 2\n"
        "        return gate\n"
    )
    assert "is float32" in finding.condition
