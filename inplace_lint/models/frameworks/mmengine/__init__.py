"""mmengine, and mmcv 1 before it: Python configs, registries and the `Runner`'s loop."""

from functools import partial

from ....interpreter.values import Value
from ...torch.context import Torch
from ..interface import Framework
from . import configs
from .exports import exported
from .registry import ROOTS, root_registry
from .runner import LOOP

MODELS = (configs,)  # importing it is what registers it


def _alias(path: str, torch: Torch) -> Value:
    return torch.modelled(path)


FRAMEWORK = Framework(
    loops=(LOOP,),
    starts=("train", "update_params"),
    builders=("build", "build_from_cfg", "from_cfg", "Runner"),
    objects={
        **{
            path: partial(root_registry, name)
            for name in ROOTS
            for path in exported(name, "mmengine.registry.root")
        },
        # These only add weight initialisation, or handle empty batches.
        **{
            path: partial(_alias, f"torch.nn.{name}")
            for name in ("ModuleList", "ModuleDict", "Sequential")
            for path in exported(name, "mmengine.model.base_module", "mmcv.runner.base_module")
        },
        **{
            path: partial(_alias, f"torch.nn.{name}")
            for name in ("Linear", "Conv2d", "Conv3d")
            for path in exported(name, "mmcv.cnn.bricks.wrappers")
        },
    },
)
