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
    "rescaled": (
        "scales a result where autograd cannot see it, so the gradient lacks the factor",
        "multiply the tensor itself, out of place",
    ),
}


def word(key: str, phrases: Mapping[str, str]) -> tuple[str, str]:
    """The problem and the advice for a rule's code, or for one of its special cases."""
    problem, advice = _WORDINGS.get(key, _WORDINGS["overwrite"])
    return problem.format_map(phrases), advice.format_map(phrases)
