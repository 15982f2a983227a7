"""IPL1xx: writes in the forward pass."""

from inplace_lint.rules.records.rule import Rule

INPLACE_LAYER_OVERWRITES_SAVED = Rule(
    code="IPL101",
    name="inplace-layer-overwrites-saved",
    summary="An `inplace=True` activation or dropout overwrites a saved tensor.",
    explanation="""\
ReLU, sigmoid, tanh and softmax keep their *output* to compute their gradient; convolutions,
linear layers and norms keep their *input*. A layer with `inplace=True` writes its result over
the tensor that it is given. If an earlier op kept that tensor, backward fails.

`ReLU(inplace=True)` straight after a convolution or BatchNorm is safe, since neither keeps its
output, and is not reported.
""",
    fix="""\
Use `inplace=False`, and keep the result. This is **safe** where, at every use of the layer,
nothing reads the old tensor expecting the new values. It is **unsafe** where an alias, such as a
skip connection or the caller, saw the write, because the values then change.
""",
    bad="""\
import torch
from torch import nn

model = nn.Sequential(
    nn.Linear(4, 16),
    nn.ReLU(),
    nn.Dropout(0.1, inplace=True),
    nn.Linear(16, 1),
)
model(torch.randn(8, 4)).sum().backward()
""",
    good="""\
import torch
from torch import nn

model = nn.Sequential(
    nn.Linear(4, 16),
    nn.ReLU(),
    nn.Dropout(0.1),
    nn.Linear(16, 1),
)
model(torch.randn(8, 4)).sum().backward()
""",
)

AUGMENTED_ASSIGNMENT_OVERWRITES_SAVED = Rule(
    code="IPL102",
    name="augmented-assignment-overwrites-saved",
    summary="`+=`, `-=`, `*=`, `/=` or their kin overwrite a saved tensor.",
    explanation="""\
On a tensor, `out += x` does not make a new value: it writes into `out`, and into every view and
alias of it. That is safe after BatchNorm or a convolution, which do not keep their output. It
fails after ReLU, which does, and in `x /= x.norm()`, where `norm` has kept `x`.
""",
    fix="""\
Write `out = out + x`. This is **safe** where no alias or caller would have seen the write, and
**unsafe** otherwise. Where others must see the write, a `.clone()` at the saving op is **safe**.

`out + x` promotes the dtype where `+=` does not: with a float16 `out` and a float32 `x`, the
sum becomes float32. Under autocast, or where the dtypes may differ, keep the `+=` and write
`out = out.clone()` above it.
""",
    bad="""\
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        out = torch.relu(self.linear(x))
        out += x
        return out


Block()(torch.randn(8, 4)).sum().backward()
""",
    good="""\
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        out = torch.relu(self.linear(x))
        out = out + x
        return out


Block()(torch.randn(8, 4)).sum().backward()
""",
)

INDEX_ASSIGNMENT_OVERWRITES_SAVED = Rule(
    code="IPL103",
    name="index-assignment-overwrites-saved",
    summary="Index, slice or mask assignment overwrites a saved tensor.",
    explanation="""\
`t[index] = value` writes into `t`. PyTorch counts writes for a whole storage, not for each
element, so backward fails even when the elements written are not the ones that were saved.
Filling a buffer row by row, each row computed from the last, fails for that reason.
""",
    fix="""\
Give the write and the saving op different tensors with `.clone()`, or build the result out of
place with `torch.where`, `masked_fill` or `torch.stack`. A `.clone()` at the saving op is
**safe**: the values and aliases stay as they were. A clone just before the write is **unsafe**
where an alias or caller would have seen the write.
""",
    bad="""\
import torch
from torch import nn

scorer = nn.Linear(4, 4)
weights = torch.softmax(scorer(torch.randn(8, 4)), dim=1)
weights[:, 0] = 0
weights.sum().backward()
""",
    good="""\
import torch
from torch import nn

scorer = nn.Linear(4, 4)
weights = torch.softmax(scorer(torch.randn(8, 4)), dim=1).clone()
weights[:, 0] = 0
weights.sum().backward()
""",
)

