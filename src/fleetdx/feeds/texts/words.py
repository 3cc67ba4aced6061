"""A text as the features that a classifier reads."""

import re
from hashlib import blake2b
from zlib import crc32

from fleetdx.domain.names import folded

_WORD = re.compile(r"\w+")
_VMRS = re.compile(r"\b(\d{3})[- ](\d{3})(?:[- ](\d{3}))?\b")
_LETTERS, _RUN_WEIGHT = 4, 0.6
_MOST_CHARACTERS = 1000


def plain(text: str) -> str:
    """What two texts are compared by.

    >>> plain(" R&R  Lube pump.")
    'r r lube pump'
    """
    return " ".join(_WORD.findall(folded(text)))


def digest(text: str) -> int:
    """A pattern's differs from that of its words."""
    return int.from_bytes(
        blake2b((folded(text) if "*" in text else plain(text)).encode(), digest_size=7).digest()
    )


def features(text: str) -> dict[int, float]:
    """Words, which count most; runs of letters, for misspellings; and a VMRS code's system and assembly."""
    words = plain(text[:_MOST_CHARACTERS]).split()
    runs = {
        f"~{f' {word} '[at : at + _LETTERS]}"
        for word in words
        for at in range(max(len(word) + 3 - _LETTERS, 1))
    }
    codes = {f"#{code[:depth]}" for code in _VMRS.findall(text) for depth in (1, 2, 3)}
    return {
        crc32(name.encode()): weight
        for names, weight in ((runs, _RUN_WEIGHT), ({*words, *codes}, 1.0))
        for name in names
    }
