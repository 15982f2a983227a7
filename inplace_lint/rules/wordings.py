"""The sentences of every finding, for `check`, `explain` and `run`. It needs no interpreter."""

from collections.abc import Mapping

_SPOILT = "so {backward} needs {saved}, which {spoilt}"
# The problem, which follows the quoted culprit, and the advice.
_WORDINGS = {
    "overwrite": ("overwrites {saved}", "{cure}"),
    "out=": ("uses `out=` where gradients are needed", "use the returned tensor instead"),
    "IPL105": (
        "writes a leaf tensor that requires grad, or a view of one",
        "write under `torch.no_grad()` if this sets or updates a weight, or else out of place",
    ),
    "IPL106": ("writes a view from {view}, which autograd forbids", "{cure}"),
    "IPL201": (
        "overwrites {saved} and that {backward} still needs",
        "run that forward again after the step, or step last and give each backward `inputs=`",
    ),
    "trainer": (
        "needs {saved}, which the optimizer's step has overwritten since",
        "run that forward again here, or do this before the step",
    ),
    "IPL202": ("overwrites {saved}", "move it after {backward}, or {other_cure}"),
    "IPL203": (
        "needs {saved}, which {freer} freed",
        "sum the losses and call backward once, or pass `retain_graph=True` to the first",
    ),
    # Retaining the graph would only turn this into IPL201.
    "stepped": (
        "needs {saved}, which {freer} freed",
        "detach the shared part if this loss should not train it, or run that forward again",
    ),
    "IPL301": (
        f"carries its graph into the next iteration, {_SPOILT}",
        "{detach} between iterations",
    ),
    "IPL302": (
        f"keeps a graph from an earlier iteration, {_SPOILT}",
        "reset it after each backward, or store detached values",
    ),
    "hoisted": (
        f"is computed once, with its graph, and used in every iteration, {_SPOILT}",
        "compute it inside the loop, or detach it if it is a constant there",
    ),
    "IPL401": (
        "broadcasts buffers at the next forward ({written_at}), overwriting {saved},"
        " which raises before torch 2.12",
        "pass `broadcast_buffers=False`, or run one forward per backward",
    ),
    "IPL501": (
        "changes {saved} without autograd noticing, so the gradient is silently wrong",
        "{silent_cure}",
    ),
    "IPL601": ("{cuts}, so {backward} finds nothing that requires grad", "{cure}"),
    "constant input": (
        "asks for the gradient of a tensor that does not require grad",
        "leave frozen weights out, or call `requires_grad_()` on that input before the forward",
    ),
    "IPL602": ("{cuts}, so weights that {optimizer} holds never get a gradient", "{cure}"),
    "replaced": (
        "makes weights after {optimizer} took the old ones, so they are never trained",
        "build the optimizer after the last change to the model",
    ),
    "unregistered": (
        "copies a parameter into a plain tensor, which {optimizer} never gets",
        "move or cast the tensor before wrapping it in `nn.Parameter`",
    ),
    "constant weights": (
        "holds no tensor that requires grad, so its step does nothing",
        "call `requires_grad_()` on the tensors to train, before the forward",
    ),
    "not a leaf": (
        "computes a tensor that is no leaf, which {optimizer} refuses",
        "compute it first, and call `requires_grad_()` on the result",
    ),
    "rescaled": (
        "scales a result where autograd cannot see it, so the gradient lacks the factor",
        "multiply the tensor itself, out of place",
    ),
}
# What each kind of cut does, and its cure.
CUTS = {
    "converted": (
        "keeps the values and drops their graph",
        "keep the tensors, join them with `torch.stack`, and convert only what is logged",
    ),
    "hidden": (
        "stores values without their graph",
        "use the tensor itself: write it into a clone, or pass it to `functional_call`",
    ),
    "checkpoint": (
        "records no graph, since it is reentrant and none of its inputs requires grad",
        "pass `use_reentrant=False`",
    ),
    "detached": ("cuts the graph", "use the tensor itself, or its `.clone()` if it is written"),
    "no_grad": (
        "switches gradients off",
        "run that forward under `torch.enable_grad()`, or switch them on again before it",
    ),
    "discrete": ("has no gradient", "compute the loss from the scores, or from a smooth function"),
    "gradient": ("gives gradients with no graph", "pass `create_graph=True`"),
    "frozen": ("freezes every weight on the way", "leave the part to train unfrozen"),
}


def word(key: str, phrases: Mapping[str, str]) -> tuple[str, str]:
    """The problem and the advice for a rule's code, or for one of its special cases."""
    problem, advice = _WORDINGS.get(key, _WORDINGS["overwrite"])
    return problem.format_map(phrases), advice.format_map(phrases)
