"""Calling a module."""

from ... import budgets
from ...give_ups import Reason
from ...guards import FALSE
from ...interpreter import attributes, calls
from ...interpreter.values import Arguments, Instance, Unknown, Value, is_constant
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
    is_inference = not (torch.graph.is_recording or torch.graph.awaits_backward)
    if module.cls.at and is_inference and not _is_first_of_sought(torch, module):
        # Inference can spoil nothing while no graph is waiting, and it is much of a program.
        torch.module_calls.append(ModuleCall(module.cls, None, False, False))
        return lineage.as_inferred(torch, torch.unseen.call(torch, Unknown(), given))
    if module.cls.at and (
        calls.is_out_of_reach(vm, module.cls.at) or _is_beside_the_point(torch, module, arguments)
    ):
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
        call = ModuleCall(module.cls, result, torch.graph.is_recording, has_input)
        torch.module_calls.append(call)
    return result


def _is_first_of_sought(torch: Torch, module: Instance) -> bool:
    sought = torch.vm.sought
    return sought is not None and _is_new(torch, module, None) and sought.is_in(module)


def _is_beside_the_point(torch: Torch, module: Instance, given: Arguments) -> bool:
    """In a caller's run: a call that cannot show the bug, or that would only show it again."""
    vm, sought, at = torch.vm, torch.vm.sought, module.cls.at
    if not (sought and sought.forward and at):
        return False
    values = given.values()
    needs_grad = [torch.graph.needs_grad(torch.operands(each)) != FALSE for each in values]
    if sought.forward.needs_input_of == (at.unit.path, at.unit.line) and not any(needs_grad):
        sought.is_given_data |= torch.graph.is_recording
        sought.is_inferred |= not torch.graph.is_recording
        return True
    if at.unit.path in sought.forward.files or sought.matches(module):
        call = vm.node.at, *needs_grad, *filter(is_constant, values)
        is_needed = torch.module_depth > 0 or _is_new(torch, module, call)
    else:
        is_needed = sought.is_in(module)
    return not is_needed and vm.spent > 3 * budgets.STEPS_IN_IMPORTS


def _is_new(torch: Torch, module: Instance, call: object) -> bool:
    mode = module.attributes.get("training")
    return torch.vm.sought is None or torch.vm.sought.is_untried((module, mode, call))
