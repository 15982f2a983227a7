"""Calls of functions and methods for which torch's own samples are missing or unrepresentative."""

from collections.abc import Iterator
from typing import Any

import torch

from tools.op_table.inputs import floats, image, indices, mask
from tools.op_table.sample import Sample
from tools.op_table.spellings import spellings

_ACTIVATIONS = """
    alpha_dropout celu dropout dropout2d elu feature_alpha_dropout gelu glu gumbel_softmax
    hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish normalize relu relu6
    rrelu selu sigmoid silu softplus softshrink softsign tanh tanhshrink
"""
_PAIRWISE = """
    binary_cross_entropy binary_cross_entropy_with_logits cosine_similarity cross_entropy
    hinge_embedding_loss huber_loss kl_div l1_loss mse_loss multilabel_soft_margin_loss
    pairwise_distance poisson_nll_loss smooth_l1_loss soft_margin_loss
"""


def function_samples() -> Iterator[Sample]:
    groups = (_operators(), _products(), _views(), _writes(), _reductions(), _network(), _spatial())
    for group in groups:
        yield from group


def _ops(names: str, *args: Any, **kwargs: Any) -> Iterator[Sample]:
    for name in names.split():
        for spelling in spellings(name):
            yield Sample(spelling, args, kwargs)


def _functional(names: str, *args: Any, **kwargs: Any) -> Iterator[Sample]:
    return _ops(" ".join(f"nn.functional.{name}" for name in names.split()), *args, **kwargs)


def _dunders(names: str, *args: Any) -> Iterator[Sample]:
    for name in names.split():
        yield from _ops(f"__{name}__ __r{name}__ __i{name}__", *args)


def _operators() -> Iterator[Sample]:
    x = floats(2, 3, 4)
    for other in (floats(2, 3, 4), floats(4)):
        yield from _dunders("add sub mul div truediv floordiv mod pow", x, other)
        yield from _ops("__eq__ __ne__ __lt__ __le__ __gt__ __ge__", x, other)
        yield from _ops("add sub mul div true_divide pow rsub max min", x, other)
    yield from _ops("__neg__ __pos__ __abs__ relu clone", x)
    yield from _dunders("and or xor lshift rshift", indices(3, 4), indices(3, 4))
    yield from _ops("__invert__", mask(3, 4))
    yield from _ops("add sub", x, 0.5, floats(2, 3, 4))
    yield from _ops("addcmul addcdiv", x, 0.5, floats(2, 3, 4), floats(2, 3, 4))
    yield from _ops("addcmul addcdiv lerp clamp", x, floats(2, 3, 4), floats(2, 3, 4))
    yield from _ops("div", x, floats(4), rounding_mode="floor")
    yield from _ops("clamp", x, 0.2, 0.8)
    yield from _ops("clamp_min clamp_max", x, floats(4))
    yield Sample("torch.where", (mask(2, 3, 4), x, floats(2, 3, 4)))
    yield Sample("torch.where", (mask(2, 3, 4),))
    yield Sample("Tensor.where", (x, mask(2, 3, 4), floats(2, 3, 4)))
    yield from _ops("polygamma special.polygamma", 1, x)
    yield from _ops("polygamma", x, 1)
    yield from _ops("complex polar", x, floats(2, 3, 4))
    yield from _ops("view_as_complex", floats(3, 4, 2))
    yield from _ops("view_as_real imag", torch.complex(x, x))


def _products() -> Iterator[Sample]:
    # Operands that must be broadcast are copied, but these are the common shapes.
    for left, right in (((3, 4), (4, 5)), ((2, 3, 4), (2, 4, 5)), ((2, 3, 4, 5), (2, 3, 5, 4))):
        yield from _ops("matmul __matmul__", floats(*left), floats(*right))
        yield from _ops("__rmatmul__", floats(*right), floats(*left))
    yield from _ops("matmul __matmul__", floats(2, 3, 4), floats(4, 5))
    yield from _ops("slogdet", floats(3, 3))
    yield from _ops("addmm", floats(3, 5), floats(3, 4), floats(4, 5))
    yield from _ops("addmm", floats(3, 5), 1, -2, floats(3, 4), floats(4, 5))
    yield from _ops("einsum", "ij->ji", floats(3, 4))
    yield from _ops("einsum", "ij->i", floats(3, 4))
    yield from _ops("einsum", "ij,jk->ik", floats(3, 4), floats(4, 5))
    yield from _ops("einsum", "bij,bjk->ibk", floats(2, 3, 4), floats(2, 4, 5))
    yield from _ops("einsum", "bhid,bhjd->bhij", floats(2, 3, 4, 5), floats(2, 3, 4, 5))
    yield from _ops("einsum", "ij,jk,kl->il", floats(3, 4), floats(4, 5), floats(5, 2))
    for x in (floats(3, 4), floats(2, 3, 4)):
        yield from _functional("linear", x, floats(5, 4), floats(5))
        yield from _functional("bilinear", x, x.clone(), floats(5, 4, 4), floats(5))
    for shape, dropout in (((2, 2, 3, 4), 0.0), ((2, 2, 3, 4), 0.1), ((2, 3, 4), 0.0)):
        q, k, v = (floats(*shape) for _ in range(3))
        yield from _functional("scaled_dot_product_attention", q, k, v, floats(3, 3), dropout)


