"""Checkpoints, `torch.func` and distributions, which run ops or functions for the program."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins
from tests.pytorch import run_source

PRELUDE = """
from torch import distributions as D
from torch.utils.checkpoint import checkpoint, checkpoint_sequential
first, second = nn.Linear(4, 4), nn.Linear(4, 4)
x = torch.randn(3, 4)
h = first(x)
"""

CHECKPOINTS = """
=== result-is-computed-again
block = nn.Sequential(second, nn.Tanh())
y = block(h)  # bug
y = checkpoint(block, h, use_reentrant=False) + checkpoint(block, h, use_reentrant=True)  # safe
y *= 2  # blame IPL102
y.sum().backward()
=== result-written-in-each-mode
block = nn.Sequential(second, nn.Tanh())
y, z = checkpoint(block, h, use_reentrant=False), checkpoint(block, h, use_reentrant=True)
y *= 2
z *= 2
(y + z).sum().backward()
=== input-written-after-reentry
y = checkpoint(torch.sigmoid, h, use_reentrant=True)  # bug
y = torch.sigmoid(h)  # safe
h += y  # blame IPL102
h.sum().backward()
=== input-is-a-leaf-on-reentry
block = nn.Sequential(nn.ReLU(inplace=True), second)  # blame IPL105
checkpoint(block, h, use_reentrant=True).sum().backward()  # bug
block(h).sum().backward()  # safe
=== reentry-returns-a-view
y = checkpoint(lambda h: second(h).view(-1), h, use_reentrant=True)  # bug
y = checkpoint(lambda h: second(h).view(-1), h, use_reentrant=False)  # safe
y += 1  # blame IPL106
y.sum().backward()
=== mask-is-an-input-too
mask = torch.ones(3, 4)
y = checkpoint(lambda h, mask: second(h + mask), h, mask, use_reentrant=False)  # bug
y = second(h + mask)  # safe
mask[0] = 0  # blame IPL103
y.sum().backward()
=== segment-starts-in-place
layers = nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.Linear(4, 4), nn.Linear(4, 4))
layers[0] = nn.ReLU(inplace=True)  # bug blame IPL101
layers[1] = nn.ReLU(inplace=True)  # safe
checkpoint_sequential(layers, 2, h, use_reentrant=False).sum().backward()
=== wrapped-module
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
y = checkpoint_wrapper(nn.Tanh())(h)  # bug
y = nn.Tanh()(h)  # safe
h += 1  # blame IPL102
y.sum().backward()
=== last-segment-is-plain
layers = nn.Sequential(second, nn.Tanh(), nn.Linear(4, 4), nn.Tanh())
y = checkpoint_sequential(layers, 2, h, use_reentrant=False)
y += 1  # bug blame IPL102
y.sum().backward()
"""

TRANSFORMS = """
=== result-of-vmap
y = torch.vmap(lambda row: second(row).exp())(h)  # bug
y = torch.vmap(lambda row: second(row).sin())(h)  # safe
y += 1  # blame IPL102
y.sum().backward()
=== argument-of-grad
def energy(point):
    point *= 2  # bug blame IPL105
    return point.square().sum()
torch.func.grad(energy)(x)
=== per-sample-gradients
def loss_of(weights, row):
    y = torch.func.functional_call(second, weights, (row,)).sigmoid()
    y -= 0.5  # bug blame IPL102
    return y.square().sum()
weights = {name: each.detach() for name, each in second.named_parameters()}
torch.vmap(torch.func.grad(loss_of), in_dims=(None, 0))(weights, x)
=== pulled-back-later
def shifted(point):
    return point.tanh().add_(1)  # bug blame IPL104
    return point.tanh() + 1  # safe
y, pull_back = torch.func.vjp(shifted, x)
pull_back(torch.ones(3, 4))
=== inside-a-jacobian
def field(point):
    y = point.exp()
    y[0] = 0  # bug blame IPL103
    return y
torch.autograd.functional.jacobian(field, x)
=== fast-weights
fast = {name: each.clone() for name, each in second.named_parameters()}
loss = torch.func.functional_call(second, fast, args=(), kwargs={"input": h}).sum()
with torch.no_grad():
    fast["weight"] -= 0.1  # bug blame IPL102
    second.weight -= 0.1  # safe
loss.backward()
=== some-weights-replaced
net = nn.Sequential(second, nn.Linear(4, 4))
loss = torch.func.functional_call(net, {"0.weight": torch.ones(4, 4)}, h).sum()
with torch.no_grad():
    net[1].weight.mul_(2)  # bug blame IPL202
    net[0].weight.mul_(2)  # safe
