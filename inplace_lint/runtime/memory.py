"""Questions about a tensor's memory, asked without changing it."""

import ctypes
import zlib
from typing import NamedTuple

import torch
from torch import Tensor, nn

Fingerprint = tuple[torch.Size, int]

PLAIN_TYPES = (Tensor, nn.Parameter)


class Layout(NamedTuple):
    """Where a tensor lies in its storage."""

    offset: int
    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype


def layout_of(tensor: Tensor) -> Layout:
    return Layout(int(tensor.storage_offset()), tensor.shape, tensor.stride(), tensor.dtype)


def view(alias: Tensor, layout: Layout) -> Tensor:
    """The tensor that has this layout in the storage of `alias`."""
    with torch._C._DisableTorchDispatch():
        empty = torch.empty(0, dtype=layout.dtype, device=alias.device)
        return empty.set_(alias.untyped_storage(), layout.offset, layout.shape, layout.strides)


def version_counter(tensor: Tensor) -> Tensor:
    """An empty tensor whose version follows that of `tensor`, and which lets its memory go."""
    with torch._C._DisableTorchDispatch():
        counter = tensor.detach()
        counter.data = counter.new_empty(0)
    return counter


def is_weight(tensor: Tensor) -> bool:
    return isinstance(tensor, nn.Parameter) or isinstance(tensor._base, nn.Parameter)


def storage_key(tensor: Tensor) -> int:
    """The same for every alias of a tensor, `.data` included."""
    try:
        return int(tensor.untyped_storage()._cdata)
    except RuntimeError:  # Sparse, oneDNN and functorch tensors have no storage.
        return int(tensor._cdata)


def has_plain_memory(tensor: Tensor) -> bool:
    return (
        type(tensor) in PLAIN_TYPES
        and tensor.layout is torch.strided
        and torch._C._has_storage(tensor)
        and not (tensor.is_meta or tensor.is_nested or tensor.is_quantized)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
        and not tensor._is_zerotensor()
    )


def is_borrowed(tensor: Tensor) -> bool:
    """Whether NumPy or the like may share the memory: PyTorch then refuses to resize it."""
    try:
        return not tensor.untyped_storage().resizable() and tensor.is_cpu
    except (RuntimeError, AttributeError):  # Early releases cannot be asked.
        return False


def _extent(tensor: Tensor) -> range:
    """The bytes of its storage between a tensor's first and last element."""
    reach = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    first = int(tensor.storage_offset())
    last = first + reach if tensor.numel() else first - 1
    return range(first * tensor.element_size(), (last + 1) * tensor.element_size())


def may_overlap(one: Tensor, other: Tensor) -> bool:
    """For two tensors in one storage."""
    if not (has_plain_memory(one) and has_plain_memory(other)):
        return True
    a, b = _extent(one), _extent(other)
    return a.start < b.stop and b.start < a.stop


def share_version(one: Tensor, other: Tensor) -> bool:
    """Whether autograd counts a write to `one` against `other`. PyTorch offers no way to ask."""
    if one.is_inference():
        return False
    before = other._version
    with torch.autograd.grad_mode._unsafe_preserve_version_counter(one):
        torch.autograd.graph.increment_version(one)
        return bool(other._version != before)


def fingerprint(tensor: Tensor) -> Fingerprint | None:
    """A checksum of the values, or None if they cannot be read."""
    # A storage can be freed while tensors still point into it.
    if not has_plain_memory(tensor) or _extent(tensor).stop > tensor.untyped_storage().nbytes():
        return None
    with torch._C._DisableTorchDispatch(), torch._C._DisableFuncTorch():
        values = tensor.detach().cpu().contiguous()
    # `.numpy()` would forbid resizing the storage from then on.
    data = (ctypes.c_char * values.nbytes).from_address(values.data_ptr())
    return tensor.shape, zlib.crc32(data) if values.nbytes else 0
