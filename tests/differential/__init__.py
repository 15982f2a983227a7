"""Random programs whose truth comes from running them: `python -m tests.differential --help`.

The generators know nothing of what an op saves, and so cannot share the linter's mistakes.
They only ever grow: never narrow one to make a test pass.
"""

from tests.differential.forward import forward_program
from tests.differential.training import training_program

__all__ = ["forward_program", "program", "training_program"]


def program(seed: int) -> str:
    """Return a forward pass for an even seed, and a training loop for an odd one."""
    return training_program(seed) if seed % 2 else forward_program(seed)
