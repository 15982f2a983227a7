"""Hands files, notebooks and unsaved buffers to the engine."""

import ast
from dataclasses import replace
from pathlib import Path

from ..engine import Engine
from ..findings import Report, could_not_analyse
from ..options import Options
from ..project import notebooks
from ..project.modules import fingerprint
from ..project.settings import Job
from ..syntax.limits import UnreadableError
from .analysis import Analysis


class Checker:
    """Files under different settings need different engines. All of them see the same buffers."""

    def __init__(self) -> None:
        self._engines: dict[Options, Engine] = {}
        self._buffers: dict[Path, str] = {}

    def engine_for(self, job: Job) -> Engine:
        options = job.options
        if options not in self._engines:
            engine = self._engines[options] = Engine(options)
            for path, text in self._buffers.items():
                engine.project.set_buffer(path, text)
        return self._engines[options]

    def set_buffer(self, path: Path, text: str | None) -> None:
        if text is None:
            self._buffers.pop(path, None)
        else:
            self._buffers[path] = text
        for engine in self._engines.values():
            engine.project.set_buffer(path, text)

    def refresh(self) -> None:
        for engine in self._engines.values():
            engine.project.refresh()

    def check(self, job: Job, text: str | None = None) -> Analysis:
        """`text` stands in for the file. A buffer is Python whatever its name."""
        if notebooks.is_notebook(job.path) and job.path not in self._buffers:
            return self.check_notebook(job, text)
        return self.check_python(job, text)

    def check_notebook(self, job: Job, text: str | None) -> Analysis:
        return _check_notebook(self.engine_for(job), job, text)

    def check_python(self, job: Job, text: str | None, tree: ast.Module | None = None) -> Analysis:
        engine = self.engine_for(job)
        return Analysis(job, engine.check(job.path, text, tree=tree), engine.project, text)


def _check_notebook(engine: Engine, job: Job, text: str | None) -> Analysis:
    try:
        content = job.path.read_bytes() if text is None else text.encode()
        notebook = notebooks.Notebook(content.decode("utf-8-sig"))
    except OSError as error:
        return _refused(engine, job, f"it cannot be read ({error.strerror})")
    except UnicodeError:
        return _refused(engine, job, "it is not UTF-8, as a notebook must be")
    except UnreadableError as error:
        return _refused(engine, job, str(error), error.line)
    report = engine.check(job.path, notebook.program, describe_line=notebook.describe_line)
    report = replace(report, dependencies={**report.dependencies, job.path: fingerprint(content)})
    return Analysis(job, report, engine.project, notebook.program, notebook)


def _refused(engine: Engine, job: Job, reason: str, line: int = 1) -> Analysis:
    finding = could_not_analyse(job.path, reason, line)
    return Analysis(job, Report((finding,)), engine.project, "")
