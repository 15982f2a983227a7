"""Twins of any number of files, written as one text with tagged lines.

`=== name` starts a program, and `--- path` starts another of its files. A line that ends in
`# bug` or `# safe` belongs to that twin alone. `# blame` marks where the report must stand, and
`# bug blame` does both. Every Python file starts by importing `torch` and `nn`.
"""

import re

from tests.analysis.twins import MAIN, Program, parametrize

_IMPORTS = "import torch\nfrom torch import nn\n"
_TAG = re.compile(r"  # (?=\w)(bug|safe)? ?(blame)?$")


def twins(programs: str, before: str = "", misses: dict[str, str] | None = None):
    """Parametrize a test with both twins of each program. `before` heads each `main.py`."""
    pairs = {
        name: (_side(before + text, "bug"), _side(before + text, "safe"))
        for name, text in _sections(programs, "===").items()
    }
    return parametrize(pairs, misses)


def _sections(text: str, marker: str) -> dict[str, str]:
    parts = re.split(rf"^{marker} (.*)\n", text, flags=re.M)[1:]
    names = parts[::2]
    assert len(set(names)) == len(names), f"a name is used twice: {names}"
    return dict(zip(names, parts[1::2], strict=True))


def _side(program: str, kind: str) -> Program:
    files, blamed = {}, set()
    for name, text in _sections(f"--- {MAIN}\n{program}", "---").items():
        lines = []
        for line in (_IMPORTS + text if name.endswith(".py") else text).splitlines():
            tag = _TAG.search(line)
            if not tag or tag[1] in (None, kind):
                lines.append(_TAG.sub("", line))
                if tag and tag[2]:
                    blamed.add((name, len(lines)))
        files[name] = "\n".join(lines) + "\n"
    return Program(files.pop(MAIN), frozenset(blamed), files)
