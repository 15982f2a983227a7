"""Scratch environments, which hold only the layout that the linter reads."""

import shutil
from pathlib import Path

STAND_INS = Path(__file__).parent / "stand_ins"
VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PRE_COMMIT")

# It fails only because the block ends in a ReLU, which only the package's source shows.
BUG = """\
import torch
from zoo import ConvBlock

out = ConvBlock()(torch.randn(2, 4, 3))
out += 1
out.sum().backward()
"""
FOUND = ["main.py:5:1 IPL102"]


def make_environment(prefix: Path, layout: str = "lib/python3.11/site-packages") -> Path:
    """Gives its empty folder of packages."""
    (prefix / layout).mkdir(parents=True)
    (prefix / "pyvenv.cfg").write_text("version = 3.11.7\n")
    return prefix / layout


def install_zoo(folder: Path) -> None:
    shutil.copytree(STAND_INS / "zoo", folder / "zoo")
    (folder / "zoo-1.0.dist-info").mkdir()


def upgrade_zoo(folder: Path) -> None:
    """To a release whose blocks have no activation by default."""
    source = folder / "zoo" / "models" / "convolutional.py"
    source.write_text(source.read_text().replace("activation=nn.ReLU", "activation=None"))
    (folder / "zoo-1.0.dist-info").rename(folder / "zoo-2.0.dist-info")
