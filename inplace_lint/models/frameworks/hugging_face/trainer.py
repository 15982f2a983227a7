"""transformers' `Trainer`, from which TRL's trainers derive."""

from functools import partial

from ....guards import TRUE, Guard
from ....interpreter import (
    attributes,
    calls,
    classes,
    conditions,
    containers,
    lookups,
    tables,
)
from ....interpreter.values import (
    Arguments,
    Class,
    Counter,
    Function,
    Instance,
    Items,
    Table,
    Unknown,
    Value,
    number,
)
from ...torch import modules, optimizers
from ...torch.context import Torch, opaque
from ...torch.registry import class_model, nothing
from .. import training
from ..interface import Framework, Loop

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
    is_open=True,
)
_ARGUMENTS.constants.update(
    fp16=False,
    bf16=False,
    gradient_checkpointing=False,
    activation_checkpointing=False,  # its newer name
    gradient_checkpointing_kwargs=None,
    gradient_accumulation_steps=1,
    ddp_broadcast_buffers=None,
)
_TRL_ARGUMENTS = class_model(
    "trl.SFTConfig", "trl.trainer.sft_config.SFTConfig", base=_ARGUMENTS.name
)
CALLBACK = class_model(
    "transformers.TrainerCallback", "transformers.trainer_callback.TrainerCallback"
)

_EVENTS = (
    "on_init_end on_train_begin on_epoch_begin on_step_begin on_substep_end on_pre_optimizer_step "
    "on_optimizer_step on_step_end on_log on_save on_epoch_end on_train_end on_prediction_step "
    "on_evaluate on_predict"
).split()
_STEPS = ("training_step", "compute_loss")
_OVERRIDDEN = ("create_optimizer", "create_optimizer_and_scheduler", "prediction_step")

CALLBACK.method(*_EVENTS)(nothing)


