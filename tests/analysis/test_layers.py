"""The ways in which models choose their layers and walk through them."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

PRELUDE = """
NAME = "Tanh"  # bug
NAME = "GELU"  # safe
Act = getattr(nn, NAME)
def train(net):
    y = net(nn.Linear(4, 4)(torch.randn(2, 4)))
    y += 1  # blame IPL102
    y.sum().backward()
"""

PROGRAMS = """
=== dict-of-partials
from functools import partial
LAYERS = {"tanh": partial(nn.Tanh), "gelu": partial(nn.GELU, approximate="tanh")}
train(LAYERS[NAME.lower()]())
=== module-dict-by-name
train(nn.__dict__[NAME]())
=== functional-by-name
train(getattr(nn.functional, NAME.lower()))
=== decorator-registry
REGISTRY = {}
def register(name):
    def add(cls):
        REGISTRY[name] = cls
        return cls
    return add
@register("Tanh")
class Squash(nn.Module):
    def forward(self, x):
        return x.tanh()
@register("GELU")
class Smooth(nn.GELU):
    pass
train(REGISTRY[NAME]())
=== ordered-dict
from collections import OrderedDict
train(nn.Sequential(OrderedDict([("first", nn.Tanh()), ("last", Act())])))
=== layer-replaced-by-name
from collections import OrderedDict
net = nn.Sequential(OrderedDict(first=nn.Linear(4, 4), last=nn.Tanh()))
net.last = Act()
train(net)
=== layer-replaced-by-add-module
net = nn.Sequential()
net.add_module("last", nn.Tanh())
net.add_module("last", Act())
train(net)
=== layer-replaced-in-modules
net = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
net._modules["1"] = Act()
train(net)
=== layers-swapped-recursively
def swap(module):
    for name, child in module.named_children():
        if isinstance(child, nn.Tanh):
            setattr(module, name, Act())
        else:
            swap(child)
net = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Tanh()))
swap(net)
train(net)
=== layer-deleted
net = nn.Sequential(Act(), nn.Tanh())
del net[-1]
train(net)
=== children-sliced
net = nn.Sequential(nn.Linear(4, 4), Act(), nn.Tanh())
train(nn.Sequential(*list(net.children())[:-1]))
=== inplace-turned-off
net = nn.Sequential(nn.Tanh(), nn.ReLU(inplace=True), Act())  # blame IPL102
for module in net.modules():
    if hasattr(module, "inplace"):
        module.inplace = False
train(net)
=== trailing-activation-dropped
def mlp(sizes):
    layers = []
    for width, following in zip(sizes[:-1], sizes[1:]):
        layers += [nn.Linear(width, following), nn.Tanh()]
    return nn.Sequential(*layers[:-1], Act())
train(mlp([4] * int(torch.tensor(5))))
=== activation-except-last
class Net(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.depth = depth
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(depth))
    def forward(self, x):
        for i, layer in enumerate(self.layers):
            x = layer(x)
            x = x.tanh() if i < self.depth - 1 else Act()(x)
        return x
train(Net(int(torch.tensor(5))))
=== activation-except-last-layer
class Net(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(depth)])
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
            x = x.tanh() if layer is not self.layers[-1] else Act()(x)
        return x
train(Net(int(torch.tensor(5))))
=== activation-except-last-of-pairs
def mlp(sizes):
    layers = []
    for j in range(len(sizes) - 1):
        act = nn.Tanh if j < len(sizes) - 2 else Act
        layers += [nn.Linear(sizes[j], sizes[j + 1]), act()]
    return nn.Sequential(*layers)
train(mlp([4, *torch.tensor([4, 4]).tolist(), 4]))
=== activation-except-last-by-plus-one
def mlp(sizes):
    layers = []
    for j, (a, b) in enumerate(zip(sizes, sizes[1:])):
        layers += [nn.Linear(a, b), nn.Tanh() if j + 2 < len(sizes) else Act()]
    return nn.Sequential(*layers)
train(mlp(torch.tensor([4, 4, 4]).tolist()))
=== numbered-attributes
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        for i in range(3):
            setattr(self, f"act{i}", Act() if i == 2 else nn.Tanh())
    def forward(self, x):
        for i in range(3):
            x = getattr(self, "act%d" % i)(x)
        return x
train(Net())
=== reversed-list
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Act()] + [nn.Tanh() for _ in range(9)])
    def forward(self, x):
        for i in reversed(range(len(self.layers))):
            x = self.layers[i](x)
        return x
train(Net())
=== stop-at-a-named-child
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.ModuleDict({"a": nn.Tanh(), "b": Act(), "c": nn.Tanh()})
    def forward(self, x):
        for name, child in self.body.named_children():
            x = child(x)
            if name == "b":
                break
        return x
train(Net())
=== forward-replaced
net = nn.Tanh()
net.forward = Act().forward
train(net)
=== forward-bound-later
import types
net = nn.Tanh()
net.forward = types.MethodType(lambda self, x: Act()(x), net)
train(net)
"""


@twins(PROGRAMS, PRELUDE)
def test_linter_agrees_with_pytorch(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)


@twins("""
=== computed-tensors-put-among-the-parameters
model, rate = nn.Linear(4, 4, bias=False), nn.Parameter(torch.ones(1))
for _ in range(3):
    model(torch.randn(2, 4)).sum().backward()
    for weight in model.parameters():
        if weight.grad is not None:
            step = rate * weight.grad.detach()
            weight.detach_()  # safe
            model._parameters["weight"] = weight - step  # blame IPL301 IPL302
    for weight in model.parameters():
        weight.retain_grad()
""")
def test_learned_updates(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
