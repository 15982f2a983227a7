"""Finds statements in `forward` that surely save a tensor which backward will need."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .flow import Flow, assigned_names, called_attribute, tensor_operation

SAVES_OUTPUT = re.compile(r"ReLU|Sigmoid|Tanh|Softmax|relu|sigmoid|tanh|softmax|log_softmax")
# Not Linear or GroupNorm, which save a copy of an input that is not contiguous.
SAVES_INPUT_AND_WEIGHT = re.compile(r"Conv[123]d|ConvTranspose[123]d|BatchNorm[123]d|LayerNorm")
HAS_WEIGHT = re.compile(rf"{SAVES_INPUT_AND_WEIGHT.pattern}|Linear|GroupNorm")
UNUSUAL_OPTIONS = re.compile(r"affine|track_running_stats|padding_mode|'same'")


@dataclass(frozen=True)
class Model:
    """An `nn.Module` whose `forward` has a single `return`, at its end."""

    name: str
    constructor: ast.FunctionDef
    forward: ast.FunctionDef
    layers: dict[str, str]
    """Attribute to its `torch.nn` class, where that holds for every caller."""
    default_layers: dict[str, str]
    """The same, for a caller that leaves the defaults of arguments such as `norm_layer`."""
    submodules: frozenset[str]


@dataclass(frozen=True)
class SavedTensor:
    statement: ast.stmt
    name: str
    is_input: bool


def find_models(tree: ast.Module) -> Iterator[Model]:
    for node in tree.body:
        if isinstance(node, ast.ClassDef) and (model := _as_model(node)):
            yield model


def saved_tensors(model: Model) -> Iterator[SavedTensor]:
    weighted = frozenset(name for name, kind in model.layers.items() if HAS_WEIGHT.fullmatch(kind))
    gradients = Flow(model.submodules, sources=weighted)
    for earlier, statement, target, call in _calls_that_reach_the_result(model):
        operation = tensor_operation(call)
        if attribute := called_attribute(call):
            kind = model.layers.get(attribute, "")
        else:
            kind = operation[0] if operation else ""
        if SAVES_OUTPUT.fullmatch(kind):
            needs_grad = gradients.carries(call, gradients.after(earlier, frozenset()))
            if needs_grad and target:
                yield SavedTensor(statement, target, is_input=False)
        elif SAVES_INPUT_AND_WEIGHT.fullmatch(kind) and target:
            match call.args:
                case [ast.Name(id=name)]:
                    yield SavedTensor(statement, name, is_input=True)


def layers_from_input_to_output(model: Model) -> set[str]:
    """Return the layer classes that `model(batch)` passes, if that call gives one tensor."""
    parameters = required_parameters(model.forward)
    if len(parameters) != 1 or model.forward.args.kwonlyargs:
        return set()
    match model.forward.body[-1]:
        case ast.Return(value=ast.Tuple()):
            return set()
    flow = Flow(model.submodules)
    return {
        model.default_layers.get(called_attribute(call) or "", "")
        for earlier, _, _, call in _calls_that_reach_the_result(model)
        if flow.carries(call, flow.after(earlier, frozenset(parameters)))
    }


def required_parameters(method: ast.FunctionDef) -> list[str]:
    positional = method.args.args[1 : len(method.args.args) - len(method.args.defaults)]
    keyword_only = zip(method.args.kwonlyargs, method.args.kw_defaults, strict=True)
    required = [*positional, *(argument for argument, default in keyword_only if default is None)]
    return [argument.arg for argument in required]


def _calls_that_reach_the_result(
    model: Model,
) -> Iterator[tuple[list[ast.stmt], ast.stmt, str | None, ast.Call]]:
    """Yield the earlier statements, the statement, its target if it is just the call, the call."""
    flow, body = Flow(model.submodules), model.forward.body
    for index, statement in enumerate(body):
        match statement:
            case ast.Assign(targets=[ast.Name(id=target)], value=ast.Call() as call):
                if not flow.reaches_result(body[index + 1 :], frozenset({target})):
                    continue
                yield body[:index], statement, target, call
            case ast.Return(value=ast.Call() as call):
                yield body[:index], statement, None, call
            case _:
                continue
        # As in `self.relu(self.norm(self.conv(x)))`.
        while called_attribute(call) in model.submodules and call.args:
            if not isinstance(call.args[0], ast.Call):
                break
            call = call.args[0]
            yield body[:index], statement, None, call


def _as_model(definition: ast.ClassDef) -> Model | None:
    methods = {node.name: node for node in definition.body if isinstance(node, ast.FunctionDef)}
    bases = [ast.unparse(base) for base in definition.bases]
    if bases not in (["nn.Module"], ["torch.nn.Module"]) or {"__init__", "forward"} - set(methods):
        return None
    constructor, forward = methods["__init__"], methods["forward"]
    returns = [node for node in ast.walk(forward) if isinstance(node, ast.Return)]
    may_not_train = re.search(r"requires_grad|no_grad|\.eval\(\)", ast.unparse(definition))
    if forward.decorator_list or returns != forward.body[-1:] or may_not_train:
        return None

    built = _attributes_built_once(definition, constructor)
    makers = {
        name: ast.unparse(call.func)
        for name, call in built.items()
        if isinstance(call, ast.Call) and not UNUSUAL_OPTIONS.search(ast.unparse(call))
    }
    defaults = _unchanged_defaults(constructor)
    return Model(
        definition.name,
        constructor,
        forward,
        layers=_torch_layers(makers),
        default_layers=_torch_layers({k: defaults.get(v, v) for k, v in makers.items()}),
        # An embedding takes integers, so no gradient passes through it.
        submodules=frozenset(k for k, v in built.items() if "Embedding" not in ast.unparse(v)),
    )


def _attributes_built_once(
    definition: ast.ClassDef, constructor: ast.FunctionDef
) -> dict[str, ast.expr]:
    assignments = Counter(
        node.attr
        for node in ast.walk(definition)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    )
    built = {}
    for statement in constructor.body:
        match statement:
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id="self"), attr=name)]):
                if assignments[name] == 1:
                    built[name] = statement.value
    return built


def _unchanged_defaults(constructor: ast.FunctionDef) -> dict[str, str]:
    arguments = constructor.args
    pairs = zip(reversed(arguments.args), reversed(arguments.defaults), strict=False)
    rebound = assigned_names(constructor)
    return {name.arg: ast.unparse(value) for name, value in pairs if name.arg not in rebound}


def _torch_layers(makers: dict[str, str]) -> dict[str, str]:
    return {
        name: match[1]
        for name, maker in makers.items()
        if (match := re.fullmatch(r"(?:torch\.)?nn\.(\w+)", maker))
    }