@_ARGUMENTS.method("__init__")
def _keep_arguments(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes.update(given.keywords)


@_TRL_ARGUMENTS.method("__init__")
def _keep_trl_arguments(torch: Torch, given: Arguments) -> None:
    """Older releases had both off by default."""
    defaults = modules.receiver(given).attributes
    defaults["bf16"] = given.get(None, "fp16") is not True
    if "activation_checkpointing" not in given.keywords:
        defaults["gradient_checkpointing"] = torch.vm.flag("gradient_checkpointing", True, False)
    _keep_arguments(torch, given)


@TRAINER.method("__init__")
def _keep_parts(torch: Torch, given: Arguments) -> None:
    vm, trainer = torch.vm, modules.receiver(given)
    model = given.get(1, "model")
    if factory := given.get(None, "model_init"):
        model = calls.call_with(vm, factory) if model is None else model
    model = Unknown("model") if model is None or isinstance(model, str) else model
    if adapters := given.get(None, "peft_config"):
        wrap = partial(calls.call_with, vm, lookups.external(vm, "peft.get_peft_model"), model)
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
    _notify(torch, trainer, "on_init_end")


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


def _notify(torch: Torch, trainer: Instance, event: str) -> None:
    parts = {name: trainer.attributes.get(name) for name in ("model", "optimizer")}
    values = trainer.attributes.get("args"), Unknown("state"), Unknown("control")
    more = {"on_log": "logs", "on_evaluate": "metrics", "on_predict": "metrics"}.get(event)
    parts.update({more: Unknown(more)} if more else {})
    training.notify(torch, _callbacks(torch, trainer).items, event, *values, **parts)


TRAINER.method("_prepare_inputs", "_prepare_input")(lambda torch, given: given.get(1))
TRAINER.method(
    *"autocast_smart_context_manager compute_loss_context_manager create_model_card "
    "create_scheduler floating_point_ops get_decay_parameter_names get_learning_rates "
    "get_num_trainable_parameters init_hf_repo is_local_process_zero is_world_process_zero log "
    "log_metrics metrics_format num_examples push_to_hub save_metrics save_model save_state "
    "store_flos".split()
)(training.harmless)
TRAINER.method("create_optimizer_and_scheduler")(
    lambda torch, given: training.send(torch, given.get(0), "create_optimizer")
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
    vm, notify = torch.vm, partial(_notify, torch, trainer)
    model, options = (attributes.get(vm, trainer, name) for name in ("model", "args"))
    if isinstance(model, Unknown):
        opaque(model).trains = TRUE
    _enable_checkpointing(torch, model, options)
    training.send(torch, trainer, "create_optimizer_and_scheduler", number())
    optimizer = attributes.get(vm, trainer, "optimizer")
    training.send(torch, attributes.get(vm, trainer, "accelerator"), "prepare_model", model)
    wrapped = training.launched(torch, model, _broadcasts(torch, options))
    trainer.attributes["model_wrapped"] = wrapped
    parts = attributes.get(vm, options, "gradient_accumulation_steps")

    def run_part(index: Value) -> None:
        training.send(torch, trainer, "training_step", wrapped, _batch(torch, model), number())
        if isinstance(index, Counter) and not index.is_last:
            notify("on_substep_end")

    def run_batch(index: Value) -> None:
        notify("on_step_begin")
        if isinstance(parts, int) and parts > 1:
            training.repeat(torch, run_part)
        else:
            run_part(0)
        notify("on_pre_optimizer_step")
        optimizers.step(torch, optimizer)
        notify("on_optimizer_step")
        training.send(torch, model, "zero_grad")
        notify("on_step_end")
        for event in ("on_log", "on_save"):
            vm.under(vm.guards.in_time(), partial(notify, event))

    notify("on_train_begin")
    notify("on_epoch_begin")
    training.repeat(torch, run_batch)
    notify("on_epoch_end")
    notify("on_train_end")


def _enable_checkpointing(torch: Torch, model: Value, options: Value) -> None:
    read = partial(attributes.get, torch.vm, options)
    is_on = torch.guards.either(
        conditions.truth(torch.vm, read("gradient_checkpointing")),
        _is_set(torch, options, "activation_checkpointing"),
    )
    keywords = {"gradient_checkpointing_kwargs": read("gradient_checkpointing_kwargs")}
    torch.vm.under(
        is_on, lambda: training.send(torch, model, "gradient_checkpointing_enable", **keywords)
    )


def _run_evaluation(event: str, torch: Torch, given: Arguments) -> Value:
    trainer = modules.receiver(given)
    model = attributes.get(torch.vm, trainer, "model")
    training.send(torch, model, "eval")
    training.send(torch, trainer, "prediction_step", model, _batch(torch, model), False)
    _notify(torch, trainer, "on_prediction_step")
    _notify(torch, trainer, event)
    return Unknown()


TRAINER.method("evaluate")(partial(_run_evaluation, "on_evaluate"))
TRAINER.method("predict")(partial(_run_evaluation, "on_predict"))


@TRAINER.method("prediction_step")
def _prediction_step(torch: Torch, given: Arguments) -> Value:
    values = given.get(0), "compute_loss", given.get(1, "model"), given.get(2, "inputs")
    training.without_grad(torch, lambda: training.send(torch, *values, return_outputs=True))
    return torch.vm.new_tuple(Unknown("loss"), Unknown("logits"), Unknown("labels"))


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
    inputs = training.send(torch, trainer, "_prepare_inputs", given.get(2, "inputs"))
    count = given.get(3, "num_items_in_batch")
    loss = training.send(torch, trainer, "compute_loss", model, inputs, num_items_in_batch=count)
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
    hooks=frozenset({*_STEPS, *_EVENTS, *_OVERRIDDEN}),
    train=_run_loop,
    signatures=dict.fromkeys(_STEPS, ("self", "model", "inputs")),
)
FRAMEWORK = Framework(
    loops=(_LOOP,), starts=("train",), builders=("Trainer", "Seq2SeqTrainer", "SFTTrainer")
)
