"""The oldest torch that a project's files allow."""

import pytest

from inplace_lint.project.modules import Project
from inplace_lint.project.torch_version import declared_version, parse_version
from tests.frontends.programs import DDP_BUG

WHEEL = "https://example.invalid/whl/torch-2.12.0%2Bcpu-cp311-cp311-linux_x86_64.whl"
POETRY = "[tool.poetry.dependencies]\ntorch = "
LINUX, MAC = "sys_platform == 'linux'", "sys_platform == 'darwin'"


def bound(project, files):
    for name, content in files.items():
        project.write(name, content)
    version = declared_version(Project(), project.root / "src" / "main.py")
    return version and ".".join(map(str, version[:2]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("torch==2.12.0+cu126", "2.12"),
        ("Torch ~= 2.12.0  # pinned", "2.12"),
        ("torch[opt-einsum] (<3, >=2.12)", "2.12"),
        ("torch==2.12.*", "2.12"),
        ("torch===2.12.0", "2.12"),
        ("torch>=2.0,>=2.12,!=2.12.1", "2.12"),
        ("torch>=2.0\ntorch>=2.12", "2.12"),
        ("torch==2.12.0 \\\n  --hash=sha256:00 \\\n  --hash=sha256:11", "2.12"),
        ("# old \\\ntorch==2.12.0 -f https://example.invalid/whl", "2.12"),
        ("--pre\n-e .\nnot a line\ntorch>=2.12.0.dev1", "2.12"),
        (f"torch @ {WHEEL}#sha256=00", "2.12"),
        (f"{WHEEL} ; {LINUX}", "2.12"),
        ("torch @ git+https://example.invalid/pytorch.git@v2.12.0", "2.12"),
        (f"torch>=2.12; {LINUX}\ntorch==2.2.2; {MAC}", "2.2"),
        (f"torch>=2.5\ntorch>=2.12; {LINUX}", "2.5"),
        (f"torch>=2.12\ntorch<3; {MAC}", "2.12"),
        (f"torch>=2.12; {LINUX}\ntorch<2.3; {MAC}", None),
        (f"torch>=2.12; {LINUX}\ntorch; {MAC}", None),
        ("torch @ git+https://example.invalid/pytorch.git@main", None),
        ("torchvision>=3\ntorch-scatter==2.12\n# torch>=2.12", None),
        ("-r requirements.txt\n-r missing.txt\n-r 'open", None),
    ],
)
def test_requirements(project, text, expected):
    assert bound(project, {"requirements.txt": text}) == expected


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_requirements_as_windows_saves_them(project, encoding):
    text = "torch==2.12.0\r\n# café\r\n".encode(encoding)
    assert bound(project, {"requirements.txt": text}) == "2.12"


@pytest.mark.parametrize("option", ["-r ", "-r", "--requirement=", "-c ", "--constraint "])
def test_included_files(project, option):
    files = {"requirements.txt": f"torch\n{option}pins/a.in", "pins/a.in": "-r b.in"}
    assert bound(project, {**files, "pins/b.in": "torch==2.12"}) == "2.12"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('"^2.12"', "2.12"),
        ('">= 2.12 < 3"', "2.12"),
        ('"^2.12 || 2.5.1"', "2.5"),
        ('"*"', None),
        ('[{python = ">=3.11", version = "2.5.1"}, {python = "<3.11", version = "2.4"}]', "2.4"),
        ('[{version = "^2.12", platform = "linux"}, {version = "2.2.2"}]', "2.2"),
        ('[{version = "2.12.0", source = "a"}, {version = "2.12.0+cpu"}]', "2.12"),
        (f'{{url = "{WHEEL}"}}', "2.12"),
        ('{version = "^2.12", optional = true}', None),
        ("2.12", None),
    ],
)
def test_poetry(project, value, expected):
    assert bound(project, {"pyproject.toml": POETRY + value}) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.setuptools.dynamic]\ndependencies = {file = ["deps.in"]}'),
        ("pyproject.toml", '[tool.pixi.pypi-dependencies]\ntorch = {version = ">=2.12"}'),
        ("setup.cfg", "[options]\ninstall_requires =\n  numpy\n  torch>=2.12"),
        ("setup.cfg", "[options]\ninstall_requires = file: deps.in"),
        ("setup.py", "setup(install_requires=['torch>=2.12'], extras_require={'a': 'torch>=1'})"),
        ("setup.py", "A = ['numpy']\nA.append('torch>=2.12')\nsetup(install_requires=A + B)"),
        ("requirements/base.txt", "torch>=2.12"),
        ("requirements-gpu.txt", "torch>=2.12"),
        ("environment.yml", "dependencies:\n- python=3.11\n- pytorch=2.12.0=py3.11_cuda12.1_0"),
        ("environment.yaml", "dependencies: [pytorch-cuda=13.1, 'pytorch::pytorch >=2.12']"),
        ("environment.yml", "dependencies:\n- pip\n- pip:\n  - -r deps.in"),
        ("pixi.toml", '[target.linux-64.dependencies]\npytorch-gpu = "2.12.*"'),
        ("Pipfile", '[packages]\ntorch = "==2.12.0"'),
        ("Pipfile.lock", '{"default": {"torch": {"version": "==2.12.0"}}}'),
        ("uv.lock", '[[package]]\nname = "torch"\nversion = "2.12.0+cpu"'),
        ("pylock.toml", '[[packages]]\nname = "torch"\nversion = "2.12.0"'),
    ],
)
def test_other_files_whole_and_broken(project, name, text):
    assert bound(project, {name: text, "deps.in": "torch>=2.12"}) == "2.12"
    assert bound(project, {name: b"\xff[{:\n- \x00"}) is None


def test_which_file_decides(project):
    lock = '[[package]]\nname = "torch"\nversion = "2.13.0"'
    bare = '[project]\ndependencies = ["torch"]'
    assert bound(project, {"pyproject.toml": bare, "uv.lock": lock}) == "2.13"
    files = {"requirements/gpu.txt": "torch>=2.12", "requirements/mac.txt": "torch==2.2.2"}
    assert bound(project, files) == "2.2"
    assert bound(project, {"pyproject.toml": bare.replace("torch", "torch>=2.4")}) == "2.4"
    assert bound(project, {"src/requirements.txt": "torch<2"}) is None


def test_cache_sees_a_new_file_and_a_changed_include(project):
    project.write("main.py", DDP_BUG)
    project.write("requirements/docs.txt", "sphinx")
    project.write("pins.in", "torch>=2.12")
    assert project.check().codes == ["IPL401"]
    project.write("requirements/base.txt", "-r ../pins.in")
    assert project.check().codes == []
    project.write("pins.in", "torch>=2.5")
    assert project.check().codes == ["IPL401"]


@pytest.mark.parametrize("text", ["2.12", "v2.12.0", "2.12.x", "2.12.0a0+git12ab", " 2.12.1+cpu"])
def test_version_given_by_hand(text):
    assert parse_version(text)[:2] == (2, 12)
