"""The errors that the rules foresee, by the words that PyTorch 1.x and 2.x have for them."""

from enum import Enum


class Error(Enum):
    OVERWRITTEN = ("modified by an inplace operation",)
    FREED = ("backward through the graph a second time",)
    LEAF = (
        "leaf Variable that requires grad is being used in an in-place operation",
        "leaf Variable that requires grad has been used in an in-place operation",
    )
    LEAF_IN_GRAPH = (  # Before torch 1.5, a write to a view of a leaf failed only in backward.
        "leaf variable has been moved into the graph interior",
        "leaf variable was used in an inplace operation",
    )
    VIEW = ("is a view and is being modified inplace", "mode and is being modified inplace")
    STALE_VIEW = ("its base or another view of its base has been modified inplace",)
    OUT_ARGUMENT = ("arguments don't support automatic differentiation",)
    NO_GRAPH = (
        "does not require grad and does not have a grad_fn",
        "none of output has requires_grad=True",
    )
    CONSTANT_INPUT = ("differentiated Tensors does not require grad",)
    NOT_A_LEAF = ("can't optimize a non-leaf",)

    @property
    def codes(self) -> tuple[str, ...]:
        """The rules whose findings may raise it."""
        return _CODES[self]

    @property
    def stops_at_the_write(self) -> bool:
        return self in (Error.LEAF, Error.VIEW, Error.OUT_ARGUMENT)

    @staticmethod
    def in_text(text: str) -> "Error | None":
        return next((error for error in Error if any(each in text for each in error.value)), None)


_OLD_GRAPHS = ("IPL301", "IPL302")
_CODES = {
    Error.OVERWRITTEN: (*"IPL101 IPL102 IPL103 IPL104 IPL201 IPL202 IPL401".split(), *_OLD_GRAPHS),
    Error.FREED: ("IPL203", *_OLD_GRAPHS),
    Error.LEAF: ("IPL105",),
    Error.LEAF_IN_GRAPH: ("IPL105",),
    Error.VIEW: ("IPL106",),
    Error.STALE_VIEW: ("IPL106",),
    Error.OUT_ARGUMENT: ("IPL104",),
    Error.NO_GRAPH: ("IPL601",),
    Error.CONSTANT_INPUT: ("IPL601",),
    Error.NOT_A_LEAF: ("IPL602",),
}
