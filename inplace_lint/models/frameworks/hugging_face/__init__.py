"""What transformers, diffusers and peft do that their source cannot show, or only at great cost."""

from . import arguments, diffusers, models, peft
from .trainer import FRAMEWORK

# Importing these is what registers their models.
__all__ = ["FRAMEWORK", "arguments", "diffusers", "models", "peft"]
