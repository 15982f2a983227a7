"""Compares the table with all of `op_db`'s samples, of which the generator measures only some."""

from collections.abc import Iterator
from contextlib import suppress

from torch.testing._internal.common_methods_invocations import op_db

from inplace_lint.models.torch import op_table
from inplace_lint.models.torch.op_table.behaviour import Argument, Certainty, Given
from inplace_lint.models.torch.op_table.merge import split_saves
from tools.op_table.probe import probe, tensor_names
from tools.op_table.sample import Sample, tensors_in
from tools.op_table.signatures import overload_of
from tools.op_table.spellings import spellings
from tools.op_table.torch_samples import dense_copy, usual_calls

# Which operand these copy depends on the ranks, which the linter's model of them looks at.
_BY_RANK = frozenset({"matmul", "__rmatmul__"})
# These entries take the weight first, and then call the operation with the indices first.
_SWAPPED = frozenset({"nn.functional.embedding", "nn.functional.embedding_bag"})


def disagreements() -> Iterator[str]:
    for info in op_db:
        name = next(filter(op_table.has_operation, spellings(info.name)), None)
        if not name or not info.supports_autograd or info.name in _BY_RANK:
            continue
        found: dict[str, Sample] = {}
        for args, kwargs in usual_calls(info):
            args = args[::-1] if info.name in _SWAPPED else args
            sample = Sample(name, args, kwargs).map_tensors(dense_copy)
            with suppress(Exception):  # some entries wrap their op, and take other arguments
                found |= dict.fromkeys(_differences(sample), sample)
        for difference, sample in found.items():
            shown = sample.map_tensors(lambda tensor: list(tensor.shape))  # type: ignore[arg-type, return-value]
            yield f"{name}: {difference}, given {shown.args} {dict(shown.kwargs)}"


def _described(value: object) -> Given:
    if tensors_in(value):
        return Argument.TENSOR
    if isinstance(value, list | tuple) and len(set(value)) == 1:
        value = value[0]
    return value if value is None or isinstance(value, int | float | str) else Argument.UNKNOWN


def _differences(sample: Sample) -> Iterator[str]:
    target = sample.build()
    names, binding = tensor_names(sample, target), overload_of(sample).bind(sample)
    slots = [binding.slots[name][0] for name in names]
    keywords = tuple((name, _described(value)) for name, value in sample.kwargs.items())
    table = op_table.behaviour(sample.name, tuple(map(_described, sample.args)), keywords)
    assert table is not None
    measured, claimed = probe(sample, target), split_saves(table.saves)
    saved = {
        (index if is_output else slots[index], is_output, slots[source])
        for index, is_output, source in split_saves(measured.saves)
    }
    sources = {slots[each] for each in measured.holds_tensors}
    for key in [each for each in saved | claimed.keys() if each[2] in sources]:
        what = f"{'result' if key[1] else 'argument'} {key[0]}"
        if key not in claimed:
            yield f"{what} is saved, and the table lacks that"
        elif key not in saved and claimed[key] is not Certainty.MAYBE:
            yield f"{what} is not saved, and the table says that it is"
