"""The JSON API."""

from fleetdx.web.api import (
    cases,
    escalations,
    faults,
    feeds,
    health,
    metrics,
    models,
    order_texts,
    others,
    records,
    reference,
    reports,
)

ROUTERS = [
    part.router
    for part in (
        order_texts,
        others,
        cases,
        escalations,
        records,
        reports,
        feeds,
        faults,
        models,
        health,
        metrics,
        reference,
    )
]