WRITING_CALL_OVERWRITES_SAVED = Rule(
    code="IPL104",
    name="writing-call-overwrites-saved",
    summary="A trailing-underscore method, `out=` or another call overwrites a saved tensor.",
    explanation="""\
Methods such as `add_`, `clamp_` and `masked_fill_` write into their tensor, and so do `nn.init`
functions and any call with `out=`. Even `squeeze_` and `t_`, which change no value, count as
writes.

The rule also reports `out=` where an argument requires grad. PyTorch refuses that at once,
whatever was saved.
""",
    fix="""\
Call the form without the underscore and bind its result, or write to a `.clone()`. This is
**safe** where no alias or caller would have seen the write, and **unsafe** otherwise. As with
`out + x`, out-of-place arithmetic may promote the dtype. Dropping `out=` is **unsafe**, since
`out=` also resizes and casts.
""",
    bad="""\
import torch
from torch import nn

scorer = nn.Linear(4, 4)
weights = torch.softmax(scorer(torch.randn(8, 4)), dim=1)
weights.masked_fill_(weights < 0.1, 0)
weights.sum().backward()
""",
    good="""\
import torch
from torch import nn

scorer = nn.Linear(4, 4)
weights = torch.softmax(scorer(torch.randn(8, 4)), dim=1)
weights = weights.masked_fill(weights < 0.1, 0)
weights.sum().backward()
""",
)

LEAF_WRITTEN = Rule(
    code="IPL105",
    name="leaf-written",
    summary="A leaf that requires grad, or a view of one, is written outside `no_grad`.",
    explanation="""\
A parameter, or a tensor made with `requires_grad=True`, is where gradients end up. Autograd
cannot record a write to it, and raises at the write: "a leaf Variable that requires grad is
being used in an in-place operation".
""",
    fix="""\
Put initialisation, or an update from `.grad`, under `torch.no_grad()`. That is **safe**.

Do not do so for a leaf that accumulates a loss: the error goes, and all training stops. Add out
of place, which is **safe** for a local total, or drop its `requires_grad=True`.
""",
    bad="""\
import torch

weight = torch.randn(4, requires_grad=True)
(torch.randn(8, 4) @ weight).square().mean().backward()
weight -= 0.1 * weight.grad
""",
    good="""\
import torch

weight = torch.randn(4, requires_grad=True)
(torch.randn(8, 4) @ weight).square().mean().backward()
with torch.no_grad():
    weight -= 0.1 * weight.grad
""",
)

FORBIDDEN_VIEW_WRITTEN = Rule(
    code="IPL106",
    name="forbidden-view-written",
    summary="A view that autograd forbids writing is written.",
    explanation="""\
A write through a view makes autograd rewrite the history of its base. It cannot do that for one
of several views made by a single call (`chunk`, `split`, `unbind`, iterating over a tensor),
for a view returned by a custom `Function`, or for the output of a module with a full backward
hook. It raises at the write, whatever was saved.
""",
    fix="""\
Compute out of place, or `.clone()` the view first. This is **unsafe**, as the write then no
longer reaches the base. Where it was meant to, use plain slices, such as `x[:, :4]`, which may
be written.
""",
    bad="""\
import torch
from torch import nn

head = nn.Linear(4, 8)
mean, log_std = head(torch.randn(8, 4)).chunk(2, dim=1)
log_std -= 1
(mean + log_std.exp()).sum().backward()
""",
    good="""\
import torch
from torch import nn

head = nn.Linear(4, 8)
mean, log_std = head(torch.randn(8, 4)).chunk(2, dim=1)
log_std = log_std - 1
(mean + log_std.exp()).sum().backward()
""",
)

RECORDS = (
    INPLACE_LAYER_OVERWRITES_SAVED,
    AUGMENTED_ASSIGNMENT_OVERWRITES_SAVED,
    INDEX_ASSIGNMENT_OVERWRITES_SAVED,
    WRITING_CALL_OVERWRITES_SAVED,
    LEAF_WRITTEN,
    FORBIDDEN_VIEW_WRITTEN,
)
