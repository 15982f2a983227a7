"""Where CUDA saves more than the CPU, or copies. Only a machine with GPUs asks PyTorch."""

import subprocess
import sys

import pytest
import torch

from tests.analysis.twins import assert_linter_agrees, twins
from tests.linting import lint_source
from tests.pytorch import OVERWRITTEN

PRELUDE = """
device = "cuda"
x = torch.randn(3, 4, device=device)
sequence = torch.randn(5, 3, 4, device=device)
linear = nn.Linear(4, 4).to(device)
"""

KERNELS = """
=== new-cell-state
h, c = nn.LSTMCell(4, 4).to(device)(x)
c.clamp_(-1, 1)  # bug blame IPL104
c = c.clamp(-1, 1)  # safe
h.sum().backward()
=== first-weight-of-an-rnn
gru = nn.GRU(4, 4).to(device)
out, _ = gru(sequence)
with torch.no_grad():
    gru.weight_ih_l0.mul_(0.9)  # bug blame IPL202
    linear.weight.mul_(0.9)  # safe
out.sum().backward()
=== bias-of-an-rnn
gru = nn.GRU(4, 4).to(device)
out, _ = gru(sequence)
with torch.no_grad():
    gru.bias_hh_l0.mul_(0.9)  # bug blame IPL202
    linear.bias.mul_(0.9)  # safe
out.sum().backward()
=== input-of-a-frozen-rnn
gru = nn.GRU(4, 4).to(device).requires_grad_(False)
h = linear(sequence)
h += gru(h)[0]  # bug blame IPL102
h = h + gru(h)[0]  # safe
h.sum().backward()
=== result-of-a-gru
out, _ = nn.GRU(4, 4).to(device)(sequence)
out *= 2  # bug blame IPL102
out = out * 2  # safe
out.sum().backward()
=== result-of-a-bidirectional-lstm
out, _ = nn.LSTM(4, 4, bidirectional=True).to(device)(sequence)
out *= 2  # bug blame IPL102
out = out * 2  # safe
out.sum().backward()
=== state-of-a-frozen-cell
cell = nn.GRUCell(4, 4).to(device).requires_grad_(False)
state = torch.zeros(3, 4, device=device)
h = cell(linear(x), state)
state += 1  # bug blame IPL102
h.sum().backward()
"""

COPIES = """
=== norm-under-autocast
norm = nn.LayerNorm(4).to(device)
with torch.autocast("cuda", enabled=False):  # bug
with torch.autocast("cuda"):  # safe
    h = linear(x)
    y = norm(h)
    h += 1  # blame IPL102
y.sum().backward()
=== power-under-autocast
with torch.autocast("cuda"):
    h = linear(x)
    y = h.sin()  # bug
    y = h.pow(2)  # safe
    h += 1  # blame IPL102
y.sum().backward()
=== move-to-the-gpu
y = linear(x).sigmoid().to("cuda")  # bug
y = nn.Linear(4, 4)(torch.randn(3, 4)).sigmoid().to("cuda")  # safe
y *= 2  # blame IPL102
y.sum().backward()
"""

SEVERAL_DEVICES = """
=== move-between-gpus
y = linear.to("cuda:0")(x.to("cuda:0")).sigmoid()
y = y.to("cuda:0")  # bug
y = y.to("cuda:1")  # safe
y *= 2  # blame IPL102
y.sum().backward()
=== gathered
net = nn.Sequential(linear, nn.Sigmoid())
y = nn.DataParallel(net, device_ids=[0])(x)  # bug
y = nn.DataParallel(net, device_ids=[0, 1])(x)  # safe
y *= 2  # blame IPL102
y.sum().backward()
"""


def needs_gpus(count):
    skip = pytest.mark.skipif(torch.cuda.device_count() < count, reason=f"needs {count} GPU(s)")
    return lambda test: pytest.mark.gpu(skip(test))


def assert_cuda_agrees(program):
    # In a new process, since a GPU's context does not survive a fork.
    command = [sys.executable, "-c", program.source]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert OVERWRITTEN in result.stderr if program.blamed else not result.returncode, result.stderr


@twins(KERNELS + COPIES + SEVERAL_DEVICES, PRELUDE)
def test_linter_agrees(program):
    assert_linter_agrees(program)


@needs_gpus(1)
@twins(KERNELS + COPIES, PRELUDE)
def test_pytorch_agrees(program):
    assert_cuda_agrees(program)


@needs_gpus(2)
@twins(SEVERAL_DEVICES, PRELUDE)
def test_pytorch_agrees_on_several_devices(program):
    assert_cuda_agrees(program)


@twins(KERNELS, PRELUDE.replace('"cuda"', '"cuda" if torch.cuda.is_available() else "cpu"'))
def test_the_gpu_is_the_condition_where_the_device_is_open(program):
    conditions = [each.condition for each in lint_source(program.source)]
    assert conditions == (["it runs on a GPU"] if program.blamed else [])


def test_data_parallel_is_conditional_where_its_devices_are_not_named():
    (finding,) = lint_source(
        "import torch\n"
        "net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Sigmoid())\n"
        "y = torch.nn.DataParallel(net)(torch.randn(3, 4))\n"
        "y *= 2\n"
        "y.sum().backward()\n"
    )
    assert finding.condition == "it runs on at most one GPU"
