"""Only the edited bytes of a file change."""

import os
import signal
import stat
import tempfile

import pytest

from inplace_lint.engine import Engine, Options
from inplace_lint.fixes import files, fix_sources

PROGRAM = """\
import torch
def loss_of(x):
    h = torch.nn.Linear(4, 4)(x).sigmoid()
    label = 'é'; h += 1  # café
    g = h.exp()
    g[0] = 0
    return g.sum()
loss_of(torch.ones(4)).backward()
"""
FIXED = PROGRAM.replace("h += 1", "h = h + 1").replace("    g[0]", "    g = g.clone()\n    g[0]")

SPELLINGS = {
    "plain": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "mixed": lambda text: text.replace("\n", "\r\n", 3).encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "two-spellings": lambda text: (
        b"# coding: cp932\n# \x87\x90\n" + text.replace("é", "e").encode()
    ),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "form-feed-line": lambda text: text.replace("def ", "\f\ndef ").encode(),
    "form-feed-before-code": lambda text: text.replace("    label", "\f    label").encode(),
    "other-line-breaks": lambda text: text.replace("'é'", "'\u2028\x85😀'").encode(),
    "no-final-newline": lambda text: text.rstrip().encode(),
}


def fix_file(path) -> int:
    original = files.read(path)
    fixed = fix_sources(Engine(Options()), {path: original.text}, lambda finding: True, False)
    files.write(original, fixed.texts[path])
    return fixed.count


@pytest.fixture
def path(tmp_path):
    (tmp_path / "train.py").write_bytes(PROGRAM.encode())
    return tmp_path / "train.py"


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_the_rest_of_the_file_is_kept(path, spell):
    path.write_bytes(spell(PROGRAM))
    assert fix_file(path) == 2
    assert path.read_bytes() == spell(FIXED)


def test_second_run_does_not_touch_the_file(path):
    fix_file(path)
    inode = path.stat().st_ino
    assert fix_file(path) == 0
    assert path.stat().st_ino == inode


def test_mode_is_kept(path):
    path.chmod(0o751)
    fix_file(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o751


def test_symlink_is_followed(path):
    link = path.with_name("link.py")
    link.symlink_to(path.name)
    fix_file(link)
    assert link.is_symlink()
    assert path.read_bytes() == FIXED.encode()


def test_file_that_changed_is_left_alone(path):
    original = files.read(path)
    path.write_text("newer = True\n")
    with pytest.raises(files.ChangedOnDiskError):
        files.write(original, FIXED)
    assert path.read_text() == "newer = True\n"


def test_deleted_file_is_not_brought_back(path):
    original = files.read(path)
    path.unlink()
    with pytest.raises(files.ChangedOnDiskError):
        files.write(original, FIXED)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("moment", [(tempfile, "mkstemp"), (os, "fsync"), (os, "replace")])
def test_ctrl_c_waits_for_the_file_to_be_whole(path, monkeypatch, moment):
    step = getattr(*moment)

    def interrupted(*arguments, **options):
        result = step(*arguments, **options)
        signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(*moment, interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    with pytest.raises(KeyboardInterrupt):
        files.write(files.read(path), FIXED)
    signal.signal(signal.SIGINT, before)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == FIXED.encode()


def test_failed_write_leaves_nothing_behind(path, monkeypatch):
    def fail(descriptor):
        raise OSError("the disk is full")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="full"):
        files.write(files.read(path), FIXED)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == PROGRAM.encode()


@pytest.mark.parametrize("content", [b"# coding: nonesuch\n", b"x = 1\n\n\xff"])
def test_undecodable_file_is_refused(path, content):
    path.write_bytes(content)
    with pytest.raises(UnicodeError):
        files.read(path)
