"""Code that fails when it is run alone is reported only if its real callers may make it fail."""

import pytest

from inplace_lint import budgets
from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins
from tests.linting import lint_file

# It fails only if its input needs grad.
FORECASTER = """\
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(4, 4)
    def forward(self, x):
        x = x - x.mean()
        x /= x.std()  # blame IPL102
        return self.head(x)
"""
TRAINS = """\
stem = nn.Linear(4, 4)  # bug
stem = nn.Identity()  # safe
model(stem(torch.randn(3, 4))).sum().backward()
"""
OPTIONS = """\
import argparse, importlib
parser = argparse.ArgumentParser()
parser.add_argument("--model", default="plain")
args = parser.parse_args(["--model", "Model"])
"""
PLAIN = "def plain():\n    return nn.Linear(4, 4)\n"
CROWD = ", ".join(f"'plain{number}': plain" for number in range(12))

WAYS_TO_BUILD = {
    "by-its-name": "from zoo.series import Model\nmodel = Model()\n",
    "through-an-alias": "from zoo import series as s\nmodel = s.Model()\n",
    "from-a-dict": f"from zoo.series import *\n{PLAIN}MODELS = {{{CROWD}, 'Model': Model}}\n"
    "model = MODELS[args.model]()\n",
    "from-a-dict-of-lambdas": f"from zoo import series\n{PLAIN}"
    f"model = {{{CROWD}, 'Model': lambda: series.Model()}}[args.model]()\n",
    "from-a-dict-of-modules": "from zoo import series\n"
    "model = {'Model': series}[args.model].Model()\n",
    "by-getattr": "from zoo import series\nmodel = getattr(series, args.model)()\n",
    "from-a-modules-dict": "import zoo.series as nets\nmodel = nets.__dict__[args.model]()\n",
    "by-eval": "from zoo.series import *\nmodel = eval(args.model)()\n",
    "imported-by-name": "name = args.model.lower().replace('model', 'series')\n"
    "model = importlib.import_module('zoo.' + name).Model()\n",
}


@twins(
    {
        name: f"{OPTIONS}{build}{TRAINS}--- zoo/series.py\n{FORECASTER}"
        for name, build in WAYS_TO_BUILD.items()
    }
)
def test_callers_are_found_however_they_build_the_model(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)


