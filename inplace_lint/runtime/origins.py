"""Where the program made its leaves, in-place layers and backward hooks."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn.modules import module as registration
from torch.utils.weak import WeakIdKeyDictionary

from inplace_lint.runtime.compiler import is_compiling
from inplace_lint.runtime.sites import Site

_MOST_LEAVES = 100_000


class Origins:
    def __init__(self) -> None:
        self.layers = WeakIdKeyDictionary()
        """For a layer with `inplace` set, where it first joined a model, and under what name."""
        self.hooks = WeakIdKeyDictionary()
        """For a module, where it got a full backward hook."""
        # By address, since `swap_tensors` refuses a tensor that has a weak reference.
        self._leaves: dict[int, tuple[torch.Size, Site]] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        def module_added(owner: nn.Module, name: str, layer: nn.Module | None) -> None:
            if not is_compiling() and getattr(layer, "__dict__", {}).get("inplace") is True:
                self.layers.setdefault(layer, (Site(), name))  # type: ignore[no-untyped-call]

        def parameter_added(owner: nn.Module, name: str, parameter: Tensor) -> None:
            if not is_compiling():
                self.add_leaf(parameter)

        with ExitStack() as undo:
            undo.enter_context(registration.register_module_module_registration_hook(module_added))
            undo.enter_context(
                registration.register_module_parameter_registration_hook(parameter_added)
            )
            yield

    def add_leaf(self, tensor: Tensor) -> None:
        with torch._C.DisableTorchFunction():
            if type(tensor) in (Tensor, nn.Parameter) and not tensor.is_nested:
                if len(self._leaves) > _MOST_LEAVES:
                    self._leaves.clear()
                self._leaves[tensor._cdata] = tensor.shape, Site()

    def of_leaf(self, tensor: Tensor) -> Site | None:
        shape, site = self._leaves.get(tensor._cdata, (None, None))
        return site if site and shape == tensor.shape else None