loss.backward()
"""

DISTRIBUTIONS = """
=== logits-saved-by-the-constructor
policy = D.Categorical(logits=h)  # bug
policy = D.Normal(h, 1.0)  # safe
h += 1  # blame IPL102
policy.log_prob(policy.sample()).sum().backward()
=== probabilities-are-cached
policy = D.Categorical(logits=h)
policy.probs.clamp_(min=0.01)  # bug blame IPL104
policy.probs.square().sum().backward()
=== action-is-cast
action = torch.ones(3, dtype=torch.long)  # bug
action = torch.ones(3)  # safe
loss = D.categorical.Categorical(logits=h).log_prob(action).sum()
action -= 1  # blame IPL102
loss.backward()
=== sample-is-already-long
action = D.Categorical(logits=h).sample()
loss = nn.Embedding(4, 4)(action.long()).sum()  # bug
loss = nn.Embedding(4, 4)(action.int()).sum()  # safe
action += 1  # blame IPL102
loss.backward()
=== sample-of-a-normal
policy = D.Normal(h, h.exp())
action = policy.rsample()
loss = policy.log_prob(action).sum()
action.clamp_(-1, 1)
loss.backward()
=== target-of-a-bernoulli
target = torch.ones(3, 4)
loss = D.Bernoulli(logits=h).log_prob(target).sum()  # bug
loss = D.Laplace(h, 1.0).log_prob(target).sum()  # safe
target.zero_()  # blame IPL104
loss.backward()
=== independent
spread = second(x).abs() + 1
policy = D.Independent(D.Normal(h, spread), 1)
loss = policy.entropy().sum()
policy.base_dist.scale.mul_(2)  # bug blame IPL104
policy.mean.mul_(2)  # safe
loss.backward()
=== divergence
spread = second(x).square() + 1
loss = D.kl_divergence(D.Normal(0.0, 1.0), D.Normal(h, spread)).sum()
spread += 1  # bug blame IPL102
h += 1  # safe
loss.backward()
=== squashed
steps = [D.TanhTransform()]  # bug
steps = [D.TanhTransform(), D.AffineTransform(0.0, 2.0)]  # safe
action = D.TransformedDistribution(D.Normal(h, 1.0), steps).rsample()
action *= 2  # blame IPL102
action.sum().backward()
=== own-transform
class Squash(D.transforms.Transform):
    domain = codomain = D.constraints.real
    def _call(self, x):
        return x.tanh()
class Squashed(D.transformed_distribution.TransformedDistribution):
    def __init__(self, mean):
        super().__init__(D.Normal(mean, 1.0), [Squash(cache_size=1)])
action = Squashed(h).rsample()  # bug
action = Squashed(h).sample() * h  # safe
action += 1  # blame IPL102
action.sum().backward()
=== subclass
class Summed(D.Normal):
    def mode(self):
        return self.mean  # bug
        return self.mean.clone()  # safe
action = Summed(h.tanh(), torch.ones(3, 4)).mode()
action *= 2  # blame IPL102
action.sum().backward()
=== mixture
policy = D.MixtureSameFamily(D.Categorical(logits=h), D.Normal(h, 1.0))  # bug
policy = D.Normal(h[:, 0], 1.0)  # safe
density = policy.log_prob(x[:, 0])
density *= -1  # blame IPL102
density.sum().backward()
=== sample-of-a-beta
sample = D.Beta(h.exp(), h.exp()).rsample()  # bug
sample = D.Uniform(h, h + 1).rsample()  # safe
sample *= 2  # blame IPL102
sample.sum().backward()
=== entropy-used-twice
policy = D.Normal(h, h.exp())
policy.entropy().sum().backward(retain_graph=True)  # safe
policy.entropy().sum().backward()  # bug blame IPL203
policy.log_prob(x).sum().backward()  # blame IPL203
"""

SILENT_PRELUDE = f"""{PRELUDE}
def check(loss, plain):
    gradients = [torch.autograd.grad(each, h)[0] for each in (loss, plain)]
    assert torch.allclose(*gradients), "wrong gradient"
"""

SILENT = """
=== write-before-the-last-save
def block(h):
    gate = h.sigmoid()
    gate *= 2  # blame IPL501
    return second(gate)  # bug
    return gate  # safe
plain = second(2 * h.sigmoid())  # bug
plain = 2 * h.sigmoid()  # safe
check(checkpoint(block, h, use_reentrant=False).sum(), plain.sum())
=== dropout-after-an-activation
act = nn.Sigmoid()  # bug
act = nn.ReLU()  # safe
block = nn.Sequential(act, nn.Dropout(inplace=True), second)  # blame IPL501
torch.manual_seed(0)
plain = second(nn.functional.dropout(act(h)))
torch.manual_seed(0)
check(checkpoint(block, h, use_reentrant=False).sum(), plain.sum())
=== weight-written-before-it-is-used-again
plain = (h @ second.weight.T.clone()).sum()
loss = checkpoint(second, h, use_reentrant=False).sum()
with torch.no_grad():
    second.weight *= 2  # bug blame IPL501
    second.bias *= 2  # safe
check(loss, plain)
"""


@twins(CHECKPOINTS + TRANSFORMS + DISTRIBUTIONS, PRELUDE)
def test_linter_agrees_with_pytorch(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)


@twins(SILENT, SILENT_PRELUDE)
def test_a_checkpoint_hides_a_wrong_gradient(program):
    expected = "AssertionError: wrong gradient" if program.blamed else None
    assert run_source(program.source).error == expected
    assert_linter_agrees(program)
