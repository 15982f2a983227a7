"""Finds, from the index, the programs of a project that lead to some definitions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .. import budgets
from ..index.definitions import Definition, Definitions
from ..index.reading import facts
from ..index.users import UserSearch
from ..interpreter.seeking import ForwardBug, Sought
from ..models.frameworks import catalogue
from ..models.torch import exporting
from ..models.unseen import naming
from ..project.distribution import is_library
from ..project.modules import SourceModule
from ..syntax.units import Kind, Unit
from . import relevance, traits
from .discovery import Entry, Start, entries, may_backpropagate
from .grad_modes import uses_without_grad
from .reach import may_run


@dataclass(eq=False)
class Caller:
    """A top-level definition, or a module's script."""

    definitions: Definitions
    top: Unit | None
    users: "list[Caller]" = field(default_factory=list)
    has_unseen_users: bool = False
    is_used_without_grad: bool = False  # by some that are therefore not among its users
    is_public: bool = False  # a library offers it, with its options, to users of its own

    @property
    def module(self) -> SourceModule:
        return self.definitions.script

    @cached_property
    def trains(self) -> bool:
        """Whether it may reach a backward or an optimizer, seen or not."""
        return may_run(self.definitions, self._parts, _starts_training)

    @cached_property
    def exports(self) -> bool:
        return may_run(self.definitions, self._parts, _exports)

    @property
    def _parts(self) -> list[Definition]:
        if self.top is None:
            return relevance.top_level(self.module)
        return [Definition(self.module, self.top, each) for each in self.top.members or [self.top]]

    @cached_property
    def entries(self) -> list[Entry]:
        """Where it can be run from. Of a definition, only its training is worth running alone."""
        if self.top is None:
            return [Entry(Start.SCRIPT)]
        if not self.trains:
            return []
        if self.top.kind is Kind.FUNCTION:
            return [Entry(Start.TRAINING, self.top, None, (facts(self.top),))]
        own = [each for each in entries(self.module) if self.top is (each.owner or each.unit)]
        trainers = sorted(
            filter(may_backpropagate, own), key=lambda e: not traits.trains(e.path[-1])
        )
        return [each for each in trainers if relevance.is_worth_running(self.definitions, each, ())]


def _starts_training(part: Definition) -> bool:
    return traits.starts_training(facts(part.unit))


def _exports(part: Definition) -> bool:
    return not facts(part.unit).calls.keys().isdisjoint(exporting.EXPORTERS)


