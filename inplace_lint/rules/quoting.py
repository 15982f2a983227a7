"""The user's code and its places, as a one-line message gives them."""

from collections.abc import Callable
from pathlib import Path

from ..places import Place
from ..syntax import nodes
from ..syntax.quotes import on_one_line
from .accounts import as_code

_PACKAGE_FOLDERS = ("site-packages", "dist-packages")


def place_of(node: nodes.Node) -> Place:
    """For a chain of calls that spans lines, the line of the method that is meant."""
    place = node.at.unit.place(node.at)
    if isinstance(node, nodes.Call) and isinstance(node.function, nodes.Attribute):
        method = node.at.unit.place(node.function.at)
        if method.end_line != place.line:
            column = method.end_column - len(node.function.name)
            return Place(place.path, method.end_line, column, place.end_line, place.end_column)
    return place


def text_of(node: nodes.Node) -> str:
    return on_one_line(node.at.unit.quote(node.at))


def quote(node: nodes.Node) -> str:
    return as_code(text_of(node))


class Locator:
    """Words places as seen from the checked file."""

    def __init__(self, path: Path, describe_line: Callable[[int], str]) -> None:
        self.path = path
        self._describe_line = describe_line

    def is_here(self, node: nodes.Node) -> bool:
        return node.at.unit.path == self.path

    def where(self, node: nodes.Node) -> str:
        place = place_of(node)
        if self.is_here(node):
            return self._describe_line(place.line)
        return f"{_short_name(place.path)}:{place.line}"


def package_folder(path: Path) -> Path | None:
    """The `site-packages` that holds a file."""
    return next((each for each in path.parents if each.name in _PACKAGE_FOLDERS), None)


def _short_name(path: Path) -> str:
    """A file of an installed package goes by its path in there, which names the package."""
    return path.relative_to(package_folder(path) or path.parent).as_posix()
