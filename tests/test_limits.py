"""Input past the limits is refused by name, and awkward input below them keeps its findings."""

import pytest

from inplace_lint import budgets
from inplace_lint.engine import Engine
from inplace_lint.entries.running import run_all
from inplace_lint.give_ups import Reason
from inplace_lint.project.modules import Project
from inplace_lint.syntax import limits, lowering
from inplace_lint.syntax.depth import estimated_depth
from inplace_lint.syntax.outline import outline
from tests.frontends.programs import BUG
from tests.frontends.workspace import Workspace
from tests.linting import lint_file, lint_source

NEWER_SYNTAX = {
    "type parameters": "def first[T](items: list[T]) -> T:\n    return items[0]\n",
    "type alias": "type Pair = tuple[int, int]\n",
    "nested quotes": 'label = f"{names["a"]}"\n',
    "template string": 'label = t"{name}"\n',
    "bare exception list": "try:\n    import a\nexcept ImportError, OSError:\n    pass\n",
    "lazy import": "lazy from json import dumps\n",
    "unpacking comprehension": "flat = [*row for row in rows]\n",
}
BLOCK = """\
import torch
from torch import nn

@register
class Block(nn.Module):
    def __init__(self):
        super().__init__(); self.layer = nn.Linear(4, 4)

    def forward(self, x):
        out = torch.relu(self.layer(x))
        out += x
        return out
"""
# So that a blow-up fails its test, and does not take the machine with it.
CAPPED_CHECK = """\
import resource, sys
from inplace_lint.frontends.command import main
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
sys.exit(main(["check", "--no-cache", "--output-format=concise", "main.py"]))
"""


def before_bug(code):
    return BUG.replace("out = ", f"{code}\nout = ", 1)


def codes(findings):
    return [finding.code for finding in findings]


def flags(count):
    return "".join(f"if options.flag{n}:\n    x = x * {n}\n" for n in range(count))


def elifs(count):
    branches = "".join(f"elif options.kind == {n}:\n    y = x * {n}\n" for n in range(count))
    return f"if options.kind is None:\n    y = x\n{branches}"


def nested_loops(count):
    heads = "".join(f"{' ' * n}for i{n} in range(options.size):\n" for n in range(count))
    return f"{heads}{' ' * count}y = x * 2\n"


def statements(count):
    return "y = torch.tanh(layer(x))\n" * count


TOO_DEEP = {
    "terms": "y = " + " + ".join(["x"] * 8_000),
    "terms on many lines": "y = (" + "\n + ".join(["x"] * 200_000) + ")",
    "chained calls": "y = x" + ".t()" * 4_000,
    "signs": "y = " + "-" * 8_000 + "x",
    "elifs": elifs(2_500),
    "parentheses": "y = " + "(" * 3_000 + "x" + ")" * 3_000,
}
AWKWARD = {
    "flags": flags(200),
    "nested loops": nested_loops(18),
    "elifs": elifs(900),
    "terms": "y = " + " + ".join(["x"] * 900),
    "chained calls": "y = x" + ".t()" * 400,
    "recursion": "def f(n):\n    return f(n + 1) + f(n + 2)\nf(0)",
    "mutual recursion": "def f(n):\n    return g(n)\ndef g(n):\n    return f([n])\nf(x)",
    "endless generator": "def f():\n    while True:\n        yield from f()\nlist(f())",
    "recursive property": "class A:\n    @property\n    def a(self):\n        return self.a\nA().a",
    "recursive getattr": "class A:\n    def __getattr__(self, n):\n        return self.b\nA().a",
    "own base": "class A(A):\n    pass\nA().a",
    "list in itself": "a = [x]\na.append(a)\nb = a == [a]\nstr(a)\ntorch.stack(a)\nsum(a)",
    "list in itself, copied": "import copy\na = [x]\na.append(a)\ncopy.deepcopy(a)",
    "dict in itself": "a = {}\na['a'] = a\nb = a == {'a': a}\ntorch.save(a, 'a')",
    "module in itself": "m = nn.Sequential()\nm.append(m)\nlist(m.parameters())\nm.train()\nm(x)",
    "list that grows as it is read": "a = [x]\nfor b in a:\n    a.append(b)",
    "doubled list": "a = [x]\n" + "a = a + a\n" * 60,
    "doubled tuple": "a = (1,)\n" + "a = (a, a)\n" * 60 + "b = {a: a == a}\ntorch.cat(a)",
    "doubled string": "a = 'ab'\n" + "a = f'{a}{a}'\n" * 60,
    "doubled by percent": "a = 'ab'\n" + "a = '%s%s' % (a, a)\n" * 60,
    "doubled by join": "a = 'ab'\n" + "a = a.join([a, a])\n" * 60,
    "doubled by replace": "a = 'aa'\n" + "a = a.replace('a', a)\n" * 60,
    "doubled by format": "a = 'ab'\n" + "a = '{}{}'.format(a, a)\n" * 60,
    "repeated list": "a = [x] * 10**10\nb = [] * 10**19",
    "repeated string": "a = 'ab' * 10**10",
    "power": "a = 9**9**9\nb = 1 << 10**12\nc = pow(9, 10**10)\nd = round(5, -10**10)",
    "range": "a = list(range(10**30))\nfor b in range(10**18):\n    len(range(10**19))",
    "range literal": f"a = list(range({10**30}))\nb = range({10**30})[::2]\nlen(b)",
    "pieces": "a = x.chunk(10**10)\nb = nn.ModuleList([layer for _ in range(10**10)])",
    "long number": "a = " + "9" * 5_000,
    "infinity": "a = int(1e999)\nb = round(1e999 - 1e999)\nc = range(1e999)",
    "long string": "a = '" + "ab " * 300_000 + "'\na.split()",
    "format specs": "a = f'{1:9999999999}' + '{:9999999999}'.format(1) + '%9999999999d' % 1",
    "padding": "a = 'a'.zfill(10**10) + 'a'.ljust(10**10) + format(1, '9999999999')",
}
REFUSED_BY_LIBCST = {
    "annotated parentheses": "(y): int = 1",
    "lone backslash": "if x:\n    \\\n    y = 1",
    "adjacent strings": "y = (" + "'a' " * 3_500 + ")",
}
BAD_FILES = {
    "syntax error": b"import torch\ndef helper(:\n",
    "null byte": b"import torch\n\0\n",
    "not text": b"import torch\n\xff\xfe\n",
    "unknown encoding": b"# coding: nothing\nimport torch\n",
    "too deep": before_bug(TOO_DEEP["terms"].replace("y =", "helper =")).encode(),
    "refused by libcst": before_bug("(helper): int = 1").encode(),
}


