"""The oldest torch that a project declares. The installed one is never consulted."""

import re
from pathlib import Path

import tomli

from .modules import Project

Version = tuple[int, ...]

_TORCH = re.compile(r"\s*torch(?![\w.-])([^;#]*)")
_LOWER_BOUND = re.compile(r"(?:>=?|==|~=?|\^|^\s*)\s*(\d+(?:\.\d+)?)")


def parse_version(text: str) -> Version:
    match = re.fullmatch(r"(\d+(?:\.\d+)*)(?:[a-z+.][\w.+]*)?", text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a torch version such as 2.12")
    return tuple(map(int, match[1].split(".")))


def declared_version(project: Project, path: Path) -> Version | None:
    """torch's lower bound in the nearest `pyproject.toml` or `requirements.txt` that has one."""
    for folder in path.parents:
        for file in (folder / "pyproject.toml", folder / "requirements.txt"):
            project.dependencies[file] = project.fingerprint_of(file)
            wanted = [found[1] for line in _requirements(file) if (found := _TORCH.match(line))]
            if bounds := [found[1] for each in wanted if (found := _LOWER_BOUND.search(each))]:
                return min(map(parse_version, bounds))
        if (folder / ".git").exists():
            break
    return None


def _requirements(file: Path) -> list[str]:
    """Extras are left out: they do not bind those who install the project plainly."""
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        if file.suffix == ".txt":
            return text.splitlines()
        settings = tomli.loads(text)
        poetry = settings.get("tool", {}).get("poetry", {}).get("dependencies", {}).get("torch", "")
        bound = poetry.get("version", "") if isinstance(poetry, dict) else poetry
        return [*map(str, settings.get("project", {}).get("dependencies", [])), f"torch {bound}"]
    except (OSError, tomli.TOMLDecodeError, AttributeError, TypeError):
        return []  # not ours to report
