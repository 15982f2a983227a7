"""The formats for people: `full`, with source excerpts, and `concise`, as flake8 prints."""

from collections.abc import Sequence

from ...excerpts import BOLD, RED, Excerpt, printable, render
from ..diagnostics import Diagnostic, Location
from ..one_line import one_line


def paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if colour else text


def concise(diagnostics: Sequence[Diagnostic], colour: bool) -> str:
    return "".join(
        f"{paint(printable(str(each.location)), BOLD, colour)}: {paint(each.code, RED, colour)} "
        f"{one_line(each.message)}\n"
        for each in diagnostics
    )


def full(diagnostics: Sequence[Diagnostic], colour: bool) -> str:
    return "".join(f"{page(diagnostic, colour)}\n\n" for diagnostic in diagnostics)


def page(diagnostic: Diagnostic, colour: bool, notes: Sequence[str] = ()) -> str:
    here = diagnostic.location
    own = next((step for step in diagnostic.steps if str(step.location) == str(here)), None)
    excerpts = [_excerpt(here, own.label if own else "")]
    excerpts += [
        _excerpt(step.location, step.label) for step in diagnostic.steps if step is not own
    ]
    advice = [diagnostic.advice] if diagnostic.advice else []
    if fix := diagnostic.fix:
        flags = "--fix" if fix.is_safe else "--fix --unsafe-fixes"
        advice.append(f"fixable with `{flags}`: {fix.title}")
    return render(
        diagnostic.code,
        diagnostic.problem,
        excerpts,
        notes=notes,
        advice="\n".join(advice),
        colour=colour,
    )


def _excerpt(location: Location, label: str) -> Excerpt:
    end = location.end_column - 1 if location.end_line == location.line else None
    return Excerpt(location.name, location.line, location.source, label, location.column - 1, end)
