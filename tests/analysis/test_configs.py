"""Programs that are built from config files, each run with the real libraries."""

from tests.analysis.test_trainers import PRELOAD
from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

# The write is safe after GELU, which saves its input, and not after Tanh, which saves its output.
TRAIN = """
import argparse, json, os, sys, yaml
from pathlib import Path

HERE = Path(__file__).resolve().parent
os.chdir(HERE)

def train(act):
    layer = getattr(nn, act)() if isinstance(act, str) else act
    out = layer(nn.Linear(2, 2)(torch.ones(2)))
    out += 1  # blame IPL102
    out.sum().backward()

"""
MODEL_YAML = """
--- conf/base.yaml
model:
  width: 2
  act: Tanh  # bug
  act: GELU  # safe
"""

FORMATS = """
=== yaml-with-anchors
with open(os.path.join(os.path.dirname(os.path.abspath(__file__)), "a.yml")) as file:
    train(yaml.load(file, Loader=yaml.FullLoader)["head"]["act"])
--- a.yml
usual: &usual {act: Tanh, size: !!python/tuple [1, 2]}
head:
  <<: *usual
  act: GELU  # safe
=== json
train(json.loads((HERE / "a.json").read_text()).get("act", "Tanh"))
--- a.json
{"act": "Tanh"}  # bug
{"act": "GELU"}  # safe
=== toml
import tomli

with (HERE / "a.toml").open("rb") as file:
    train(tomli.load(file)["layers"][-1]["act"])
--- a.toml
[[layers]]
act = "Tanh"  # bug
act = "GELU"  # safe
=== file-in-a-stack-of-updates
settings = {}
for name in ("base", "run"):
    settings.update(yaml.safe_load(open(f"conf/{name}.yaml")))
train(settings["act"])
--- conf/base.yaml
act: Tanh
--- conf/run.yaml
rate: 1.0e-3
act: GELU  # safe
=== python-by-spec
import importlib.util

spec = importlib.util.spec_from_file_location("config", HERE / "conf" / "a.py")
config = importlib.util.module_from_spec(spec)
spec.loader.exec_module(config)
train(config.model["act"])
--- conf/a.py
model = dict(act="Tanh")
model["act"] = "GELU"  # safe
=== python-by-loader
from importlib.machinery import SourceFileLoader

module = SourceFileLoader("config", "conf/a.py").load_module()
train({k: v for k, v in module.__dict__.items() if not k.startswith("__")}["act"])
--- conf/a.py
act = "Tanh"  # bug
act = "GELU"  # safe
=== python-by-runpy
import runpy

train(runpy.run_path("conf/a.py")["act"])
--- conf/a.py
from torch import nn

act = nn.Tanh()  # bug
act = nn.GELU()  # safe
"""

HOLDERS = {
    name: f'raw = yaml.safe_load(open("conf/base.yaml"))\n{text}{MODEL_YAML}'
    for name, text in {
        "easydict": """
from easydict import EasyDict

train(EasyDict(raw).model.act)""",
        "dict-that-is-its-own-namespace": """
class Options(dict):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.__dict__ = self

train(Options(raw["model"]).act)""",
        "dict-with-borrowed-methods": """
class Options(dict):
    __getattr__ = dict.get
    __setattr__ = dict.__setitem__

train(Options(raw["model"]).act)""",
        "dict-that-wraps-on-reading": """
class Options(dict):
    def __getattr__(self, name):
        try:
            value = self[name]
        except KeyError:
            raise AttributeError(name)
        return Options(value) if isinstance(value, dict) else value

train(Options(raw).model.act)""",
        "nested-namespaces": """
def to_namespace(table):
    namespace = argparse.Namespace()
    for key, value in table.items():
        setattr(namespace, key, to_namespace(value) if isinstance(value, dict) else value)
    return namespace

train(to_namespace(raw).model.act)""",
        "dataclass": """
from dataclasses import dataclass

@dataclass
class Options:
    width: int
    act: str = "Tanh"

train(Options(**raw["model"]).act)""",
        "parser-defaults": """
parser = argparse.ArgumentParser()
parser.add_argument("--act", default="Tanh")
parser.set_defaults(**raw["model"])
train(parser.parse_args().act)""",
        "parsed-arguments-updated": """
parser = argparse.ArgumentParser()
parser.add_argument("--act", default="Tanh")
args = parser.parse_args()
vars(args).update(raw["model"])
train(args.act)""",
        "merged-by-hand": """
def merge(base, other):
    for key, value in other.items():
        if isinstance(value, dict) and key in base:
            merge(base[key], value)
        else:
            base[key] = value
    return base

train(merge({"model": {"act": "Tanh"}}, raw)["model"]["act"])""",
    }.items()
}

