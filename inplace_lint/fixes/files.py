"""Reads a file for fixing, and writes it back with only the edited bytes changed."""

import errno
import os
import signal
import stat
import tempfile
import threading
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..project.lines import split_lines

_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")


class ChangedOnDiskError(Exception):
    """The file is no longer what was read, so writing would lose someone's work."""


@dataclass(frozen=True, slots=True)
class Original:
    path: Path
    content: bytes
    encoding: str
    text: str  # with its own line endings, and without a byte order mark


def is_installed(path: Path) -> bool:
    """An edit there would change every project that shares the file, until it is reinstalled."""
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(os.path.realpath(path)).parts)


def read(path: Path) -> Original:
    """Raises `OSError`, or `UnicodeError` if the file cannot be decoded."""
    content = path.read_bytes()
    try:
        encoding, _ = tokenize.detect_encoding(iter(content.splitlines(keepends=True)).__next__)
        return Original(path, content, encoding, content.decode(encoding))
    except (SyntaxError, LookupError) as error:
        raise UnicodeError(str(error)) from None


def write(original: Original, new_text: str) -> None:
    """Replace the file in one step. Raises `ChangedOnDiskError`, `OSError` or `UnicodeError`."""
    if new_text == original.text:
        return
    content = _encoded(original, new_text)
    target = Path(os.path.realpath(original.path))
    _check_unchanged(original, target)
    if not os.access(target, os.W_OK):  # a rename would ignore that it is read-only
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(target))
    with _signals_put_off():
        _replace(original, target, content)


@contextmanager
def _signals_put_off() -> Iterator[None]:
    """Ctrl-C or a kill takes effect afterwards, when no temporary file is left."""
    received: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()  # no other may set a handler
    numbers = [each for each in signal.Signals if is_main and each.name in _ENDING_SIGNALS]
    before = {
        each: signal.signal(each, lambda number, _: received.append(number)) for each in numbers
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])


def _replace(original: Original, target: Path, content: bytes) -> None:
    status = target.stat()
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=".inplace-lint-")
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        with suppress(AttributeError, OSError):  # Windows has no owners, and others may refuse
            os.chown(name, status.st_uid, status.st_gid)
        os.chmod(name, stat.S_IMODE(status.st_mode))
        _check_unchanged(original, target)
        os.replace(name, target)
    finally:
        Path(name).unlink(missing_ok=True)


def _check_unchanged(original: Original, target: Path) -> None:
    with suppress(FileNotFoundError):
        if target.read_bytes() == original.content:
            return
    raise ChangedOnDiskError(f"{original.path} has changed since it was read")


def _encoded(original: Original, new_text: str) -> bytes:
    if original.text.encode(original.encoding) == original.content:
        return new_text.encode(original.encoding)
    # Some encodings, such as cp932, have two spellings of one character: keep the file's own.
    spellings = dict(
        zip(split_lines(original.text), original.content.splitlines(True), strict=False)
    )
    lines = split_lines(new_text)
    content = b"".join(spellings.get(line) or line.encode(original.encoding) for line in lines)
    if content.decode(original.encoding) != new_text:
        raise UnicodeError(f"the edit cannot be written in {original.encoding}")
    return content
