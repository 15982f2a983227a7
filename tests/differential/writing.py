"""What both generators need to make choices and lay out source."""

import random
import textwrap
from collections import Counter

IMPORTS = "import torch\nimport torch.nn.functional as F\nfrom torch import nn"


class Dice(random.Random):
    """Seeded choices and fresh names."""

    def __init__(self, seed: str):
        super().__init__(seed)
        self._names_used = Counter()

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def weighted(self, weights: dict):
        return self.choices(list(weights), list(weights.values()))[0]

    def name(self, stem: str) -> str:
        self._names_used[stem] += 1
        return f"{stem}{self._names_used[stem]}"


def block(header: str, *body: str) -> str:
    """Return a compound statement. Each part of the body may have several lines."""
    return f"{header}:\n" + textwrap.indent("\n".join(body), "    ")


def module_class(name: str, parameters: str, setup: list[str], forward: str) -> str:
    signature = ", ".join(filter(None, ["self", parameters]))
    constructor = block(f"def __init__({signature})", "super().__init__()", *setup)
    return block(f"class {name}(nn.Module)", constructor, "", forward)


def source_file(*sections: str) -> str:
    return "\n\n\n".join(sections) + "\n"