@twins(f"""
=== from-a-registry
{OPTIONS}
import series
from registry import build
model = build(args.model)
{TRAINS}
--- registry.py
MODELS = {{}}
def register(cls):
    MODELS[cls.__name__] = cls
    return cls
def build(name):
    return MODELS[name]()
--- series.py
from registry import register
@register
{FORECASTER}
=== another-value-of-an-option
import argparse
from series import Model
parser = argparse.ArgumentParser()
parser.add_argument("--stem", default="none")
args = parser.parse_args(["--stem", "linear"])
stem = nn.Linear(4, 4) if args.stem == "linear" else nn.Identity()  # bug
stem = nn.Flatten() if args.stem == "linear" else nn.Identity()  # safe
Model()(stem(torch.randn(3, 4))).sum().backward()
--- series.py
{FORECASTER}
=== one-of-two-programs
import attack
--- train.py
from series import Model
Model()(torch.randn(3, 4)).sum().backward()
--- attack.py
from series import Model
x = torch.randn(3, 4, requires_grad=True)  # bug
x = torch.randn(3, 4)  # safe
Model()(x).sum().backward()
--- series.py
{FORECASTER}
=== a-script-that-borrows-a-trainers-model
from trainer import Trainer
trainer = Trainer()
trainer.step(torch.randn(3, 4))
trainer.model(torch.randn(3, 4, requires_grad=True)).sum().backward()  # bug
--- trainer.py
from series import Model
class Trainer:
    def __init__(self):
        self.model = Model()
    def step(self, batch):
        self.model(batch).sum().backward()
--- series.py
{FORECASTER}
=== a-default-that-the-caller-replaces
from blocks import Block
Block()(torch.randn(3, 4)).sum().backward()  # bug
Block(nn.GELU)(torch.randn(3, 4)).sum().backward()  # safe
--- blocks.py
class Block(nn.Module):
    def __init__(self, activation=nn.ReLU):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), activation())
    def forward(self, x):
        out = self.body(x)
        out += x  # blame IPL102
        return out
=== a-metric
from metrics import dice
net = nn.Linear(4, 4)
net(torch.randn(3, 4)).sum().backward()
dice(net(torch.randn(3, 4))).backward()  # bug
print(dice(net(torch.randn(3, 4))).item())  # safe
--- metrics.py
def dice(logits):
    mask = torch.sigmoid(logits)
    mask[mask < 0.5] = 0  # blame IPL103
    return mask.mean()
=== a-helper-of-an-optimizer
from updates import Whitened, whiten
weight = nn.Parameter(torch.randn(4, 4))
weight.sum().backward()
Whitened([weight], {{}}).step()
whiten(weight).sum().backward()  # bug
--- updates.py
def whiten(grad):
    x = torch.clone(grad)
    x /= x.norm()  # blame IPL102
    return x
class Whitened(torch.optim.Optimizer):
    @torch.no_grad()
    def step(self, closure=None):
        for p in self.param_groups[0]["params"]:
            p -= whiten(p.grad)
=== a-helper-of-a-data-set
from data import Series, standardise
x = nn.Linear(4, 4)(next(iter(torch.utils.data.DataLoader(Series()))))
x = standardise(x)  # bug
x.sum().backward()
--- data.py
def standardise(x):
    x = x - torch.mean(x)
    x /= x.std()  # blame IPL102
    return x
class Series(torch.utils.data.Dataset):
    def __len__(self):
        return 2
    def __getitem__(self, index):
        return standardise(torch.randn(4))
=== gradients-made-by-hand
from search import project, search
search(torch.randn(4))
project(torch.randn(4, requires_grad=True) * 1).sum().backward()  # bug
--- search.py
def project(x):
    x -= torch.sin(x)  # blame IPL102
    return x
def search(start):
    x = torch.zeros_like(start)
    optimizer = torch.optim.SGD([x], 0.1)
    for _ in range(2):
        optimizer.zero_grad()
        x.grad = torch.randn(4)
        optimizer.step()
        project(x)
=== a-transform-and-a-collate-function
from data import Standardise, collate
class Series(list):
    transform = Standardise()
    def __getitem__(self, index):
        return self.transform(torch.randn(4))
series = Series([0, 1])
series.transform = Standardise()
x = nn.Linear(4, 4)(next(iter(torch.utils.data.DataLoader(series, 2, collate_fn=collate))))
x = Standardise()(x)  # bug
x.sum().backward()
--- data.py
class Standardise:
    def __call__(self, x):
        x = x - torch.mean(x)
        x /= x.std()  # blame IPL102
        return x
def collate(rows):
    x = torch.stack(rows)
    x /= x.std()
    return x
=== a-frozen-model-inside-another
from heads import Head
model = nn.Sequential(Head())
model(torch.randn(2, 4)).sum().backward()  # bug
print(model.requires_grad_(False)(torch.randn(2, 4)))  # safe
--- heads.py
class Head(nn.Linear):
    def __init__(self):
        super().__init__(4, 4)
    def forward(self, x):
        scores = super().forward(x).sigmoid()
        scores *= 2  # blame IPL102
        return scores
=== post-processing
from show import undo
undo(nn.Linear(4, 4)(torch.randn(3, 4))).sum().backward()  # bug
print(undo(torch.randn(3, 4)))  # safe
--- show.py
def undo(image):
    for row in torch.unbind(image):
        row.mul_(2)  # blame IPL106
    return image
=== a-private-method-of-a-decoder
from search import Decoder
Decoder().score(torch.randn(3, 4, requires_grad=True)).sum().backward()  # bug
--- search.py
class Decoder:
    def score(self, logits):
        return self._gold(logits)  # bug
        with torch.no_grad():  # safe
            return self._gold(logits)  # safe
    def _gold(self, logits):
        scores = torch.log_softmax(logits, 1)
        scores[:, 0] = 0  # blame IPL103
        return scores
=== a-step-of-decoding
from mixer import Mixer
Mixer(4, 4)(torch.randn(3, 4)).sum().backward()
--- mixer.py
class Mixer(nn.Linear):
    def forward(self, x, cache=None):
        return super().forward(x) if cache is None else self.step(x, cache)
    def step(self, x, state):
        state.copy_(state * torch.exp(super().forward(x)))
        return state
=== an-export
from heads import Decode
model = nn.Sequential(nn.Linear(4, 5), Decode())
model(torch.randn(2, 4)).sum().backward()  # bug
torch.jit.trace(model, torch.randn(2, 4), check_trace=False)  # safe
--- heads.py
class Decode(nn.Module):
    def forward(self, raw):
        scores = raw.sigmoid()
        scores *= 2  # blame IPL102
        return scores
=== a-frozen-encoder
from probe import fit
encoder, classifier = nn.Linear(4, 4), nn.Linear(4, 2)
encoder.requires_grad_(False)  # safe
fit(encoder, classifier, torch.optim.SGD(classifier.parameters(), 0.1), torch.randn(6, 4))
--- probe.py
def fit(encoder, classifier, optimizer, images):
    features = encoder(images)  # blame IPL302
    for _ in range(5):
        optimizer.zero_grad()
        classifier(features).sum().backward()
        optimizer.step()
""")
def test_what_the_callers_pass_decides(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)


