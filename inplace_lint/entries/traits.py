"""What a definition's facts mean for PyTorch. Each answer errs towards yes."""

import sys
from functools import lru_cache

from ..index.facts import Facts, Form, Target, WriteSite
from ..models.frameworks import catalogue
from ..models.torch import op_table
from ..models.torch.op_table.behaviour import Argument
from ..syntax.units import Kind, Unit

_BACKWARDS = frozenset({"backward", "grad", "DDP", "DistributedDataParallel"})
_PLAIN_BASES = frozenset({"nn.Module", "torch.nn.Module", "object"})
_TORCH_NAMES = frozenset({"torch", "nn", "F"})  # as pasted code uses them, with no import
_LEAF_ATTRIBUTES = frozenset({"weight", "bias", "parameters", "named_parameters", "Parameter"})
_LEAF_SWITCHES = frozenset({"requires_grad", "requires_grad_"})
# Strings, lists and sets have methods of these names too.
BUILTIN_METHODS = frozenset(each for kind in (str, list, set, dict) for each in dir(kind))


def is_write(site: WriteSite) -> bool:
    """Leaves out the calls that only look like one, such as `x.sum(1, True)`."""
    if site.form is not Form.FLAG:
        return True
    owner, _, name = site.operation.rpartition(".")
    if _place_of_inplace(name) is not None:
        return True
    is_known = op_table.has_operation(f"Tensor.{name}") or op_table.layer(f"torch.nn.{name}")
    return not (is_known or owner.startswith("torch") or name in BUILTIN_METHODS)


@lru_cache(maxsize=4096)
def _place_of_inplace(name: str) -> int | None:
    """Among the arguments of a layer or a function of `torch.nn`."""
    if layer := op_table.layer(f"torch.nn.{name}"):
        return layer.parameters.index("inplace") if "inplace" in layer.parameters else None
    for place in range(1, 5):
        given = (Argument.TENSOR, *[True] * place)
        found = op_table.behaviour(f"torch.nn.functional.{name}", given, ())
        if found and found.writes and not name.endswith("_"):
            return place
    return None


def writes(found: Facts) -> bool:
    if any(is_write(each) and not _only_initialises(found, each) for each in found.writes):
        return True
    if "inplace" in found.strings:  # as a key of options, or for `setattr`
        return True
    # As in `nn.ReLU(flag)`.
    places = ((_place_of_inplace(each.rpartition(".")[2]), n) for each, n in found.calls.items())
    return any(place is not None and place < count for place, count in places)


def _only_initialises(found: Facts, site: WriteSite) -> bool:
    """Nothing is saved yet in a constructor, so only writing a leaf can fail there."""
    if ".init." in f".{site.operation}":
        return not (found.returns and found.kind is Kind.FUNCTION)
    if found.name != "__init__" or site.form in (Form.OPTION, Form.FLAG):
        return False
    return ".data." in site.operation or (site.target is not Target.STATE and not makes_leaf(found))


def writes_what_it_is_given(found: Facts, whole: Facts) -> bool:
    """Whether the callers of a function, or of a part of a `whole` class, can make a write fail.

    An in-place activation in the middle of a block is safe or not whoever calls it.
    """
    for site in filter(is_write, found.writes):
        if site.target is Target.ARGUMENT and found.name != "__init__":
            return True
        if site.target is Target.INPUT:
            return True
        held = f"self.{site.holder}"
        if site.holder and any(held in each.given_arguments for each in whole.inner):
            return True
    return False


def writes_what_it_is_made_of(found: Facts) -> bool:
    """Whether a write may hit the result of a layer or a method that its user chose."""
    return (
        found.name != "__init__"
        and any(
            each.form not in (Form.OPTION, Form.FLAG) and not _only_initialises(found, each)
            for each in found.writes
        )
    ) or any(
        "dropout" in each.operation.lower() or each.option == "max_norm" for each in found.writes
    )


