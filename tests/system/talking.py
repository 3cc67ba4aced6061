"""Talking to running processes."""

import json

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from fleetdx.demo.fleet import Fleet
from tests.kafka import keyed


def post(http, server, kind, messages):
    """The answer to each message."""
    answer = http.post(f"{server.url}/v1/{kind}", content=b"\n".join(keyed(m)[1] for m in messages))
    assert answer.status_code == 200, answer.text
    return [json.loads(line) for line in answer.content.splitlines()]


def metric(http, process, name):
    """The sum of a metric's samples."""
    families = text_string_to_metric_families(http.get(f"{process.url}/metrics").text)
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def simulated(count, **fleet):
    """Case messages without assets, so that no case bears on another, and the outcome of each."""
    cases, outcomes = [], []
    for case, faults in Fleet(**fleet).cases(count):
        cases.append(msgspec.to_builtins(msgspec.structs.replace(case, asset=None)))
        outcomes.append({"case_id": case.case_id, "faults": list(faults)})
    return cases, outcomes


def by_case(messages):
    return {message["case_id"]: message for message in messages}
