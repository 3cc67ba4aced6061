"""The console: pages rendered on the server, over the same calls as the API."""

from fleetdx.web.console import (
    case,
    case_forms,
    costs,
    faults,
    fleet,
    listings,
    models,
    order_texts,
    signing_in,
)

# `fleet` is before `listings`, whose /misdiagnoses/{mistake} would take /misdiagnoses/unforeseen.
ROUTERS = [
    part.router
    for part in (order_texts, fleet, listings, case, case_forms, costs, models, faults, signing_in)
]
