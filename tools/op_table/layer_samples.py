"""Calls of `nn` layers, at the shapes that models use."""

from collections.abc import Iterator
from typing import Any

import torch

from tools.op_table.inputs import floats, image, indices, mask
from tools.op_table.sample import Sample

_WITHOUT_ARGUMENTS = """
    AlphaDropout CELU Dropout Dropout2d ELU FeatureAlphaDropout Flatten GELU GLU Hardshrink
    Hardsigmoid Hardswish Hardtanh Identity LeakyReLU LogSigmoid LogSoftmax Mish PReLU ReLU ReLU6
    RReLU SELU SiLU Sigmoid Softmax Softmax2d Softmin Softplus Softshrink Softsign Tanh Tanhshrink
"""
_PAIRWISE = """
    BCELoss BCEWithLogitsLoss CosineSimilarity CrossEntropyLoss HingeEmbeddingLoss HuberLoss
    KLDivLoss L1Loss MSELoss MultiLabelSoftMarginLoss PairwiseDistance PoissonNLLLoss
    SmoothL1Loss SoftMarginLoss
"""


def layer_samples() -> Iterator[Sample]:
    for group in (_simple(), _spatial(), _losses(), _recurrent(), _attention()):
        yield from group


def _layers(names: str, *args: Any, **constructor: Any) -> Iterator[Sample]:
    for name in names.split():
        yield Sample(f"torch.nn.{name}", args, constructor=constructor)


def _simple() -> Iterator[Sample]:
    yield from _layers(_WITHOUT_ARGUMENTS, image(2))
    yield from _layers("Dropout1d", image(1))
    yield from _layers("Dropout3d", image(3))
    yield from _layers("Threshold", image(2), threshold=0.5, value=0.0)
    yield from _layers("Unflatten", image(2), dim=1, unflattened_size=(2, 2))
    for features in (floats(3, 4), floats(2, 3, 4)):
        yield from _layers("Linear", features, in_features=4, out_features=5)
        yield from _layers("LazyLinear", features, out_features=5)
        yield from _layers("LayerNorm RMSNorm", features, normalized_shape=4)
        yield from _layers(
            "Bilinear", features, features.clone(), in1_features=4, in2_features=4, out_features=5
        )
    yield from _layers("Embedding EmbeddingBag", indices(2, 3), num_embeddings=5, embedding_dim=4)
    yield from _layers("BatchNorm1d", floats(3, 4), num_features=4)
    yield from _layers("SyncBatchNorm", image(2), num_features=4)
    yield from _layers("GroupNorm", image(2), num_groups=2, num_channels=4)
    yield from _layers("LocalResponseNorm", image(2), size=2)
    yield from _layers("ChannelShuffle", image(2), groups=2)
    yield from _layers("PixelShuffle", image(2), upscale_factor=2)
    yield from _layers("PixelUnshuffle", image(2), downscale_factor=2)
    yield from _layers("Unfold", image(2), kernel_size=2)
    yield from _layers("Fold", floats(2, 8, 9), output_size=4, kernel_size=2)
    yield from _layers("UpsamplingBilinear2d UpsamplingNearest2d", image(2), scale_factor=2)


def _spatial() -> Iterator[Sample]:
    for n in (1, 2, 3):
        x = image(n)
        convolution = {"out_channels": 2, "kernel_size": 3, "padding": 1}
        yield from _layers(f"Conv{n}d ConvTranspose{n}d", x, in_channels=4, **convolution)
        yield from _layers(f"LazyConv{n}d LazyConvTranspose{n}d", x, **convolution)
        yield from _layers(f"BatchNorm{n}d InstanceNorm{n}d", x, num_features=4)
        yield from _layers(f"LazyBatchNorm{n}d LazyInstanceNorm{n}d", x)
        yield from _layers(f"AvgPool{n}d MaxPool{n}d", x, kernel_size=2)
        yield from _layers(f"LPPool{n}d", x, norm_type=2, kernel_size=2)
        yield from _layers(f"AdaptiveAvgPool{n}d AdaptiveMaxPool{n}d", x, output_size=2)
        yield from _layers(f"MaxUnpool{n}d", x, indices(*x.shape), kernel_size=2)
        yield from _layers(f"ConstantPad{n}d", x, padding=1, value=0.0)
        for kind in ("Circular", "Reflection", "Replication", "Zero"):
            yield from _layers(f"{kind}Pad{n}d", x, padding=1)
        yield from _layers("Upsample", x, scale_factor=2)
        if n > 1:
            yield from _layers(f"FractionalMaxPool{n}d", x, kernel_size=2, output_size=2)


def _losses() -> Iterator[Sample]:
    a, b, c = (floats(3, 4) for _ in range(3))
    yield from _layers(_PAIRWISE, a, b)
    yield from _layers("CrossEntropyLoss MultiMarginLoss NLLLoss", a, indices(3))
    yield from _layers("CrossEntropyLoss NLLLoss", image(2), indices(2, 4, 4))
    yield from _layers("NLLLoss2d", image(2), indices(2, 4, 4))
    yield from _layers("MultiLabelMarginLoss", a, indices(3, 4))
    yield from _layers("CosineEmbeddingLoss", a, b, torch.ones(3))
    yield from _layers("GaussianNLLLoss MarginRankingLoss", a, b, c)
    yield from _layers("TripletMarginLoss TripletMarginWithDistanceLoss", a, b, c)
    lengths = (torch.full((2,), 5), torch.full((2,), 2))
    yield from _layers("CTCLoss", floats(5, 2, 4), indices(2, 2) + 1, *lengths)
    yield from _layers(
        "AdaptiveLogSoftmaxWithLoss",
        floats(3, 8),
        torch.tensor([0, 1, 4]),
        in_features=8,
        n_classes=6,
        cutoffs=[3],
    )


def _recurrent() -> Iterator[Sample]:
    sizes = {"input_size": 4, "hidden_size": 5}
    yield from _layers("GRUCell RNNCell", floats(3, 4), floats(3, 5), **sizes)
    yield from _layers("LSTMCell", floats(3, 4), (floats(3, 5), floats(3, 5)), **sizes)
    # As many steps as sequences, so that the state fits with `batch_first` too.
    x = floats(3, 3, 4)
    for layers, directions in ((1, 1), (2, 1), (1, 2)):
        shape = {**sizes, "num_layers": layers, "bidirectional": directions == 2}
        h, c = (floats(layers * directions, 3, 5) for _ in range(2))
        yield from _layers("GRU RNN", x, h, **shape)
        yield from _layers("LSTM", x, (h, c), **shape)
        yield from _layers("LSTM", x, (floats(layers * directions, 3, 2), c), **shape, proj_size=2)


def _attention() -> Iterator[Sample]:
    q, k, v = (floats(3, 3, 4) for _ in range(3))
    yield from _layers("MultiheadAttention", q, k, v, embed_dim=4, num_heads=2)
    yield from _layers("MultiheadAttention", q, k, v, mask(3, 3), embed_dim=4, num_heads=2)
