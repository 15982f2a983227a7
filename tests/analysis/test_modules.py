"""`nn.Module`'s methods and hooks, its containers, and the layers that are made of others."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

PRELUDE = """
import copy
import torch.nn.functional as F
net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
x = torch.randn(3, 4)
"""

HOOKS = """
=== pre-hook-with-keywords
def shift(module, args, kwargs):
    args[0].add_(1)  # bug blame IPL104
    return (args[0] + 1,), kwargs
net[2].register_forward_pre_hook(shift, with_kwargs=True)
net(x).sum().backward()
=== pre-hook-replaces-the-input
net.append(nn.Tanh()).append(nn.Dropout(inplace=True))  # blame IPL101
net[4].register_forward_pre_hook(lambda module, args: args[0].clone())  # safe
net(x).sum().backward()
=== one-hook-removed
def scale(module, args, output):
    output *= 2  # blame IPL102
first = net[1].register_forward_hook(scale)
second = net[1].register_forward_hook(lambda module, args, output: None)
second.remove()  # bug
first.remove()  # safe
net(x).sum().backward()
=== hook-in-a-with-block
with net[1].register_forward_hook(lambda m, a, out: out.mul_(2)):  # blame IPL104
    y = net(x)  # bug
    pass
y = net(x)  # safe
y.sum().backward()
=== hook-prepended
net[1].register_forward_hook(lambda m, a, out: out.mul_(2))  # blame IPL104
net[1].register_forward_hook(lambda m, a, out: out.clone())  # bug
net[1].register_forward_hook(lambda m, a, out: out.clone(), prepend=True)  # safe
net(x).sum().backward()
=== hooks-cleared
net[1].register_forward_hook(lambda m, a, out: out.mul_(2))  # blame IPL104
net[1]._forward_hooks.clear()  # safe
net(x).sum().backward()
=== hook-for-all-modules
def clip(module, args, output):
    if isinstance(module, nn.Tanh):  # bug
    if isinstance(module, nn.Linear):  # safe
        output.clamp_(-0.5, 0.5)  # blame IPL104
nn.modules.module.register_module_forward_hook(clip)
net(x).sum().backward()
=== backward-hook-on-a-tuple
rnn = nn.GRUCell(4, 4)
class Pair(nn.Module):
    def forward(self, x):
        return x + 1, x + 2
pair = Pair()
pair.register_full_backward_hook(lambda *args: None)  # bug
pair.register_backward_hook(lambda *args: None)  # safe
first, second = pair(rnn(x))
second += 1  # blame IPL106
second.sum().backward()
=== backward-pre-hook-on-the-input
act = nn.ReLU(inplace=True)  # blame IPL106
handle = act.register_full_backward_pre_hook(lambda *args: None)
handle.remove()  # safe
act(net(x)).sum().backward()
"""

METHODS = """
=== partial-state-dict
loss = net(x).sum()
kept = {name: t.clone() for name, t in net.state_dict().items() if name.startswith("2.")}  # bug
kept = {name: t.clone() for name, t in net.state_dict().items() if name.startswith("0.")}  # safe
net.load_state_dict(kept, strict=False)  # blame IPL202
loss.backward()
=== state-dict-from-a-file
torch.save(net.state_dict(), "net.pt")
loss = net(x).sum()
net.load_state_dict(torch.load("net.pt"), strict=False)  # bug blame IPL202
loss.backward()
=== hook-after-loading
def clear(module, keys):
    nn.init.zeros_(module.weight)  # blame IPL202
