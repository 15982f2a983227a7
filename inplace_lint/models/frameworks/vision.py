"""torchvision, where its source is not part of the project."""

import re

from ...interpreter import attributes, calls, loops, scopes
from ...interpreter.values import Arguments, Value
from ..torch.context import Torch
from ..torch.registry import class_model, function

# The builders whose models hold BatchNorm, and the parts of those models that do.
HOLDS_BATCH_NORM = re.compile(
    r"torchvision\.models\.(?:\w+\.)?(?:resnet\d|resnext\d|wide_resnet\d|densenet\d|mobilenet_v|"
    r"efficientnet_|regnet_|shufflenet_|mnasnet\d|inception_v3|googlenet|vgg\d+_bn|deeplabv3_|"
    r"fcn_|lraspp_|r3d_|mc3_|r2plus1d_|maxvit_t|s3d)"
)
PARTS_WITH_BATCH_NORM = re.compile(r"layer\d|bn\d|features|backbone")

# In these, each stage ends in a ReLU.
RESIDUAL_NETWORK = re.compile(r"torchvision\.models\.(?:\w+\.)?(?:wide_)?resnex?t\d")
STAGE = re.compile(r"layer\d")

_COMPOSE = class_model("torchvision.transforms.Compose", "torchvision.transforms.v2.Compose")


@function("torchvision.models.get_model")
def _get_model(torch: Torch, given: Arguments) -> Value:
    builder = scopes.external(torch.vm, f"torchvision.models.{given.get(0, 'name')!s}")
    return calls.call(torch.vm, builder, given.rest())


@_COMPOSE.method("__init__")
def _keep_transforms(torch: Torch, given: Arguments) -> None:
    attributes.assign(torch.vm, given.get(0), "transforms", given.get(1, "transforms"))


@_COMPOSE.method("__call__")
def _apply_transforms(torch: Torch, given: Arguments) -> Value:
    vm, results = torch.vm, [given.get(1)]

    def apply(transform: Value) -> None:
        result = calls.call_with(vm, transform, results[-1])
        results.append(vm.updated(results[-1], result, before))

    before = vm.guard
    loops.for_each(vm, attributes.get(vm, given.get(0), "transforms"), apply)
    return results[-1]
