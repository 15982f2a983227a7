"""Lightning, which runs the training loop itself and calls the user's hooks from it."""

from ..interface import Framework
from . import module
from .trainer import LOOP

MODELS = (module,)  # importing it is what registers it
FRAMEWORK = Framework(
    packages=("lightning", "pytorch_lightning"),
    loops=(LOOP,),
    starts=("fit", "manual_backward"),
    builders=("Trainer",),
    implied_imports={"pl": "pytorch_lightning"},
)
