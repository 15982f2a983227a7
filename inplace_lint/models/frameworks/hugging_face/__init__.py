"""What transformers, diffusers and peft do that their source cannot show, or only at great cost."""

from dataclasses import replace

from . import arguments, diffusers, input_leaves, models, peft, trainer

MODELS = (arguments, diffusers, peft)  # importing these is what registers them
FRAMEWORK = replace(
    trainer.FRAMEWORK,
    complete_arguments=models.give_config,
    complete_object=input_leaves.hook_embeddings,
)
