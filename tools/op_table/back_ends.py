"""Allows for kernels that a probe on one CPU does not reach."""

from collections.abc import Sequence
from dataclasses import replace

from inplace_lint.models.torch.behaviour import Behaviour, Certainty
from inplace_lint.models.torch.op_merge import group_saves, split_saves

_CUDNN_SAVES_OUTPUT = {"torch.nn.GRU", "torch.nn.LSTM", "torch.nn.RNN"}
_AUTOCAST_ON_CUDA_ONLY = {"addmv", "addr", "multi_dot", "mv"}


def on_any_back_end(name: str, tensors: Sequence[str], facts: Behaviour) -> Behaviour:
    saves = split_saves(facts.saves)
    if name in _CUDNN_SAVES_OUTPUT:
        for slot in facts.gradients_to:
            saves.setdefault((0, True, slot), Certainty.MAYBE)
    # Across processes, a custom Function runs that does not keep the running statistics.
    if name == "torch.nn.SyncBatchNorm":
        saves |= {key: Certainty.MAYBE for key in saves if tensors[key[0]].startswith("running_")}
    # With more than two operands, opt_einsum may choose the order of the products.
    if name == "torch.einsum" and len(tensors) > 2:
        saves = dict.fromkeys(saves, Certainty.MAYBE)
    autocasts = facts.autocasts or name.rpartition(".")[2] in _AUTOCAST_ON_CUDA_ONLY
    return replace(facts, saves=group_saves(saves), autocasts=autocasts)
