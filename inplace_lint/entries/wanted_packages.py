"""Decides from a run which installed packages are worth running it again for.

Their source costs much and seldom matters: only where a write, a hook or a patch meets them.
"""

from collections.abc import Iterator
from itertools import islice

from .. import budgets
from ..autograd.tensors import Role, Storage
from ..give_ups import Reason
from ..index.facts import Facts
from ..index.reading import facts
from ..interpreter import references
from ..interpreter.state import Use
from ..interpreter.values import (
    Class,
    Function,
    Instance,
    Items,
    Partial,
    Unknown,
    Value,
    options_of,
)
from ..models.torch import op_table
from ..models.torch.context import Torch, tensor_in
from ..models.torch.modules import ITEMS
from ..models.torch.op_table.behaviour import Argument
from ..models.unseen import naming
from ..project.installed import Installed
from ..syntax.nodes import Site
from ..syntax.units import Kind


def wanted(torch: Torch) -> frozenset[str]:
    """Those that are installed. For the others, the run gives up."""
    vm, found = torch.vm, set[str]()
    installed = vm.packages.installed
    if installed is None or not vm.packages.uses:
        return frozenset()
    if vm.spent > budgets.STEPS_IN_PACKAGES:
        vm.give_up(Reason.PACKAGE_CODE)
        return frozenset()
    written = {
        each.storage: each.moment.time
        for each in torch.graph.writes
        if each.guard and not each.is_hidden and each.storage.role is not Role.PARAMETER
    }
    computing = {name for use in vm.packages.uses if _computes(use) for name in use.packages}
    for use in vm.packages.uses:
        if use.packages <= found:
            continue
        if _meets_write(torch, use, written) or _is_broadcast_to(torch, use):
            found.update(each for each in use.packages if _uses_torch(installed, each))
            _note_missing(torch, installed, use)
        elif _may_write_weights(torch, use) or (
            torch.graph.backwards and use.packages & computing and _may_bring_write(torch, use)
        ):
            found.update(each for each in use.packages if installed.mentions(each, "def forward"))
    # Where the project is that package, an installed copy would only be mixed up with it.
    own = {each for each in found if vm.project.resolve(each, 0, vm.script, vm.script)}
    return frozenset(found - own - vm.packages.followed)


def _uses_torch(installed: Installed, package: str) -> bool:
    return installed.mentions(package, "import torch") or installed.mentions(package, "from torch")


def _note_missing(torch: Torch, installed: Installed, use: Use) -> None:
    vm = torch.vm
    is_given_tensor = any(map(torch.is_tensor_like, _within(use.arguments.values())))
    for package in use.packages if vm.project.options.site_packages and is_given_tensor else ():
        if not installed.path_of(package):
            vm.node = use.moment.node
            vm.give_up(Reason.MISSING_PACKAGE, package)


def _meets_write(torch: Torch, use: Use, written: dict[Storage, int]) -> bool:
    """Whether what a recorded call took or gave is overwritten afterwards."""
    changed, time = torch.vm.packages.written, use.moment.time
    if not ((written or changed) and _is_recorded(use)):
        return False
    parts = list(_within([use.result, *use.arguments.values()]))
    if any(changed.get(each, 0) > time for each in parts if isinstance(each, Unknown)):
        return True
    return any(written.get(each.storage, 0) > time for each in map(tensor_in, parts) if each)


def _is_recorded(use: Use) -> bool:
    """Whether it may have made a node of the graph."""
    learnt = use.result.model if isinstance(use.result, Unknown) else None
    return bool(learnt and learnt.provenance)


def _computes(use: Use) -> bool:
    return _is_recorded(use) or any(map(tensor_in, use.arguments.values()))


def _is_broadcast_to(torch: Torch, use: Use) -> bool:
    """DDP overwrites the buffers at the next forward, which matters if no backward came first."""
    time, broadcasts = use.moment.time, torch.broadcast_times
    is_layer = not use.subject.path and use.subject.model and use.subject.model.is_module
    if not (broadcasts and broadcasts[0] < time and is_layer and _is_recorded(use)):
        return False
    backwards = (each.moment.time for each in torch.graph.backwards)
    needed_at = next((each for each in backwards if each > time), 0)
    return any(time < each < needed_at for each in broadcasts)


