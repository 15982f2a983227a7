"""PyTorch's own training tools: modes, checkpoints, Functions, hooks and optimizers."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

SET_UP = """
import torch
from torch import nn
from torch.autograd import Function, Variable, grad
from torch.distributions import Categorical, Normal, kl_divergence
from torch.utils.checkpoint import checkpoint, checkpoint_sequential

net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
head = nn.Linear(4, 4)
sgd = torch.optim.SGD(net.parameters(), lr=0.1)
x = torch.randn(3, 4)
"""

MODES = {
    "scaler": """
amp = torch.amp.GradScaler("cpu")
out = net(x)
amp.scale(out.sum()).backward(retain_graph=True)
amp.step(sgd)  # bug blame IPL201
amp.scale(out.mean()).backward()
amp.step(sgd)
amp.update()
""",
    "scaler-of-many": """
scaler = torch.amp.GradScaler("cpu")
out = net(x).exp()
out += 1  # bug blame IPL102
torch.autograd.backward(scaler.scale([out.sum(), out.mean()]))
scaler.unscale_(sgd)
""",
    "autocast-saves-casts": """
with torch.autocast("cpu", enabled=False):  # bug
with torch.autocast("cpu"):  # safe
    out = net(x)
out.sum().backward(retain_graph=True)
sgd.step()  # blame IPL201
out.mean().backward()
""",
    "autocast-keeps-results": """
@torch.autocast("cpu")
def run(x):
    return net(x).relu()

out = run(x)
out += 1  # bug blame IPL102
out.sum().backward()
""",
    "autocast-result-cast-back": """
with torch.autocast("cpu"):
    out = net(x).relu()
out = out.float()  # safe
out += 1  # blame IPL102
out.sum().backward()
""",
    "grad-mode-by-phase": """
for phase in ("train", "test"):
    with torch.set_grad_enabled(phase == "train"):
        out = net(x).exp()
        if phase == "train":  # bug
        if phase == "test":  # safe
            out += 1  # blame IPL102
        if phase == "train":
            out.sum().backward()
""",
    "grad-mode-decorator": """
@torch.set_grad_enabled(True)  # bug
@torch.set_grad_enabled(False)  # safe
def shrink():
    head.weight.mul_(0.5)  # blame IPL105

shrink()
head(x).sum().backward()
""",
    "grad-mode-restored-after-decorating": """
@torch.set_grad_enabled(False)
def predict():
    return head(x)

predict()
out = net(x).exp()
out += 1  # bug blame IPL102
out.sum().backward()
""",
    "mutation-allowed": """
import contextlib

with contextlib.nullcontext():  # bug
with torch.autograd.graph.allow_mutation_on_saved_tensors():  # safe
    out = net(x).exp()
    out += 1  # blame IPL102
    out.sum().backward()
""",
    "exit-stack": """
import contextlib

with contextlib.ExitStack() as stack:
    stack.enter_context(torch.no_grad())  # safe
    head.weight.mul_(0.5)  # blame IPL105
head(x).sum().backward()
""",
    "compiled": """
model = torch.compile(net, backend="eager")
out = model(x)
out.sum().backward(retain_graph=True)
sgd.step()  # bug blame IPL201
out.mean().backward()
""",
    "data-parallel": """
model = nn.DataParallel(nn.Sequential(net, nn.BatchNorm1d(4), nn.ReLU()))
out = model(x)
out += model.module(x)  # bug blame IPL102
out = out + model(x)  # safe
out.sum().backward()
""",
}

CHECKPOINTS = {
    **{
        f"checkpoint-input-{reentrant}": f"""
hidden = head(x)
out = checkpoint(net, hidden, use_reentrant={reentrant})
hidden += out  # bug blame IPL102
hidden = hidden + out  # safe
hidden.sum().backward()
"""
        for reentrant in (True, False)
    },
    "checkpoint-output": """
out = torch.sigmoid(head(x))  # bug
out = checkpoint(torch.sigmoid, head(x), use_reentrant=True)  # safe
out *= 2  # blame IPL102
out.sum().backward()
""",
    "checkpoint-sequential": """
hidden = head(x)
out = checkpoint_sequential(net, 2, hidden, use_reentrant=False)
hidden *= 2  # bug blame IPL102
out.sum().backward()
""",
    "checkpoint-carried-state": """
