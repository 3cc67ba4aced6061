"""A fleet file in the making: each key with its reason, and a mark where only the user knows."""

import json
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fleetdx.formats.fleet.sources import MARK

DraftValue = bool | str | list[str] | dict[str, list[str]]
_WIDTH = 108


class Question(NamedTuple):
    """`choices` are the user's own columns or values. With `several`, any number of them may be right."""

    file: str
    text: str
    choices: Sequence[str]
    several: bool = False


Ask = Callable[[Question], list[str] | None]
"""Gives the chosen ones, or None to leave a mark."""


@dataclass(eq=False)
class SourceDraft:
    shown: str  # how a question names its files
    ask: Ask
    kind: str = ""
    values: dict[str, DraftValue] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def set(self, key: str, value: DraftValue, reason: str = "") -> None:
        self.values[key], self.reasons[key] = value, reason

    def mark(self, key: str, text: str) -> None:
        self.set(key, f"{MARK} {text}")

    def choose(
        self, key: str, text: str, choices: Sequence[str], how: str, *, several: bool = False
    ) -> list[str] | None:
        """Asks, or else marks `key` with the question and with `how` to write its answer."""
        chosen = self.ask(Question(self.shown, text, choices, several)) if choices else None
        if chosen is None:
            self.mark(key, f"{text} {how}")
        return chosen

    def confirm(self, key: str, text: str) -> None:
        if chosen := self.choose(key, text, ["yes", "no"], "Write true or false."):
            self.set(key, chosen == ["yes"], "as you said")

    def marks(self) -> list[str]:
        marked = ((key, value) for key, value in self.values.items() if isinstance(value, str))
        return [
            printable(f"{self.shown}, `{key}`:{value.removeprefix(MARK)}")
            for key, value in marked
            if value.startswith(MARK)
        ]

    def lines(self) -> Iterator[str]:
        for note in self.notes:
            yield from comment(note)
        yield f"[[{self.kind}]]"
        for key, value in sorted(self.values.items(), key=lambda item: item[0] != "file"):
            reason = self.reasons[key]
            yield f"{key} = {spelled(value)}" + (f"  # {printable(reason)}" if reason else "")


def comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), _WIDTH)]


def spelled(value: DraftValue) -> str:
    """As TOML.

    >>> print(spelled({"Job type": ["PM"]}), spelled(['6" pipe', "x"]), spelled(True))
    { "Job type" = "PM" } ["6\\" pipe", "x"] true
    """
    if isinstance(value, dict):
        pairs = (
            f"{name if re.fullmatch('[A-Za-z0-9_-]+', name) else spelled(name)} = {spelled(one_or_all(some))}"
            for name, some in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f").replace("\u00a0", "\\u00a0")


def one_or_all(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names


def some_of(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(name[:40] or "the column without a name" for name in names[:most]) + ", ..." * (
        len(names) > most
    )


def printable(text: str) -> str:
    """So that no name from a file can end a comment, or speak to the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
