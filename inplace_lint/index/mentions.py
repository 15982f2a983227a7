"""Which parts of one module mention what, so that asking about many names costs one pass."""

from collections import defaultdict
from functools import cached_property

from ..syntax.units import Kind
from .definitions import Definition, Definitions, parts_of
from .reading import facts

IMPORTS_BY_NAME = ("import_module", "__import__")
_READS_OWN_NAMES = frozenset({"eval", "globals", "locals"})


class Mentions:
    """A class mentions its bases and decorators; its members are parts of their own."""

    def __init__(self, definitions: Definitions) -> None:
        self.definitions = definitions
        self.module = definitions.script

    @cached_property
    def _bodies(self) -> list[Definition]:
        parts = (each for each in parts_of(self.module) if each.unit.members is None)
        return [e for e in parts if e.unit.kind is not Kind.IMPORT or facts(e.unit).inner]

    @cached_property
    def names(self) -> dict[str, list[tuple[Definition, str]]]:
        """The dotted names that each part uses, by every word in them."""
        used = [(each, facts(each.unit).names) for each in self._bodies]
        classes = (Definition(self.module, top, top) for top in self.module.units if top.members)
        headers = [(each, dict.fromkeys(each.top.bases + each.top.decorators)) for each in classes]
        found = defaultdict(list)
        for part, names in used + headers:
            for name in names:
                for word in name.split("."):
                    found[word].append((part, name))
        return found

    @cached_property
    def strings(self) -> dict[str, list[Definition]]:
        """By the last part of each that could be a dotted name."""
        found = defaultdict(list)
        for part in (each for each in self._bodies if each.unit.names != ("__all__",)):
            for text in facts(part.unit).strings:
                found[text.replace(":", ".").rpartition(".")[2]].append(part)
        return found

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """What it imports each name as."""
        found = defaultdict(list)
        for each in (each for part in parts_of(self.module) for each in part.unit.imports):
            if each.member and each.alias:
                found[each.member].append(each.alias)
        return found

    @cached_property
    def lookups(self) -> dict[tuple[object, str], list[Definition]]:
        """Those that may use a module as a value, by what stands before a name picked from it.

        The rest of the key tells apart those with imports of their own.
        """
        found: dict[tuple[object, str], list[Definition]] = defaultdict(list)
        for part in self._bodies:
            own, scope = facts(part.unit), part.unit if part.unit.imports else None
            for name in dict.fromkeys(each.removesuffix(".__dict__") for each in own.names):
                is_imported = name.partition(".")[0] in part.unit.origins or "." not in name
                if is_imported and not self.definitions.seen_from(part, name):
                    found[scope, f"{name}."].append(part)
            if not _READS_OWN_NAMES.isdisjoint(own.calls):
                found[scope, ""].append(part)
        return found

    @cached_property
    def loaders(self) -> list[Definition]:
        """Those that import a module by name."""
        called = ((each, facts(each.unit).called_names()) for each in self._bodies)
        return [each for each, names in called if not names.isdisjoint(IMPORTS_BY_NAME)]

    @cached_property
    def words_in_strings(self) -> set[str]:
        texts = (text for each in self._bodies for text in facts(each.unit).strings)
        return {word for text in texts for word in text.split(".")}