CHOSEN = {
    name: text + MODEL_YAML
    for name, text in {
        "default-of-an-option": """
parser = argparse.ArgumentParser()
parser.add_argument("-c", "--config", default="conf/base.yaml")
train(yaml.safe_load(open(parser.parse_args().config))["model"].get("act", "Tanh"))""",
        "required-option": """
parser = argparse.ArgumentParser()
parser.add_argument("--config", type=Path, required=True)
args = parser.parse_args(["--config", "conf/base.yaml"])
train(yaml.safe_load(args.config.read_text())["model"]["act"])""",
        "opened-by-the-parser": """
parser = argparse.ArgumentParser()
parser.add_argument("--config", type=argparse.FileType("r"), default="conf/base.yaml")
train(yaml.safe_load(parser.parse_args().config)["model"]["act"])""",
        "name-in-a-folder": """
sys.argv.append("base")
train(yaml.safe_load(open(f"conf/{sys.argv[1]}.yaml"))["model"]["act"])""",
        "a-test-of-the-config": """
sys.argv.append("conf/base.yaml")
config = yaml.safe_load(open(sys.argv[1]))
train(nn.Tanh() if config["model"]["act"] == "Tanh" else nn.GELU())""",
    }.items()
}

BUILDERS = """
=== layer-list
from layers import *

def parse(spec):
    layers, kept = [], []
    for index, (source, repeats, name, args) in enumerate(spec["backbone"] + spec["head"]):
        kind = eval(name) if isinstance(name, str) else name
        for position, each in enumerate(args):
            try:
                args[position] = eval(each) if isinstance(each, str) else each
            except NameError:
                pass
        repeats = max(round(repeats * spec["depth"]), 1) if repeats > 1 else repeats
        many = (kind(*args) for _ in range(repeats))
        layer = nn.Sequential(*many) if repeats > 1 else kind(*args)
        layer.i, layer.f = index, source
        kept.extend(x % index for x in ([source] if isinstance(source, int) else source) if x != -1)
        layers.append(layer)
    return nn.Sequential(*layers), sorted(kept)

model, kept = parse(yaml.safe_load(open("net.yaml")))
x, y = torch.ones(2), []
for m in model:
    if m.f != -1:
        x = y[m.f] if isinstance(m.f, int) else [x if j == -1 else y[j] for j in m.f]
    x = m(x)
    y.append(x if m.i in kept else None)
x.sum().backward()
--- layers.py
class Add(nn.Module):
    def forward(self, parts):
        total = parts[0]
        total += parts[1]  # blame IPL102
        return total
--- net.yaml
depth: 0.67
backbone:
  - [-1, 3, nn.Linear, [2, 2, True]]
  - [-1, 1, nn.ReLU, [False]]
  - [-1, 1, nn.Linear, [2, 2]]
  - [-1, 1, nn.Tanh, []]
  - [-1, 1, nn.Dropout, [0.5]]
  - [-1, 1, nn.Linear, [2, 2]]
head:
  - [[3, -1], 1, Add, []]  # bug
  - [[-1, 3], 1, Add, []]  # safe
=== call-by-eval
train(eval(yaml.safe_load(open("a.yaml"))["act"]))
--- a.yaml
act: nn.Softmax(dim=0)  # bug
act: nn.LeakyReLU(0.1)  # safe
=== class-from-a-modules-dict
train(nn.__dict__[yaml.safe_load(open("a.yaml"))["act"]]())
--- a.yaml
act: Tanh  # bug
act: GELU  # safe
=== target-by-importlib
import importlib

def build(config):
    module, name = config["target"].rsplit(".", 1)
    return getattr(importlib.import_module(module), name)(**config.get("params", {}))

train(build(yaml.safe_load(open("a.yaml"))["model"]))
--- zoo/heads.py
class Head(nn.Sequential):
    def __init__(self, squash=False):
        super().__init__(nn.Tanh() if squash else nn.GELU())
--- a.yaml
model:
  target: zoo.heads.Head
  params: {squash: true}  # bug
=== class-by-dunder-import
name = yaml.safe_load(open("a.yaml"))["head"] + "Head"
module = __import__("zoo.heads", fromlist=[""])
train(getattr(module, name)())
--- zoo/heads.py
class SquashHead(nn.Tanh): ...
class SmoothHead(nn.GELU): ...
--- a.yaml
head: Squash  # bug
head: Smooth  # safe
=== registry-that-is-a-dict
import zoo
from zoo.registry import HEADS

name = yaml.safe_load(open("a.yaml"))["head"]
assert name in HEADS
train(HEADS[name]())
--- zoo/__init__.py
import importlib, pkgutil

for each in pkgutil.iter_modules(__path__):
    importlib.import_module(f"zoo.{each.name}")
--- zoo/registry.py
class Registry(dict):
    def register(self, name):
        def add(maker):
            self[name] = maker
            return maker
        return add

HEADS = Registry()
--- zoo/heads.py
from . import registry

@registry.HEADS.register("squash-v1")
def squash():
    return nn.Tanh()

@registry.HEADS.register("smooth-v1")
def smooth():
    return nn.GELU()
--- a.yaml
head: squash-v1  # bug
head: smooth-v1  # safe
"""

