"""A small package that uses the mechanisms of the large ones. It exports lazily."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .heads import Head
    from .models.attention import Attention
    from .models.convolutional import Backbone, ConvBlock, Residual
    from .models.text import Config, TextModel
    from .registry import create_model

__all__ = [
    "Attention",
    "Backbone",
    "Config",
    "ConvBlock",
    "Head",
    "Residual",
    "TextModel",
    "create_model",
]

_HOMES = ("registry", "heads", "models.attention", "models.convolutional", "models.text")


def __getattr__(name):
    for module in [importlib.import_module(f".{each}", __name__) for each in _HOMES]:
        if hasattr(module, name):
            return getattr(module, name)
    raise AttributeError(name)
