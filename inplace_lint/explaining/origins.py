"""Follows a value back to whatever may have made it, by the text alone.

The analysis must be sure, and often stops short. An error proves that there is a bug, so here a
likely answer is worth having: each origin says how many guesses led to it.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple, TypeAlias

from .. import budgets
from ..places import Place
from . import operations
from .code import Binding, Code, Scope, dotted, is_constant, keyword, last_name

_TORCH_NAMES = ("torch", "nn", "F")  # as pasted code uses them, with no import
_WEIGHTS = ("weight", "bias", "parameters", "named_parameters", "param_groups", "state_dict")
_SEQUENCES = ("ModuleList", "ModuleDict", "OrderedDict", "list", "tuple", "reversed", "sorted")
_NOT_TENSORS = ("len", "int", "float", "str", "dict", "set", "range", "defaultdict")
_LEAVES_TORCH = ("item", "numpy", "tolist", "size", "shape")
_ARRAY_PACKAGES = ("numpy", "scipy", "pandas", "cv2", "math", "os", "time", "json", "PIL")


class Kind(Enum):
    RESULT = "an op's result"
    VIEW = "a view, or the same tensor handed on"
    LEAF = "a parameter, or another leaf that requires grad"
    BUFFER = "a buffer"
    DATA = "a new tensor with no graph"
    UNSEEN = "the result of code that was not found"
    ARGUMENT = "an argument whose callers were not found"
    UNTRACKED = "not a tensor, or one whose writes autograd does not see"


@dataclass(frozen=True)
class Origin:
    kind: Kind
    name: str
    place: Place  # for a layer, where it is called
    guesses: int = 0
    built: ast.Call | None = None  # a layer's constructor, or the call itself


class _Call(NamedTuple):
    scope: Scope
    node: ast.Call


# What is still to be done to a value, first first: take an item, or call it.
_Pending: TypeAlias = tuple[int | _Call | None, ...]


@dataclass(frozen=True)
class _Lead:
    scope: Scope
    node: ast.expr
    pending: _Pending = ()
    guesses: int = 0
    entered_by: tuple[_Call, ...] = ()  # the calls whose results are being followed

    def to(self, node: ast.expr, pending: _Pending | None = None, guesses: int = 0) -> "_Lead":
        pending = self.pending if pending is None else pending
        return replace(self, node=node, pending=pending, guesses=self.guesses + guesses)

    @property
    def call(self) -> _Call | None:
        return next((each for each in self.pending if isinstance(each, _Call)), None)

    def ends(self, kind: Kind, name: str = "") -> Origin:
        scope, node = self.call or (self.scope, self.node)
        built = self.node if isinstance(self.node, ast.Call) else None
        name = name or last_name(self.node)
        return Origin(kind, name, scope.file.place(node), self.guesses, built)


_Found: TypeAlias = Iterator[Origin | _Lead]


def origins_of(code: Code, scope: Scope, node: ast.expr) -> list[Origin]:
    return _Search(code).run(_Lead(scope, node))


def origins_of_result(code: Code, scope: Scope, layer: ast.expr) -> list[Origin]:
    """Those of all that a layer or a function gives, without those of its input."""
    call = ast.copy_location(ast.Call(layer, [], []), layer)
    return _Search(code).run(_Lead(scope, layer, (_Call(scope, call), None)))


def is_from_torch(scope: Scope, node: ast.expr) -> bool:
    root = dotted(node).partition(".")[0]
    return (scope.file.package_of(node) or root) in _TORCH_NAMES


def makes_leaf(call: ast.expr) -> bool:
    if not isinstance(call, ast.Call):
        return False
    is_off = any(is_constant(each, False) for each in call.args)
    is_switch = last_name(call.func) in ("Parameter", "requires_grad_") and not is_off
    return is_switch or is_constant(keyword(call, "requires_grad"), True)


def is_inplace(call: ast.Call) -> bool:
    """For a layer's constructor, or a function with such an option."""
    place = operations.place_of_inplace(last_name(call))
    by_place = [] if place is None else call.args[place:]
    given = keyword(call, "inplace") or next(iter(by_place), None)
    return given is not None and not is_constant(given, False)


