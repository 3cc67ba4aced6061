"""For a diagnostician: whether verdicts can be trusted, and whether the feedback loop is turning."""

from dashboards.cost import TOO_FEW, estimated
from dashboards.panels import MONEY, SHARE, bars, board, figure, lines, name, rate

CASES = rate("fleetdx_cases_total")

ANSWER = [
    figure(
        "Cost share, last week",
        "0% is a perfect diagnoser, and 100% is a person on each case.",
        SHARE,
        {"share": estimated("cost_share", period="week")},
        good_below=1,
        absent=TOO_FEW,
    ),
    figure(
        "Realised over expected cost",
        "In the confirmed cases. Near 1, the model knows how sure to be. Volunteered failures raise it.",
        "none",
        {"ratio": "sum(max by (part) (fleetdx_excess_cost)) / (max(fleetdx_expected_excess_cost) > 0)"},
        absent=TOO_FEW,
    ).decimals(2),
    figure(
        "Decided without a person",
        "The share of all cases whose latest verdict is `repair` or `ok`.",
        SHARE,
        {
            "decided": '1 - max(fleetdx_diagnosed_cases{verdict="escalate"})'
            " / (sum(max by (verdict) (fleetdx_diagnosed_cases)) > 0)"
        },
    ),
    figure(
        "Open escalations",
        "The length of the queue.",
        "short",
        {"open": "sum(max by (reason) (fleetdx_open_escalations))"},
    ),
    figure(
        "Oldest escalation",
        "How long it has been open.",
        "s",
        {"age": "max(fleetdx_oldest_escalation_age_seconds)"},
        good_below=3 * 86_400,
    ),
    name(
        "Last rebuild",
        "`fleetdx models rebuilds` gives its figures and reason.",
        {"{{decision}}": "max by (decision) (fleetdx_rebuild_last_decision) == 1"},
    ),
]

MISTAKES = [
    lines(
        "Expected and realised cost",
        "Running totals of the cost over perfect, in the confirmed cases.",
        MONEY,
        {
            "expected": "max(fleetdx_expected_excess_cost)",
            "realised": "sum(max by (part) (fleetdx_excess_cost))",
        },
    ),
    bars(
        "Needless repairs",
        "False positives in the confirmed cases: the ten faults with most.",
        "short",
        {"{{fault}}": "topk(10, max by (fault) (fleetdx_fault_false_positives))"},
    ),
    bars(
        "Faults left in service",
        "False negatives in the confirmed cases: the ten faults with most.",
        "short",
        {"{{fault}}": "topk(10, max by (fault) (fleetdx_fault_false_negatives))"},
    ),
]

PEOPLE = [
    lines(
        "Escalations by reason",
        "As a share of diagnoses.",
        SHARE,
        {"{{reason}}": rate("fleetdx_escalations_total", "reason") + f" / scalar({CASES})"},
    ),
    lines(
        "The queue",
        "Open escalations by reason.",
        "short",
        {"{{reason}}": "max by (reason) (fleetdx_open_escalations)"},
    ),
    lines(
        "Cases confirmed",
        "The share of all diagnosed cases whose outcome is known.",
        SHARE,
        {"confirmed": "max(fleetdx_confirmed_ratio)"},
    ),
]

LEARNING = [
    lines(
        "Model in service",
        "Its version.",
        "none",
        {"version": "max(fleetdx_model_in_service)"},
    ).decimals(0),
    bars(
        "Rebuilds",
        "Every decision so far.",
        "short",
        {"{{decision}}": "max by (decision) (fleetdx_rebuilds_total)"},
    ),
    lines(
        "Since the last rebuild",
        "It rises while no outcome is new, which is no fault.",
        "s",
        {"age": "time() - (max(fleetdx_rebuild_last_success_timestamp_seconds) > 0)"},
    ),
]

DRIFT = [
    lines(
        "Drift",
        "Stability index of the latest cases against those of a week before. Under 0.1 is steady; over 0.25 "
        "is a large move.",
        "none",
        {"mix of faults": "max(fleetdx_fault_mix_drift)", "worst reading": "max(fleetdx_reading_drift)"},
    ),
    bars(
        "Readings that moved most",
        "Named from an index of 0.1.",
        "none",
        {"{{rank}}. {{reading}}": "sort_desc(max by (rank, reading) (fleetdx_reading_drift))"},
    ),
    lines(
        "Cases that the model does not know",
        "As a share of diagnoses. A new fault shows as poor fit; a new sensor or code as an unknown reading.",
        SHARE,
        {
            "poor fit": rate('fleetdx_escalations_total{reason="poor_fit"}') + f" / {CASES}",
            "unknown readings": rate("fleetdx_unknown_reading_cases_total") + f" / {CASES}",
        },
    ),
]

DASHBOARD = board(
    "fleetdx-quality",
    "fleetdx: diagnosis and feedback",
    "7d",
    {
        "Can the verdicts be trusted, and is the loop turning?": ANSWER,
        "What does it get wrong?": MISTAKES,
        "What does it ask of people?": PEOPLE,
        "Is it learning?": LEARNING,
        "Is the fleet changing?": DRIFT,
    },
)
