"""The questions that tables ask of readings."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from fleetdx.domain.names import spell_number

Test = Literal["plain", "<=", "=", "blank"]
Terms = tuple[tuple[float, str], ...]  # each a factor and a reading


class Event(NamedTuple):
    """A yes/no question that one reading answers. The `=` events of one reading are one enumerated event.

    >>> str(Event("smoke")), str(Event("oil_kpa", "<=", 140.0)), str(Event("model", "=", "FH16"))
    ('smoke', 'oil_kpa <= 140', 'model = FH16')
    >>> str(Event("hail", "blank"))
    'hail is blank'
    >>> str(Event("oil_kpa", "<=", 40.0, ((0.1, "rpm"), (-2.0, "oil_c"))))
    'oil_kpa <= 40 + 0.1*rpm - 2*oil_c'
    """

    reading: str
    test: Test = "plain"
    value: float | str | None = None
    terms: Terms = ()  # added to the value of a `<=`

    @property
    def readings(self) -> list[str]:
        return [self.reading, *(name for _, name in self.terms)]

    def renamed(self, spell: Callable[[str], str]) -> "Event":
        terms = tuple((factor, spell(name)) for factor, name in self.terms)
        return self._replace(reading=spell(self.reading), terms=terms)

    def __str__(self) -> str:
        if self.test == "plain":
            return self.reading
        if self.test == "blank":
            return f"{self.reading} is blank"
        value = spell_number(self.value) if isinstance(self.value, float) else self.value
        return f"{self.reading} {self.test} {value}{spell_terms(self.terms)}"


def spell_terms(terms: Terms) -> str:
    return "".join(
        f" {'-' if factor < 0 else '+'} {spell_number(abs(factor))}*{name}" for factor, name in terms
    )
