from dataclasses import dataclass

import torch
from torch import nn

ACTIVATIONS = {"gelu": nn.GELU, "tanh": nn.Tanh}


@dataclass
class Config:
    width: int = 4
    activation: str = "tanh"


@dataclass
class Output:
    hidden: torch.Tensor
    pooled: torch.Tensor


class TextModel(nn.Module):
    def __init__(self, config):
        super().__init__()
        self.embed = nn.Embedding(5, config.width)
        self.pool = nn.Linear(config.width, config.width)
        self.activation = ACTIVATIONS[config.activation]()

    @classmethod
    def from_config(cls, **options):
        return cls(Config(**options))

    def forward(self, ids):
        hidden = self.embed(ids)
        return Output(hidden, self.activation(self.pool(hidden)))
