"""Runs generated programs under PyTorch and through the linter, and tallies the two answers."""

from collections.abc import Iterable
from dataclasses import dataclass

from tests.differential import program
from tests.differential.lone import lone_model
from tests.linting import describe, lint_source
from tests.pytorch import AUTOGRAD_ERRORS, NO_GRAPH, Outcome, run_source

MIN_FOUND_RATE = 0.97
MAX_FALSE_ALARM_RATE = 0.005
MIN_FOUND_RATE_ALONE = 0.99

WRONG_GRADIENT = "a checkpoint hid a wrong gradient"
# Runs a program as it is, and then with no checkpoints and with a copy of each saved tensor.
_COMPARING_GRADIENTS = """
import torch.utils.checkpoint

def gradients():
    torch.manual_seed(0)
    names = {{"__name__": "__main__"}}
    exec({!r}, names)
    models = [each for each in names.values() if isinstance(each, torch.nn.Module)]
    return [p.grad for each in models for p in each.parameters() if p.grad is not None]

found = gradients()
torch.utils.checkpoint.checkpoint = lambda function, *inputs, **options: function(*inputs)
with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.clone, lambda saved: saved):
    assert all(map(torch.equal, found, gradients())), {!r}
"""
NEVER_TRAINED = "a weight in an optimizer was never trained"
_WATCHING_STEPS = """
from torch.optim.optimizer import register_optimizer_step_pre_hook

_held, _trained = set(), set()

@register_optimizer_step_pre_hook
def _note(optimizer, *_):
    weights = [p for group in optimizer.param_groups for p in group["params"] if p.requires_grad]
    _held.update(weights)
    _trained.update(p for p in weights if p.grad is not None)

exec({!r}, {{"__name__": "__main__"}})
assert _held == _trained, {!r}
"""


@dataclass(frozen=True)
class Trial:
    seed: int
    outcome: Outcome
    reports: list[str]
    analysed: bool

    @property
    def fails(self) -> bool:
        return self.outcome.failed_with(*AUTOGRAD_ERRORS, NO_GRAPH, WRONG_GRADIENT, NEVER_TRAINED)

    @property
    def runs(self) -> bool:
        return self.outcome.error is None


def program_and_harness(seed: int, is_lone: bool) -> tuple[str, str]:
    """The linter sees only the first."""
    return lone_model(seed) if is_lone else (program(seed), "")


def run_trial(seed: int, is_lone: bool = False) -> Trial:
    source, harness = program_and_harness(seed, is_lone)
    try:
        findings = lint_source(source)
    except Exception as error:
        raise RuntimeError(f"seed {seed}") from error
    # A run on the CPU can neither confirm these nor refute them.
    findings = [each for each in findings if "it runs on a GPU" not in (each.condition or "")]
    analysed = all(finding.code != "IPL001" for finding in findings)
    outcome = run_source(source + harness)
    if outcome.error is None and any(finding.code == "IPL501" for finding in findings):
        outcome = run_source(_COMPARING_GRADIENTS.format(source + harness, WRONG_GRADIENT))
    if outcome.error is None and any(finding.code == "IPL602" for finding in findings):
        outcome = run_source(_WATCHING_STEPS.format(source + harness, NEVER_TRAINED))
    return Trial(seed, outcome, list(map(describe, findings)), analysed)


class Tally:
    """Seeds by what became of them."""

    def __init__(self, trials: Iterable[Trial]):
        trials = list(trials)
        self.failing = [t.seed for t in trials if t.fails]
        self.running = [t.seed for t in trials if t.runs]
        # Such as a view of a transposed tensor: autograd never gave its answer.
        self.discarded = [t.seed for t in trials if not t.fails and not t.runs]
        self.missed = [t.seed for t in trials if t.fails and not (t.reports and t.analysed)]
        self.false_alarms = [t.seed for t in trials if t.runs and t.reports]
        self.unanalysed = [t.seed for t in trials if not t.analysed]

    @property
    def found_rate(self) -> float:
        return 1 - len(self.missed) / max(len(self.failing), 1)

    @property
    def false_alarm_rate(self) -> float:
        return len(self.false_alarms) / max(len(self.running), 1)

    @property
    def meets_targets(self) -> bool:
        return (
            self.found_rate >= MIN_FOUND_RATE
            and self.false_alarm_rate <= MAX_FALSE_ALARM_RATE
            and not self.unanalysed
        )

    @property
    def meets_targets_for_lone_models(self) -> bool:
        return self.found_rate >= MIN_FOUND_RATE_ALONE and not self.false_alarms + self.unanalysed

    def rates(self) -> str:
        failing, running = len(self.failing), len(self.running)
        return (
            f"found {failing - len(self.missed)}/{failing} ({self.found_rate:.1%}), "
            f"false alarms {len(self.false_alarms)}/{running} ({self.false_alarm_rate:.2%}), "
            f"{len(self.discarded)} discarded for an unrelated error"
        )

    def disagreements(self) -> str:
        groups = {
            "missed": self.missed,
            "false alarms": self.false_alarms,
            "IPL001": self.unanalysed,
        }
        return "\n".join(
            f"{title}: {' '.join(map(str, seeds))}" for title, seeds in groups.items() if seeds
        )
