"""Code with no visible caller. The linter sees only the snippet; a harness runs it."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twin, twins
from tests.linting import lint_source

HARNESS = """{program}
activation = nn.Linear(4, 4)(torch.randn(2, 4))
"""

MODULES = {
    "flag-is-tried-both-ways": """\
class Block(nn.Module):
    def __init__(self, residual=False):
        super().__init__()
        self.fc, self.residual = nn.Linear(4, 4), residual
    def forward(self, x):
        out = self.fc(x)
        out = out.relu()  # bug
        out = out if self.residual else out.relu()  # safe
        if self.residual:
            out += x  # blame IPL102
        return out
OPTIONS = {"residual": True}
""",
    "branch-for-one-release-of-torch": """\
class Block(nn.Module):
    def forward(self, x):
        out = x.sigmoid()
        if torch.__version__ != "" or self.training:  # bug
        if torch.__version__ == "parrots":  # safe
            out *= 2  # blame IPL102
        return out
OPTIONS = {}
""",
    "last-of-several-layers-has-no-activation": """\
class Block(nn.Module):
    def __init__(self, depth=6):
        super().__init__()
        self.depth, self.layers = depth, nn.ModuleList()
        for _ in range(depth):
            self.layers.append(nn.Linear(4, 4))
    def forward(self, x):
        for i in range(len(self.layers)):
            x = self.layers[i](x)
            x = x.relu()  # bug
            x = x if i == self.depth - 1 else x.relu()  # safe
        x += 1  # blame IPL102
        return x
OPTIONS = {}
""",
    "only-middle-layers-have-dropout": """\
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        layers = []
        for i in range(4):
            layers.append(nn.Linear(4, 4))
            if i < 3:  # bug
            if i < 1:  # safe
                layers.append(nn.ReLU())
            if 0 < i < 3:
                layers.append(nn.Dropout(0.5, inplace=True))  # blame IPL101
        self.net = nn.Sequential(*layers)
    def forward(self, x):
        return self.net(x)
OPTIONS = {}
""",
    "method-chosen-by-name": """\
class Block(nn.Module):
    def __init__(self, kind="shift"):
        super().__init__()
        self.merge = getattr(self, f"merge_by_{kind}")
    def merge_by_shift(self, out):
        out += 1  # blame IPL102
        return out
    def forward(self, x):
        return self.merge(x.tanh())  # bug
        return self.merge(x.sin())  # safe
OPTIONS = {}
""",
    "annotated-argument-is-written": """\
class Block(nn.Module):
    def shift(self, out: torch.Tensor, rows: list[int] = [0]) -> torch.Tensor:
        out[rows] = 0  # blame IPL103
        return out
    def forward(self, x):
        return self.shift(x.tanh())  # bug
        return self.shift(x.sin())  # safe
OPTIONS = {}
""",
    "parameter-scaled-by-the-constructor": """\
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.fc.weight *= 0.1  # bug blame IPL105
        self.fc.weight.data *= 0.1  # safe
    def forward(self, x):
        return self.fc(x)
OPTIONS = {}
""",
    "inplace-flag-keeps-its-default": """\
class Block(nn.Module):
    def __init__(self, fast=True):  # bug
    def __init__(self, fast=False):  # safe
        super().__init__()
        self.net = nn.Sequential(nn.Tanh(), nn.ReLU(inplace=fast))  # blame IPL101
    def forward(self, x):
        return self.net(x)
OPTIONS = {}
""",
    "evaluation-is-not-trained": """\
class Block(nn.Module):
    def forward(self, x):
        out = x.sigmoid()
        if self.training:  # bug
        if not self.training:  # safe
            out *= 2  # blame IPL102
        return out
OPTIONS = {}
""",
    "options-that-are-refused-together": """\
class Block(nn.Module):
    def __init__(self, squash=False, shift=False):
        super().__init__()
        if squash and shift:  # safe
            raise ValueError("choose one")  # safe
        self.squash, self.shift = squash, shift
    def forward(self, x):
        out = x.tanh() if self.squash else x * 2
        if self.shift:
            out += 1  # blame IPL102
        return out
OPTIONS = {"squash": True, "shift": True}  # bug
OPTIONS = {"squash": True}  # safe
""",
    "parent-hands-a-saved-tensor-to-a-child": """\
class Shift(nn.Module):
    def forward(self, x):
        x += 1  # blame IPL102
        return x
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Sigmoid(), Shift())  # bug
        self.net = nn.Sequential(nn.GELU(), Shift())  # safe
    def forward(self, x):
        return self.net(x)
OPTIONS = {}
""",
    "option-that-the-files-own-model-leaves-off": """\
