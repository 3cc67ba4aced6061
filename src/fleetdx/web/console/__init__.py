"""The console: pages rendered on the server, over the same calls as the API."""

from fleetdx.web.console import case, case_forms, costs, faults, listings, models, order_texts, signing_in

ROUTERS = [
    part.router for part in (order_texts, listings, case, case_forms, costs, models, faults, signing_in)
]
