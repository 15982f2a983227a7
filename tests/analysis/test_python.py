"""Functions, classes, containers and statements, as researchers use them."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

# Writing `saved()` fails, and writing `spare()` does not.
PRELUDE = """
linear = nn.Linear(4, 4)
x = torch.randn(2, 4)
def saved():
    return linear(x).tanh()
def spare():
    return linear(x)
def finish(y):
    y += 1  # blame IPL102
    y.sum().backward()
make = saved  # bug
make = spare  # safe
"""

FUNCTIONS = """
=== closure-and-nonlocal
def outer():
    y = saved()
    def replace():
        nonlocal y
        y = make()
    replace()
    return y
finish(outer())
=== star-arguments
def pick(*args, key=None, **kwargs):
    return kwargs[key] if key else args[-1]
finish(pick(*[x, saved()], **{"key": "y", "y": make()}))
=== default-bound-at-definition
makers = []
for each in (make, saved):
    makers.append(lambda each=each: each())
finish(makers[0]())
=== default-bound-at-def
def build():
    chosen = make
    def run(maker=chosen):
        return maker()
    chosen = saved
    return run
finish(build()())
=== wrapping-decorator
import functools
def copied(times):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return function(*args, **kwargs).clone()  # safe
            return function(*args, **kwargs)  # bug
        return wrapper
    return decorate
@copied(1)
def run():
    return saved()
finish(run())
=== class-as-decorator
class Replaced:
    def __init__(self, function):
        self.function = function
    def __call__(self):
        return make()
finish(Replaced(saved)())
=== context-manager
from contextlib import contextmanager
@contextmanager
def frozen(module):
    module.requires_grad_(False)  # safe
    try:
        yield module
    finally:
        module.requires_grad_(True)
with frozen(linear):
    y = saved()
finish(y.requires_grad_().clone())  # safe
finish(y)  # bug
=== chosen-context
import contextlib, sys
@contextlib.contextmanager
def quiet():
    with torch.no_grad():
        yield
with quiet() if len(sys.argv) < 5 else torch.no_grad():
    linear.weight += 1
finish(make())
=== context-manager-as-decorator
from contextlib import contextmanager
@contextmanager
def quiet():
    with torch.no_grad():
        yield
@quiet()
def reset():
    linear.weight.zero_()
reset()
finish(make())
=== exit-stack
from contextlib import ExitStack
with ExitStack() as stack:
    stack.enter_context(torch.no_grad())
    linear.weight.zero_()
finish(make())
=== null-context
from contextlib import nullcontext
with nullcontext(make()) as y:
    finish(y)
=== single-dispatch
from functools import singledispatch
@singledispatch
def protect(value):
    return value
@protect.register(torch.Tensor)
def _(value):
    return value.clone()
finish(protect(saved()))  # safe
finish(saved())  # bug
=== generator-with-delegation
def inner():
    yield make()
def outer():
    yield from inner()
for y in outer():
    finish(y)
=== walrus-in-comprehension
y = saved()
outputs = [y := make() for _ in range(2)]
finish(y)
=== reduce
from functools import reduce
finish(reduce(lambda y, f: f(), [saved, make], x))
=== name-from-globals
finish(globals()["make"]())
"""

CLASSES = """
=== diamond
class Base:
    def run(self):
        return saved()
class Left(Base):
    def run(self):
        return super().run()
class Right(Base):
    def run(self):
        return make()
class Both(Left, Right):
    pass
finish(Both().run())
=== property-with-setter
class Box:
    @property
    def value(self):
        return self._value
    @value.setter
    def value(self, new):
        self._value = new.clone()  # safe
        self._value = new  # bug
box = Box()
box.value = saved()
finish(box.value)
=== custom-setattr
class Box:
    def __setattr__(self, name, value):
        value = value.clone()  # safe
        object.__setattr__(self, name, value)
box = Box()
box.value = saved()
finish(box.value)
=== class-attribute-set-later
class Base:
    maker = saved
class Child(Base):
    pass
Child.maker()
Base.maker = make
finish(Child.maker())
=== class-attribute-set-by-flag
import sys
class Settings:
    copies = False
copies = len(sys.argv) < 5
if copies:
    Settings.copies = True
y = saved()
if Settings.copies and not copies:
    y += 1
finish(make())
=== dataclass
from dataclasses import dataclass, field, replace
@dataclass
class Output:
    y: torch.Tensor
    extras: list = field(default_factory=list)
finish(replace(Output(saved()), y=make()).y)
=== named-tuple
from typing import NamedTuple
class Output(NamedTuple):
    first: torch.Tensor
    second: torch.Tensor
finish(Output(saved(), second=saved())._replace(second=make()).second)
=== enum
from enum import Enum, auto
class Mode(Enum):
    SAVED = "saved"
    OTHER = "other"
mode = Mode("other")
if mode is Mode.OTHER and mode.value == "other" and Mode["OTHER"].name == "OTHER":
    finish(make())
else:
    finish(saved())
=== enum-with-auto
import enum
class Mode(enum.Enum):
    SAVED = enum.auto()
    OTHER = enum.auto()
mode = Mode.OTHER
finish(saved() if mode == Mode.SAVED else make())
=== attribute-dict
class Config(dict):
    __getattr__ = dict.__getitem__
    __setattr__ = dict.__setitem__
