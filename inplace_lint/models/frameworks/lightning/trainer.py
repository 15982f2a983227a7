"""`Trainer`, whose loops call the hooks of the module and its callbacks."""

from dataclasses import dataclass
from functools import partial

from ....guards import FALSE, TRUE, Guard
from ....interpreter import (
    attributes,
    calls,
    classes,
    conditions,
)
from ....interpreter.values import (
    MISSING,
    Arguments,
    Function,
    Instance,
    Native,
    Table,
    Unknown,
    Value,
    number,
    options_of,
)
from ...torch import gradients, modes, modules
from ...torch.context import Torch
from ...torch.registry import unknown_method
from .. import training
from ..interface import Loop
from .api import (
    AROUND_EPOCH,
    MODULE,
    MODULE_HOOKS,
    SHARED_HOOKS,
    STAGES,
    TRAINER,
    TRANSFER,
)
from .optimizer_lists import freeze_others, is_wrapped, optimizers_of


@dataclass(slots=True)
class Fit:
    """One call of `Trainer.fit`, or of `test` and its like. It is the module's `model`."""

    torch: Torch
    module: Instance
    trainer: Value
    callbacks: list[Value]
    validates: Guard = FALSE
    data_module: Value = None

    def run(self, stage: str = "fit") -> None:
        module = self.module
        module.model, module.attributes["trainer"] = self, self.trainer
        if isinstance(self.trainer, Instance):
            self.trainer.attributes.update(model=module, lightning_module=module)
        if (own := self._call("configure_callbacks")) is not MISSING:
            self.callbacks += training.listed(self.torch, own)
        self._call("prepare_data")
        self.notify("setup", stage)
        self._call("configure_sharded_model")
        self._call("configure_model")
        if stage == "fit":
            self._train()
        else:
            self._evaluate(STAGES[stage])
        self.notify("teardown", stage)

    def _train(self) -> None:
        torch = self.torch
        found = optimizers_of(torch, self.module)
        if isinstance(self.trainer, Instance):
            bare = [each.attributes.get("optimizer", each) for each in found if is_wrapped(each)]
            self.trainer.attributes["optimizers"] = torch.vm.new_list(bare) if bare else Unknown()
        self.notify("on_fit_start")
        if training.option(self.trainer, "sanity_steps") != 0:
            torch.vm.under(self.validates, self._check_sanity)
        self.notify("on_train_start")
        if self.validates or any(map(self._is_heard, AROUND_EPOCH)):
            training.repeat(torch, self._run_epoch)
        else:  # nothing tells one epoch from the next
            self._run_epoch(0)
        self.notify("on_train_end")
        self.notify("on_fit_end")

    def notify(self, hook: str, *values: Value) -> None:
        training.notify(self.torch, self.callbacks, hook, self.trainer, self.module, *values)
        self._call(hook, *values)

    def _call(self, hook: str, *values: Value) -> Value:
        return classes.call_method(self.torch.vm, self.module, hook, *values)

    def _is_heard(self, hook: str) -> bool:
        listeners = (self.module, *self.callbacks)
        return any(training.defines(self.torch, each, hook) for each in listeners)

    def _takes(self, method: str, parameter: str) -> bool:
        found = classes.find(self.torch.vm, self.module.cls, method)
        return isinstance(found, Function) and any(
            p.name == parameter for p in found.node.positional
        )

    def _run_epoch(self, epoch: Value) -> None:
        self.notify("on_train_epoch_start")
        training.repeat(self.torch, self._run_batch)
        self.torch.vm.under(self.validates, self._validate)
        self.notify("on_train_epoch_end")

    def _check_sanity(self) -> None:
        self.notify("on_sanity_check_start")
        self._evaluate("validation")
        self.notify("on_sanity_check_end")

    def _validate(self) -> None:
        self._call("on_validation_model_zero_grad")
        self._evaluate("validation")

    def _evaluate(self, stage: str) -> None:
        """Each layer gets its earlier mode back, so a frozen teacher stays in `eval`."""
        torch = self.torch
        layers = [each for _, _, each in modules.descendants(torch, self.module)]
        before = {
            each: each.attributes.get("training", True)
            for each in layers
            if isinstance(each, Instance)
        }

        def run() -> None:
            self._call(f"on_{stage}_model_eval")
            self.notify(f"on_{stage}_start")
            self.notify(f"on_{stage}_epoch_start")
            batch, index = self._next_batch(), number()
            self.notify(f"on_{stage}_batch_start", batch, index)
            outputs = self._step(f"{stage}_step", batch, index)
            self.notify(f"on_{stage}_batch_end", outputs, batch, index)
            self.notify(f"on_{stage}_epoch_end")
            self.notify(f"on_{stage}_end")
            if training.defines(torch, self.module, f"on_{stage}_model_train"):
                self._call(f"on_{stage}_model_train")
            else:
                for layer, mode in before.items():
                    layer.attributes["training"] = mode

        training.without_grad(torch, run)

    def _next_batch(self) -> Value:
        """A data module's hook takes the place of the module's."""
        batch: Value = Unknown("batch")
        for hook in TRANSFER:
            is_datas = training.defines(self.torch, self.data_module, hook)
            owner = self.data_module if is_datas else self.module
            device = [Unknown("device")] if hook == "transfer_batch_to_device" else []
            moved = classes.call_method(self.torch.vm, owner, hook, batch, *device, 0)
            batch = batch if moved is MISSING or moved is None else moved
        return batch

    def _run_batch(self, index: Value) -> None:
        vm, batch = self.torch.vm, self._next_batch()
        self.notify("on_train_batch_start", batch, index)
        automatic = conditions.truth(vm, attributes.get(vm, self.module, "automatic_optimization"))
        manual = partial(self._step, "training_step", batch, index)
        result = vm.select(
            automatic,
            vm.under(automatic, partial(self._optimise, batch, index)),
            vm.under(vm.guards.negate(automatic), manual),
        )
        if training.defines(self.torch, self.module, "lr_scheduler_step"):
            vm.under(automatic, partial(self._call, "lr_scheduler_step", Unknown(), None))
        if self._is_heard("on_train_batch_end"):
            self.notify("on_train_batch_end", vm.each(result, self._outputs), batch, index)

    def _outputs(self, result: Value) -> Value:
        """Only the loss is detached."""
        entries: dict[object, Value] = {"loss": result}
        if isinstance(result, Table):
            entries = dict(result.entries)
        if self.torch.is_tensor_like(loss := entries.get("loss")):
            entries["loss"] = training.send(self.torch, loss, "detach")
        return Unknown() if isinstance(result, Unknown) else self.torch.vm.new_table(entries)

    def _step(self, name: str, *values: Value) -> Value:
        torch = self.torch
        is_mixed = modes.is_mixed_precision(torch, training.option(self.trainer, "precision"))
        step = attributes.get(torch.vm, self.module, name)
        manager = training.autocasting(torch, is_mixed)
        return modes.call_within(torch, manager, step, Arguments(list(values)))

    def _optimise(self, batch: Value, index: Value) -> Value:
        """Before Lightning 2, several optimizers could take turns."""
        torch, found = self.torch, optimizers_of(self.torch, self.module)
        if not self._takes("training_step", "optimizer_idx"):
            return self._take_turn(found[0], batch, index)
        for turn, optimizer in enumerate(found):
            undo = freeze_others(torch, self.module, optimizer)
            self._take_turn(optimizer, batch, index, turn)
            undo()
        return Unknown()

    def _take_turn(self, optimizer: Value, batch: Value, index: Value, *turn: Value) -> Value:
        results: list[Value] = [Unknown()]

        def closure(*_: object) -> Value:
            results.append(self._compute_gradients(optimizer, batch, index, *turn))
            return Unknown("loss")

        turns = (turn or [0]) if self._takes("optimizer_step", "optimizer_idx") else []
        self._call("optimizer_step", number(), index, optimizer, *turns, Native(closure, None))
        return results[-1]

    def _compute_gradients(self, optimizer: Value, *values: Value) -> Value:
        torch, graph = self.torch, self.torch.graph
        passes, steps = len(graph.backwards), len(graph.step_times)
        result = self._step("training_step", *values)
        is_lightning = classes.has_member(self.module.cls, "configure_optimizers")
        if len(graph.step_times) > steps or (len(graph.backwards) > passes and not is_lightning):
            return result  # a base class or a loop that we cannot see leaves the work to the step
        loss = torch.vm.each(result, lambda v: v.entries.get("loss") if isinstance(v, Table) else v)
        self.notify("on_before_zero_grad", optimizer)
        self._call("optimizer_zero_grad", number(), values[1], optimizer)
        with training.at_return_of(torch, self.module, "training_step"):
            self.backward(Arguments([self.module, loss]))
        return result

    def backward(self, given: Arguments) -> None:
        loss = gradients.loss_argument(given)
        self.notify("on_before_backward", loss)
        method = attributes.get(self.torch.vm, self.module, "backward")
        calls.call(self.torch.vm, method, given.rest())
        self.notify("on_after_backward")


