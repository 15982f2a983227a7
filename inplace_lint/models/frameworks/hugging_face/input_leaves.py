"""`enable_input_require_grads` hooks a frozen input embedding, whose output is then a leaf.

A whole program shows whether it does. Code that is run alone is tried both ways, if something in
its project asks for the hook.
"""

from functools import partial

from ....autograd.tensors import Storage
from ....guards import FALSE, TRUE, Guard
from ....index.users import UserSearch
from ....interpreter import attributes, classes
from ....interpreter.values import MISSING, Arguments, Instance, Native, Value
from ...torch import hooks, modules
from ...torch.context import Torch
from ...torch.registry import unknown_method
from .families import EMBEDDING_NAMES

_HOOKING_CALLS = ("enable_input_require_grads", "prepare_model_for_kbit_training")
_GETTER = "get_input_embeddings"


def _is_hooked(torch: Torch) -> Guard:
    project, script = torch.vm.project, torch.vm.script
    if torch.is_whole_program or project.resolve("transformers", 0, script, script):
        return FALSE  # in transformers' own source, the calls are no sign of a use
    for name in _HOOKING_CALLS:
        if caller := next(UserSearch(project, script.path).calling({name}), None):
            where = caller.module.path.name
            return torch.condition(f"`{name}` in {where} has hooked a frozen embedding")
    return FALSE


def _leaf_if(is_hooked: Guard, torch: Torch, output: Value) -> Value:
    leaf = torch.leaf(Storage(), TRUE)
    known = torch.known_tensor(output)
    return torch.vm.select(is_hooked, leaf.like(known) if known else leaf, output)


def hook_embeddings(torch: Torch, model: Instance) -> None:
    """Those of an object that is run alone, and of the models in it."""
    vm = torch.vm
    packages = {*vm.packages.followed, *(each.partition(".")[0] for each in vm.externals)}
    for _, _, part in modules.descendants(torch, model) if "transformers" in packages else ():
        if isinstance(part, Instance) and classes.has_member(part.cls, _GETTER):
            if not (is_hooked := _is_hooked(torch)):
                return
            embedding = vm.probe(partial(classes.call_method, vm, part, _GETTER))
            if isinstance(embedding, Instance) and hooks.AFTER not in embedding.attributes:
                hook = Native(lambda g, given: _leaf_if(g, torch, given.get(2)), is_hooked)
                hooks.register(hooks.AFTER, torch, Arguments([embedding, hook]))


@unknown_method(_GETTER)
def _unseen_embedding(torch: Torch, given: Arguments) -> Value:
    if not _is_hooked(torch):
        return MISSING
    return attributes.get(torch.vm, given.get(0), EMBEDDING_NAMES[0])


def _embed(name: str, torch: Torch, given: Arguments) -> Value:
    if not (is_hooked := _is_hooked(torch)):
        return MISSING
    embedding = attributes.get(torch.vm, given.get(0), name)
    return _leaf_if(is_hooked, torch, torch.unseen.call(torch, embedding, given.rest()))


for _name in EMBEDDING_NAMES:
    unknown_method(_name)(partial(_embed, _name))
