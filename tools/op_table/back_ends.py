"""Allows for kernels that a probe on one CPU does not reach.

A CPU build has the node classes of CUDA's kernels too, generated from `derivatives.yaml`, and
fake tensors go through CUDA's autocast.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from inplace_lint.models.torch.op_table.behaviour import Behaviour, Certainty, Saved
from inplace_lint.models.torch.op_table.merge import group_saves, split_saves
from tools.op_table.sample import Sample

_RNN_STATE = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")
_CELL_BIASES = {"input_bias": ("bias_ih",), "hidden_bias": ("bias_hh",)}
# The layers that have a kernel of their own on CUDA: its node, and which of the layer's tensors
# (by name) and results (by position) each of the kernel's is.
_KERNELS: dict[str, tuple[str, dict[str, tuple[str | int, ...]]]] = {
    **dict.fromkeys(
        ("torch.nn.GRU", "torch.nn.LSTM", "torch.nn.RNN"),
        (
            "CudnnRnnBackward0",
            {"input": ("input",), "hx": ("hx",), "weight": _RNN_STATE, "result0": (0,)},
        ),
    ),
    "torch.nn.GRUCell": ("ThnnFusedGruCellBackward0", {"hx": ("hx",), **_CELL_BIASES}),
    "torch.nn.LSTMCell": (
        "ThnnFusedLstmCellBackward0",
        {"result0": (0,), "result1": (1,), **_CELL_BIASES},
    ),
}
# CUDA's nodes that keep what the CPU's do, by a part of the operation's name.
_EQUIVALENT_NODES = {
    "batchnorm": ("CudnnBatchNormBackward0",),
    "instancenorm": ("CudnnBatchNormBackward0",),
    "rmsnorm": ("FusedRmsNormBackward0",),
    "dropout": ("NativeDropoutBackward0",),
    "ctcloss": ("CudnnCtcLossBackward0",),
    "gridsample": ("CudnnGridSamplerBackward0",),
    "attention": tuple(
        f"ScaledDotProduct{kernel}AttentionBackward0" for kernel in ("Flash", "Efficient", "Cudnn")
    ),
}
_AUTOCAST_ON_CUDA_ONLY = {"addmv", "addr", "multi_dot", "mv"}
_LOW_PRECISION = {"cpu": torch.bfloat16, "cuda": torch.float16}
_FAKE = FakeTensorMode(allow_non_fake_inputs=True)


def on_any_back_end(sample: Sample, tensors: Sequence[str], facts: Behaviour) -> Behaviour:
    name, saves = sample.name, split_saves(facts.saves)
    # Across processes, a custom Function runs that does not keep the running statistics.
    if name == "torch.nn.SyncBatchNorm":
        saves |= {key: Certainty.MAYBE for key in saves if tensors[key[0]].startswith("running_")}
    # With more than two operands, opt_einsum may choose the order of the products.
    if name == "torch.einsum" and len(tensors) > 2:
        saves = dict.fromkeys(saves, Certainty.MAYBE)
    makes_a_graph = bool(facts.gradients_to) and not facts.writes
    return replace(
        facts,
        saves=group_saves(saves),
        gpu_saves=_gpu_saves(name, tensors, facts),
        autocasts=facts.autocasts or name.rpartition(".")[2] in _AUTOCAST_ON_CUDA_ONLY,
        upcasts_on=tuple(d for d in _LOW_PRECISION if makes_a_graph and _upcasts(sample, d)),
    )


def gpu_nodes(name: str) -> frozenset[str]:
    plain = name.lower().replace("_", "")
    names = [each for part, nodes in _EQUIVALENT_NODES.items() if part in plain for each in nodes]
    names += _KERNELS.get(name, ())[:1]
    return frozenset(_node_class(each).__name__ for each in names)


def _node_class(name: str) -> Any:
    return getattr(torch._C._functions, name)


def _gpu_saves(name: str, tensors: Sequence[str], facts: Behaviour) -> tuple[Saved, ...]:
    """One node keeps them all, whichever tensor needs grad."""
    node, meanings = _KERNELS.get(name, ("", {}))
    kept = [
        each
        for argument, ours in meanings.items()
        if hasattr(_node_class(node), f"_raw_saved_{argument}")
        for each in ours
    ]
    keys = [(each, True) for each in kept if isinstance(each, int)]
    keys += [(tensors.index(each), False) for each in kept if each in tensors]
    return group_saves(
        {(*key, slot): Certainty.ALWAYS for key in keys for slot in facts.gradients_to}
    )


class _FirstKernel(Exception):
    """Ends a call early. Its argument says whether the kernel gives float32."""


class _StopAtFirstKernel(TorchDispatchMode):  # type: ignore[no-untyped-call]
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.namespace != "aten" or func.is_view:
            return func(*args, **kwargs)
        names = [each.name for each in func._schema.arguments]
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        raise _FirstKernel(given.get("dtype") == torch.float32 or bool(given.get("half_to_float")))


def _upcasts(sample: Sample, device: str) -> bool:
    """Whether the first thing that autocast does with low-precision arguments is to widen them."""

    def fake(tensor: torch.Tensor) -> torch.Tensor:
        dtype = _LOW_PRECISION[device] if tensor.is_floating_point() else tensor.dtype
        return torch.empty(tensor.shape, dtype=dtype, device=device)

    target = sample.build()
    torch.set_autocast_enabled(device, True)  # `torch.autocast` refuses a device that is absent
    try:
        with _FAKE:
            call = sample.map_tensors(fake)
            with _StopAtFirstKernel():  # type: ignore[no-untyped-call]
                target(*call.args, **call.kwargs)
    except _FirstKernel as stop:
        return bool(stop.args[0])
    except (RuntimeError, ValueError, TypeError):  # it refuses that precision, or autocast
        pass
    finally:
        torch.set_autocast_enabled(device, False)
    return False
