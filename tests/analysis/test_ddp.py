"""DistributedDataParallel's buffer broadcast, which fails only under a torch before 2.12."""

import textwrap

import pytest

from inplace_lint.engine import Engine, Options
from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins
from tests.linting import lint_source
from tests.pytorch import needs_old_torch, run_source

SET_UP = """
import tempfile

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

store = f"file://{tempfile.mkdtemp()}/store"
torch.distributed.init_process_group("gloo", store, rank=0, world_size=1)
x = torch.randn(4, 4, 4)

def around(layer):
    return nn.Sequential(nn.Linear(4, 4), layer, nn.Linear(4, 4))
"""
TWICE = """
model = DDP(net)  # blame IPL401
(model(x) + model(x)).sum().backward()
"""
OWN_BUFFER = """
class Own(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        {}

    def forward(self, data):
        h, b = self.fc(data), self.b
        return {}  # bug
        return {}  # safe

net = Own()
"""
FLOATS = 'self.register_buffer("b", torch.ones(4))'
BATCH_NORM = "nn.BatchNorm1d(4)"

MODELS = {
    **{
        name: f"""
net = around({failing})  # bug
net = around({passing})  # safe
"""
        for name, failing, passing in (
            ("untracked", BATCH_NORM, "nn.BatchNorm1d(4, track_running_stats=False)"),
            ("evaluated", f"{BATCH_NORM}.eval()", "nn.GroupNorm(2, 4)"),
            ("not-affine", "nn.BatchNorm1d(4, affine=False)", "nn.LayerNorm(4)"),
            ("instance-norm", BATCH_NORM, "nn.InstanceNorm1d(4, track_running_stats=True)"),
            (
                "spectral-norm",
                "nn.utils.spectral_norm(nn.Linear(4, 4)).eval()",
                "nn.utils.spectral_norm(nn.Linear(4, 4))",
            ),
        )
    },
    "frozen": """
net = around(nn.BatchNorm1d(4).requires_grad_(False))
net[0].requires_grad_(False)  # safe
""",
    **{
        f"buffer-{name}": OWN_BUFFER.format(*parts)
        for name, *parts in (
            ("multiplied", FLOATS, "h * b", "h + b"),
            ("divisor", FLOATS, "h / b", "h + data / b"),
            ("viewed", FLOATS, "h * b.view(1, 4)", "h * b.clone()"),
            ("as-statistics", FLOATS, "F.batch_norm(h, b, b)", "(h - b) * (b + 1).rsqrt()"),
            (
                "mask",
                'self.register_buffer("b", torch.ones(4, dtype=torch.bool))',
                "h.masked_fill(b, 0)",
                "h.masked_fill(b == 0, 0)",
            ),
            ("index", 'self.register_buffer("b", torch.arange(4))', "h[:, b]", "h[:, b + 0]"),
            (
                "not-persistent",
                'self.register_buffer("b", torch.ones(4), persistent=False)',
                "h * b",
                "h - b",
            ),
            ("by-assignment", "self.b = nn.Buffer(torch.ones(4))", "h * b", "h - b"),
        )
    },
} | {
    name: f"""
class Own(nn.Linear):
    def forward(self, data):
        return super().forward(data) * self.b

net = Own(4, 4)
net.register_buffer("b", torch.ones(4))  # bug
net.b = {value}  # safe
"""
    for name, value in (
        ("plain-attribute", "torch.ones(4)"),
        ("frozen-parameter", "nn.Parameter(torch.ones(4), requires_grad=False)"),
    )
}

