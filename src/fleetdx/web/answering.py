"""Reading what a diagnostician typed, on its way to the pipeline."""

import re

from fleetdx.domain.errors import InputError
from fleetdx.domain.messages import Value
from fleetdx.domain.names import as_number, key
from fleetdx.engine.readings.reading import Reading
from fleetdx.pipeline.answers import Answering
from fleetdx.web.site import Site

_THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def answering(site: Site) -> Answering:
    return Answering(site.service.reviser, site.service.queue, site.service.metrics)


def reading_named(site: Site, name: str) -> Reading | None:
    """As the model in service knows it."""
    diagnoser = site.service.models.current
    readings = diagnoser.model.readings if diagnoser else ()
    return next((reading for reading in readings if key(reading.name) == key(name)), None)


def typed_value(text: str, reading: Reading | None) -> Value:
    """
    >>> typed_value("14,1", Reading("volts", "number")), typed_value("yes", Reading("smoke", "flag"))
    (14.1, True)
    """
    if not (text := text.strip()):
        raise InputError("say what it reads")
    if reading is None or reading.kind == "label":
        return text
    if _THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise InputError(
            f"{text} can be read in two ways; write {text.replace(',', '')} or {text.replace(',', '.')}"
        )
    if (number := as_number(text.replace(",", "."))) is None:
        raise InputError(f"{reading.name} is a number, and {text[:40]!r} is not")
    return bool(number) if reading.is_yes_no else number


def may_be_a_slip(value: Value, reading: Reading | None) -> bool:
    """Whether a number is further outside the model's bounds than they are apart, or than half a lone one.

    >>> [may_be_a_slip(v, Reading("volts", "number", (11.5, 14.8))) for v in (1.41, 14.1, 16.0, 141.0)]
    [True, False, False, True]
    """
    if not (reading and reading.kind == "number" and reading.cuts and isinstance(value, float)):
        return False
    low, high = reading.cuts[0], reading.cuts[-1]
    margin = high - low or abs(high) / 2
    return not low - margin <= value <= high + margin
