"""A scratch project, and the ways to run the linter in it."""

import io
import os
import re
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

from inplace_lint.frontends.command import main

START_METHODS = ("fork", "forkserver", "spawn")

_CONCISE = re.compile(r"^(?:\./)?(.+?:\d+:\d+): (\w+) ", re.M)


def succeed(*command, cwd=None):
    # A hook that runs these tests must not have them commit to its own repository.
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def git(*arguments, cwd):
    return succeed("git", *arguments, cwd=cwd)


@dataclass(frozen=True)
class Run:
    status: int
    out: str
    err: str

    @property
    def found(self):
        """Such as `["main.py:7:1 IPL102"]`, from output in flake8's format."""
        return [f"{place} {code}" for place, code in _CONCISE.findall(self.out)]

    @property
    def codes(self):
        return [each.split()[-1] for each in self.found]

    @property
    def files(self):
        return [each.split(":")[0] for each in self.found]


@dataclass(frozen=True)
class Workspace:
    root: Path

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def configure(self, settings, folder="."):
        self.write(f"{folder}/pyproject.toml", f"[tool.inplace-lint]\n{settings}\n")

    def command(self, *arguments):
        """In this process, which saves starting Python and importing libcst."""
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            try:
                status = main(arguments)
            except SystemExit as stop:
                status = stop.code
        return Run(status, out.buffer.getvalue().decode(), err.getvalue())

    def check(self, *arguments):
        return self.command("check", "--output-format=concise", *arguments)

    def execute(self, *command, stdin="", env=None):
        done = subprocess.run(
            command, cwd=self.root, input=stdin.encode(), capture_output=True, env=env, timeout=600
        )
        return Run(done.returncode, done.stdout.decode(), done.stderr.decode())

    def python(self, *arguments, **options):
        return self.execute(sys.executable, *arguments, **options)

    def flake8(self, *arguments, stdin=""):
        return self.python("-m", "flake8", "-j1", *arguments, stdin=stdin)

    def with_start_method(self, method, main_module, *arguments):
        program = (
            f"import multiprocessing, sys; multiprocessing.set_start_method({method!r});"
            f"from {main_module} import main; sys.exit(main())"
        )
        return self.python("-c", program, *arguments)

    def modules_loaded_by(self, main_module, *arguments):
        program = (
            f"import sys; from {main_module} import main; main();"
            "print(*sys.modules, file=sys.stderr)"
        )
        return set(self.python("-c", program, *arguments).err.splitlines()[-1].split())
