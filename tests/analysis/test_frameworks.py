"""Accelerate, Fabric, transformers and einops, each run with the real package."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

PRELOAD = ("accelerate", "einops.layers.torch", "lightning.fabric", "transformers.modeling_utils")
SET_UP = """
import torch
from torch import nn

net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
sgd = torch.optim.SGD(net.parameters(), lr=0.1)
data = torch.utils.data.DataLoader(torch.randn(8, 4), batch_size=2)
"""
TWO_PASSES = """
for batch in data:
    out = net(batch)
    launcher.backward(out.sum(), retain_graph=True)
    sgd.step()  # blame IPL201
    launcher.backward(out.mean())
"""

LAUNCHERS = {
    "accelerate-step-between": """
from accelerate import Accelerator

launcher = Accelerator()
net, sgd, data = launcher.prepare(net, sgd, data)
for batch in data:
    out = net(batch)
    launcher.backward(out.sum(), retain_graph=True)
    sgd.step()  # bug blame IPL201
    launcher.backward(loss=out.mean())
    launcher.clip_grad_norm_(net.parameters(), 1.0)
    sgd.step()
""",
    "accelerate-keyword-loss": """
import accelerate

launcher = accelerate.Accelerator()
net = launcher.prepare_model(net, device_placement=False)
sgd = launcher.prepare_optimizer(sgd)
out = launcher.unwrap_model(net, False)(torch.ones(4)).exp()
out += 1  # bug blame IPL102
launcher.backward(loss=out.sum())
""",
    "accelerate-casts-back-only-low-precision": """
from accelerate import Accelerator

class Head(nn.Linear):
    def forward(self, x):
        return super().forward(x).float().exp()  # bug
        return super().forward(x).tanh()  # safe

launcher = Accelerator(cpu=True, mixed_precision="bf16")
out = launcher.prepare(Head(4, 4))(torch.ones(4))
out += 1  # blame IPL102
launcher.backward(out.sum())
""",
    "accelerate-gathers-on-one-process": """
from accelerate import Accelerator

launcher = Accelerator()
out = net(torch.ones(4)).exp()
(shown,) = launcher.gather((out,))  # bug
(shown,) = launcher.reduce((out,))  # safe
shown /= 2  # blame IPL102
launcher.backward(out.sum())
""",
    "accelerate-accumulates": """
from accelerate import Accelerator

accelerator = Accelerator(gradient_accumulation_steps=2)
net, sgd, data = accelerator.prepare(net, sgd, data)
state, total = torch.zeros(2, 4), 0
for batch in data:
    with accelerator.accumulate(net), accelerator.autocast():
        state = net(batch + state)  # bug blame IPL301
        state = net(batch + state.detach())  # safe
        loss = state.sum()
        total += accelerator.gather(loss).mean()
        accelerator.backward(loss)
        sgd.step()
        sgd.zero_grad()
""",
    "accelerate-mixed-precision": f"""
from accelerate import Accelerator

launcher = Accelerator(mixed_precision="no")  # bug
launcher = Accelerator(mixed_precision="bf16")  # safe
net, sgd = launcher.prepare(net, sgd)
{TWO_PASSES}""",
    "accelerate-returns-float-copies": """
from accelerate import Accelerator

accelerator = Accelerator()  # bug
accelerator = Accelerator(mixed_precision="bf16")  # safe
net = accelerator.prepare(nn.Sequential(nn.Linear(4, 4), nn.Sigmoid()))
out = net(torch.ones(2, 4))
out *= 2  # blame IPL102
accelerator.backward(out.sum())
""",
    "fabric-mixed-precision": f"""
from lightning.fabric import Fabric

launcher = Fabric()  # bug
launcher = Fabric(precision="bf16-mixed")  # safe
net, sgd = launcher.setup(net, sgd)
data = launcher.setup_dataloaders(data)
{TWO_PASSES}""",
    "fabric-launches-a-function": """
import lightning as L

