"""Finds backward passes with no graph, and weights that an optimizer can never train.

Both are claims that nothing carries a gradient, so they are made only where everything was seen.
"""

from collections.abc import Iterator
from functools import cached_property

from ...autograd.backward import reachable
from ...autograd.cuts import Cut, CutKind
from ...autograd.hazards import Hazard, HazardKind
from ...autograd.tensors import History, Node, Role, Tensor
from ...give_ups import CUT_SHORT, Reason
from ...index.reading import facts
from ...interpreter.values import Instance, Items, Value, options_of
from . import modules
from .context import Torch
from .training_log import Step

_SKIPPED_CODE = CUT_SHORT | {
    Reason.IMPORTED_CODE,
    Reason.ITEMS,
    Reason.MIDDLE_PASSES,
    Reason.MODELS,
    Reason.PACKAGE_CODE,
    Reason.RECURSION,
}
_GRAD_SWITCHES = frozenset({"enable_grad", "set_grad_enabled"})


def hazards(torch: Torch) -> list[Hazard]:
    """Call once the run is over."""
    run = _Run(torch)
    return [*run.without_graph()] or [*run.never_trained()]  # an error comes first


def _leaves(nodes: tuple[Node, ...] | list[Node]) -> set[History]:
    return {node.leaf for node in reachable(list(nodes)) if node.leaf}


def _is_constant(tensor: Tensor) -> bool:
    """Whether it has never needed grad, nor been given one. A frozen weight has a node."""
    history = tensor.history
    is_plain = history.lineage.is_seen and not (history.nodes or history.gradient_events)
    return is_plain and tensor.storage.role is Role.ACTIVATION


class _Run:
    def __init__(self, torch: Torch) -> None:
        self._torch = torch
        self._log = torch.training

    def without_graph(self) -> Iterator[Hazard]:
        for hazard, cuts in self._log.failures:
            if not all(map(self._is_sure, cuts)):
                continue
            if hazard.kind is HazardKind.NO_GRAPH:
                # A target is cut off on purpose, and a prediction is not.
                trained = [cut for cut in cuts if _leaves(cut.behind) & self._optimized]
                hazard.cut = (trained or cuts)[0]
            yield hazard

    def _is_sure(self, cut: Cut) -> bool:
        if cut.kind in (CutKind.FROZEN, CutKind.CHECKPOINT):  # code that we missed may thaw a part
            return self._is_complete and all(map(self._is_in_view, self._torch.networks))
        if cut.kind is CutKind.NO_GRAD:
            return not self._has_skipped_code and not (cut.is_inferred and self._may_enable_grad)
        return True

    def never_trained(self) -> Iterator[Hazard]:
        log, backwards = self._log, self._torch.graph.backwards
        if not (log.steps and backwards and self._is_complete):
            return
        yield from self._unregistered_copies()
        if all(each.lineage.is_seen for each in backwards):
            for step in log.steps.values():
                yield from self._idle_weights(step)
                is_private = self._torch.graph.handed_over.keys().isdisjoint(step.weights)
                if step.weights and is_private and all(map(_is_constant, step.weights)):
                    yield Hazard(HazardKind.CONSTANT_WEIGHTS, step.guard, made=step.given_at)

    def _idle_weights(self, step: Step) -> Iterator[Hazard]:
        weights = {each.history for each in step.weights if each.history.needs_grad}
        idle = {each for each in weights if not each.gradient_events} - self._in_unseen_hands
        if not idle:
            return
        for backward in reversed(self._torch.graph.backwards):
            for cut in backward.lineage.cuts:
                # One part may be held fixed on purpose, but not all that an optimizer has.
                is_unmeant = cut.kind.is_accident or idle == weights
                if is_unmeant and _leaves(cut.behind) & idle and self._is_sure(cut):
                    guard = self._torch.guards.both(cut.guard, step.guard)
                    yield Hazard(
                        HazardKind.UNTRAINED, guard, backward=backward, cut=cut, step=step.moment
                    )
                    return
        if not idle <= self._registered.keys():
            yield from self._replacements(step)

    def _replacements(self, step: Step) -> Iterator[Hazard]:
        """Weights that the model has gained since the optimizer took those that it has lost."""
        for history in self._registered:
            made = history.nodes[0].moment
            is_left_out = history.gradient_events and history not in self._optimized
            if is_left_out and made.time > step.given_at.time:
                yield Hazard(HazardKind.REPLACED, step.guard, made=made, step=step.given_at)
                return

    def _unregistered_copies(self) -> Iterator[Hazard]:
        """`nn.Parameter(...).cuda()` is a plain tensor, which `parameters()` does not list."""
        for parameter, copy in self._log.copies:
            history = parameter.history
            is_kept = history in self._optimized or history in self._registered
            if history.gradient_events and not is_kept and copy in self._plain_attributes:
                made = copy.history.nodes[0].moment
                step = next(iter(self._log.steps.values()))
                yield Hazard(HazardKind.UNREGISTERED, step.guard, made=made, step=step.given_at)

    @cached_property
    def _optimized(self) -> set[History]:
        return {each.history for each in self._torch.optimized}

    @cached_property
    def _registered(self) -> dict[History, None]:
        """The parameters of the networks that were called."""
        return {
            self._torch.as_tensor(tensor).history: None
            for network in self._torch.networks
            for _, _, tensor in modules.state(self._torch, network, Role.PARAMETER)
        }

    @cached_property
    def _plain_attributes(self) -> set[Tensor]:
        """The tensors that the trained networks hold."""
        return {
            option
            for network in self._torch.networks
            if not self._optimized.isdisjoint(self._weights_of(network))
            for _, _, module in modules.descendants(self._torch, network)
            if isinstance(module, Instance)
            for value in module.attributes.values()
            for _, option in options_of(value)
            if type(option) is Tensor
        }

    def _weights_of(self, network: Value) -> list[History]:
        found = modules.state(self._torch, network, Role.PARAMETER)
        return [self._torch.as_tensor(tensor).history for _, _, tensor in found]

    @cached_property
    def _in_unseen_hands(self) -> set[History]:
        """Unseen code that was given a weight, its module or a result may run a backward."""
        found = _leaves([n for each in self._torch.graph.handed_over for n in each.history.nodes])
        for module in self._log.handed_over:
            if self._torch.is_module(module):
                found.update(self._weights_of(module))
        return found

    def _is_in_view(self, network: Value) -> bool:
        for _, _, module in modules.descendants(self._torch, network):
            if not isinstance(module, Instance) or module in self._log.handed_over:
                return False
            layers = module.internals.get(modules.ITEMS)
            is_sampled = isinstance(layers, Items) and layers.is_sampled
            if is_sampled or (module.cls.at and module.cls.is_open):
                return False
        return True

    @cached_property
    def _is_complete(self) -> bool:
        """An object's other methods may train what the one that was run does not."""
        is_whole = self._torch.is_whole_program or self._torch.receiver is None
        return is_whole and not self._has_skipped_code

    @cached_property
    def _has_skipped_code(self) -> bool:
        return any(reason in _SKIPPED_CODE for reason, _, _ in self._torch.vm.effort.give_ups)

    @cached_property
    def _may_enable_grad(self) -> bool:
        """Whether a module that was not followed without grad could have switched it on."""
        return any(
            not _GRAD_SWITCHES.isdisjoint(facts(module.cls.at.unit).called_names())
            for network in self._torch.networks
            for _, _, module in modules.descendants(self._torch, network)
            if isinstance(module, Instance) and module.cls.at
        )
