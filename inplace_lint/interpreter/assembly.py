"""Puts a machine together."""

from functools import partial

from ..project.modules import Project, SourceModule
from . import attributes, calls, classes, expressions, statements
from .machine import Machine
from .protocol import Evaluator


def new_machine(project: Project, script: SourceModule, logs_bindings: bool) -> Machine:
    """It still needs a library."""
    vm = Machine(project, script, logs_bindings)
    vm.evaluator = Evaluator(
        evaluate=partial(expressions.evaluate, vm),
        run_block=partial(statements.run_block, vm),
        within=partial(statements.within, vm),
        define_class=partial(classes.define, vm),
        call=partial(calls.call, vm),
        call_method=partial(classes.call_method, vm),
        get_attribute=partial(attributes.get, vm),
        set_attribute=partial(attributes.assign, vm),
    )
    return vm
