"""The second forward broadcasts the BatchNorm buffers that the first one saved.

This fails on torch before 2.12.
"""

import tempfile

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel


def train():
    encoder = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.ReLU(), nn.Linear(32, 8))
    model = DistributedDataParallel(encoder)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(10):
        batch = torch.randn(8, 16)
        clean = model(batch)
        noisy = model(batch + 0.1 * torch.randn_like(batch))
        loss = -nn.functional.cosine_similarity(clean, noisy).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        dist.init_process_group("gloo", f"file://{folder}/store", rank=0, world_size=1)
        train()
        dist.destroy_process_group()
