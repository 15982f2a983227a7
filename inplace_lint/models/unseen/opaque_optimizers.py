"""Optimizers whose construction is not visible, and the networks that each may own."""

from itertools import combinations

from ...autograd.tensors import Role
from ...guards import FALSE, TRUE
from ...interpreter.values import Arguments, Instance, Unknown, Value
from ..torch import modules
from ..torch.context import Torch, opaque
from ..torch.optimizers import update
from . import naming, opaque_modules


def _ownership(torch: Torch, optimizer: Unknown) -> dict[Value, list[modules.Named]]:
    """The parameters of each network so far, under the guard that this optimizer owns it."""
    learnt = opaque(optimizer)
    owns = learnt.owns = learnt.owns or {}
    found = {}
    for network in torch.networks:
        if network not in owns:
            owns[network] = torch.guards.doubtful(f"which weights `{optimizer.name}` holds")
        parameters = modules.state(torch, network, Role.PARAMETER)
        if not any(tensor in torch.optimized for _, _, tensor in parameters):
            found[network] = [
                (torch.guards.both(g, owns[network]), "", p) for g, _, p in parameters
            ]
    return found


def zero_grad(torch: Torch, optimizer: Unknown) -> None:
    if naming.is_optimizer(optimizer.name) or optimizer in torch.opaque_optimizers:
        for parameters in _ownership(torch, optimizer).values():
            modules.clear_gradients(torch, parameters, Arguments([]))


def step(torch: Torch, optimizer: Unknown) -> None:
    guards, moment, owns_one, is_trained = torch.guards, torch.vm.now(), FALSE, FALSE
    candidates = _ownership(torch, optimizer)
    for network, owns in (opaque(optimizer).owns or {}).items():
        parameters = candidates.get(network, [])
        if update(torch, parameters, moment, False):
            torch.stepped_networks.add(network)
            trains = torch.graph.needs_grad([(TRUE, torch.as_tensor(p)) for _, _, p in parameters])
            owns_one = guards.either(owns_one, guards.both(owns, trains))
            is_trained = guards.either(is_trained, trains)
    # A step shows which network it may own, but not that some unknown call was a network.
    is_plausible = guards.either(owns_one, guards.negate(is_trained))
    may_stand_in = len(candidates) < len(torch.networks)  # for a visible one, on another branch
    torch.opaque_optimizers.setdefault(optimizer, []).append(TRUE if may_stand_in else is_plausible)


def _namesakes(torch: Torch, optimizer: Unknown) -> list[Value]:
    networks = torch.networks.items()
    return [each for each, name in networks if naming.belong_together(optimizer.name, name)]


def settle_ownership(torch: Torch) -> None:
    """Once the whole entry point has been seen, say which ownerships are plausible."""
    guards = torch.guards
    optimizers = {
        each: opaque(each).owns or {}
        for each in torch.opaque_optimizers
        if naming.is_optimizer(each.name) or opaque(each).is_zeroed
    }
    namesakes = {each: _namesakes(torch, each) for each in optimizers}
    # Where each optimizer is named for a network, any other network may be frozen.
    has_spare = not all(namesakes.values())
    for network, name in torch.networks.items():
        if isinstance(network, Unknown) and not opaque_modules.is_evaluated(network):
            may_be_owned = has_spare or any(network in each for each in namesakes.values())
            if (may_be_owned and naming.is_trained_network(name)) or opaque(network).is_zeroed:
                guards.assume(opaque_modules.trains(torch, network))
    # More optimizers than networks share one, and we cannot tell who owns which part.
    is_crowded = len(optimizers) > len(torch.stepped_networks)
    for optimizer, owns in optimizers.items():
        named = [each for each in namesakes[optimizer] if each in owns]
        is_lone = len(optimizers) == 1 and not naming.subject(optimizer.name)
        for network in owns if is_lone else named if len(named) == 1 else ():
            if not isinstance(network, Instance) or network.attributes.get("training") is not False:
                guards.assume(owns[network])
        for owns_one in () if is_crowded and not named else torch.opaque_optimizers[optimizer]:
            guards.assume(owns_one)
    for first, second in combinations(optimizers.values(), 2):
        for network in [each for each in first if each in second]:
            guards.assume(guards.negate(guards.both(first[network], second[network])))
