"""Proves that `h + x` has the dtype that `h += x` leaves, where it might be promoted."""

from ...autograd.data_types import DataType, promoted
from ...autograd.tensors import Tensor
from ...guards import FALSE
from ...interpreter.values import Sort, Unknown, Value, is_constant, options_of
from ...models.torch.context import Application, tensor_in
from .trace import Trace, behaviour_of

_SELECTORS = ("mask", "index", "indices")  # parameters whose dtype never reaches the result


def is_kept(trace: Trace, application: Application, target: Tensor) -> bool:
    is_widened = target.dtype.is_float is False and "cum" in application.name
    if application.autocast != FALSE or is_widened:  # autocast leaves only in-place ops alone
        return False
    facts, values = behaviour_of(application), application.given.values()
    if facts is None:
        return False
    others = set(facts.tensors) - {0, *(facts.slots.get(name) for name in _SELECTORS)}
    return all(_yields_to(trace, target, values[slot]) for slot in others)


def _yields_to(trace: Trace, target: Tensor, operand: Value) -> bool:
    for _, value in options_of(operand):
        is_number = isinstance(value, Unknown) and value.sort in (Sort.NUMBER, Sort.PLAIN)
        if is_number or is_constant(value):
            continue
        tensor = tensor_in(value)
        if tensor is None:
            return False
        pairs = [(_dtype_of(trace, each), each.geometry.rank) for each in (target, tensor)]
        if promoted(pairs) is not pairs[0][0]:
            return False
    return True


def _dtype_of(trace: Trace, tensor: Tensor) -> DataType:
    """A layer such as `Linear` refuses to mix dtypes, so its result's is also its input's."""
    for each in () if tensor.dtype.name else trace.applications(tensor.storage):
        given = tensor_in(each.given.get(0))
        if given and given.dtype is tensor.dtype and each.results and each.autocast == FALSE:
            facts = behaviour_of(each)
            if facts and facts.autocasts:
                return each.results[0].dtype
    return tensor.dtype
