"""Secrets taken out of a stream, wherever its pieces happen to end."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote

MASK = "***"
MIN_PART_CHARACTERS = 6
"""A part of a secret with fewer letters and digits, such as a brace, gives nothing away."""


def spellings(secret: str) -> Iterator[str]:
    """The secret, its usual encodings, and the parts that a program may print apart."""
    whole = secret.strip()
    yield whole
    yield json.dumps(whole)[1:-1]
    yield quote(whole, safe="")
    parts = [line.strip() for line in whole.splitlines()]
    parts += re.findall(r':\s*"((?:[^"\\]|\\.)*)"', whole) if whole[:1] in "{[" else []
    parts += [b64encode(secret.encode()).decode().rstrip("=")]
    yield from (part for part in parts if sum(map(str.isalnum, part)) >= MIN_PART_CHARACTERS)


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._words = {word for secret in secrets for word in spellings(secret) if word}
        self._held = ""
        self._covered = 0
        """How much of the held text lies under a mask that is already out."""

    def feed(self, text: str, *, last: bool = False) -> str:
        """All that is safe to show by now. Text that may begin a secret is held back."""
        text = self._held + text
        end = min((_begun(word, text) for word in self._words if not last), default=len(text))
        shown, position = [], self._covered
        for start, stop in sorted(span for word in self._words for span in _spans(word, text)):
            if start >= end:
                break
            if start >= position:
                shown += [text[position:start], MASK]
            position = max(position, stop)
        self._held, self._covered = text[end:], max(0, position - end)
        return "".join(shown) + text[position:end]

    def mask(self, text: str) -> str:
        """For a text that is whole, while no stream is under way."""
        return self.feed(text, last=True)


def _spans(word: str, text: str) -> Iterator[tuple[int, int]]:
    start = -1
    while (start := text.find(word, start + 1)) >= 0:
        yield start, start + len(word)


def _begun(word: str, text: str) -> int:
    """Where the text ends in an unfinished `word`, or else its length."""
    start = max(0, len(text) - len(word) + 1) - 1
    while (start := text.find(word[0], start + 1)) >= 0:
        if word.startswith(text[start:]):
            return start
    return len(text)