def train(fabric):
    model, optimizer = fabric.setup_module(net), fabric.setup_optimizers(sgd)
    total = 0
    for batch in data:
        total = total + model(batch).sum()  # bug blame IPL302
        total = model(batch).sum()  # safe
        fabric.backward(total)
        optimizer.step()

L.Fabric(accelerator="cpu").launch(train)
""",
}

PRETRAINED = """
from transformers import PretrainedConfig, PreTrainedModel
from transformers.activations import ACT2FN
from transformers.modeling_outputs import CausalLMOutput

class Config(PretrainedConfig):
    width, activation = 4, "gelu"

class Base(PreTrainedModel):
    config_class = Config

    def _init_weights(self, module):
        if isinstance(module, nn.Linear):
            module.weight.data.normal_(std=0.02)

class Model(Base):
    def __init__(self, config):
        super().__init__(config)
        self.embed = nn.Embedding(5, config.width)
        self.head = nn.Linear(config.width, 5)
        self.act = ACT2FN[config.activation]
        self.post_init()
"""
TRANSFORMERS = {
    "forward": f"""{PRETRAINED}
    def forward(self, input_ids, labels=None):
        hidden = self.embed(input_ids)
        hidden += 1
        logits = self.head(self.act(hidden)).tanh()
        logits *= 30  # bug blame IPL102
        logits = logits * 30  # safe
        return CausalLMOutput(loss=logits.sum(), logits=logits)

Model(Config())(torch.tensor([1, 2])).loss.backward()
""",
    "loaded": f"""{PRETRAINED}
    def forward(self, input_ids):
        return CausalLMOutput(logits=self.head(self.embed(input_ids)))

Model(Config()).save_pretrained("saved")
model = Model.from_pretrained("saved")
optimizer = torch.optim.AdamW(model.parameters())
logits = model(torch.tensor([1, 2])).logits
logits.sum().backward(retain_graph=True)
optimizer.step()  # bug blame IPL201
logits.mean().backward()
""",
    "loaded-in-evaluation-mode": f"""{PRETRAINED}
    def forward(self, input_ids):
        hidden = self.embed(input_ids).relu()
        return nn.functional.dropout(hidden, 0.5, self.training, inplace=True)  # blame IPL101

Model(Config()).save_pretrained("saved")
model = Model.from_pretrained("saved")
model.train()  # bug
model(torch.tensor([1, 2])).sum().backward()
""",
}

EINOPS = {
    name: f"""
import einops
from einops.layers.torch import Rearrange

x = net(torch.ones(2, 3, 4)).exp()
y = {view}  # bug
y = {copy}  # safe
y += 1  # blame IPL102
y.sum().backward()
"""
    for name, view, copy in (
        (
            "merge",
            'einops.rearrange(x, "b n d -> (b n) d")',
            'einops.rearrange(x, "b n d -> b (d n)")',
        ),
        (
            "split",
            'einops.rearrange(x, "b n (h d) -> b h n d", h=2)',
            'einops.reduce(x, "b n d -> b d", "mean")',
        ),
        ("layer", 'Rearrange("b n d -> b d n")(x)', 'Rearrange("b n d -> (n b) d")(x)'),
        (
            "list",
            'einops.rearrange(x, "... d -> d ...")',
            'einops.rearrange([x, x], "k b n d -> b k n d")',
        ),
        (
            "repeat",
            'einops.rearrange(x, "b n d -> b 1 n d")',
            'einops.repeat(x, "b n d -> (b k) n d", k=2)',
        ),
        (
            "pack",
            'einops.unpack(x, einops.pack([x], "b * d")[1], "b * d")[0]',
            'einops.pack([x, x], "b * d")[0]',
        ),
    )
} | {
    "einsum": """
from einops import einsum

x = net(torch.ones(3, 4))
scores = einsum(x, x, "i d, j d -> i j").softmax(-1)
scores /= 2  # bug blame IPL102
scores.sum().backward()
"""
}


@twins(LAUNCHERS | TRANSFORMERS | EINOPS, SET_UP)
def test_framework(program):
    assert_pytorch_agrees(program, preload=PRELOAD)
    assert_linter_agrees(program)
