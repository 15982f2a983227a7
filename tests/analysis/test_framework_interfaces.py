"""The frameworks' real methods, and the real order of their hooks, against the models."""

import inspect
import json
import pkgutil
from pathlib import Path

import pytest
import torch

from inplace_lint.entries.discovery import Entry, Start
from inplace_lint.entries.running import run_entry
from inplace_lint.models.frameworks import catalogue
from inplace_lint.models.torch.registry import CLASSES
from inplace_lint.project.modules import Project
from tests.analysis.test_trainers import PRELOAD, RUNNER, TRAINER
from tests.linting import lint_source
from tests.pytorch import run_program

LIGHTNING_STATE = "on_load_checkpoint on_save_checkpoint "
# The methods that no model stands for. A tensor that is given to one is not followed.
UNKNOWN = {
    "accelerate.Accelerator": """
        clear deepspeed_ulysses_dl_adapter free_memory join_uneven_inputs load_state lomo_backward
        maybe_context_parallel on_local_process on_process pad_across_processes
        split_between_processes trigger_sync_in_backward""",
    "lightning.Fabric": "all_gather all_reduce broadcast load load_raw run",
    "lightning.fabric.wrappers._FabricModule": "",
    "lightning.LightningModule": LIGHTNING_STATE
    + """all_gather load_from_checkpoint to_onnx to_tensorrt to_torchscript predict_dataloader
        test_dataloader train_dataloader val_dataloader""",
    "lightning.Callback": LIGHTNING_STATE + "on_exception load_state_dict state_dict",
    "lightning.Trainer": "",
    "lightning.pytorch.core.optimizer.LightningOptimizer": "",
    "transformers.Trainer": """
        call_model_init create_accelerator_and_postprocess end evaluation_loop get_batch_samples
        get_cp_size get_eval_dataloader get_optimizer_cls_and_kwargs get_optimizer_group
        get_resumed_dataloader get_sp_size get_test_dataloader get_total_train_batch_size
        get_tp_size get_train_dataloader hyperparameter_search pop_callback remove_callback
        set_initial_training_values""",
    "transformers.TrainerCallback": "on_push_begin",
    "mmengine.model.BaseModel": "mlu musa npu test_step val_step",
    "mmengine.optim.OptimWrapper": "load_state_dict state_dict",
    "mmengine.registry.Registry": "import_from_location infer_scope split_scope_key",
    "mmengine.runner.Runner": """
        build_dataloader build_evaluator build_log_processor build_logger build_message_hub
        build_model build_optim_wrapper build_param_scheduler build_test_loop build_train_loop
        build_val_loop build_visualizer call_hook load_checkpoint load_or_resume
        register_default_hooks register_hooks resume scale_lr test val wrap_model""",
}


@pytest.mark.parametrize("path", UNKNOWN)
def test_each_public_method_is_modelled_or_declared_unknown(path):
    real, model = pkgutil.resolve_name(path), CLASSES[path]
    inherited = dir(torch.nn.Module) if issubclass(real, torch.nn.Module) else ()
    public = {
        name
        for name in dir(real)
        if name[0] != "_" and name not in inherited and inspect.isroutine(getattr(real, name))
    }
    loops = [loop for each in catalogue.FRAMEWORKS for loop in each.loops if loop.base is model]
    modelled = {name for loop in loops for name in loop.hooks}
    while model:
        modelled |= {*model.methods, *model.class_methods}
        model = CLASSES.get(model.base)
    unknown = set(UNKNOWN[path].split())
    assert public - modelled - unknown == set()
    assert unknown & modelled == set()


@pytest.mark.parametrize(("method", "verdict"), [("print", "safe"), ("lomo_backward", "undecided")])
def test_a_tensor_given_to_an_unknown_method_is_undecided(method, verdict):
    source = f"""
import torch
from accelerate import Accelerator

out = torch.nn.Linear(2, 2)(torch.ones(2))
extra = Accelerator().{method}(out)
out += 1
(out.sum() + extra).backward()
"""
    assert [each.verdict for each in lint_source(source, audit=True)] == [verdict]


