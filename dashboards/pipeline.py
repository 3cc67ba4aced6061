"""For an engineer: whether every message is being answered, and how soon."""

from dashboards.panels import board, figure, lines, rate


def quantile(share, histogram):
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', 'le')})"


def quantiles(histogram):
    return {"median": quantile(0.5, histogram), "p99": quantile(0.99, histogram)}


ANSWER = [
    figure(
        "Processes in trouble",
        "Those that do not answer, workers that are stalled, and servers that cannot read the ledger.",
        "short",
        {
            "unwell": 'count(up{job=~"fleetdx.*"} == 0 or fleetdx_worker_stalled == 1'
            ' or fleetdx_ledger_up == 0) or 0 * count(up{job=~"fleetdx.*"})'
        },
        good_below=1,
    ),
    figure("Diagnoses", "Stored each second.", "ops", {"diagnoses": rate("fleetdx_cases_total")}),
    figure("Lag", "Messages waiting in Kafka.", "short", {"lag": "sum(fleetdx_consumer_lag_messages)"}),
    figure(
        "End to end, p99",
        "From the oldest message of a batch being sent to its answer.",
        "s",
        {"p99": quantile(0.99, "fleetdx_end_to_end_seconds")},
    ),
    figure("Rejects", "Messages refused each second.", "ops", {"rejects": rate("fleetdx_rejects_total")}),
    figure(
        "Models in use",
        "More than one, for over a few seconds, means that a process is not following the ledger.",
        "short",
        {"models": 'count(count_values("version", fleetdx_model_version))'},
        good_below=2,
    ),
]

FLOW = [
    lines(
        "Messages stored",
        "Diagnoses by verdict, outcomes, and replays of either.",
        "ops",
        {
            "{{verdict}}": rate("fleetdx_cases_total", "verdict"),
            "outcomes": rate("fleetdx_outcomes_total"),
            "replays": rate("fleetdx_replays_total"),
        },
    ),
    lines(
        "Rejects and failures",
        "A reject is a bad message. A failed batch met an outage, and is tried again.",
        "ops",
        {
            "{{reason}}": rate("fleetdx_rejects_total", "reason"),
            "failed batches": rate("fleetdx_batch_failures_total"),
        },
    ),
    lines(
        "Awaiting delivery",
        "Webhook calls, and batches for the topics.",
        "short",
        {"{{channel}}": "max by (channel) (fleetdx_outbox_parcels)"},
    ),
]

DELAY = [
    lines(
        "Lag by worker",
        "Messages waiting in each worker's partitions.",
        "short",
        {"{{instance}}": 'fleetdx_consumer_lag_messages{job="fleetdx-worker"}'},
    ),
    lines("End to end", "Of each batch's oldest message.", "s", quantiles("fleetdx_end_to_end_seconds")),
    lines("A batch", "To decode, diagnose and store it.", "s", quantiles("fleetdx_batch_duration_seconds")),
]

PROCESSES = [
    lines(
        "CPU",
        "100% is one core. A worker near it needs company.",
        "percentunit",
        {"{{job}} {{instance}}": rate('process_cpu_seconds_total{job=~"fleetdx.*"}', "job, instance")},
    ),
    lines(
        "Memory",
        "Resident. A rebuild runs in a process of its own, which is not counted.",
        "bytes",
        {"{{job}} {{instance}}": 'process_resident_memory_bytes{job=~"fleetdx.*"}'},
    ),
    lines(
        "Model",
        "The version that each process diagnoses with.",
        "none",
        {"{{job}} {{instance}}": "fleetdx_model_version"},
    ).decimals(0),
]

DASHBOARD = board(
    "fleetdx-pipeline",
    "fleetdx: pipeline",
    "3h",
    {
        "Is it keeping up?": ANSWER,
        "What is flowing through?": FLOW,
        "Where is the delay?": DELAY,
        "How are the processes?": PROCESSES,
    },
)
