"""What aliases, what copies and what is saved: each program differs from its twin in one fact."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

BEFORE = """\
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
layer, other = nn.Linear(4, 4), nn.Linear(4, 4)
h = layer(torch.randn(4, 4, 4))
"""
AFTER = """\
out.sum().backward()
"""

PROGRAMS = {
    "slice-is-a-view": """\
out = h.exp()
part = out[:, :2]  # bug
part = out[:, [0, 1]]  # safe
part += 1  # blame IPL102
""",
    "mask-copies": """\
out = h.exp()
part = out[0]  # bug
part = out[out > 1]  # safe
part *= 2  # blame IPL102
""",
    "item-of-an-index-list-is-a-scalar": """\
order = torch.tensor([2, 0, 1])
out = h.exp()
part = out[:, order[1]]  # bug
part = out[:, order]  # safe
part += 1  # blame IPL102
""",
    "reshape-copies-a-transpose": """\
out = h.tanh()
flat = out.reshape(-1)  # bug
flat = out.transpose(1, 2).reshape(-1)  # safe
flat += 1  # blame IPL102
""",
    "linear-copies-a-transpose": """\
out = other(h)  # bug
out = other(h.transpose(0, 1))  # safe
h += 1  # blame IPL102
""",
    "linear-copies-a-cut-in-the-middle": """\
out = other(h[1:])  # bug
out = other(h[:, 1:, :])  # safe
h += 1  # blame IPL102
""",
    "linear-copies-a-cut-of-a-sequence": """\
out = other(h[:, 1:])
h += 1
""",
    "frozen-linear-keeps-no-input": """\
other.requires_grad_(False)  # safe
out = other(h)
h -= 1  # blame IPL102
""",
    "float-returns-the-same-tensor": """\
out = h.sigmoid()
same = out.float()  # bug
same = out.double()  # safe
same += 1  # blame IPL102
""",
    "detach-shares-the-version": """\
out = h.sigmoid()
shown = out.detach()  # bug
shown = out.detach().clone()  # safe
shown.clamp_(0.1, 0.9)  # blame IPL104
""",
    "no-grad-still-raises-the-version": """\
out = h.softmax(-1)
with torch.no_grad():
    out[0] = 0  # bug blame IPL103
    h[0] = 0  # safe
""",
    "product-saves-the-mask-itself": """\
mask = torch.rand(4, 4, 4) > 0.5
out = h * mask  # bug
out = h * mask.float()  # safe
mask[0] = False  # blame IPL103
""",
    "indexing-saves-the-index": """\
index = torch.randint(2, (3,))
out = h[index]  # bug
out = h[index.clone()]  # safe
index += 1  # blame IPL102
""",
    "sum-saves-nothing": """\
h /= h.norm()  # bug blame IPL102
h /= h.sum()  # safe
out = h
""",
    "max-over-a-dimension-saves-indices": """\
h -= h.max()  # bug blame IPL102
h -= h.max(1, keepdim=True)[0]  # safe
out = h
""",
    "squaring-itself": """\
out = h.mul_(h)  # bug blame IPL104
out = h.pow_(2)  # safe
""",
    "idle-dropout-writes-nothing": """\
out = F.dropout(h.relu(), 0.5, inplace=True)  # bug blame IPL101
out = F.dropout(h.relu(), 0.0, inplace=True)  # safe
""",
    "chunks-may-not-be-written": """\
out, _ = h.chunk(2, -1)  # bug
out = h[..., :2]  # safe
out *= 2  # blame IPL106
""",
    "nor-may-their-base": """\
out, _ = h.split(2, -1)
out = out.clone()  # safe
h += 1  # blame IPL106
out = out * 2
""",
    "rows-may-not-be-written": """\
for row in h:  # bug
for row in [h[i] for i in range(4)]:  # safe
    row.add_(1)  # blame IPL106
out = h
""",
    "view-of-a-leaf": """\
other.bias.view(2, 2)[:, 0] += 1  # bug blame IPL105
other.bias.data.view(2, 2)[:, 0] += 1  # safe
out = other(h)
""",
    "leaf-that-was-switched-off": """\
w = torch.ones(4, requires_grad=True)
w.requires_grad = False  # safe
w += 1  # blame IPL105
out = h * w
""",
    "detaching-in-place-cuts-the-graph": """\
y = h.exp()
y += 1  # blame IPL102
y.detach_()  # safe
out = y + h
""",
    "initialiser-after-use": """\
nn.init.zeros_(other.weight)  # safe
out = other(h)
nn.init.zeros_(other.weight)  # bug blame IPL202
""",
    "out-argument-without-grad": """\
out = torch.empty(4, 4, 4)
torch.add(h, 1, out=out)  # bug blame IPL104
torch.add(h.detach(), 1, out=out)  # safe
out = out + h
""",
    "missing-gradient-skips-an-update": """\
other(h).sum().backward(retain_graph=True)
other.zero_grad()  # safe
out = other(h)
with torch.no_grad():
    for p in other.parameters():
        if p.grad is not None:
            p -= p.grad  # blame IPL202
""",
    "option-set-after-construction": """\
drop = nn.Dropout()
drop.inplace = True  # bug blame IPL101
out = drop(h.relu())
""",
    "masking-a-weight-again-changes-nothing": """\
def masked(x):
    other.weight.data *= torch.eye(4)
    return other(x)
out = masked(masked(h))
""",
    "arrays-are-not-tensors": """\
scale = np.ones(4, dtype=np.float32)
out = h * torch.tensor(scale)
scale *= 2
""",
}


@twins({name: diff + AFTER for name, diff in PROGRAMS.items()}, BEFORE)
def test_linter_and_pytorch_agree(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
