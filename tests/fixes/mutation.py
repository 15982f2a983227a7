"""Changes a program at random, in its layout and in its meaning, to surprise the fixer."""

import ast
import random
import re

_REWRITES = [
    (r"^(\s*)(\w+) = \2 ([-+*/]) ", r"\1\2 \3= "),
    (r"\.(add|mul|relu|sigmoid|tanh|clamp|exp)\(", r".\1_("),
    (r"\.(detach|clone)\(\)", ""),
    (r"inplace=False", "inplace=True"),
    (r"^(\s*)(\w+) ([-+*/]=) (.*)", r"\1(\2) \3 (\4)"),
    (r"^(\s*)(\w+) ([-+*/]=) ", r"\1\2 \\\n\1    \3 "),
    (r"^(\s*)(\w.*[^:])$", r"\1if len('é😀'): \2"),
    (r"^(\s*)(\w.*[^:])$", r"\1\2; pass"),
    (r"^(\s*)(\w+ = )(.*)", r"\1\2[\3 for _ in 'a'][0]"),
    (r"^(\s*)(\w+ = )(.*)", r"\1\2(lambda: \3)()"),
    (r"\((?=\w)", "(  # (,\n"),
    (r"^(.+)$", r"\1  # h += 1"),
    (r"^(.+)$", r"\1\n\1"),
    (r"^(.+)$", "\f\\1"),
    (r"^(.+)$", ""),
]


def mutated(program: str, seed: int) -> str:
    """Return a program that still parses. It need not run."""
    dice = random.Random(f"mutation {seed}")
    for _ in range(12):
        lines = program.split("\n")
        pattern, replacement = dice.choice(_REWRITES)
        matching = [number for number, line in enumerate(lines) if re.search(pattern, line)]
        if matching:
            number = dice.choice(matching)
            lines[number] = re.sub(pattern, replacement, lines[number], count=1)
            program = "\n".join(lines) if _parses("\n".join(lines)) else program
    return program.replace("\n", dice.choice(["\n", "\r\n"]))


def _parses(program: str) -> bool:
    try:
        ast.parse(program)
    except SyntaxError:
        return False
    return True