IMPORTS = "import torch\nfrom torch import nn\n"
USES = "from zoo.series import Model\n"
TRAINING = f"{USES}Model()(torch.randn(3, 4)).sum().backward()\n"
INFERENCE = f"{USES}with torch.no_grad():\n    Model()(torch.randn(3, 4))\n"


def lint_model(folder, files, audit=False):
    for name, text in {"zoo/series.py": FORECASTER, **files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(IMPORTS * name.endswith(".py") + text)
    return lint_file(folder / "zoo/series.py", audit=audit)


UNPROVEN = {
    "no-caller": {},
    "a-demo": {"demo.py": f"{USES}print(Model()(torch.randn(3, 4)).shape)\n"},
    "a-shape-test-in-its-own-file": {
        "zoo/series.py": f"{FORECASTER}if __name__ == '__main__':\n"
        "    with torch.no_grad():\n        Model()(torch.randn(3, 4))\n"
    },
    "a-unit-test": {
        "tests/test_series.py": f"{USES}def test_backward():\n"
        "    Model()(torch.randn(3, 4)).sum().backward()\n"
    },
    "a-trainer-that-is-not-seen": {
        "infer.py": INFERENCE,
        "train.py": f"{USES}import elsewhere\nelsewhere.run(Model())\n",
    },
    "an-input-from-an-unseen-network": {
        "train.py": f"{USES}import elsewhere\nstem = elsewhere.Stem()\n"
        "Model()(stem(torch.randn(3, 4))).sum().backward()\n"
    },
    "a-library": {
        "setup.py": "",
        "zoo/__init__.py": "from .series import Model\n",
        "example.py": TRAINING,
    },
    "a-parent-that-a-config-names": {
        "infer.py": INFERENCE,
        "parent.py": f"{USES}class Parent(Model): ...\n",
        "run.yaml": "target: parent.Parent\n",
    },
    "a-notebook-that-trains": {
        "infer.py": INFERENCE,
        "train.ipynb": '{"cells": [{"source": ["import zoo.series\\n", "loss.backward()"]}]}',
    },
}


@pytest.mark.parametrize("files", UNPROVEN.values(), ids=UNPROVEN)
def test_it_is_reported_with_its_condition_unless_the_callers_clear_it(files, tmp_path):
    (tmp_path / ".git").mkdir()
    (finding,) = lint_model(tmp_path, files)
    assert (finding.code, finding.condition) == ("IPL102", "`x` needs grad")


@pytest.mark.parametrize("caller", [TRAINING, INFERENCE])
def test_the_audit_says_what_would_make_it_fail(caller, tmp_path):
    (finding,) = lint_model(tmp_path, {"main.py": caller}, audit=True)
    assert (finding.code, finding.verdict) == ("IPL902", "undecided")
    assert finding.reason == (
        "no caller in the project makes it fail, "
        "but it would overwrite what `std` (line 9) saved when `x` needs grad"
    )


@pytest.mark.parametrize(("needs_grad", "condition"), [("True", None), ("args.pgd", "`pgd=True`")])
def test_a_failing_caller_leaves_only_its_own_conditions(needs_grad, condition, tmp_path):
    main = (
        f"{USES}{OPTIONS}parser.add_argument('--pgd', action='store_true')\n"
        "parser.add_argument('--test', action='store_true')\nargs = parser.parse_args()\n"
        "if not args.test and unseen() > 3:\n"
        f"    Model()(torch.randn(3, 4, requires_grad={needs_grad})).sum().backward()\n"
    )
    (finding,) = lint_model(tmp_path, {"main.py": main})
    assert finding.condition == condition


LEARNER = """\
def train(policy, optimizer, buffer, advantages):
    for states, weight in buffer.minibatch_generator(advantages):
        optimizer.zero_grad()
        (policy(states) * weight).mean().backward()
        optimizer.step()
"""


@pytest.mark.parametrize(
    ("rows", "conditions"),
    [
        ("self.states[rows].float()", []),
        ("self.encode(rows)", ["`minibatch_generator` is a trainable network"]),
    ],
)
def test_a_method_that_can_be_read_is_not_judged_by_its_name(rows, conditions, tmp_path):
    (tmp_path / "storage.py").write_text(
        "import torch\nclass Rollouts:\n    def minibatch_generator(self, advantages):\n"
        f"        return [({rows}, advantages[rows]) for rows in torch.randperm(8).split(4)]\n"
    )
    (tmp_path / "learner.py").write_text(IMPORTS + LEARNER)
    assert [each.condition for each in lint_file(tmp_path / "learner.py")] == conditions


@twins(f"""
=== a-second-call-that-needs-grad
from series import Model
model, x = Model(), torch.randn(3, 4)
for _ in range(2):
    x = model(x)  # bug
    x = model(x.detach())  # safe
x.sum().backward()
--- series.py
{FORECASTER}
""")
def test_a_long_run_leaves_out_only_the_calls_that_cannot_matter(program, monkeypatch):
    monkeypatch.setattr(budgets, "STEPS_IN_IMPORTS", 0)
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)


