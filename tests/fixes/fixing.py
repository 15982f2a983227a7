"""Fixes a program that is alone in its folder."""

import tempfile
from pathlib import Path

from inplace_lint.engine import Engine, Options
from inplace_lint.fixes import fix_sources


def fix_source(source: str, *, unsafe: bool = False) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "main.py")
        path.write_bytes(source.encode())
        fixed = fix_sources(Engine(Options()), {path: source}, lambda finding: True, unsafe)
    return fixed.texts[path]
