"""Steers a caller's run towards the code that it is asked about.

Where the program's user picks a model or a function by name, the pick that matters is that one.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..syntax import nodes
from .values import Choice, Class, Function, Instance, Items, Module, Partial, Table, Value


class ForwardBug(NamedTuple):
    """One that lies within a single forward pass."""

    files: frozenset[Path]  # of its save and its write
    # The module's class, by file and line, if it fails only for an input that needs grad.
    needs_input_of: tuple[Path, int] | None


@dataclass(slots=True)
class Sought:
    names: dict[Path, list[str]]  # of the definition with a finding, and of all that lead to it
    # The modules that an import by name is taken to give, by the file and line of its function.
    imports: dict[tuple[Path, int], list[Path]]
    forward: ForwardBug | None  # set if much of a run can be left out
    is_given_data: bool = False  # with grad on, where only an input that needs grad would fail
    is_handed_over: bool = False  # to code that is not seen, which may train it
    is_inferred: bool = False  # in a call that was left out, without grad or on data
    is_exported: bool = False
    _tried: set[object] = field(default_factory=set)

    @property
    def all_names(self) -> list[str]:
        return list(dict.fromkeys(name for names in self.names.values() for name in names))

    def matches(self, value: Value) -> bool:
        """Whether it is one of them, an object of one, or a module that holds one."""
        if isinstance(value, Instance):
            value = value.cls
        if isinstance(value, Class):
            written = [(each.at, each.name) for each in (value, *value.ancestors) if each.at]
            return any(name in self.names.get(at.unit.path, ()) for at, name in written)
        if isinstance(value, Function):
            return self._leads_there(value.node)
        return isinstance(value, Module) and value.scope.source.path in self.names

    def is_untried(self, call: object) -> bool:
        """True the first time that it is asked."""
        is_new = call not in self._tried
        self._tried.add(call)
        return is_new

    def is_in(self, value: Value) -> bool:
        pending, seen = [value], {id(value)}
        for each in pending:
            if self.matches(each):
                return True
            fresh = [part for part in _parts(each) if id(part) not in seen]
            seen.update(map(id, fresh))
            pending += fresh
        return False

    def _leads_there(self, function: nodes.Function) -> bool:
        unit = function.at.unit
        if function.name in unit.names:
            return not unit.in_class and function.name in self.names.get(unit.path, ())
        parts = nodes.walk(function.body)  # of a lambda, as tables of models hold
        named = {each.name for each in parts if isinstance(each, nodes.Name | nodes.Attribute)}
        return not named.isdisjoint(self.all_names)


def _parts(value: Value) -> list[Value]:
    if isinstance(value, Choice):
        return [option for _, option in value.options]
    if isinstance(value, Items | Table):
        return value.items if isinstance(value, Items) else list(value.entries.values())
    if isinstance(value, Partial):
        return [value.function, *value.arguments.values()]
    if isinstance(value, Instance):
        return [*value.attributes.values(), *value.internals.values()]
    return []
