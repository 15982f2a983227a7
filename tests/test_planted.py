"""The benchmark's plants must be real bugs, or its figure means nothing."""

import random

import pytest

from benchmarks.planting.plants import KINDS, TRAINER_NAME, plant_in_each_forward, possible_plants
from tests.pytorch import FREED, OLD_TORCH_MARKS, OVERWRITTEN, run_source

LIBRARY = '''\
"""A small library."""

from __future__ import annotations

from torch import nn


class Block(nn.Module):
    def __init__(self, width, norm_layer=nn.BatchNorm2d):
        super().__init__()
        self.conv = nn.Conv2d(width, width, 1)
        self.norm = norm_layer(width)
        self.relu = nn.ReLU()
        self.side = nn.Conv2d(width, width, 1)

    def forward(self, x):
        before_any_weight = self.relu(x)
        out = self.conv(before_any_weight)
        unused = self.side(out)
        out = self.relu(self.norm(out))
        frozen = unused.sigmoid()
        return out + frozen.detach()
'''
PLANTS = list(possible_plants(LIBRARY))

BACKWARD = "import torch\nBlock(4)(torch.randn(2, 4, 3, 3)).sum().backward()\n"
TRAIN = f"{TRAINER_NAME}(torch.randn(3, 2, 4, 3, 3), 4)\n"
START_GROUP = """\
import os
torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=0, world_size=1)
"""
DRIVERS = {"IPL201": TRAIN, "IPL301": TRAIN, "IPL401": START_GROUP + TRAIN}


def test_the_library_works_as_it_is():
    assert run_source(LIBRARY + BACKWARD).error is None


def test_every_kind_has_a_site():
    assert {plant.code for plant in PLANTS} == set(KINDS)


@pytest.mark.parametrize(
    "plant",
    [
        pytest.param(plant, id=plant.code, marks=OLD_TORCH_MARKS if plant.code == "IPL401" else ())
        for plant in PLANTS
    ],
)
def test_plant_fails_under_pytorch(plant):
    program = plant.apply(LIBRARY) + DRIVERS.get(plant.code, BACKWARD)
    outcome = run_source(program, old_torch=plant.code == "IPL401")
    assert outcome.failed_with(FREED if plant.code == "IPL301" else OVERWRITTEN), program


GATE = """\
from torch import nn


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv, self.größe = nn.Conv2d(width, width, 1), width
        self.gate = nn.Sigmoid()

    def forward(self, x):
        x = self.größe * self.gate(
            self.conv(x)
        ) + 1
        return x.tanh() if self.training else x
"""


@pytest.mark.parametrize("seed", range(8))
def test_plant_after_any_activation_fails_under_pytorch(seed):
    (plant,) = plant_in_each_forward(GATE, random.Random(seed))
    assert run_source(plant.apply(GATE) + BACKWARD).failed_with(OVERWRITTEN), plant.apply(GATE)
