"""What conventional names say about objects whose classes are not visible."""

import re
from functools import lru_cache

_NETWORKS = frozenset(
    (
        "model models net network module encoder enc decoder dec generator gen discriminator disc "
        "dis critic actor policy classifier rnn lstm gru cell head backbone value mlp "
        "fc student unet transformer forward encode decode embedding embed projector predictor"
    ).split()
)
# These also say whose something is, as in `g_input` and `clip_range_vf`.
_INITIALS = frozenset("g d q qf vf".split())
_BESIDE_INITIALS = frozenset("func function target targ local eval online main".split())
_ADVERSARIES = frozenset("d dis disc discriminator critic".split())
_NOT_NETWORKS = frozenset("prepare preprocess schedule scheduler coef range rate lr".split())
_FROZEN = frozenset(("target targ tgt teacher ema frozen pretrained vgg old ref fixed").split())
_LOSSES = frozenset(("criterion criteria loss losses objective crit mse bce ce nll").split())
_OPTIMIZERS = frozenset(("optimizer optimiser optimizers optim opt opts adam sgd solver").split())
_SCHEDULERS = frozenset(["scheduler", "sched", "schedule", "lr"])
_FACTORIES = frozenset("class cls build builder create make get load init define factory".split())
_DATA = frozenset(
    "img imgs image images inpt samples pixel video videos audio wav obs data boxes bboxes".split()
)
_INFERENCE = frozenset("cache past inference incremental export deploy".split())
_SETTINGS = frozenset("args opt opts options cfg config conf hparams params self".split())
_GENERIC = frozenset(["net", "network", "model", "self"])
_INTEGERS = frozenset(
    (
        "ids id idx index indices tokens token labels label targets target mask masks lengths "
        "length size shape len num n batch positions position pos seq t timesteps"
    ).split()
)
_ACTIVATIONS = frozenset(
    (
        "x h hidden feat feats feature features logits pred preds prediction predictions output "
        "outputs query key value q k v residual skip shortcut identity embeds embeddings"
    ).split()
)


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """`netD_A2` gives net, d, a, 2."""
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z](?![a-z])|\d+", name))


def is_network(name: str) -> bool:
    parts = words(name)
    is_class = name[:1].isupper() and name[1:2].islower()
    if is_class or is_loss(name) or any(w in _FACTORIES or w in _NOT_NETWORKS for w in parts):
        return False
    if any(word in _NETWORKS or word.endswith("net") for word in parts):
        return True
    is_terse = all(len(word) <= 3 or word in _BESIDE_INITIALS for word in parts)
    return is_terse and not _INITIALS.isdisjoint(parts)


def is_adversarial(name: str) -> bool:
    """Whether it is a discriminator or a critic, or belongs to one."""
    return not _ADVERSARIES.isdisjoint(words(name))


def is_trained_network(name: str) -> bool:
    return is_network(name) and _FROZEN.isdisjoint(words(name))


def is_loss(name: str) -> bool:
    return not _LOSSES.isdisjoint(words(name))


def is_optimizer(name: str) -> bool:
    return not _OPTIMIZERS.isdisjoint(words(name)) and _SCHEDULERS.isdisjoint(words(name))


def is_discrete(name: str) -> bool:
    """Whether an argument so named is an index, a mask or a count, which cannot need grad."""
    parts = words(name)
    return bool(parts) and parts[-1] in _INTEGERS


def is_activation(name: str) -> bool:
    return (
        not _ACTIVATIONS.isdisjoint(words(name)[-2:])
        and not is_discrete(name)
        and "past" not in name
        and not name.startswith(("output_", "return_", "use_"))
    )


def subject(name: str) -> frozenset[str]:
    """The words that tell one optimizer or network from another."""
    return frozenset(words(name)) - _OPTIMIZERS - _GENERIC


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
    return not _DATA.isdisjoint(words(name))


def is_settings(name: str) -> bool:
    return not _SETTINGS.isdisjoint(words(name))


def is_for_inference(name: str) -> bool:
    """Whether an option so named is set for generating or exporting, not for training."""
    return not _INFERENCE.isdisjoint(words(name))
