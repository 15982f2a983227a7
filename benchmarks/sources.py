"""The folders of source that the benchmarks read."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def python_files(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    return sorted(each for each in path.rglob("*.py") if each.is_file())


def count_lines(path: Path) -> int:
    return sum(each.read_bytes().count(b"\n") for each in python_files(path))


@contextmanager
def scratch_copies(folders: Iterable[Path]) -> Iterator[dict[Path, Path]]:
    """Each folder's copy, alone in a repository, so that its neighbours cannot sway a result."""
    with tempfile.TemporaryDirectory() as scratch:
        copies = {}
        for number, folder in enumerate(dict.fromkeys(folders)):
            root = Path(scratch, str(number)).resolve()
            (root / ".git").mkdir(parents=True)
            copies[folder] = root / folder.resolve().name
            for file in python_files(folder):
                target = copies[folder] / file.relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
        yield copies
