"""The LSTM's state is never detached, so each backward reaches the chunks before it."""

import torch
from torch import nn


class Forecaster(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(1, 32)
        self.head = nn.Linear(32, 1)

    def forward(self, x, state):
        out, state = self.lstm(x, state)
        return self.head(out), state


def train(model, series):
    optimizer = torch.optim.Adam(model.parameters())
    state = None
    for chunk in series.split(20):
        prediction, state = model(chunk[:-1], state)
        loss = nn.functional.mse_loss(prediction, chunk[1:])
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        optimizer.step()


if __name__ == "__main__":
    train(Forecaster(), torch.linspace(0, 30, 200).sin().view(-1, 1, 1))
