"""Which files of a project hold which words. No other can use a name, so only those are parsed."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from weakref import WeakKeyDictionary

from .. import budgets
from ..project import config_files
from ..project.discovery import source_files
from ..project.modules import Dependencies, Project
from ..syntax.limits import MAX_CHARACTERS

_CONFIGS = (*config_files.YAML, *config_files.JSON, *config_files.TOML)
_SEPARATORS = bytes(
    each if each > 127 or f"_{each:c}".isidentifier() else 32 for each in range(256)
)


def words_in(content: bytes) -> set[bytes]:
    return set(content.translate(_SEPARATORS).split())


class Words:
    def __init__(self, project: Project, root: Path) -> None:
        self.root = root
        self.dependencies: Dependencies = {}
        self.refreshes = project.refreshes
        self.fruitless_searches: set[object] = set()  # among the files that have some words
        self._files: dict[bytes, list[Path]] = {}
        self._of_configs: set[bytes] | None = None
        self.paths = sorted(islice(source_files(root), budgets.FILES_SEARCHED_FOR_USERS + 1))
        self.is_complete = len(self.paths) <= budgets.FILES_SEARCHED_FOR_USERS
        for path in self.paths if self.is_complete else ():
            try:
                with path.open("rb") as file:
                    content = file.read(4 * MAX_CHARACTERS)
            except OSError:
                self.is_complete = False
                continue
            if path.suffix != ".py":
                content = content.replace(b"\\n", b" ")  # a notebook's lines are JSON strings
            for word in words_in(content):
                self._files.setdefault(word, []).append(path)
            for each in (path, path.parent):
                self.dependencies[each] = project.fingerprint_of(each)

    def files_with(self, project: Project, word: str) -> set[Path]:
        """The modules, with every unsaved one."""
        found = {path for path in self._files.get(word.encode(), ()) if path.suffix == ".py"}
        return found | {p for p in project.buffers if self.root in p.parents and p.suffix == ".py"}

    def of_configs(self, project: Project) -> set[bytes]:
        if self._of_configs is None:
            self._of_configs = set()
            outer, project.dependencies = project.dependencies, self.dependencies
            for path in config_files.files_under(project, self.root, _CONFIGS):
                with suppress(OSError), path.open("rb") as file:
                    if len(content := file.read(budgets.CONFIG_BYTES + 1)) <= budgets.CONFIG_BYTES:
                        self._of_configs |= words_in(content)
                        project.depend_on(path)
            project.dependencies = outer
            outer.update(self.dependencies)
        return self._of_configs

    def notebooks_with(self, word: str) -> set[Path]:
        return {path for path in self._files.get(word.encode(), ()) if path.suffix != ".py"}


_KNOWN: WeakKeyDictionary[Project, dict[Path, Words]] = WeakKeyDictionary()


def words_around(project: Project, path: Path) -> Words:
    """Those of the project that a file belongs to."""
    known, root = _KNOWN.setdefault(project, {}), project.root_of(path)
    if root not in known or known[root].refreshes != project.refreshes:
        known[root] = Words(project, root)
    project.dependencies.update(known[root].dependencies)
    return known[root]