class _Search:
    def __init__(self, code: Code) -> None:
        self._code = code

    def run(self, start: _Lead) -> list[Origin]:
        leads = [start]
        seen: set[tuple[ast.expr, _Pending]] = set()
        found: list[Origin] = []
        for lead in leads:
            key = lead.node, lead.pending
            if key in seen or lead.guesses > budgets.GUESSES:
                continue
            if len(seen) == budgets.LEADS:
                return [*found, lead.ends(Kind.UNSEEN)]
            seen.add(key)
            for each in self._follow(lead):
                if isinstance(each, _Lead):
                    leads.append(each)
                else:
                    found.append(each)
        return sorted(found, key=lambda each: each.guesses)

    def _follow(self, lead: _Lead) -> _Found:
        node, pending = lead.node, lead.pending
        if isinstance(node, ast.Name):
            yield from self._variable(lead, node)
        elif isinstance(node, ast.Attribute):
            yield from self._attribute(lead, node)
        elif isinstance(node, ast.Call):
            yield from self._result(lead, node)
        elif isinstance(node, ast.Subscript):
            is_slice = isinstance(node.slice, ast.Slice)
            yield lead.to(node.value, pending if is_slice else (_index(node.slice), *pending))
        elif isinstance(node, ast.IfExp):
            yield from (lead.to(node.body), lead.to(node.orelse))
        elif isinstance(node, ast.BoolOp):
            yield from map(lead.to, node.values)
        elif isinstance(node, ast.Starred):
            yield lead.to(node.value, (-1 if lead.call else None, *pending))
        elif isinstance(node, ast.Tuple | ast.List | ast.Dict) and pending:
            items, index = node.values if isinstance(node, ast.Dict) else node.elts, pending[0]
            is_known = isinstance(index, int) and -len(items) <= index < len(items)
            chosen = [items[index]] if isinstance(index, int) and is_known else items
            yield from (lead.to(each, pending[1:]) for each in chosen)
        elif isinstance(node, ast.ListComp | ast.GeneratorExp | ast.DictComp) and pending:
            yield lead.to(node.value if isinstance(node, ast.DictComp) else node.elt, pending[1:])
        elif isinstance(node, ast.BinOp) and lead.call:  # lists of layers
            yield lead.to(node.right)
        elif isinstance(node, ast.BinOp | ast.UnaryOp) and not _is_literal(node):
            yield lead.ends(Kind.RESULT, operations.of_operator(node.op))
        elif isinstance(node, ast.Compare):
            yield lead.ends(Kind.RESULT, "eq")
        elif isinstance(node, ast.Lambda) and lead.call:
            yield lead.to(node.body, pending[1:])
        elif not lead.call:
            yield lead.ends(Kind.UNTRACKED)

    def _bound(self, lead: _Lead, bindings: list[Binding], guesses: int = 0) -> _Found:
        for each in bindings:
            moved = lead if each.scope is lead.scope else replace(lead, entered_by=())
            moved = replace(moved, scope=each.scope)
            if each.replaces:
                yield moved.to(each.value, (*each.items, *lead.pending), guesses)
            elif each.is_item and lead.pending:
                rest = lead.pending[not isinstance(lead.pending[0], _Call) :]
                is_last = lead.pending[0] == -1 and each is bindings[0]
                yield moved.to(each.value, (*each.items, *rest), guesses + (not is_last))

    def _variable(self, lead: _Lead, node: ast.Name) -> _Found:
        scope, name = lead.scope, node.id
        bindings, is_complete = scope.reaching(node)
        yield from self._bound(lead, bindings)
        if is_complete:
            return
        if name in scope.parameters:
            yield from self._argument(lead, name)
        elif name == "self" and scope.owner and lead.call:
            yield from self._object(lead, scope.owner)
        elif not bindings:
            outer = scope.outer
            while outer and name not in outer.bindings:
                outer = outer.outer
            if outer:
                yield from self._bound(lead, outer.bindings[name])
            else:
                yield from self._function(lead, name)

    def _argument(self, lead: _Lead, name: str) -> _Found:
        function, position = lead.scope, lead.scope.parameters.index(name)
        callers = lead.entered_by[-1:] or self._code.callers(function)[: budgets.NAMESAKES]
        is_found = False
        for scope, call in callers:
            given = keyword(call, name) or next(iter(call.args[position:]), None)
            if given:
                is_found, guesses = True, lead.guesses + (not lead.entered_by)
                yield _Lead(scope, given, lead.pending, guesses, lead.entered_by[:-1])
        if default := _default_of(function, name):
            yield from () if is_constant(default, None) else [lead.to(default, guesses=1)]
        if not (is_found or (lead.entered_by and not lead.entered_by[-1].node.args)):
            yield lead.ends(Kind.UNSEEN if lead.call else Kind.ARGUMENT)

    def _attribute(self, lead: _Lead, node: ast.Attribute) -> _Found:
        name = node.attr
        bindings, is_complete = lead.scope.reaching(node)
        yield from self._bound(lead, bindings)
        if is_complete:
            return
        if name in ("data", "grad", *_LEAVES_TORCH) and not lead.call and not lead.guesses:
            yield lead.ends(Kind.UNTRACKED)
        elif name in ("T", "mT", "real", "data"):
            yield lead.to(node.value)
        elif lead.scope.file.package_of(node) or is_from_torch(lead.scope, node):
            yield from self._function(lead, name)
        else:
            yield from self._member(lead, node)

    def _member(self, lead: _Lead, node: ast.Attribute) -> _Found:
        code, name = self._code, node.attr
        owner = lead.scope.owner if dotted(node.value) == "self" else None
        lineage = code.lineage(owner)
        bindings = code.attributes.get(name, [])
        if own := [each for each in bindings if each.scope.owner in lineage]:
            yield from self._bound(lead, own)
        elif lead.call and (method := code.method(owner, name)):
            yield from self._returned(lead, method)
        elif name in _WEIGHTS:
            yield lead.ends(Kind.LEAF)
        elif lead.call and name in ("forward", "__call__"):
            yield lead.to(node.value)
        else:
            yield from self._bound(lead, bindings[: budgets.NAMESAKES], guesses=2)
            methods = [each for each in code.definitions.get(name, ()) if each.owner and lead.call]
            for method in methods[: budgets.NAMESAKES]:
                yield from self._returned(lead, method, guesses=1)
            if not (lead.call or owner or bindings):  # a field of some result
                yield lead.to(node.value, (None, *lead.pending), guesses=1)
            if not methods:
                yield lead.ends(Kind.UNSEEN)

    def _function(self, lead: _Lead, name: str) -> _Found:
        """A name that stands for a function or a class."""
        package = lead.scope.file.package_of(lead.node)
        defined = (
            [] if is_from_torch(lead.scope, lead.node) else self._code.named(name, lead.scope.file)
        )
        if package in _ARRAY_PACKAGES or name in _NOT_TENSORS:
            yield lead.ends(Kind.UNTRACKED)
        elif not (lead.pending and isinstance(call := lead.pending[0], _Call)):
            yield lead.ends(Kind.UNSEEN)
        elif defined:
            for each in defined[: budgets.NAMESAKES]:
                yield from self._defined(lead, each, call, guesses=len(defined) > 1)
        else:
            made = _Lead(call.scope, call.node, lead.pending[1:], lead.guesses, lead.entered_by)
            yield from self._library(made, call.node, name, is_from_torch(lead.scope, lead.node))

    def _defined(self, lead: _Lead, defined: Scope, call: _Call, guesses: int) -> _Found:
        rest = replace(lead, scope=call.scope).to(call.node, lead.pending[1:], guesses)
        if not isinstance(defined.node, ast.ClassDef):
            yield from self._returned(lead, defined, guesses)
        elif rest.call:
            yield from self._object(rest, defined)
        elif rest.pending:  # a record
            fields = [*call.node.args, *(each.value for each in call.node.keywords)]
            yield from (rest.to(e, rest.pending[1:]) for e in fields)
        else:
            yield rest.ends(Kind.UNTRACKED)

    def _object(self, lead: _Lead, owner: Scope) -> _Found:
        """An object of the project's class is called."""
        if method := self._code.call_method(owner):
            yield from self._returned(lead, method)
            return
        bases = self._code.lineage(owner)[-1:]  # it may be a `Sequential`
        for constructor in filter(None, (self._code.method(each, "__init__") for each in bases)):
            calls = [e for e in constructor.calls if last_name(e) in ("__init__", "add_module")]
            inner = replace(lead, scope=constructor, entered_by=())
            yield from self._stack(inner, [each for call in calls for each in call.args[-2:]])
        yield lead.ends(Kind.UNSEEN, owner.name)

    def _returned(self, lead: _Lead, function: Scope, guesses: int = 0) -> _Found:
        if call := lead.call:
            pending = lead.pending[lead.pending.index(call) + 1 :]
            guesses += lead.guesses + (len(lead.entered_by) % 2)
            for value in function.returned:
                yield _Lead(function, value, pending, guesses, (*lead.entered_by, call))

    def _result(self, lead: _Lead, call: ast.Call) -> _Found:
        name, function, scope = last_name(call.func), call.func, lead.scope
        is_method = isinstance(function, ast.Attribute) and not (
            scope.file.package_of(function) or is_from_torch(scope, function)
        )
        if not (is_method and isinstance(function, ast.Attribute)):
            yield lead.to(function, (_Call(scope, call), *lead.pending))
        elif name == "register_buffer":
            yield lead.ends(Kind.BUFFER)
        elif name == "apply" and last_name(function.value)[:1].isupper():
            yield lead.ends(Kind.RESULT, last_name(function.value))
        elif name in _WEIGHTS or makes_leaf(call):
            yield lead.ends(Kind.LEAF)
        elif name in _LEAVES_TORCH:
            yield lead.ends(Kind.UNTRACKED)
        elif dotted(function.value) != "self" and operations.traits(name):
            yield from self._operation(lead, name, function.value)
        elif name.startswith("new"):
            yield lead.ends(Kind.DATA)
        elif operations.hands_on(name):
            yield lead.ends(Kind.VIEW)
            yield lead.to(function.value)
        else:
            yield lead.to(function, (_Call(scope, call), *lead.pending))

    def _library(self, lead: _Lead, call: ast.Call, name: str, is_torch: bool) -> _Found:
        """The result of calling something that the project does not define."""
        first, pending = next(iter(call.args), None), lead.pending
        if makes_leaf(call):
            yield lead.ends(Kind.LEAF, name)
        elif name == "Sequential":
            yield from self._stack(lead, call.args)
        elif name in ("zip", "enumerate") and len(pending) > 1:
            parts = call.args if name == "zip" else [ast.Constant(0), *call.args]
            index = pending[1] if isinstance(pending[1], int) else 0
            chosen = [each for each in parts[index : index + 1] if each in call.args]
            yield from (lead.to(each, (None, *pending[2:])) for each in chosen)
        elif name in _SEQUENCES or name == "Variable":
            yield from map(lead.to, call.args[:1])
        elif operations.is_layer(name):
            yield from self._layer(lead, call, name)
        elif is_torch and operations.traits(name):
            yield from self._operation(lead, name, first)
        elif is_torch and not lead.call:
            yield lead.ends(Kind.DATA, name)
        else:
            yield lead.ends(Kind.UNSEEN, name)
            if (
                first and not lead.call and not any(isinstance(each, int) for each in pending)
            ):  # as `rearrange` gives a view
                yield lead.to(first, guesses=1)

    def _stack(self, lead: _Lead, layers: list[ast.expr]) -> _Found:
        """The last layer makes the result, unless it hands on its input."""
        for layer in reversed(layers):
            yield lead.to(layer)
            is_constructor = isinstance(layer, ast.Call) and operations.is_layer(last_name(layer))
            if not (is_constructor and operations.may_hand_on(last_name(layer))):
                return

    def _layer(self, lead: _Lead, built: ast.Call, name: str) -> _Found:
        if not (call := lead.call):
            yield lead.ends(Kind.UNTRACKED)
            return
        hands_on = operations.may_hand_on(name)
        yield lead.ends(Kind.VIEW if hands_on else Kind.RESULT, name)
        if call.node.args and (hands_on or is_inplace(built)):
            guesses = lead.guesses + bool(operations.place_of_inplace(name))
            yield _Lead(call.scope, call.node.args[0], (), guesses, lead.entered_by)

    def _operation(self, lead: _Lead, name: str, first: ast.expr | None) -> _Found:
        hands_on = operations.may_hand_on(name)
        yield lead.ends(Kind.VIEW if hands_on and not name.endswith("_") else Kind.RESULT, name)
        if first and hands_on:
            yield lead.to(first, (), guesses="dropout" in name)


def _index(node: ast.expr) -> int | None:
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        index = _index(node.operand) if isinstance(node.operand, ast.Constant) else None
        return index and -index
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _is_literal(node: ast.BinOp | ast.UnaryOp) -> bool:
    parts = [node.left, node.right] if isinstance(node, ast.BinOp) else [node.operand]
    is_list = any(isinstance(each, ast.List | ast.JoinedStr) for each in parts)
    return is_list or all(isinstance(each, ast.Constant) for each in parts)


def _default_of(function: Scope, name: str) -> ast.expr | None:
    given = getattr(function.node, "args", None)
    if not isinstance(given, ast.arguments):
        return None
    positional = zip(reversed(given.args), reversed(given.defaults), strict=False)
    pairs = [*positional, *zip(given.kwonlyargs, given.kw_defaults, strict=True)]
    return next((default for each, default in pairs if each.arg == name), None)