def makes_leaf(found: Facts) -> bool:
    """Or takes hold of one."""
    return not (
        _LEAF_SWITCHES.isdisjoint(found.attributes | found.keywords | found.assigned)
        and _LEAF_ATTRIBUTES.isdisjoint(found.attributes | found.called_names())
    )


def makes_graph(found: Facts) -> bool:
    """Whether it makes something that needs grad, as a layer's weights do."""
    return makes_leaf(found) or any(
        op_table.layer(f"torch.nn.{name}") for name in found.called_names() if name[:1].isupper()
    )


def may_have_a_loop(whole: Facts) -> bool:
    """A class that derives from `nn.Module` alone is no framework's, whatever its methods."""
    return whole.kind is not Kind.CLASS or not _PLAIN_BASES.issuperset(whole.bases)


def runs_backward(found: Facts) -> bool:
    if found.kind is Kind.FUNCTION and found.name == "backward":
        return False  # that of an autograd function, which only another backward runs
    return not _BACKWARDS.isdisjoint(found.called_names())


def defines_step(found: Facts) -> bool:
    """Of a framework's loop."""
    return not catalogue.STEPS.isdisjoint(each.name for each in (found, *found.nested()))


def trains(found: Facts) -> bool:
    return runs_backward(found) or (may_have_a_loop(found) and defines_step(found))


def starts_training(found: Facts) -> bool:
    """Whether it runs a backward, or makes an optimizer or a trainer."""
    called = found.called_names()
    return (
        trains(found)
        or not called.isdisjoint({"zero_grad", *catalogue.STARTS, *catalogue.BUILDERS})
        or any(".optim." in f".{each}" for each in found.calls)
    )


def sets_up_grad(found: Facts) -> bool:
    """Whether gradients may be on in it though they are off around it.

    An optimizer's step switches them on only for its closure.
    """
    if found.name == "step" and "closure" in found.parameters:
        return False
    return not {"enable_grad", "set_grad_enabled"}.isdisjoint(
        found.called_names() | found.attributes
    )


def may_register(unit: Unit, decorator: str) -> bool:
    """For one from outside the project. Those of Python and of torch only wrap what they get."""
    root = decorator.partition(".")[0]
    package = unit.origins.get(root, root).partition(".")[0]
    return package != "torch" and package not in sys.stdlib_module_names and root in unit.origins


def mentions_training(found: Facts) -> bool:
    """It may leave the backward to a helper or a framework."""
    called = found.called_names()
    return (
        trains(found)
        or not called.isdisjoint({"step", "zero_grad", "parameters", *catalogue.STARTS})
        or any(".optim." in f".{each}" for each in found.calls)
    )


def computes_with_tensors(found: Facts) -> bool:
    """Whether it calls torch's operations, and not only the methods that arrays have too."""
    if found.name == "forward" or (found.does_arithmetic and "Tensor" in found.annotations):
        return True
    methods = False
    for callee in found.calls:
        owner, _, name = callee.rpartition(".")
        if owner.partition(".")[0] in _TORCH_NAMES:
            return True
        is_method = "." in callee and name not in BUILTIN_METHODS and owner not in ("self", "math")
        methods = methods or (is_method and op_table.has_operation(f"Tensor.{name}"))
    uses_arrays = any(each.startswith(("numpy.", "np.")) for each in found.calls)
    return methods and not (uses_arrays or "axis" in found.keywords)


def mentions_pytorch(found: Facts) -> bool:
    """For code that does not import it."""
    defined = {each.name for each in (found, *found.nested())}
    return (
        "backward" in found.attributes
        or "inplace" in found.keywords
        or any(map(catalogue.builds_trainer, found.calls))
        or not defined.isdisjoint({"forward", *catalogue.STEPS})
        or any(name.partition(".")[0] in _TORCH_NAMES and "." in name for name in found.names)
    )
