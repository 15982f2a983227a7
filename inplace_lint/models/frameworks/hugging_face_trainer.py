"""transformers' `Trainer`, from which TRL's trainers derive."""

from functools import partial

from ...guards import Guard
from ...interpreter import attributes, calls, classes, conditions, containers, scopes, tables
from ...interpreter.values import (
    Arguments,
    Class,
    Function,
    Instance,
    Items,
    Table,
    Unknown,
    Value,
)
from ..torch import modules, optimizers
from ..torch.context import Torch
from ..torch.registry import class_model, nothing
from . import training
from .interface import Framework, Loop

TRAINER = class_model(
    "transformers.Trainer",
    "transformers.trainer.Trainer",
    "transformers.Seq2SeqTrainer",
    "transformers.trainer_seq2seq.Seq2SeqTrainer",
    "trl.SFTTrainer",
    "trl.trainer.sft_trainer.SFTTrainer",
    is_open=True,
)
_ARGUMENTS = class_model(
    "transformers.TrainingArguments",
    "transformers.training_args.TrainingArguments",
    "transformers.Seq2SeqTrainingArguments",
    "transformers.training_args_seq2seq.Seq2SeqTrainingArguments",
    "trl.SFTConfig",
    "trl.trainer.sft_config.SFTConfig",
    is_open=True,
)
_ARGUMENTS.constants.update(
    fp16=False, bf16=False, gradient_checkpointing=False, ddp_broadcast_buffers=None
)

_EVENTS = (
    "on_train_begin on_epoch_begin on_step_begin on_pre_optimizer_step on_optimizer_step "
    "on_step_end on_epoch_end on_train_end"
).split()
_STEPS = ("training_step", "compute_loss")


