"""What a framework tells the rest of the analysis. Its classes and functions sign up by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from ...interpreter.values import Arguments, Class, Instance, Value
from ..torch.context import Torch
from ..torch.registry import ClassModel


@dataclass(frozen=True, slots=True)
class Loop:
    """A training loop that the framework runs, calling the methods of the user's subclass."""

    base: ClassModel
    steps: frozenset[str]  # the loop's body: a subclass that defines one is an entry point
    hooks: frozenset[str]  # all that the loop calls, with the steps
    train: Callable[[Torch, Instance], None]  # as the framework would with its default options
    # A class whose base cannot be seen derives from `base` if it has a method with these first
    # parameters. The longest match wins.
    signatures: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Framework:
    packages: tuple[str, ...] = ()  # modelled whole, so that their source is never run
    loops: tuple[Loop, ...] = ()
    starts: tuple[str, ...] = ()  # its methods that run a loop or a backward
    builders: tuple[str, ...] = ()  # its functions and methods that build what a config names
    # Its variables and aliases by their full names. Each is made once in a run.
    objects: Mapping[str, Callable[[Torch], Value]] = field(default_factory=dict)
    # What a name means where nothing imports it, as in a pasted snippet.
    implied_imports: Mapping[str, str] = field(default_factory=dict)
    # The class of an object made out of sight, by a word in its name.
    named_objects: Mapping[str, ClassModel] = field(default_factory=dict)
    # Improves on the made-up arguments of a class that is run alone, where its base says more.
    complete_arguments: Callable[[Torch, Class, Arguments], None] | None = None
    # Does to that object what its project may do to it before training.
    complete_object: Callable[[Torch, Instance], None] | None = None
