"""The JSON API."""

from fleetdx.web.api import cases, escalations, faults, health, models, records, reference, reports

ROUTERS = [part.router for part in (cases, escalations, records, reports, faults, models, health, reference)]