def _views() -> Iterator[Sample]:
    x = floats(2, 3, 4)
    yield from _ops("contiguous flatten ravel", x)
    yield from _ops("contiguous clone", image(2), memory_format=torch.channels_last)
    yield from _ops("flatten", x, 1)
    yield from _ops("reshape view", x, (6, 4))
    yield from _ops("reshape view", x, (2, 3, 2, 2))
    yield from _ops("reshape_as view_as", x, floats(6, 4))
    yield from _ops("unflatten", x, 2, (2, 2))
    yield from _ops("squeeze", floats(3, 1, 4))
    yield from _ops("squeeze", floats(3, 1, 4), 1)
    yield from _ops("unsqueeze", x, 1)
    yield from _ops("expand broadcast_to", floats(3, 1, 4), (3, 2, 4))
    yield from _ops("expand_as", floats(3, 1, 4), floats(3, 2, 4))
    yield from _ops("transpose movedim", x, 0, 1)
    yield from _ops("permute", x, (2, 0, 1))
    yield from _ops("t", floats(3, 4))
    yield from _ops("chunk split unsafe_chunk unsafe_split", x, 2, 2)
    yield from _ops("split split_with_sizes", x, [1, 3], 2)
    yield from _ops("repeat tile", x, (2, 2, 2))
    yield from _ops("repeat_interleave", x, 2, 1)
    yield from _ops("repeat_interleave", x, torch.tensor([1, 2, 1]), 1)
    yield from _ops("cat stack", [x, floats(2, 3, 4)], 1)
    yield from _ops("hstack vstack dstack column_stack", [x, floats(2, 3, 4)])
    for count in (1, 2, 3):
        vectors = [floats(3) for _ in range(count)]
        yield from _ops("atleast_1d atleast_2d atleast_3d block_diag", *vectors)
        yield from _ops("broadcast_tensors", *(floats(*[3] * n) for n in range(1, count + 1)))
        yield from _ops("meshgrid cartesian_prod", *vectors)
    yield from _ops("meshgrid", [floats(3), floats(4)])


def _writes() -> Iterator[Sample]:
    x, y, rows = floats(3, 4), floats(3, 4), torch.tensor([0, 2])
    for name in ("bernoulli", "cauchy", "exponential", "log_normal", "normal", "random", "uniform"):
        yield Sample(f"Tensor.{name}_", (x,))
    for name in ("bernoulli", "fill", "fill_diagonal", "geometric"):
        yield Sample(f"Tensor.{name}_", (x, 0.5))
    yield Sample("Tensor.random_", (x, 0, 5))
    yield Sample("Tensor.copy_", (x, y))
    yield Sample("torch.normal", (x, y))
    yield from _ops("bernoulli poisson", x)
    yield from _ops("masked_fill", x, mask(3, 4), 0.5)
    yield from _ops("masked_scatter", x, mask(3, 4), y)
    yield from _ops("masked_select", x, mask(3, 4))
    yield from _ops("index_put", x, (rows,), floats(2, 4))
    yield from _ops("index_add index_copy", x, 0, rows, floats(2, 4))
    yield from _ops("index_fill", x, 0, rows, 0.5)
    yield from _ops("index_select", x, 0, rows)
    yield from _ops("gather", x, 1, indices(3, 4))
    yield from _ops("take_along_dim", x, indices(3, 4), 1)
    yield from _ops("take_along_dim", x, indices(3, 2))
    yield from _ops("scatter scatter_add", x, 1, indices(3, 4), y)


def _reductions() -> Iterator[Sample]:
    x = floats(2, 3, 4)
    both = "sum mean prod max min median nanmedian std var std_mean var_mean argmax argmin all any"
    yield from _ops(f"{both} norm unique unique_consecutive nonzero", x)
    yield from _ops(f"{both} norm softmax log_softmax logsumexp cumsum cumprod", x, dim=1)
    yield from _ops("sum mean prod softmax log_softmax cumsum", x, dim=1, dtype=torch.float64)
    yield from _functional("softmax log_softmax softmin", x, dim=1)
    yield from _functional("softmax log_softmax softmin", x, dim=1, dtype=torch.float64)
    yield from _ops("linalg.norm linalg.vector_norm", x, dim=1)
    yield from _ops("norm linalg.norm linalg.vector_norm", floats(3, 4))
    for correction in (0, 1):  # without one, the weights for reliability are not kept
        weights = {"fweights": indices(4) + 1, "aweights": floats(4)}
        yield from _ops("cov", floats(3, 4), correction=correction, **weights)
    yield from _ops("dist cdist", floats(3, 4), floats(3, 4))
    yield from _ops("cdist", floats(30, 4), floats(30, 4))  # large inputs take another route


