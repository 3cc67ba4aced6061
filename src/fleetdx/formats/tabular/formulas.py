"""Keeps a spreadsheet from running exported text as a formula."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@]")


def escaped(text: str) -> str:
    """
    >>> escaped("=cmd()"), escaped("turbo")
    ("'=cmd()", 'turbo')
    """
    return f"'{text}" if _FORMULA.match(text) else text


def unescaped(text: str) -> str:
    """The inverse of `escaped`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
