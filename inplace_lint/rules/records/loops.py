"""IPL3xx: graphs that outlive their iteration."""

from inplace_lint.rules.records.rule import Rule

STATE_CARRIED_WITHOUT_DETACH = Rule(
    code="IPL301",
    name="state-carried-without-detach",
    summary="Recurrent state is carried into the next iteration without `detach`.",
    explanation="""\
A hidden state holds the graph that made it. Carried into the next iteration, in a local, an
attribute or a container, it leads that iteration's backward into the old graph, whose saved
tensors have been freed and whose weights have been stepped.
""",
    fix="""\
Detach the state where it crosses into the next iteration: `hidden = hidden.detach()`, or each
member of an LSTM's pair. This is **unsafe** only in that it decides where backpropagation
through time stops.

Do not add `retain_graph=True`, as PyTorch's message suggests. It turns "backward through the
graph a second time" into "modified by an inplace operation".
""",
    bad="""\
import torch
from torch import nn

cell = nn.GRUCell(4, 8)
optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
hidden = torch.zeros(2, 8)
for step in range(3):
    hidden = cell(torch.randn(2, 4), hidden)
    optimizer.zero_grad()
    hidden.square().mean().backward()
    optimizer.step()
""",
    good="""\
import torch
from torch import nn

cell = nn.GRUCell(4, 8)
optimizer = torch.optim.SGD(cell.parameters(), lr=0.1)
hidden = torch.zeros(2, 8)
for step in range(3):
    hidden = cell(torch.randn(2, 4), hidden.detach())
    optimizer.zero_grad()
    hidden.square().mean().backward()
    optimizer.step()
""",
)

GRAPH_OUTLIVES_ITERATION = Rule(
    code="IPL302",
    name="graph-outlives-iteration",
    summary="A hoisted forward, an accumulator or a list keeps a graph past its iteration.",
    explanation="""\
A forward computed once above the loop, a running loss that is never reset, or a list of outputs
that is never cleared all lead a later backward into a graph that an earlier one has used. Its
saved tensors have been freed or, with `retain_graph=True`, its weights have been stepped.
""",
    fix="""\
Move the forward into the loop, or reset the accumulator or list in each iteration. If the old
value is meant as a constant, compute it under `torch.no_grad()` or detach it. All are
**unsafe**: only the author knows which was meant. Do not add `retain_graph=True`.
""",
    bad="""\
import torch
from torch import nn

encoder, head = nn.Linear(4, 4), nn.Linear(4, 1)
optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.1)
batch = torch.randn(8, 4)
features = torch.relu(encoder(batch))
for step in range(3):
    optimizer.zero_grad()
    head(features).square().mean().backward()
    optimizer.step()
""",
    good="""\
import torch
from torch import nn

encoder, head = nn.Linear(4, 4), nn.Linear(4, 1)
optimizer = torch.optim.SGD([*encoder.parameters(), *head.parameters()], lr=0.1)
batch = torch.randn(8, 4)
for step in range(3):
    features = torch.relu(encoder(batch))
    optimizer.zero_grad()
    head(features).square().mean().backward()
    optimizer.step()
""",
)

RECORDS = (STATE_CARRIED_WITHOUT_DETACH, GRAPH_OUTLIVES_ITERATION)