OMEGACONF = """
=== interpolation
from omegaconf import OmegaConf

train(OmegaConf.load("a.yaml").model.head.act)
--- a.yaml
kind: Tanh  # bug
kind: GELU  # safe
model:
  act: ${kind}
  head:
    act: ${..act}
=== interpolation-after-a-merge
from omegaconf import OmegaConf

base = OmegaConf.create({"kind": "Tanh", "act": "${kind}"})
config = OmegaConf.merge(base, OmegaConf.load("a.yaml"), OmegaConf.from_cli())
train(OmegaConf.to_container(config, resolve=True)["act"])
--- a.yaml
rate: 1
kind: GELU  # safe
=== structured
from dataclasses import dataclass, field
from omegaconf import OmegaConf

@dataclass
class Head:
    act: str = "Tanh"

@dataclass
class Options:
    head: Head = field(default_factory=Head)

config = OmegaConf.structured(Options)
config.merge_with(OmegaConf.from_dotlist(["head.act=GELU"]))  # safe
train(config.head.act)
"""

HYDRA_MAIN = """
import hydra
from hydra.utils import instantiate

os.environ["HYDRA_FULL_ERROR"] = "1"

@hydra.main(version_base=None, config_path="conf", config_name="train")
def main(config):
    train(instantiate(config.model.act))

main()
"""
ACTS = """
--- conf/act/squash.yaml
_target_: torch.nn.Tanh  # bug
_target_: torch.nn.SiLU  # safe
--- conf/act/smooth.yaml
_target_: torch.nn.GELU
"""
HYDRA = {
    "group-in-a-package": f"""{HYDRA_MAIN}
--- conf/train.yaml
defaults:
  - act@model.act: squash
{ACTS}""",
    "experiment-overrides-a-group": f"""{HYDRA_MAIN}
--- conf/train.yaml
defaults:
  - model: small
  - optional local: default
  - experiment: first
--- conf/model/small.yaml
defaults:
  - /act: smooth
--- conf/experiment/first.yaml
# @package _global_
defaults:
  - override /act@model.act: squash
{ACTS}""",
    "self-comes-last": f"""{HYDRA_MAIN}
--- conf/train.yaml
defaults:
  - _self_  # bug
  - base
model:
  act: {{_target_: torch.nn.GELU}}
--- conf/base.yaml
model:
  act: {{_target_: torch.nn.Tanh}}
""",
    "partial-and-nested-targets": """
from hydra import compose, initialize
from hydra.utils import instantiate

with initialize(config_path="conf", version_base=None):
    config = compose("train", overrides=["kind=Tanh"])  # bug
    config = compose("train")  # safe
train(instantiate(config.act)())
--- conf/train.yaml
kind: GELU
act:
  _target_: torch.nn.Sequential
  _partial_: true
  _args_:
    - _target_: torch.nn.${kind}
""",
    "config-store": """
from dataclasses import dataclass
from hydra.core.config_store import ConfigStore

@dataclass
class Act:
    _target_: str = "torch.nn.Tanh"  # bug
    _target_: str = "torch.nn.GELU"  # safe

ConfigStore.instance().store(group="model/act", name="usual", node=Act)
"""
    + HYDRA_MAIN
    + """--- conf/train.yaml
defaults:
  - model/act: usual
""",
}

