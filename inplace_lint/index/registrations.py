"""Finds the definitions that a decorator puts in a project's registry under some key."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from .. import budgets
from ..project.modules import Project, SourceModule
from ..syntax.limits import UnreadableError
from .definitions import Definition, Definitions
from .reading import facts
from .words import Words, words_around, words_in


def registered_as(
    project: Project, script: SourceModule, home: SourceModule, key: str, handles: list[str]
) -> list[Definition]:
    """Those with a decorator from `home`, where `handles` are the registry's names.

    What the script imports comes first. Many projects import their models by listing a folder.
    """
    definitions = Definitions(project, script)
    imported = definitions.imported_modules(budgets.MODULES_SEARCHED_FOR_REGISTRY)
    if found := list(_decorated(definitions, imported, home, key)):
        return found
    # Most keys are in no registry, and finding that out may parse a large part of the project.
    words = words_around(project, home.path)
    search = project.edition, home.path, key, *handles
    if search not in words.fruitless_searches:
        found = list(_decorated(definitions, _mentioning(project, words, key, handles), home, key))
        words.fruitless_searches.update(() if found else [search])
    return found


def _mentioning(
    project: Project, words: Words, key: str, handles: list[str]
) -> Iterator[SourceModule]:
    paths = {path for each in handles for path in words.files_with(project, each)}
    for word in words_in(key.encode(errors="replace")):
        paths &= words.files_with(project, word.decode())
    for path in sorted(paths)[: budgets.MODULES_SEARCHED_FOR_REGISTRY]:
        with suppress(UnreadableError):
            yield project.read(path)


def _decorated(
    definitions: Definitions, modules: Iterable[SourceModule], home: SourceModule, key: str
) -> Iterator[Definition]:
    key = key.lower()
    for module in modules:
        try:
            decorated = [unit for unit in module.units if unit.decorators]
        except UnreadableError:
            continue
        for unit in decorated:
            if key != unit.names[0].lower() and key not in map(str.lower, facts(unit).labels):
                continue
            origins = (each for name in unit.decorators for each in definitions.of(module, name))
            if any(_uses(definitions, each, home) for each in origins):
                yield Definition(module, unit, unit)


def _uses(definitions: Definitions, decorator: Definition, home: SourceModule) -> bool:
    """Whether it is defined in `home`, or names something that is."""
    return decorator.module is home or any(
        each.module is home
        for name in facts(decorator.unit).names
        for each in definitions.seen_from(decorator, name)
    )
