"""Lightning, which runs the training loop itself and calls the user's hooks from it."""

from dataclasses import dataclass, field
from functools import partial

from ...guards import FALSE, Guard
from ...interpreter import attributes, calls, classes, conditions, containers, loops, statements
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Function,
    Instance,
    Items,
    Native,
    Range,
    Table,
    Unknown,
    Value,
    number,
)
from ...syntax import nodes
from ..torch import gradients, modes, modules, optimizers
from ..torch.context import ModuleCall, Torch
from ..torch.registry import class_model, nothing
from . import lightning_optimizers

_PACKAGES = ("lightning", "lightning.pytorch", "pytorch_lightning")

LIGHTNING = class_model(
    *[f"{package}.LightningModule" for package in _PACKAGES],
    *[
        f"{package}.core.{each}LightningModule"
        for package in _PACKAGES[1:]
        for each in ("", "module.", "lightning.")
    ],
    base="torch.nn.Module",
    is_open=True,
)
LIGHTNING.constants["automatic_optimization"] = True
LIGHTNING.method("log", "log_dict", "save_hyperparameters", "clip_gradients", "print")(nothing)
LIGHTNING.method("manual_backward")(gradients.backward_of_argument)
LIGHTNING.method("toggle_optimizer")(lightning_optimizers.toggle)
LIGHTNING.method("untoggle_optimizer")(lightning_optimizers.untoggle)


@LIGHTNING.method("toggled_optimizer")
def _toggled(torch: Torch, given: Arguments) -> Value:
    return lightning_optimizers.toggled(torch, modules.receiver(given), given.get(1, "optimizer"))


@LIGHTNING.method("optimizers")
def _optimizers(torch: Torch, given: Arguments) -> Value:
    found = lightning_optimizers.configured(torch, modules.receiver(given))
    return found[0] if len(found) == 1 else torch.vm.new_list(list(found))


@LIGHTNING.method("optimizer_step")
def _optimizer_step(torch: Torch, given: Arguments) -> None:
    # Before Lightning 2, the optimizer's index stood between it and the closure.
    closure = next((each for each in given.values() if isinstance(each, Native)), Unknown())
    calls.call_with(torch.vm, closure)
    optimizers.step(torch, given.get(3, "optimizer"))


def _set_trainable(is_trainable: bool, torch: Torch, given: Arguments) -> None:
    for method in ("requires_grad_", "train"):
        classes.call_method(torch.vm, given.get(0), method, is_trainable)


LIGHTNING.method("freeze")(partial(_set_trainable, False))
LIGHTNING.method("unfreeze")(partial(_set_trainable, True))


