"""Finds, from the syntax, the calls that are only ever made with gradients off."""

from ..index.definitions import Definition, Definitions, parts_of
from ..index.facts import Facts
from ..index.reading import facts
from ..models.unseen import naming
from ..syntax import nodes
from ..syntax.limits import UnreadableError
from ..syntax.units import Unit
from . import traits

_GRAD_OFF = frozenset({"no_grad", "inference_mode"})


def uses_without_grad(definitions: Definitions, user: Definition, names: tuple[str, ...]) -> bool:
    """Under a decorator or in a block that says so, or on the items of a data set."""
    unit = user.unit
    if unit.names == ("__getitem__",) and any("Dataset" in each for each in user.top.bases):
        return True
    if unit.members is not None or traits.sets_up_grad(facts(unit)):
        return False
    if is_decorated_without_grad(definitions, user):
        return True
    if _GRAD_OFF.isdisjoint(facts(unit).called_names()):
        return False
    try:
        parts = nodes.walk(unit.statements)
    except UnreadableError:
        return False
    blocks = tuple(each.body for each in parts if type(each) is nodes.With and _is_grad_off(each))
    mentions = _mentions(unit.statements, names)
    return bool(mentions) and mentions == _mentions(blocks, names)


def is_decorated_without_grad(definitions: Definitions, function: Definition) -> bool:
    return not traits.sets_up_grad(facts(function.unit)) and any(
        _is_grad_off_decorator(definitions, function, name) for name in function.unit.decorators
    )


def _is_grad_off_decorator(definitions: Definitions, user: Definition, decorator: str) -> bool:
    """It may be one of the project's, which applies torch's."""
    own = (facts(each.unit) for each in definitions.of(user.module, decorator))
    return decorator.rpartition(".")[2] in _GRAD_OFF or any(
        not _GRAD_OFF.isdisjoint(each.attributes) and not traits.sets_up_grad(each) for each in own
    )


def is_grad_off_at(unit: Unit, line: int) -> bool:
    """Whether a decorator or a block around that line says so."""
    if not _GRAD_OFF.isdisjoint(name.rpartition(".")[2] for name in unit.decorators):
        return True
    if _GRAD_OFF.isdisjoint(facts(unit).called_names()):
        return False
    try:
        parts = nodes.walk(unit.statements)
    except UnreadableError:
        return False
    blocks = (unit.place(e.at) for e in parts if type(e) is nodes.With and _is_grad_off(e))
    return any(block.line <= line <= block.end_line for block in blocks)


def is_private_to_inference(definitions: Definitions, method: Unit) -> bool:
    """Whether it is a private method to which only code without grad leads.

    Or a step of decoding: only a `forward` that takes a cache calls it, and that is judged itself.
    """
    parts = [each for each in parts_of(definitions.script) if each.unit.members is None]
    call = f"self.{facts(method).name}"
    callers = [facts(each.unit) for each in parts if call in facts(each.unit).calls]
    if method.in_class and callers and all(map(_may_decode, callers)):
        return True
    pending, is_ever_off = [method], False
    for unit in pending:
        name = unit.names[0] if unit.in_class and unit.names else ""
        users = [each for each in parts if name in facts(each.unit).attributes]
        is_private = name.startswith("_") and not name.endswith("__")
        if not (is_private and users) or traits.sets_up_grad(facts(unit)):
            return False
        others = [each.unit for each in users if not uses_without_grad(definitions, each, (name,))]
        is_ever_off |= len(others) < len(users)
        pending += [each for each in others if each not in pending]
    return is_ever_off


def _may_decode(method: Facts) -> bool:
    return method.name == "forward" and any(map(naming.is_for_inference, method.parameters))


def _is_grad_off(block: nodes.With) -> bool:
    managers = (each for each, _ in block.items if type(each) is nodes.Call and not each.arguments)
    return any(nodes.callee_name(each) in _GRAD_OFF for each in managers)


def _mentions(root: tuple[object, ...], names: tuple[str, ...]) -> set[nodes.Site]:
    named = (each for each in nodes.walk(root) if isinstance(each, nodes.Name | nodes.Attribute))
    return {each.at for each in named if each.name in names}
