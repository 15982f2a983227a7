"""Random programs on which the obvious fix is often wrong: aliases, mixed dtypes and `.grad`.

Each ends by listing in `observed` what its author could look at after the backward.
"""

from dataclasses import dataclass

from tests.differential.writing import IMPORTS, Dice, block, module_class, source_file

_HELPERS = {
    "reader(": "def reader(t):\n    return lambda: t * 1",
    "same(": "def same(t):\n    return t",
    "remember(": "memory = []\n\n\ndef remember(t):\n    memory.append(t)",
    "Box(": "class Box:\n    def __init__(self, item):\n        self.item = item",
    "Pair(": "Pair = collections.namedtuple('Pair', 'left right')",
    "repeat(": "def repeat(t):\n    while True:\n        yield t",
}
# How something else comes to hold `h`, and how it is read after the write.
_ALIASES = [
    ("a = h", "a"),
    ("a = same(h)", "a"),
    ("a, _ = h, 0", "a"),
    ("(a := h)", "a"),
    ("a = h if h.dim() else w", "a"),
    ("a = h[0]", "a"),
    ("a = h.view(-1)", "a"),
    ("a = h.reshape(-1)", "a"),
    ("a = h.T", "a"),
    ("a = h.detach()", "a"),
    ("a = h.data", "a"),
    ("a = h.contiguous()", "a"),
    ("a = h.to(h.device)", "a"),
    ("a = h.type_as(h)", "a"),
    ("a = +h", "a"),
    ("a = torch.as_tensor(h)", "a"),
    ("a = torch.atleast_2d(h)", "a"),
    ("a = torch.broadcast_tensors(h, h)[0]", "a"),
    ("a = torch.einsum('ij->ji', h)", "a"),
    ("a = F.dropout(h, 0.5, training=False)", "a"),
    ("a = nn.Identity()(h)", "a"),
    ("a = nn.Sequential()(h)", "a"),
    ("a = nn.Flatten()(h)", "a"),
    ("a = h.detach().float().numpy()", "torch.tensor(a)"),
    ("a = [h]", "a[0]"),
    ("a = [h] * 2", "a[1]"),
    ("a = {'h': h}", "a['h']"),
    ("a = dict(h=h)", "a['h']"),
    ("a = []\na.append(h)", "a[0]"),
    ("a = []\na += [h]", "a[0]"),
    ("a = {}\na['h'] = h", "a['h']"),
    ("a = {}\na.setdefault('h', h)", "a['h']"),
    ("a = set()\na.add(h)", "a.pop()"),
    ("a = collections.deque(maxlen=2)\na.append(h)", "a[0]"),
    ("a = queue.Queue()\na.put(h)", "a.get()"),
    ("a = [each for each in (h, w)]", "a[0]"),
    ("a = iter([h])", "next(a)"),
    ("a = repeat(h)", "next(a)"),
    ("a = copy.copy(h.detach())", "a"),
    ("a = Pair(h, w)", "a.left"),
    ("a = Box(h)", "a.item"),
    ("a = Box(None)\na.item = h", "a.item"),
    ("a = Box(None)\nsetattr(a, 'item', h)", "a.item"),
    ("a = types.SimpleNamespace(item=h)", "a.item"),
    ("a = torch.distributions.Normal(h, 1.0)", "a.mean"),
    ("remember(h)", "memory[-1]"),
    ("a = reader(h)", "a()"),
    ("a = lambda: h * 1", "a()"),
    ("a = lambda t=h: t * 1", "a()"),
    ("def a(t=h):\n    return t * 1", "a()"),
    ("a = h.clone", "a()"),
    ("a = functools.partial(torch.mul, h)", "a(1)"),
    ("h.retain_grad()", "h"),
    ("h.register_hook(lambda grad: grad * 2)", "h"),
]
_SAVED = [
    "h = torch.sigmoid(w)",
    "h = w.exp()",
    "h = F.softmax(w, dim=-1)",
    "h = torch.relu(layer(w))",
    "h = nn.Tanh()(layer(w))",
    "h = layer(w)\nseen.append(h.sin())",
    "h = w * 2\nseen.append(h * h)",
    "h = w + 1\nseen.append(layer(h))",
]
_WRITES = [
    "h += {}",
    "h -= {}",
    "h *= {}",
    "h /= {} + 2",
    "h.add_({})",
    "h.mul_(2).sub_({})",
    "h = h.mul_({})",
    "h.clamp_(max={})",
    "h[0] = 0",
    "h[:, 1:] *= 2",
    "F.hardtanh(h, 0.2, 0.6, inplace=True)",
    "h = nn.Hardtanh(0.2, 0.6, inplace=True)(h)",
]
_OTHERS = [
    "0.5",
    "torch.rand(4)",
    "torch.rand(4, dtype=torch.float64)",
    "torch.rand(4).double()",
    "torch.rand(4).half()",
    "torch.rand(4).to(torch.bfloat16)",
    "torch.rand_like(x)",
    "torch.tensor(0.5, dtype=torch.float64)",
    "torch.tensor(numpy.linspace(0, 1, 4))",
    "torch.from_numpy(numpy.ones(4))",
    "torch.arange(4)",
    "torch.ones(4, dtype=torch.complex64).real",
]
_STANDARD = "import collections, copy, functools, queue, types\nimport numpy"
_ENDING = """\
seen = {call}
sum(each.float().pow(2).sum() for each in seen).backward()
observed = [x, *seen, *(each.grad for each in (x, *seen, *model.parameters()))]"""