def _may_write_weights(torch: Torch, use: Use) -> bool:
    """With gradients on, or between a forward and its backward."""
    item = use.arguments.keywords.get("") if use.result is None else None
    target = use.subject if item is not None else use.subject.parent
    if not (isinstance(target, Unknown) and target.is_attribute) or target.name == "data":
        return False
    if item is not None:
        is_written = torch.is_tensor_like(item) or target.name in ("weight", "bias")
    else:
        is_written = bool((tensor := tensor_in(target)) and tensor.storage.writes)
    return is_written and (use.with_grad or _awaits_backward(torch, use.moment.time))


def _awaits_backward(torch: Torch, time: int) -> bool:
    later = (each for each in torch.graph.backwards if each.moment.time > time)
    nodes = (node for backward in islice(later, 1) for node in backward.nodes)
    return any(node.moment.time < time and not node.leaf for node in nodes)


def _may_bring_write(torch: Torch, use: Use) -> bool:
    """Whether a write that was not run may be: the package's own, or one that it calls back."""
    subject, given = use.subject, use.arguments
    if given.keywords.get("inplace", False) is not False:
        return True
    if subject.name.startswith("register_") and subject.name.endswith("hook"):
        return True
    if _is_recorded(use):
        # A layer that was taken out of its model may overwrite what the program has saved.
        is_layer = subject.parent is not None and not subject.path
        may_write = is_layer or any(each is True for each in given.positional)
        return (may_write and _is_saved_before(given.get(0), use.moment.time)) or (
            subject.name == "forward" and _holds_write(torch, subject.parent)
        )
    if (
        use.result is None
        and subject.parent is not None
        and any(map(_saves_output, given.values()))
    ):
        return True  # a new layer inside a block, which may go on to add to its output
    is_factory = isinstance(subject.parent, Class)  # as `from_pretrained` is
    receiver = [subject.parent] if is_factory or not given.values() else []
    return any(_holds_write(torch, each) for each in [*given.values(), *receiver])


def _saves_output(layer: Value) -> bool:
    while isinstance(layer, Instance) and isinstance(inner := layer.internals.get(ITEMS), Items):
        layer = inner.items[-1] if inner.items else None
    if not isinstance(layer, Instance) or layer.cls.at:
        return False
    found = op_table.behaviour(f"torch.nn.{layer.cls.name}", (Argument.TENSOR,), ())
    return found is not None and any(each.is_output for each in found.saves)


def _is_saved_before(value: Value, time: int) -> bool:
    tensors = (tensor_in(option) for _, option in options_of(value))
    return any(node.moment.time < time for t in tensors if t for node, _ in t.storage.saves)


def _holds_write(torch: Torch, value: Value) -> bool:
    for part in _within([value], enters_modules=True):
        if isinstance(part, Instance) and part.attributes.get("inplace") is True:
            return True
        if isinstance(part, Partial) and part.arguments.keywords.get("inplace") is True:
            return True
        for site in _definitions(part):
            is_own = not torch.vm.modules[site.unit.path].package
            if is_own and _writes_as_it_runs(facts(site.unit)):
                return True
    return False


def _writes_as_it_runs(found: Facts) -> bool:
    """A package has a class fill its weights before there is any graph."""
    methods = found.inner if found.kind is Kind.CLASS else ()
    initial = sum(len(each.writes) for each in methods if naming.initialises_weights(each.name))
    return len(found.writes) > initial


def _definitions(value: Value) -> list[Site]:
    if isinstance(value, Partial):
        value = value.function
    if isinstance(value, Function):
        return [value.node.at]
    cls = value.cls if isinstance(value, Instance) else value
    return [each.at for each in (cls, *cls.ancestors) if each.at] if type(cls) is Class else []


def _within(values: list[Value], enters_modules: bool = False) -> Iterator[Value]:
    """The values and their parts."""
    pending, seen = list(values), {id(each) for each in values}
    for value in pending:
        yield value
        is_whole = isinstance(value, Instance) and not enters_modules
        for part in () if is_whole else references.parts_of(value):
            if id(part) not in seen and len(seen) < budgets.ITEMS:
                seen.add(id(part))
                pending.append(part)