class Block(nn.Module):
    def __init__(self, gated=False):
        super().__init__()
        self.gate = nn.Linear(4, 4) if gated else None
    def forward(self, x):
        if self.gate is None:
            return x
        gate = self.gate(x).sigmoid()
        gate *= 2  # bug blame IPL102
        return x * gate
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.block = Block()
    def forward(self, x):
        x = self.block(x) * 2
        x += 1
        return x
OPTIONS = {"gated": True}
""",
    "last-layer-of-an-unknown-number": """\
class Block(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(depth))
        self.depth = depth
    def forward(self, x):
        out = x
        for i, layer in enumerate(self.layers):
            out = layer(out).relu()  # bug
            out = layer(out).relu() if i < self.depth - 1 else layer(out)  # safe
        out += x  # blame IPL102
        return out
OPTIONS = {"depth": 3}
""",
    "pyramid-of-unknown-height": """\
class Block(nn.Module):
    def __init__(self, levels):
        super().__init__()
        self.convs = nn.ModuleList(nn.Linear(4, 4) for _ in range(levels))
    def forward(self, x):
        maps = [conv(x).relu() for conv in self.convs]  # bug
        maps = [conv(x) for conv in self.convs]  # safe
        for i in range(len(maps) - 1, 0, -1):
            maps[i - 1] += maps[i].sin()  # blame IPL102
        return maps[0]
OPTIONS = {"levels": 3}
""",
    "generator-expression-that-reads-its-own-name": """\
class Block(nn.Module):
    def forward(self, x):
        parts = (x, x)
        parts = (each.exp() for each in parts)
        parts = (each * 2 for each in parts)
        out, _ = parts
        out += 1
        return out
OPTIONS = {}
""",
    "cache-is-for-generating": """\
class Block(nn.Module):
    def forward(self, x, gate=None):  # bug
    def forward(self, x, cache=None):  # safe
        out = x.tanh()
        if gate is None:  # bug
        if cache is not None:  # safe
            out *= 2  # blame IPL102
        return out
OPTIONS = {}
""",
    "images-need-no-grad": """\
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
    def forward(self, features):  # bug
        features /= features.norm()  # bug blame IPL102
        return self.fc(features)  # bug
    def forward(self, images):  # safe
        images /= images.norm()  # safe
        return self.fc(images)  # safe
OPTIONS, DATA = {}, torch.randn(2, 4)  # safe
OPTIONS = {}  # bug
""",
}

AGENT = """\
class Buffer:
    def __init__(self):
        self.size, self.items = 0, []
    def add(self, item):
        self.size += 1
        self.items.append(item)
class Agent:
    def __init__(self):
        self.net, self.buffer, self.is_ready = nn.Linear(4, 4), Buffer(), False
    def observe(self, item):
        self.buffer.add(item)
        self.is_ready = True
    def learn(self, x):
        if {waits}:
            return
        out = self.net(x).tanh()
        out += 1  # bug blame IPL102
        out.sum().backward()
run = "a = Agent(); [a.observe(0) for _ in range(8)]; a.learn(activation)"
"""

FUNCTIONS = {
    "learning-waits-for-a-count": AGENT.format(waits="self.buffer.size < 8"),
    "learning-waits-for-a-list": AGENT.format(waits="len(self.buffer.items) < 8"),
    "learning-waits-for-a-switch": AGENT.format(waits="not self.is_ready"),
    "loss-by-name": """\
def soft_loss(scores):
    weights = scores.softmax(-1)
    weights += 1e-6  # bug blame IPL102
    weights = weights + 1e-6  # safe
    return weights.log().sum()
run = "soft_loss(activation).backward()"
""",
    "backward-shows-that-an-argument-needs-grad": """\
def attribute(x):
    y = x.exp()
    y += 1  # bug blame IPL102
    y = y + 1  # safe
    y.sum().backward()
run = "attribute(activation)"
""",
    "function-of-any-name": """\
def preview(x):
    y = x.sigmoid()
    y *= 255  # bug blame IPL102
    return y
run = "preview(activation).sum().backward()"
""",
    "result-is-left-in-the-callers-dict": """\
def score(x, batch):
    y = x.sigmoid()
    y *= 2  # bug blame IPL102
    batch["scores"] = y
    return batch
run = "score(activation, {})['scores'].sum().backward()"
""",
    "result-is-added-to-the-callers-list": """\
def add_level(x, levels):
    y = torch.relu(x)
    y *= 2  # bug blame IPL102
    levels.extend([y])
    return levels, len(levels)
run = "add_level(activation, [])[0][0].sum().backward()"
""",
    "forward-error-needs-no-backward": """\