@pytest.mark.parametrize("prefix", ["", NEWER_SYNTAX["lazy import"]], ids=["plain", "newer"])
@pytest.mark.parametrize("name", TOO_DEEP)
def test_deep_code_is_refused(name, prefix):
    (finding,) = lint_source(prefix + before_bug(TOO_DEEP[name]))
    assert finding.code == "IPL001"
    assert ("Python's limit" if name == "parentheses" else "limit of 2,000") in finding.message


@pytest.mark.parametrize(
    ("filler", "count", "limit"),
    [
        ("#", limits.MAX_CHARACTERS, "5,000,000 characters"),
        ("a = 1\n", limits.MAX_LINES, "300,000 lines"),
        ("1,", limits.MAX_COMMAS + 1, "1,200,000 commas"),
    ],
)
def test_long_file_is_refused(filler, count, limit):
    (finding,) = lint_source(BUG + filler * count)
    assert finding.code == "IPL001"
    assert f"limit of {limit}" in finding.message


@pytest.mark.parametrize(
    "data",
    [f"table = [{'1.5, ' * 30_000}]", "".join(f"v{n} = {n}\n" for n in range(25_000))],
    ids=["literal", "assignments"],
)
def test_generated_data_keeps_the_finding_and_its_line(data):
    (plain,), (finding,) = lint_source(before_bug("pass")), lint_source(before_bug(data))
    assert (finding.code, finding.place.line) == ("IPL102", plain.place.line + data.count("\n"))


def test_deep_code_does_not_stop_flake8(tmp_path):
    """flake8's own checks overflow on such files, so they reach the plugin as imports."""
    project = Workspace(tmp_path)
    project.write("terms.py", TOO_DEEP["terms"])
    project.write("calls.py", TOO_DEEP["chained calls"])
    project.write("a.py", before_bug("import calls, terms\nprint(calls.y, terms.y)"))
    project.write("b.py", BUG)
    run = project.flake8("-j2", "--select=IPL", "a.py", "b.py")
    assert (run.codes, run.err) == (["IPL102", "IPL102"], "")


def test_wide_code_is_not_taken_for_deep():
    rows = "    (-1.5, f(a.b), '((('),  # ((\n" * 3_000
    assert estimated_depth(f"table = [\n{rows}]\n" + "a = b + c\n" * 3_000) < 10


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_code_keeps_the_finding(name, tmp_path):
    project = Workspace(tmp_path)
    project.write("main.py", before_bug(f"if options.awkward:\n{indented(AWKWARD[name])}"))
    run = project.python("-c", CAPPED_CHECK)
    assert (run.codes, run.status) == (["IPL102"], 1), run


