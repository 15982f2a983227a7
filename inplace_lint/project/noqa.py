"""Reads and writes `# noqa` comments, with flake8's own patterns so that the two agree."""

import io
import re
import tokenize
from functools import cached_property

from flake8.defaults import NOQA_FILE, NOQA_INLINE_REGEXP


class Suppressions:
    def __init__(self, text: str) -> None:
        self._lines = io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()
        self._mentions_noqa = "noqa" in text.lower()
        self._covers_file = self._mentions_noqa and any(map(NOQA_FILE.match, self._lines))

    def hides(self, code: str, line: int) -> bool:
        if self._covers_file or not self._mentions_noqa:
            return self._covers_file
        comment = self._comment_for(line)
        if comment is None:
            return False
        prefixes = tuple((comment[1]["codes"] or "").replace(",", " ").split())
        return not prefixes or code.startswith(prefixes)

    def insertion(self, code: str, line: int) -> tuple[int, int, str]:
        """The line, the column and the text that would hide a finding."""
        if comment := self._comment_for(line):
            # flake8 reads only the first comment, so it is extended.
            number, match = comment
            return number, len(match.string[: match.end()].rstrip(", \t\n")), f", {code}"
        number = self._reach(line)[-1]
        return number, len(self._lines[number - 1].rstrip()), f"  # noqa: {code}"

    def _comment_for(self, line: int) -> tuple[int, re.Match[str]] | None:
        for number in self._reach(line):
            if number <= len(self._lines) and (
                match := NOQA_INLINE_REGEXP.search(self._lines[number - 1])
            ):
                return number, match
        return None

    def _reach(self, line: int) -> range:
        return self._joined_lines.get(line, range(line, line + 1))

    @cached_property
    def _joined_lines(self) -> dict[int, range]:
        """Backslashes and multi-line strings make lines share a comment. Brackets do not."""
        joined: dict[int, range] = {}
        first = 1
        try:
            for token in tokenize.generate_tokens(iter(self._lines).__next__):
                if token.type in (tokenize.NL, tokenize.NEWLINE):
                    reach = range(first, token.end[0] + 1)
                    joined.update(dict.fromkeys(reach, reach))
                    first = reach.stop
        except (tokenize.TokenError, SyntaxError, ValueError):
            return {}
        return joined
