"""Gathers the bugs that a module's entry points show, as far as its real callers bear them out."""

from ..entries.running import Run
from ..project.modules import Project, SourceModule
from .callers import Callers
from .conditions import Condition
from .diagnosis import Diagnosis
from .judging import Judgement
from .namesakes import rests_on_wrong_guess


class Bugs:
    def __init__(self, project: Project, module: SourceModule) -> None:
        self.callers = Callers(project, module)
        self._cleared: dict[object, Diagnosis] = {}
        self.real: dict[object, Diagnosis] = {}
        self._runs: list[Run] = []  # whose state the diagnoses point into

    @property
    def latent(self) -> list[Diagnosis]:
        """Those that need a caller which the project does not have."""
        return [each for key, each in self._cleared.items() if key not in self.real]

    def add(self, run: Run, judgement: Judgement) -> None:
        self._runs += [run] if judgement.diagnoses else []
        for key, diagnosis in judgement.diagnoses.items():
            known = self.real.get(key)
            if run.is_superseded and _was_tried_with_configs(run, diagnosis.condition):
                if known:  # it fails whatever the config
                    known.condition = known.condition.shortened_by(diagnosis.condition)
            elif known:
                self.real[key] = _joined(known, diagnosis)
            elif (
                rests_on_wrong_guess(diagnosis)
                or (answer := self.callers.ask(run, diagnosis)).is_cleared
            ):
                self._cleared.setdefault(key, diagnosis)
            else:
                if answer.condition and not diagnosis.condition.is_certain:
                    diagnosis.condition = answer.condition
                diagnosis.runs += answer.runs
                self.real[key] = diagnosis


def _was_tried_with_configs(run: Run, condition: Condition) -> bool:
    """Those runs leave out the options that only override a config."""
    text, options = condition.text, run.torch.vm.configs.overrides
    return text is not None and not any(f"`{name}` is given" in text for name in options)


def _joined(known: Diagnosis, new: Diagnosis) -> Diagnosis:
    """One bug may show in several runs. It fails under the condition of each."""
    is_plainer = len(new.condition.ways[0]) < len(known.condition.ways[0])
    kept, other = (new, known) if is_plainer else (known, new)
    kept.condition = kept.condition.either(other.condition)
    kept.runs += other.runs
    return kept
