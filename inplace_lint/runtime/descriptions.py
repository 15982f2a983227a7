"""Names for what a running program holds: its weights, its layers and its calls."""

import gc
from collections.abc import Iterator
from itertools import chain

from torch import nn

from inplace_lint.runtime import memory
from inplace_lint.runtime.ledger import Saved
from inplace_lint.runtime.sites import Site

_MOST_CALLS_SHOWN = 12


def state_name(saved: Saved) -> str | None:
    """Such as "parameter `fc.weight` of Net", if the tensor is one or a view of one."""
    root = saved.site.root_module() if saved.site else None
    names = list(_names_in(root, saved)) if root is not None else []
    if not names:
        modules = (item for item in gc.get_objects() if issubclass(type(item), nn.Module))
        names = [name for module in modules for name in _names_in(module, saved)]
    if names:
        return max(names, key=lambda name: name.count("."))
    return "parameter" if memory.is_weight(saved.tensor) else None


def _names_in(module: nn.Module, saved: Saved) -> Iterator[str]:
    if "_modules" not in vars(module):  # Not yet constructed.
        return
    for kind, (name, tensor) in chain(
        (("parameter", item) for item in module.named_parameters()),
        (("buffer", item) for item in module.named_buffers()),
    ):
        if nn.parameter.is_lazy(tensor) or memory.storage_key(tensor) != saved.storage:
            continue
        if saved.layout or memory.may_overlap(tensor, saved.tensor):
            yield f"{kind} `{name}` of {type(module).__name__}"


def inside(site: Site) -> str:
    """Such as ", in Net.features.2 (ReLU)"."""
    if name := site.module_name():
        return f", in {type(site.root_module()).__name__}.{name} ({site.module_class})"
    return f", in {site.module_class}" if site.module_class else ""


def call_stack(title: str, site: Site) -> str:
    """The user's own calls, and of each run of calls in packages only the innermost."""
    places = [call.place() for call in site.calls()]
    shown = [
        place
        for inner, place in zip([None, *places], places, strict=False)
        if not (place.package and inner and inner.package)
    ]
    lines = [f"  {place} in {place.function}" for place in shown[:_MOST_CALLS_SHOWN]]
    if len(shown) > _MOST_CALLS_SHOWN:
        lines.append(f"  and {len(shown) - _MOST_CALLS_SHOWN} more")
    return "\n".join([f"call stack of {title}, innermost first:", *lines])
