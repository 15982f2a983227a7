"""Lightning, which runs the training loop itself and calls the user's hooks from it."""

from dataclasses import dataclass
from functools import partial

from ...autograd.tensors import Role, Tensor
from ...guards import FALSE, TRUE, Guard
from ...interpreter import (
    attributes,
    calls,
    classes,
    conditions,
    containers,
    references,
    statements,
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
from ..torch.registry import Model, class_model, nothing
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
_VALIDATION = (
    "on_validation_start on_validation_epoch_start on_validation_batch_start "
    "on_validation_batch_end on_validation_epoch_end on_validation_end"
).split()
_AFTER_FIT = ("on_train_end", "on_fit_end", "teardown")
_SHARED_HOOKS = ("setup", *_BEFORE_FIT, *_AROUND_UPDATE, *_AROUND_EPOCH, *_VALIDATION, *_AFTER_FIT)
_TRANSFER = ("on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer")
_MODULE_HOOKS = (
    "configure_callbacks prepare_data configure_sharded_model configure_model configure_optimizers "
    "training_step optimizer_step optimizer_zero_grad backward configure_gradient_clipping "
    "on_validation_model_zero_grad on_validation_model_eval validation_step "
    "on_validation_model_train"
).split()


@dataclass(slots=True)
class _Fit:
    """One call of `Trainer.fit`. It is the module's `model` while it runs."""

    torch: Torch
    module: Instance
    trainer: Value
    callbacks: list[Value]
    validates: Guard

    def run(self) -> None:
        torch, module = self.torch, self.module
        module.model, module.attributes["trainer"] = self, self.trainer
        if (own := self._call("configure_callbacks")) is not MISSING:
            self.callbacks += training.listed(torch, own)
        self._call("prepare_data")
        self.notify("setup", "fit")
        self._call("configure_sharded_model")
        self._call("configure_model")
        _optimizers_of(torch, module)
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
        self.notify("teardown", "fit")

    def notify(self, hook: str, *values: Value) -> None:
        vm, extended = self.torch.vm, (self.trainer, self.module, *values)
        for callback in self.callbacks:
            vm.each(callback, lambda each: classes.call_method(vm, each, hook, *extended))
        self._call(hook, *values)

    def _call(self, hook: str, *values: Value) -> Value:
        return classes.call_method(self.torch.vm, self.module, hook, *values)

    def _is_heard(self, hook: str) -> bool:
        listeners = [v for each in (self.module, *self.callbacks) for _, v in options_of(each)]
        return any(isinstance(v, Instance) and classes.has_member(v.cls, hook) for v in listeners)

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
        self._validate()
        self.notify("on_sanity_check_end")

    def _validate(self) -> None:
        def run(_: Value) -> None:
            self._call("on_validation_model_eval")
            self.notify("on_validation_start")
            self.notify("on_validation_epoch_start")
            batch, index = self._next_batch(), number()
            self.notify("on_validation_batch_start", batch, index)
            outputs = self._step("validation_step", batch, index)
            self.notify("on_validation_batch_end", outputs, batch, index)
            self.notify("on_validation_epoch_end")
            self.notify("on_validation_end")
            self._call("on_validation_model_train")

        self._call("on_validation_model_zero_grad")
        statements.within(self.torch.vm, modes.without_grad(self.torch), run)

    def _next_batch(self) -> Value:
        batch: Value = Unknown("batch")
        for hook in _TRANSFER:
            device = [Unknown("device")] if self._takes(hook, "device") else []
            moved = self._call(hook, batch, *device, 0)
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


@TRAINER.method("fit")
def _fit(torch: Torch, given: Arguments) -> None:
    trainer = given.get(0)
    callbacks = training.listed(torch, attributes.get(torch.vm, trainer, "callbacks"))
    data = given.get(3, "val_dataloaders", given.get(4, "datamodule"))

    def train(module: Value) -> None:
        if isinstance(module, Instance) and classes.has_member(module.cls, "training_step"):
            _Fit(torch, module, trainer, list(callbacks), _validates(torch, module, data)).run()
            training.note_trained(torch, module)

    torch.vm.each(given.get(1, "model"), train)


MODULE.constants["automatic_optimization"] = True
MODULE.method("log", "log_dict", "print", "clip_gradients", "configure_gradient_clipping")(nothing)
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
MODULE.method("on_validation_model_eval")(_on_self("eval"))
MODULE.method("on_validation_model_train")(_on_self("train"))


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
    if isinstance(optimizer, Instance) and optimizer.cls is torch.modelled(OPTIMIZER.name):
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
    implied_imports={"pl": "pytorch_lightning"},
)
