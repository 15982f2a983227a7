"""The measured table of torch's operations and layers, which `python -m tools.op_table` writes."""

from .reading import backward_nodes, behaviour, has_operation, layer, members, operations_with

__all__ = ["backward_nodes", "behaviour", "has_operation", "layer", "members", "operations_with"]