state = torch.zeros(3, 4)
for _ in range(3):
    state = checkpoint(net, state, use_reentrant=False)  # bug blame IPL301
    state = checkpoint(net, state.detach(), use_reentrant=False)  # safe
    state.sum().backward()
""",
}

FUNCTIONS = {
    "variable-detaches": """
state = Variable(torch.zeros(3, 4))
for _ in range(3):
    state = net(state)  # blame IPL301
    state.sum().backward()
    state = Variable(state.data)  # safe
""",
    "variable-leaf": """
image = Variable(x, requires_grad=True)
net(image).sum().backward()
image += image.grad  # bug blame IPL105
image.data += image.grad.data  # safe
""",
    "function-saves": """
class Exp(Function):
    @staticmethod
    def forward(ctx, x):
        y = x.clone().exp_()
        ctx.save_for_backward(y)  # bug
        ctx.save_for_backward(x)  # safe
        return y

    @staticmethod
    def backward(ctx, g):
        g = g.clone()
        g *= ctx.saved_tensors[0]
        return g

out = Exp.apply(net(x))
out += 1  # blame IPL102
out.sum().backward()
""",
    "function-returns-view": """
class Reverse(Function):
    @staticmethod
    def forward(x):
        return x.view_as(x)  # bug
        return x.clone()  # safe

    @staticmethod
    def setup_context(ctx, inputs, output):
        pass

    @staticmethod
    def backward(ctx, g):
        return -g

out = Reverse.apply(net(x))
out.relu_()  # blame IPL106
out.sum().backward()
""",
    "function-marks-dirty": """
class Clip(Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        x.clamp_(min=0)  # blame IPL104
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx, g):
        return g * (ctx.saved_tensors[0] > 0)

Clip.apply(net(x).exp()).sum().backward()  # bug
Clip.apply(net(x)).sum().backward()  # safe
""",
    "function-returns-view-of-its-own": """
class Flat(Function):
    @staticmethod
    def forward(ctx, x):
        return (x * 2).view(-1)  # bug
        return (x * 2).view(-1).clone()  # safe

    @staticmethod
    def backward(ctx, g):
        return g.view(3, 4) * 2

out = Flat.apply(net(x))
out += 1  # blame IPL106
out.sum().backward()
""",
    "function-with-amp-decorators": """
class Square(Function):
    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, g):
        return 2 * g * ctx.saved_tensors[0]

hidden = net(x)
out = Square.apply(hidden)
hidden += out  # bug blame IPL102
out.sum().backward()
""",
    "forward-hook": """
def steer(module, inputs, output):
    output += 1  # bug blame IPL102
    output = output + 1  # safe
    return output

net[1].register_forward_hook(steer)
net(x).sum().backward()
""",
    "forward-hook-removed": """
handle = net[1].register_forward_hook(lambda m, i, out: out.mul_(2))  # blame IPL104
handle.remove()  # safe
net(x).sum().backward()
""",
    "backward-hook": """
head.register_full_backward_hook(lambda *_: None)  # bug
head.register_backward_hook(lambda *_: None)  # safe
out = head(net(x))
out.relu_()  # blame IPL106
out.sum().backward()
""",
    "gradient-hook": """
out = net(x).exp()
out.register_hook(lambda g: g.clone().clamp_(-1, 1))
head.weight.register_post_accumulate_grad_hook(lambda p: p.grad.mul_(2) is None or None)
out.sum().backward()
""",
}

PASSES = {
    "grad-frees": """
loss = net(x).sum()
grad(loss, list(net.parameters()))  # bug
grad(loss, list(net.parameters()), retain_graph=True)  # safe
loss.backward()  # blame IPL203
""",
    "grad-after-step": """
loss = net(x).sum()
loss.backward(retain_graph=True)
sgd.step()  # bug blame IPL201
grad(loss, net.parameters())
""",
    "gradient-penalty": """
for _ in range(3):
    mixed = x.clone().requires_grad_()
    score = net(mixed).sum()
    (slope,) = grad(score, mixed)  # bug
    (slope,) = grad(score, mixed, create_graph=True)  # safe
    (score + (slope.norm(dim=1) - 1).pow(2).mean()).backward()  # blame IPL203
    sgd.step()
