"""transformers' `Trainer` and mmengine's `Runner`, each run with the real package."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins
from tests.linting import lint_file

PRELOAD = ("hydra", "lightning.pytorch.cli", "mmengine.runner", "transformers.trainer")
TRAINER = """
from transformers import Trainer, TrainerCallback, TrainingArguments

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2))

    def forward(self, x, labels=None):
        logits = self.body(x)
        loss = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return {"loss": loss, "logits": logits}

rows = [{"x": torch.randn(4), "labels": i % 2} for i in range(4)]

def make(cls, callbacks=None, compute_loss_func=None, **options):
    args = TrainingArguments(
        "out", max_steps=2, per_device_train_batch_size=1, report_to=[], save_strategy="no",
        use_cpu=True, disable_tqdm=True, **options,
    )
    return cls(
        Net(), args, train_dataset=rows, callbacks=callbacks, compute_loss_func=compute_loss_func
    )
"""
TRAINERS = """
=== loss-is-a-loop-body
class Mine(Trainer):
    centre = 0

    def compute_loss(self, model, inputs, return_outputs=False, **options):
        outputs = model(**inputs)
        self.centre = 0.9 * self.centre + outputs["logits"].mean()  # bug blame IPL301
        self.centre = 0.9 * self.centre + outputs["logits"].detach().mean()  # safe
        return outputs["loss"] + self.centre

make(Mine).train()
=== labels-are-saved
class Mine(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **options):
        labels = inputs.pop("labels")
        labels[labels == 1] = 0  # safe
        loss = nn.functional.cross_entropy(model(**inputs)["logits"], labels)
        labels[labels == 1] = 0  # bug blame IPL103
        return loss

make(Mine).train()
=== slice-of-unseen-labels
class Mine(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **options):
        labels = {f"all_{name}": each for name, each in inputs.items()}[f"all_{self.column()}"]
        logits = model(inputs["x"])["logits"]
        loss = nn.functional.cross_entropy(logits[:1], labels[:1].view(-1).to(logits.device))
        labels = labels.clone()  # safe
        labels[labels == 1] = 0  # blame IPL103
        return loss

    def column(self):
        return self.label_names[0]

make(Mine).train()
=== loss-of-the-base-class
class Mine(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **options):
        loss, outputs = super().compute_loss(model, inputs, return_outputs=True)
        chances = outputs["logits"].softmax(-1)
        chances += 1e-8  # bug blame IPL102
        return loss + chances.log().mean()

make(Mine).train()
=== unseen-base-and-model
import pickle

class Mine(pickle.loads(pickle.dumps(Trainer))):
    baseline = 0

    def compute_loss(self, model, inputs, return_outputs=False, **options):
        loss = super().compute_loss(model, inputs)
        self.baseline = 0.9 * self.baseline + 0.1 * loss  # bug blame IPL301
        return loss * (loss - self.baseline)

seen = make(Trainer)
Mine(eval("[Net() for _ in 'x'][0]"), seen.args, train_dataset=rows).train()
=== step-that-perturbs-weights
class Mine(Trainer):
    def training_step(self, model, inputs, num_items_in_batch=None):
        loss = self.compute_loss(model, self._prepare_inputs(inputs))
        self.accelerator.backward(loss)  # safe
        with torch.no_grad():
            self.model.body[2].weight.add_(0.1)  # blame IPL202
        self.accelerator.backward(loss)  # bug
        return loss.detach()

make(Mine).train()
=== loss-function-as-an-option
def loss_of(outputs, labels, num_items_in_batch=None):
    chances = outputs["logits"].sigmoid()
    chances.clamp_(0.1, 0.9)  # bug blame IPL104
    return chances.sum()

make(Trainer, compute_loss_func=loss_of).train()
=== callback-that-resets-the-state
class Mine(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **options):
        self.model.total = self.model.total + model(**inputs)["loss"]  # blame IPL301 IPL302
        return self.model.total

