"""Small tensors for explicit samples."""

import torch
from torch import Tensor


def floats(*shape: int) -> Tensor:
    """Values inside (0, 1), which nearly every operation accepts."""
    return torch.rand(shape) * 0.8 + 0.1


def indices(*shape: int) -> Tensor:
    return torch.randint(2, shape)


def mask(*shape: int) -> Tensor:
    return torch.arange(torch.Size(shape).numel()).reshape(shape) % 3 == 1


def image(dimensions: int) -> Tensor:
    """A batch of four channels, with this many spatial dimensions."""
    return floats(2, 4, *[4] * dimensions)