net[2].register_load_state_dict_post_hook(clear)  # bug
net[0].register_load_state_dict_post_hook(clear)  # safe
loss = net(x).sum()
net.load_state_dict({}, strict=False)
loss.backward()
=== channels-last-weights
conv = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU())
conv.to(memory_format=torch.channels_last)  # safe
y = conv(torch.randn(2, 3, 6, 6)).flatten(1)
y += 1  # blame IPL102
y.sum().backward()
=== pretrained-embedding-shares-memory
table = nn.Embedding.from_pretrained(x)  # bug
table = nn.Embedding.from_pretrained(x.clone())  # safe
loss = (net[0].weight @ table.weight.T).sum()
x.mul_(2)  # blame IPL202
loss.backward()
=== state-dict-assigned
loss = net(x).sum()
net.load_state_dict(copy.deepcopy(net.state_dict()))  # bug blame IPL202
net.load_state_dict(copy.deepcopy(net.state_dict()), assign=True)  # safe
loss.backward()
=== buffer-that-is-not-loaded
net.register_buffer("mask", torch.ones(4))  # bug
net.register_buffer("mask", torch.ones(4), persistent=False)  # safe
loss = (x.requires_grad_() * net.mask).sum()
net.load_state_dict(copy.deepcopy(net.state_dict()))  # blame IPL202
loss.backward()
=== state-dict-keeps-parameters
net.state_dict(keep_vars=True)["0.weight"].mul_(2)  # bug blame IPL105
net.state_dict()["0.weight"].mul_(2)  # safe
net(x).sum().backward()
=== layer-reset
loss = net(x).sum()
net[2].reset_parameters()  # bug blame IPL202
net[0].reset_parameters()  # safe
loss.backward()
=== statistics-reset
norm = nn.BatchNorm1d(4)
loss = norm(net(x)).sum()
norm.reset_running_stats()  # bug blame IPL202
loss.backward()
=== parameter-by-its-dict
loss = net(x).sum()
with torch.no_grad():
    net[2]._parameters["weight"].mul_(2)  # bug blame IPL202
    net[2]._parameters["weight"] = net[2].weight * 2  # safe
loss.backward()
=== average-updated
average = torch.optim.swa_utils.AveragedModel(net)
loss = average(x).sum()  # bug
loss = net(x).sum()  # safe
average.update_parameters(net)  # blame IPL202
loss.backward()
=== weights-written-as-a-list
loss = net(x).sum()
with torch.no_grad():
    torch._foreach_zero_(list(net[2].parameters()))  # bug blame IPL202
    torch._foreach_zero_(list(net[0].parameters()))  # safe
loss.backward()
=== results-of-a-list-op
parts = torch._foreach_exp([net(x), net(x)])  # bug
parts = torch._foreach_mul([net(x), net(x)], [x, x])  # safe
parts[1].add_(1)  # blame IPL104
parts[1].sum().backward()
=== only-batch-norm-is-converted
y = nn.SyncBatchNorm.convert_sync_batchnorm(net[:2])(x)  # bug
y = nn.SyncBatchNorm.convert_sync_batchnorm(net[:2].append(nn.BatchNorm1d(4)))(x)  # safe
y *= 2  # blame IPL102
y.sum().backward()
=== child-overrides-train
class Frozen(nn.Sequential):
    def train(self, mode=True):
        return super().train(mode)  # bug
        return super().train(False)  # safe
model = nn.Sequential(net, nn.Tanh(), Frozen(nn.Dropout(inplace=True)))  # blame IPL101
model.train()
model(x).sum().backward()
=== convolution-with-another-weight
class Masked(nn.Conv1d):
    def forward(self, x):
        self.kernel = self.weight * 2
        return self._conv_forward(x, self.kernel, self.bias)
conv = Masked(3, 2, 1)
loss = conv(net(x)[None]).sum()
with torch.no_grad():
    conv.kernel += 1  # bug blame IPL102
    conv.weight += 1  # safe
loss.backward()
"""

CONTAINERS = """
=== lists-added
layers = nn.ModuleList([nn.Tanh()]) + nn.ModuleList([nn.ReLU(inplace=True)])  # bug blame IPL101
layers = nn.ModuleList([nn.ELU()]) + nn.ModuleList([nn.ReLU(inplace=True)])  # safe
y = net(x)
for layer in layers:
    y = layer(y)