WRAPPED = """
net = around(nn.BatchNorm1d(4))
model = DDP(net)  # blame IPL401
"""
CALLS = {
    **{
        mode: f"""{WRAPPED}
out = model(x)  # bug
with torch.{mode}():
    model(x)
out = model(x)  # safe
out.sum().backward()
"""
        for mode in ("no_grad", "inference_mode")
    },
    "first-detached": f"""{WRAPPED}
first = model(x)  # bug
first = model(x).detach()  # safe
(first + model(x)).sum().backward()
""",
    "no-sync-around-one": f"""{WRAPPED}
first = model(x)  # bug
with model.no_sync():
    second = model(x)
first = model(x)  # safe
(first + second).sum().backward()
""",
    "no-sync-around-both": f"""{WRAPPED}
with torch.enable_grad():  # bug
with model.no_sync():  # safe
    (model(x) + model(x)).sum().backward()
""",
    "module-once": f"""{WRAPPED}
(model.module(x) + model(x)).sum().backward()  # bug
(model(x) + model.module(x)).sum().backward()  # safe
""",
    "module-twice": f"""{WRAPPED}
(model(x) + model(x)).sum().backward()  # bug
(model.module(x) + model.module(x)).sum().backward()  # safe
""",
    "order": f"""{WRAPPED}
first = model(x).sum()
second = model(x).sum()  # bug
first.backward()
second = model(x).sum()  # safe
second.backward()
""",
    "shared-by-two-wrappers": """
norm = nn.BatchNorm1d(4)
first = DDP(around(norm))
second = DDP(around(norm))  # bug blame IPL401
second = DDP(around(nn.BatchNorm1d(4)))  # safe
(first(x) + second(x)).sum().backward()
""",
    "twice-inside-one-call": """
norm = nn.BatchNorm1d(4)
model = DDP(around(nn.Sequential(norm, norm)))
for _ in range(3):
    model(x).sum().backward()
""",
    "switched-off-by-argument": """
model = DDP(around(nn.BatchNorm1d(4)), broadcast_buffers=True)  # bug blame IPL401
model = DDP(around(nn.BatchNorm1d(4)), broadcast_buffers=False)  # safe
(model(x) + model(x)).sum().backward()
""",
    "switched-off-by-position": """
model = DDP(around(nn.BatchNorm1d(4)), None, None, 0, True)  # bug blame IPL401
model = DDP(around(nn.BatchNorm1d(4)), None, None, 0, False)  # safe
(model(x) + model(x)).sum().backward()
""",
    "switched-off-by-attribute": f"""{WRAPPED}
model.broadcast_buffers = False  # safe
(model(x) + model(x)).sum().backward()
""",
    "not-wrapped": f"""{WRAPPED}
model = net  # safe
(model(x) + model(x)).sum().backward()
""",
    "buffers-ignored": """
net = around(nn.BatchNorm1d(4))
names = [name for name, _ in net.named_buffers()]  # safe
DDP._set_params_and_buffers_to_ignore_for_model(net, names)  # safe
model = DDP(net)  # blame IPL401
(model(x) + model(x)).sum().backward()
""",
    "next-sync-switched-off": """
model = DDP(around(nn.BatchNorm1d(4)))  # blame IPL401
first = model(x)
model.require_forward_param_sync = False  # safe
(first + model(x)).sum().backward()
""",
    "gradient-sync-switched-off": """
model = DDP(around(nn.BatchNorm1d(4)))  # blame IPL401
model.require_backward_grad_sync = False  # safe
first = model(x)
model.require_backward_grad_sync = True
(first + model(x)).sum().backward()
""",
    "gathered-into-a-saved-tensor": """
parts = [torch.ones(4)]
loss = (nn.Linear(4, 4)(x) * parts[0]).sum()
torch.distributed.all_gather(parts, torch.zeros(4))  # bug blame IPL104
torch.distributed.all_reduce(parts[0])  # safe
loss.backward()
""",
    "sink-clones-the-result": """
net = nn.Sequential(nn.Linear(4, 4), nn.Sigmoid())
model = DDP(net)  # bug
model = DDP(net, find_unused_parameters=True)  # safe
y = model(x)
y *= 2  # blame IPL102
y.sum().backward()
""",
    "static-graph-is-cloned-once": """
model = DDP(nn.Sequential(nn.Linear(4, 4), nn.Sigmoid()), static_graph=True)
for step in range(2):  # bug
for step in range(1):  # safe
    y = model(x)
    y *= 2  # blame IPL102
    y.sum().backward()
""",
    "accumulated-under-no-sync": """
from contextlib import nullcontext

model = DDP(around(nn.BatchNorm1d(4)))
for step in range(4):
    with model.no_sync() if step % 2 else nullcontext():
        model(x).sum().backward()
""",
}
PROGRAMS = {name: model + TWICE for name, model in MODELS.items()} | CALLS


@needs_old_torch
@twins(PROGRAMS, SET_UP)
def test_pytorch_agrees(program):
    assert_pytorch_agrees(program, old_torch=True)


@twins(PROGRAMS, SET_UP)
def test_linter_agrees(program):
    assert_linter_agrees(program)


def script(model: str, options: str = "") -> str:
    return textwrap.dedent(SET_UP) + (
        f"model = DDP({model}{options})\n(model(x) + model(x)).sum().backward()\n"
    )


def codes(findings) -> list[str]:
    return [finding.code for finding in findings]


def test_a_keyword_of_newer_releases_shows_that_the_broadcast_is_harmless():
    source = script(f"around({BATCH_NORM})", ", forward_sync_buffers=True")
    assert run_source(source).error is None
    assert lint_source(source) == []


@pytest.mark.parametrize(
    ("file", "text", "setting", "is_reported"),
    [
        ("requirements.txt", "torch>=2.12", None, False),
        ("requirements.txt", "torch==2.13.0+cpu  # pinned", None, False),
        ("requirements.txt", "torch<3,>=2.12", None, False),
        ("requirements.txt", "torch>=2.9", None, True),
        ("requirements.txt", "torch<=2.13\ntorchmetrics>=3", None, True),
        ("pyproject.toml", '[project]\ndependencies = ["torch~=2.12"]', None, False),
        ("pyproject.toml", '[project.optional-dependencies]\na = ["torch>=2.12"]', None, True),
        ("pyproject.toml", '[tool.poetry.dependencies]\ntorch = "^2.12"', None, False),
        ("requirements.txt", "torch>=2.12", (2, 11), True),
        ("requirements.txt", "torch>=2.0", (2, 12), False),
    ],
)
def test_the_setting_or_else_the_lower_bound_decides(tmp_path, file, text, setting, is_reported):
    (tmp_path / file).write_text(text)
    path = tmp_path / "main.py"
    path.write_text(script(f"around({BATCH_NORM})"))
    findings = Engine(Options(torch_version=setting)).check(path).findings
    assert codes(findings) == ["IPL401"] * is_reported
