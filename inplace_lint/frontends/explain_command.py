"""`inplace-lint explain`."""

import argparse
import codecs
import json
import shlex
import sys
from pathlib import Path

from ..excerpts import printable, wants_colour
from ..project.settings import Configuration, UsageError
from ..rules.catalogue import RULES
from .arguments import project_overrides
from .explanations import Explanation, explanation_of
from .formats import terminal
from .formats.json_list import json_object
from .formats.summary import counted

STDIN = "-"


def explain(options: argparse.Namespace) -> int:
    configuration = Configuration(RULES, project_overrides(options))
    found = explanation_of(_read_log(options.log), options.paths, configuration)
    colour = wants_colour(sys.stdout)
    if options.output_format == "json":
        objects = [{**json_object(each), "clues": each.clues} for each in found.suspects]
        print(json.dumps(objects, indent=2))
    elif options.output_format == "concise":
        sys.stdout.write(terminal.concise(found.suspects, colour))
    else:
        for number, each in enumerate(found.suspects, 1):
            page = terminal.page(each, colour, notes=each.clues)
            print(f"Suspect {number} of {len(found.suspects)}\n{page}\n")
    sys.stdout.flush()
    # Programs read the other formats, so nothing else may share their stream.
    stream = sys.stdout if options.output_format == "full" else sys.stderr
    print(*map(printable, _closing_lines(found)), sep="\n", file=stream, flush=True)
    return 0 if found.suspects else 1


def _read_log(name: str) -> str:
    try:
        content = sys.stdin.buffer.read() if name == STDIN else Path(name).read_bytes()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"{name[:200]}: {reason}; give a log's path, or - to paste one") from None
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # PowerShell's `>`
    return content.decode("utf-16" if is_wide else "utf-8", errors="replace")


def _closing_lines(found: Explanation) -> list[str]:
    if found.failure is None:
        return [
            "The log holds none of the errors that inplace-lint explains: an overwritten tensor,"
            " a written leaf or view, a second backward, or a loss with no graph."
        ]
    script = found.script if found.script.endswith(".py") else "YOUR_SCRIPT.py"
    command = f"`inplace-lint run {shlex.quote(script)} ...`"
    if not found.suspects:
        unseen = [f"  {each}" for each in found.unseen]
        return [
            "No line fits this error." + " What could not be seen:" * bool(unseen),
            *unseen,
            f"{command} runs the program up to the error, and names the line.",
        ]
    count = counted(len(found.suspects), "suspect")
    is_proven = found.suspects[0].verdict is None
    return [f"{count}." if is_proven else f"{count}, not proven. To be sure, use {command}."]
