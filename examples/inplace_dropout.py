"""ReLU keeps its output for backward, and the dropout after it writes over that output."""

import torch
from torch import nn


class Classifier(nn.Module):
    def __init__(self, features, classes):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, 64),
            nn.ReLU(inplace=True),
            nn.Dropout(0.5, inplace=True),
            nn.Linear(64, classes),
        )

    def forward(self, x):
        return self.layers(x)


if __name__ == "__main__":
    model = Classifier(features=20, classes=3)
    logits = model(torch.randn(8, 20))
    nn.functional.cross_entropy(logits, torch.randint(3, (8,))).backward()
