"""Small failing programs with their fixes. A line starts with `-` if it goes, `+` if it comes."""

from dataclasses import dataclass

PRELUDE = """\
import torch
import torch.nn.functional as F
from torch import nn

x = torch.rand(4, 4)
net = nn.Linear(4, 4)
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
"""


@dataclass(frozen=True)
class Example:
    name: str
    marked: str
    prelude: str = PRELUDE

    def _without(self, mark: str) -> str:
        lines = self.marked.strip("\n").split("\n")
        return self.prelude + "".join(f"{line[1:]}\n" for line in lines if line[:1] != mark)

    @property
    def before(self) -> str:
        return self._without("+")

    @property
    def after(self) -> str:
        return self._without("-")


def _on_a_sigmoid(name: str, old: str, new: str) -> Example:
    marked = "-" + old.replace("\n", "\n-") + "\n+" + new.replace("\n", "\n+")
    return Example(name, f" h = net(x).sigmoid()\n{marked}\n h.sum().backward()")


SAFE = [
    _on_a_sigmoid("sum", "h += x  # skip", "h = h + x  # skip"),
    _on_a_sigmoid("tighter-operand", "h += 2 * x", "h = h + 2 * x"),
    _on_a_sigmoid("looser-operand", "h *= x + 1", "h = h * (x + 1)"),
    _on_a_sigmoid("equal-operand", "h -= x - 1", "h = h - (x - 1)"),
    _on_a_sigmoid("divided-by-product", "h /= 2 * 3", "h = h / (2 * 3)"),
    _on_a_sigmoid("negated-operand", "h *= -x", "h = h * -x"),
    _on_a_sigmoid("conditional", "h += x if x.dim() else 1", "h = h + (x if x.dim() else 1)"),
    _on_a_sigmoid("bracketed", "h *= (\n    x + 1  # one\n)", "h = h * (\n    x + 1  # one\n)"),
    _on_a_sigmoid("partly-bracketed", "h *= (x) + (1)", "h = h * ((x) + (1))"),
    _on_a_sigmoid("unspaced", "h**=2", "h=h**2"),
    _on_a_sigmoid("continued", "h += \\\n    x", "h = h + \\\n    x"),
    _on_a_sigmoid("after-semicolon", "é = '😀'; h += x", "é = '😀'; h = h + x"),
    _on_a_sigmoid("method", "h.clamp_(max=0.5)", "h = h.clamp(max=0.5)"),
    _on_a_sigmoid("method-chain", "h.mul_(2).add_(x)", "h = h.mul(2).add(x)"),
    _on_a_sigmoid("method-result", "h = h.add_(x)", "h = h.add(x)"),
    _on_a_sigmoid("no-twin", "h.fill_diagonal_(0)", "h = h.clone()\nh.fill_diagonal_(0)"),
    _on_a_sigmoid("index", "h[0] = 0", "h = h.clone()\nh[0] = 0"),
    _on_a_sigmoid("index-on-header", "if len(x): h[0] = 0", "if len(x): h = h.clone(); h[0] = 0"),
    _on_a_sigmoid("keyword", "h = F.relu(h, inplace=True)", "h = F.relu(h, inplace=False)"),
    _on_a_sigmoid(
        "position", "h = F.dropout(h, 0.1, True, True)", "h = F.dropout(h, 0.1, True, False)"
    ),
    _on_a_sigmoid("result-unused", "F.elu(h, inplace=True)", "h = F.elu(h, inplace=False)"),
    Example("layer-in-a-stack", """
-stack = nn.Sequential(net, nn.Tanh(), nn.LeakyReLU(0.2, True))
+stack = nn.Sequential(net, nn.Tanh(), nn.LeakyReLU(0.2, False))
 stack(x).sum().backward()
"""),
    Example("through-a-constructor", """
 class Head(nn.Module):
     def __init__(self, inplace=False):
         super().__init__()
-        self.drop = nn.Dropout(0.1, inplace=inplace)
+        self.drop = nn.Dropout(0.1, inplace=False)
     def forward(self, h):
         return self.drop(torch.tanh(h))
 Head(inplace=True)(net(x)).sum().backward()
"""),
    Example("layer-with-a-second-use", """
 class Twice(nn.Module):
     def __init__(self):
         super().__init__()
         self.act = nn.ReLU(inplace=True)
     def forward(self, h):
         self.act(h)
-        return self.act(h.tanh())
+        return self.act(h.tanh().clone())
 Twice()(net(x)).sum().backward()
"""),
    Example("alias-sees-the-write", """
-h = net(x).sigmoid()
+h = net(x).sigmoid().clone()
 alias = h
 h += 1
 (h * alias).sum().backward()
"""),
    Example("later-iteration-sees-the-write", """
-h = net(x).exp()
+h = net(x).exp().clone()
 seen = []
 for _ in range(2):
     h += 1
     seen.append(h)
 torch.stack(seen).sum().backward()
"""),
    Example("alias-in-the-first-iteration-only", """
 h = net(x)
 skip = nn.Identity()(h)
 for _ in range(2):
     h *= 0.5
-    skip = skip + h.sin()
+    skip = skip + h.clone().sin()
 skip.sum().backward()
"""),
    Example("target-with-side-effects", """
 order = [0, 1]
-h = net(x).sigmoid()
+h = net(x).sigmoid().clone()
 kept = [h]
 h[order.pop()] += 1
 kept[0].sum().backward()
"""),
    Example("write-under-no-grad", """
-h = net(x).sigmoid()
+h = net(x).sigmoid().clone()
 with torch.no_grad():
     h += 1
 h.sum().backward()
"""),
    Example("dtype-would-be-promoted", """
 h = net(x).sigmoid()
+h = h.clone()
 h += x.double()
 net(h).sum().backward()
"""),
    Example("dtype-from-the-caller", """
 def shifted(h, bias):
     h = h.sigmoid()
+    h = h.clone()
     h += bias
     return h
 h = shifted(net(x).bfloat16(), x)
 h.sum().backward()
 assert h.dtype == torch.bfloat16
"""),
    Example("dtype-of-a-middle-pass", """
 for i in range(7):
     h = net(x).sigmoid()
     bias = x.double() if i == 3 else x
+    h = h.clone()
     h += bias
     net(h).sum().backward()
"""),
    Example("gradient-is-retained", """
-h = net(x).sigmoid()
+h = net(x).sigmoid().clone()
 h.retain_grad()
 h += 1
 h.sum().backward()
 assert h.grad is not None
"""),
    Example("recurrence", """
 stack = nn.Sequential(net, nn.ReLU(inplace=True))
 for t in range(3):
-    x[t + 1] = stack(x[t])
+    x[t + 1] = stack(x[t].clone())
 x.sum().backward()
"""),
    Example("recurrence-through-a-helper", """
 def step(state):
-    return net(state).tanh()
+    return net(state.clone()).tanh()
 for t in range(3):
     x[t + 1] = step(x[t])
 x.sum().backward()
"""),
    Example("running-product", """
 h = net(x)
 for t in range(3):
-    h[t + 1] *= h[t]
+    h[t + 1] *= h[t].clone()
 h.sum().backward()
"""),
    Example("saved-by-two-ops", """
 def rescale(h):
-    spread = h.sin() + h.cos()
+    spread = h.clone().sin() + h.clone().cos()
     h *= 2
     spreads.append(spread)
 spreads = []
 h = net(x)
 rescale(h)
 (h + spreads[0]).sum().backward()
"""),
    Example("buffer", """
 class Scale(nn.Module):
     def __init__(self):
         super().__init__()
         self.register_buffer("scale", torch.ones(4))
     def forward(self, h):
-        h = h * self.scale
+        h = h * self.scale.clone()
         self.scale.mul_(0.9)
         return h
 Scale()(net(x)).sum().backward()
"""),
    Example("accumulator", """
 total = torch.zeros((), requires_grad=True)
 for row in x:
-    total += net(row).sum()
+    total = total + net(row).sum()
 total.backward()
 assert net.weight.grad.any()
"""),
    Example("updates-share-a-block", """
 w = torch.ones(4, requires_grad=True)
 b = torch.ones(4, requires_grad=True)
 (x * w + b).sum().backward()
-w -= 0.1 * w.grad
-b -= (
-    0.1 * b.grad
-)
+with torch.no_grad():
+    w -= 0.1 * w.grad
+    b -= (
+        0.1 * b.grad
+    )
"""),
    Example("torch-under-an-alias", """
 import torch as th
 net = th.nn.Linear(4, 4)
-net.bias.fill_(0)
+with th.no_grad():
+    net.bias.fill_(0)
 net(th.ones(4)).sum().backward()
""", prelude=""),
    Example("torch-not-imported", '''
 """A layer."""
+import torch
 from torch import nn, ones
 class Zeroed(nn.Module):
 \tdef __init__(self):
 \t\tsuper().__init__()
 \t\tself.gain = nn.Parameter(ones(4))
-\t\tself.gain[0] = 0
+\t\twith torch.no_grad():
+\t\t\tself.gain[0] = 0
 \tdef forward(self, x):
 \t\treturn x * self.gain
 Zeroed()(ones(4)).sum().backward()
''', prelude=""),
]  # fmt: skip

