"""Code as a one-line message shows it."""

import io
import tokenize
from contextlib import suppress


def on_one_line(source: str) -> str:
    """Without comments, or the spaces and last commas that wrapping leaves inside brackets."""
    lines = source.split("\n")
    # In brackets, any indentation is allowed. A piece of a template may be no whole token.
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(f"(\n{source}\n)").readline):
            if token.type == tokenize.COMMENT:
                row, column = token.start
                lines[row - 2] = lines[row - 2][:column]
    pieces: list[str] = []
    for word in (word for line in lines for word in line.removesuffix("\\").split()):
        before = pieces[-1] if pieces else "("
        if pieces and word[0] in ")]":
            pieces[-1] = before.removesuffix(",")
        # Editors take `:1:2: ` in a message for its location.
        elif before[-1] not in "([" and not (before[-1] == ":" and before[-2:-1].isdigit()):
            pieces.append(" ")
        pieces.append(word)
    return "".join(pieces)
