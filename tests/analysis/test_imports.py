"""Code that is spread over a project's files."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

TRAIN = """y = Net()(nn.Linear(4, 4)(torch.randn(2, 4)))
y += 1  # blame IPL102
y.sum().backward()"""
NET = """class Net(nn.Module):
    def forward(self, x):
        return x.tanh()  # bug
        return x.sin()  # safe"""
SAVING_NET = """class Net(nn.Module):
    def forward(self, x):
        return x.tanh()"""

PROGRAMS = f"""
=== re-export
from models import Net
{TRAIN}
--- models/__init__.py
from .zoo import Net
--- models/zoo/__init__.py
from ..parts.net import Net as Net
--- models/parts/net.py
{NET}
=== dotted-module
import models.net
import models.net as same
Net = models.net.Net if same else None
{TRAIN}
--- models/net.py
{NET}
=== later-star-wins
from first import *
from second import *
{TRAIN}
--- first.py
{SAVING_NET}
--- second.py
{NET}
=== star-respects-all
from first import *
from second import *
{TRAIN}
--- first.py
{NET}
--- second.py
__all__ = ["nn"]
{SAVING_NET}
=== circular
from first import Net
{TRAIN}
--- first.py
import second
class Base(nn.Module):
    pass
def Net():
    return second.Net()
--- second.py
import first
{NET}
=== name-shared-with-its-module
from models import Net
{TRAIN}
--- models/__init__.py
from .Net import Net
--- models/Net.py
{NET}
=== submodule-imported-by-its-package
import models
Net = models.net.Net
{TRAIN}
--- models/__init__.py
from . import net
--- models/net.py
{NET}
=== path-edit
import os, sys
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "lib", "nets"))
from net import Net
{TRAIN}
--- lib/nets/net.py
{NET}
=== path-edit-comes-first
import sys
from pathlib import Path
sys.path.insert(0, str(Path(__file__).parent / "lib"))
from net import Net
{TRAIN}
--- lib/net.py
{NET}
--- net.py
{SAVING_NET}
=== path-edit-through-a-variable
import sys
from pathlib import Path
LIBRARY = Path(__file__).parent / "lib"
sys.path.append(str(LIBRARY))
from net import Net
{TRAIN}
--- lib/net.py
{NET}
=== src-layout
import site, os
site.addsitedir(os.path.join(os.path.dirname(__file__), "src"))
from project.net import Net
{TRAIN}
--- src/project/net.py
{NET}
=== import-module
import importlib
kind = "net"
Net = getattr(importlib.import_module(f"models.{{kind}}"), "Net")
{TRAIN}
--- models/net.py
{NET}
=== import-in-function
def Net():
    from net import Net
    return Net()
{TRAIN}
--- net.py
{NET}
=== super-across-files
from base import Net as Base
from mixins import Logged
class Net(Logged, Base):
    def forward(self, x):
        return super(Net, self).forward(x)
{TRAIN}
--- mixins.py
class Logged:
    def forward(self, x):
        return super().forward(x)
--- base.py
{NET}
=== registry-across-files
import nets
from registry import MODELS
Net = MODELS["Net"]
{TRAIN}
--- registry.py
MODELS = {{}}
def register(cls):
    MODELS[cls.__name__] = cls
    return cls
--- nets.py
from registry import register
@register
{NET}
=== registry-object-in-a-package
from models import MODELS
Net = MODELS.get("Net")
{TRAIN}
--- models/__init__.py
from .registry import MODELS
from . import nets
--- models/registry.py
class Registry:
    def __init__(self):
        self._known = {{}}
    def register(self):
        def add(cls):
            self._known[cls.__name__] = cls
            return cls
        return add
    def get(self, name):
        return self._known[name]
MODELS = Registry()
--- models/nets.py
from .registry import MODELS
@MODELS.register()
{NET}
=== setting-changed-by-the-script
import net
net.COPIES = True  # safe
Net = net.Net
{TRAIN}
--- net.py
COPIES = False
class Net(nn.Module):
    def forward(self, x):
        return x.tanh().clone() if COPIES else x.tanh()
=== setting-changed-by-a-function
import net
net.configure()  # safe
Net = net.Net
{TRAIN}
--- net.py
COPIES = False
def configure():
    global COPIES
    COPIES = True
class Net(nn.Module):
    def forward(self, x):
        return x.tanh().clone() if COPIES else x.tanh()
=== class-patched-at-import
from net import Net
{TRAIN}
--- net.py
{SAVING_NET}
Net.forward = lambda self, x: x.sin()  # safe
=== optimizers-built-elsewhere
from build import build, update
nets, optimizers = build()
for step in range(2):
    fake = nets["g"](torch.randn(2, 4))
    loss = nets["d"](fake).sum()
    update(optimizers["d"], loss)
    loss = nets["d"](fake).sum()  # safe
    update(optimizers["g"], -loss)
--- build.py
def build():
    nets = {{name: nn.Linear(4, 4) for name in ("g", "d")}}
    return nets, {{k: torch.optim.SGD(v.parameters(), lr=0.1) for k, v in nets.items()}}
def update(optimizer, loss):
    optimizer.zero_grad()
    loss.backward(retain_graph=True)
    optimizer.step()  # blame IPL201
=== hook-that-an-imported-base-calls
from base import Base
class Net(Base):
    def finish(self, y):
        y += 1  # blame IPL102
        return y
if __name__ == "__main__":
    __import__("harness")
--- base.py
class Base(nn.Module):
    def forward(self, x):
        return self.finish(x.tanh())  # bug
        return self.finish(x.sin())  # safe
--- harness.py
exec("from __main__ import Net; Net()(nn.Linear(4, 4)(torch.randn(2, 4))).sum().backward()")
"""


@twins(PROGRAMS)
def test_linter_agrees_with_pytorch(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
