"""Asks PyTorch whether a safe fix has kept a program's values, dtypes and gradients."""

from tests.differential import forward_program
from tests.fixes.fixing import fix_source
from tests.fixes.hostile import Program, hostile_program
from tests.pytorch import AUTOGRAD_ERRORS, run_source

KEPT, NOT_EDITED, NO_REFERENCE = "kept", "not edited", "no reference"

_FORWARD_OBSERVED = "observed = [x, output, *(each.grad for each in (x, *model.parameters()))]\n"
# The reference copies each tensor as it is saved. That is what
# `allow_mutation_on_saved_tensors()` stands for, but it can be wrong after a write through a view.
_COMPARISON = """\
import contextlib, torch

def observe(source, with_copies):
    torch.manual_seed(0)
    names = {}
    copies = torch.autograd.graph.saved_tensors_hooks(lambda t: t.detach().clone(), lambda t: t)
    with copies if with_copies else contextlib.nullcontext():
        exec(source, names)
    return names["observed"]

try:
    expected = observe(MEANT, True)
except Exception:
    raise SystemExit
try:
    found = observe(FIXED, False)
except RuntimeError as error:  # another bug may be left
    if not any(text in str(error) for text in AUTOGRAD_ERRORS):
        raise
    found = observe(FIXED, True)
for one, other in zip(found, expected, strict=True):
    # Sums of gradients are rounded in another order.
    error = 1e-4 if other is None or other.element_size() > 2 else 0.05
    torch.testing.assert_close(one, other, rtol=error, atol=error / 10, equal_nan=True)
print("compared")
"""


def program_for(seed: int) -> Program:
    """One in four is a plain forward pass, which has more kinds of ops and writes."""
    if seed % 4:
        return hostile_program(seed)
    source = forward_program(seed) + _FORWARD_OBSERVED
    return Program(source, source)


def verdict_on(program: Program) -> str:
    """One of the three constants, or else what the fix changed."""
    fixed = fix_source(program.source)
    if fixed == program.source:
        return NOT_EDITED
    given = f"MEANT, FIXED, AUTOGRAD_ERRORS = {(program.meant, fixed, AUTOGRAD_ERRORS)!r}\n"
    outcome = run_source(given + _COMPARISON)
    return outcome.error or (KEPT if "compared" in outcome.stdout else NO_REFERENCE)
