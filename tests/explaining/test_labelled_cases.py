"""The real traceback of each labelled bug leads to its blamed line."""

import pytest

from inplace_lint.explaining.inquiry import Inquiry
from tests.case_files import BUGGY_CASES
from tests.explaining.ranks import MESSAGE, TRACEBACK, failing
from tests.pytorch import old_torch_python


@pytest.fixture(scope="module")
def bugs(tmp_path_factory):
    cases = [each for each in BUGGY_CASES if old_torch_python() or not each.needs_old_torch]
    folder = tmp_path_factory.mktemp("bugs")
    found = [failing(e.bug, folder / e.name, old_torch=e.needs_old_torch) for e in cases]
    assert found.count(None) < 0.15 * len(cases)
    return list(filter(None, found))


def share_first(bugs, log):
    missed = [each.folder.name for each in bugs if each.rank(log) != 1]
    print(f"first in {len(bugs) - len(missed)} of {len(bugs)}; not in {missed}")
    return 1 - len(missed) / len(bugs)


def test_the_first_suspect_is_a_blamed_line(bugs):
    assert share_first(bugs, TRACEBACK) >= 0.9


def test_it_usually_is_even_from_the_message_and_the_text_alone(bugs, monkeypatch):
    """Most files of a large project are not analysed."""
    monkeypatch.setattr(Inquiry, "analyse", lambda self, check: None)
    assert share_first(bugs, MESSAGE) >= 0.8