config = Config(saves=True)
config.saves = False
finish(saved() if config["saves"] or config.saves else make())
=== attribute-dict-by-methods
class Config(dict):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.__dict__ = self
config = Config({"saves": False})
finish(saved() if config.saves else make())
=== dict-subclass-that-copies
class Store(dict):
    def __setitem__(self, key, value):
        value = value.clone()  # safe
        super().__setitem__(key, value)
store = Store()
store["y"] = saved()
finish(store["y"])
=== list-subclass-that-copies
class Store(list):
    def append(self, value):
        value = value.clone()  # safe
        super().append(value)
store = Store()
store.append(saved())
finish(store[0])
=== config-from-keywords
class Config:
    def __init__(self, **options):
        self.__dict__.update(options)
finish(saved() if Config(saves=False).saves else make())
=== custom-truth
class Switch:
    def __bool__(self):
        return False
finish(saved() if Switch() else make())
=== custom-equality
class Name:
    def __eq__(self, other):
        return other == "make"
finish(make() if Name() == "make" else saved())
=== equal-dataclasses
from dataclasses import dataclass
@dataclass
class Size:
    width: int
finish(make() if Size(1) == Size(1) else saved())
=== empty-dict-equality
options = {}
finish(make() if options == {} else saved())
=== identity-of-lists
first, second = [], []
finish(saved() if first is second else make())
=== new-chooses-the-class
class Maker:
    def __new__(cls):
        return make
    def __call__(self):
        return saved()
finish(Maker()())
=== callable-attribute-on-the-class
class Holder:
    maker = staticmethod(make)
    @classmethod
    def build(cls):
        return cls()
finish(Holder.build().maker())
"""

STATEMENTS = """
=== missing-key
try:
    y = {"saved": saved}["other"]()
    y = saved()
except KeyError:
    y = make()
finish(y)
=== missing-attribute
class Holder:
    pass
y = saved()
try:
    Holder().layer
except AttributeError:
    y = make()
finish(y)
=== raise-in-callee
def check():
    raise ValueError
y = saved()
try:
    check()
    y += 1
except ValueError:
    pass
y.sum().backward()
finish(make())
=== second-handler
try:
    raise KeyError
except ValueError:
    y = saved()
except KeyError:
    y = spare()
finish(y)
finish(make())
=== exit-guards-the-write
import sys
def run(copies):
    y = saved()
    if not copies:
        sys.exit(0)
    if copies:
        y = y.clone()
    finish(y)
run(len(sys.argv) < 5)
finish(make())
=== match-mapping
match {"kind": "other"}:
    case {"kind": "saved"}:
        y = saved()
    case _:
        y = spare()
finish(y)
finish(make())
=== match-values
match ("other", 2):
    case ("saved", _) | (_, 1):
        y = saved()
    case (str(), count) if count > 1:
        y = make()
finish(y)
=== sorted-list
names = ["saved", "make"]
names.sort()
finish({"saved": saved, "make": make}[names[0]]())
=== sorted-by-key
options = [(2, saved), (1, make)]
finish(sorted(options, key=lambda pair: pair[0])[0][1]())
=== sorted-in-reverse
name = sorted(["a", "b"], reverse=True)[0]
finish(saved() if name == "a" else make())
=== sets-drop-repeats
y = make()
for each in {1, 1}:
    finish(y)
=== set-operations
wanted = {"saved", "make"}
wanted.discard("saved")
finish(saved() if "saved" in wanted else make())
=== slice-assignment
makers = [saved, saved]
makers[1:] = [make]
finish(makers[1]())
=== dict-from-keys
makers = dict.fromkeys(["a", "b"], make)
finish(makers["b"]())
=== dict-from-zip
finish(dict(zip("ab", (saved, make))).get("b", saved)())
=== starred-target
first, *middle, last = saved, make, saved
finish(middle[0]())
=== argparse-switch
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--saves", action="store_true")
args = parser.parse_args(["--saves"])
y = saved() if args.saves else spare()
if args.saves:  # safe
    y = y.clone()  # safe
finish(y)
=== input-of-an-op-is-not-none
unseen = eval("torch.ones(2)" * 1 if len(dir()) else "None")
torch.relu(unseen)
present = [each for each in (unseen, spare(), saved()) if each is not None]
finish(present[1])  # safe
finish(present[2])  # bug
=== argparse-number-given-as-text
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--phase", type=int, default="400")
y = saved() if parser.parse_args([]).phase == 400 else spare()
y = y.clone()  # safe
finish(y)
=== argparse-exclusive-switches
import argparse
parser = argparse.ArgumentParser()
group = parser.add_mutually_exclusive_group()
group.add_argument("--saves", action="store_true")
group.add_argument("--writes", action="store_true")
args = parser.parse_args([])
y = saved() if args.saves else spare()
if args.writes:
    finish(y)
finish(make())
=== argparse-set-defaults
import argparse
parser = argparse.ArgumentParser()
parser.add_argument("--maker", default="saved")
parser.set_defaults(maker="make")
finish(saved() if parser.parse_args([]).maker == "saved" else make())
=== itertools
import itertools
for first, second in itertools.product([saved], itertools.islice([make, saved], 1)):
    finish(second())
=== random-choice
import random
finish(random.choice([make, make])())
=== chain-from-iterable
from itertools import chain
finish(list(chain.from_iterable([[saved], [make]]))[1]())
"""

MISSES = dict.fromkeys(("null-context", "slice-assignment"), "not modelled yet")


@twins(FUNCTIONS + CLASSES + STATEMENTS, PRELUDE, MISSES)
def test_linter_agrees_with_pytorch(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
