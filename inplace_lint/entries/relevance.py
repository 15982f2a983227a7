"""Judges by text whether code can reach a write or a backward, so most of a library is skipped."""

from ..index.definitions import Definitions
from ..project.modules import SourceModule
from ..syntax.units import Kind, Unit
from .reach import Reach
from .summaries import TRAINS, Summary, summary

_MAX_PARTS = 3_000


def may_reach_write(
    definitions: Definitions, module: SourceModule, start: Unit, covered: set[Unit | None]
) -> bool:
    """Whether a class writes, or uses code whose writes are safe or not by what it passes."""
    names = dict.fromkeys(Summary(start.header or "").names)
    # A backbone that has been run under one head need not be run under each of the others.
    settled = [
        unit
        for unit in module.units
        if unit in covered and unit.kind is Kind.CLASS and not summary(unit).depends_on_callers
    ]
    for _, top, part in Reach(definitions, module, crosses_files=False).parts([start], settled):
        if top.kind is Kind.CLASS and top is not start:  # it is judged alone too
            if summary(part).depends_on_callers or summary(top).starts_in_place:
                return True
        elif summary(part).writes:
            return True
        names.update(dict.fromkeys(summary(part).names))
    return any(
        summary(_named_part(unit, name)).writes_arguments
        for name in names
        for source, unit, _ in definitions.of(module, name)
        if source is not module
    )


def _named_part(unit: Unit, dotted: str) -> Unit:
    """The method in `Class.method`, or else the whole."""
    last = dotted.rpartition(".")[2]
    return next((each for each in unit.members or () if last in each.names), unit)


def may_write_leaf(definitions: Definitions, module: SourceModule, units: list[Unit]) -> bool:
    """That fails at once, with no backward."""
    used = Reach(definitions, module, crosses_files=False).parts(units)
    writes = any(summary(unit).writes for unit in units)
    return writes and any(summary(part.unit).makes_leaf for part in used)


def may_train(
    definitions: Definitions, module: SourceModule, units: list[Unit], methods: tuple[str, ...] = ()
) -> bool:
    """`methods` are those that are called, where a unit is a class."""
    reach = Reach(definitions, module, crosses_files=True)
    reach.name(methods)
    for count, (source, _, unit) in enumerate(reach.parts(units)):
        imported = filter(
            None, [definitions.module(source, *each) for each in summary(unit).inner_imports]
        )
        if summary(unit).trains or any(TRAINS.search(each.text) for each in imported):
            return True
        if count > _MAX_PARTS:
            return True
    return False
