"""Finds the code of a module that only fills a model's weights, before there is any graph."""

from functools import cached_property

from ..entries import grad_modes, traits
from ..index.definitions import Definition, Definitions, parts_of
from ..index.facts import Form, Target, WriteSite
from ..index.reading import facts
from ..models.unseen import naming
from ..syntax.units import Kind, Unit


class SettingUp:
    def __init__(self, definitions: Definitions) -> None:
        self._definitions = definitions

    @cached_property
    def _parts(self) -> dict[Unit, Definition]:
        parts = parts_of(self._definitions.script)
        return {each.unit: each for each in parts if each.unit.members is None}

    @cached_property
    def units(self) -> set[Unit]:
        """Constructors, the methods that stand in for them, and the helpers of those alone."""
        functions = {e.names[0]: list[Unit]() for e in self._parts if e.kind is Kind.FUNCTION}
        for unit in self._parts:
            if unit.kind is Kind.FUNCTION:
                functions[unit.names[0]].append(unit)
        callees = {
            unit: (facts(unit).attributes | facts(unit).names.keys()) & functions.keys()
            for unit in self._parts
        }
        used = {name for unit, names in callees.items() for name in names - {*unit.names}}
        candidates = {
            name
            for name in functions
            if naming.initialises_weights(name) or (name in used and _is_private(name))
        }
        others = [each for each in self._parts if candidates.isdisjoint(each.names)]
        others = [each for each in others if not _is_constructor(each)]
        for unit in others:
            for name in callees[unit] & candidates:
                candidates.remove(name)
                others += functions[name]
        return {each for each in self._parts if each.kind is Kind.FUNCTION}.difference(others)

    def is_harmless(self, unit: Unit, write: WriteSite) -> bool:
        """Nothing is saved yet, so it can only fail by writing a weight while grad is on."""
        if write.form in (Form.OPTION, Form.FLAG) and write.option != "out":
            return False  # it makes a layer, which writes later
        if write.operation.startswith("torch.nn.init.") or ".data." in f".{write.operation}":
            return True
        if grad_modes.is_grad_off_at(unit, write.line):
            return True
        if write.target is Target.LOCAL and not traits.makes_leaf(facts(unit)):
            return True
        helpers = self._definitions.seen_from(self._parts[unit], write.operation.rpartition(".")[2])
        return any(_switches_grad_off(each, self._definitions) for each in helpers)


def _switches_grad_off(function: Definition, definitions: Definitions, depth: int = 2) -> bool:
    """Itself, or in a function that it leaves its writes to."""
    found = facts(function.unit)
    inner = (each for name in found.names for each in definitions.seen_from(function, name))
    return "no_grad" in found.attributes or (
        depth > 0 and any(_switches_grad_off(each, definitions, depth - 1) for each in inner)
    )


def _is_constructor(unit: Unit) -> bool:
    return unit.names == ("__init__",) and not facts(unit).inner


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")