@dataclass(slots=True)
class _Loop:
    torch: Torch
    module: Instance
    callbacks: list[Value] = field(default_factory=list)
    is_mixed_precision: Guard = FALSE

    def run(self) -> None:
        if not classes.has_member(self.module.cls, "training_step"):
            return
        self._hook("setup", "fit")
        self._hook("configure_model")
        lightning_optimizers.configured(self.torch, self.module)
        for hook in ("on_fit_start", "on_train_start", "on_train_epoch_start"):
            self._hook(hook)
        loops.for_each(self.torch.vm, Range(0, number(), 1), self._run_batch)

    def _hook(self, name: str, *values: Value) -> None:
        vm, extended = self.torch.vm, (Unknown("trainer"), self.module, *values)
        for callback in self.callbacks:
            vm.each(callback, lambda each: classes.call_method(vm, each, name, *extended))
        classes.call_method(vm, self.module, name, *values)

    def _parameters_of(self, method: str) -> list[str]:
        found = classes.find(self.torch.vm, self.module.cls, method)
        return [p.name for p in found.node.positional[1:]] if isinstance(found, Function) else []

    def _run_batch(self, index: Value) -> None:
        vm, batch = self.torch.vm, Unknown("batch")
        for hook in ("on_before_batch_transfer", "on_after_batch_transfer", "on_train_batch_start"):
            self._hook(hook, batch, index)
        automatic = conditions.truth(vm, attributes.get(vm, self.module, "automatic_optimization"))
        vm.under(automatic, partial(self._optimise, batch, index))
        vm.under(vm.guards.negate(automatic), partial(self._training_step, batch, index, 0))
        self._hook("on_train_batch_end", Unknown(), batch, index)

    def _training_step(self, *values: Value) -> Value:
        torch, count = self.torch, len(self._parameters_of("training_step")) or 2
        step = attributes.get(torch.vm, self.module, "training_step")
        manager = modes.switching(torch, torch, "autocast", self.is_mixed_precision)
        return modes.call_within(torch, manager, step, Arguments(list(values[:count])))

    def _optimise(self, batch: Value, index: Value) -> None:
        """Before Lightning 2, several optimizers could take turns."""
        torch, found = self.torch, lightning_optimizers.configured(self.torch, self.module)
        if "optimizer_idx" not in self._parameters_of("training_step"):
            self._take_turn(batch, index, 0, found[0])
            return
        for turn, optimizer in enumerate(found):
            manager = lightning_optimizers.toggled(torch, self.module, optimizer)
            take_turn = partial(self._take_turn, batch, index, turn, optimizer)
            statements.within(torch.vm, manager, take_turn)

    def _take_turn(
        self, batch: Value, index: Value, turn: int, optimizer: Value, *_: Value
    ) -> None:
        closure = Native(lambda *_: self._compute_gradients(optimizer, batch, index, turn), None)
        turns = [turn] if "optimizer_idx" in self._parameters_of("optimizer_step") else []
        values = (number(), index, optimizer, *turns, closure)
        classes.call_method(self.torch.vm, self.module, "optimizer_step", *values)

    def _compute_gradients(self, optimizer: Value, *values: Value) -> Value:
        vm, graph = self.torch.vm, self.torch.graph
        passes, steps = len(graph.backwards), len(graph.step_times)
        result = self._training_step(*values)
        is_lightning = classes.has_member(self.module.cls, "configure_optimizers")
        if len(graph.step_times) > steps or (len(graph.backwards) > passes and not is_lightning):
            return result  # a base class or a loop that we cannot see leaves the work to the step
        loss = vm.each(result, lambda v: v.entries.get("loss") if isinstance(v, Table) else v)
        self._hook("on_before_zero_grad", optimizer)
        calls.call_with(vm, attributes.get(vm, optimizer, "zero_grad"))
        self._hook("on_before_backward", loss)
        if classes.call_method(vm, self.module, "backward", loss) is MISSING:
            caller, vm.node = vm.node, self._handover() or vm.node
            gradients.backward(self.torch, Arguments([loss]))
            vm.node = caller
        self._hook("on_after_backward")
        self._hook("on_before_optimizer_step", optimizer)
        return loss

    def _handover(self) -> nodes.Return | None:
        """Lightning's backward has no line of the user's, but the loss's `return` is near it."""
        step = classes.find(self.torch.vm, self.module.cls, "training_step")
        if isinstance(step, Function) and step.node.at.unit.path == self.torch.vm.script.path:
            return next((each for each in step.node.body if isinstance(each, nodes.Return)), None)
        return None


def fit(torch: Torch, module: Instance) -> None:
    """Train a module as a `Trainer` with the default options would."""
    _Loop(torch, module).run()


_TRAINER = class_model(*[f"{package}.Trainer" for package in _PACKAGES], is_open=True)


@_TRAINER.method("__init__")
def _keep_options(torch: Torch, given: Arguments) -> None:
    callbacks = given.get(None, "callbacks")
    if not isinstance(callbacks, Items | Choice):
        callbacks = torch.vm.new_list([callbacks])
    modules.receiver(given).attributes.update(
        callbacks=callbacks, precision=given.get(None, "precision", "32-true")
    )


@_TRAINER.method("fit")
def _fit(torch: Torch, given: Arguments) -> None:
    vm, trainer = torch.vm, given.get(0)
    callbacks = containers.members(vm, attributes.get(vm, trainer, "callbacks")).items
    is_mixed = modes.is_mixed_precision(torch, attributes.get(vm, trainer, "precision"))

    def train(module: Value) -> None:
        if isinstance(module, Instance):
            _Loop(torch, module, callbacks, is_mixed).run()
            # These options are the real ones, so the class is not judged again without them.
            torch.module_calls.append(ModuleCall(module.cls, None, True, False))

    vm.each(given.get(1, "model"), train)
