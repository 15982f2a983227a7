"""Measures what tracing costs a training step, beside `detect_anomaly`, and whether memory grows.

    python benchmarks/runtime_cost.py

Times are CPU time on one thread. The ways of running take turns within each round, and each ratio
is the median over rounds, so that other work on the machine weighs on all of them alike.
"""

import argparse
import gc
import platform
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import torch
from torch import Tensor, nn

from inplace_lint.runtime import trace

Step = Callable[[], None]

SECONDS_PER_TURN = 0.1
MEMORY_READINGS = (100, 600, 1100)
RUSAGE_UNITS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10
WAYS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    "plain": nullcontext,
    "traced": trace,
    "detect_anomaly": torch.autograd.detect_anomaly,
    "check_nan=False": partial(torch.autograd.detect_anomaly, check_nan=False),
}


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1, bias=False),
            nn.BatchNorm2d(width),
        )

    def forward(self, x: Tensor) -> Tensor:
        out: Tensor = self.branch(x)
        out += x
        return out.relu_()


class UnrolledCell(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.GRUCell(width, width)

    def forward(self, sequence: Tensor) -> Tensor:
        state = torch.zeros_like(sequence[0])
        for x in sequence:
            state = self.cell(x, state)
        return state


def training_step(model: nn.Module, batch: Tensor) -> Step:
    optimizer = torch.optim.Adam(model.parameters())

    def step() -> None:
        optimizer.zero_grad()
        output = model(batch)
        (output[0] if isinstance(output, tuple) else output).square().mean().backward()
        optimizer.step()

    return step


def workloads() -> dict[str, Step]:
    resnet = nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), *(ResidualBlock(32) for _ in range(4)))
    mlp = nn.Sequential(*(layer for _ in range(4) for layer in (nn.Linear(64, 64), nn.Tanh())))
    sequence = torch.randn(30, 16, 32)
    return {
        "4 residual blocks": training_step(resnet, torch.randn(16, 3, 32, 32)),
        "GRUCell loop": training_step(UnrolledCell(32), sequence),
        "nn.GRU": training_step(nn.GRU(32, 32), sequence),
        "nn.LSTM": training_step(nn.LSTM(32, 32), sequence),
        "4-layer MLP": training_step(mlp, torch.randn(16, 64)),
    }


def seconds_per_step(step: Step, count: int) -> float:
    start = time.process_time()
    for _ in range(count):
        step()
    return (time.process_time() - start) / count


def compare(step: Step, rounds: int) -> list[str]:
    seconds_per_step(step, 3)
    count = max(1, round(SECONDS_PER_TURN / seconds_per_step(step, 3)))
    times: dict[str, list[float]] = {name: [] for name in WAYS}
    for _ in range(rounds):
        for name, way in WAYS.items():
            with way():
                times[name].append(seconds_per_step(step, count))
    plain = times.pop("plain")
    ratios = [[a / b for a, b in zip(way, plain, strict=True)] for way in times.values()]
    return [
        f"{statistics.median(plain) * 1000:.1f} ms",
        *(f"{statistics.median(ratio):.2f}x" for ratio in ratios),
    ]


def print_memory(step: Step) -> None:
    """Run before the larger models, which would set the peak."""
    print("| Traced steps | Peak resident memory | Python's allocated blocks |\n|---|---|---|")
    with trace():
        for count in range(1, MEMORY_READINGS[-1] + 1):
            step()
            if count in MEMORY_READINGS:
                gc.collect()
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RUSAGE_UNITS_PER_MIB
                print(f"| {count:,} | {peak:.1f} MiB | {sys.getallocatedblocks():,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    warnings.filterwarnings("ignore", "Anomaly Detection has been enabled")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"torch {torch.__version__}, Python {platform.python_version()}, {platform.machine()}\n")
    steps = workloads()
    print_memory(steps["GRUCell loop"])
    print(f"\n| Model | {' | '.join(WAYS)} |\n|---{'|---' * len(WAYS)}|")
    for name, step in steps.items():
        print(f"| {name} | {' | '.join(compare(step, rounds))} |", flush=True)


if __name__ == "__main__":
    main()
