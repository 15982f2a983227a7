"""The one table of conventional names. They apply only to objects whose class cannot be seen."""

import re
from enum import Enum
from functools import lru_cache

from ...interpreter.values import Unknown, Value


class Meaning(Enum):
    """The words that suggest each."""

    # Of what is called.
    NETWORK = (
        "model models net network module encoder enc decoder dec generator gen discriminator disc "
        "dis critic actor policy classifier rnn lstm gru cell head backbone value mlp "
        "fc student unet transformer forward encode decode embedding embed projector predictor"
    )
    INITIAL = "g d q qf vf"  # these also say whose something is, as in `g_input`
    BESIDE_AN_INITIAL = "func function target targ local eval online main"
    ADVERSARY = "d dis disc discriminator critic"
    NO_NETWORK = "prepare preprocess schedule scheduler coef range rate lr"
    FACTORY = "class cls build builder create make get load init define factory"
    FROZEN = "target targ tgt teacher ema frozen pretrained vgg old ref fixed"
    LOSS = "criterion criteria loss losses objective crit mse bce ce nll"
    WEIGHTLESS_LAYER = (
        "relu gelu silu swish sigmoid tanh softmax act activation drop dropout pool avgpool "
        "maxpool flatten identity pad up upsample get"
    )
    LAYER_THAT_SAVES_ITS_INPUT = "conv fc linear dense proj bn norm ln"
    RESET = "reset detach clear init initialize initialise repackage"
    INITIALISER = "init initialize initialise"
    INITIALISED = "weight weights parameter parameters params buffers bias biases"
    INITIALISER_IN_FULL = "reset_parameters load_pretrained"
    EVALUATION = "test infer inference predict"  # PPO trains through its `evaluate`
    QUERY_PREFIX = "is has get use"
    QUERY = "find rfind startswith endswith lower upper get keys"
    # Of what has a `step` or a `backward`.
    OPTIMIZER = "optimizer optimiser optimizers optim opt opts adam sgd solver"
    SCHEDULER = "scheduler sched schedule lr"
    SCALER = "scaler"
    ENGINE = "self engine strategy optim"  # its `backward` takes the loss
    # Of an argument.
    DATA = "img imgs image images inpt samples pixel video videos audio wav obs data boxes bboxes"
    INTEGER = (
        "ids id idx index indices tokens token labels label targets target mask masks lengths "
        "length size shape len num n batch positions position pos seq t timesteps"
    )
    ACTIVATION = (
        "x h hidden feat feats feature features logits pred preds prediction predictions output "
        "outputs query key value q k v residual skip shortcut identity embeds embeddings"
    )
    TRAINING = "train training"
    SWITCH_PREFIX = "output return use"
    INFERENCE = "cache past inference incremental export deploy"
    SETTINGS = "args opt opts options cfg config conf hparams params self"
    GENERIC = "net network model self"

    def __init__(self, listed: str) -> None:
        self.words = frozenset(listed.split())

    def is_in(self, name: str) -> bool:
        return not self.words.isdisjoint(words(name))

    def starts(self, name: str) -> bool:
        first, separator, _ = name.partition("_")
        return bool(separator) and first in self.words


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`netD_A2` gives net, d, a, 2."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z](?![a-z])|\d+", name))


def is_called(value: Value, *parts: str) -> bool:
    """Whether an unseen object's name, or that of what made it, has one of these in it."""
    if not isinstance(value, Unknown):
        return False
    text = f"{value.name} {value.model.maker if value.model else ''}".lower()
    return any(part in text for part in parts)


def is_scaler(value: Value) -> bool:
    return is_called(value, *Meaning.SCALER.words)


def is_engine(value: Value) -> bool:
    return is_called(value, *Meaning.ENGINE.words)


@lru_cache(maxsize=4096)
def is_network(name: str) -> bool:
    parts = words(name)
    is_class = name[:1].isupper() and name[1:2].islower()
    if is_class or is_loss(name) or Meaning.FACTORY.is_in(name) or Meaning.NO_NETWORK.is_in(name):
        return False
    if Meaning.NETWORK.is_in(name) or any(word.endswith("net") for word in parts):
        return True
    is_terse = all(len(word) <= 3 or word in Meaning.BESIDE_AN_INITIAL.words for word in parts)
    return is_terse and Meaning.INITIAL.is_in(name)


def is_adversarial(name: str) -> bool:
    """Whether it is a discriminator or a critic, or belongs to one."""
    return Meaning.ADVERSARY.is_in(name)


def is_trained_network(name: str) -> bool:
    return is_network(name) and not Meaning.FROZEN.is_in(name)


def is_loss(name: str) -> bool:
    return Meaning.LOSS.is_in(name)


def is_weightless(layer: str) -> bool:
    return Meaning.WEIGHTLESS_LAYER.is_in(layer) and not Meaning.LAYER_THAT_SAVES_ITS_INPUT.is_in(
        layer
    )


def saves_its_input(layer: str) -> bool:
    return not Meaning.LAYER_THAT_SAVES_ITS_INPUT.words.isdisjoint(words(layer)[:1])


def resets_state(method: str) -> bool:
    return Meaning.RESET.is_in(method)


def initialises_weights(function: str) -> bool:
    """For one whose callers cannot be seen, such as `init_weights`."""
    is_spelt = Meaning.INITIALISER.is_in(function) and Meaning.INITIALISED.is_in(function)
    return is_spelt or function in Meaning.INITIALISER_IN_FULL.words


def only_evaluates(function: str) -> bool:
    """For one whose callers cannot be seen, such as `forward_test`."""
    return Meaning.EVALUATION.is_in(function) and not is_loss(function)


def is_query(function: str) -> bool:
    """Whether, asked again with the same constants, it gives the same answer."""
    return Meaning.QUERY_PREFIX.starts(function) or function in Meaning.QUERY.words


def is_optimizer(name: str) -> bool:
    return Meaning.OPTIMIZER.is_in(name) and not Meaning.SCHEDULER.is_in(name)


def is_discrete(name: str) -> bool:
    """Whether an argument so named is an index, a mask or a count, which cannot need grad."""
    return not Meaning.INTEGER.words.isdisjoint(words(name)[-1:])


def is_activation(name: str) -> bool:
    return (
        not Meaning.ACTIVATION.words.isdisjoint(words(name)[-2:])
        and not is_discrete(name)
        and "past" not in name
        and not Meaning.SWITCH_PREFIX.starts(name)
    )


def subject(name: str) -> frozenset[str]:
    """The words that tell one optimizer or network from another."""
    return frozenset(words(name)) - Meaning.OPTIMIZER.words - Meaning.GENERIC.words


def belong_together(optimizer: str, network: str) -> bool:
    """`opt_d` and `discriminator`, or `critic_optim` and `critic`."""
    wanted, offered = subject(optimizer), subject(network)
    return bool(wanted) and all(
        any(
            word == other or (not word.isdigit() and _abbreviates(word, other)) for other in offered
        )
        for word in wanted
    )


def _abbreviates(first: str, second: str) -> bool:
    return first.startswith(second) or second.startswith(first)


def is_data(name: str) -> bool:
    """Whether an argument so named comes from a data set, and so needs no grad."""
    return Meaning.DATA.is_in(name)


def is_settings(name: str) -> bool:
    return Meaning.SETTINGS.is_in(name)


def is_for_inference(name: str) -> bool:
    """Whether an option so named is set for generating or exporting, not for training."""
    return Meaning.INFERENCE.is_in(name)
