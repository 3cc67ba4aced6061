"""For whoever looks after a raw feed: whether it comes in whole, and whether it foresees the failures."""

from dashboards.panels import SHARE, board, figure, lines, rate

SIGNALS, LATE = rate("fleetdx_signals_total"), rate("fleetdx_late_signals_total")
CLOCK = "max(fleetdx_fleet_clock_timestamp_seconds)"
BEHIND = f"(time() - {CLOCK}) * ({CLOCK} > bool 0)"
FAILURES = "max by (result) (fleetdx_recent_failures)"
CAUGHT = f'max(fleetdx_recent_failures{{result="caught"}}) / clamp_min(sum({FAILURES}), 1)'
WARNING = "max(fleetdx_recent_warning_seconds) / 86400"
SILENT = 'max(fleetdx_assets{state="silent"})'
UNMAPPED = "max(fleetdx_unmapped_orders)"

ANSWER = [
    figure("Failures caught", "Of those in the last 90 days.", SHARE, {"caught": CAUGHT}),
    figure("Days of warning", "The median, from the verdict to the work order.", "none", {"days": WARNING}),
    figure(
        "Silent assets", "A horizon behind the fleet. The Fleet page lists them.", "short", {"silent": SILENT}
    ),
    figure(
        "Unjoined orders",
        "Repairs of the last 90 days with no signal in the horizon before them.",
        "short",
        {"unjoined": 'max(fleetdx_recent_orders{joining="unjoined"})'},
    ),
    figure(
        "Unmapped orders", "They teach nothing until their text is mapped.", "short", {"unmapped": UNMAPPED}
    ),
    figure("Behind the wall clock", "How old half of the assets' last looks are.", "s", {"behind": BEHIND}),
]

SIGNALS_IN = [
    lines(
        "Signals",
        "A late one is dated before its asset's last look. Replays count as late.",
        "ops",
        {"stored": SIGNALS, "late": LATE, "refused": rate('fleetdx_rejects_total{kind="signal"}')},
    ),
    lines(
        "Behind the wall clock", "With nightly exports, it rises through each day.", "s", {"behind": BEHIND}
    ),
    lines("Assets", "Those that have had a look.", "short", {"{{state}}": "max by (state) (fleetdx_assets)"}),
]

ORDERS_IN = [
    lines(
        "Orders of the last 90 days",
        "Joined to a case; unforeseen by any; naming no fault; or unjoined, with no signal before them.",
        "short",
        {"{{joining}}": "max by (joining) (fleetdx_recent_orders)"},
    ),
    lines("Unmapped orders", "Of any age.", "short", {"unmapped": UNMAPPED}),
    lines(
        "Failures of the last 90 days", "Each fault of a repair is one.", "short", {"{{result}}": FAILURES}
    ),
    lines("Days of warning", "The median of the last 90 days.", "none", {"days": WARNING}),
]

DASHBOARD = board(
    "fleetdx-feeds",
    "fleetdx: feeds",
    "7d",
    {
        "Does the feed foresee failures?": ANSWER,
        "Are the signals coming?": SIGNALS_IN,
        "What do the work orders say?": ORDERS_IN,
    },
)
