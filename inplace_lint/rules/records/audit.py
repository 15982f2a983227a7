"""IPL9xx: risky patterns, listed whether or not they fail."""

from inplace_lint.rules.records.rule import Rule

INPLACE_FLAG = Rule(
    code="IPL901",
    name="inplace-flag",
    summary="A layer or function is given `inplace=True`.",
    explanation="""\
Lists every `inplace=True`, and says whether it is safe today or could not be decided. A safe
one breaks when the layer before it changes to one that keeps its output. One that rewrites a
tensor which a skip connection also reads raises nothing but changes what the network computes;
some networks intend that.
""",
    fix="""\
Drop `inplace=True`, at the cost of one more activation in memory. This is **safe** where the
result is used and no alias or caller saw the write, and **unsafe** otherwise.
""",
    bad="""\
import torch
from torch import nn

model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(inplace=True), nn.Linear(16, 1))
model(torch.randn(8, 4)).sum().backward()
""",
    good="""\
import torch
from torch import nn

model = nn.Sequential(nn.Linear(4, 16), nn.ReLU(), nn.Linear(16, 1))
model(torch.randn(8, 4)).sum().backward()
""",
)

INPLACE_WRITE = Rule(
    code="IPL902",
    name="inplace-write",
    summary="A tensor that may be in a graph is written in place.",
    explanation="""\
Lists the augmented assignments, index assignments and writing calls that may touch a tensor, even
in code that no entry point reaches. Each is safe only if that was proven, and otherwise a hazard or
undecided, with the reason. One that would fail only for a caller that the project does not have is
listed here, with what would make it fail. When PyTorch raises the error and the default rules are
silent, start with the undecided ones.
""",
    fix="""\
Use the out-of-place form. This is **safe** where no alias or caller would have seen the write
and the dtypes agree, and **unsafe** otherwise: `out + x` promotes the dtype where `+=` does
not.
""",
    bad="""\
import torch
from torch import nn

linear = nn.Linear(4, 4)
x = torch.randn(8, 4)
out = linear(x)
out += x
out.relu().sum().backward()
""",
    good="""\
import torch
from torch import nn

linear = nn.Linear(4, 4)
x = torch.randn(8, 4)
out = linear(x)
out = out + x
out.relu().sum().backward()
""",
)

RETAINED_GRAPH = Rule(
    code="IPL903",
    name="retained-graph",
    summary="A backward is given `retain_graph=True`.",
    explanation="""\
Lists every `retain_graph=True`, and says so where no later backward needs it, or where one finds
the graph overwritten. The flag keeps saved tensors in memory, and is often a leftover from an
attempt to silence IPL301 or IPL302.
""",
    fix="""\
Remove the flag. This is **safe** where no later backward goes through the same graph.
""",
    bad="""\
import torch
from torch import nn

model = nn.Linear(4, 1)
loss = model(torch.randn(8, 4)).square().mean()
loss.backward(retain_graph=True)
""",
    good="""\
import torch
from torch import nn

model = nn.Linear(4, 1)
loss = model(torch.randn(8, 4)).square().mean()
loss.backward()
""",
)

BATCHNORM_UNDER_DDP = Rule(
    code="IPL904",
    name="batchnorm-under-ddp",
    summary="A model with BatchNorm is under DDP with buffer broadcast on.",
    explanation="""\
With one forward for each backward this is safe. Before torch 2.12, a second forward turns it
into IPL401.
""",
    fix="""\
Pass `broadcast_buffers=False`, or `forward_sync_buffers=False` from torch 2.13. This is
**unsafe**: each rank then keeps its own running statistics.
""",
    bad="""\
import tempfile

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

with tempfile.TemporaryDirectory() as folder:
    dist.init_process_group("gloo", f"file://{folder}/store", rank=0, world_size=1)
    network = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    model = DistributedDataParallel(network)
    model(torch.randn(8, 4)).square().mean().backward()
    dist.destroy_process_group()
""",
    good="""\
import tempfile

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

with tempfile.TemporaryDirectory() as folder:
    dist.init_process_group("gloo", f"file://{folder}/store", rank=0, world_size=1)
    network = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    model = DistributedDataParallel(network, broadcast_buffers=False)
    model(torch.randn(8, 4)).square().mean().backward()
    dist.destroy_process_group()
""",
)

RECORDS = (INPLACE_FLAG, INPLACE_WRITE, RETAINED_GRAPH, BATCHNORM_UNDER_DDP)
