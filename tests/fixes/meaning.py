"""Asks PyTorch whether a fixed forward pass still means what the original did."""

import json
from dataclasses import dataclass

from tests.pytorch import run_source

# Both programs bind `model`, `x`, `output` and `loss`, and end with `loss.backward()`.
_COMPARISON = """\
import contextlib, json, torch

def run(source, context):
    torch.manual_seed(0)
    names = {}
    with context:
        exec(source, names)
    return names

def gradients(names):
    return [each.grad for each in (names["x"], *names["model"].parameters())]

def agree(one, other):
    if one is None or other is None:
        return one is other
    return torch.allclose(one, other, rtol=1e-4, atol=1e-6, equal_nan=True)

def values(source):
    names = run(source.removesuffix("loss.backward()\\n"), torch.no_grad())
    return names["output"], names["x"]

verdict = {"same_values": all(map(agree, values(ORIGINAL), values(FIXED)))}
references = {
    "same_gradients": torch.autograd.graph.allow_mutation_on_saved_tensors(),
    "same_as_with_copies": torch.autograd.graph.saved_tensors_hooks(
        lambda saved: saved.detach().clone(), lambda copy: copy
    ),
}
for name, context in references.items():
    with contextlib.suppress(RuntimeError, AssertionError, KeyError, TypeError):
        expected = gradients(run(ORIGINAL, context))
        verdict[name] = all(map(agree, expected, gradients(run(FIXED, contextlib.nullcontext()))))
print(json.dumps(verdict))
"""


@dataclass(frozen=True)
class Comparison:
    same_values: bool
    same_gradients: bool | None = None
    """As under `allow_mutation_on_saved_tensors`; None if that or the fixed program fails."""
    same_as_with_copies: bool | None = None
    """As when each tensor is copied on being saved, a second reference that shares no code."""

    @property
    def keeps_meaning(self) -> bool:
        """The first reference is sometimes wrong after a write through a view; copies decide."""
        copies = self.same_as_with_copies
        return self.same_values and (self.same_gradients if copies is None else copies) is not False


def compare(original: str, fixed: str) -> Comparison | None:
    """None if the programs fail for a reason that has nothing to do with autograd."""
    outcome = run_source(f"ORIGINAL = {original!r}\nFIXED = {fixed!r}\n{_COMPARISON}")
    return None if outcome.error else Comparison(**json.loads(outcome.stdout.splitlines()[-1]))
