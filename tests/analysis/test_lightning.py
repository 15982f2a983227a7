"""Lightning's loop, hooks and optimizers. Each module is linted alone and with its `Trainer`."""

from dataclasses import replace

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

PRELOAD = ("lightning", "pytorch_lightning")
IMPORTS = """
import lightning as L
import torch
from torch import nn

def mlp():
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))

def fit(model, **options):
    trainer = L.Trainer(
        max_epochs=2, logger=False, enable_checkpointing=False, enable_progress_bar=False,
        enable_model_summary=False, **options,
    )
    trainer.fit(model, torch.utils.data.DataLoader(torch.randn(6, 4), batch_size=2))
"""
RECURRENT = """
class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.cell = nn.GRUCell(4, 4)
        self.state = None

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)
"""
CARRIES = """
    def training_step(self, batch, batch_idx):
        self.state = self.cell(batch, self.state)  # blame IPL301
        return self.state.sum()
"""
PLAIN = """
class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.save_hyperparameters()
        self.net, self.teacher = mlp(), mlp().requires_grad_(False)
        self.outputs = []

    def configure_optimizers(self):
        return torch.optim.SGD(self.net.parameters(), lr=0.1)
"""
GAN = """
class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.gen, self.disc = mlp(), mlp()

    def configure_optimizers(self):
        first = torch.optim.SGD(self.gen.parameters(), lr=0.1)
        second = torch.optim.SGD(self.disc.parameters(), lr=0.1)
        schedule = torch.optim.lr_scheduler.StepLR(first, 1)
        return {}
"""
GAN_STEP = """
    def training_step(self, batch):
        opt_g, opt_d = self.optimizers()
        fake = self.gen(batch)
        fooled = self.disc(fake).mean()  # bug
        opt_d.zero_grad()
        self.manual_backward(self.disc(fake.detach()).mean() - self.disc(batch).mean())
        opt_d.step()  # blame IPL201
        fooled = self.disc(fake).mean()  # safe
        opt_g.zero_grad()
        self.manual_backward(fooled)
        opt_g.step()
        return fooled
"""
TWO_OPTIMIZERS = GAN.format("first, second")
OPTIMIZER_FORMS = {
    "tuple": "first, second",
    "list": "[first, second]",
    "two-lists": "[first, second], [schedule]",
    "no-schedulers": "[first, second], []",
    "dicts": '{"optimizer": first, "lr_scheduler": schedule}, {"optimizer": second}',
}
RESETTING_HOOKS = (
    "on_train_batch_start on_train_batch_end on_after_backward on_before_backward "
    "on_before_zero_grad on_before_optimizer_step"
).split()

