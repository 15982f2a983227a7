"""How packages build their models, and what programs do to them, on a small stand-in package."""

import pytest

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins
from tests.packages.environments import STAND_INS, install_zoo, make_environment
from tests.pytorch import needs_old_torch

HARNESS = f"import sys; sys.path.append({str(STAND_INS)!r})\n{{program}}"
SET_UP = """
import zoo

x, ids = torch.randn(2, 4, 3), torch.ones(2, 3).long()
"""

BUILDING = """
=== registry
out = zoo.create_model("with_relu")(x)  # bug
out = zoo.create_model("without_relu")(x)  # safe
out += 1  # blame IPL102
out.sum().backward()

=== name in a module's dict
from zoo.models import convolutional

block = convolutional.__dict__["with_relu"]()
out = block.relu(block.conv(x))  # bug
out = block.conv(x)  # safe
out[0] = 0  # blame IPL103
out.sum().backward()

=== subclass hook
from zoo.heads import Head

out = Head.named("Probabilities")(x.mT)  # bug
out = Head.named("Logits")(x.mT)  # safe
out *= 2  # blame IPL102
out.sum().backward()

=== config with defaults and a table of activations
out = zoo.TextModel.from_config()(ids).pooled  # bug
out = zoo.TextModel.from_config(activation="gelu")(ids).pooled  # safe
out *= 2  # blame IPL102
out.sum().backward()

=== integer input
out = zoo.TextModel(zoo.Config())(ids)
ids = ids.clone()  # safe
ids[0] = 0  # blame IPL103
out.hidden.sum().backward()

=== integer input from an unseen batch
def train(model, batch):
    out = model(batch["ids"])
    labels = batch["ids"]  # bug
    labels = batch["ids"].clone()  # safe
    labels[labels == 0] = -100  # blame IPL103
    out.hidden.sum().backward()

train(zoo.TextModel(zoo.Config()), next(iter(torch.utils.data.DataLoader([{"ids": ids}]))))
"""

CHANGING = """
=== slice
features = zoo.Backbone(depth=2).features
out = features[:1](x)  # bug
out = features[1].norm(features[:1](x))  # safe
out += 1  # blame IPL102
out.sum().backward()

=== children
body = nn.Sequential(*list(zoo.ConvBlock().children()))  # bug
body = nn.Sequential(*list(zoo.ConvBlock().children())[:-1])  # safe
out = body(x)
out += 1  # blame IPL102
out.sum().backward()

=== loss before a layer that writes
loss = 0
for name, layer in zoo.ConvBlock().named_children():
    x = layer(x)  # blame IPL101
    if name == "norm":  # bug
    if name == "conv":  # safe
        loss = loss + x.square().sum()
loss.backward()

=== hook
def scale(module, inputs, output):
    output *= 2  # blame IPL102

model = zoo.Backbone()
model.features[1].relu.register_forward_hook(scale)  # bug
model.features[1].conv.register_forward_hook(scale)  # safe
model(x).sum().backward()

=== backward hook
model = zoo.Backbone()
model.features[0].norm.register_full_backward_hook(lambda *_: None)  # bug
model.features[0].conv.register_full_backward_hook(lambda *_: None)  # safe
model(x.requires_grad_()).sum().backward()  # blame IPL106

=== backward hook, cured as the message says
def watch(module, inputs, output):
    output.register_hook(lambda gradient: None)

model = zoo.Backbone()
model.features[0].norm.register_forward_hook(watch)
model(x).sum().backward()

=== new layer that saves its output, in a block that adds to it
model = nn.Sequential(zoo.Residual())
model[0].body[1] = nn.Tanh()  # bug
model(x).sum().backward()  # blame IPL102

=== new head
model = zoo.Backbone()
model.head = nn.Dropout(inplace=True)  # bug blame IPL101
model.head = nn.Dropout()  # safe
model(x).sum().backward()

=== new layer in a list
model = zoo.Backbone()
model.features[1] = nn.Dropout(inplace=True)  # bug blame IPL101
model.features[1] = nn.Dropout()  # safe
model(x).sum().backward()

=== weight written as a leaf
model = zoo.TextModel(zoo.Config())
model.requires_grad_(False)  # safe
model.embed.weight[0] = torch.zeros(4)  # blame IPL105
model(ids).pooled.requires_grad_().sum().backward()

=== weight written before the backward
model = zoo.Backbone()
loss = model(x).sum()
with torch.no_grad():
    model.head.weight.clamp_(-1, 1)  # bug blame IPL202
    model.head.bias.clamp_(-1, 1)  # safe
loss.backward()

=== frozen part
model = zoo.Backbone()
model.features.requires_grad_(False)  # safe
out = model.features(x)
out /= 2  # blame IPL102
model.head(out).sum().backward()

=== subclass
class Skip(zoo.ConvBlock):
    def forward(self, x):
        out = super().forward(x)
        out += x  # bug blame IPL102
        return out + x

Skip()(x).sum().backward()

=== patched forward
def forward(self, x):
    scores = self.scores(x)
    scores[0] = 0  # bug blame IPL103
    return scores @ x

zoo.Attention.forward = forward
zoo.Attention()(x[0].T).sum().backward()

=== processor
class Mask:
    def __call__(self, layer, x):
        scores = layer.scores(x)
        scores = scores.clone()  # safe
        scores[0] = 0  # blame IPL103
        return scores @ x

attention = zoo.Attention()
attention.set_processor(Mask())
attention(x[0].T).sum().backward()

=== hook that makes a leaf, written through two indices
model = zoo.TextModel(zoo.Config()).requires_grad_(False)
model.embed.register_forward_hook(lambda module, inputs, output: output.requires_grad_())  # bug
hidden, token = model.embed(ids), nn.Parameter(torch.zeros(4))
for row, column in torch.stack(torch.where(ids > 0), 1):
    hidden[row][column : column + 1] = token  # blame IPL105
hidden.sum().backward()
"""

DISTRIBUTED = """
=== two forwards
store = torch.distributed.HashStore()
torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
model = zoo.Backbone()  # bug
model = zoo.Backbone(norm=nn.Identity)  # safe
model = nn.parallel.DistributedDataParallel(model)  # blame IPL401
(model(x) + model(x)).sum().backward()  # blame IPL401
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    install_zoo(make_environment(folder))
    return folder


@pytest.fixture(autouse=True)
def activated(prefix, monkeypatch, no_active_environment):
    monkeypatch.setenv("VIRTUAL_ENV", str(prefix))


@twins(BUILDING + CHANGING, SET_UP)
def test_program_on_a_package(program):
    assert_pytorch_agrees(program, HARNESS)
    assert_linter_agrees(program)


@needs_old_torch
@twins(DISTRIBUTED, SET_UP)
def test_buffers_of_a_package_under_ddp(program):
    assert_pytorch_agrees(program, HARNESS, old_torch=True)
    assert_linter_agrees(program)