""",
    "inputs-stop-the-pass": """
loss = head(net(x)).sum()
loss.backward(retain_graph=True)
sgd.step()  # blame IPL201
loss.backward()  # bug
loss.backward(inputs=list(head.parameters()))  # safe
""",
    "inputs-limit-the-step": """
loss = head(net(x)).sum()
loss.backward(retain_graph=True)  # bug
loss.backward(retain_graph=True, inputs=list(head.parameters()))  # safe
sgd.step()  # blame IPL201
loss.backward()
""",
    "attack": """
image = x.clone()
for _ in range(3):
    image.requires_grad_()
    slope = grad(net(image).sum(), [image])[0]
    image += slope.sign()  # bug blame IPL105
    image = image.detach() + slope.sign()  # safe
""",
    "inner-updates": """
for _ in range(2):
    fast = list(head.parameters())
    for _ in range(2):
        loss = nn.functional.linear(x, *fast).pow(2).sum()
        slopes = grad(loss, fast, create_graph=True)
        fast = [weight - 0.1 * slope for weight, slope in zip(fast, slopes)]
    nn.functional.linear(x, *fast).sum().backward()
""",
    "functional-call-saves-the-given-weights": """
fast = {name: each.clone() for name, each in net.named_parameters()}
loss = torch.func.functional_call(net, fast, (x,)).sum()
for name in fast:
    fast[name] -= 0.1  # bug blame IPL102
    fast[name] = fast[name] - 0.1  # safe
loss.backward()
""",
    "functional-call-sets-an-attribute": """
class Probe(nn.Linear):
    def forward(self, x):
        self.extra = super().forward(x).tanh()
        return self.extra
probe = Probe(4, 4)
probe(x).sum().backward()
torch.func.functional_call(probe, dict(probe.named_parameters()), x)
probe.extra.sum().backward()
""",
    "second-order-steps-through-functional-call": """
for _ in range(2):
    fast = dict(net.named_parameters())
    for _ in range(3):
        loss = torch.func.functional_call(net, fast, x).square().sum()
        found = grad(loss, list(fast.values()), create_graph=True)
        fast = {name: each - 0.1 * g for (name, each), g in zip(fast.items(), found)}
    torch.func.functional_call(net, fast, x).sum().backward()
    sgd.step()
""",
    "gradients-made-with-a-graph-are-kept": """
found = grad(net(x).square().sum(), list(net.parameters()), create_graph=True)  # bug
found = grad(net(x).square().sum(), list(net.parameters()))  # safe
fisher = found[0] ** 2  # blame IPL302
for _ in range(3):
    (fisher * net[0].weight).sum().backward()
    sgd.step()
""",
    "dropout-rate-from-the-command-line": """
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--dropout", type=float, default=0.0)  # bug
parser.add_argument("--dropout", type=float, default=0.5)  # safe
out = nn.functional.dropout(net(x).relu(), parser.parse_args([]).dropout)
out += x  # blame IPL102
out.sum().backward()
""",
    "functional-call": """
weights = {name: nn.Parameter(each.clone()) for name, each in net.state_dict().items()}
net(x).sum().backward()
out = torch.func.functional_call(net, weights, (x,))
sgd.step()
out.sum().backward()
""",
}

DISTRIBUTIONS = {
    "log-probs-kept": """
log_probs = []
for _ in range(3):
    policy = Categorical(logits=net(x))
    log_probs.append(policy.log_prob(policy.sample()))  # blame IPL302
    torch.stack(log_probs).sum().backward()
    log_probs.clear()  # safe
""",
    "sample-is-detached": """
policy = Normal(net(x), 1.0)
action = policy.rsample()  # bug
action = policy.sample()  # safe
head(action).sum().backward()
head(action).mean().backward()  # blame IPL203
""",
    "squashed-log-prob": """
policy = Normal(net(x), head(x).exp())
raw = policy.rsample()
action = torch.tanh(raw)
log_prob = policy.log_prob(raw)
log_prob -= torch.log(1 - action.pow(2) + 1e-6)
action *= 2  # bug blame IPL102
(log_prob.sum() + action.sum()).backward()
""",
    "entropy-ignores-the-mean": """
