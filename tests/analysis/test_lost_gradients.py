"""Backward passes with no graph, and weights that are never trained."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins
from tests.pytorch import NO_GRAPH as NO_GRAPH_ERROR

PRELUDE = """
import numpy as np
import torch.nn.functional as F
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(4, 4), nn.Linear(4, 2)
    def forward(self, x):
        return self.head(self.body(x).relu())
net, x, y = Net(), torch.randn(3, 4), torch.tensor([0, 1, 1])
"""

NO_GRAPH = """
=== detached-prediction
out = net(x)
out = out.detach()  # bug blame IPL601
F.cross_entropy(out, y).backward()
=== detached-prediction-and-target
optimizer = torch.optim.SGD(net.parameters())
target = Net()(x).detach()
out = net(x)
out = out.data  # bug blame IPL601
F.mse_loss(target, out).backward()
=== wrapped-in-a-variable
out = net(x)
out = torch.autograd.Variable(out.data)  # bug blame IPL601
out.sum().backward()
=== summed-as-numbers
total = 0
for row in x:
    total += net(row).sum().item()  # bug blame IPL601
    total += net(row).sum()  # safe
torch.as_tensor(total / 3).backward()
=== made-a-float
loss = torch.tensor(float(net(x).sum()))  # bug blame IPL601
loss = net(x).sum()  # safe
loss.backward()
=== computed-in-numpy
out = net(x)
out = torch.from_numpy(np.tanh(out.detach().numpy()))  # bug blame IPL601
out.sum().backward()
=== rebuilt-from-a-list
out = net(x)
out = torch.FloatTensor(out.tolist())  # bug blame IPL601
out.sum().backward()
=== argmax
out = net(x).argmax(1).float()  # bug blame IPL601
out = net(x).softmax(1)[:, 1]  # safe
F.mse_loss(out, y.float()).backward()
=== threshold
out = net(x).sigmoid()
out = (out > 0.5).float()  # bug blame IPL601
out.mean().backward()
=== cast-to-integers
out = net(x)
out = out.long().float()  # bug blame IPL601
out.mean().backward()
=== forward-without-grad
with torch.no_grad():  # bug blame IPL601
with torch.enable_grad():  # safe
    out = net(x)
F.cross_entropy(out, y).backward()
=== forward-that-enables-grad
class Energy(Net):
    @torch.enable_grad()
    def forward(self, x):
        return super().forward(x)
with torch.no_grad():
    out = Energy()(x)
out.sum().backward()
=== decorated-step
@torch.no_grad()  # bug blame IPL601
def step():
    F.cross_entropy(net(x), y).backward()
step()
=== grad-left-off
def evaluate():
    torch.set_grad_enabled(False)  # blame IPL601
    print(net(x))
    torch.set_grad_enabled(True)  # safe
evaluate()
net(x).sum().backward()
=== one-loop-for-both-phases
import sys
def run(is_training):
    with torch.set_grad_enabled(is_training):
        loss = net(x).sum()
        if len(sys.argv) > 5:
            loss.backward()
run(False)
=== everything-frozen
net.requires_grad_(False)  # blame IPL601
net.head.requires_grad_(True)  # safe
net(x).sum().backward()
=== thawed-by-the-name-of-a-late-layer
deep = nn.Sequential(*[nn.Linear(4, 4) for _ in range(12)])
for name, weight in deep.named_parameters():
    weight.requires_grad = name.startswith("11.")
deep(x).sum().backward()
=== thawed-by-unseen-code
import operator
net.requires_grad_(False)
operator.methodcaller("requires_grad_", True)(net)
net(x).sum().backward()
=== batches-from-a-loader
from torch.utils.data import DataLoader, TensorDataset
for inputs, targets in DataLoader(TensorDataset(x, x[:, :2])):
    out = net(inputs)
    out = out.detach()  # bug blame IPL601
    F.mse_loss(out, targets).backward()
=== gradient-from-unseen-code
import pickle
weight = pickle.loads(pickle.dumps(torch.ones(2, requires_grad=True)))
(net(x).detach() * weight).sum().backward()
=== gradient-added-in-place
loss = net(x).detach().sum()  # blame IPL601
loss += net(x).sum()  # safe
loss.backward()
=== error-that-is-caught
try:
    net(x).detach().sum().backward()
except RuntimeError:
    pass
