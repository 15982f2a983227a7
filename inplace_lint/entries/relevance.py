"""Judges by text whether code can reach a write or a backward, so most of a library is skipped."""

from collections.abc import Iterable, Iterator

from ..project.definitions import Definition, Definitions
from ..project.modules import SourceModule
from ..syntax.units import Kind, Unit
from .summaries import TRAINS, summary

_MAX_DEFINITIONS = 500


def _closure(
    definitions: Definitions,
    start: list[Definition],
    crosses_files: bool,
    settled: Iterable[Unit] = (),
) -> Iterator[Definition]:
    """Some definitions, and all that they use."""
    pending, seen = list(start), {*settled, *(unit for _, unit in start)}
    for module, unit in pending:
        yield module, unit
        for name in summary(unit).names:
            if crosses_files:
                used = definitions.of(module, name)
            else:
                used = [(module, each) for each in module.binders.get(name.partition(".")[0], ())]
            for each in used:
                if each[1] not in seen and each[1].kind not in (Kind.IMPORT, Kind.SCRIPT):
                    seen.add(each[1])
                    pending.append(each)


def may_reach_write(
    definitions: Definitions, module: SourceModule, start: Unit, covered: set[Unit | None]
) -> bool:
    """Whether a class writes, or uses code whose writes are safe or not by what it passes."""
    names: dict[str, None] = {}
    # A backbone that has been run under one head need not be run under each of the others.
    settled = [
        unit
        for unit in module.units
        if unit in covered and unit.kind is Kind.CLASS and not summary(unit).depends_on_callers
    ]
    for _, unit in _closure(definitions, [(module, start)], False, settled):
        is_judged_alone = unit.kind is Kind.CLASS and unit is not start
        if summary(unit).depends_on_callers if is_judged_alone else summary(unit).writes:
            return True
        names.update(dict.fromkeys(summary(unit).names))
    found = [each for name in names for each in definitions.of(module, name)]
    return any(summary(unit).writes_arguments for source, unit in found if source is not module)


def may_write_leaf(definitions: Definitions, module: SourceModule, units: list[Unit]) -> bool:
    """That fails at once, with no backward."""
    used = _closure(definitions, [(module, unit) for unit in units], crosses_files=False)
    writes = any(summary(unit).writes for unit in units)
    return writes and any(summary(unit).makes_leaf for _, unit in used)


def may_train(definitions: Definitions, module: SourceModule, units: list[Unit]) -> bool:
    start = [(module, unit) for unit in units]
    for count, (source, unit) in enumerate(_closure(definitions, start, crosses_files=True)):
        imported = definitions.imported_in(source, summary(unit).inner_imports)
        if summary(unit).trains or any(TRAINS.search(each.text) for each in imported):
            return True
        if count > _MAX_DEFINITIONS:
            return True
    return False