y.sum().backward()
=== layer-added-as-an-attribute
net = net[:2]
net.last = nn.ReLU(inplace=True)  # blame IPL101
del net.last  # safe
net(x).sum().backward()
=== named-layer-replaced-by-index
net.add_module("act", nn.Tanh())
net[3] = nn.GELU()  # safe
y = net.act(net[0](x))
y += 1  # blame IPL102
y.sum().backward()
=== layer-by-its-number
y = getattr(net, "1")(net(x)) if not hasattr(net, "weight") else net(x)  # bug
y = getattr(net, "1")(net(x)) if hasattr(net, "weight") else net(x)  # safe
y *= 2  # blame IPL102
y.sum().backward()
=== sequential-repeated
block = nn.Sequential(nn.ReLU(inplace=True), nn.Linear(4, 4), nn.Tanh())  # blame IPL101
(2 * block)(net(x)).sum().backward()  # bug
(block * 1)(net(x)).sum().backward()  # safe
=== parameter-list-wraps
scales = nn.ParameterList()  # bug
scales = []  # safe
scales.append(torch.ones(4))
scales[0].mul_(2)  # blame IPL105
(net(x) * scales[0]).sum().backward()
=== parameter-dict-wraps-an-item
table = nn.ParameterDict()  # bug
table = {}  # safe
table["gain"] = torch.ones(4)
table["gain"][0] = 2  # blame IPL105
(net(x) * table["gain"]).sum().backward()
=== parameter-list-names
owner = nn.Module()
owner.gains = nn.ParameterList([torch.ones(4), torch.ones(4)])
loss = (net(x) * owner.gains[1]).sum()
with torch.no_grad():
    dict(owner.named_parameters())["gains.1"].zero_()  # bug blame IPL202
    dict(owner.named_parameters())["gains.0"].zero_()  # safe
loss.backward()
"""

COMPOSITES = """
=== attention-weights
attention = nn.MultiheadAttention(4, 2)  # bug
attention = nn.MultiheadAttention(4, 2, dropout=0.1)  # safe
tokens = torch.randn(5, 2, 4)
_, weights = attention(tokens, tokens, tokens, average_attn_weights=False)
weights += 1  # blame IPL102
weights.sum().backward()
=== attention-weights-and-result
attention = nn.MultiheadAttention(4, 2, dropout=0.1)
tokens = torch.randn(5, 2, 4)
result, weights = attention(tokens, tokens, tokens, average_attn_weights=False)
weights += 1  # blame IPL102
result.sum().backward()  # bug
weights.sum().backward()  # safe
=== mask-of-fused-attention
query = net(torch.randn(2, 2, 3, 4))
mask = torch.zeros(3, 3)  # bug
mask = torch.ones(3, 3, dtype=torch.bool)  # safe
y = F.scaled_dot_product_attention(query, query, query, mask)
mask[0, 1] = 0  # blame IPL103
y.sum().backward()
=== attention-kernel-chosen
from torch.nn.attention import SDPBackend, sdpa_kernel
query = net(torch.randn(2, 2, 3, 4))
with sdpa_kernel(SDPBackend.MATH):  # safe
if True:  # bug
    y = F.scaled_dot_product_attention(query, query, query)
y += 1  # blame IPL102
y.sum().backward()
=== second-recurrent-layer
rnn = nn.GRU(4, 4, num_layers=2, bidirectional=True)
loss = rnn(torch.randn(5, 2, 4))[0].sum()
for name, weight in rnn.named_parameters():
    if name == "weight_ih_l1_reverse":  # bug
    if name == "weight_ih_l2":  # safe
        nn.init.zeros_(weight)  # blame IPL202
loss.backward()
=== encoder-layer-input
layer = nn.TransformerEncoderLayer(4, 2, 8, norm_first=True)
h = net(torch.randn(5, 2, 4))
h += layer(h)  # bug blame IPL102
h = h + layer(h)  # safe
h.sum().backward()
=== encoder-layer-activation
layer = nn.TransformerEncoderLayer(4, 2, 8, activation="relu")  # bug
layer = nn.TransformerEncoderLayer(4, 2, 8, activation="gelu")  # safe
layer.dropout = nn.Dropout(0.1, inplace=True)  # blame IPL101
layer(torch.randn(5, 2, 4)).sum().backward()
=== encoder-copies-its-layer
layer = nn.TransformerEncoderLayer(4, 2, 8)
encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
loss = encoder(torch.randn(5, 2, 4)).sum()
with torch.no_grad():
    encoder.layers[0].linear1.weight.mul_(2)  # bug blame IPL202
    layer.linear1.weight.mul_(2)  # safe
