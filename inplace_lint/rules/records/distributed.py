"""IPL4xx: distributed training."""

from inplace_lint.rules.records.rule import Rule

DDP_BROADCAST_OVERWRITES_BUFFER = Rule(
    code="IPL401",
    name="ddp-broadcast-overwrites-buffer",
    summary="DDP's buffer broadcast overwrites a buffer that an earlier forward saved.",
    explanation="""\
BatchNorm saves its running statistics for backward. By default, `DistributedDataParallel`
overwrites all buffers with rank 0's at the start of each forward. So two forwards before one
backward, as in siamese, contrastive and GAN training, fail under DDP though they work without
it. Any other buffer that an op saves behaves the same.

PyTorch raises only before version 2.12. The rule is off where the project is known to use 2.12
or later: by the `torch-version` setting, else by torch's lower bound in the project's requirements
or lock file, or because the call passes `forward_sync_buffers`. The installed torch is never
consulted, so an editor, pre-commit and CI agree.
""",
    fix="""\
Pass `broadcast_buffers=False`. This is **unsafe**: each rank then keeps its own running
statistics. Or make both passes inside one call of the wrapper, or upgrade torch.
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
    left = model(torch.randn(8, 4))
    right = model(torch.randn(8, 4))
    (left - right).square().mean().backward()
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
    left = model(torch.randn(8, 4))
    right = model(torch.randn(8, 4))
    (left - right).square().mean().backward()
    dist.destroy_process_group()
""",
)

RECORDS = (DDP_BROADCAST_OVERWRITES_BUFFER,)
