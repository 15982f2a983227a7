"""The values of an abstract run. Constants stand for themselves, and tensors are the library's."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from types import EllipsisType
from typing import TYPE_CHECKING, Any, Final, TypeAlias, cast

from ..guards import TRUE, Guard
from ..syntax import nodes
from ..syntax.units import Unit

if TYPE_CHECKING:
    from .scopes import ModuleScope, Scope

Value: TypeAlias = (
    "Constant | Missing | Unknown | Choice | Items | Table | Slice | Range | Function | Native"
    " | Partial | Descriptor | Generator | Class | Instance | Super | Module | LibraryValue"
)
Constant: TypeAlias = bool | int | float | str | bytes | EllipsisType | None

CONSTANT_TYPES: Final = frozenset({bool, int, float, str, bytes, type(None), type(...)})


class Missing:
    """An unset name, or an item that is absent under some guard."""


MISSING: Final = Missing()


class LibraryValue:
    """A value that only the library understands, such as a tensor."""

    __slots__ = ()


class Sort(Enum):
    ANY = "any"
    NUMBER = "number"
    ARRAY = "array"  # from NumPy
    PLAIN = "plain"  # some other thing that is not a tensor and holds none: text, a shape


class Unknown:
    """A value that we cannot see. It has an identity, so questions about it keep their answers."""

    __slots__ = (
        "attributes", "derived", "equalities", "is_attribute", "is_given", "is_keyed",
        "is_untracked", "model", "name", "notes", "parent", "path", "sort",
    )  # fmt: skip

    def __init__(self, name: str = "", sort: Sort = Sort.ANY, parent: Value = None) -> None:
        self.name = name
        self.sort = sort
        self.parent = parent  # what it is an attribute or item of
        self.is_attribute = False
        self.is_keyed = False  # an item looked up by a string
        self.is_given = sort is Sort.NUMBER  # known not to be None
        self.is_untracked = False  # the program determines it, but we have lost track of how
        self.path = ""  # its dotted name, if it was imported
        self.model: Any = None  # what the library has learnt about it
        self.notes: tuple[Any, ...] = ()  # the library's, which arithmetic passes on
        self.attributes: dict[str, Value] = {}
        self.derived: dict[object, Any] = {}
        self.equalities: dict[object, Guard] | None = None

    def note_not_none(self) -> None:
        """It was used as None cannot be. Where the program has asked already, that stands."""
        self.is_given |= None not in (self.equalities or ())

    def remember(self, key: object, value: Value) -> Value:
        """What was first derived from it under this key."""
        known: Value = self.derived.setdefault(key, value)
        return known


class Offset(Unknown):
    """An unknown number plus a known one."""

    __slots__ = ("base", "offset")

    def __init__(self, base: Unknown, offset: int) -> None:
        super().__init__(
            f"{base.name} {'-+'[offset > 0]} {abs(offset)}" if base.name else "", Sort.NUMBER
        )
        self.base = base
        self.offset = offset
        self.notes = base.notes


@dataclass(slots=True, eq=False)
class Count:
    """A loop that is sampled by two passes: its first and its last."""

    start: Value
    stop: Value  # None for a count that is kept by hand
    step: Value = 1
    values: range | None = None  # all that it takes, where its bounds are known
    singled_out: set[int] = field(default_factory=set)  # the values that it was compared with
    remainders: "dict[object, Remainder]" = field(default_factory=dict)
    answers: dict[object, Guard] = field(default_factory=dict)  # given in earlier passes
    begun_at: int = 0
    has_skipped: bool = False  # it is kept by hand, and this pass stands for any later one
    is_over: bool = False  # it was kept by hand, in a loop that had more passes than we ran


class Counter(Unknown):
    __slots__ = ("count", "is_last")

    def __init__(self, count: Count, is_last: bool) -> None:
        super().__init__("", Sort.NUMBER)
        self.count = count
        self.is_last = is_last


class Multiple(Unknown):
    """A counter times a known number."""

    __slots__ = ("counter", "factor")

    def __init__(self, counter: Counter, factor: int) -> None:
        super().__init__("", Sort.NUMBER)
        self.counter = counter
        self.factor = factor
        self.is_untracked = True  # it is followed only as an index


class Remainder(Unknown):
    """`dividend % modulus`, where the dividend follows a counter."""

    __slots__ = ("dividend", "modulus")

    def __init__(self, dividend: Value, modulus: Value) -> None:
        super().__init__("", Sort.NUMBER)
        self.dividend = dividend
        self.modulus = modulus


@dataclass(slots=True, eq=False)
class Choice:
    """One of several values, by disjoint guards."""

    options: list[tuple[Guard, Value]]
    default: Value = MISSING  # set for a flag that no caller passes


@dataclass(slots=True, eq=False)
class Items:
    """A list, tuple or set."""

    items: list[Value]
    kind: str = "list"
    exists_when: Guard = TRUE
    created_at: int = 0
    length: Unknown | None = None  # set when the items are only samples of the real ones
    cls: "Class | None" = None  # of a named tuple
    is_iterator: bool = False
    others: dict[object, Value] = field(default_factory=dict)  # by index, beside the samples
    filled_by: dict[int, list[Value]] | None = None  # what each pass of a sampled loop added

    @property
    def is_sampled(self) -> bool:
        return self.length is not None

    def mark_sampled(self) -> None:
        self.length = self.length or Unknown("", Sort.NUMBER)


@dataclass(slots=True, eq=False)
class Table:
    """A dict. `entries` is keyed by `key_of`."""

    entries: dict[object, Value]
    exists_when: Guard = TRUE
    is_open: bool = False  # it may have other keys
    factory: Value = None
    keys: dict[object, Value] = field(default_factory=dict)  # those that are not their own key
    guessed: dict[object, Unknown] = field(default_factory=dict)  # read, but never seen set
    filled_at: int = 0  # when the loop began that last gave it unknown keys
    load: Callable[[str], None] | None = None  # runs the code that would register a name in it
    mirror: Value = None  # an object that gets its entries as attributes

    def key_for(self, hashable: object) -> Value:
        """The inverse of `key_of`."""
        return self.keys.get(hashable, cast(Value, hashable))


@dataclass(slots=True, eq=False)
class Slice:
    lower: Value
    upper: Value
    step: Value


@dataclass(slots=True, eq=False)
class Range:
    start: Value
    stop: Value
    step: Value


@dataclass(slots=True, eq=False)
class Function:
    node: nodes.Function
    scope: "Scope"
    owner: "Class | None" = None
    attributes: dict[str, Value] = field(default_factory=dict)
    defaults: dict[str, Value] = field(default_factory=dict)


@dataclass(slots=True)
class Arguments:
    positional: list[Value]
    keywords: dict[str, Value] = field(default_factory=dict)
    is_open: bool = False  # an unknown `*` or `**` may supply more

    def get(self, position: int | None, name: str = "", default: Value = None) -> Value:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return self.keywords.get(name, default)

    def after(self, *first: Value) -> "Arguments":
        return Arguments([*first, *self.positional], self.keywords, self.is_open)

    def rest(self, skipped: int = 1) -> "Arguments":
        return Arguments(self.positional[skipped:], self.keywords, self.is_open)

    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]


@dataclass(slots=True, eq=False)
class Native:
    """A function that we model. It is called as `run(context, arguments)`."""

    run: Callable[[Any, Arguments], Value]
    context: object
    name: str = ""
    binds: bool = True  # as a class attribute, it receives the instance


@dataclass(slots=True, eq=False)
class Partial:
    """Also a bound method."""

    function: Value
    arguments: Arguments


@dataclass(slots=True, eq=False)
class Descriptor:
    kind: str  # "property", "cached_property", "classmethod" or "staticmethod"
    function: Value
    setter: Value = None


@dataclass(slots=True, eq=False)
class Generator:
    """Pushes its items to a consumer, so that its work interleaves with the loop that reads it."""

    run: Callable[[Callable[[Value], None]], None]


@dataclass(slots=True, eq=False)
class Class:
    name: str
    ancestors: "list[Class]"  # the method resolution order, without itself
    namespace: dict[str, Value]
    is_open: bool = False  # it has a base that we cannot see
    scope: "Scope | None" = None  # where its body runs; None for a modelled class
    pending: dict[str, list[Unit]] = field(default_factory=dict)
    fields: list[str] = field(default_factory=list)
    at: nodes.Site | None = None
    found: dict[str, Value] = field(default_factory=dict)
    descendants: "list[Class]" = field(default_factory=list)
    packages: frozenset[str] = frozenset()  # those out of view that its unseen bases come from

    def inherits(self, other: "Class") -> bool:
        return other is self or other in self.ancestors


@dataclass(slots=True, eq=False)
class Instance:
    cls: Class
    exists_when: Guard = TRUE
    attributes: dict[str, Value] = field(default_factory=dict)
    guessed: dict[str, Value] = field(default_factory=dict)  # read, but never seen set
    model: Any = None  # the state of a modelled class
    contents: Items | Table | None = None  # where its class derives from `list` or `dict`
    # What the models keep on it, out of the program's reach. A copy of the object copies these.
    internals: dict[str, Value] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Super:
    after: Class
    instance: Value


@dataclass(slots=True, eq=False)
class Module:
    scope: "ModuleScope"


def is_constant(value: Value) -> bool:
    return type(value) in CONSTANT_TYPES


def number(name: str = "") -> Unknown:
    return Unknown(name, Sort.NUMBER)


def untracked(sort: Sort = Sort.ANY) -> Unknown:
    value = Unknown("", sort)
    value.is_untracked = value.is_given = True
    return value


def contents_of(value: Value) -> Value:
    return value.contents or value if isinstance(value, Instance) else value


def is_number(value: Value) -> bool:
    if isinstance(value, Unknown):
        return value.sort is Sort.NUMBER
    return isinstance(value, int | float)


def key_of(value: Value, depth: int = 2) -> object:
    """A hashable stand-in, equal for equal keys."""
    if isinstance(value, Items) and depth:
        return tuple(key_of(item, depth - 1) for item in value.items)
    return value


def options_of(value: Value) -> list[tuple[Guard, Value]]:
    return value.options if isinstance(value, Choice) else [(TRUE, value)]
