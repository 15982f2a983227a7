"""Calling a module."""

from ... import budgets
from ...give_ups import Reason
from ...interpreter import attributes, calls
from ...interpreter.values import Arguments, Unknown, Value
from ...syntax import nodes
from . import hooks, lineage
from .context import ModuleCall, Torch, opaque
from .modules import MODULE, receiver


@MODULE.method("__call__", "_call_impl")
def _call(torch: Torch, given: Arguments) -> Value:
    vm, module, arguments = torch.vm, receiver(given), given.rest()
    if not torch.module_depth:
        torch.networks.setdefault(module, nodes.callee_name(vm.node))
    if torch.module_depth > budgets.MODULE_DEPTH:
        vm.give_up(Reason.CALL_DEPTH)
        return Unknown()
    is_inference = not (torch.graph.grad_enabled or torch.graph.awaits_backward)
    if module.cls.at and is_inference and not (vm.sought and vm.sought.is_untried(module)):
        # Inference can spoil nothing while no graph is waiting, and it is much of a program.
        torch.module_calls.append(ModuleCall(module.cls, None, False, False))
        return lineage.as_inferred(torch, torch.unseen.call(torch, Unknown(), given))
    if module.cls.at and calls.is_out_of_reach(vm, module.cls.at):
        unseen = Unknown()
        opaque(unseen).is_module = True
        return torch.unseen.call(torch, unseen, arguments)
    forward = attributes.get(vm, module, "forward")
    if arguments.is_open:
        arguments = torch.unseen.spread(vm, module, arguments)
    torch.module_depth += 1
    result = hooks.call(torch, module, forward, arguments)
    torch.module_depth -= 1
    if module.cls.at and module.cls.at.unit.path == vm.script.path:
        has_input = any(map(torch.is_tensor_like, arguments.values())) and bool(
            torch.graph.needs_grad(torch.operands(vm.new_list(arguments.values())))
        )
        call = ModuleCall(module.cls, result, bool(torch.graph.grad_enabled), has_input)
        torch.module_calls.append(call)
    return result
