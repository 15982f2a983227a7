"""What aliases, what copies and what is saved: each program differs from its twin in one fact."""

from tests.analysis.diff_format import twins
from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees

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
-   part = out[:, :2]
+   part = out[:, [0, 1]]
    part += 1  # blame
""",
    "mask-copies": """\
    out = h.exp()
-   part = out[0]
+   part = out[out > 1]
    part *= 2  # blame
""",
    "item-of-an-index-list-is-a-scalar": """\
    order = torch.tensor([2, 0, 1])
    out = h.exp()
-   part = out[:, order[1]]
+   part = out[:, order]
    part += 1  # blame
""",
    "reshape-copies-a-transpose": """\
    out = h.tanh()
-   flat = out.reshape(-1)
+   flat = out.transpose(1, 2).reshape(-1)
    flat += 1  # blame
""",
    "linear-copies-a-transpose": """\
-   out = other(h)
+   out = other(h.transpose(0, 1))
    h += 1  # blame
""",
    "linear-copies-a-cut-in-the-middle": """\
-   out = other(h[1:])
+   out = other(h[:, 1:, :])
    h += 1  # blame
""",
    "linear-copies-a-cut-of-a-sequence": """\
    out = other(h[:, 1:])
    h += 1
""",
    "frozen-linear-keeps-no-input": """\
+   other.requires_grad_(False)
    out = other(h)
    h -= 1  # blame
""",
    "float-returns-the-same-tensor": """\
    out = h.sigmoid()
-   same = out.float()
+   same = out.double()
    same += 1  # blame
""",
    "detach-shares-the-version": """\
    out = h.sigmoid()
-   shown = out.detach()
+   shown = out.detach().clone()
    shown.clamp_(0.1, 0.9)  # blame
""",
    "no-grad-still-raises-the-version": """\
    out = h.softmax(-1)
    with torch.no_grad():
-       out[0] = 0  # blame
+       h[0] = 0
""",
    "product-saves-the-mask-itself": """\
    mask = torch.rand(4, 4, 4) > 0.5
-   out = h * mask
+   out = h * mask.float()
    mask[0] = False  # blame
""",
    "indexing-saves-the-index": """\
    index = torch.randint(2, (3,))
-   out = h[index]
+   out = h[index.clone()]
    index += 1  # blame
""",
    "sum-saves-nothing": """\
-   h /= h.norm()  # blame
+   h /= h.sum()
    out = h
""",
    "max-over-a-dimension-saves-indices": """\
-   h -= h.max()  # blame
+   h -= h.max(1, keepdim=True)[0]
    out = h
""",
    "squaring-itself": """\
-   out = h.mul_(h)  # blame
+   out = h.pow_(2)
""",
    "idle-dropout-writes-nothing": """\
-   out = F.dropout(h.relu(), 0.5, inplace=True)  # blame
+   out = F.dropout(h.relu(), 0.0, inplace=True)
""",
    "chunks-may-not-be-written": """\
-   out, _ = h.chunk(2, -1)
+   out = h[..., :2]
    out *= 2  # blame
""",
    "nor-may-their-base": """\
    out, _ = h.split(2, -1)
+   out = out.clone()
    h += 1  # blame
    out = out * 2
""",
    "rows-may-not-be-written": """\
-   for row in h:
+   for row in [h[i] for i in range(4)]:
        row.add_(1)  # blame
    out = h
""",
    "view-of-a-leaf": """\
-   other.bias.view(2, 2)[:, 0] += 1  # blame
+   other.bias.data.view(2, 2)[:, 0] += 1
    out = other(h)
""",
    "leaf-that-was-switched-off": """\
    w = torch.ones(4, requires_grad=True)
+   w.requires_grad = False
    w += 1  # blame
    out = h * w
""",
    "detaching-in-place-cuts-the-graph": """\
    y = h.exp()
    y += 1  # blame
+   y.detach_()
    out = y + h
""",
    "initialiser-after-use": """\
+   nn.init.zeros_(other.weight)
    out = other(h)
-   nn.init.zeros_(other.weight)  # blame
""",
    "out-argument-without-grad": """\
    out = torch.empty(4, 4, 4)
-   torch.add(h, 1, out=out)  # blame
+   torch.add(h.detach(), 1, out=out)
    out = out + h
""",
    "missing-gradient-skips-an-update": """\
    other(h).sum().backward(retain_graph=True)
+   other.zero_grad()
    out = other(h)
    with torch.no_grad():
        for p in other.parameters():
            if p.grad is not None:
                p -= p.grad  # blame
""",
    "option-set-after-construction": """\
    drop = nn.Dropout()
-   drop.inplace = True  # blame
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
