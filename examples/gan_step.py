"""The discriminator is stepped, and then the generator's loss needs its old weights."""

import torch
from torch import nn

generator = nn.Sequential(nn.Linear(8, 32), nn.ReLU(), nn.Linear(32, 2))
discriminator = nn.Sequential(nn.Linear(2, 32), nn.ReLU(), nn.Linear(32, 1), nn.Sigmoid())
optimizer_g = torch.optim.Adam(generator.parameters(), lr=2e-4)
optimizer_d = torch.optim.Adam(discriminator.parameters(), lr=2e-4)

for step in range(100):
    real_score = discriminator(torch.randn(16, 2) + 3)
    fake_score = discriminator(generator(torch.randn(16, 8)))
    loss_d = -(real_score.log() + (1 - fake_score).log()).mean()
    loss_g = -fake_score.log().mean()

    optimizer_d.zero_grad()
    loss_d.backward(retain_graph=True)
    optimizer_d.step()

    optimizer_g.zero_grad()
    loss_g.backward()
    optimizer_g.step()