HELPERS = """
=== helper-that-uses-out
from kernels import doubled
x = nn.Linear(2, 2)(torch.ones(2))
(doubled(x) * x).sum().backward()  # bug blame IPL104
(doubled(x.detach()) * x).sum().backward()  # safe
--- kernels.py
def doubled(x):
    result = torch.empty_like(x)
    torch.mul(x, 2, out=result)
    return result
=== padding-that-a-module-uses
import sys
from padding import padded
class Net(nn.Linear):
    def forward(self, images):
        images = [super(Net, self).forward(each) for each in images]  # bug
        return super().forward(padded(images))  # blame IPL106
sys.modules[__name__].Net(2, 2)([torch.ones(2), torch.ones(2)]).sum().backward()
--- padding.py
def padded(rows):
    batch = torch.zeros(len(rows), 2)
    for row, slot in zip(rows, batch):
        slot.copy_(row)  # blame IPL106
    return batch
=== labels-that-are-masked-after-an-unseen-tokenizer
def masked(texts, tokenizer):
    input_ids = tokenizer(texts).input_ids
    targets = input_ids.clone()
    for target in targets:
        target[:1] = torch.tensor(-100)
    return input_ids, targets
import types
exec("masked([], lambda _: types.SimpleNamespace(input_ids=torch.ones(2, 3).long()))")
=== private-function-that-nothing-uses
import loading
loading._load(nn.Linear(2, 2))  # bug blame IPL105
--- loading.py
def _load(model):
    model.weight.copy_(torch.ones(2, 2))  # blame IPL105
=== post-processing-under-a-projects-own-decorator
from boxes import scores
def smart_inference_mode():
    return torch.inference_mode()
@smart_inference_mode()  # safe
def validation_loss(model):
    return scores(model(torch.ones(2, 2)))  # blame IPL102
loss = validation_loss(nn.Linear(2, 2))
loss.sum().backward()  # bug
--- boxes.py
def scores(x):
    x = torch.sigmoid(x)
    x *= 2  # blame IPL102
    return x
=== post-processing-that-a-project-leaves-unused
import boxes
boxes.scores(torch.ones(2, requires_grad=True)).sum().backward()  # bug blame IPL102
--- boxes.py
def scores(x):
    x = torch.sigmoid(x)
    x *= 2  # blame IPL102
    return x
=== method-that-forward-calls-only-in-evaluation
class Head(nn.Linear):
    def forward(self, x):
        x = super().forward(x)
        return self.convert(x) if self.training else x  # bug
        return x if self.training else self.convert(x)  # safe
    def convert(self, z):
        z = torch.sigmoid(z)
        z *= 2  # blame IPL102
        return z
exec("Head(2, 2)(torch.ones(2)).sum().backward()")
=== helper-of-a-class-that-a-library-exports
from library import Scheduler
Scheduler(torch.ones(2, requires_grad=True)).roots.sum().backward()  # bug blame IPL102
Scheduler(torch.ones(2))
--- setup.py
--- library/__init__.py
from .schedules import Scheduler
--- library/schedules.py
def rescaled(betas):
    roots = torch.sqrt(betas)
    roots -= 1  # blame IPL102
    return roots
class Scheduler:
    def __init__(self, betas):
        self.roots = rescaled(betas)
=== method-for-testing-a-model
class Decoder(nn.Embedding):
    def forward(self, tokens, train_mode=True):
        return super().forward(tokens) if train_mode else self.forward_test()
    def forward_test(self):
        tokens = torch.zeros(2, dtype=torch.long)
        out = super().forward(tokens)
        tokens[1] = 1  # blame IPL103
        return out
Decoder(2, 2).forward_test().sum().backward()  # bug
=== private-method-that-only-its-overrides-call
class Base:
    def _merge(self, x):
        y = torch.exp(x * torch.ones(2, requires_grad=True))
        y = y.clone()  # safe
        y += 1  # blame IPL102
        return y
class Other(Base):
    def _merge(self, x):
        return super()._merge(x)
exec("Other()._merge(torch.ones(2, requires_grad=True)).sum().backward()")
=== kernel-that-is-launched-on-a-grid
import builtins, collections
builtins.jit = lambda kernel: collections.defaultdict(lambda: print)
@jit
def kernel(pointer, stride):
    pointer += stride
y = torch.ones(2, requires_grad=True).exp()
kernel[1](y, 2)
y.sum().backward()
"""


@twins(HELPERS)
def test_a_helper_is_the_fault_of_the_caller_that_needs_grad(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