x = torch.ones(4, 4, requires_grad=True)
x[0] = 0  # bug blame IPL105
run = ""
""",
    "forbidden-view-needs-no-backward": """\
first, second = nn.Linear(4, 4)(torch.ones(2, 4)).chunk(2)
first *= 2  # bug blame IPL106
run = ""
""",
    "write-deep-in-a-large-retained-graph": """\
layer = nn.Linear(4, 4)
h = first = layer(torch.ones(4)).tanh()
"""
    + "h = layer(h).tanh()\nh.sum().backward(retain_graph=True)\n" * 90
    + """\
first += 1  # bug blame IPL102
h.sum().backward(retain_graph=True)
run = ""
""",
    "class-inside-a-function": """\
def make(scale):
    class Gate(nn.Module):
        def forward(self, x):
            y = x.sigmoid()
            y *= scale  # bug blame IPL102
            return y
    return Gate()
run = "make(2)(activation).sum().backward()"
""",
    "preprocessing-before-the-loop-has-no-weights": """\
def align(blur, warp, image, optimizer):
    smooth = blur(image).exp()
    for _ in range(10):
        (smooth * warp()).sum().backward()
        optimizer.step()
run = "align(abs, lambda: w, torch.ones(2), torch.optim.SGD([w], lr=0.1))"
w = torch.ones(2, requires_grad=True)
""",
    "switches-that-change-together": """\
class Agent:
    def __init__(self):
        self.net, self.warms_up, self.learns = nn.Linear(4, 4), True, False
    def start(self):
        self.warms_up = False
        self.learns = True
    def learn(self, x):
        if not self.learns:
            return
        out = self.net(x).tanh()
        if self.warms_up:
            out.mean().backward()
        out.sum().backward()
run = "a = Agent(); a.start(); a.learn(activation)"
""",
    "namesake-method-is-no-caller": """\
def widen(layer):
  with torch.no_grad():  # safe
    layer.weight[:, 0] = 0  # blame IPL105
def grow(image):
    return image.widen(2)
run = "widen(nn.Linear(4, 4))"
""",
    "caller-switches-grad-off": """\
def widen(layer):
    layer.weight[:, 0] = 0  # blame IPL105
def widen_all(layers):
  with torch.no_grad():  # safe
    for layer in layers:
        widen(layer)
run = "widen_all([nn.Linear(4, 4)])"
""",
    "weight-is-a-field-that-the-caller-fills": """\
from collections import namedtuple
Target = namedtuple("Target", "weight")
def reset(target):
    target.weight[:, 0] = 0  # blame IPL105
def reset_layer(layer):
    reset(Target(layer.weight))  # bug
    reset(Target(layer.weight.data))  # safe
run = "reset_layer(nn.Linear(4, 4))"
""",
    "weight-of-an-unseen-layer": """\
def widen(layer):
  with torch.no_grad():  # safe
    layer.weight[:, 0] = 0  # blame IPL105
run = "widen(nn.Linear(4, 4))"
""",
}


@twins(MODULES)
def test_module(program):
    train = "Block(**OPTIONS)(globals().get('DATA', activation)).sum().backward()"
    assert_pytorch_agrees(program, HARNESS + train)
    assert_linter_agrees(program)


@twins(FUNCTIONS)
def test_function(program):
    assert_pytorch_agrees(program, HARNESS + "exec(run)")
    assert_linter_agrees(program)


# What mmengine's class amounts to, so that the package is not needed.
MMENGINE = """
import sys, types, torch
sys.modules["mmengine.model"] = types.SimpleNamespace(ModuleList=torch.nn.ModuleList)
"""
LAYER_LISTS = {
    "last-layer-has-no-activation": """\
from mmengine.model import ModuleList
class Block(nn.Module):
    def __init__(self, depth=3):
        super().__init__()
        self.depth = depth
        self.layers = ModuleList(nn.Linear(4, 4) for _ in range(depth))
    def forward(self, x):
        for i, layer in enumerate(self.layers):
            x = layer(x).relu()  # bug
            x = layer(x).relu() if i < self.depth - 1 else layer(x)  # safe
        x[:, :2] += 1  # blame IPL102
        return x
""",
}


@twins(LAYER_LISTS)
def test_openmmlab_containers(program):
    assert_pytorch_agrees(program, MMENGINE + HARNESS + "Block()(activation).sum().backward()")
    assert_linter_agrees(program)


def test_message_names_the_option_that_fails():
    (finding,) = lint_source(twin(MODULES["flag-is-tried-both-ways"], "bug").source)
    assert finding.message == (
        "`out += x` overwrites the output that `relu` saved for backward (line 9), "
        "when `residual=True`; use `out = out + x`"
    )
