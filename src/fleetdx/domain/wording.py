"""Money, shares and readings as people read them, in a terminal or on a page."""

import math
import re

from fleetdx.domain.costs import Costs
from fleetdx.domain.glossary import NO_GLOSSARY, Glossary
from fleetdx.domain.messages import Change, Confidence, Diagnosis, Unexplained, Value, Why
from fleetdx.domain.names import OK

SUSPECTED = 0.1  # the probability from which an escalation suspects a fault
SURE, _POSSIBLE = 0.9, 0.01
_NAMED = 2  # suspects, misfits and conditions, in one sentence
_BOUND = re.compile(r" (<=|>) (-?[\d.]+(?:e[+-]?\d+)?)$")


def money(amount: float) -> str:
    """
    >>> money(12345.678), money(0.216), money(3)
    ('12,345.68', '0.22', '3.00')
    """
    return f"{amount:,.2f}"


def prices_note(costs: Costs) -> str | None:
    """What to say beside any money."""
    if costs.placeholder:
        return "Costs are at placeholder prices; give your own with --costs."
    return costs.currency and f"Costs are in {costs.currency}."


def spell_share(cost_share: float | None) -> str:
    return "-" if cost_share is None else f"{cost_share:.3f}"


def probability(why: Why) -> float:
    return max(0.0, why.prior + why.rest + sum(change.change for change in why.changes))


def spell_value(value: Value) -> str:
    """
    >>> spell_value(120.0), spell_value(None), spell_value(Confidence(0.7, "FH16"))
    ('120', 'unknown', 'FH16 (70% sure)')
    """
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, Confidence):
        return f"{spell_value(True if value.value is None else value.value)} ({value.confidence:.0%} sure)"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None:
        return "unknown"
    return value if isinstance(value, str) else spell_value(float(value))


def spell_change(change: Change, glossary: Glossary = NO_GLOSSARY) -> str:
    """
    >>> spell_change(Change("oil_kpa", "oil_kpa <= 140", 120.0, 0.61))
    '+0.610 oil_kpa is 120, at most 140'
    >>> spell_change(Change("smoke", "not smoke", False, -0.2))
    '-0.200 not smoke'
    """
    return f"{change.change:+.3f} {spell_line(change, glossary)}"


def spell_line(line: Change | Unexplained, glossary: Glossary = NO_GLOSSARY) -> str:
    """What a reading shows, for a mechanic.

    >>> spell_line(Change("oil_kpa", "oil_kpa <= 330", 297.0, 0.6, (330, 380), ("load",)))
    'oil_kpa is 297, low for this load (usually 330 to 380)'
    >>> spell_line(Unexplained("fire", True, (0, 0)))
    'fire: yes (usually no)'
    """
    name, doubt, value = glossary.name(line.reading), "", line.value
    if isinstance(value, Confidence):
        doubt, value = f" ({value.confidence:.0%} sure)", True if value.value is None else value.value
    if isinstance(line, Unexplained) and isinstance(value, bool):
        return f"{name}: {spell_value(line.value)} (usually {spell_value(bool(line.usual[0]))})"
    bound = _BOUND.search(line.event) if isinstance(line, Change) else None
    if isinstance(line, Change) and (line.text or not bound or not isinstance(value, int | float)):
        return _answer(line, name)
    number, unit = float(value or 0), glossary.unit(line.reading)
    side = f"{'over' if bound[1] == '>' else 'at most'} {bound[2]}" if bound else ""
    if not line.usual:
        return f"{name} is {spell_value(number)}{unit}{doubt}, {side}"
    (low, high), cut = line.usual, float(bound[2]) if bound else math.nan
    if number < low or number > high:
        side = "low" if number < low else "high"
    elif not low < cut < high:  # a bound within the range says more than this
        side = _within_range(number, low, high, cut)
    if 0 < high - low < math.inf:
        rounded = round(number, max(2 - math.floor(math.log10(high - low)), 0))
        if (rounded < low, rounded > high, rounded > cut) == (number < low, number > high, number > cut):
            number = rounded  # unless the figure would contradict the words beside it
    since = f" since {line.since.day} {line.since:%b}" if line.since else ""
    usual = spell_value(low) if low == high else f"{spell_value(low)} to {spell_value(high)}"
    given = _conditions(line.given, glossary)
    return f"{name} is {spell_value(number)}{unit}{doubt}, {side}{given}{since} (usually {usual})"


