"""Where the models in code sign up, by the dotted names that they stand for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from ...interpreter.values import Arguments, Value

if TYPE_CHECKING:
    from .context import Torch

Model: TypeAlias = Callable[["Torch", Arguments], Value]


@dataclass
class ClassModel:
    name: str
    base: str | None = None
    is_open: bool = False  # it has members that we do not model
    is_stand_in: bool = False  # its package's source takes its place, once that is in view
    methods: dict[str, Model] = field(default_factory=dict)
    properties: dict[str, Model] = field(default_factory=dict)
    class_methods: dict[str, Model] = field(default_factory=dict)
    constants: dict[str, Value] = field(default_factory=dict)

    def method(self, *names: str) -> Callable[[Model], Model]:
        return _registrar(self.methods, names)

    def getter(self, *names: str) -> Callable[[Model], Model]:
        return _registrar(self.properties, names)

    def class_method(self, *names: str) -> Callable[[Model], Model]:
        return _registrar(self.class_methods, names)


FUNCTIONS: dict[str, Model] = {}
CLASSES: dict[str, ClassModel] = {}
TENSOR_METHODS: dict[str, Model] = {}
UNKNOWN_METHODS: dict[str, Model] = {}  # on an object whose class is not visible; may give MISSING


def _registrar(table: dict[str, Model], names: tuple[str, ...]) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        table.update(dict.fromkeys(names, model))
        return model

    return register


def function(*paths: str) -> Callable[[Model], Model]:
    return _registrar(FUNCTIONS, paths)


def tensor_method(*names: str) -> Callable[[Model], Model]:
    return _registrar(TENSOR_METHODS, names)


def unknown_method(*names: str) -> Callable[[Model], Model]:
    return _registrar(UNKNOWN_METHODS, names)


def class_model(*paths: str, base: str | None = None, is_open: bool = False) -> ClassModel:
    model = ClassModel(paths[0], base, is_open)
    CLASSES.update(dict.fromkeys(paths, model))
    return model


def first_argument(torch: "Torch", given: Arguments) -> Value:
    return given.get(0, default=next(iter(given.keywords.values()), None))


def nothing(torch: "Torch", given: Arguments) -> None:
    """For calls with no effect on autograd."""
