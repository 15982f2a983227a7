"""The names under which torch offers one operation."""

from functools import cache

from torch.testing._internal.common_methods_invocations import op_db

from tools.op_table.sample import look_up


@cache
def _aliases() -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    for info in op_db:
        for alias in info.aliases:
            # These have parameters of their own, so they get their own samples.
            if "nn.functional" not in info.name + alias.name:
                aliases.setdefault(info.name, []).append(alias.name)
    return aliases


def spellings(name: str) -> list[str]:
    """Function, method and in-place forms of an operation and of its aliases."""
    candidates = (
        f"{owner}.{alias}{suffix}"
        for alias in dict.fromkeys((name, *_aliases().get(name, ())))
        for owner in (("Tensor",) if name.startswith("__") else ("torch", "Tensor"))
        for suffix in ("", "_")
    )
    return [candidate for candidate in candidates if callable(look_up(candidate))]