loss.backward()
=== decoder-memory
decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 8), 2)
memory = net(torch.randn(5, 2, 4))
y = decoder(torch.randn(3, 2, 4), memory)
memory *= 2  # bug blame IPL102
y *= 2  # safe
y.sum().backward()
=== hook-inside-a-transformer
model = nn.Transformer(4, 2, 1, 1, 8)
norm = model.decoder.layers[0].dropout  # bug
norm = model.decoder.layers[0].dropout3  # safe
norm.register_forward_pre_hook(lambda module, args: args[0].add_(1))  # blame IPL104
model(torch.randn(5, 2, 4), torch.randn(3, 2, 4)).sum().backward()
=== encoder-layer-subclass
class Layer(nn.TransformerEncoderLayer):
    def _ff_block(self, x):
        hidden = self.activation(self.linear1(x))
        hidden *= 2  # bug blame IPL102
        return self.linear2(hidden)
Layer(4, 2, 8)(torch.randn(5, 2, 4)).sum().backward()
"""

COMPUTED_WEIGHTS = """
=== weight-norm-keeps-its-direction
layer = nn.utils.parametrizations.weight_norm(nn.Linear(4, 4))
loss = layer(x).sum()
with torch.no_grad():
    layer.parametrizations.weight.original1.mul_(2)  # bug blame IPL202
    layer.weight.mul_(2)  # safe
loss.backward()
=== hooked-weight-is-what-the-layer-saved
layer = nn.utils.weight_norm(nn.Linear(4, 4))
loss = layer(net(x)).sum()
layer.weight.mul_(2)  # bug blame IPL104
loss.backward()
layer.weight.mul_(2)  # safe
=== weight-norm-removed
layer = nn.utils.weight_norm(nn.Linear(4, 4))
nn.utils.remove_weight_norm(layer)  # bug
layer.weight[0] = 0  # blame IPL105
layer(x).sum().backward()
=== spectral-norm-under-a-step
layer = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 1, bias=False))
optimizer = torch.optim.SGD(layer.parameters(), lr=0.1)
layer.requires_grad_(False)  # safe
loss = layer(net(x)).sum()
layer.requires_grad_(True)
layer(x).sum().backward()
optimizer.step()  # blame IPL201
loss.backward()
=== spectral-norm-evaluated-then-trained
layer = nn.utils.spectral_norm(nn.Linear(4, 4))
layer.eval()  # bug
first = layer(x)
layer.train()
(first + layer(x)).sum().backward()  # blame IPL202
=== own-parametrization
from torch.nn.utils import parametrize
class Positive(nn.Module):
    def forward(self, weight):
        return weight.exp()  # bug
        return weight.abs()  # safe
parametrize.register_parametrization(net[0], "weight", Positive())
weight = net[0].weight
weight *= 2  # blame IPL102
F.linear(x, weight).sum().backward()
=== parametrization-writes-the-original
class Lower(nn.Module):
    def forward(self, weight):
        return weight.tril_()  # bug blame IPL105
        return weight.tril()  # safe
nn.utils.parametrize.register_parametrization(net[0], "weight", Lower(), unsafe=True)
net(x).sum().backward()
=== asks-whether-it-is-parametrized
nn.utils.parametrizations.weight_norm(net[0])  # safe
if not nn.utils.parametrize.is_parametrized(net[0], "weight"):
    net[0].bias.zero_()  # blame IPL105
net(x).sum().backward()
=== parametrization-cached
nn.utils.parametrizations.weight_norm(net[2])
with nn.utils.parametrize.cached():  # bug
if True:  # safe
    loss = net(x).sum()
    net[2].weight.mul_(2)  # blame IPL104
loss.backward()
=== parametrization-removed
nn.utils.parametrizations.orthogonal(net[0])
nn.utils.parametrize.remove_parametrizations(net[0], "weight")  # bug
net[0].weight.mul_(2)  # blame IPL105
net(x).sum().backward()
=== pruned-weight
from torch.nn.utils import prune
prune.l1_unstructured(net[2], "weight", 0.5)
loss = net(x).sum()
with torch.no_grad():
    net[2].weight_mask[0] = 0  # bug blame IPL202
    net[2].weight_orig[0] = 0  # safe
loss.backward()
"""


@twins(HOOKS + METHODS + CONTAINERS + COMPOSITES + COMPUTED_WEIGHTS, PRELUDE)
def test_linter_agrees_with_pytorch(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
