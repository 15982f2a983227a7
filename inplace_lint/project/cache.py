"""Keeps each file's result on disk for as long as nothing that it rests on has changed."""

import json
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Generic, TypeVar

from ..version import VERSION
from .modules import Dependencies, Project, fingerprint
from .plain_data import from_plain, to_plain
from .settings import Job, is_repository

FOLDER_NAME = ".inplace_lint_cache"

# The first line of the tag is fixed by the convention that backup tools follow.
_MARKERS = {".gitignore": "*\n", "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}

# They decide where packages are looked for.
_ENVIRONMENT_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PRE_COMMIT")

Result = TypeVar("Result")


def default_folder() -> Path:
    """At the root of the project that holds the working directory."""
    here = Path.cwd()
    roots = (
        folder
        for folder in (here, *here.parents)
        if is_repository(folder) or os.path.isfile(folder / "pyproject.toml")
    )
    return next(roots, here) / FOLDER_NAME


class Cache(Generic[Result]):
    """For one run. An entry is a checksum and JSON; one that is damaged or stale is a miss."""

    def __init__(self, folder: Path, kind: type[Result]) -> None:
        self._folder = folder
        self._kind = kind
        self._build = _build_stamp()
        self._disk = Project()
        self._prints: dict[str, str] = {}

    def load(self, job: Job, text: str = "") -> Result | None:
        """`text` is what was checked in place of the file, if anything."""
        entry = self._entry(job)
        try:
            checksum, _, payload = entry.read_bytes().partition(b"\n")
            if checksum != self._checksum(entry, text, payload):
                return None
            dependencies, plain = json.loads(payload)
            if any(self._print_of(path) != then for path, then in dependencies.items()):
                return None
            result: Result = from_plain(self._kind, plain)
        except (OSError, ValueError, TypeError, AttributeError):
            return None
        return result

    def store(self, job: Job, result: Result, dependencies: Dependencies, text: str = "") -> None:
        entry = self._entry(job)
        prints = {str(path): then for path, then in dependencies.items()}
        payload = json.dumps([prints, to_plain(result)]).encode()
        draft = entry.with_suffix(f".{os.getpid()}.tmp")
        with suppress(OSError):  # a read-only or full disk only costs time
            self._make_folder()
            try:
                with draft.open("xb") as file:
                    file.write(self._checksum(entry, text, payload) + b"\n" + payload)
                draft.replace(entry)
            finally:
                draft.unlink(missing_ok=True)

    def _make_folder(self) -> None:
        with suppress(FileExistsError):
            self._folder.mkdir(parents=True)
            for name, content in _MARKERS.items():
                (self._folder / name).write_text(content, encoding="ascii")

    def _entry(self, job: Job) -> Path:
        choices = (sorted(job.codes), job.conditional, to_plain(job.options))
        surroundings = [sys.prefix, *map(os.environ.get, _ENVIRONMENT_VARIABLES)]
        return self._folder / _digest(self._kind.__name__, str(job.path), choices, surroundings)

    def _checksum(self, entry: Path, text: str, payload: bytes) -> bytes:
        # The build and the text are not in the name, so that new entries replace the old ones.
        covered = f"{self._build}{entry.name}{text}".encode(errors="surrogatepass")
        return fingerprint(covered + payload).encode()

    def _print_of(self, path: str) -> str:
        if path not in self._prints:
            self._prints[path] = self._disk.fingerprint_of(Path(path))
        return self._prints[path]


def _build_stamp() -> str:
    """Two installs from git may share a version, so the installed files count too."""
    files = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(Path(__file__).parent.parent)
        for name in names
        if name.endswith((".py", ".jsonl"))
    ]
    if (parser := find_spec("libcst")) and parser.origin:
        files.append(parser.origin)
    return _digest(VERSION, sys.version, sorted((f, os.stat(f).st_mtime_ns) for f in files))


def _digest(*parts: object) -> str:
    return fingerprint(json.dumps(parts).encode())