def indented(code):
    return "".join(f"    {line}\n" for line in code.splitlines())


def steps_for(source, folder):
    path, project = folder / "main.py", Project()
    path.write_text(source)
    runs = list(run_all(project, project.read(path), notes_holders=False))
    assert runs
    assert not any(run.failure or run.torch.vm.spent > budgets.STEPS for run in runs)
    return sum(run.torch.vm.effort.steps for run in runs)


@pytest.mark.parametrize(("make", "size"), [(flags, 20), (elifs, 20), (statements, 200)])
def test_ten_times_the_input_is_about_ten_times_the_work(make, size, tmp_path):
    small, large = (steps_for(before_bug(make(n)), tmp_path) for n in (size, 10 * size))
    assert large <= 15 * small


NETWORK = """\
import sys
import torch
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 4)
    def forward(self, x):
        return self.layer(x).tanh()
net = Net()
"""


def ops_run(source, folder):
    (path := folder / "main.py").write_text(NETWORK + source)
    (run,) = run_all(project := Project(), project.read(path), notes_holders=False)
    return sum(each.name == "Tensor.tanh" for each in run.torch.applications)


def test_loops_around_a_training_step_add_up_and_do_not_multiply(tmp_path):
    source = """\
for seed in range(10):
    for epoch in range(10):
        for i, x in enumerate(torch.load("batches")):
            net(x).sum().backward()
            if i % 100 == 0:
                print(f"{seed} {epoch}")
"""
    assert ops_run(source, tmp_path) == 4


def test_inference_is_skipped_under_a_flag_and_after_a_metric(tmp_path):
    source = """\
out = net(torch.ones(4))
out.sum().backward()
print(out.softmax(0).max(0))
if len(sys.argv) > 1:
    with torch.no_grad():
        net(torch.ones(4))
"""
    assert ops_run(source, tmp_path) == 1


def test_a_block_of_lazy_exports_is_not_read_through(tmp_path):
    names = [f"model{number}" for number in range(budgets.STAR_IMPORTS + 1)]
    for name in names:
        (tmp_path / f"{name}.py").write_text("size = 1\n")
    stars = "".join(f"    from .{name} import *\n" for name in names)
    (path := tmp_path / "__init__.py").write_text(f"if TYPING:\n{stars}else:\n    load()\n")
    assert tmp_path / "model0.py" not in Engine().check(path).dependencies


def test_passes_through_a_retained_graph_do_not_walk_it_again(tmp_path):
    def nodes_walked(count):
        step = "h = layer(h).tanh()\nh.sum().backward(retain_graph=True)\n"
        start = "import torch\nlayer, h = torch.nn.Linear(4, 4), torch.ones(4)\n"
        (path := tmp_path / "main.py").write_text(start + step * count)
        (run,) = run_all(project := Project(), project.read(path), notes_holders=False)
        return sum(len(each.nodes) for each in run.torch.graph.backwards)

    assert nodes_walked(400) <= 1.5 * nodes_walked(100)


def test_long_chain_of_subclasses_keeps_the_finding(tmp_path):
    chain = "".join(f"class B{n + 1}(B{n}):\n    pass\n" for n in range(60))
    forward = "    def forward(self, x):\n        h = x.exp()\n        h += 1\n        return h\n"
    source = (
        f"import torch\nclass B0(torch.nn.Module):\n    pass\n{chain}class Last(B60):\n{forward}"
    )
    report = report_for(source, tmp_path)
    assert codes(report.findings) == ["IPL102"]
    assert {each.reason for each in report.give_ups} == {Reason.BASE_CLASSES}


def test_deeper_loops_do_not_double_the_work(tmp_path):
    small, large = (steps_for(before_bug(nested_loops(n)), tmp_path) for n in (9, 18))
    assert large <= 6 * small


@pytest.mark.parametrize("name", REFUSED_BY_LIBCST)
def test_refusal_by_libcst_is_named(name):
    (finding,) = lint_source(before_bug(REFUSED_BY_LIBCST[name]))
    assert (finding.code, finding.place.line) == ("IPL001", 6)
    assert "libcst cannot parse it" in finding.message


@pytest.mark.parametrize("name", NEWER_SYNTAX)
def test_classes_beside_newer_syntax_are_entry_points(name):
    (finding,) = lint_source(BLOCK + NEWER_SYNTAX[name])
    assert (finding.code, finding.place.line, finding.place.column) == ("IPL102", 11, 8)


