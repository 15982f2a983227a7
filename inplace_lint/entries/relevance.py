"""Judges from the index whether code can reach a write or a backward, so most is never run."""

from collections.abc import Container, Iterator
from functools import partial

from ..index.definitions import Definition, Definitions
from ..index.facts import Facts
from ..index.reading import facts
from ..models.frameworks import catalogue
from ..models.python import config_loaders
from ..project.modules import Project, SourceModule
from ..syntax.units import Kind
from . import traits
from .discovery import Entry, Start, may_backpropagate
from .grad_modes import is_decorated_without_grad
from .reach import Reach, may_run

_LOADERS = frozenset(
    {"importlib.import_module", "__import__", "pydoc.locate", *config_loaders.FUNCTIONS}
    | {"omegaconf.OmegaConf.load"}
)


def concerns_pytorch(project: Project, module: SourceModule) -> bool:
    """Whether a file uses it, or is a script that runs project code which does."""
    if any(_uses_pytorch(Definition(module, top, top)) for top in module.units):
        return True
    work = [each for each in top_level(module) if each.unit.kind is not Kind.ASSIGNMENT]
    return bool(work) and may_run(Definitions(project, module), top_level(module), _uses_pytorch)


def _uses_pytorch(part: Definition) -> bool:
    paths = part.unit.origins.values()
    if any("torch" in path or path.partition(".")[0] in catalogue.PACKAGES for path in paths):
        return True
    return part.unit.kind is not Kind.IMPORT and traits.mentions_pytorch(facts(part.unit))


def top_level(module: SourceModule) -> list[Definition]:
    kinds = (Kind.SCRIPT, Kind.OTHER, Kind.ASSIGNMENT)
    return [Definition(module, each, each) for each in module.units if each.kind in kinds]


def is_worth_running(definitions: Definitions, entry: Entry, covered: Container[object]) -> bool:
    module = definitions.script
    if entry.unit is None:
        starts = top_level(module)
        return _may_train(definitions, starts) or _may_fail_at_once(definitions, starts)
    start = Definition(module, entry.owner or entry.unit, entry.unit)
    if entry.start is Start.TRAINING:
        if not traits.trains(entry.path[-1]) and is_decorated_without_grad(definitions, start):
            return False  # a callee that switches grad on is an entry point itself
        return _may_train(definitions, [start])
    if entry.start is Start.FORWARD and entry.path[-1].name not in ("forward", "__call__"):
        return _writes_as_it_computes(definitions, start, entry.path[-1])
    return may_backpropagate(entry) or _may_reach_write(definitions, [start], covered)


def _may_train(definitions: Definitions, starts: list[Definition]) -> bool:
    """What it trains may be named only in a config, and the index cannot follow that."""
    runs = partial(may_run, definitions, starts)
    return runs(_trains) or (runs(_starts_a_loop) and (runs(_is_step) or runs(_loads_by_name)))


def _trains(part: Definition) -> bool:
    found = facts(part.unit)
    return traits.runs_backward(found) or not catalogue.BUILDERS.isdisjoint(found.called_names())


def _is_step(part: Definition) -> bool:
    return traits.may_have_a_loop(facts(part.top)) and traits.defines_step(facts(part.unit))


def _starts_a_loop(part: Definition) -> bool:
    return catalogue.starts_a_loop(facts(part.unit).called_names())


def _loads_by_name(part: Definition) -> bool:
    """Or loads a config, whose names a registry may resolve."""
    return not _LOADERS.isdisjoint(facts(part.unit).calls)


def _may_fail_at_once(definitions: Definitions, starts: list[Definition]) -> bool:
    """Writing a leaf, or a view that autograd protects, needs no backward to fail."""
    parts = [facts(each.unit) for each in _near(definitions, starts, ())]
    return any(map(traits.makes_graph, parts)) and _may_reach_write(definitions, starts, ())


def _writes_as_it_computes(definitions: Definitions, start: Definition, own: Facts) -> bool:
    """By itself, or by the functions and methods that it calls. Modules are judged as a whole."""
    pending, seen = [(start, own)], {start.unit}
    for part, found in pending:
        whole, is_here = facts(part.top), part.module is definitions.script
        if traits.writes(found) if is_here else traits.writes_what_it_is_given(found, whole):
            return True
        if any(each.holder and f"self.{each.holder}" in found.calls for each in whole.writes):
            return True
        for used in _called_by(definitions, part, found) if is_here else ():
            if used.unit not in seen:
                seen.add(used.unit)
                pending.append((used, facts(used.unit)))
    return False


def _called_by(definitions: Definitions, part: Definition, found: Facts) -> Iterator[Definition]:
    for name in found.names:
        for each in definitions.seen_from(part, name):
            yield from _members(each, "forward") if each.top.members is not None else [each]
    classes = [Definition(part.module, part.top, part.top)] if part.unit.in_class else []
    classes += [base for name in part.top.bases for base in definitions.of(part.module, name)]
    for owner in classes:
        for name in found.attributes:
            yield from _members(owner, name)


def _members(cls: Definition, name: str) -> list[Definition]:
    return [cls._replace(unit=each) for each in cls.top.members_by_name.get(name, ())]


def _may_reach_write(
    definitions: Definitions, starts: list[Definition], covered: Container[object]
) -> bool:
    """Whether code writes, or uses code whose writes are safe or not by what it passes."""
    if any(map(_writes, starts)):
        return True
    own = {each.top for each in starts}
    own |= {base.top for each in starts for name in each.top.bases
            for base in definitions.of(each.module, name)}  # fmt: skip
    for part in _near(definitions, starts, covered):
        found, is_here = facts(part.unit), part.module is definitions.script
        if is_here and (part.top in own or part.top.kind is not Kind.CLASS):
            if traits.writes(found):
                return True
        elif found.writes and (  # it is judged alone too
            traits.writes_what_it_is_given(found, facts(part.top))
            or ((is_here or part.top in own) and traits.writes_what_it_is_made_of(found))
        ):
            return True
    return False


def _writes(part: Definition) -> bool:
    """In what surely runs: of a class, only its constructor and its `forward`."""
    named = part.unit.members_by_name
    units = [*named.get("__init__", ()), *named.get("forward", ())] if named else [part.unit]
    return any(traits.writes(facts(each)) for each in units)


def _near(
    definitions: Definitions, starts: list[Definition], covered: Container[object]
) -> Iterator[Definition]:
    """What code may run in its own file, and what that names in others."""
    reach = Reach(definitions)
    for each in starts:
        reach.start_at(each)
    for part in reach.parts():
        yield part
        if part.module is not definitions.script:
            reach.name_methods(part)
        elif not _is_settled(part, covered):
            reach.follow(part)


def _is_settled(part: Definition, covered: Container[object]) -> bool:
    """A backbone that has been run under one head need not be run under each of the others."""
    return part.top.kind is Kind.CLASS and part.top in covered
