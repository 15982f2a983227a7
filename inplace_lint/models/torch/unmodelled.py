"""The public members of torch's classes that have no model. What they touch is undecided."""

from ...give_ups import Reason
from ...interpreter.values import Arguments, Unknown, Value
from .context import Torch, opaque

# Sparse, quantised and nested tensors, raw memory, and what has been deprecated or removed.
TENSOR_METHODS = frozenset(
    """
    apply_ map_ map2_ float_power_ istft index hash_tensor is_distributed is_shared
    module_load slice_inverse
    unsafe_split_with_sizes cdouble cfloat chalf resize resize_as storage untyped_storage
    ccol_indices col_indices crow_indices row_indices indices values coalesce smm sspaddmm
    sparse_mask sparse_resize_ sparse_resize_and_clear_ resize_as_sparse_ to_mkldnn
    to_padded_tensor to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr
    dequantize int_repr q_per_channel_scales q_per_channel_zero_points
    eig lstsq reinforce solve symeig
    """.split()
)
MODULE_METHODS = frozenset({"forward", "get_extra_state", "set_extra_state"})  # a subclass's


def call(name: str, torch: Torch, given: Arguments) -> Value:
    inputs = [each for value in given.values() for each in torch.operands(value)]
    torch.vm.give_up(Reason.OPERATION, name)
    torch.graph.note_unseen_use([tensor for _, tensor in inputs], name)
    passes, result = torch.guards.doubtful(f"whether `{name}` passes gradients"), Unknown()
    doubted = [(torch.guards.both(guard, passes), tensor) for guard, tensor in inputs]
    opaque(result).provenance = torch.provenance(name, doubted)
    return result