def fit_of(module: Value) -> Fit | None:
    return module.model if isinstance(module, Instance) and type(module.model) is Fit else None


def _train_alone(torch: Torch, module: Instance) -> None:
    Fit(torch, module, Unknown("trainer"), [], _validates(torch, module, Unknown())).run()


def _validates(torch: Torch, module: Instance, data: Value) -> Guard:
    if not classes.has_member(module.cls, "validation_step"):
        return FALSE
    if classes.has_member(module.cls, "val_dataloader"):
        return TRUE
    return FALSE if data is None else torch.guards.free()


@TRAINER.method("__init__")
def _keep_options(torch: Torch, given: Arguments) -> None:
    trainer = modules.receiver(given)
    trainer.attributes["callbacks"] = torch.vm.new_list(
        training.listed(torch, given.get(None, "callbacks"))
    )
    trainer.internals.update(
        precision=given.get(None, "precision"), sanity_steps=given.get(None, "num_sanity_val_steps")
    )


def _run_stage(stage: str, torch: Torch, given: Arguments) -> Value:
    trainer, is_fit = given.get(0), stage == "fit"
    callbacks = training.listed(torch, attributes.get(torch.vm, trainer, "callbacks"))
    second = given.get(2, "train_dataloaders" if is_fit else "dataloaders")
    is_data_module = training.defines(torch, second, "train_dataloader")
    data = second if is_data_module else given.get(4 if is_fit else None, "datamodule")

    def run(module: Value) -> None:
        if isinstance(module, Instance) and classes.has_member(module.cls, "training_step"):
            held_out = given.get(3, "val_dataloaders", data)
            validates = _validates(torch, module, held_out) if is_fit else FALSE
            Fit(torch, module, trainer, list(callbacks), validates, data).run(stage)
            if is_fit:
                training.note_trained(torch, module)

    torch.vm.each(given.get(1, "model") or modules.receiver(given).attributes.get("model"), run)
    return Unknown()


@TRAINER.class_method("from_argparse_args")
def _from_arguments(torch: Torch, given: Arguments) -> Value:
    """Before Lightning 2."""
    return calls.call(torch.vm, given.get(0), Arguments([], given.keywords))


@unknown_method("fit")
def _fit_by_unseen_trainer(torch: Torch, given: Arguments) -> Value:
    """It is taken to have the default options, as when the module is judged alone."""
    cls = torch.modelled(MODULE.name)
    models = [each for _, each in options_of(given.get(1, "model"))]
    if not any(isinstance(each, Instance) and each.cls.inherits(cls) for each in models):
        return MISSING
    trainer = Instance(torch.modelled(TRAINER.name), attributes={"callbacks": None})
    return _run_stage("fit", torch, given.rest().after(trainer))


for _stage in ("fit", *STAGES):
    TRAINER.method(_stage)(partial(_run_stage, _stage))
TRAINER.method("init_module", "print", "save_checkpoint")(training.harmless)


LOOP = Loop(
    MODULE,
    steps=frozenset({"training_step"}),
    hooks=frozenset({*SHARED_HOOKS, *TRANSFER, *MODULE_HOOKS}),
    train=_train_alone,
    signatures={"training_step": ()},
)