class CallGraph:
    """All that may lead to some definitions of one module."""

    def __init__(self, search: UserSearch, module: SourceModule, tops: list[Unit]) -> None:
        self._project = search.project
        self._search = search
        self._is_library = is_library(search.project, module.path)
        self._callers: dict[tuple[Path, int], Caller] = {}
        self._pending: list[Caller] = []
        # So far they are all functions, which leave nothing behind for a caller to train later.
        self._only_calls = True
        self._imports: dict[tuple[Path, int], list[Path]] = {}
        self._readers: dict[Definition, list[Definition]] = {}  # of each decorator's registry
        self.callees = [self._caller(module, each) for each in tops]
        for count, caller in enumerate(self._pending):
            if count >= budgets.CALLERS_FOUND:
                caller.has_unseen_users = True
            elif caller.top:
                self._add_users(caller, caller.top)

    def __len__(self) -> int:
        return len(self._pending)

    @property
    def may_serve_a_model(self) -> bool:
        """Whether they belong to a module or a loss, or are for a library's users or a demo alone.

        A module that only calls them is judged itself, with what it really passes, and so is a
        function that trains.
        """
        near, is_offered = list(self.callees), False
        for each in near:
            is_function = each.top is not None and each.top.kind is Kind.FUNCTION
            if each in self.callees or (is_function and not each.trains):
                near += [user for user in each.users if user not in near]
                is_offered |= each.is_public
        tables = [each for each in near if each.top and each.top.kind is Kind.ASSIGNMENT]
        near += [user for each in tables for user in each.users]
        home = self.callees[0].module
        is_used = any(e not in self.callees and (e.top or e.module is not home) for e in near)
        is_part = any(each.top and _is_of_model(each.top) for each in self.callees)
        is_in_loss = any(each.top and _is_loss_function(each.top) for each in near)
        is_offered |= any(each.is_public for each in tables)
        if is_part or is_in_loss or is_offered:
            return True
        # What a project leaves unused in one of its modules is dead code.
        return not is_used and (self._is_library or not self._search.is_imported(home))

    @property
    def programs(self) -> list[Caller]:
        return [each for each in self._pending if each.top is None]

    def sought(self, forward: ForwardBug | None) -> Sought:
        """A fresh one, for one run."""
        names: dict[Path, list[str]] = {}
        for each in self._pending:
            if each.top and each.top.kind is not Kind.ASSIGNMENT:
                names.setdefault(each.module.path, []).extend(_names_of(each.top))
        return Sought(names, self._imports, forward)

    def _caller(self, module: SourceModule, top: Unit | None) -> Caller:
        key = module.path, top.line if top else 0
        if key not in self._callers:
            self._callers[key] = Caller(Definitions(self._project, module), top)
            self._pending.append(self._callers[key])
        return self._callers[key]

    def _add_users(self, caller: Caller, top: Unit) -> None:
        used = Definition(caller.module, top, top)
        self._only_calls &= top.kind is Kind.FUNCTION and not traits.sets_up_grad(facts(top))
        if self._is_library and self._search.is_exported(used, _names_of(top)):
            caller.is_public = True
            return
        users = self._search.users_of(used, _names_of(top))
        parts = users.by_name + users.by_lookup
        # A function that others call is seldom picked by a string, and its name is a common word.
        if top.kind is Kind.CLASS or all(each.top.kind is Kind.SCRIPT for each in parts):
            parts += users.by_string + [part for part, _ in users.by_import]
            for part, path in users.by_import:
                paths = self._imports.setdefault((part.unit.path, part.unit.line), [])
                paths += [] if path in paths else [path]
        builders = self._builders if self._is_configured(top, parts) else []
        parts += [*self._registry_users(caller, top, bool(builders)), *builders]
        parts = [each for each in parts if not _is_test(each)]
        if self._only_calls:
            # A script is run instead: what it does without grad may be only a shape test.
            others = [
                each
                for each in parts
                if _is_top_level_code(each)
                or not uses_without_grad(Definitions(self._project, each.module), each, top.names)
            ]
            caller.is_used_without_grad, parts = len(others) < len(parts), others
        found = [each for part in parts for each in self._callers_in(part)]
        caller.users = [each for each in dict.fromkeys(found) if each is not caller]
        if top.kind is Kind.ASSIGNMENT and _has_script(caller.module):
            caller.users.append(self._caller(caller.module, None))
        is_unused = not (caller.users or caller.is_used_without_grad)
        caller.is_public = self._is_library and is_unused and _takes_options(top)
        caller.has_unseen_users |= not users.is_complete
        caller.has_unseen_users |= is_unused and self._may_be_loaded(top)

    def _callers_in(self, part: Definition) -> Iterator[Caller]:
        module, top = part.module, part.top
        if top.kind not in (Kind.SCRIPT, Kind.OTHER) or facts(top).inner:
            yield self._caller(module, top)
        if top.kind in (Kind.SCRIPT, Kind.OTHER):
            yield self._caller(module, None)
        if top.kind is Kind.OTHER and top.subject:  # as in `MODELS.update(a=A)`
            holders = Definitions(self._project, module).of(module, top.subject)
            yield from (self._caller(each.module, each.top) for each in holders)

    def _registry_users(self, caller: Caller, top: Unit, is_built: bool) -> Iterator[Definition]:
        """A decorator may put it where others find it. An unseen one may hand it to anybody."""
        for name in top.decorators:
            decorators = caller.definitions.of(caller.module, name)
            is_unseen = not (decorators or is_built) and traits.may_register(top, name)
            caller.has_unseen_users |= is_unseen
            for each in decorators:
                if each not in self._readers:
                    self._readers[each] = list(self._readers_of_registry(each))
                yield from self._readers[each]

    def _readers_of_registry(self, decorator: Definition) -> Iterator[Definition]:
        registries = [decorator]
        if decorator.top.kind is Kind.FUNCTION:
            definitions = Definitions(self._project, decorator.module)
            named = (definitions.seen_from(decorator, name) for name in facts(decorator.top).names)
            registries = [each for found in named for each in found]
        for each in (each for each in registries if each.top.kind is not Kind.FUNCTION):
            for user in self._search.users_of(each, each.top.names).by_name:
                is_entry = any(
                    name.partition(".")[0] in each.top.names for name in user.top.decorators
                )
                if not is_entry and user.top is not decorator.top:
                    yield user

    def _is_configured(self, top: Unit, users: list[Definition]) -> bool:
        """Whether it is a class that a config names, or a setting of a Python config."""
        if top.kind is Kind.CLASS:
            quoted = (
                facts(each.unit).strings for each in users if each.top.kind is Kind.ASSIGNMENT
            )
            is_quoted = any(not each.isdisjoint(top.names) for each in quoted)
            return is_quoted or any(map(self._search.is_in_config, top.names))
        return top.kind is Kind.ASSIGNMENT and not users and "type" in facts(top).keywords

    @cached_property
    def _builders(self) -> list[Definition]:
        """What builds the classes that configs name."""
        return list(self._search.calling(catalogue.BUILDERS | {"import_module", "locate"}))

    def _may_be_loaded(self, top: Unit) -> bool:
        """For a definition that no code uses: whether it is a config's, or is named in one."""
        return top.kind is Kind.ASSIGNMENT or any(map(self._search.is_in_config, _names_of(top)))


def _names_of(top: Unit) -> tuple[str, ...]:
    if top.kind in (Kind.FUNCTION, Kind.CLASS, Kind.ASSIGNMENT):
        return top.names or (top.subject,)
    return tuple(each.name for each in facts(top).inner)


def _has_script(module: SourceModule) -> bool:
    return any(each.start is Start.SCRIPT for each in entries(module))


def _is_of_model(top: Unit) -> bool:
    found = facts(top)
    is_module = any(each.name == "forward" for each in (found, *found.inner))
    is_module |= any(each.endswith("Module") for each in top.bases)
    return is_module or naming.is_loss(found.name)


def _is_loss_function(top: Unit) -> bool:
    return top.kind is Kind.FUNCTION and naming.is_loss(facts(top).name)


def _is_top_level_code(part: Definition) -> bool:
    return part.top.kind in (Kind.SCRIPT, Kind.OTHER)


def _takes_options(top: Unit) -> bool:
    return top.kind is Kind.CLASS or bool(facts(top).parameters)


def _is_test(part: Definition) -> bool:
    """By pytest's and unittest's rules. What a test passes says nothing of what users will."""
    stem, name = part.module.path.stem, facts(part.top).name
    return (
        (stem.startswith("test_") or stem.endswith("_test"))
        and name.lower().startswith("test")
        and (
            "tests" in part.module.path.parts[-6:]
            or "pytest" in part.top.origins
            or "unittest" in part.top.origins
        )
    )