=== gradient-of-a-plain-input
x.requires_grad_()  # safe
torch.autograd.grad(net(x).sum(), x)  # blame IPL601
=== gradient-of-frozen-weights
net.body.requires_grad_(False)
weights = list(net.parameters())
weights = [each for each in weights if each.requires_grad]  # safe
torch.autograd.grad(net(x).sum(), weights)  # blame IPL601
=== gradient-without-a-graph
x.requires_grad_()
(slope,) = torch.autograd.grad(net(x).square().sum(), x)  # bug blame IPL601
(slope,) = torch.autograd.grad(net(x).square().sum(), x, create_graph=True)  # safe
slope.norm().backward()
=== sampled-action
policy = torch.distributions.Normal(net(x), 1.0)
action = policy.sample()  # bug blame IPL601
action = policy.rsample()  # safe
action.square().mean().backward()
=== log-probabilities-kept-as-numbers
kept = []
for row in x:
    policy = torch.distributions.Categorical(logits=net(row))
    kept.append(policy.log_prob(policy.sample()).item())  # bug blame IPL601
    kept.append(policy.log_prob(policy.sample()))  # safe
sum(-torch.as_tensor(each) * 2.0 for each in kept).backward()
=== reentrant-checkpoint-of-plain-input
from torch.utils.checkpoint import checkpoint
out = checkpoint(net, x, use_reentrant=True)  # bug blame IPL601
out = checkpoint(net, x, use_reentrant=False)  # safe
F.cross_entropy(out, y).backward()
=== indices-of-the-maximum
_, out = torch.max(net(x), 1)  # bug blame IPL601
out, _ = torch.max(net(x), 1)  # safe
nn.MSELoss()(out.float(), y.float()).backward()
=== loss-from-the-math-module
import math
loss = torch.tensor(math.sqrt(net(x).square().mean()))  # bug blame IPL601
loss = torch.sqrt(net(x).square().mean())  # safe
loss.backward()
=== loss-module-that-goes-through-numpy
class Distance(nn.Module):
    def forward(self, out, target):
        out, target = out.cpu().detach().numpy(), target.numpy()  # bug blame IPL601
        return torch.tensor(np.abs(out - target).mean())  # bug
        return (out - target).abs().mean()  # safe
Distance()(net(x), x[:, :2]).backward()
=== scaled-and-accumulated
scaler = torch.amp.GradScaler("cpu")
with torch.inference_mode():  # bug blame IPL601
with torch.autocast("cpu"):  # safe
    loss = F.cross_entropy(net(x), y)
scaler.scale(loss / 2).backward()
=== padded-and-rearranged
from einops import rearrange
out = net(x)
out = out.detach()  # bug blame IPL601
out = torch.cat([F.pad(out, (1, 1)), x]).t().contiguous().view(2, -1)
torch.einsum("ab,ab->", rearrange(out, "a b -> b a"), out.T).backward()
=== frozen-with-batch-norm-and-attention
deep = nn.Sequential(nn.BatchNorm1d(4), nn.TransformerEncoderLayer(4, 1, 8), nn.GRU(4, 2))
for weight in deep.parameters():
    weight.requires_grad = False  # bug blame IPL601
    weight.grad = None
deep(x)[0].sum().backward()
=== input-detached-for-an-attack
net.requires_grad_(False)
x.requires_grad_()
for _ in range(3):
    F.cross_entropy(net(x), y).backward()
    x = (x + 0.1 * x.grad.sign()).detach()  # blame IPL601
    x.requires_grad_()  # safe
=== lightning-step-that-returns-a-copy
import lightning
class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Net()
    def training_step(self, batch, index):
        loss = self.net(batch).sum()
        return torch.tensor(loss.item())  # bug blame IPL601
        return loss  # safe
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())
trainer = lightning.Trainer(max_steps=1, barebones=True, accelerator="cpu")
trainer.fit(Task(), torch.utils.data.DataLoader(x))
"""

# `trained` lists what the program means to train.
HARNESS = """
from torch.optim.optimizer import register_optimizer_step_pre_hook
moved = set()
def note(optimizer, *_):
    for group in optimizer.param_groups:
        moved.update(id(each) for each in group["params"] if each.grad is not None)