UNSAFE = [
    Example("argument", """
 def shifted(h):
-    h += 1
+    h = h + 1
     return h
 shifted(net(x).relu_()).sum().backward()
"""),
    Example("write-meant-for-the-base", """
 h = net(x)
-for row in h:
+for row in [h[i] for i in range(len(h))]:
     row[0] = 7
 h.sum().backward()
 assert h[1, 0] == 7
"""),
    Example("write-meant-for-the-callers-base", """
 def banned(scores):
-    for column in scores.t():
+    for column in [scores.t()[i] for i in range(len(scores.t()))]:
         column[0] = 7
         print(column)
 h = net(x)
 banned(h)
 h.sum().backward()
 assert h[0, 1] == 7
"""),
    Example("helper-also-takes-a-number", """
 def scaled(value):
     return value * net.bias
 x[0] = scaled(2.0)
 for t in range(3):
-    x[t + 1] = scaled(x[t])
+    x[t + 1] = scaled(x[t].clone())
 x.sum().backward()
"""),
    Example("term-in-a-middle-pass", """
 total = torch.zeros((), requires_grad=True)
 for i in range(7):
     term = net(x).sum() if i == 3 else torch.ones(())
-    total += term
+    total = total + term
 total.backward()
 assert net.bias.grad.any()
"""),
    Example("state-in-a-buffer", """
 memory = torch.zeros(8, 4)
 for _ in range(2):
     rows = torch.arange(4)
     h = net(x + memory[rows]).tanh()
     memory[rows] = h
     h.sum().backward()
+    memory = memory.detach()
"""),
    Example("forbidden-view", """
 a, b = net(x).chunk(2)
-a += 1
+a = a + 1
 (a * b).sum().backward()
"""),
    Example("forbidden-view-indexed", """
 a, b = net(x).chunk(2)
+a = a.clone()
 a[0] = 1
 (a * b).sum().backward()
"""),
    Example("out-argument", """
 h = torch.empty(4, 4)
-torch.mm(x, net.weight, out=h)
+h = torch.mm(x, net.weight)
 h.sum().backward()
"""),
    Example("hidden-scaling", """
 h = net(x)
-h.data *= 2
+h = h * 2
 h.sum().backward()
 assert net.bias.grad[0] == 8
"""),
    Example("state-detached-after-the-step", """
 h = torch.zeros(4)
 for row in x:
     h = net(row + h).tanh()
     optimizer.zero_grad()
     h.sum().backward()
     optimizer.step()  # learn
+    h = h.detach()
"""),
    Example("state-kept-until-its-backward", """
 h = torch.zeros(4)
 for t, row in enumerate(x, 1):
     h = net(row + h).tanh()
     if t % 2 == 0:
         h.sum().backward()
         optimizer.step()
+        h = h.detach()
"""),
    Example("state-pair", """
 cell = nn.LSTMCell(4, 4)
 h, c = torch.zeros(4), torch.zeros(4)
 for row in x:
     h, c = cell(row, (h, c))
     h.sum().backward()
+    h, c = h.detach(), c.detach()
"""),
    Example("state-tuple-from-none", """
 lstm, state = nn.LSTM(4, 4), None
 for _ in range(2):
     out, state = lstm(x, state)
     out.sum().backward()
+    state = tuple(tensor.detach() for tensor in state)
"""),
    Example("state-list-of-tuples", """
 cell, states = nn.LSTMCell(4, 4), [None, None]
 for row in x:
     states = [cell(row, states[0]), cell(-row, states[1])]
     (states[0][0] + states[1][0]).sum().backward()
+    states = [tuple(tensor.detach() for tensor in part) for part in states]
"""),
    Example("state-dict", """
 state = {"h": torch.zeros(4)}
 for row in x:
     state = {"h": net(row + state["h"]).tanh()}
     state["h"].sum().backward()
+    state = {key: tensor.detach() for key, tensor in state.items()}
"""),
    Example("state-with-a-gap", '''
 import torch
+
+
+def detached_state(state):
+    """Cut every tensor in a recurrent state from its graph."""
+    if isinstance(state, dict):
+        return {key: detached_state(part) for key, part in state.items()}
+    if isinstance(state, (list, tuple)):
+        parts = [detached_state(part) for part in state]
+        return state._make(parts) if hasattr(state, "_make") else type(state)(parts)
+    return state.detach() if hasattr(state, "detach") else state
+
 net, state = torch.nn.Linear(4, 4), [torch.zeros(4), None]
 for row in torch.rand(4, 4):
     state = [net(row + state[0]).tanh(), None]
     state[0].sum().backward()
+    state = detached_state(state)
''', prelude=""),
    Example("state-on-the-model", """
 class Cell(nn.Module):
     def __init__(self):
         super().__init__()
         self.h = torch.zeros(4)
     def forward(self, row):
         self.h = net(row + self.h).tanh()
         return self.h
 model = Cell()
 for row in x:
     model(row).sum().backward()
+    model.h = model.h.detach()
"""),
    Example("hoisted-forward", """
 head = nn.Linear(4, 1)
-features = net(x).tanh()
 for _ in range(2):
+    features = net(x).tanh()
     head(features).sum().backward()
     optimizer.step()
"""),
    Example("hoisted-constant", """
-old = net(x).tanh()
+old = net(x).tanh().detach()
 for _ in range(2):
     (net(x) - old).pow(2).sum().backward()
     optimizer.step()
"""),
    Example("total-never-reset", """
 total = 0
 for _ in range(2):
+    total = 0
     for row in x:
         total = total + net(row).tanh().sum()
     total.backward()
     optimizer.step()
"""),
    Example("list-never-cleared", """
 losses = []
 for _ in range(2):
     for row in x:
         losses.append(net(row).tanh().sum())
     torch.stack(losses).sum().backward()
     optimizer.step()
+    losses.clear()
"""),
    Example("two-backwards", """
 h = net(x).tanh()
-h.sum().backward()
+h.sum().backward(retain_graph=True)
 h.mean().backward()
"""),
    Example("forward-after-the-step", """
 fake = nn.Linear(4, 4)(x)
 score = net(fake).mean()
 score.backward(retain_graph=True)
 optimizer.step()
+score = net(fake).mean()
 (-score).backward()
"""),
]  # fmt: skip

# Each has a tempting edit that would lose a write or stop something from learning.
UNFIXABLE = [
    Example("parameter-takes-in-an-activation", """
 class Summing(nn.Module):
     def __init__(self):
         super().__init__()
         self.total = nn.Parameter(torch.zeros(()))
     def forward(self, h):
         self.total += h.sum()
         return self.total
 Summing()(net(x)).backward()
"""),
    Example("one-backward-meets-its-own-graph", """
 def descend(loss):
     loss.backward()
 h = net(x).tanh()
 descend(h.sum())
 descend(h.mean())
"""),
    Example("weights-clipped", """
 loss = net(nn.Linear(4, 4)(x)).sum()
 with torch.no_grad():
     net.weight.clamp_(-0.1, 0.1)
 loss.backward()
"""),
]  # fmt: skip
