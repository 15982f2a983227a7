"""Each rule's record is complete, and its examples do what it says."""

import re
from pathlib import Path

import pytest

import inplace_lint
from inplace_lint.rules.catalogue import RULES
from inplace_lint.rules.manual import render_manual
from tests import pytorch

MANUAL = Path(__file__).parent.parent / "rules.md"

FAILURES = {
    "IPL001": "SyntaxError",
    "IPL101": pytorch.OVERWRITTEN,
    "IPL102": pytorch.OVERWRITTEN,
    "IPL103": pytorch.OVERWRITTEN,
    "IPL104": pytorch.OVERWRITTEN,
    "IPL105": pytorch.LEAF_WRITTEN,
    "IPL106": pytorch.FORBIDDEN_VIEW,
    "IPL201": pytorch.OVERWRITTEN,
    "IPL202": pytorch.OVERWRITTEN,
    "IPL203": pytorch.FREED,
    "IPL301": pytorch.FREED,
    "IPL302": pytorch.FREED,
    "IPL401": pytorch.OVERWRITTEN,
    "IPL501": "AssertionError: wrong gradient",
    "IPL601": pytorch.NO_GRAPH,
    "IPL602": "AssertionError: never trained",
}
ON_OLD_TORCH = {"IPL401", "IPL904"}

each_code = pytest.mark.parametrize("code", RULES)
each_code_on_its_torch = pytest.mark.parametrize(
    "code",
    [pytest.param(c, marks=pytorch.OLD_TORCH_MARKS if c in ON_OLD_TORCH else ()) for c in RULES],
)


def test_manual_is_current():
    assert MANUAL.read_text(encoding="utf-8") == render_manual(), (
        "run: python -m inplace_lint.rules.manual > rules.md"
    )


def test_every_code_in_the_source_has_a_record():
    sources = Path(inplace_lint.__file__).parent.rglob("*.py")
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    assert set(re.findall(r"\bIPL\d{3}\b", text)) == set(RULES)


def test_names_are_unique():
    assert len({rule.name for rule in RULES.values()}) == len(RULES)


@each_code_on_its_torch
def test_bad_example_does_what_the_rule_says(code):
    outcome = pytorch.run_source(RULES[code].bad, old_torch=code in ON_OLD_TORCH)
    if RULES[code].is_opt_in:
        assert outcome.error is None, outcome.traceback
    else:
        assert outcome.failed_with(FAILURES[code]), outcome.traceback


@each_code_on_its_torch
def test_good_example_runs(code):
    outcome = pytorch.run_source(RULES[code].good, old_torch=code in ON_OLD_TORCH)
    assert outcome.error is None, outcome.traceback


def test_ddp_example_fails_only_on_an_old_torch():
    too_old = pytorch.installed_torch() < pytorch.FIRST_TORCH_WITHOUT_DDP_ERROR
    assert pytorch.run_source(RULES["IPL401"].bad).failed_with(pytorch.OVERWRITTEN) == too_old


def codes_in(source, *select):
    return [found.code for found in inplace_lint.check_source(source, select=["IPL", *select])]


def family_of(code):
    return "IPL9" if RULES[code].is_audit else code


@each_code
def test_bad_example_gets_exactly_its_code(code):
    assert codes_in(RULES[code].bad, family_of(code)) == [code]


@each_code
def test_good_example_is_quiet(code):
    assert codes_in(RULES[code].good, family_of(code)) == []


@pytest.mark.parametrize("code", [code for code, rule in RULES.items() if rule.is_opt_in])
def test_opt_in_rules_are_off_by_default(code):
    assert codes_in(RULES[code].bad) == []
