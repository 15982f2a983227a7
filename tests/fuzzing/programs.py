"""Grafts a program's own pieces, and odd ones, into places where they do not belong."""

import ast
import copy
import random
from functools import cache

from tests import differential
from tests.case_files import CASES_FOLDER

_EXPRESSIONS = """\
None; True; 0; -1; 10**10; 1e999; ''; b'a'; ...; 1j; (); []; {}; [_, _]; (_,); {_}; {_: _}; {**_}
[*_]; _[_]; _[_:_:_]; _[::0]; _[-9]; _[..., None]; _(); _(_); _(*_, **_); _ + _; _ * _; _ % _; -_
_ @ _; _ | _; not _; _ < _ < _; _ in _; _ is _; _ == _; _ and _; _ if _ else _; lambda: _; f'{_}'
[_ for x in _ if _]; {x: _ for x, y in _}; (x := _); (yield _); _.data; _.grad; _.T; _.shape
_.weight; _.__class__; _.__dict__; super(); super(_, _); len(_); range(_); range(_, _, _); int(_)
zip(_, _); enumerate(_, _); sum(_); max(_, _); sorted(_); dict(_); list(_); map(_, _); next(_)
getattr(_, _); setattr(_, _, _); isinstance(_, _); type(_); reversed(_); _.append(_); _.pop(_)
_.insert(_, _); _.get(_); _.items(); _.update(_); _.split(_); _.format(_); _.join(_); _.chunk(_)
_.add_(_); _.backward(_); _.step(); _.detach(); _.to(_); _.apply(_); _.parameters(); _.train(_)
_.load_state_dict(_); _.register_buffer(_, _); _.register_forward_hook(_); _.requires_grad_(_)
torch.cat(_); torch.add(_, _, out=_); torch.autograd.grad(_, _); torch.einsum(_, _)
nn.Sequential(_); nn.ModuleList(_); nn.ModuleDict(_); nn.ReLU(_); nn.LSTM(_, _); nn.Parameter(_)
torch.optim.SGD(_); nn.parallel.DistributedDataParallel(_); torch.set_grad_enabled(_)"""
_STATEMENTS = [
    *("x = _", "x += _", "_[_] = _", "_.data = _", "_[_] *= _", "x, *y = _", "x, y = _", "del x"),
    *("del _[_]", "return _", "break", "continue", "raise _", "assert _", "global x", "nonlocal x"),
    *("if _: _", "for x in _: _", "while _: _", "with _ as x: _", "class x(_): _"),
    *("@_\ndef x(y=_): _", "try: _\nexcept _: _\nfinally: _", "from . import x"),
    "match _:\n case [x, 1] | None: _\n case int() if _: _",
]


def program(seed: int) -> str:
    """A generated program for an even seed, and a labelled case for an odd one, mutated."""
    dice = random.Random(f"fuzz {seed}")
    tree = ast.parse(dice.choice(_cases()) if seed % 2 else differential.program(seed // 2))
    pieces = [node for node in ast.walk(tree) if _is_value(node)] or [ast.Constant(0)]
    for _ in range(dice.randint(1, 8)):
        dice.choice([_replace_value, _replace_value, _change_block, _change_call])(
            tree, pieces, dice
        )
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


@cache
def _cases() -> list[str]:
    return [path.read_text(encoding="utf-8") for path in sorted(CASES_FOLDER.rglob("*.py"))]


def _is_value(node) -> bool:
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    return is_read and isinstance(node, ast.Name | ast.Attribute | ast.Call | ast.Constant)


def _value(pieces, dice):
    if dice.random() < 0.4:
        return copy.deepcopy(dice.choice(pieces))
    template = dice.choice(_EXPRESSIONS.replace("\n", "; ").split("; "))
    return _filled(template, pieces, dice).value


def _filled(template, pieces, dice):
    class Filling(ast.NodeTransformer):
        def visit_Name(self, node):
            if node.id != "_":
                return node
            return _value(pieces, dice) if dice.random() < 0.3 else _piece(pieces, dice)

    return Filling().visit(ast.parse(template).body[0])


def _piece(pieces, dice):
    return copy.deepcopy(dice.choice(pieces))


def _replace_value(tree, pieces, dice) -> None:
    holders = [node for node in ast.walk(tree) if not isinstance(node, ast.JoinedStr)]
    values = [child for node in holders for child in ast.iter_child_nodes(node) if _is_value(child)]
    old, new = dice.choice(values or [None]), _value(pieces, dice)

    class Replacing(ast.NodeTransformer):
        def visit(self, node):
            if isinstance(node, ast.JoinedStr):
                return node
            return new if node is old else self.generic_visit(node)

    Replacing().visit(tree)


def _change_block(tree, pieces, dice) -> None:
    blocks = [node.body for node in ast.walk(tree) if isinstance(getattr(node, "body", 0), list)]
    block = dice.choice(blocks)
    if dice.random() < 0.7:
        statement = _filled(dice.choice(_STATEMENTS), pieces, dice)
    else:
        statement = copy.deepcopy(dice.choice(dice.choice(blocks) or [ast.Pass()]))
    start = dice.randint(0, len(block))
    block[start : start + (dice.random() < 0.3)] = [statement]


def _change_call(tree, pieces, dice) -> None:
    if calls := [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        call = dice.choice(calls)
        start = dice.randint(0, len(call.args))
        call.args[start:] = [_value(pieces, dice) for _ in range(dice.randint(0, 2))]
