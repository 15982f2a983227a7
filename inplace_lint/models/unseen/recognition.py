"""Tells what an object of unseen class is, by its name or by what made it."""

from ...interpreter.values import Unknown, Value


def is_called(value: Value, *words: str) -> bool:
    if not isinstance(value, Unknown):
        return False
    text = f"{value.name} {value.model.maker if value.model else ''}".lower()
    return any(word in text for word in words)
