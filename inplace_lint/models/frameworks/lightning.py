"""Lightning, which runs the training loop itself and calls the user's hooks from it."""

from dataclasses import dataclass
from functools import partial
from typing import TypeGuard

from ...autograd.tensors import Role, Tensor
from ...guards import FALSE, TRUE, Guard
from ...interpreter import (
    attributes,
    calls,
    classes,
    conditions,
    containers,
    references,
)
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Function,
    Instance,
    Items,
    Native,
    Table,
    Unknown,
    Value,
    number,
    options_of,
)
from ..python import attribute_dicts
from ..torch import gradients, modes, modules, optimizers
from ..torch.context import Torch
from ..torch.registry import Model, class_model, nothing, unknown_method
from . import training
from .interface import Framework, Loop

_PACKAGES = ("lightning", "lightning.pytorch", "pytorch_lightning")


def _paths(name: str, *submodules: str) -> list[str]:
    inner = [f"{package}.{each}.{name}" for package in _PACKAGES[1:] for each in submodules]
    return [*[f"{package}.{name}" for package in _PACKAGES], *inner]


MODULE = class_model(
    *_paths("LightningModule", "core", "core.module", "core.lightning"),
    base="torch.nn.Module",
    is_open=True,
)
CALLBACK = class_model(*_paths("Callback", "callbacks", "callbacks.callback", "callbacks.base"))
TRAINER = class_model(*_paths("Trainer", "trainer", "trainer.trainer"), is_open=True)
OPTIMIZER = class_model(*_paths("LightningOptimizer", "core.optimizer"))

# Each list is in the order of the calls. Callbacks get a hook before the module does.
_BEFORE_FIT = ("on_fit_start", "on_sanity_check_start", "on_sanity_check_end", "on_train_start")
_AROUND_UPDATE = (
    "on_train_batch_start on_before_zero_grad on_before_backward on_after_backward "
    "on_before_optimizer_step on_train_batch_end"
).split()
_AROUND_EPOCH = ("on_train_epoch_start", "on_train_epoch_end")
_STAGES = {"validate": "validation", "test": "test", "predict": "predict"}  # as hooks spell them
_EVALUATION = [
    f"on_{stage}_{each}"
    for stage in _STAGES.values()
    for each in ("start", "epoch_start", "batch_start", "batch_end", "epoch_end", "end")
]
_AFTER_FIT = ("on_train_end", "on_fit_end", "teardown")
_SHARED_HOOKS = ("setup", *_BEFORE_FIT, *_AROUND_UPDATE, *_AROUND_EPOCH, *_EVALUATION, *_AFTER_FIT)
_TRANSFER = ("on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer")
_MODULE_HOOKS = (
    "configure_callbacks prepare_data configure_sharded_model configure_model configure_optimizers "
    "training_step optimizer_step optimizer_zero_grad backward configure_gradient_clipping "
    "on_validation_model_zero_grad on_validation_model_eval validation_step "
    "on_validation_model_train lr_scheduler_step on_test_model_eval test_step on_test_model_train "
    "on_predict_model_eval predict_step"
).split()

for _model in (MODULE, CALLBACK):
    _model.method(*_SHARED_HOOKS)(nothing)


@dataclass(slots=True)
class _Fit:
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
            self._evaluate(_STAGES[stage])
        self.notify("teardown", stage)

    def _train(self) -> None:
        torch = self.torch
        found = _optimizers_of(torch, self.module)
        if isinstance(self.trainer, Instance):
            bare = [each.attributes.get("optimizer", each) for each in found if _is_wrapped(each)]
            self.trainer.attributes["optimizers"] = torch.vm.new_list(bare) if bare else Unknown()
        self.notify("on_fit_start")
        if training.option(self.trainer, "sanity_steps") != 0:
            torch.vm.under(self.validates, self._check_sanity)
        self.notify("on_train_start")
        if self.validates or any(map(self._is_heard, _AROUND_EPOCH)):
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
        for hook in _TRANSFER:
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
        torch, found = self.torch, _optimizers_of(self.torch, self.module)
        if not self._takes("training_step", "optimizer_idx"):
            return self._take_turn(found[0], batch, index)
        for turn, optimizer in enumerate(found):
            undo = _freeze_others(torch, self.module, optimizer)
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


def _is_wrapped(optimizer: Value) -> TypeGuard[Instance]:
    return isinstance(optimizer, Instance) and optimizer.cls.name == "LightningOptimizer"


def _fit_of(module: Value) -> _Fit | None:
    return module.model if isinstance(module, Instance) and type(module.model) is _Fit else None


