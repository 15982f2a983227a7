"""The disk cache never changes what is reported."""

import json
import subprocess
import sys

import pytest

from inplace_lint.engine import Engine
from inplace_lint.frontends.diagnostics import Outcome
from inplace_lint.project import cache
from inplace_lint.project.plain_data import from_plain
from tests.frontends.programs import (
    BUG,
    CELLS,
    DDP_BUG,
    HARMLESS_LAYER,
    IMPORTER,
    REPAIRED,
    SAVING_LAYER,
    notebook,
)


@pytest.fixture
def analysed(monkeypatch):
    """The names of the files that reach the engine."""
    names, check = [], Engine.check

    def record(engine, path, *arguments, **options):
        names.append(path.name)
        return check(engine, path, *arguments, **options)

    monkeypatch.setattr(Engine, "check", record)
    return names


def entries(project):
    return list((project.root / cache.FOLDER_NAME).glob("[0-9a-f]*"))


@pytest.mark.parametrize("name", ["full", "json"])
def test_second_run_is_the_same_without_analysis(project, analysed, name):
    project.write("a.py", BUG)
    project.write("b.ipynb", notebook(*CELLS))
    first = project.command("check", f"--output-format={name}")
    assert project.command("check", f"--output-format={name}") == first
    assert analysed == ["a.py", "b.ipynb"]


def test_cached_run_loads_no_analysis(project):
    project.write("main.py", BUG)
    project.check()
    loaded = project.modules_loaded_by("inplace_lint.frontends.command", "check")
    assert "inplace_lint.project.cache" in loaded
    assert not loaded & {"libcst", "inplace_lint.engine", "inplace_lint.interpreter", "tqdm"}


def test_only_what_changed_is_analysed_again(project, analysed):
    project.write("a.py", BUG)
    project.write("b.py", BUG)
    project.write("c.ipynb", notebook(*CELLS))
    project.check()
    analysed.clear()
    project.write("a.py", REPAIRED)
    project.write("c.ipynb", notebook(*CELLS[:2]))
    assert project.check().files == ["b.py"]
    assert analysed == ["a.py", "c.ipynb"]


def test_imports_are_followed(project):
    project.write("main.py", IMPORTER)
    assert project.check("main.py").found == []
    layers = project.write("layers.py", SAVING_LAYER)
    assert project.check("main.py").found == ["main.py:6:1 IPL102"]
    project.write("layers.py", HARMLESS_LAYER)
    assert project.check("main.py").found == []
    project.write("layers.py", SAVING_LAYER)
    assert project.check("main.py").found == ["main.py:6:1 IPL102"]
    layers.unlink()
    assert project.check("main.py").found == []


def test_only_imported_names_count_in_a_folder_above(project, analysed):
    project.write("runs/first/a.py", IMPORTER)
    for change, is_analysed in [(None, True), ("runs/second/log.txt", False)]:
        if change:
            project.write(change, "")
        analysed.clear()
        assert project.check("runs/first/a.py").codes == []
        assert bool(analysed) == is_analysed
    project.write("runs/layers.py", SAVING_LAYER)
    assert project.check("runs/first/a.py").codes == ["IPL102"]


def test_settings_and_requirements_are_followed(project):
    project.write("main.py", DDP_BUG)
    assert project.check().codes == ["IPL401"]
    assert project.check("--select=IPL9").codes == ["IPL904"]
    assert project.check("--torch-version=2.12").codes == []
    project.write("requirements.txt", "torch>=2.12\n")
    assert project.check().codes == []


def test_another_version_starts_afresh(project, analysed, monkeypatch):
    project.write("main.py", BUG)
    project.check()
    monkeypatch.setattr(cache, "VERSION", "99.0")
    project.check()
    assert analysed == ["main.py", "main.py"]
    assert len(entries(project)) == 1


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-20], lambda old: old.replace(b"IPL102", b"IPL103")],
    ids=["emptied", "cut", "altered"],
)
def test_damaged_entry_is_a_miss(project, damage):
    project.write("main.py", BUG)
    first = project.check()
    (entry,) = entries(project)
    entry.write_bytes(damage(entry.read_bytes()))
    assert project.check() == first


def test_entry_is_json_and_must_fit_the_declared_types(project):
    project.write("main.py", BUG)
    project.check()
    _, plain = json.loads(entries(project)[0].read_bytes().partition(b"\n")[2])
    assert from_plain(Outcome, plain).diagnostics[0].code == "IPL102"
    with pytest.raises(TypeError):
        from_plain(Outcome, [plain[0], "many", *plain[2:]])


def test_cache_that_cannot_be_written_only_costs_time(project):
    project.write("main.py", BUG)
    project.write(cache.FOLDER_NAME, "a file is in the way")
    assert project.check().found == ["main.py:7:1 IPL102"]


def test_where_it_lives(project, monkeypatch):
    project.write("src/main.py", BUG)
    monkeypatch.chdir("src")
    project.check("--no-cache")
    project.check("--cache-dir=elsewhere")
    assert entries(project) == []
    assert project.read("src/elsewhere/.gitignore") == "*\n"
    project.check()
    assert len(entries(project)) == 1


def test_concurrent_runs(project):
    for number in range(8):
        project.write(f"main_{number}.py", BUG)
    command = [sys.executable, "-m", "inplace_lint", "check"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = {run.communicate()[0] for run in runs}
    assert outputs == {project.command("check").out, project.command("check", "--no-cache").out}
    assert len(outputs) == 1
    assert len(entries(project)) == 8
