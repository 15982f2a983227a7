"""The oldest torch that a project declares. The installed one is never consulted."""

from pathlib import Path

from .modules import Project

Version = tuple[int, ...]


def parse_version(text: str) -> Version:
    import packaging.version  # slow to import, and most runs read no version

    try:
        return packaging.version.Version(text.removesuffix(".*").removesuffix(".x")).release
    except packaging.version.InvalidVersion:
        raise ValueError(f"{text!r} is not a torch version such as 2.12") from None


def declared_version(project: Project, path: Path) -> Version | None:
    """torch's lower bound in the nearest folder whose files say anything of its version."""
    from .requirements.files import Declarations

    for folder in path.parents:
        if (bound := Declarations(project, folder).lower_bound()) is not None:
            return bound or None
        if (folder / ".git").exists():
            break
    return None