class Reset(TrainerCallback):
    def on_step_begin(self, args, state, control, model, **others):
        super().on_step_begin(args, state, control, **others)
        model.total = 0

make(Mine, [Reset], gradient_accumulation_steps=2).train()  # bug
make(Mine, [Reset]).train()  # safe
"""

RUNNER = """
from mmengine import MODELS
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.optim import OptimWrapper, OptimWrapperDict
from mmengine.runner import Runner

def mlp():
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))

def run(model, wrapper=dict(optimizer=dict(type="SGD", lr=0.1)), hooks=None):
    Runner(
        model, "out", torch.utils.data.DataLoader([{"x": torch.randn(4)}] * 2),
        optim_wrapper=wrapper, train_cfg=dict(by_epoch=True, max_epochs=1), custom_hooks=hooks,
        default_hooks=dict(checkpoint=None), log_level="ERROR",
    ).train()
"""
NETS = """
from mmengine import MODELS
from mmengine.model import BaseModel
from torch import nn

@MODELS.register_module()
class Net(BaseModel):
    def __init__(self, act):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), getattr(nn, act)())

    def forward(self, x, mode):
        out = self.body(x)
        out += 1
        return dict(loss=out.sum())
"""
RUNNERS = """
=== only-losses-are-summed
@MODELS.register_module()
class Net(BaseModel):
    def __init__(self):
        super().__init__()
        self.body = mlp()

    def forward(self, x, mode="tensor"):
        out = self.body(x)
        if mode != "loss":
            return out
        extra = out.exp()
        extra += 1  # blame IPL102
        return dict(loss=out.sum(), loss_extra=extra.sum())  # bug
        return dict(loss=out.sum(), extra=extra.sum())  # safe

run(dict(type="Net"))
=== each-wrapper-steps
class Gan(BaseModel):
    def __init__(self):
        super().__init__()
        self.gen, self.disc = mlp(), mlp()

    def forward(self, x, mode="tensor"):
        return self.gen(x)

    def train_step(self, data, optim_wrapper):
        fake = self.gen(data["x"])
        fooled = self.disc(fake).mean()  # bug
        optim_wrapper["disc"].update_params(self.disc(fake.detach()).mean())  # blame IPL201
        fooled = self.disc(fake).mean()  # safe
        optim_wrapper["gen"].update_params(fooled)
        return {}

gan = Gan()
parts = {name: torch.optim.SGD(each.parameters(), 0.1) for name, each in
         [("gen", gan.gen), ("disc", gan.disc)]}
run(gan, OptimWrapperDict(**{name: OptimWrapper(each) for name, each in parts.items()}))
=== hook-that-detaches
class Net(BaseModel):
    def __init__(self):
        super().__init__()
        self.body, self.state = mlp(), torch.zeros(4)

    def forward(self, x, mode="tensor"):
        self.state = self.body(x + self.state)  # blame IPL301
        return dict(loss=self.state.sum())

class Truncate(Hook):
    def after_train_epoch(self, runner):  # bug
    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):  # safe
        runner.model.state = runner.model.state.detach()

run(Net(), hooks=[Truncate()])
"""


def test_a_script_that_only_starts_a_runner_is_run(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import sys\nfrom mmengine import Config\nfrom mmengine.runner import Runner\n"
        "Runner.from_cfg(Config.fromfile(sys.argv[1])).train()\n"
    )
    (tmp_path / "nets.py").write_text(NETS)
    (tmp_path / "configs").mkdir()
    for act in ("GELU", "Tanh"):
        (tmp_path / "configs" / f"{act}.py").write_text(f"model = dict(type='Net', act='{act}')")
    assert [each.condition for each in lint_file(script)] == ["the config is `configs/Tanh.py`"]


@twins(TRAINERS, TRAINER)
def test_trainer(program):
    assert_pytorch_agrees(program, preload=PRELOAD)
    assert_linter_agrees(program)


@twins(RUNNERS, RUNNER)
def test_runner(program):
    assert_pytorch_agrees(program, preload=PRELOAD)
    assert_linter_agrees(program)