@_ARGUMENTS.method("__init__")
def _keep_arguments(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes.update(given.keywords)


@TRAINER.method("__init__")
def _keep_parts(torch: Torch, given: Arguments) -> None:
    vm, trainer = torch.vm, modules.receiver(given)
    model = given.get(1, "model")
    if factory := given.get(None, "model_init"):
        model = calls.call_with(vm, factory) if model is None else model
    model = Unknown("model") if model is None or isinstance(model, str) else model
    if adapters := given.get(None, "peft_config"):
        wrap = partial(calls.call_with, vm, scopes.external(vm, "peft.get_peft_model"), model)
        model = vm.each(adapters, lambda each: model if each is None else wrap(each))
    options = given.get(2, "args") or Instance(torch.modelled(_ARGUMENTS.name))
    pair = given.get(None, "optimizers")
    is_mixed = vm.guards.either(_is_set(torch, options, "fp16"), _is_set(torch, options, "bf16"))
    launcher = Arguments([], {"mixed_precision": vm.select(is_mixed, "bf16", None)})
    trainer.attributes.update(
        model=model,
        model_wrapped=model,
        args=options,
        optimizer=pair.items[0] if isinstance(pair, Items) and pair.items else None,
        accelerator=calls.call(vm, torch.modelled("accelerate.Accelerator"), launcher),
        compute_loss_func=given.get(None, "compute_loss_func"),
        label_smoother=None,
    )
    for callback in training.listed(torch, given.get(None, "callbacks")):
        vm.each(callback, lambda each: _add_callback(torch, Arguments([trainer, each])))


def _is_set(torch: Torch, options: Value, name: str) -> Guard:
    """One that cannot be seen keeps its default."""
    vm = torch.vm
    value = attributes.get(vm, options, name)
    return vm.any_option(value, lambda each: conditions.known(each is True))


def _callbacks(torch: Torch, trainer: Instance) -> Items:
    found = trainer.internals.setdefault("callbacks", Items([], exists_when=trainer.exists_when))
    assert isinstance(found, Items)
    return found


@TRAINER.method("add_callback")
def _add_callback(torch: Torch, given: Arguments) -> None:
    callback = given.get(1, "callback")
    made = calls.call_with(torch.vm, callback) if isinstance(callback, Class) else callback
    containers.append(torch.vm, _callbacks(torch, modules.receiver(given)), made)


TRAINER.method("log", "log_metrics", "save_metrics", "save_model", "save_state")(nothing)
TRAINER.method("_prepare_inputs", "_prepare_input")(lambda torch, given: given.get(1))
TRAINER.method("compute_loss_context_manager", "autocast_smart_context_manager")(
    lambda torch, given: Unknown()
)


@TRAINER.method("create_optimizer")
def _create_optimizer(torch: Torch, given: Arguments) -> Value:
    vm, trainer = torch.vm, modules.receiver(given)
    if trainer.attributes.get("optimizer") is None:
        parameters = training.send(torch, attributes.get(vm, trainer, "model"), "parameters")
        made = calls.call_with(vm, torch.modelled("torch.optim.AdamW"), parameters)
        trainer.attributes["optimizer"] = made
    return trainer.attributes["optimizer"]


@TRAINER.method("train")
def _train(torch: Torch, given: Arguments) -> Value:
    trainer = modules.receiver(given)
    _run_loop(torch, trainer)
    training.note_trained(torch, trainer)
    return Unknown()


def _run_loop(torch: Torch, trainer: Instance) -> None:
    vm = torch.vm
    model, options = (attributes.get(vm, trainer, name) for name in ("model", "args"))
    checkpoints = conditions.truth(vm, attributes.get(vm, options, "gradient_checkpointing"))
    vm.under(checkpoints, partial(training.send, torch, model, "gradient_checkpointing_enable"))
    training.send(torch, trainer, "create_optimizer")
    optimizer = attributes.get(vm, trainer, "optimizer")
    training.send(torch, attributes.get(vm, trainer, "accelerator"), "prepare_model", model)
    wrapped = training.launched(torch, model, _broadcasts(torch, options))
    trainer.attributes["model_wrapped"] = wrapped

    def notify(event: str) -> None:
        def tell(callback: Value) -> None:
            if isinstance(callback, Instance) and classes.has_member(callback.cls, event):
                values = (options, Unknown("state"), Unknown("control"))
                training.send(torch, callback, event, *values, model=model, optimizer=optimizer)

        for callback in _callbacks(torch, trainer).items:
            vm.each(callback, tell)

    def run_batch(index: Value) -> None:
        notify("on_step_begin")
        training.send(torch, trainer, "training_step", wrapped, _batch(torch, model))
        notify("on_pre_optimizer_step")
        optimizers.step(torch, optimizer)
        notify("on_optimizer_step")
        training.send(torch, model, "zero_grad")
        notify("on_step_end")

    notify("on_train_begin")
    notify("on_epoch_begin")
    training.repeat(torch, run_batch)
    notify("on_epoch_end")
    notify("on_train_end")


def _broadcasts(torch: Torch, options: Value) -> Guard:
    setting = attributes.get(torch.vm, options, "ddp_broadcast_buffers")
    return torch.vm.any_option(setting, lambda each: conditions.known(each is not False))


def _batch(torch: Torch, model: Value) -> Table:
    """The model's main input and its labels, and any other column that the program asks for."""
    vm, batch = torch.vm, torch.vm.new_table({})

    def add(column: str) -> None:
        batch.entries[column] = value = Unknown(column)
        value.is_given = True
        torch.as_tensor(value)

    forward = classes.find(vm, model.cls, "forward") if isinstance(model, Instance) else None
    main = attributes.get(vm, model, "main_input_name")
    columns = [main if isinstance(main, str) else "input_ids", "labels"]
    if isinstance(forward, Function) and not forward.node.rest:
        listed = forward.node.positional[1:]
        columns = [each.name for each in listed if each.default is None or each.name in columns]
    for column in columns:
        add(column)
    batch.load = add
    return batch


@TRAINER.method("training_step")
def _training_step(torch: Torch, given: Arguments) -> Value:
    trainer, model = modules.receiver(given), given.get(1, "model")
    training.send(torch, model, "train")
    loss = training.send(torch, trainer, "compute_loss", model, given.get(2, "inputs"))
    with training.at_return_of(torch, trainer, "compute_loss"):
        training.send(torch, attributes.get(torch.vm, trainer, "accelerator"), "backward", loss)
    return training.send(torch, loss, "detach")


@TRAINER.method("compute_loss")
def _compute_loss(torch: Torch, given: Arguments) -> Value:
    vm, inputs = torch.vm, torch.vm.new_table({})
    containers.update(vm, inputs, given.get(2, "inputs"))
    function = modules.receiver(given).attributes.get("compute_loss_func")
    labels = None if function is None else training.send(torch, inputs, "pop", "labels", None)
    keywords = {str(key): value for _, key, value in tables.pairs(vm, inputs)}
    outputs = calls.call(vm, given.get(1, "model"), Arguments([], keywords, inputs.is_open))
    if function is None:
        loss = vm.each(outputs, partial(_loss_in, torch))
    else:
        loss = calls.call(vm, function, Arguments([outputs, labels], {"num_items_in_batch": None}))
    gives_both = conditions.truth(vm, given.get(3, "return_outputs", False))
    return vm.select(gives_both, vm.new_tuple(loss, outputs), loss)


def _loss_in(torch: Torch, outputs: Value) -> Value:
    if isinstance(outputs, Items):
        return containers.get_item(torch.vm, outputs, 0)
    return attributes.get(torch.vm, outputs, "loss")


_LOOP = Loop(
    TRAINER,
    steps=frozenset(_STEPS),
    hooks=frozenset({*_STEPS, *_EVENTS, "create_optimizer"}),
    train=_run_loop,
    signatures=dict.fromkeys(_STEPS, ("self", "model", "inputs")),
)
FRAMEWORK = Framework(loops=(_LOOP,), starts=("train",))
