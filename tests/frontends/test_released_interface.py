"""All that 0.1.0 promised. Later releases may add to it, and nothing here may change."""

import inspect
import io
import json
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml

import inplace_lint
from tests.frontends.programs import BUG, CELLS, DDP_BUG, REPAIRED, SAFE_WRITE, notebook

RULE_NAMES = {
    "IPL001": "file-not-analysed",
    "IPL101": "inplace-layer-overwrites-saved",
    "IPL102": "augmented-assignment-overwrites-saved",
    "IPL103": "index-assignment-overwrites-saved",
    "IPL104": "writing-call-overwrites-saved",
    "IPL105": "leaf-written",
    "IPL106": "forbidden-view-written",
    "IPL201": "step-before-backward",
    "IPL202": "state-written-before-backward",
    "IPL203": "backward-through-freed-graph",
    "IPL301": "state-carried-without-detach",
    "IPL302": "graph-outlives-iteration",
    "IPL401": "ddp-broadcast-overwrites-buffer",
    "IPL501": "hidden-write-corrupts-gradient",
    "IPL901": "inplace-flag",
    "IPL902": "inplace-write",
    "IPL903": "retained-graph",
    "IPL904": "batchnorm-under-ddp",
}
SELECTION = "select=None, ignore=(), torch_version=None"
SIGNATURES = {
    "check": f"(*paths, {SELECTION}",
    "check_source": f"(source, path='<source>', *, {SELECTION}",
    "trace": "(stream=None",
    "Diagnostic": "(code, problem, advice, location, steps=(), fix=None",
    "Location": "(path, line, column, end_line, end_column, source='', "
    "cell=None, line_in_file=None",
}
PLACE = {"path": "main.py", "cell": None, "line": 7, "column": 1, "end_line": 7, "end_column": 9}


def test_names():
    assert {*SIGNATURES, "UsageError", "__version__"} <= set(inplace_lint.__all__)
    assert issubclass(inplace_lint.UsageError, ValueError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_new_parameters_come_last_and_are_optional(name):
    parameters = inspect.signature(getattr(inplace_lint, name)).parameters.values()
    signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    assert str(signature).startswith(SIGNATURES[name])
    added = str(signature).removeprefix(SIGNATURES[name]).rstrip(")").split(", ")
    assert all("=" in each for each in added if each not in ("", "*"))


def test_diagnostic(project):
    path = project.write("main.py", BUG)
    (found,) = inplace_lint.check(path, select="IPL1", ignore=["IPL101"], torch_version="2.5")
    assert {key: getattr(found.location, key) for key in PLACE} == {**PLACE, "path": path}
    assert (found.code, str(found.location)) == ("IPL102", "main.py:7:1")
    assert found.message == f"{found.problem}; {found.advice}"
    assert [step.location.line for step in found.steps if step.label] == [6, 7, 8]
    assert found.fix.is_safe and found.fix.title and found.fix.replacements[0].location.line == 7


def test_trace(project):
    path, stream = project.write("main.py", BUG), io.StringIO()
    with inplace_lint.trace(stream) as found, pytest.raises(RuntimeError, match="inplace"):
        exec(compile(BUG, path, "exec"), {})
    (report,) = found.reports
    assert (report.code, report.carried, found.blind_spots) == ("IPL102", None, [])
    assert (report.saved.line, report.written.line, report.written.path) == (6, 7, str(path))
    assert report.headline and report.advice and str(report) in stream.getvalue()


def test_rules_keep_their_codes_and_names(project):
    for code, name in RULE_NAMES.items():
        assert project.command("rule", name).out.startswith(f"## {code} {name}\n")


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        ("", "IPL102 IPL401"),
        ("--select IPL1", "IPL102"),
        ("--select=IPL,IPL902 b.py c.py", "IPL401 IPL902"),
        ("--extend-select IPL902 --ignore IPL102,IPL4 b.py c.py", "IPL902"),
        ("--torch-version 2.12 --statistics", "IPL102"),
        ("-j 1 --no-cache --force-exclude a.py", "IPL102"),
        ("--jobs 1 --cache-dir elsewhere --stdin-filename unused.py c.py", ""),
        ("--fix", "IPL401"),
        ("--fix --unsafe-fixes", ""),
    ],
)
def test_options(project, arguments, codes):
    for name, text in {"a.py": BUG, "b.py": DDP_BUG, "c.py": SAFE_WRITE}.items():
        project.write(name, text)
    run = project.check(*arguments.split())
    assert (run.status, run.codes) == (1 if codes else 0, codes.split())


def test_settings(project):
    for name in ("a.py", "ignored.py", "excluded.py"):
        project.write(name, BUG)
    project.write("b.py", DDP_BUG)
    project.configure("""
        select = ["IPL4"]
        extend-select = ["IPL1"]
        ignore = ["IPL101"]
        per-file-ignores = { "ignored.py" = ["IPL102"] }
        exclude = ["excluded.py"]
        torch-version = "2.12"
    """)
    assert project.check().files == ["a.py"]


def test_output_formats(project):
    def output(*arguments):
        return project.command("check", *arguments).out

    project.write("main.py", BUG)
    assert output() == output("--output-format=full")
    assert output().startswith("IPL102 ") and "\n --> main.py:7:1\n" in output()
    assert output("--output-format=concise").startswith("main.py:7:1: IPL102 ")
    assert output("--output-format=github").startswith(
        "::error title=inplace-lint (IPL102),file=main.py,line=7,endLine=7,col=1,endColumn=9::"
    )
    assert output("--diff").startswith("--- a/main.py\n+++ b/main.py\n")
    (finding,) = json.loads(output("--output-format=json"))
    assert finding.items() >= {"code": "IPL102", "name": RULE_NAMES["IPL102"], **PLACE}.items()
    assert finding["message"] and finding["steps"][0].keys() >= {"label", *PLACE}
    assert finding["fix"].keys() >= {"title", "safe", "edits"}
    assert finding["fix"]["edits"][0].keys() >= {"replacement", *PLACE}
    log = json.loads(output("--output-format=sarif"))
    (result,) = log["runs"][0]["results"]
    assert (log["version"], result["ruleId"], result["level"]) == ("2.1.0", "IPL102", "error")
    assert result.keys() >= {"locations", "relatedLocations", "codeFlows", "fixes"}
    project.write("main.py", REPAIRED)
    project.write("cells.ipynb", notebook(*CELLS))
    assert project.check().found == ["cells.ipynb:cell 3:1:1 IPL102"]


def test_commands_and_plugin(project):
    assert project.command("--version").out == f"inplace-lint {inplace_lint.__version__}\n"
    assert project.command("server", "--stdio", "--help").status == 0
    assert project.command("check", "missing.py").status == 2
    project.write("script.py", "import sys\nsys.exit(int(sys.argv[1]))\n")
    for target in (["script.py"], ["-m", "script"]):
        assert project.python("-m", "inplace_lint", "run", *target, "7").status == 7
    project.write("main.py", BUG + DDP_BUG)
    assert project.flake8("--select=IPL", "--ipl-torch-version=2.12").codes == ["IPL102"]


def test_entry_points_and_hooks():
    points = {(each.group, each.name) for each in distribution("inplace-lint").entry_points}
    assert points >= {("console_scripts", "inplace-lint"), ("flake8.extension", "IPL")}
    assert "lsp" in distribution("inplace-lint").metadata.get_all("Provides-Extra")
    hooks = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_bytes())
    assert {hook["id"] for hook in hooks} >= {"inplace-lint", "inplace-lint-fix"}
