"""A seeded stream with everything in it: cases, revisions, replays, bad messages, outcomes, and a feed.

What the ledger should come to does not depend on the order between partitions, topics or entrances.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from random import Random

import msgspec

from fleetdx.demo.fleet import Fleet
from tests.faults.feed_traffic import FeedTraffic
from tests.faults.verifier import Sent

_CASES_A_STEP = 50
_encode = msgspec.json.encode


@dataclass
class Round:
    """Messages to send at one go, as keys and values by kind: to the topics, and over HTTP."""

    produced: dict = field(default_factory=partial(defaultdict, list))
    posted: dict = field(default_factory=partial(defaultdict, list))


class Traffic:
    """The feed moves a step with every so many cases, so the rounds' sizes do not change the whole."""

    def __init__(self, seed, cases):
        self.sent = Sent()
        self._random = Random(seed)
        self._cases = enumerate(Fleet(seed=seed).cases(cases))
        self._feed = FeedTraffic(seed, self.sent)

    def round(self, cases):
        messages = Round()
        for number, (case, faults) in islice(self._cases, cases):
            self._add_case(messages, msgspec.to_builtins(case))
            if self._random.random() < 0.1:
                self._add_outcome(messages, case.case_id, faults)
            if number % _CASES_A_STEP == 0:
                self._feed.step(messages)
        return messages

    def _add_case(self, messages, case):
        key, draw = case["case_id"].encode(), self._random.random()
        self.sent.case(case)
        if draw < 0.04:
            messages.posted["cases"].append((key, _encode(case)))
        if draw >= 0.02:  # so one in fifty comes by both entrances at once
            messages.produced["cases"].append((key, _encode(case)))
        if draw > 0.97:
            revision = {"case_id": case["case_id"], "time": case["time"], "readings": {"load_pct": 101}}
            self.sent.case(revision)
            messages.produced["cases"] += [(key, _encode(revision)), (key, _encode(case))]
        if draw > 0.995:
            bad = _encode(case)[:-2]
            self.sent.rejects.add(bad)
            messages.produced["cases"].append((key, bad))

    def _add_outcome(self, messages, case_id, faults):
        right = {"case_id": case_id, "revision": 1, "faults": faults, "time": "2027-01-02T00:00:00Z"}
        wrong = right | {"faults": ["misheard"], "time": "2027-01-01T00:00:00Z"}
        self.sent.outcomes[case_id] = frozenset(faults)
        for outcome in self._random.choice([[right], [right], [right, right], [wrong, right, wrong]]):
            into = messages.posted if self._random.random() < 0.3 else messages.produced
            into["outcomes"].append((case_id.encode(), _encode(outcome)))
