"""IPL6xx: gradients that are lost."""

from inplace_lint.rules.records.rule import Rule

BACKWARD_WITHOUT_GRAPH = Rule(
    code="IPL601",
    name="backward-without-graph",
    summary="`backward()` or `autograd.grad` is called on a value that has no graph.",
    explanation="""\
PyTorch raises "element 0 of tensors does not require grad and does not have a grad_fn". Every
path from the weights to the loss has been cut: by `.detach()`, `.data`, `.item()`, `.numpy()` or
`torch.tensor(...)`, which are the usual false cures for an in-place error; by `torch.no_grad()`;
by an op with no gradient, such as `argmax`; by a reentrant checkpoint; or by freezing every weight.
The finding stands on the line that cut the graph.

The rule also covers `autograd.grad` with an input that does not require grad. It reports a value
only if all its sources were followed, and so never one that unseen code had a part in.
""",
    fix="""\
Keep the tensor: join tensors with `torch.stack`, log `.item()` under a name of its own, and cure an
in-place error with `.clone()`. Do not call `requires_grad_()` on the loss. The error goes, and
nothing is trained (IPL602). There is no automatic edit, since any cure changes the gradient.
""",
    bad="""\
import torch

model = torch.nn.Linear(3, 1)
losses = [model(torch.randn(3)).square().sum() for _ in range(2)]
torch.tensor(losses).mean().backward()
""",
    good="""\
import torch

model = torch.nn.Linear(3, 1)
losses = [model(torch.randn(3)).square().sum() for _ in range(2)]
torch.stack(losses).mean().backward()
""",
)

WEIGHT_NEVER_TRAINED = Rule(
    code="IPL602",
    name="weight-never-trained",
    summary="A tensor in an optimizer never gets a gradient, or is not the one that is used.",
    explanation="""\
The job mostly runs, and a part of the model stays as it was initialised. It is reported when:

- a weight's only way to a loss goes through a number, an array, a new tensor, another tensor's
  `.data`, or a reentrant checkpoint whose inputs need no grad;
- nothing that an optimizer holds gets a gradient, because of any cut or because none requires grad;
- a module keeps `nn.Parameter(...).cuda()` or another copy, which `parameters()` does not list;
- a layer or a model is replaced after the optimizer has taken its weights;
- an optimizer is given a tensor that is not a leaf, which raises.

Frozen layers, a `detach()` or `no_grad()` that holds one part fixed, target networks and
straight-through estimators are intended, and get no report. Nor does a weight that unseen code
could train.
""",
    fix="""\
Keep the tensor and its graph in the loss. Move or cast a tensor before wrapping it in
`nn.Parameter`, and build the optimizer after the last change to the model.
""",
    bad="""\
import torch

model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loss = torch.tensor(model(torch.randn(3)).item(), requires_grad=True)
loss.backward()
optimizer.step()
assert model.weight.grad is not None, "never trained"
""",
    good="""\
import torch

model = torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
loss = model(torch.randn(3)).sum()
loss.backward()
optimizer.step()
assert model.weight.grad is not None, "never trained"
""",
)

RECORDS = (BACKWARD_WITHOUT_GRAPH, WEIGHT_NEVER_TRAINED)