@pytest.mark.parametrize(
    "source", [BLOCK, BUG, nested_loops(3) + elifs(3), "a, b = c = 1; d = 2\n"]
)
def test_newer_syntax_leaves_the_outline_as_it_was(source, tmp_path):
    def shape(units):
        return [(u.line, u.text, u.kind, u.names, u.header, shape(u.members or ())) for u in units]

    with_newer = outline(tmp_path, source + NEWER_SYNTAX["lazy import"])
    assert shape(with_newer.units[:-1]) == shape(outline(tmp_path, source).units)


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_file_costs_its_importer_nothing(name, tmp_path):
    (tmp_path / "bad.py").write_bytes(BAD_FILES[name])
    (tmp_path / "main.py").write_text(before_bug("from bad import helper\nhelper(1)"))
    engine = Engine()
    assert codes(engine.check(tmp_path / "bad.py").findings) == ["IPL001"]
    assert codes(engine.check(tmp_path / "main.py").findings) == ["IPL102"]


def report_for(source, folder):
    (folder / "main.py").write_text(source)
    return Engine().check(folder / "main.py")


def test_costly_bookkeeping_in_another_file_is_given_up(tmp_path):
    table = "".join(f"    table[{n}] = len(table) + {n}\n" for n in range(500))
    (tmp_path / "registry.py").write_text(f"def describe(table):\n{table}")
    report = report_for(
        before_bug("from registry import describe" + "\ndescribe({})" * 200), tmp_path
    )
    assert codes(report.findings) == ["IPL102"]
    assert (report.entry_points_narrowed, report.entry_points_cut_short) == (1, 0)


def test_costly_constructor_leaves_steps_for_training(tmp_path):
    layers = "        self.layer = nn.Linear(4, 4)\n" * 300
    (tmp_path / "parts.py").write_text(
        f"from torch import nn\nclass Part:\n    def __init__(self):\n{layers}"
    )
    agent = "class Agent:\n    def __init__(self):\n" + "        self.part = Part()\n" * 200
    report = report_for(before_bug(f"from parts import Part\n{agent}Agent()"), tmp_path)
    assert codes(report.findings) == ["IPL102"]
    assert (report.entry_points_narrowed, report.entry_points_cut_short) == (1, 0)


def test_long_list_of_costly_models_is_sampled(tmp_path):
    layers = "    x = torch.nn.Linear(4, 4)(x)\n" * 1500
    trial = f"def trial(name):\n    x = torch.ones(4)\n{layers}    x.sum().backward()\n"
    report = report_for(before_bug(f"{trial}for name in {[*'abcde']}:\n    trial(name)"), tmp_path)
    assert codes(report.findings) == ["IPL102"]
    assert (report.entry_points_narrowed, report.entry_points_cut_short) == (1, 0)


def test_import_cycles(tmp_path):
    (tmp_path / "a.py").write_text("from b import *\nfrom b import f, B\nclass A(B): pass\n")
    (tmp_path / "b.py").write_text("from a import *\nfrom a import f, A\nclass B(A): pass\n")
    (tmp_path / "main.py").write_text(before_bug("import a, main\na.f(a.A(), a.g, main.x)"))
    assert codes(lint_file(tmp_path / "main.py")) == ["IPL102"]


@pytest.mark.parametrize("error", [MemoryError, RecursionError, BaseException])
def test_any_failure_becomes_a_finding(error, monkeypatch):
    def fail(*arguments):
        raise error("failed")

    monkeypatch.setattr(lowering.Lowering, "visit_Module", fail)
    assert codes(lint_source(BUG)) == ["IPL001"]


def test_unseen_optimizers_are_settled_after_the_budget_is_spent(tmp_path, monkeypatch):
    monkeypatch.setattr(budgets, "STEPS", 1_000)
    step = "    model(x).sum().backward()\n    opt1.step()\n    opt2.step()\n"
    report = report_for("def train(model, opt1, opt2, x):\n" + step * 200, tmp_path)
    assert (report.findings, report.entry_points_cut_short) == ((), 1)


def test_record_keeps_its_fields_if_its_check_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(budgets, "STEPS_IN_IMPORTS", 0)
    (tmp_path / "outputs.py").write_text(
        "class Output:\n    def __post_init__(self):\n        pass\n"
    )
    source = """\
import dataclasses, torch, outputs
@dataclasses.dataclass
class Boxes(outputs.Output):
    corners: torch.Tensor
class Head(torch.nn.Module):
    def forward(self, x):
        corners = x.sigmoid()
        corners += 1
        return Boxes(corners)
"""
    report = report_for(source, tmp_path)
    assert (codes(report.findings), report.entry_points_narrowed) == (["IPL102"], 1)
