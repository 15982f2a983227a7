"""`torch.func` and `torch.autograd.functional`, which call the function that they are given."""

from collections.abc import Callable
from functools import partial

from ...autograd.geometry import Geometry
from ...autograd.tensors import History, Node, Tensor
from ...guards import TRUE
from ...interpreter import calls, containers
from ...interpreter.values import Arguments, Items, Native, Unknown, Value
from . import modes, trees
from .context import Torch
from .registry import function


def _in_func(names: str) -> list[str]:
    return [f"{owner}.{name}" for owner in ("torch.func", "functorch") for name in names.split()]


def _transform(run: Callable[[Torch, Arguments, Arguments], Value]) -> Callable[..., Value]:
    """`run` gets the arguments of the transform, and then those of the function that it made."""
    return lambda torch, options: Native(lambda _, given: run(torch, options, given), None)


def _batched(torch: Torch, options: Arguments, given: Arguments) -> Value:
    """The function sees views without the batch dimension, and its results get one."""

    def other_rank(tensor: Tensor) -> Value:
        return tensor.view(Geometry(tensor.geometry.strides)) if tensor.geometry.sizes else tensor

    positional = [trees.mapped(torch, each, other_rank) for each in given.positional]
    result = calls.call(torch.vm, options.get(0, "func"), Arguments(positional, given.keywords))
    return trees.mapped(torch, result, other_rank)


function("torch.vmap", *_in_func("vmap"))(_transform(_batched))


def _forward_mode(torch: Torch, options: Arguments, given: Arguments) -> Value:
    """Forward mode keeps nothing for later, so only an outer backward needs what is saved."""
    result = calls.call(torch.vm, options.get(0, "func"), given)
    return trees.mapped(torch, result, lambda each: torch.computed("jacfwd", [(TRUE, each)]))


function(*_in_func("jacfwd"))(_transform(_forward_mode))


@function(*_in_func("jvp"))
def _push_forward(torch: Torch, given: Arguments) -> Value:
    primals = containers.members(torch.vm, given.get(1, "primals")).items
    result = calls.call_with(torch.vm, given.get(0, "func"), *primals)
    tangents = trees.mapped(torch, result, lambda each: torch.computed("jvp", [(TRUE, each)]))
    return Unknown() if given.get(None, "has_aux") else torch.vm.new_tuple(result, tangents)


def _variable(torch: Torch, tensor: Tensor) -> Value:
    """A leaf with the same memory, through which an outer backward still reaches the tensor."""
    leaf = tensor.detached()
    leaf.history = History([], TRUE)
    edges = [(tensor.history.needs_grad, each) for each in tensor.history.nodes[-1:]]
    leaf.history.nodes.append(Node(torch.vm.now(), "", edges, [], leaf=leaf.history))
    return leaf


def _evaluate(torch: Torch, callee: Value, given: Arguments, at: list[int]) -> tuple[Value, Value]:
    """The function's result, and the leaves that stand for the arguments in these places."""
    positional = [
        trees.mapped(torch, each, partial(_variable, torch)) if place in at else each
        for place, each in enumerate(given.positional)
    ]
    arguments = Arguments(positional, given.keywords, given.is_open)
    result = modes.call_within(torch, modes.with_grad(torch), callee, arguments)
    return result, torch.vm.new_tuple(*[positional[i] for i in at if i < len(positional)])


def _differentiate(torch: Torch, result: Value, leaves: Value) -> Value:
    """A gradient for each leaf. Whether its graph goes back into the result's is not known."""
    outputs = torch.operands(result)
    torch.graph.backward(outputs, TRUE, torch.operands(leaves), accumulates=False)
    doubted = torch.operands(result, torch.guards.doubtful("whether a gradient has a graph"))
    return trees.mapped(torch, leaves, lambda _: torch.computed("grad", doubted))


def _gradient(with_value: bool, torch: Torch, options: Arguments, given: Arguments) -> Value:
    vm, numbers = torch.vm, options.get(1, "argnums", 0)
    places = numbers.items if isinstance(numbers, Items) else [numbers]
    at = [each for each in places if type(each) is int]
    result, leaves = _evaluate(torch, options.get(0, "func"), given, at)
    has_extra = options.get(2, "has_aux") is True
    output, extra = containers.unpack(vm, result, 2) if has_extra else (result, None)
    found = _differentiate(torch, output, leaves)
    found = found if isinstance(numbers, Items) else containers.get_item(vm, found, 0)
    if with_value or has_extra:
        return vm.new_tuple(found, result if with_value else extra)
    return found


function(*_in_func("grad jacrev hessian"))(_transform(partial(_gradient, False)))
function(*_in_func("grad_and_value"))(_transform(partial(_gradient, True)))


@function(*_in_func("vjp"))
def _pull_back(torch: Torch, given: Arguments) -> Value:
    vm, primals = torch.vm, Arguments(given.positional[1:])
    result, leaves = _evaluate(torch, given.get(0), primals, list(range(len(primals.positional))))
    has_extra = given.get(None, "has_aux") is True
    output, *extra = containers.unpack(vm, result, 2) if has_extra else [result]
    # The caller's tensors have version counters of their own.
    seen = trees.mapped(torch, output, lambda each: torch.computed("vjp", [(TRUE, each)]))
    return vm.new_tuple(
        seen, Native(lambda *_: _differentiate(torch, output, leaves), None), *extra
    )


def _at_once(with_value: bool, torch: Torch, given: Arguments) -> Value:
    """Without `create_graph`, these work on detached inputs and give detached results."""
    vm, inputs = torch.vm, given.get(1, "inputs")
    points: list[Value] = inputs.items if isinstance(inputs, Items) else [inputs]
    at = list(range(len(points)))
    result, leaves = _evaluate(torch, given.get(0, "func"), Arguments(points), at)
    found = _differentiate(torch, result, leaves)
    found = found if isinstance(inputs, Items) else containers.get_item(vm, found, 0)
    found = vm.new_tuple(result, found) if with_value else found
    keeps_graph = given.get(2 + with_value, "create_graph", False) is not False
    return found if keeps_graph else trees.mapped(torch, found, Tensor.detached)


for _name in ("jacobian", "hessian", "vjp", "jvp", "vhp", "hvp"):
    function(f"torch.autograd.functional.{_name}")(partial(_at_once, _name.endswith("p")))
