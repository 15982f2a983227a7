"""The bugs, each as lines inserted into a file."""

import ast
import random
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from .activations import Activation, activations_by_forward
from .sites import (
    SAVES_INPUT_AND_WEIGHT,
    Model,
    SavedTensor,
    find_models,
    layers_from_input_to_output,
    required_parameters,
    saved_tensors,
)

KINDS = {
    "IPL101": "in-place activation",
    "IPL102": "augmented assignment",
    "IPL103": "index write",
    "IPL104": "underscore method",
    "IPL201": "step between backwards",
    "IPL301": "carried state",
    "IPL401": "DDP with BatchNorm",
}
MARK = "  # planted"
TRAINER_NAME = "train_model"

_EXTRA_LAYER = "self.extra_dropout = torch.nn.Dropout(0.1, inplace=True)"
_WRITES = {
    "IPL101": (
        "{0} = torch.nn.functional.leaky_relu({0}, 0.1, inplace=True)",
        "{0} = self.extra_dropout({0})",
    ),
    "IPL102": ("{0} += 1e-6", "{0} *= 0.5"),
    "IPL103": ("{0}[..., 0] = 0", "{0}[{0} > 6] = 6"),
    "IPL104": ("{0}.clamp_(max=6)", "{0} = {0}.mul_(0.5)"),
}
_TRAINING_LOOPS = {
    "IPL201": """\
for batch in batches:
    output = model(batch)
    optimizer.zero_grad()
    output.mean().backward(retain_graph=True)
    optimizer.step()
    output.abs().mean().backward()
    optimizer.step()""",
    "IPL301": """\
state = torch.zeros(1)
for batch in batches:
    output = model(batch + state)
    state = output.mean()
    optimizer.zero_grad()
    output.sum().backward()
    optimizer.step()""",
    "IPL401": """\
model = torch.nn.parallel.DistributedDataParallel(model)
for batch in batches:
    loss = (model(batch) - model(batch.flip(0))).abs().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()""",
}


@dataclass(frozen=True)
class Plant:
    code: str
    """The rule that should report it."""
    model: str
    line: int
    insertions: tuple[tuple[int, str], ...]
    """Text to add, each after a line of the original."""
    replacement: tuple[ast.expr, str] | None = None
    """An expression, and what stands in its place."""

    def apply(self, source: str) -> str:
        lines = source.split("\n")
        if self.replacement:
            node, text = self.replacement
            first, last = node.lineno - 1, _end(node) - 1
            before = lines[first].encode()[: node.col_offset].decode()
            after = lines[last].encode()[node.end_col_offset :].decode()
            padded = f"{before}({text}" + "\n" * (last - first) + f"){after}"
            lines[first : last + 1] = padded.split("\n")
            lines[first] += MARK
        for after, text in sorted(self.insertions, reverse=True):
            lines[after:after] = [line + MARK for line in text.split("\n")]
        return "\n".join(lines) + "\n"


def possible_plants(source: str) -> Iterator[Plant]:
    """Yield every bug that could be planted in a file."""
    tree = ast.parse(source)
    for model in find_models(tree):
        import_torch = (_line_before_imports(tree), "import torch")
        for saved in saved_tensors(model):
            for code, writes in _WRITES.items():
                for write in writes:
                    insertions = (import_torch, *_overwrite(model, saved, write))
                    yield Plant(code, model.name, saved.statement.lineno, insertions)
        for code in _training_bugs(model):
            insertions = (import_torch, (_end(tree.body[-1]), _trainer(model, code)))
            yield Plant(code, model.name, model.forward.lineno, insertions)


def plant_in_each_forward(source: str, dice: random.Random) -> Iterator[Plant]:
    """Yield one write after an activation for each `forward` that has one."""
    tree = ast.parse(source)
    import_torch = (_line_before_imports(tree), "import torch")
    for model, activations in activations_by_forward(tree):
        code, insertions, text = _after_activation(site := dice.choice(activations), dice)
        yield Plant(code, model, site.call.lineno, (import_torch, *insertions), (site.call, text))


def _after_activation(
    site: Activation, dice: random.Random
) -> tuple[str, list[tuple[int, str]], str]:
    """Return the rule's code, the lines to insert, and what replaces the call."""
    call = ast.unparse(site.call)
    if site.statement is None:
        return "IPL104", [], f"{call}.mul_(0.5)"
    code = dice.choice(list(_WRITES))
    write = dice.choice([each for each in _WRITES[code] if "self." not in each])
    lines = [f"activated = {call}", write.format("activated")]
    text = "\n".join(_indented_like(site.statement, each) for each in lines)
    return code, [(site.statement.lineno - 1, text)], "activated"


def _overwrite(model: Model, saved: SavedTensor, write: str) -> Iterator[tuple[int, str]]:
    statement, name = saved.statement, saved.name
    if saved.is_input:
        # `x = self.conv(x)` leaves no name for the tensor that was saved.
        name = "layer_input"
        yield statement.lineno - 1, _indented_like(statement, f"{name} = {saved.name}")
    yield _end(statement), _indented_like(statement, write.format(name))
    if "extra_dropout" in write:
        last = model.constructor.body[-1]
        yield _end(last), _indented_like(last, _EXTRA_LAYER)


def _training_bugs(model: Model) -> Iterator[str]:
    layers = layers_from_input_to_output(model)
    if any(SAVES_INPUT_AND_WEIGHT.fullmatch(layer) for layer in layers):
        yield from ("IPL201", "IPL301")
    if any(layer.startswith("BatchNorm") for layer in layers):
        yield "IPL401"


def _trainer(model: Model, code: str) -> str:
    required = required_parameters(model.constructor)
    body = [
        f"model = {model.name}({', '.join(f'{name}={name}' for name in required)})",
        "optimizer = torch.optim.SGD(model.parameters(), lr=0.01)",
        _TRAINING_LOOPS[code],
    ]
    header = f"def {TRAINER_NAME}({', '.join(['batches', *required])}):\n"
    return header + textwrap.indent("\n".join(body), "    ")


def _line_before_imports(tree: ast.Module) -> int:
    for statement in tree.body:
        match statement:
            case ast.Expr(value=ast.Constant()) | ast.ImportFrom(module="__future__"):
                continue
        return statement.lineno - 1
    return 0


def _indented_like(statement: ast.stmt, text: str) -> str:
    return " " * statement.col_offset + text


def _end(node: ast.stmt | ast.expr) -> int:
    return node.end_lineno or node.lineno
