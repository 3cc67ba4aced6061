from benchmarks import ledger_size, pages
from fleetdx.web import api, console
from fleetdx.web.api import messages


def test_every_route_of_the_application_is_timed():
    served = {
        f"{method} {route.path.replace(':text', '')}"
        for router in (messages.router, *api.ROUTERS, *console.ROUTERS)
        for route in router.routes
        for method in route.methods
    }
    assert {call.route.partition("?")[0] for call in ledger_size.CALLS + pages.CALLS} == served