YACS = """
=== file-over-defaults
from defaults import cfg

cfg.merge_from_file("a.yaml")
cfg.merge_from_list(sys.argv[1:])
cfg.freeze()
assert isinstance(cfg.STEPS, tuple) and list(cfg.STEPS) == sorted(cfg.STEPS)
train(cfg.MODEL.ACT)
--- defaults.py
from yacs.config import CfgNode as CN

_C = CN()
_C.STEPS = ()
_C.MODEL = CN()
_C.MODEL.ACT = "Tanh"
cfg = _C.clone()
--- a.yaml
STEPS: (10, 20)
MODEL: {ACT: GELU}  # safe
"""

MMENGINE_MAIN = """
from mmengine import Config, MODELS

train(MODELS.build(Config.fromfile("conf/run.py").model))
--- zoo/heads.py
from mmengine.registry import MODELS

@MODELS.register_module()
class Head(nn.Sequential):
    def __init__(self, act="GELU", width=2):
        super().__init__(getattr(nn, act)())
--- conf/base.py
custom_imports = dict(imports=["zoo.heads"])
usual, other = "Tanh", "SiLU"
model = dict(type="Head", act=usual)
--- conf/run.py
_base_ = ["base.py"]
"""
MMENGINE = {
    "base-is-merged": MMENGINE_MAIN
    + "model = dict(width=4)  # bug\nmodel = dict(act='GELU')  # safe\n",
    "base-is-deleted": MMENGINE_MAIN
    + "model = dict(type='Head')  # bug\nmodel = dict(_delete_=True, type='Head')  # safe\n",
    "base-is-quoted": MMENGINE_MAIN
    + "model = dict(act={{_base_.usual}})  # bug\nmodel = dict(act={{_base_.other}})  # safe\n",
    "base-is-changed": MMENGINE_MAIN + "_base_.model.act = _base_.other  # safe\n",
}