policy = Normal(net(x), head(x).exp())
policy.mean.sum().backward()
sgd.step()
policy.entropy().sum().backward()
""",
    "divergence": """
loss = kl_divergence(Normal(net(x), 1.0), Normal(x, 1.0)).sum()
loss.backward(retain_graph=True)
sgd.step()  # bug blame IPL201
loss.backward()
""",
    "fixed-prior": """
prior = Normal(torch.zeros(4), torch.ones(4))
learnt = Normal(head.bias, 1.0)
for _ in range(3):
    (prior.log_prob(net(x)) + learnt.log_prob(x)).sum().backward()
    sgd.step()
""",
}

OPTIMIZERS = {
    "foreach": """
adam = torch.optim.Adam([{"params": net[0].parameters()}], foreach=True)
adam.add_param_group({"params": net[2].parameters(), "lr": 0.1})  # bug
loss = net(x).sum()
loss.backward(retain_graph=True)
adam.step()  # blame IPL201
loss.backward()
""",
    "gradients-cleared": """
net(x).sum().backward()
loss = net(x).sum()
sgd.zero_grad(set_to_none=False)  # bug
sgd.zero_grad()  # safe
sgd.step()  # blame IPL201
loss.backward()
""",
    "lbfgs-repeats-its-closure": """
lbfgs = torch.optim.LBFGS(net.parameters(), max_iter=3)
out = net(x)  # bug blame IPL302

def closure():
    lbfgs.zero_grad()
    out = net(x)  # safe
    loss = out.pow(2).sum()
    loss.backward()  # blame IPL302
    return loss

lbfgs.step(closure)
""",
    "lbfgs-on-an-image": """
image = x.clone().requires_grad_()
lbfgs = torch.optim.LBFGS([image], max_iter=3)
target = net(x)  # bug blame IPL302
target = net(x).detach()  # safe

def closure():
    with torch.no_grad():
        image.clamp_(0, 1)
    lbfgs.zero_grad()
    loss = (net(image) - target).pow(2).sum()
    loss.backward()
    return loss

for _ in range(2):
    lbfgs.step(closure)
""",
    "closure-under-no-grad": """
def closure():
    out = net(x).exp()
    out += 1  # bug blame IPL102
    out.sum().backward()

with torch.no_grad():
    sgd.step(closure)
""",
    "schedulers": """
plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(sgd)
warm_up = torch.optim.lr_scheduler.LambdaLR(sgd, lambda step: 1.0)
loss = net(x).sum()
loss.backward(retain_graph=True)
plateau.step(loss.item())
warm_up.step()
sgd.step()  # bug blame IPL201
loss.backward()
""",
    "scheduler-with-an-optimizers-name": """
net = nn.Transformer(4, 1, 1, 1, 4)
sgd = torch.optim.SGD(net.parameters(), lr=0.1)
opt_decay = torch.optim.lr_scheduler.StepLR(sgd, 1)
for _ in range(2):
    loss = net(x, x).sum()
    opt_decay.step()
    loss.backward()
""",
    "own-optimizer": """
class Descent(torch.optim.Optimizer):
    def __init__(self, params):
        super().__init__(params, {"lr": 0.1})

    @torch.no_grad()  # safe
    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                weight.add_(weight.grad, alpha=-group["lr"])  # blame IPL105

descent = Descent(net.parameters())
net(x).sum().backward()
descent.step()
""",
    "spectral-norm": """
critic = nn.utils.spectral_norm(nn.Linear(4, 1))
adam = torch.optim.Adam(critic.parameters())
loss = critic(net(x)).sum() - critic(x).sum()
loss.backward(retain_graph=True)
adam.step()  # bug blame IPL201
loss.backward()
""",
    "averaged-model": """
average = torch.optim.swa_utils.AveragedModel(net)
for _ in range(3):
    loss = (net(x) - average(x).detach()).pow(2).sum()
    average.update_parameters(net)
    loss.backward()
    sgd.step()
""",
}


MISSES = {"function-returns-view-of-its-own": "a view made under no_grad is not marked as one"}


@twins(MODES | CHECKPOINTS | FUNCTIONS | PASSES | DISTRIBUTIONS | OPTIMIZERS, SET_UP, MISSES)
def test_training_tool(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
