"""Programs that grow in one direction each. A maker gives `main.py`, or files by name."""

from collections.abc import Callable
from typing import NamedTuple

Files = dict[str, str]

_IMPORTS = "import torch\nfrom torch import nn\n\n"
_START = _IMPORTS + "fc = nn.Linear(4, 4)\nx = torch.randn(2, 4)\n"
_SAFE_WRITE = "h = h * 2\n        h += x"


class Shape(NamedTuple):
    size: int
    make: Callable[[int], str | Files]
    options: tuple[str, ...]

    def files(self, size: int) -> Files:
        made = self.make(size)
        return made if isinstance(made, dict) else {"main.py": made}


SHAPES: dict[str, Shape] = {}


def _shape(size: int, *options: str) -> Callable[[Callable[[int], str | Files]], None]:
    def add(make: Callable[[int], str | Files]) -> None:
        SHAPES[make.__name__.strip("_").replace("_", "-")] = Shape(size, make, options)

    return add


def _repeated(count: int, text: str) -> str:
    return "".join(text.format(i=i, next=i + 1) for i in range(count))


def _block(name: str, write: str = "h += x") -> str:
    return (
        f"class {name}(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
        "        self.fc = nn.Linear(4, 4)\n\n    def forward(self, x):\n"
        f"        h = torch.relu(self.fc(x))\n        {write}\n        return h\n\n\n"
    )


@_shape(5, "--fix")
def _fixes_in_one_file(count: int) -> str:
    return _IMPORTS + _repeated(count, _block("Block{i}"))


@_shape(30)
def _findings_in_many_classes(count: int) -> str:
    return _IMPORTS + _repeated(count, _block("Block{i}"))


@_shape(20)
def _findings_in_one_function(count: int) -> str:
    step = "    h{i} = torch.sigmoid(fc(x))\n    h{i} += 1\n    loss = loss + h{i}.sum()\n"
    return (
        f"{_START}def run(x):\n    loss = 0\n{_repeated(count, step)}    loss.backward()\nrun(x)\n"
    )


@_shape(100)
def _ring_of_files(count: int) -> Files:
    train = "def train(x):\n    {0}.Block()(x).sum().backward()\n    {0}.train(x)\n"
    text = f"{_IMPORTS}import {{0}}\n{_block('Block', _SAFE_WRITE)}{train}"
    return {f"m{i}.py": text.format(f"m{(i + 1) % count}") for i in range(count)}


@_shape(100)
def _files_without_pytorch(count: int) -> Files:
    text = (
        "import m{0}, m{1}\ndef f(x):\n    return m{0}.f(x)\nif __name__ == '__main__':\n    f(1)\n"
    )
    return {f"m{i}.py": text.format((i + 1) % count, (7 * i + 3) % count) for i in range(count)}


@_shape(30)
def _scripts_of_one_package(count: int) -> Files:
    """The package exports every model, and each script trains one."""
    files = {f"models/m{i}.py": _IMPORTS + _block(f"Block{i}", _SAFE_WRITE) for i in range(count)}
    files["models/__init__.py"] = _repeated(count, "from .m{i} import Block{i}\n")
    script = "import torch, models\nmodels.Block{0}()(torch.ones(4)).sum().backward()\n"
    return files | {f"train{i}.py": script.format(i) for i in range(count)}


@_shape(300)
def _recurrence_lines(count: int) -> str:
    steps = _repeated(count, "h = torch.tanh(fc(h)) + h\nh += x\n")
    return f"{_START}h = fc(x)\n{steps}h.sum().backward()\n"


@_shape(40)
def _recurrence_in_one_buffer(count: int) -> str:
    rows = _repeated(count, "b[{next}] = fc(b[{i}])\n")
    return f"{_START}b = torch.zeros({count + 1}, 4)\n{rows}b.sum().backward()\n"


@_shape(100)
def _backwards_through_one_graph(count: int) -> str:
    step = "h = torch.tanh(fc(h))\nh.sum().backward(retain_graph=True)\n"
    return f"{_START}h = fc(x)\n{_repeated(count, step)}h += 1\n"


@_shape(100)
def _optimizer_steps(count: int) -> str:
    step = "optimizer.zero_grad()\nfc(x).sum().backward()\noptimizer.step()\n"
    return f"{_START}optimizer = torch.optim.SGD(fc.parameters())\n{_repeated(count, step)}"


@_shape(200)
def _layers_in_one_model(count: int) -> str:
    layers = _repeated(count, "    nn.Linear(4, 4), nn.ReLU(True),\n")
    train = "net(x).sum().backward()\ntorch.optim.SGD(net.parameters()).step()\n"
    return f"{_START}net = nn.Sequential(\n{layers})\n{train}"


@_shape(100)
def _methods_in_a_class(count: int) -> str:
    body = "        h = self.fc(x)\n        h += x\n        h.sum().backward()\n"
    method = "    def step{i}(self, x):\n" + body
    return _IMPORTS + _block("Trainer", "h = h + x") + _repeated(count, method)


@_shape(100)
def _flags(count: int) -> str:
    options = _repeated(count, "parser.add_argument('--f{i}', action='store_true')\n")
    parser = "import argparse\nparser = argparse.ArgumentParser()\n"
    parser += f"{options}args = parser.parse_args()\n"
    branches = _repeated(count, "if args.f{i}:\n    h = fc(h)\n    h += x\n")
    return f"{_START}{parser}h = fc(x)\n{branches}h.sum().backward()\n"


@_shape(100)
def _chain_of_functions(count: int) -> str:
    links = _repeated(count, "def f{next}(h):\n    h = h * 2\n    h += 1\n    f{i}(h)\n")
    return f"{_START}def f0(h):\n    h.sum().backward()\n{links}"


@_shape(50)
def _chain_of_subclasses(count: int) -> str:
    body = "        h = x * 2\n        h += 1\n        return h\n"
    link = "class B{next}(B{i}):\n    def forward(self, x):\n" + body
    return _IMPORTS + _block("B0", _SAFE_WRITE) + _repeated(count, link)


@_shape(100_000)
def _items_in_a_literal(count: int) -> str:
    return _IMPORTS + _block("Block", f"table = [{'1.5,' * count}]\n        h += x")


@_shape(20_000)
def _assignments(count: int) -> str:
    bug = "h = torch.sigmoid(fc(x))\nh += 1\nh.sum().backward()\n"
    return _START + _repeated(count, "v{i} = {i}\n") + bug