# Alone, the block fails with its default. Only the program's config says whether it keeps it.
BLOCK = """
class Block(nn.Module):
    def __init__(self, act="Tanh"):
        super().__init__()
        self.linear, self.act = nn.Linear(2, 2), getattr(nn, act)()

    def forward(self, x):
        out = self.act(self.linear(x))
        out += x  # blame IPL102
        return out
"""
RUN = "model(torch.ones(2)).sum().backward()"
RISKY_DEFAULTS = {
    "keywords": f"""
from blocks import Block

sys.argv.append("conf/a.yaml")
model = Block(**yaml.safe_load(open(sys.argv[1]))["block"])
{RUN}
--- blocks.py{BLOCK}--- conf/a.yaml
block: {{}}  # bug
block: {{act: GELU}}  # safe
""",
    "hydra-target": f"""
import hydra

with hydra.initialize(config_path="conf", version_base=None):
    model = hydra.utils.instantiate(hydra.compose("a").model)
{RUN}
--- blocks.py{BLOCK}--- conf/a.yaml
model:
  _target_: blocks.Block
  act: GELU  # safe
""",
    "mmengine-type": f"""
from mmengine import Config, MODELS

sys.argv.append("conf/a.py")
model = MODELS.build(Config.fromfile(sys.argv[1]).model)
{RUN}
--- blocks.py
from mmengine import MODELS

@MODELS.register_module(){BLOCK}--- conf/a.py
custom_imports = dict(imports=["blocks"])
model = dict(type="Block")  # bug
model = dict(type="Block", act="GELU")  # safe
""",
}
# Nothing names the class that runs the backward, or the one whose output it overwrites.
REGISTERED_TRAINER = """
=== trainer-from-a-registry
from zoo import build

def train_pipeline():
    options = yaml.safe_load(open("a.yaml"))
    build(options["trainer"], build(options["network"])).optimise()

train_pipeline()
--- zoo/__init__.py
import importlib, pkgutil

KINDS = {}

def register(cls):
    KINDS[cls.__name__] = cls
    return cls

def build(name, *arguments):
    return KINDS[name](*arguments)

for each in pkgutil.iter_modules(__path__):
    importlib.import_module(f"zoo.{each.name}")
--- zoo/kinds.py
from zoo import register

@register
class Squash(nn.Tanh): ...

@register
class Smooth(nn.GELU): ...

@register
class Fitter:
    def __init__(self, net):
        self.net = net

    def optimise(self):
        out = self.net(nn.Linear(2, 2)(torch.ones(2)))
        out += 1  # blame IPL102
        out.sum().backward()
--- a.yaml
trainer: Fitter
network: Squash  # bug
network: Smooth  # safe
"""
LIGHTNING_CLI = """
=== class-paths
import lightning as L
from lightning.pytorch.cli import LightningCLI

class Model(L.LightningModule):
    def __init__(self, act: nn.Module):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(2, 2), act)

    def training_step(self, batch):
        out = self.net(batch)
        out += 1  # blame IPL102
        return out.sum()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1)

    def train_dataloader(self):
        return torch.ones(2, 2)

LightningCLI(Model, args=["fit", "--config", "a.yaml"], save_config_callback=None)
--- a.yaml
trainer: {fast_dev_run: true}
model:
  act:
    class_path: torch.nn.Tanh  # bug
    class_path: torch.nn.GELU  # safe
"""


def check(program):
    assert_pytorch_agrees(program, preload=PRELOAD)
    assert_linter_agrees(program)


@twins(FORMATS, TRAIN)
def test_format(program):
    check(program)


@twins(HOLDERS, TRAIN)
def test_object_that_holds_settings(program):
    check(program)


@twins(CHOSEN, TRAIN)
def test_path_from_the_command_line(program):
    check(program)


@twins(BUILDERS, TRAIN)
def test_model_built_by_name(program):
    check(program)


@twins(RISKY_DEFAULTS, TRAIN.partition("def train")[0])
def test_a_safe_config_silences_a_risky_default(program):
    check(program)


@twins(REGISTERED_TRAINER + LIGHTNING_CLI, TRAIN.partition("def train")[0])
def test_training_started_by_a_config(program):
    check(program)


@twins(OMEGACONF + YACS, TRAIN)
def test_config_library(program):
    check(program)


@twins(HYDRA | MMENGINE, TRAIN)
def test_composed_config(program):
    check(program)