def _train_alone(torch: Torch, module: Instance) -> None:
    _Fit(torch, module, Unknown("trainer"), [], _validates(torch, module, Unknown())).run()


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
            _Fit(torch, module, trainer, list(callbacks), validates, data).run(stage)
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


for _stage in ("fit", *_STAGES):
    TRAINER.method(_stage)(partial(_run_stage, _stage))
TRAINER.method("init_module", "print", "save_checkpoint")(training.harmless)

MODULE.constants["automatic_optimization"] = True
MODULE.method("log", "log_dict", "print", "clip_gradients", "configure_gradient_clipping")(nothing)
MODULE.method("lr_schedulers", "remove_ignored_hparams")(training.harmless)
MODULE.method(*_TRANSFER)(lambda torch, given: given.get(1, "batch"))
MODULE.method("predict_step")(
    lambda torch, given: calls.call_with(torch.vm, given.get(0), given.get(1, "batch"))
)
MODULE.method("backward")(gradients.backward_of_argument)


@MODULE.method("save_hyperparameters")
def _save_hyperparameters(torch: Torch, given: Arguments) -> None:
    """From the constructors that are running, or from the one dict or namespace that is given."""
    vm, module, saved = torch.vm, modules.receiver(given), torch.vm.new_table({})
    sources = [each for each in given.positional[1:] if not isinstance(each, str)]
    frame = None if sources else vm.frame
    while frame and frame.function and frame.receiver is module:
        node, variables = frame.function.node, frame.scope.variables
        containers.update(vm, saved, variables.get(node.rest_keywords or ""))
        for each in (*node.positional[1:], *node.keyword_only):
            saved.entries[each.name] = variables[each.name]
        frame = frame.caller
    for source in sources:
        is_namespace = isinstance(source, Instance) and not source.contents
        containers.update(
            vm, saved, attributes.get(vm, source, "__dict__") if is_namespace else source
        )
    hyperparameters = Instance(torch.modelled(attribute_dicts.BASE), vm.guard, contents=saved)
    module.attributes["hparams"] = hyperparameters


def _on_self(method: str, *values: Value) -> Model:
    return lambda torch, given: training.send(torch, given.get(0), method, *values)


MODULE.method("on_validation_model_zero_grad")(_on_self("zero_grad"))
MODULE.method(*[f"on_{stage}_model_eval" for stage in _STAGES.values()])(_on_self("eval"))
MODULE.method("on_validation_model_train", "on_test_model_train")(_on_self("train"))


def _set_trainable(is_trainable: bool, torch: Torch, given: Arguments) -> Value:
    training.send(torch, given.get(0), "requires_grad_", is_trainable)
    return training.send(torch, given.get(0), "train", is_trainable)


MODULE.method("freeze")(partial(_set_trainable, False))
MODULE.method("unfreeze")(partial(_set_trainable, True))


@MODULE.method("manual_backward")
def _manual_backward(torch: Torch, given: Arguments) -> None:
    if fit := _fit_of(given.get(0)):
        fit.backward(given)
    else:
        gradients.backward_of_argument(torch, given)


@MODULE.method("optimizer_zero_grad")
def _zero_grad(torch: Torch, given: Arguments) -> None:
    training.send(torch, given.get(3, "optimizer"), "zero_grad")


@MODULE.method("optimizer_step")
def _optimizer_step(torch: Torch, given: Arguments) -> None:
    # Before Lightning 2, the optimizer's index stood between it and the closure.
    closure = next((each for each in given.values() if isinstance(each, Native)), None)
    optimizer = given.get(3, "optimizer")
    if _is_wrapped(optimizer):
        training.send(torch, optimizer, "step", closure)
    else:
        _step_after(torch, given.get(0), optimizer, closure)


def _step_after(torch: Torch, module: Value, optimizer: Value, closure: Value) -> Value:
    def evaluate(*_: object) -> Value:
        loss = closure and calls.call_with(torch.vm, closure)
        if fit := _fit_of(module):
            fit.notify("on_before_optimizer_step", optimizer)
            classes.call_method(torch.vm, module, "configure_gradient_clipping", optimizer)
        return loss

    if closure and isinstance(optimizer, Instance) and classes.has_member(optimizer.cls, "step"):
        return training.send(torch, optimizer, "step", closure=Native(evaluate, None))
    loss = evaluate()
    optimizers.step(torch, optimizer)
    return loss


