"""Layers that loops build and walk, however many there are."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

HARNESS = """{program}
Net(*ARGUMENTS)(nn.Linear(4, 4)(torch.randn(2, 4))).sum().backward()
"""
PRELUDE = """
ARGUMENTS = ()
Act = nn.Tanh  # bug
Act = nn.GELU  # safe
"""
PAIRS = """
ARGUMENTS = (6,)
class Net(nn.Module):
    def __init__(self, {depth}):
        super().__init__()
        self.depth, self.layers = depth, nn.ModuleList({head})
        for _ in range(depth):
            self.layers.append(nn.Linear(4, 4))
            self.layers.append(Act())
        self.layers.extend({tail})
    def forward(self, x):
{body}
        return x
"""
BODIES = {
    "twice-the-counter": """\
        for i in range(self.depth):
            h = self.layers[2 * i + {0}](x)
            h += x
            x = self.layers[i * 2 + {0} + 1](h)
            x += 1  # blame IPL102""",
    "steps-of-two": """\
        for i in range({0}, 2 * self.depth, 2):
            h = self.layers[i](x)
            h += x
            x = self.layers[i + 1](h)
            x += 1  # blame IPL102""",
    "far-constants": """\
        h = self.layers[6 + {0}](x)
        h += x
        x = self.layers[9 + {0}](h)
        x += 1  # blame IPL102""",
}
ENDS = {"": ("", "[]"), "-head": ("[nn.Softplus()]", "[]"), "-tail": ("", "[nn.Softplus()]")}
INDEXED = {
    f"{name}{ends}-{depth}": PAIRS.format(
        depth=depth, head=head, tail=tail, body=body.format(int(bool(head)))
    )
    for name, body in BODIES.items()
    for ends, (head, tail) in ENDS.items()
    for depth in ("depth", "depth=6")
}

PROGRAMS = """
=== middle-pass
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc, self.act = nn.Linear(4, 4), Act()
    def forward(self, h):
        for i in range(24):
            h = self.act(self.fc(h))
            if i == 11:
                h += 1  # blame IPL102
        return h
=== middle-passes-in-a-list
class Net(nn.Module):
    def __init__(self, skips=(3, 7)):
        super().__init__()
        self.skips, self.act = skips, Act()
        self.layers = nn.ModuleList(nn.Linear(4, 4) for _ in range(12))
    def forward(self, x):
        h = x
        for i, layer in enumerate(self.layers):
            h = self.act(layer(h))
            if i in self.skips:
                h += x  # blame IPL102
        return h
=== middle-pass-of-a-constructor
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential()
        for i in range(20):
            self.layers.extend([nn.Linear(4, 4), Act()])
            if i == 9:
                self.layers.append(nn.Dropout(inplace=True))  # blame IPL101
    def forward(self, x):
        return self.layers(x)
=== pass-that-the-range-lacks
class Net(nn.Module):
    def forward(self, h):
        for i in range(0, 24, 2):
            h = h.tanh()
            if i == 11:
                h += 1
        return h
=== nested-in-itself
class Level(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.inner = Level(depth - 1) if depth else Act()
    def forward(self, x):
        return self.inner(x)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.levels = Level(7)
    def forward(self, x):
        h = self.levels(x)
        h += x  # blame IPL102
        return h
=== wrapped-level-by-level
class Level(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), inner)
    def forward(self, x):
        return self.body(x)
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.levels = Level(Level(Level(Level(Level(Level(Level(Level(Act()))))))))
    def forward(self, x):
        h = self.levels(x)
        h += x  # blame IPL102
        return h
=== class-from-a-table
ACTIVATIONS = {"smooth": Act, "none": nn.Identity}
class Net(nn.Module):
    def __init__(self, kind="smooth"):
        super().__init__()
        self.fc, self.act = nn.Linear(4, 4), ACTIVATIONS[kind]()
    def forward(self, x):
        h = self.act(self.fc(x))
        h += x  # blame IPL102
        return h
=== class-from-a-table-by-any-key
ARGUMENTS = ("smooth",)
class Net(nn.Module):
    KINDS = dict(plain=nn.SiLU, smooth=Act)
    def __init__(self, kind):
        super().__init__()
        self.fc, self.act = nn.Linear(4, 4), self.KINDS.get(kind.lower(), nn.Mish)()
    def forward(self, x):
        h = self.act(self.fc(x))
        h += x  # blame IPL102
        return h
=== class-from-a-default
class Net(nn.Module):
    def __init__(self, act_layer=Act, layer=nn.Linear):
        super().__init__()
        self.fc, self.act = layer(4, 4), act_layer()
    def forward(self, x):
        h = self.act(self.fc(x))
        h += x  # blame IPL102
        return h
=== class-where-none-is-given
class Net(nn.Module):
    def __init__(self, act_layer=None):
        super().__init__()
        self.fc, self.act = nn.Linear(4, 4), (act_layer or Act)()
    def forward(self, x):
        h = self.act(self.fc(x))
        h += x  # blame IPL102
        return h
"""

MISSES = {
    name: "a far index may mean a layer that was added after the loop"
    for name in INDEXED
    if name.startswith("far-constants-tail")
}


@twins(INDEXED, PRELUDE, MISSES)
def test_index_arithmetic(program):
    assert_pytorch_agrees(program, HARNESS)
    assert_linter_agrees(program)


@twins(PROGRAMS, PRELUDE)
def test_known_layers(program):
    assert_pytorch_agrees(program, HARNESS)
    assert_linter_agrees(program)
