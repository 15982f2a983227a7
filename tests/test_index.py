"""The facts about definitions, and who uses whom."""

from textwrap import dedent, indent

import pytest

from inplace_lint.index.definitions import parts_of
from inplace_lint.index.facts import Form, Target
from inplace_lint.index.reading import facts, node_of, place_of
from inplace_lint.index.users import UserSearch
from inplace_lint.project.modules import Project, SourceModule

IMPORTS = "import operator\nimport torch.nn.functional as G\nfrom torch import relu_ as rectify\n"
WRITES = {
    "h = self.f(x); h += 1": (Form.OPERATOR, Target.LOCAL),
    "h = self.f(x); h[h == 0] = 0": (Form.ITEM, Target.LOCAL),
    "a, x[0] = 1, 2": (Form.ITEM, Target.ARGUMENT),
    "é = x.view(-1); é .mul_ (2)": (Form.METHOD, Target.ARGUMENT),
    "for row in x: row -= 1": (Form.OPERATOR, Target.ARGUMENT),
    "w = self.weight; w[0] *= 2": (Form.OPERATOR, Target.STATE),
    "total = 0; total += x; y = 1": (Form.OPERATOR, Target.LOCAL),
    "rectify(x)": (Form.FUNCTION, Target.ARGUMENT),
    "operator.iadd(x, 1)": (Form.FUNCTION, Target.ARGUMENT),
    "x.__setitem__(0, 1)": (Form.METHOD, Target.ARGUMENT),
    "G.relu(x, True)": (Form.FLAG, Target.ARGUMENT),
    "G.relu(self.f(x), inplace=self.fast)": (Form.OPTION, Target.LOCAL),
    "self.act.inplace = True": (Form.OPTION, Target.UNKNOWN),
}
NOT_WRITES = [
    "count = 0\nfor i in range(3): count += i * len(x)",
    "rows = []; rows += [x]; rows[0] = x",
    "size = x.shape[0]; size //= 2",
    "x['key'] = 1",
    "x += 'text'",
    "G.relu(x, inplace=False)",
    "x.requires_grad_()",
    "'h += 1'  # h.add_(1)",
]


def method_with(body, folder, keeps_tree):
    source = f"{IMPORTS}class A:\n    def forward(self, x):\n{indent(body, ' ' * 8)}\n"
    module = SourceModule(folder / "main.py", source)
    return (module.split() if keeps_tree else module.units)[-1].members[0]


@pytest.mark.parametrize("keeps_tree", [False, True])
@pytest.mark.parametrize("body", WRITES)
def test_write_is_found_with_its_node(body, keeps_tree, tmp_path):
    unit = method_with(body, tmp_path, keeps_tree)
    (write,) = facts(unit).writes
    assert (write.form, write.target) == WRITES[body]
    assert unit.place(node_of(unit, write).at) == place_of(unit, write)


@pytest.mark.parametrize("body", NOT_WRITES)
def test_what_cannot_write_a_tensor_is_left_out(body, tmp_path):
    assert facts(method_with(body, tmp_path, False)).writes == []


def test_newer_syntax_keeps_its_writes_and_calls(tmp_path):
    found = facts(method_with('y = t"{x}"\nx += G.relu(x)', tmp_path, False))
    assert [each.line for each in found.writes] == [7]
    assert "torch.nn.functional.relu" in found.calls


def test_definitions_count_wherever_they_stand(tmp_path):
    source = """\
        try:
            with context:
                def make():
                    class Inner(Base):
                        def forward(self): ...
        except ImportError:
            class Fallback: ...
    """
    (unit,) = SourceModule(tmp_path / "main.py", dedent(source)).units
    assert [each.name for each in facts(unit).nested()] == ["make", "Inner", "forward", "Fallback"]


PROJECT = {
    "pyproject.toml": "",
    "nets/__init__.py": "from .blocks import Block as Unit\n__all__ = ['Unit', 'Block']\n",
    "nets/blocks.py": "class Block:\n    def step(self): ...\nTABLE = {'a': Block}\n",
    "nets/more.py": "from .blocks import *\nclass Child(Block):\n    def other(self): ...\n",
    "train-v2.py": "import nets as n\ndef train():\n    n.Unit().step()\n",
    "late.py": "def load():\n    from nets import Unit as U\n    return U()\n",
    "named.py": "def build():\n    return getattr(anything, 'Block')\n",
    "picked.py": "import nets\ndef pick(name):\n    return getattr(nets, name)\n",
    "found.py": "import importlib\ndef find(name):\n    importlib.import_module('nets.' + name)\n",
    "namesake.py": "class Block: ...\ndef use(Unit):\n    return Block(), Unit()\n",
}


def test_users_through_imports_aliases_and_strings(tmp_path):
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    project = Project()
    block, _, _ = parts_of(project.read(tmp_path / "nets/blocks.py"))

    def names(found):
        return sorted(each.unit.names[0] for each in found)

    users = UserSearch(project, block.module.path).users_of(block, ("Block",))
    assert names(users.by_name) == ["Child", "TABLE", "load", "train"]
    assert (names(users.by_string), users.is_complete) == (["build"], True)
    assert names(users.by_lookup) == ["pick"]
    assert UserSearch(project, block.module.path).is_exported(block, ("Block",))
    assert {(part.unit.names[0], path.name) for part, path in users.by_import} == {
        ("find", "blocks.py"),
        ("find", "more.py"),
    }
    assert tmp_path / "namesake.py" in project.dependencies

    project.set_buffer(tmp_path / "named.py", "import nets\ndef edited():\n    nets.Unit()\n")
    users = UserSearch(project, block.module.path).users_of(block, ("Block",))
    assert "edited" in names(users.by_name)
