"""Picks a file's entry points by their text, so that most of a file need never be parsed."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from ..index.definitions import Definitions
from ..models.unseen import naming
from ..project.modules import Project, SourceModule
from ..syntax.units import Kind, Unit
from .relevance import may_reach_write, may_train, may_write_leaf
from .summaries import summary

# Every file is searched for these, and a pattern that starts with a literal is much the fastest.
_PYTORCH_WORDS = ("torch", "backward(", "inplace", "def forward", "training_step")
_PYTORCH_PREFIXES = (re.compile(r"nn\.(?<!\wnn\.)"), re.compile(r"F\.(?<!\wF\.)\w"))
_RUNS_SOMETHING = re.compile(r"\n(?:if __name__|for |while |with |[\w.]+\()")
_MAY_BE_MODULE = re.compile(r"(?s).*?class \w+(?:\[.*?\])?\s*\((?!object\)|\))")
_CALL_STATEMENT = re.compile(r"(?!register|warn|log)[\w.]+\(")
_CALLED = re.compile(r"(\w+)\(")
_MAX_IMPORTS_SEARCHED = 200


class Start(Enum):
    SCRIPT = "the top level and the main guard"
    TRAINING = "a function or method that reaches a backward"
    MODULE = "a module, whose forward is taken to be trained"
    FORWARD = "a function or method whose name says that gradients flow through it"
    PLAIN = "a function that makes tensors which need grad"


@dataclass(frozen=True, slots=True)
class Entry:
    start: Start
    unit: Unit | None = None
    owner: Unit | None = None  # the class, for a method

    @property
    def name(self) -> str:
        parts = [each.names[0] for each in (self.owner, self.unit) if each]
        return f"`{'.'.join(parts)}`" if parts else "the script"


def concerns_pytorch(project: Project, module: SourceModule) -> bool:
    """Whether a file mentions it, or is a script that imports project code which does."""
    if _mentions_pytorch(module.text):
        return True
    pending = [module] if _RUNS_SOMETHING.search(f"\n{module.text}") else []
    for importer in pending:
        for name, level in importer.imports:
            found = project.resolve(name, level, importer, module)
            if found and found not in pending and len(pending) < _MAX_IMPORTS_SEARCHED:
                if _mentions_pytorch(found.text):
                    return True
                pending.append(found)
    return False


def _mentions_pytorch(text: str) -> bool:
    return any(word in text for word in _PYTORCH_WORDS) or any(
        each.search(text) for each in _PYTORCH_PREFIXES
    )


def entries(module: SourceModule) -> Iterator[Entry]:
    """Callers come before what they call, which can then be skipped."""
    functions = [
        (unit, owner)
        for top in module.units
        for unit, owner in (
            [(top, None)] if top.members is None else [(m, top) for m in top.members]
        )
        if unit.kind is Kind.FUNCTION
    ]
    training = _training_functions([unit for unit, _ in functions])
    if _is_script(module, {name for unit in training for name in unit.names}):
        yield Entry(Start.SCRIPT)
    owners = dict(functions)
    yield from (Entry(Start.TRAINING, unit, owners[unit]) for unit in training)
    for unit in reversed(module.units):
        if unit.kind is Kind.CLASS and _MAY_BE_MODULE.match(unit.text):
            yield Entry(Start.MODULE, unit)
    for unit, owner in functions:
        name = unit.names[0]
        is_criterion = name == "__call__" and owner and naming.is_loss(owner.names[0])
        if name in ("forward", "forward_train") or naming.is_loss(name) or is_criterion:
            if summary(unit).writes:
                yield Entry(Start.FORWARD, unit, owner)
        elif owner is None and name[0] != "_" and summary(unit).writes and summary(unit).makes_leaf:
            # A caller may switch grad off, or pass tensors that need none.
            callers = _outermost_callers(unit, list(owners))
            yield from (Entry(Start.PLAIN, each, owners[each]) for each in callers)


def _outermost_callers(function: Unit, functions: list[Unit]) -> list[Unit]:
    """The function itself, if nothing in its file calls it."""
    found, called = [function], set()
    for unit in found:
        if unit.in_class:
            continue
        name = unit.names[0]
        call = re.compile(rf"{name}\((?<![\w.]{name}\()(?<!def {name}\()")
        if callers := [each for each in functions if each is not unit and call.search(each.text)]:
            called.add(unit)
            found += [each for each in callers if each not in found]
    return [unit for unit in found if unit not in called] or [function]


def _training_functions(functions: list[Unit]) -> list[Unit]:
    found = [
        unit for unit in functions if summary(unit).mentions_training or unit.names == ("main",)
    ]
    calls = {unit: set(_CALLED.findall(unit.text)[1:]) for unit in functions} if found else {}
    for unit in found:
        if unit.names[0] != "__init__":
            found += [
                each for each in functions if each not in found and unit.names[0] in calls[each]
            ]
    found = [
        unit
        for unit in found
        if unit.names[0] not in ("__init__", "configure_optimizers", "training_step")
    ]
    is_called = {
        unit: any(unit.names[0] in calls[each] for each in found if each is not unit)
        for unit in found
    }
    return sorted(found, key=lambda unit: is_called[unit])


def _is_script(module: SourceModule, training: set[str]) -> bool:
    """Whether its top level does more than define things."""
    for unit in module.units:
        if unit.kind is Kind.SCRIPT:
            return True
        if unit.kind is Kind.OTHER and (_CALL_STATEMENT.match(unit.text) or summary(unit).writes):
            return True
        if unit.kind in (Kind.OTHER, Kind.ASSIGNMENT):
            calls_training = not training.isdisjoint(_CALLED.findall(unit.text))
            if calls_training or summary(unit).mentions_training:
                return True
    return False


def may_backpropagate(entry: Entry) -> bool:
    return entry.start in (Start.SCRIPT, Start.TRAINING) or (
        entry.unit is not None and "training_step" in entry.unit.text
    )


def is_worth_running(
    definitions: Definitions, module: SourceModule, entry: Entry, covered: set[Unit | None]
) -> bool:
    if entry.start is Start.MODULE and entry.unit:
        return may_backpropagate(entry) or may_reach_write(definitions, module, entry.unit, covered)
    if entry.start not in (Start.SCRIPT, Start.TRAINING):
        return True
    if entry.unit:
        return may_train(definitions, module, [entry.owner or entry.unit], entry.unit.names)
    top_level = [
        each for each in module.units if each.kind in (Kind.SCRIPT, Kind.OTHER, Kind.ASSIGNMENT)
    ]
    return may_write_leaf(definitions, module, top_level) or may_train(
        definitions, module, top_level
    )
