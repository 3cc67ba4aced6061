"""For a manager: what fleetdx saves, and where the rest of the money goes."""

from dashboards.panels import MONEY, SHARE, bars, board, figure, lines, name

TOO_FEW = "Too few outcomes"


def estimated(measure, bound="best", period="all"):
    return f'max(fleetdx_estimated_{measure}{{period="{period}", bound="{bound}"}})'


def interval(measure, period="all"):
    return {bound: estimated(measure, bound, period) for bound in ("low", "best", "high")}


ANSWER = [
    figure(
        "Saved so far",
        "Estimated for the whole fleet, against a person on each case. Audits count as cost.",
        MONEY,
        {"saved": estimated("savings")},
        bad_below=0,
        absent=TOO_FEW,
    ),
    figure(
        "95% interval",
        "It narrows as more audits and escalations are answered.",
        MONEY,
        {"from": estimated("savings", "low"), "to": estimated("savings", "high")},
        absent=TOO_FEW,
    ),
    figure(
        "Saved in the last week",
        "The same estimate for the seven days that end with the latest case.",
        MONEY,
        {"saved": estimated("savings", period="week")},
        bad_below=0,
        absent=TOO_FEW,
    ),
    figure(
        "Cost share",
        "0% is a perfect diagnoser, and 100% is a person on each case.",
        SHARE,
        {"share": estimated("cost_share")},
        good_below=1,
        absent=TOO_FEW,
    ),
    figure(
        "Cases confirmed",
        "The share of diagnosed cases whose outcome is known. The estimate rests on them.",
        SHARE,
        {"confirmed": "max(fleetdx_confirmed_ratio)"},
    ),
    name(
        "Prices",
        "The unit of every cost here. `placeholder` means that no costs file was given: not real money.",
        {"{{unit}}": "max by (unit) (fleetdx_prices_info)"},
    ),
]

OVER_TIME = [
    lines("Saved so far", "The estimate, inside its 95% interval.", MONEY, interval("savings")),
    lines(
        "The fleet's cost",
        "Estimated running totals.",
        MONEY,
        {
            "doing nothing": estimated("cost_nothing"),
            "all human": estimated("cost_human"),
            "fleetdx": estimated("cost"),
            "perfect": estimated("cost_perfect"),
        },
    ),
    lines("Cost share, last week", "Inside its 95% interval.", SHARE, interval("cost_share", "week")),
]

CONFIRMED = [
    bars(
        "Cost of the confirmed cases",
        "Plain sums, as in /v1/report. People confirm mostly the hard cases, "
        "so `saved` can be negative here while the fleet saves.",
        MONEY,
        {
            "doing nothing": "max(fleetdx_cost_nothing)",
            "all human": "max(fleetdx_cost_human)",
            "fleetdx": "max(fleetdx_cost)",
            "perfect": "max(fleetdx_cost_perfect)",
            "saved": "max(fleetdx_savings)",
        },
    ),
    bars(
        "Cost over perfect",
        "What the confirmed cases cost beyond their repairs, and what audits cost.",
        MONEY,
        {"{{part}}": "max by (part) (fleetdx_excess_cost)", "audits": "max(fleetdx_audit_cost)"},
    ),
]

BY_FAULT = [
    bars(
        "Cost by fault",
        "Repairs, mistakes and diagnoses in the confirmed cases. `ok` is the healthy ones.",
        MONEY,
        {"{{fault}}": "sort_desc(max by (fault) (fleetdx_fault_cost))"},
    ).height(14),
    bars(
        "Cost over perfect, by fault",
        "Where a better diagnosis would save most.",
        MONEY,
        {"{{fault}}": "sort_desc(max by (fault) (fleetdx_fault_excess_cost))"},
    ).height(14),
]

DASHBOARD = board(
    "fleetdx-cost",
    "fleetdx: cost",
    "30d",
    {
        "What does fleetdx save?": ANSWER,
        "How is that changing?": OVER_TIME,
        "Where does the money go?": CONFIRMED,
        "Which faults cost most?": BY_FAULT,
    },
)
