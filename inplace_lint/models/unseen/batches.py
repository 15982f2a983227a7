"""An unseen batch that is spread into a call, as in `model(**batch)`."""

from ...interpreter import classes, containers
from ...interpreter.machine import Machine
from ...interpreter.values import Arguments, Instance, Unknown
from ..python import introspection


def spread(vm: Machine, model: Instance, given: Arguments) -> Arguments:
    """For a model that names its main input, as those of transformers do.

    Such a model takes dozens of options, some of which exclude others. A batch holds its main
    input, the labels, and whatever else the program has looked up in it.
    """
    batch, main = given.keywords.get("**"), classes.find(vm, model.cls, "main_input_name")
    if not (isinstance(batch, Unknown) and isinstance(main, str)):
        return given
    forward, _ = introspection.unwrapped(vm, classes.find(vm, model.cls, "forward"))
    listed = forward.node.positional[1:] if forward else ()
    if forward and forward.node.rest and not listed:
        return given
    columns = [
        each.name
        for each in listed[len(given.positional) :]
        if each.default is None
        or each.name in (main, "labels")
        or ("item", each.name) in batch.derived
    ]
    is_replaced = given.positional or "inputs_embeds" in given.keywords
    keywords = {name: value for name, value in given.keywords.items() if name != "**"}
    for name in columns if forward else [main]:
        if name not in keywords and not (name == main and is_replaced):
            keywords[name] = column = containers.part_of(batch, name)
            if isinstance(column, Unknown):
                column.is_given = True
    return Arguments(given.positional, keywords)
