"""Keeps a spreadsheet from running exported text as a formula, or taking it for a number or a date."""

import re

from fleetdx.domain.values import is_blank, split_unit, ways_to_read

_FORMULA = re.compile(r"'*\s*[=+\-@]")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_NUMBER_OR_DATE = re.compile(
    rf"(?!e)(?=\D*\d)([\d\s.,:/%()$€£e+\u2212\u2019'-]*([ap]m)?|[\d\s/-]*{_MONTH}[\d\s,/-]*)", re.IGNORECASE
)


def escaped(text: str) -> str:
    """
    >>> escaped("=cmd()"), escaped("turbo"), escaped("007")
    ("'=cmd()", 'turbo', '007')
    """
    return as_text(text) if text.startswith("'") or _FORMULA.match(text) else text


def as_text(text: str) -> str:
    """As `escaped`, and also where a spreadsheet or a reader of files would not see a text.

    >>> [as_text(text) for text in ("007", "1-2", "MAR1", "true", "N/A", "FH16", "E5")]
    ["'007", "'1-2", "'MAR1", "'true", "'N/A", 'FH16', 'E5']
    """
    return f"'{text}" if _needs_a_mark(text) else text


def unescaped(text: str) -> str:
    """The inverse of `escaped` and of `as_text`."""
    return text[1:] if text.startswith("'") and _needs_a_mark(text) else text


def _needs_a_mark(text: str) -> bool:
    bare = text.lstrip("'").strip()
    if not bare or _FORMULA.match(text):
        return bool(bare)
    misread = is_blank(bare) or ways_to_read(split_unit(bare)[0]) or bare.startswith('{"confidence"')
    return bool(misread or _NUMBER_OR_DATE.fullmatch(bare))
