"""Lightning's classes, and the hooks that it calls on them."""

from ...torch.registry import class_model, nothing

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
AROUND_EPOCH = ("on_train_epoch_start", "on_train_epoch_end")
STAGES = {"validate": "validation", "test": "test", "predict": "predict"}  # as hooks spell them
_EVALUATION = [
    f"on_{stage}_{each}"
    for stage in STAGES.values()
    for each in ("start", "epoch_start", "batch_start", "batch_end", "epoch_end", "end")
]
_AFTER_FIT = ("on_train_end", "on_fit_end", "teardown")
SHARED_HOOKS = ("setup", *_BEFORE_FIT, *_AROUND_UPDATE, *AROUND_EPOCH, *_EVALUATION, *_AFTER_FIT)
TRANSFER = ("on_before_batch_transfer", "transfer_batch_to_device", "on_after_batch_transfer")
MODULE_HOOKS = (
    "configure_callbacks prepare_data configure_sharded_model configure_model configure_optimizers "
    "training_step optimizer_step optimizer_zero_grad backward configure_gradient_clipping "
    "on_validation_model_zero_grad on_validation_model_eval validation_step "
    "on_validation_model_train lr_scheduler_step on_test_model_eval test_step on_test_model_train "
    "on_predict_model_eval predict_step"
).split()

for _model in (MODULE, CALLBACK):
    _model.method(*SHARED_HOOKS)(nothing)