MODULES = {
    **{f"optimizers-{name}": GAN.format(form) + GAN_STEP for name, form in OPTIMIZER_FORMS.items()},
    **{
        f"reset-in-{hook}": f"""{RECURRENT}{CARRIES}
    def {hook}(self, *arguments):  # safe
        self.state = None  # safe
"""
        for hook in RESETTING_HOOKS
    },
    "reset-only-each-epoch": f"""{RECURRENT}{CARRIES}
    def on_train_epoch_start(self):  # bug
    def on_train_batch_start(self, batch, batch_idx):  # safe
        self.state = torch.zeros(2, 4)
""",
    "reset-in-batch-transfer": f"""{RECURRENT}{CARRIES}
    def on_after_batch_transfer(self, batch, dataloader_idx):  # safe
        self.state = None  # safe
        return batch  # safe
""",
    "reset-in-optimizer-step": f"""{RECURRENT}{CARRIES}
    def optimizer_step(self, epoch, batch_idx, optimizer, optimizer_closure):  # safe
        optimizer.step(closure=optimizer_closure)  # safe
        self.state = self.state.detach()  # safe
""",
    "reset-after-inherited-optimizer-step": f"""{RECURRENT}{CARRIES}
    def optimizer_step(self, *arguments, **options):
        super().optimizer_step(*arguments, **options)
        self.state = self.state.detach()  # safe
""",
    "retained-by-backward-hook": f"""{RECURRENT}
    def training_step(self, batch, batch_idx):
        state = self.cell(batch, self.state)
        self.state = state  # bug blame IPL301
        self.state = state.detach()  # safe
        return {{"loss": state.sum(), "state": state}}

    def backward(self, loss):
        loss.backward(retain_graph=True)
""",
    "layer-made-in-setup": f"""{PLAIN}
    def setup(self, stage):
        self.squash = nn.Sigmoid()

    def training_step(self, batch, batch_idx):
        out = self.squash(self.net(batch))
        out *= 2  # bug blame IPL102
        out = out * 2  # safe
        self.log("mean", out.mean())
        return out.sum()
""",
    "own-backward-in-automatic-mode": f"""{PLAIN}
    def training_step(self, batch, batch_idx):
        loss = self.net(batch).sum()
        loss.backward()  # bug
        return loss  # bug blame IPL203
        return loss  # safe
""",
    "weights-clipped-before-backward": f"""{PLAIN}
    def training_step(self, batch, batch_idx):
        return self.net(batch).sum()

    @torch.no_grad()
    def on_before_zero_grad(self, optimizer):  # bug
    def on_train_batch_end(self, outputs, batch, batch_idx):  # safe
        for weight in self.net.parameters():
            weight.clamp_(-1, 1)  # blame IPL202
""",
    "outputs-kept-for-logging": f"""{PLAIN}
    def training_step(self, batch, batch_idx):
        if batch_idx == 1:
            return None
        loss = (self.net(batch) - self.teacher(batch)).pow(2).mean()
        self.outputs.append(loss)
        return loss

    def on_train_epoch_end(self):
        self.log("loss", torch.stack(self.outputs).mean())
        self.outputs.clear()

    def on_before_zero_grad(self, optimizer):
        for mean, weight in zip(self.teacher.parameters(), self.net.parameters()):
            mean.mul_(0.9).add_(weight.detach(), alpha=0.1)
""",
    "frozen": f"""{PLAIN}
    def on_fit_start(self):
        self.helper = Model()
        self.helper.freeze()  # safe

    def training_step(self, batch, batch_idx):
        self.helper.net[0].weight.mul_(0.5)  # blame IPL105
        return self.net(batch).sum()
""",
    "toggled": f"""{TWO_OPTIMIZERS}
    def training_step(self, batch):
        opt_g, opt_d = self.optimizers()
        self.toggle_optimizer(opt_d)  # safe
        self.manual_backward(self.disc(fake := self.gen(batch)).mean())
        self.untoggle_optimizer(opt_d)  # safe
        self.manual_backward(self.disc(fake).mean())  # blame IPL203
""",
    "toggled-by-context": f"""{TWO_OPTIMIZERS}
    def training_step(self, batch):
        opt_g, opt_d = self.optimizers()
        with self.toggled_optimizer(opt_g):  # bug
        with self.toggled_optimizer(opt_d):  # safe
            self.manual_backward(self.disc(fake := self.gen(batch)).mean())
        self.manual_backward(self.disc(fake).mean())  # blame IPL203
""",
    "toggled-by-the-optimizer": f"""{TWO_OPTIMIZERS}
    def training_step(self, batch):
        opt_g, opt_d = self.optimizers()
        with opt_g.toggle_model():  # bug
        with opt_d.toggle_model():  # safe
            self.manual_backward(self.disc(fake := self.gen(batch)).mean())
        self.manual_backward(self.disc(fake).mean())  # blame IPL203
""",
    "untoggling-keeps-frozen-weights-frozen": f"""{TWO_OPTIMIZERS}
    def on_train_start(self):
        self.gen.requires_grad_(False)  # safe
        self.train()

    def training_step(self, batch):
        opt_g, opt_d = self.optimizers()
        self.toggle_optimizer(opt_d)
        self.untoggle_optimizer(opt_d)
        fake = self.gen(batch)
        self.manual_backward(self.disc(fake).mean())
        self.manual_backward(self.disc(fake).sum())  # blame IPL203
""",
    "scheduler-between-backwards": f"""{GAN.format("[first, second], [schedule]")}
    def training_step(self, batch):
        loss = self.disc(self.gen(batch)).mean()
        self.manual_backward(loss, retain_graph=True)
        self.optimizers()[1].optimizer.step()  # bug blame IPL201
        self.lr_schedulers().step()  # safe
        self.manual_backward(loss)
""",
}

TRAINERS = {
    "reset-by-callback": f"""{RECURRENT}{CARRIES}
class Reset(L.Callback):
    def on_train_epoch_end(self, trainer, module):  # bug
    def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx):  # safe
        module.state = None

fit(Model(), callbacks=[Reset()])
""",
    "backward-after-the-trainers-step": f"""{PLAIN}
    def training_step(self, batch):
        self.batch, self.probe = batch, self.net(batch)
        return self.net(batch).sum()

    def on_train_batch_end(self, outputs, batch, batch_idx):
        self.probe = self.net(self.batch)  # safe
        self.probe.sum().backward()  # blame IPL201

fit(Model())
""",
    "trainer-made-out-of-sight": """
import pickle

class Model(L.LightningModule):
    def __init__(self, act):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 4), act)

    def training_step(self, batch):
        out = self.net(batch)
        out += 1  # blame IPL102
        return out.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

trainer = pickle.loads(pickle.dumps(L.Trainer(fast_dev_run=True)))
trainer.fit(Model(nn.Tanh()), torch.ones(2, 4))  # bug
trainer.fit(Model(nn.GELU()), torch.ones(2, 4))  # safe
""",
    "mixed-precision-saves-casts": f"""{TWO_OPTIMIZERS}
    def training_step(self, batch):
        loss = self.disc(self.gen(batch)).mean()
        self.manual_backward(loss, retain_graph=True)
        self.optimizers()[1].step()  # blame IPL201
        self.manual_backward(loss)

fit(Model(), precision="32-true")  # bug
fit(Model(), precision="bf16-mixed")  # safe
""",
    "older-package": f"""
import pytorch_lightning as L
{RECURRENT}{CARRIES}
    def on_after_backward(self):  # safe
        self.state = self.state.detach()  # safe

fit(Model())
""",
    "training-step-of-another-loop": """
class Learner:
    def __init__(self):
        self.net = mlp()

    def training_step(self, batch):
        loss = self.net(batch).sum()
        loss.backward()
        return loss

Learner().training_step(torch.ones(2, 4))
""",
}


@twins(MODULES, IMPORTS)
def test_module(program):
    fitted = replace(program, source=program.source + "fit(Model())\n")
    assert_pytorch_agrees(fitted, preload=PRELOAD)
    assert_linter_agrees(fitted)
    assert_linter_agrees(program)


@twins(TRAINERS, IMPORTS)
def test_trainer(program):
    assert_pytorch_agrees(program, preload=PRELOAD)
    assert_linter_agrees(program)
