"""Bounds how deep code nests without parsing it."""

import io
import tokenize
from dataclasses import dataclass

# Each level of nesting needs at least one of these.
_NESTING_TOKENS = (*"+-*/%@&|^~.([{<>:", "if", "and", "or", "not", "await")
_NESTING_WORDS = frozenset({"if", "and", "or", "not", "await"})


def count_nesting_tokens(text: str) -> int:
    return sum(map(text.count, _NESTING_TOKENS))


@dataclass(slots=True)
class _Bracket:
    operators: int = 0  # in the item that is being read
    inner: int = 0  # the depth of the deepest bracket in that item
    binders: int = 0  # a `lambda` or `for` reaches across the commas between its names
    deepest: int = 0

    def end_item(self) -> int:
        self.deepest = max(self.deepest, self.operators + self.inner + self.binders)
        self.operators = self.inner = 0
        return self.deepest


def estimated_depth(text: str) -> int:
    """For text that the host cannot parse. It errs towards too deep."""
    try:
        return _depth_of_tokens(text)
    except (tokenize.TokenError, SyntaxError) as error:
        # libcst's tokenizer will refuse it too, before anything nests.
        return count_nesting_tokens(text) if "too many" in str(error) else 0


def _depth_of_tokens(text: str) -> int:
    brackets = [_Bracket()]
    elifs: dict[int, int] = {}
    before = ""
    for kind, word, (_, column), _, line in tokenize.generate_tokens(io.StringIO(text).readline):
        current = brackets[-1]
        if kind == tokenize.STRING:
            # The host may take a template's fields, or those after a nested quote, for text.
            prefix = word[: word.find(word[-1])] or before
            if not {*prefix}.isdisjoint("fFtT") and len(prefix) <= 2:
                fields = "".join(each.partition("}")[0] for each in word.split("{")[1:])
                current.inner = max(current.inner, count_nesting_tokens(fields))
        elif kind == tokenize.NEWLINE:
            current.end_item()
            current.binders = 0
        elif word in ("if", "elif") and len(brackets) == 1 and not line[:column].strip():
            current.inner = elifs[column] = elifs.get(column, 0) + 1 if word == "elif" else 0
        elif kind == tokenize.NAME:
            current.binders += word in ("lambda", "for")
            current.operators += word in _NESTING_WORDS
        elif kind == tokenize.OP:
            _note_operator(brackets, word)
        before = word
    return sum(bracket.end_item() + 1 for bracket in brackets)


def _note_operator(brackets: list[_Bracket], word: str) -> None:
    if word in ")]}" and len(brackets) > 1:
        depth = brackets.pop().end_item()
        brackets[-1].inner = max(brackets[-1].inner, depth)
    elif word in ",;":
        brackets[-1].end_item()
    elif word not in ("=", ":"):
        brackets[-1].operators += 1
        brackets += [_Bracket()] if word in "([{" else []
