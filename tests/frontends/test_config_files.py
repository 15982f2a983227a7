"""What the user sees of config files: conditions, steps, bad files and the cache."""

import json
import os

import pytest

from inplace_lint import budgets
from tests.frontends.programs import CONFIGURED

CHOSEN = CONFIGURED.replace('"config.yaml"', "sys.argv[1]")
UNREADABLE = "gave up because a config file could not be read"


def findings(project, *paths):
    return json.loads(project.command("check", "--output-format=json", *paths).out)


def configured_at(finding):
    steps = [each for each in finding["steps"] if each["label"] == "configured here"]
    return [(os.path.basename(each["path"]), each["line"]) for each in steps]


def test_a_config_that_the_code_names_is_a_step_of_a_certain_finding(project):
    project.write("main.py", CONFIGURED)
    project.write("config.yaml", "# Tanh was worse\nwidth: 2\nact: Tanh\n")
    (finding,) = findings(project)
    assert finding["condition"] is None
    assert configured_at(finding) == [("config.yaml", 3)]
    assert "act: Tanh" in project.command("check").out


def test_the_configs_that_fail_are_the_condition(project):
    project.write("main.py", CHOSEN)
    for name, act in {"a": "GELU", "b": "Tanh", "c": "Sigmoid"}.items():
        project.write(f"runs/{name}.yaml", f"act: {act}\n")
    project.write("environment.yml", "name: Tanh\ndependencies: [torch]\n")
    (finding,) = findings(project)
    assert finding["condition"] == "the config is `runs/b.yaml` or `runs/c.yaml`"
    assert configured_at(finding) == [("b.yaml", 1)]


def test_a_bug_under_any_config_has_no_condition(project):
    project.write("main.py", CHOSEN.replace("out += 1", "out = out.exp()\nout += 1"))
    project.write("a.yaml", "act: GELU\n")
    assert [each["condition"] for each in findings(project)] == [None]


def test_another_option_of_a_hydra_group_is_the_condition(project):
    project.write(
        "main.py",
        """
import hydra, torch

@hydra.main(config_path="conf", config_name="train")
def main(config):
    out = hydra.utils.instantiate(config.act)(torch.nn.Linear(2, 2)(torch.ones(2)))
    out += 1
    out.sum().backward()

main()
""",
    )
    project.write("conf/train.yaml", "defaults:\n  - act: smooth\n")
    project.write("conf/act/smooth.yaml", "_target_: torch.nn.GELU\n")
    project.write("conf/act/squash.yaml", "_target_: torch.nn.Tanh\n")
    (finding,) = findings(project)
    assert finding["condition"] == "it is run with `act=squash`"
    assert configured_at(finding) == [("squash.yaml", 1)]


def test_an_option_in_a_config_is_not_switched_off_in_the_code(project):
    source = """
import hydra, torch

with hydra.initialize("."):
    hydra.utils.instantiate(hydra.compose("a"))(torch.nn.Linear(2, 2)(torch.ones(2))).backward()
"""
    project.write("main.py", source)
    layers = "  - _target_: torch.nn.Tanh\n  - _target_: torch.nn.ReLU\n    inplace: true\n"
    project.write("a.yaml", f"_target_: torch.nn.Sequential\n_args_:\n{layers}")
    (finding,) = findings(project)
    assert configured_at(finding) == [("a.yaml", 5)]
    assert "inplace=False" not in json.dumps(finding)


def test_more_configs_than_are_run_is_said(project):
    project.write("main.py", CHOSEN)
    for number in range(2 * budgets.CONFIGS_RUN):
        project.write(f"{number}.yaml", f"act: GELU\nmodel: kind{number}\n")
    assert "only some of the project's configs were tried" in project.check("--statistics").err


@pytest.mark.parametrize(
    "content",
    ["\ufeffname: modèle\r\nact: Tanh\r\n".encode(), b"act: Tanh\nother: !include 'x.yaml'\n"],
)
def test_files_as_people_save_them(project, content):
    project.write("main.py", CONFIGURED)
    project.write("config.yaml", content)
    (finding,) = findings(project)
    assert len(configured_at(finding)) == 1


def doubling(first: str, others: str) -> str:
    lines = [f"a{n}: &a{n} " + others.replace("*", f"*a{n - 1}") for n in range(1, 60)]
    return "\n".join([f"a0: &a0 {first}", *lines])