def _network() -> Iterator[Sample]:
    x = image(2)
    a, b, c = (floats(3, 4) for _ in range(3))
    yield from _functional(_ACTIVATIONS, x)
    yield from _functional("dropout1d", image(1))
    yield from _functional("dropout3d", image(3))
    yield from _ops("dropout alpha_dropout feature_dropout", x, 0.5, True)
    yield from _ops("selu celu rrelu hardshrink sigmoid tanh", x)
    yield from _functional("threshold", x, 0.5, 0.0)
    yield from _ops("prelu nn.functional.prelu", x, floats(4))
    yield from _functional("batch_norm instance_norm", x, *(floats(4) for _ in range(4)))
    yield from _functional("group_norm", x, 2, floats(4), floats(4))
    yield from _ops("layer_norm nn.functional.layer_norm", x, (4,), floats(4), floats(4))
    yield from _ops("rms_norm nn.functional.rms_norm", x, (4,), floats(4))
    yield from _functional("embedding embedding_bag", indices(2, 3), floats(5, 4))
    bags = (indices(4), floats(5, 4), torch.tensor([0, 2]))
    yield from _functional("embedding_bag", *bags, mode="sum", per_sample_weights=floats(4))
    yield from _functional(
        "embedding_bag", *bags[:2], torch.tensor([0, 2, 4]), include_last_offset=True
    )
    yield from _functional("embedding_bag", *bags[:2], torch.tensor([0, 1, 3]), padding_idx=0)
    yield from _functional(
        "embedding_bag", indices(2, 3), floats(5, 4), mode="sum", per_sample_weights=floats(2, 3)
    )
    yield Sample("torch._weight_norm", (a, floats(3, 1), 0))
    yield from _functional("one_hot", indices(2, 3))
    yield from _functional(_PAIRWISE, a, b)
    yield from _functional("binary_cross_entropy binary_cross_entropy_with_logits", a, b, c)
    yield from _functional("binary_cross_entropy_with_logits", a, b, c, pos_weight=floats(4))
    yield from _functional("cross_entropy multilabel_soft_margin_loss", a, b, floats(4))
    yield from _functional("cross_entropy nll_loss", a, indices(3), floats(4))
    yield from _functional("cross_entropy nll_loss", x, indices(2, 4, 4), floats(4))
    yield from _functional("gaussian_nll_loss margin_ranking_loss triplet_margin_loss", a, b, c)
    yield from _ops("cosine_similarity pairwise_distance", a, b)
    yield from _functional("cosine_embedding_loss", a, b, torch.ones(3))
    lengths = (torch.full((2,), 5), torch.full((2,), 2))
    yield from _functional("ctc_loss", floats(5, 2, 4), indices(2, 2) + 1, *lengths)


def _spatial() -> Iterator[Sample]:
    for n in (1, 2, 3):
        x, weight = image(n), floats(4, 4, *[3] * n)
        for prefix in ("", "nn.functional."):
            yield from _ops(f"{prefix}conv{n}d {prefix}conv_transpose{n}d", x, weight, floats(4))
            for size, padding in ((3, "valid"), (3, "same"), (2, "same")):  # an even one pads first
                kernel = floats(4, 4, *[size] * n)
                yield from _ops(f"{prefix}conv{n}d", x, kernel, floats(4), padding=padding)
        yield from _functional(f"avg_pool{n}d max_pool{n}d max_pool{n}d_with_indices", x, 2)
        yield from _functional(f"adaptive_avg_pool{n}d adaptive_max_pool{n}d", x, 2)
        yield from _ops(f"max_pool{n}d", x, 2)
        yield from _functional(f"lp_pool{n}d", x, 2, 2)
        yield from _functional(f"max_unpool{n}d", x, indices(*x.shape), 2)
        yield from _functional("pad", x, (1, 1) * n)
        yield from _functional("interpolate upsample", x, scale_factor=2)
    x = image(2)
    yield from _functional("upsample_bilinear upsample_nearest", x, scale_factor=2)
    yield from _functional("pixel_shuffle pixel_unshuffle channel_shuffle unfold", x, 2)
    yield from _ops("pixel_shuffle pixel_unshuffle channel_shuffle", x, 2)
    yield from _functional("local_response_norm", x, 2)
    yield from _functional("fold", floats(2, 8, 9), 4, 2)
    yield from _functional("affine_grid", floats(2, 2, 3), (2, 4, 4, 4))
    yield from _functional("grid_sample", x, floats(2, 3, 3, 2))
