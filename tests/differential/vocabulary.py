"""The ops that forward passes are made of. `{a}` and `{b}` stand for tensors of one shape.

Axis 1 and the last axis always have length 4, so each entry fits every layout that lists it.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    shape: str
    trainable: tuple[str, ...]
    """Layers that keep the shape and have parameters."""
    other: tuple[str, ...]


LAYOUTS = (
    Layout(
        "4, 4",
        ("nn.Linear(4, 4)", "nn.Linear(4, 4, bias=False)"),
        ("nn.BatchNorm1d(4)", "nn.LayerNorm(4)", "nn.GRUCell(4, 4)", "nn.RNNCell(4, 4)"),
    ),
    Layout(
        "2, 4, 4",
        ("nn.Linear(4, 4)", "nn.Conv1d(4, 4, 3, padding=1)"),
        ("nn.BatchNorm1d(4)", "nn.LayerNorm(4)", "nn.GroupNorm(2, 4)", "nn.AvgPool1d(3, 1, 1)"),
    ),
    Layout(
        "2, 4, 4, 4",
        ("nn.Conv2d(4, 4, 3, padding=1)", "nn.Conv2d(4, 4, 1)", "nn.ConvTranspose2d(4, 4, 1)"),
        (
            "nn.BatchNorm2d(4)",
            "nn.BatchNorm2d(4)",
            "nn.GroupNorm(2, 4)",
            "nn.InstanceNorm2d(4)",
            "nn.MaxPool2d(3, 1, 1)",
            "nn.AvgPool2d(3, 1, 1)",
        ),
    ),
)

# `{layer}` stands for a trainable one.
COMPUTED_WEIGHTS = (
    *("nn.utils.weight_norm({layer})", "nn.utils.parametrizations.weight_norm({layer})"),
    *("nn.utils.spectral_norm({layer})", "nn.utils.parametrizations.spectral_norm({layer})"),
)

# Layers for sequences, which have at most three axes, each with a call of it.
SEQUENCE_LAYERS = (
    ("nn.TransformerEncoderLayer(4, 2, 8)", "{layer}({a})"),
    ("nn.TransformerEncoderLayer(4, 2, 8, norm_first=True, batch_first=True)", "{layer}({a})"),
    ("nn.TransformerDecoderLayer(4, 2, 8, activation='gelu')", "{layer}({a}, {b})"),
    ("nn.MultiheadAttention(4, 2)", "{layer}({a}, {a}, {a})[0]"),
    ("nn.MultiheadAttention(4, 2, batch_first=True)", "{layer}({a}, {b}, {b})[0]"),
)

ACTIVATION_LAYERS = (
    *["nn.ReLU()"] * 3,
    *("nn.Sigmoid()", "nn.Tanh()", "nn.GELU()", "nn.SiLU()", "nn.LeakyReLU(0.2)", "nn.ELU()"),
    *("nn.Softplus()", "nn.Softmax(dim=1)", "nn.LogSoftmax(dim=1)", "nn.PReLU()", "nn.ReLU6()"),
    *("nn.Dropout(0.2)", "nn.Identity()"),
)

# `{flag}` is True, or a constructor argument.
INPLACE_LAYERS = (
    *["nn.ReLU(inplace={flag})"] * 3,
    *("nn.ReLU({flag})", "nn.LeakyReLU(0.2, {flag})", "nn.LeakyReLU(0.1, inplace={flag})"),
    *("nn.ELU(inplace={flag})", "nn.SELU({flag})", "nn.CELU(inplace={flag})"),
    *("nn.SiLU(inplace={flag})", "nn.Mish(inplace={flag})", "nn.ReLU6(inplace={flag})"),
    *("nn.Hardswish({flag})", "nn.Hardsigmoid(inplace={flag})", "nn.Hardtanh(inplace={flag})"),
    *("nn.Dropout(0.2, inplace={flag})", "nn.Dropout(0.5, {flag})"),
    "nn.Threshold(0.1, 0.0, inplace={flag})",
)

UNARY = (
    *("torch.relu({a})", "F.relu({a})", "{a}.relu()", "F.relu({a}, inplace=False)"),
    *("torch.sigmoid({a})", "{a}.sigmoid()", "torch.tanh({a})", "{a}.tanh()", "{a}.exp()"),
    *("F.softmax({a}, dim=-1)", "{a}.softmax(-1)", "F.log_softmax({a}, dim=-1)"),
    *("F.gelu({a})", "F.silu({a})", "F.leaky_relu({a}, 0.1)", "F.elu({a})", "F.softplus({a})"),
    *("F.hardswish({a})", "F.normalize({a}, dim=-1)", "F.dropout({a}, 0.2)", "F.logsigmoid({a})"),
    *("{a}.abs()", "{a}.abs().sqrt()", "torch.log({a}.abs() + 1)", "torch.rsqrt({a} * {a} + 1)"),
    *("torch.sin({a})", "{a}.cos()", "torch.erf({a})", "{a}.square()", "{a} ** 2", "{a}.pow(3)"),
    *("{a}.clamp(-1, 1)", "torch.clamp({a}, min=0)", "{a}.cumsum(-1)", "{a}.flip(-1)"),
    *("{a} * 2", "0.5 * {a}", "{a} / 3", "{a} + 1", "1 - {a}", "-{a}", "torch.roll({a}, 1, -1)"),
    *("{a}.masked_fill({a} < 0, 0.0)", "{a} * ({a} > 0)", "{a}.sort(dim=-1)[0]"),
    "{a} - {a}.mean(-1, keepdim=True)",
    "{a} - {a}.max(-1, keepdim=True)[0]",
    "{a} - torch.logsumexp({a}, -1, keepdim=True)",
    "{a} / ({a}.norm(dim=-1, keepdim=True) + 1)",
)

BINARY = (
    *["{a} + {b}", "{a} * {b}"] * 2,
    *("{a} - {b}", "{a} / ({b}.abs() + 1)", "torch.add({a}, {b})", "{a}.mul({b})"),
    *("torch.maximum({a}, {b})", "torch.where({a} > 0, {a}, {b})", "torch.lerp({a}, {b}, 0.3)"),
    *("torch.stack([{a}, {b}]).sum(0)", "{a} * torch.sigmoid({b})", "{a} * {b}.detach()"),
    *("{a} + {b}.mean()", "sum([{a}, {b}])", "F.mse_loss({a}, {b}, reduction='none')"),
)

# These need the layout's whole shape.
BINARY_ON_WHOLE = (
    "{a} @ {b}",
    "torch.matmul({a}, {b})",
    "torch.cat([{a}[:, :2], {b}[:, 2:]], dim=1)",
    "torch.einsum('...ij,...jk->...ik', {a}, {b})",
    "F.scaled_dot_product_attention({a}, {b}, {b})",
)

ALIASES = (
    *["{a}"] * 3,
    *("{a}.view_as({a})", "{a}.view({a}.shape)", "{a}.reshape({a}.shape)", "{a}[:]", "{a}[...]"),
    *("{a}.unsqueeze(0).squeeze(0)", "{a}.contiguous()", "{a}.float()", "{a}.to({a}.device)"),
    "{a}.transpose(-1, -2)",
)

# Each gives float32 again; some are the tensor itself and some are copies.
CASTS = (
    *("{a}.to(torch.float32)", "{a}.type_as({b})", "{a}.to({b})", "{a}.type(torch.float)"),
    *("{a}.cpu()", "{a}.to('cpu', torch.float32)", "{a}.to(torch.float32, copy=True)"),
    *("{a}.double().float()", "{a}.bfloat16().to({a}.dtype)", "{a}.to(torch.float64).type_as({a})"),
)
OTHER_DTYPES = ("{a}.double()", "{a}.to(torch.float64)", "{a}.to(dtype=torch.bfloat16)")

# Some of these are views, and some cannot be.
RESHAPED_TRANSPOSES = (
    *("{a}.transpose(0, 1).reshape(-1)", "{a}.transpose(-1, -2).reshape({a}.shape)"),
    *("{a}.transpose(-1, -2).contiguous()", "{a}.transpose(0, -1).reshape(4, -1)"),
    *("{a}.transpose(0, -1).unflatten(0, (2, 2))", "{a}.transpose(0, 1).flatten(0, 1)"),
    *("{a}.movedim(1, -1).reshape(-1, 4)", "{a}.flatten(1).t().reshape(2, -1)"),
    *("{a}.flatten(1).t().reshape(2, -1, {a}.size(0))", "{a}.mT.mT.reshape(-1)"),
)

# Each with the members that it has besides `sample` and `log_prob`.
_CONTINUOUS = ("rsample()", "mean", "entropy()", "variance")
DISTRIBUTIONS = (
    ("Normal({a}, 1.0)", _CONTINUOUS),
    ("Normal({b}, {a}.exp())", _CONTINUOUS),
    ("LogNormal({a}.clamp(-3, 3), 0.5)", _CONTINUOUS),
    ("Laplace({a}, F.softplus({b}) + 1)", _CONTINUOUS),
    ("Beta({a}.abs() + 1, {b}.abs() + 1)", _CONTINUOUS),
    ("Bernoulli(logits={a})", ("probs", "entropy()")),
    ("Categorical(logits={a})", ("probs", "logits", "entropy()")),
)

COPIES = ("{a}.clone()", "{a}.clone()", "torch.clone({a})", "{a} + 0", "{a}[:, [3, 2, 1, 0]]")

# Smaller or reshaped pieces of a whole tensor; some are views and some are copies.
PIECES = (
    *("{a}[:, :2]", "{a}[:, 2:]", "{a}[..., 1:]", "{a}[0]", "{a}[:, 1]", "{a}.narrow(1, 0, 2)"),
    *("{a}.view(-1)", "{a}.flatten(1)", "{a}.reshape(-1, 4)", "{a}.unsqueeze(1)"),
    *("{a}.select(1, 0)", "{a}.transpose(0, 1)", "{a}[:, [0, 2]]", "{a}[:, :2].clone()"),
    *("{a}.chunk(2, dim=1)[0]", "{a}.split(2, 1)[1]", "{a}.unbind(1)[0]", "{a}.detach()"),
)

AUGMENTED_ASSIGNMENTS = (
    *["{a} += {b}"] * 5,
    *("{a} -= {b}", "{a} *= {b}", "{a} += 0.5 * {b}", "{a} /= {b}.abs() + 1"),
    *("{a} += 1", "{a} *= 0.5", "{a} /= 2", "{a} -= 0.1", "{a} **= 2"),
    *("{a} -= {a}.mean()", "{a} /= {a}.norm()", "{a} /= {a}.sum()", "{a} /= {a}.std()"),
    "{a} -= {a}.max(-1, keepdim=True)[0]",
)

INDEX_WRITES = (
    *("{a}[0] = 0", "{a}[..., 0] = 1.0", "{a}[..., :1] = {b}[..., :1] * 2", "{a}[{a} < 0] = 0"),
    *("{a}[{b} > 1] = 1.0", "{a}[..., 0] += 1", "{a}[..., 1:] *= 0.5", "{a}[[0, 1]] = 0.5"),
    *("{a}[..., 0] = {a}[..., 1] + 1", "{a}[..., 0] = torch.sin({a}[..., 0])"),
    *("{a}[..., :1] = {a}[..., :1].sigmoid()", "{a}[0] = {a}[0].clone() ** 2"),
)

# Each returns `{a}`, so it can stand alone or be assigned.
WRITING_METHODS = (
    *("{a}.add_({b})", "{a}.add_(1)", "{a}.sub_({b}, alpha=0.1)", "{a}.mul_(0.5)", "{a}.mul_({b})"),
    *("{a}.div_(2)", "{a}.clamp_(-1, 1)", "{a}.clamp_min_(0)", "{a}.relu_()", "torch.relu_({a})"),
    *("{a}.sigmoid_()", "{a}.tanh_()", "{a}.exp_()", "{a}.abs_()", "{a}.neg_()", "{a}.pow_(2)"),
    *("{a}.masked_fill_({b} > 1, 0.0)", "{a}.copy_({b} * 2)", "{a}.mul_(2).add_(1)"),
    *("{a}.addcmul_({b}, {b})", "{a}.lerp_({b}, 0.1)", "{a}.unsqueeze_(0).squeeze_(0)"),
)

INPLACE_FUNCTIONS = (
    *["F.relu({a}, inplace=True)"] * 2,
    *("F.relu({a}, True)", "F.leaky_relu({a}, 0.2, inplace=True)", "F.elu({a}, inplace=True)"),
    *("F.silu({a}, inplace=True)", "F.hardtanh({a}, inplace=True)", "F.relu6({a}, inplace=True)"),
    *("F.dropout({a}, 0.2, inplace=True)", "F.dropout({a}, 0.2, False, inplace=True)"),
)

LOSSES = (
    *("{a}.sum()", "{a}.mean()", "{a}.pow(2).mean()", "{a}.abs().sum()"),
    "F.mse_loss({a}, torch.zeros_like({a}))",
)
