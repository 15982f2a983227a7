"""The editor's open buffers, and which of them need checking again."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from pygls.uris import from_fs_path, to_fs_path

from ...project.settings import Configuration, Job, Overrides
from ...rules.catalogue import RULES
from ..analysis import Analysis
from ..checker import Checker
from .notebooks import OpenNotebook


@dataclass
class Document:
    uri: str
    path: Path
    version: int
    notebook: OpenNotebook | None = None
    analysis: Analysis | None = None

    def versions(self) -> dict[str, int]:
        """Of each text that diagnostics are published for, by URI."""
        if self.notebook is None:
            return {self.uri: self.version}
        return {uri: item.version for uri, item in self.notebook.texts.items()}

    def rests_on(self, path: Path) -> bool:
        return self.analysis is not None and path in self.analysis.report.dependencies


class Documents:
    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._checker = Checker()
        self._open: dict[str, Document] = {}
        self._stale: dict[str, Document] = {}

    def get(self, uri: str) -> Document | None:
        return self._open.get(uri)

    def holding(self, uri: str) -> Document | None:
        """The file with this URI, or the notebook with such a cell."""
        return next((each for each in self._open.values() if uri in each.versions()), None)

    def at(self, path: Path) -> Document | None:
        return next((document for document in self._open.values() if document.path == path), None)

    def uri_of(self, path: Path) -> str:
        """Clients escape URIs differently, and know an open file only by their own spelling."""
        document = self.at(path)
        return document.uri if document else from_fs_path(str(path)) or path.as_uri()

    def update(self, uri: str, version: int, text: str) -> None:
        document = self._open.setdefault(uri, Document(uri, _path_of(uri), version))
        document.version = version
        self._checker.set_buffer(document.path, text)
        self._mark_importers(document.path)
        self.mark_edited(document)

    def open_notebook(self, uri: str, version: int, notebook: OpenNotebook) -> None:
        self._open[uri] = Document(uri, _path_of(uri), version, notebook)
        self.mark_edited(self._open[uri])

    def mark_edited(self, document: Document) -> None:
        """It is checked first."""
        self._stale.pop(document.uri, None)
        self._stale = {document.uri: document, **self._stale}

    def close(self, uri: str) -> None:
        self._stale.pop(uri, None)
        if document := self._open.pop(uri, None):
            self._checker.set_buffer(document.path, None)
            self._mark_importers(document.path)

    def mark_all(self) -> None:
        self._stale.update(self._open)

    def mark_changed_on_disk(self, uri: str, is_new_or_gone: bool) -> None:
        """A running job rewrites its logs all the time, and they concern no document."""
        path = _path_of(uri)
        if is_new_or_gone or path.name == "pyproject.toml":
            self.mark_all()
        else:
            self._mark_importers(path)

    def is_stale(self, document: Document) -> bool:
        return document.uri in self._stale

    def next_stale(self) -> Document | None:
        return next(iter(self._stale.values()), None)

    def check(self, document: Document) -> None:
        """Raises UsageError for wrong settings. An excluded file gets no analysis."""
        self._stale.pop(document.uri, None)
        document.analysis = None
        if job := self._job_for(document.path):
            # Not every client says when files change on disk.
            self._checker.refresh()
            if document.notebook:
                document.analysis = self._checker.check_notebook(job, document.notebook.as_saved())
            else:
                document.analysis = self._checker.check(job)

    def _mark_importers(self, path: Path) -> None:
        for document in self._open.values():
            if document.rests_on(path):
                self._stale[document.uri] = document

    def _job_for(self, path: Path) -> Job | None:
        configuration = Configuration(RULES, self._overrides)
        return None if configuration.is_excluded(path) else configuration.job_for(path)


def _path_of(uri: str) -> Path:
    """A buffer with no file, such as `untitled:1`, is taken to be in the working directory."""
    return Path(os.path.abspath(to_fs_path(uri) or quote(uri, safe="")))