def main_reason(diagnosis: Diagnosis) -> str:
    """Of a repair or an escalation: the first reading that speaks for a fault, or against `ok`."""
    whys = diagnosis.why.items()
    signs = (c for name, why in whys for c in why.changes if (c.change < 0 if name == OK else c.change > 0))
    return next(map(spell_change, signs), "")


def summary(diagnosis: Diagnosis, glossary: Glossary = NO_GLOSSARY) -> str:
    """Of an escalation: what is suspected, what does not fit, and what to inspect. Else empty."""
    if diagnosis.verdict != "escalate" or not diagnosis.probabilities:
        return ""
    ranked = sorted(diagnosis.probabilities.items(), key=lambda pair: -pair[1])
    faults = [(name, chance) for name, chance in ranked if name != OK]
    suspects = [pair for pair in faults if pair[1] >= SUSPECTED][: _NAMED + 1]
    if not (suspects or diagnosis.unexplained):
        suspects = [pair for pair in faults[:1] if pair[1] >= _POSSIBLE]
    misfits = [spell_line(line, glossary) for line in diagnosis.unexplained[:_NAMED]]
    odd = [line.reading for line in diagnosis.unexplained[:_NAMED]]
    if not odd and diagnosis.reason in ("unknown_code", "poor_fit") and diagnosis.unknown_readings:
        odd = diagnosis.unknown_readings[:_NAMED]
        misfits = [f"the model cannot use {' or '.join(map(glossary.name, odd))}"]
    places = [f"what is behind {' and '.join(map(glossary.name, odd))}"] if odd else []
    changes = {name: diagnosis.why[name].changes if name in diagnosis.why else [] for name, _ in suspects}
    signs = {name: next((c for c in of_fault if c.change > 0), None) for name, of_fault in changes.items()}
    spoken_for = {sign.reading for sign in signs.values() if sign}
    by_sign: dict[str, list[str]] = {}
    for fault in [name for name, chance in suspects if chance < SURE][:_NAMED] or changes:
        sign = signs[fault]
        by_sign.setdefault(f", since {_clause(sign, glossary)}" if sign else "", []).append(fault)
        against = [c for c in changes[fault] if c.change <= -_POSSIBLE and c.reading not in spoken_for]
        if against and not misfits:
            misfits = [f"{_clause(against[0], glossary)}, which speaks against {fault}"]
    places += [" and ".join(named) + since for since, named in by_sign.items()]
    parts = (("Does not fit", misfits), ("Inspect", places))
    return " ".join(
        [_suspicion(suspects), *(f"{title}: {'; '.join(said)}." for title, said in parts if said)]
    )


def _answer(change: Change, name: str) -> str:
    """A line that sets no number against a bound. A doubtful flag or label is given as it was sent."""
    sent, reading = change.value, change.reading
    if isinstance(sent, Confidence) and not change.text:
        if change.event in (reading, f"not {reading}"):
            return f"{name} is {1 - sent.confidence if sent.value is False else sent.confidence:.0%} likely"
        if change.event.startswith(f"{reading} = "):
            return f"{name} = {spell_value(sent)}"
    return (change.text or change.event).replace(reading, name, 1)


def _within_range(number: float, low: float, high: float, bound: float) -> str:
    """A value can speak for a fault before it leaves its range, so say if it is near the end in question."""
    if (quarter := (high - low) / 4) < math.inf:
        if bound <= low <= number < low + quarter:
            return "at the low end of normal"
        if bound >= high >= number > high - quarter:
            return "at the high end of normal"
    return "normal"


def _clause(change: Change, glossary: Glossary) -> str:
    if isinstance(change.value, bool) and not change.text:
        return f"{glossary.name(change.reading)} is {'present' if change.value else 'absent'}"
    return spell_line(change, glossary)


def _suspicion(suspects: list[tuple[str, float]]) -> str:
    """
    >>> _suspicion([("turbo", 0.97), ("injector", 0.4)])
    'Sure of turbo (97%); in doubt whether injector (40%) is there too.'
    """
    spelled = [f"{name} ({'over 99%' if chance > 0.99 else f'{chance:.0%}'})" for name, chance in suspects]
    count = sum(chance >= SURE for _, chance in suspects)
    sure, doubted = " and ".join(spelled[:count]), " or ".join(spelled[count:])
    if sure:
        return (
            f"Sure of {sure}; in doubt whether {doubted} is there too." if doubted else f"Suspected: {sure}."
        )
    return f"Suspected: {doubted}." if doubted else "No known fault is likely."


def _conditions(given: tuple[str, ...], glossary: Glossary) -> str:
    if len(given) > _NAMED:
        return " for these conditions"
    return f" for this {' and '.join(map(glossary.name, given))}" if given else ""
