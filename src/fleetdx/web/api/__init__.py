"""The JSON API."""

from fleetdx.web.api import (
    cases,
    escalations,
    faults,
    feeds,
    health,
    models,
    order_texts,
    records,
    reference,
    reports,
)

ROUTERS = [
    part.router
    for part in (order_texts, cases, escalations, records, reports, feeds, faults, models, health, reference)
]