@dataclass(frozen=True)
class Program:
    source: str
    meant: str  # the same, unless autograd refuses it even with copies of what it saves


def hostile_program(seed: int) -> Program:
    dice = Dice(f"hostile {seed}")
    bodies = _written_leaf(dice) if dice.chance(0.2) else [_overwritten(dice)] * 2
    state = dice.getstate()

    def with_caller(body: str) -> str:
        dice.setstate(state)
        return _program(dice, body)

    return Program(*map(with_caller, bodies))


def _overwritten(dice: Dice) -> str:
    saved = dice.choice(_SAVED)
    write = dice.choice(_WRITES).format(dice.pick("other", "other", "other * 2", "w", "0.5"))
    alias, reading = dice.choice(_ALIASES) if dice.chance(0.6) else ("pass", "w")
    if dice.chance(0.7):
        lines = [saved, alias, write]
    else:  # only a middle pass takes the alias
        taking = block(f"if i == {dice.randint(2, 4)}", alias)
        lines = [block("for i in range(7)", saved, taking, write, "seen.append(h * 1)")]
    return "\n".join([*lines, f"seen += [h, {reading}]"])


def _written_leaf(dice: Dice) -> list[str]:
    """A start that the caller optimises, or a total. Either has a function with any name."""
    write = dice.choice(["h += {}", "h.add_({})", "h.copy_({})", "h[:] = {}"])
    alias, reading = dice.pick(("pass", "w"), ("pass", "w"), ("a = [h]", "a[0] * 1"))
    made, ending = "h = torch.zeros_like(w{})", f"seen += [h, {reading}]"
    leaf = made.format(", requires_grad=True")
    if dice.chance(0.5):
        write = write.format(dice.pick("other", "0.5 * torch.rand_like(w)", "w.detach()"))
        meant = [leaf, alias, block("with torch.no_grad()", write), ending]
    else:
        write = write.format(dice.pick("layer(w)", "w * other", "w.sum()"))
        meant = [made.format(""), alias, write, "h.retain_grad()", ending]
        if dice.chance(0.5):  # the caller cannot reach the total itself
            ending = ending.replace("[h,", "[h * 1,")
            meant[-2:] = [ending]
    return ["\n".join([leaf, alias, write, ending]), "\n".join(meant)]


def _program(dice: Dice, body: str) -> str:
    dtype = dice.weighted({"float32": 4, "bfloat16": 2, "float64": 1})
    name = dice.pick("run", "reset_state", "load_batch", "init_weights", "update")
    lines = "seen = []", body, "return seen"
    if dice.chance(0.5):
        code = block(f"def {name}(layer, w, other)", *lines)
        model, call = "nn.Linear(4, 4)", f"{name}(model, x, other)"
    else:
        forward = block("def forward(self, w, other)", *lines).replace("layer(", "self.layer(")
        code = module_class("Net", "", ["self.layer = nn.Linear(4, 4)"], forward)
        model, call = "Net()", "model(x, other)"
    ending = _ENDING.format(call=call)
    if dtype == "float32" and dice.chance(0.2):
        first, _, rest = ending.partition("\n")
        ending = block("with torch.autocast('cpu')", first) + "\n" + rest
    setup = [
        f"model = {model}" + (f".to(torch.{dtype})" if dtype != "float32" else ""),
        f"x = torch.rand(3, 4, dtype=torch.{dtype}, requires_grad=True)",
        f"other = {dice.choice(_OTHERS)}",
    ]
    helpers = [text for use, text in _HELPERS.items() if use in body]
    return source_file(f"{_STANDARD}\n{IMPORTS}", *helpers, code, "\n".join([*setup, ending]))
