"""Renders the console's templates. Whatever a user wrote is escaped, and stays text."""

import re
from datetime import UTC, date, datetime
from functools import cache
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Form, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from fleetdx.domain.glossary import NO_GLOSSARY
from fleetdx.domain.wording import money, prices_note, probability, spell_line, spell_value, summary
from fleetdx.ledger.escalations import MOST_FOLLOWERS
from fleetdx.web.access import allows

Field = Annotated[str, Form()]


def page(request: Request, template: str, status: int = 200, **context: object) -> Response:
    holder = getattr(request.state, "holder", None)
    html = (
        _templates()
        .get_template(template)
        .render(
            context,
            holder=holder,
            may=lambda role: holder and allows(holder, role),
            site=getattr(request.state, "site", None),
            path=request.scope["path"],
        )
    )
    return HTMLResponse(html, status)


def see(url: str) -> Response:
    """The reply to a form, so that reloading does not send it again."""
    return RedirectResponse(url, 303)


def segment(name: str) -> str:
    """
    >>> segment("wo/17 #2")
    'wo%2F17%20%232'
    """
    return quote(name, safe="")


def percent(share: float | None) -> str:
    """
    >>> percent(0.934), percent(0.003), percent(0.999), percent(0), percent(None)
    ('93%', '<1%', '>99%', '0%', '-')
    """
    if share is None:
        return "-"
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def amount(value: float) -> str:
    """
    >>> amount(12345.678), amount(0.216)
    ('12,346', '0.22')
    """
    return f"{value:,.0f}" if abs(value) >= 100 else money(value)


def roughly(value: float) -> str:
    """An estimate, without digits that it cannot know.

    >>> roughly(182276.83), roughly(-12.345)
    ('182,000', '-12.30')
    """
    return amount(float(f"{value:.3g}"))


def age(since: datetime) -> str:
    minutes = max(0, int((datetime.now(UTC) - since).total_seconds() // 60))
    return (
        f"{minutes} min"
        if minutes < 120
        else f"{minutes // 60} h"
        if minutes < 2880
        else f"{minutes // 1440} d"
    )


def _day(day: date) -> str:
    return f"{day.day} {day:%b} {day.year}"


def _when(time: datetime) -> Markup:
    return Markup('<time datetime="{}">{}, {}</time>').format(time.isoformat(), _day(time), f"{time:%H:%M}")


def _prose(text: str) -> Markup:
    """A docstring, with what it quotes in backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("fleetdx.web"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters: dict[str, Any] = {
        "age": age,
        "day": _day,
        "line": spell_line,
        "money": amount,
        "roughly": roughly,
        "percent": percent,
        "prices_note": prices_note,
        "probability": probability,
        "prose": _prose,
        "segment": segment,
        "summary": summary,
        "value": spell_value,
        "when": _when,
        "whole": "{:,.0f}".format,
    }
    templates.filters.update(filters)
    templates.globals["MOST_FOLLOWERS"] = MOST_FOLLOWERS
    templates.globals["NO_GLOSSARY"] = NO_GLOSSARY
    templates.tests["slight"] = lambda change: abs(change) < 0.005  # it would be shown as 0 points
    return templates
