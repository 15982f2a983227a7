"""Finds a project's Python environment by its layout. Nothing in it is run or imported."""

import ast
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from ..syntax.limits import UnreadableError, host_tree

# Is told each file or folder that the answer rests on.
Watcher = Callable[[Path], object]

_SITE_FOLDERS = (
    "lib/python*/site-packages",
    "lib64/python*/site-packages",
    "lib/pypy*/site-packages",
    "Lib/site-packages",
    "local/lib/python*/dist-packages",  # Debian's own Python
    "lib/python*/dist-packages",
)
_HOOK_ENVIRONMENT = "py_env-"  # how pre-commit names those that it makes


class NoEnvironmentError(ValueError):
    """A path that is neither an environment nor its interpreter. The message says why."""


@dataclass
class Environment:
    prefix: Path
    folders: list[Path] = field(default_factory=list)  # where imports are looked for, in order
    editables: dict[str, Path] = field(default_factory=dict)  # packages that a finder maps


def find(python: Path | None, file: Path, watch: Watcher) -> Environment | None:
    """The environment in which a file would run, unless `python` names it."""
    for path in [python] if python else _candidates(file, watch):
        try:
            return read(path, watch)
        except NoEnvironmentError:
            continue
    return None


def _candidates(file: Path, watch: Watcher) -> list[Path]:
    active, conda = (
        [Path(value)] if (value := os.environ.get(name)) else []
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX")
    )
    local, own = list(_local_environments(file, watch)), Path(sys.prefix)
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base" or any(
        os.path.isdir(each / "condabin") for each in conda
    )
    # Conda's `base` is often active by accident.
    others = [*local, *conda] if is_base else [*conda, *local]
    if not os.environ.get("PRE_COMMIT"):
        return [*active, *others, own]
    # pre-commit activates the hook's environment, except for a hook that uses the system's.
    return [each for each in (*others, *active, own) if not each.name.startswith(_HOOK_ENVIRONMENT)]


def _local_environments(file: Path, watch: Watcher) -> Iterator[Path]:
    """Nearest first, as far as the repository's root: a workspace's members share one."""
    for folder in file.parents:
        watch(folder / ".venv" / "pyvenv.cfg")
        if os.path.isdir(folder / ".venv"):
            yield folder / ".venv"
        if os.path.exists(folder / ".git"):
            return


def read(path: Path, watch: Watcher = id) -> Environment:
    """The environment at a path, or that of the interpreter there."""
    prefix = _prefix_of(path)
    watch(prefix / "pyvenv.cfg")
    settings = _settings(prefix / "pyvenv.cfg")
    version = settings.get("version") or settings.get("version_info") or _version_in_name(path)
    sites = _site_folders(prefix, version)
    if not sites:
        raise NoEnvironmentError(f"there is no site-packages folder under {prefix}")
    if settings.get("include-system-site-packages", "").lower() == "true" and "home" in settings:
        home = Path(settings["home"])
        sites += _site_folders(home.parent if home.name == "bin" else home, version)
    environment = Environment(prefix)
    for site in sites:
        watch(site)
        environment.folders.append(site)
        _add_editables(environment, site, watch)
    return environment


def _prefix_of(path: Path) -> Path:
    if os.path.isdir(path):
        return path
    # An environment stays readable when the interpreter that it links to has gone.
    if not os.path.lexists(path):
        raise NoEnvironmentError("it does not exist")
    if not path.name.lower().startswith(("python", "pypy")):
        raise NoEnvironmentError("it is neither a folder nor a Python interpreter")
    folders = (path.parent, Path(os.path.realpath(path)).parent)
    prefixes = [each.parent if each.name in ("bin", "Scripts") else each for each in folders]
    return next((each for each in prefixes if _site_folders(each, "")), prefixes[0])


def _version_in_name(interpreter: Path) -> str:
    name = Path(os.path.realpath(interpreter)).name
    return name.removeprefix("python") if name.startswith("python3.") else ""


def _settings(file: Path) -> dict[str, str]:
    pairs = (line.partition("=") for line in _text_of(file).splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _site_folders(prefix: Path, version: str) -> list[Path]:
    """Those of one version of Python, where a prefix holds several: the newest by default."""
    found = [each.resolve() for pattern in _SITE_FOLDERS for each in prefix.glob(pattern)]
    by_version = {each: _minor(each.parent.name) for each in found if each.is_dir()}
    minors = set(by_version.values()) - {None}
    wanted = _minor(version) if _minor(version) in minors else max(filter(None, minors), default=0)
    return [each for each, minor in by_version.items() if minor in (wanted, None)]


def _minor(name: str) -> int | None:
    """11 for `python3.11`, `python3.11t` or `3.11.7`."""
    digits = [*name.split("."), ""][1].rstrip("t")
    return int(digits) if digits.isdecimal() else None


def _add_editables(environment: Environment, site: Path, watch: Watcher) -> None:
    """A `.pth` file lists folders, or imports the finder that setuptools has written."""
    for file in sorted(site.glob("[!.]*.pth")):
        watch(file)
        for line in _text_of(file).splitlines():
            if line.startswith("import __editable__"):
                finder = site / f"{line.split()[1].rstrip(';')}.py"
                watch(finder)
                environment.editables.update(_mapping_in(finder))
            elif line.strip() and not line.startswith(("#", "import ", "import\t")):
                environment.folders.append(Path(os.path.normpath(site / line.rstrip())))


def _mapping_in(finder: Path) -> dict[str, Path]:
    try:
        for node in host_tree(_text_of(finder)).body:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if isinstance(target, ast.Name) and target.id == "MAPPING":
                    return {name: Path(path) for name, path in ast.literal_eval(node.value).items()}
    except (UnreadableError, SyntaxError, ValueError, TypeError, AttributeError):
        pass  # Python would not find its packages either
    return {}


def _text_of(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").replace("\0", "")
    except OSError:
        return ""
