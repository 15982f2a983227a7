"""No config, however senseless, is an internal error."""

import random

import pytest
import yaml

from tests.linting import lint_file

ROUNDS = 24
KEYS = """defaults _target_ _args_ _partial_ _recursive_ _self_ _base_ _BASE_ _delete_ type model
trainer class_path init_args optimizer optim_wrapper custom_hooks a b g g@a /g""".split()
KEYS += ["override g", "optional g", "", 1, None, True]
SCALARS = """torch.nn.Tanh torch.nn.Sequential main.Net Net SGD a b a.yaml b.yaml g/a .. . / ???
${a} ${..b} ${a.0} ${b[0]} x${a} ${ ${} (1,2) {1} _self_ 1e-3 a..b""".split()
SCALARS += ["", "\0", "a" * 300, 0, 2, -1.5, None, True, False]
LOADS = {
    "omegaconf": "OmegaConf.merge(OmegaConf.load('a.yaml'), OmegaConf.load('b.yaml')).model",
    "hydra": "hydra.main('.', 'a')(hydra.utils.instantiate)()",
    "yacs": "CfgNode().merge_from_file('a.yaml')",
    "mmengine": "Runner.from_cfg(Config.fromfile('a.yaml')).train()",
    "lightning": "LightningCLI(Net)",
}
PROGRAM = """
import hydra, torch
from lightning.pytorch.cli import LightningCLI
from mmengine import MODELS, Config
from mmengine.runner import Runner
from omegaconf import OmegaConf
from yacs.config import CfgNode

@MODELS.register_module()
class Net(torch.nn.Module): ...

made = {}
made(torch.ones(2)).backward()
"""


def data(rng: random.Random, depth: int) -> object:
    kind = rng.random() if depth else 1
    if kind < 0.5:
        return settings(rng, depth - 1)
    if kind < 0.7:
        return [data(rng, depth - 1) for _ in range(rng.randrange(4))]
    return rng.choice(SCALARS)


def settings(rng: random.Random, depth: int) -> dict:
    return {rng.choice(KEYS): data(rng, depth) for _ in range(rng.randrange(1, 8))}


@pytest.mark.parametrize("library", LOADS)
def test_random_configs(library, tmp_path):
    script = tmp_path / "main.py"
    script.write_text(PROGRAM.format(LOADS[library]))
    (tmp_path / "pyproject.toml").touch()
    (tmp_path / "g").mkdir()
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        for name in ("a", "b", "g/a"):
            config = settings(rng, 2) if seed % 8 else data(rng, 1)
            (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        errors = [each.message for each in lint_file(script) if each.code == "IPL001"]
        assert not errors, seed