def recording(hooks: str, owner: str = "") -> str:
    """Methods that note their names, and then do what the base class does."""
    return "".join(
        f"    def {name}(self, *args, **kwargs):\n"
        f"        calls.append('{owner}{name}')\n"
        f"        return super().{name}(*args, **kwargs)\n"
        for name in hooks.split()
    )


def hooks_of(path: str, leaving_out: str = "") -> str:
    names = [name for name in dir(pkgutil.resolve_name(path)) if name.startswith("on_")]
    return " ".join(sorted(set(names) - {*UNKNOWN[path].split(), *leaving_out.split()}))


def lightning_program() -> str:
    others = """setup teardown prepare_data configure_model configure_callbacks backward
        optimizer_step optimizer_zero_grad configure_gradient_clipping lr_scheduler_step
        transfer_batch_to_device predict_step"""
    steps = "".join(
        f"    def {name}_step(self, batch):\n"
        f"        calls.append('{name}_step')\n"
        "        return self(batch)\n"
        for name in ("training", "validation", "test")
    )
    return f"""
import lightning as L

class Listener(L.Callback):
{recording(hooks_of("lightning.Callback") + " setup teardown", "callback ")}
class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Linear(4, 1)
    def forward(self, batch):
        return self.net(batch).sum()
    def configure_optimizers(self):
        calls.append("configure_optimizers")
        optimizer = torch.optim.SGD(self.parameters(), lr=0.1)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1)]
    def val_dataloader(self):
        return data
{steps}{recording(hooks_of("lightning.LightningModule") + " " + others)}
data, model = torch.utils.data.DataLoader(torch.ones(1, 4)), Model()
trainer = L.Trainer(max_epochs=1, callbacks=[Listener()], logger=False, enable_checkpointing=False)
trainer.fit(model, data)
trainer.test(model, data)
trainer.predict(model, data)
"""


def trainer_program() -> str:
    methods = "create_optimizer training_step compute_loss prediction_step"
    return f"""{TRAINER}
class Listener(TrainerCallback):
{recording(hooks_of("transformers.TrainerCallback", "on_save"))}
class Mine(Trainer):
{recording(methods)}
trainer = make(Mine, [Listener], gradient_accumulation_steps=2, logging_steps=1)
trainer.train()
trainer.evaluate(rows)
trainer.predict(rows)
"""


def runner_program() -> str:
    hooks = "run train train_epoch train_iter".split()
    return f"""{RUNNER}
class Listener(Hook):
{recording(" ".join(f"{side}_{each}" for side in ("before", "after") for each in hooks))}
class Wrapper(OptimWrapper):
{recording("optim_context update_params scale_loss backward step zero_grad")}
class Net(BaseModel):
    def __init__(self):
        super().__init__()
        self.body = mlp()
    def forward(self, x, mode):
        calls.append("forward")
        return dict(loss=self.body(x).sum())
{recording("train_step parse_losses")}
net = Net()
run(net, Wrapper(torch.optim.SGD(net.parameters(), 0.1)), [Listener()])
"""


@pytest.mark.parametrize("make_program", [lightning_program, trainer_program, runner_program])
def test_hooks_are_first_called_in_the_real_order(make_program, tmp_path: Path):
    path = tmp_path / "main.py"
    head = "import json, torch\nfrom torch import nn\ncalls = []\n"
    path.write_text(f"{head}{make_program()}print('\\n' + json.dumps(calls))\n")
    outcome = run_program(path, preload=PRELOAD)
    assert outcome.error is None, outcome.traceback
    real = json.loads(outcome.stdout.splitlines()[-1])

    project = Project()
    run = run_entry(project, project.read(path), Entry(Start.SCRIPT), False)
    vm = run.torch.vm
    modelled = [vm.presence(each)[1] for each in vm.modules[path].variables["calls"].items]
    assert list(dict.fromkeys(modelled)) == list(dict.fromkeys(real))
