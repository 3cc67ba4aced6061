"""The JSON API."""

from fleetdx.web.api import cases, escalations, faults, feeds, health, models, records, reference, reports

ROUTERS = [
    part.router for part in (cases, escalations, records, reports, feeds, faults, models, health, reference)
]
