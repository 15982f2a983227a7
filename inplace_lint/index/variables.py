"""What a function's own assignments show about its variables, whatever their order."""

import ast
from collections.abc import Iterable
from enum import IntEnum

from .facts import Target


class Holds(IntEnum):
    """Each takes in those before it."""

    SCALAR = 0  # numbers, strings, shapes, and containers of those
    CONTAINER = 1  # a list or dict, whose items may be tensors
    ANYTHING = 2


# An expression, and whether the variable is bound to its items and not to the whole.
Binding = tuple[ast.expr | None, bool]

_SCALAR_CALLS = frozenset("len int float str bool range round".split())
_SCALAR_MEMBERS = frozenset("shape size ndim dim numel item tolist".split())
_CONTAINER_CALLS = frozenset("list dict set tuple sorted OrderedDict defaultdict".split())
_CONTAINERS = (ast.List, ast.Dict, ast.Set, ast.Tuple, ast.ListComp, ast.DictComp, ast.SetComp)


class Variables:
    def __init__(self, parameters: Iterable[str], receiver: str) -> None:
        self.receiver = receiver  # `self`, in a method
        self.parameters = frozenset(parameters)
        self.bindings: dict[str, list[Binding]] = {}
        self.shared: set[str] = set()  # by `global` or `nonlocal`
        self._holds: dict[str, Holds] | None = None
        self._targets: dict[str, Target] | None = None

    def is_local(self, name: str) -> bool:
        return name in self.parameters or (name in self.bindings and name not in self.shared)

    def holds(self, node: ast.expr | None) -> Holds:
        """Ask only when every binding has been noted."""
        if self._holds is None:
            own = [name for name in self.bindings if name not in self.parameters]
            self._holds = holds = {name: Holds.SCALAR for name in own if name not in self.shared}
            # Most variables are bound before they are used, so a second round seldom changes any.
            for _ in range(3):
                found = [self._widen(name, holds) for name in holds]
                if not any(found):
                    break
            else:
                holds.clear()
        return self._of(node, self._holds)

    def _widen(self, name: str, holds: dict[str, Holds]) -> bool:
        before = holds[name]
        for value, is_item in self.bindings[name]:
            if holds[name] is Holds.ANYTHING:
                break
            found = self._of(value, holds)
            holds[name] = max(holds[name], Holds.ANYTHING if is_item and found else found)
        return holds[name] is not before

    def _of(self, node: ast.expr | None, holds: dict[str, Holds]) -> Holds:
        if isinstance(node, ast.Name):
            return holds.get(node.id, Holds.ANYTHING)
        if isinstance(node, ast.Constant | ast.JoinedStr):
            return Holds.SCALAR
        if isinstance(node, _CONTAINERS):
            return Holds.CONTAINER
        if isinstance(node, ast.Call):
            name = getattr(node.func, "id", "")
            if name in _SCALAR_CALLS or getattr(node.func, "attr", "") in _SCALAR_MEMBERS:
                return Holds.SCALAR
            return Holds.CONTAINER if name in _CONTAINER_CALLS else Holds.ANYTHING
        if isinstance(node, ast.BinOp):
            sides = self._of(node.left, holds), self._of(node.right, holds)
            return Holds.CONTAINER if Holds.CONTAINER in sides else max(sides)
        if isinstance(node, ast.UnaryOp):
            return self._of(node.operand, holds)
        if isinstance(node, ast.IfExp):
            return max(self._of(node.body, holds), self._of(node.orelse, holds))
        if isinstance(node, ast.Subscript):
            return Holds.ANYTHING if self._of(node.value, holds) else Holds.SCALAR
        return Holds.SCALAR if getattr(node, "attr", "") in ("shape", "ndim") else Holds.ANYTHING

    def target(self, node: ast.expr | None) -> Target:
        """Whose memory an expression may share."""
        if self._targets is None:
            self._targets = self._trace_aliases()
        found = [self._target(name, self._targets) for name in _roots(node)]
        return next((each for each in found if each is not Target.LOCAL), Target.LOCAL)

    def _target(self, name: str, known: dict[str, Target]) -> Target:
        return known.get(name) or (Target.LOCAL if self.is_local(name) else Target.STATE)

    def _trace_aliases(self) -> dict[str, Target]:
        aliases: dict[str, list[str]] = {}
        for name, bindings in self.bindings.items():
            for value, _ in bindings:
                for root in _roots(value):
                    aliases.setdefault(root, []).append(name)
        found = {self.receiver: Target.STATE}
        outer = [name for name in aliases if name == self.receiver or not self.is_local(name)]
        for target, pending in (
            (Target.ARGUMENT, [*self.parameters - {self.receiver}]),
            (Target.STATE, [alias for name in outer for alias in aliases[name]]),
        ):
            for name in pending:
                if name not in found:
                    found[name] = target
                    pending += aliases.get(name, ())
        return found


def _roots(node: ast.expr | None) -> list[str]:
    """The variables that an expression may be a part or a view of."""
    roots, pending = [], [node]
    for each in pending:
        if isinstance(each, ast.Name):
            roots.append(each.id)
        elif getattr(each, "attr", "") in _SCALAR_MEMBERS:
            continue
        elif isinstance(each, ast.Attribute | ast.Subscript | ast.Starred | ast.NamedExpr):
            pending.append(each.value)
        elif isinstance(each, ast.IfExp):
            pending += [each.body, each.orelse]
        elif isinstance(each, ast.Tuple | ast.List):
            pending += each.elts
        elif isinstance(each, ast.Call):
            pending += _may_return(each)
    return roots


def _may_return(call: ast.Call) -> list[ast.expr]:
    """A function may give a view of its first argument, and a method of its receiver."""
    callee = call.func
    if isinstance(callee, ast.Name):
        return call.args if callee.id == "zip" else call.args[:1]
    if not isinstance(callee, ast.Attribute) or getattr(callee.value, "id", "") == "self":
        return []
    name = callee.attr
    is_new = name in ("clone", *_SCALAR_MEMBERS) or name.startswith("new") or name.endswith("_like")
    return [] if is_new else [callee.value, *call.args[:1]]