@OPTIMIZER.method("step")
def _step(torch: Torch, given: Arguments) -> Value:
    wrapper = modules.receiver(given)
    module, optimizer = wrapper.model, wrapper.attributes["optimizer"]
    return _step_after(torch, module, optimizer, given.get(1, "closure"))


@OPTIMIZER.method("__getattr__")
def _read_wrapped(torch: Torch, given: Arguments) -> Value:
    optimizer = modules.receiver(given).attributes["optimizer"]
    return attributes.get(torch.vm, optimizer, str(given.get(1)))


@OPTIMIZER.method("toggle_model")
def _toggle_model(torch: Torch, given: Arguments) -> Value:
    return _toggled(torch, Arguments([modules.receiver(given).model, given.get(0)]))


@MODULE.method("optimizers")
def _optimizers(torch: Torch, given: Arguments) -> Value:
    found = _optimizers_of(torch, modules.receiver(given))
    return found[0] if len(found) == 1 else torch.vm.new_list(list(found))


def _optimizers_of(torch: Torch, module: Instance) -> list[Value]:
    """One of unseen class is not wrapped, since it goes by its name."""

    def wrap(optimizer: Value) -> Value:
        if all(isinstance(each, Unknown) for _, each in options_of(optimizer)):
            return optimizer
        cls = torch.modelled(OPTIMIZER.name)
        return Instance(cls, torch.vm.guard, {"optimizer": optimizer}, model=module)

    if "optimizers" not in module.internals:
        found = _optimizers_in(classes.call_method(torch.vm, module, "configure_optimizers"))
        module.internals["optimizers"] = torch.vm.new_list([*map(wrap, found)] or [Unknown()])
    return references.parts_of(module.internals["optimizers"])


def _optimizers_in(value: Value) -> list[Value]:
    """`configure_optimizers` has many forms."""
    if isinstance(value, Table):
        return _optimizers_in(value.entries.get("optimizer"))
    if isinstance(value, Items):
        has_schedulers = value.items and isinstance(value.items[0], Items)
        parts = value.items[:1] if has_schedulers else value.items
        return [optimizer for part in parts for optimizer in _optimizers_in(part)]
    if isinstance(value, Choice) and any(isinstance(v, Items | Table) for _, v in value.options):
        return _optimizers_in(value.options[0][1])
    return [] if value is None or value is MISSING else [value]


@MODULE.method("toggled_optimizer")
def _toggled(torch: Torch, given: Arguments) -> Value:
    optimizer = given.get(1, "optimizer")
    return modes.mode(torch, partial(_freeze_others, torch, modules.receiver(given), optimizer))


@MODULE.method("toggle_optimizer")
def _toggle(torch: Torch, given: Arguments) -> None:
    manager = modules.receiver(given).internals["toggled"] = _toggled(torch, given)
    training.send(torch, manager, "__enter__")


@MODULE.method("untoggle_optimizer")
def _untoggle(torch: Torch, given: Arguments) -> None:
    classes.call_method(torch.vm, training.option(given.get(0), "toggled"), "__exit__")


def _freeze_others(torch: Torch, module: Instance, optimizer: Value) -> modes.Undo:
    graph, found = torch.graph, _optimizers_of(torch, module)
    if any(isinstance(each, Unknown) for each in (optimizer, *found)):
        parameters = modules.state(torch, module, Role.PARAMETER)
        others, stays = [torch.as_tensor(each) for _, _, each in parameters], graph.maybe
    else:
        kept = set(_parameters(torch, optimizer))
        others = [p for each in found for p in _parameters(torch, each) if p not in kept]
        stays = FALSE
    before = {tensor: tensor.history.needs_grad for tensor in others}
    for tensor, needed in before.items():
        graph.set_requires_grad(tensor, torch.guards.both(needed, stays))

    def undo() -> None:
        for tensor, needed in before.items():
            graph.set_requires_grad(tensor, needed)

    return undo


def _parameters(torch: Torch, optimizer: Value) -> list[Tensor]:
    return [each for _, each in torch.operands(attributes.get(torch.vm, optimizer, "param_groups"))]


_LOOP = Loop(
    MODULE,
    steps=frozenset({"training_step"}),
    hooks=frozenset({*_SHARED_HOOKS, *_TRANSFER, *_MODULE_HOOKS}),
    train=_train_alone,
    signatures={"training_step": ()},
)
FRAMEWORK = Framework(
    packages=("lightning", "pytorch_lightning"),
    loops=(_LOOP,),
    starts=("fit", "manual_backward"),
    builders=("Trainer",),
    implied_imports={"pl": "pytorch_lightning"},
)
