"""Bounds how deep code nests without parsing it."""

import re
from dataclasses import dataclass

# Each level of nesting needs at least one of these.
_NESTING_TOKENS = (*"+-*/%@&|^~.([{<>:", "if", "and", "or", "not", "await")
_TOKEN = re.compile(
    r"""(?P<skipped>\#.*|\\\n)
    |(?P<template>\b[rR]?[fFtT][rR]?)?
        (?P<quoted>(?P<long>"{3}|'{3})(?:[^\\"']+|\\[\s\S]|(?!(?P=long))["'])*(?P=long)?
        |(?P<short>["'])(?:[^\\"'\n]+|\\[\s\S]|(?!(?P=short))["'])*(?P=short)?)
    |^(?P<indent>[ \t]*)(?P<branch>if|elif)\b
    |\b(?:if|and|or|not|await|for|lambda)\b|[-+*/%@&|^~.<>()\[\]{},\n]""",
    re.M | re.X,
)
_FIELD = re.compile(r"\{[^}]*")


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
    brackets = [_Bracket()]
    elifs: dict[str, int] = {}
    for token in _TOKEN.finditer(text):
        word, current = token[0], brackets[-1]
        if token["template"]:
            fields = "".join(_FIELD.findall(word))
            current.inner = max(current.inner, count_nesting_tokens(fields))
        elif token["branch"] and len(brackets) == 1:
            indent = token["indent"]
            current.inner = elifs[indent] = elifs.get(indent, 0) + 1 if "elif" in word else 0
        elif word in "([{":
            current.operators += 1
            brackets.append(_Bracket())
        elif word in ")]}" and len(brackets) > 1:
            depth = brackets.pop().end_item()
            brackets[-1].inner = max(brackets[-1].inner, depth)
        elif word == ",":
            current.end_item()
        elif word == "\n":
            if len(brackets) == 1:
                current.end_item()
                current.binders = 0
        elif word in ("lambda", "for"):
            current.binders += 1
        elif not (token["skipped"] or token["quoted"]):
            current.operators += 1
    return sum(bracket.end_item() + 1 for bracket in brackets)
