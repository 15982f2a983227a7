"""IPL5xx: wrong gradients with no error."""

from inplace_lint.rules.records.rule import Rule

HIDDEN_WRITE_CORRUPTS_GRADIENT = Rule(
    code="IPL501",
    name="hidden-write-corrupts-gradient",
    summary="A write that autograd cannot see makes the gradient silently wrong.",
    explanation="""\
Writes through `.data` or `.numpy()`, and optimizer steps with `fused=True`, change a tensor
without raising its version. If an op has saved that tensor, backward uses the new values and
raises nothing. Such a write is often an old cure for the error, which hid it and kept the bug.

A checkpoint hides the error too. With `use_reentrant=False`, what the function saves is not
checked. In both modes, backward runs the function again with the weights as they are by then.
""",
    fix="""\
Compute out of place, or move the write after the backward. This is **unsafe** by its nature: it
changes the gradient, to the right one.
""",
    bad="""\
import torch

x = torch.ones(3, requires_grad=True)
weight = torch.full((3,), 2.0, requires_grad=True)
loss = (weight * x).sum()
weight.data.clamp_(-1, 1)
loss.backward()
assert x.grad.tolist() == [2, 2, 2], "wrong gradient"
""",
    good="""\
import torch

x = torch.ones(3, requires_grad=True)
weight = torch.full((3,), 2.0, requires_grad=True)
loss = (weight * x).sum()
loss.backward()
weight.data.clamp_(-1, 1)
assert x.grad.tolist() == [2, 2, 2], "wrong gradient"
""",
)

RECORDS = (HIDDEN_WRITE_CORRUPTS_GRADIENT,)
