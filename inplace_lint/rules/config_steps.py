"""Points at the line of a config file that bears most on a finding."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from ..findings import Step
from ..index.reading import facts
from ..places import Place
from ..project.modules import SourceModule
from ..syntax.units import Unit
from .diagnosis import Diagnosis

_LABEL = "configured here"


def config_steps(diagnosis: Diagnosis) -> list[Step]:
    """The line that asks for the write, names the op that saves, or names what runs either.

    Failing those, one that sets an option of theirs; or the top of the config that was picked.
    """
    vm, hazard = diagnosis.runs[0].vm, diagnosis.hazard
    if not vm.configs.read:
        return []
    clues = [{"inplace"}] if hazard.write and hazard.write.chosen_at else []
    clues += [{hazard.node.operation.lower()}] if hazard.node else []
    options: list[set[str]] = []
    chains = [each.moment.nodes() for each in (hazard.write, hazard.node) if each]
    for depth in range(max(map(len, chains), default=0)):
        for at in (chain[depth].at for chain in chains if depth < len(chain)):
            found = facts(_outermost(vm.modules[at.unit.path].source, at.unit))
            clues.append({found.name.lower()})
            makers = [each for each in found.inner if each.name == "__init__"]
            options.append({name.lower() for each in makers for name in each.parameters})
    lines = [each for path, text in vm.configs.read.items() for each in _lines(path, text)]
    for words in clues + options:
        if place := next((place for place, held in lines if held & words), None):
            return [Step(_LABEL, place)]
    picked = {pick.choice for pick in vm.configs.picks.values()}
    return [Step(_LABEL, place) for place, _ in lines if str(place.path) in picked][:1]


def _outermost(source: SourceModule, unit: Unit) -> Unit:
    return next((each for each in source.units if unit in (each.members or ())), unit)


def _lines(path: Path, text: str) -> Iterator[tuple[Place, set[str]]]:
    """Each that is not a comment, with its words."""
    for number, line in enumerate(text.split("\n"), 1):
        line = line.partition("#")[0].rstrip()
        runs = groupby(line.lower(), lambda letter: letter.isalnum() or letter == "_")
        if words := {"".join(letters) for is_word, letters in runs if is_word}:
            yield Place(path, number, len(line) - len(line.lstrip()), number, len(line)), words