BAD_YAML = {
    "broken": "act: [Tanh",
    "not text": b"act: Tanh\n\xff\xfe\x00",
    "huge": "act: Tanh\n" + "# padding\n" * budgets.CONFIG_BYTES,
    "holds itself": "act: Tanh\nloop: &loop [*loop]",
    "aliases double": "act: Tanh\n" + doubling("[1]", "[*, *]"),
    "merges double": "act: Tanh\n" + doubling("{x: 1}", "{<<: [*, *]}"),
    "deep": "act: Tanh\ndeep: " + "[" * 50_000,
    "belies its tag": "act: Tanh\nday: !!timestamp never",
    "list as a key": "act: Tanh\n[1]: 2",
    "two documents": "act: Tanh\n---\nact: GELU",
}


@pytest.mark.parametrize("name", BAD_YAML)
def test_bad_yaml_is_a_counted_give_up(project, name):
    project.write("main.py", CONFIGURED)
    project.write("config.yaml", BAD_YAML[name])
    run = project.check("--statistics")
    assert (run.status, run.codes) == (0, [])
    assert UNREADABLE in run.err


def test_a_tag_is_never_run(project):
    project.write("main.py", CONFIGURED)
    project.write("config.yaml", "act: Tanh\nmade: !!python/object/apply:os.mkdir [made]\n")
    assert project.check().codes == ["IPL102"]
    assert not (project.root / "made").exists()


MMENGINE = "mmengine.Config.fromfile('a.py')"
BAD_FILES = {
    "deep json": ("json.load(open('a.json'))", {"a.json": "[" * 100_000}),
    "long number": ("json.load(open('a.json'))", {"a.json": "1" * 100_000}),
    "broken toml": ("tomllib.load(open('a.toml', 'rb'))", {"a.toml": "act = "}),
    "broken python": (MMENGINE, {"a.py": "model = dict(\n"}),
    "bases in a circle": (MMENGINE, {"a.py": "_base_ = 'b.py'", "b.py": "_base_ = ['a.py'] * 2"}),
    "defaults in a circle": (
        "hydra.initialize('.') and hydra.compose('a')",
        {"a.yaml": "defaults: [b, b]", "b.yaml": "defaults: [a, a]"},
    ),
    "yacs in a circle": (
        "yacs.config.CfgNode().merge_from_file('a.yaml')",
        {"a.yaml": "_BASE_: a.yaml"},
    ),
}


def loading(project, expression):
    imports = "import hydra, json, mmengine, omegaconf, tomllib, yacs.config\n"
    source = CONFIGURED.replace('yaml.safe_load(open("config.yaml"))', expression)
    project.write("main.py", imports + source)
    return project.check("--statistics", "main.py")


@pytest.mark.parametrize("name", BAD_FILES)
def test_other_bad_files_are_counted_give_ups(project, name):
    expression, files = BAD_FILES[name]
    for path, text in files.items():
        project.write(path, text)
    run = loading(project, expression)
    assert (run.status, run.codes) == (0, [])
    assert UNREADABLE in run.err


@pytest.mark.parametrize(
    "others",
    [
        "a: ${b}\nb: ${a}",
        "a: {b: '${a}'}",
        "a: '${" + "${" * 300,
        "a0: xx\n" + "\n".join(f"a{n}: ${{a{n - 1}}}${{a{n - 1}}}" for n in range(1, 60)),
        "\n".join(f"a{n}: ${{a{n + 1}}}" for n in range(5_000)),
    ],
    ids=["circle", "holds itself", "unclosed", "doubles", "long chain"],
)
def test_bad_interpolations_leave_the_other_settings(project, others):
    project.write("a.yaml", "act: Tanh\n" + others + "'" * others.endswith("{"))
    load = "omegaconf.OmegaConf.to_container(omegaconf.OmegaConf.load('a.yaml'))"
    assert loading(project, load).codes == ["IPL102"]


def test_the_cache_notices_a_changed_config(project):
    project.write("main.py", CONFIGURED)
    assert project.check().codes == []
    for act, codes in [("Tanh", ["IPL102"]), ("GELU", []), ("ReLU", ["IPL102"])]:
        project.write("config.yaml", f"act: {act}\n")
        assert project.check().codes == codes
    (project.root / "config.yaml").unlink()
    assert project.check().codes == []


def test_the_cache_notices_another_config_to_choose(project):
    project.write("main.py", CHOSEN)
    project.write("runs/a.yaml", "act: GELU\n")
    assert project.check().codes == []
    project.write("runs/new/b.yaml", "act: Tanh\n")
    assert project.check().codes == ["IPL102"]