register_optimizer_step_pre_hook(note)
{program}
assert moved >= set(map(id, trained)), "never trained"
"""

NEVER_TRAINED = """
=== loss-made-a-new-leaf
optimizer = torch.optim.SGD(trained := list(net.parameters()))
loss = net(x).sum()
loss = loss.detach().requires_grad_()  # bug blame IPL602
loss.backward()
optimizer.step()
=== term-made-a-number
other = Net()
optimizer = torch.optim.SGD(trained := [*net.parameters(), *other.parameters()])
term = other(x).sum()
term = term.item()  # bug blame IPL602
(net(x).sum() + 0.5 * term).backward()
optimizer.step()
=== number-as-a-weight-of-its-own-loss
optimizer = torch.optim.SGD(trained := list(net.parameters()))
loss = net(x).sum()
(loss / loss.item()).backward()
optimizer.step()
=== stored-through-data
optimizer = torch.optim.SGD(trained := list(net.parameters()))
kept = torch.zeros(3, 4)
kept.data.copy_(net.body(x))  # bug blame IPL602
kept.copy_(net.body(x))  # safe
net.head(kept).sum().backward()
optimizer.step()
=== generator-detached-in-its-own-loss
critic = nn.Linear(2, 1)
optimizer = torch.optim.SGD(trained := list(net.parameters()))
fake = net(x)
fake = fake.detach()  # bug blame IPL602
critic(fake).sum().backward()
optimizer.step()
=== probe-on-detached-features
optimizer, trained = torch.optim.SGD(net.parameters()), list(net.head.parameters())
net.head(net.body(x).detach()).sum().backward()
optimizer.step()
=== backward-in-unseen-code
import operator
critic = nn.Linear(2, 1)
optimizer = torch.optim.SGD(trained := list(net.parameters()))
critic(net(x).detach()).sum().backward()
operator.methodcaller("backward")(critic(net(x)).sum())
optimizer.step()
=== head-replaced-after-the-optimizer
optimizer = torch.optim.SGD(net.parameters())
net.head = nn.Linear(4, 3)  # blame IPL602
optimizer = torch.optim.SGD(net.parameters())  # safe
net(x).sum().backward()
optimizer.step()
trained = list(net.parameters())
=== model-made-again
optimizer = torch.optim.SGD(net.parameters())
net = Net()  # bug blame IPL602
net(x).sum().backward()
optimizer.step()
trained = list(net.parameters())
=== parameter-cast-after-wrapping
net.double()
net.scale = nn.Parameter(torch.ones(2)).double()  # bug blame IPL602
net.scale = nn.Parameter(torch.ones(2).double())  # safe
optimizer, trained = torch.optim.SGD(net.parameters()), [net.scale]
(net(x.double()) * net.scale).sum().backward()
optimizer.step()
=== result-wrapped-as-a-parameter
optimizer = torch.optim.SGD(trained := list(net.parameters()))
features = net.body(x)
features = nn.Parameter(features)  # bug blame IPL602
net.head(features).sum().backward()
optimizer.step()
=== generated-weights-loaded
student = nn.Linear(4, 3, bias=False)
optimizer = torch.optim.SGD(trained := list(net.body.parameters()))
student.load_state_dict({"weight": net.body(x)})  # bug blame IPL602
student(x).sum().backward()  # bug
F.linear(x, net.body(x)).sum().backward()  # safe
optimizer.step()
=== tensor-that-needs-no-grad
shift = torch.zeros(3, 4)
shift.requires_grad_()  # safe
optimizer = torch.optim.SGD(trained := [shift])  # blame IPL602
net(x + shift).sum().backward()
optimizer.step()
=== gradient-set-by-hand
optimizer = torch.optim.SGD(trained := [shift := torch.zeros(3, 4)])
net(x + shift).sum().backward()
shift.grad = torch.ones(3, 4)
optimizer.step()
=== copy-is-trained
import copy
optimizer = torch.optim.SGD(net.parameters())
net = copy.deepcopy(net)  # bug blame IPL602
net(x).sum().backward()
optimizer.step()
trained = list(net.parameters())
=== layer-made-in-the-forward
class Late(Net):
    def forward(self, x):
        self.head = nn.Linear(4, 2)  # bug blame IPL602
        return super().forward(x)
net = Late()
optimizer = torch.optim.SGD(net.parameters())
net(x).sum().backward()
optimizer.step()
trained = list(net.parameters())
=== weight-normalised-into-a-new-parameter
optimizer = torch.optim.SGD(net.parameters())
net.head.weight = nn.Parameter(F.normalize(net.head.weight))  # bug blame IPL602
net(x).sum().backward()
optimizer.step()
trained = list(net.parameters())
=== tensor-that-is-no-leaf
code = torch.randn(3, 4, requires_grad=True) * 0.1  # bug blame IPL602
code = (torch.randn(3, 4) * 0.1).requires_grad_()  # safe
optimizer = torch.optim.SGD(trained := [code])
net(code).sum().backward()
optimizer.step()
"""


@twins(NO_GRAPH, PRELUDE)
def test_backward_without_a_graph(program):
    assert_pytorch_agrees(program, errors=[NO_GRAPH_ERROR])
    assert_linter_agrees(program)


@twins(NEVER_TRAINED, PRELUDE)
def test_weights_that_are_never_trained(program):
    assert_pytorch_agrees(program, HARNESS, errors=["never trained", "can't optimize a non-leaf"])
    assert_linter_agrees(program)
