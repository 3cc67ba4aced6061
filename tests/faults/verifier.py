"""Reconciles what was sent, the topics, the ledger's tables and the report.

It imports nothing from fleetdx: it reads with plain SQL and a plain consumer, and prices cases itself.
"""

import base64
import json
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import psycopg

DIAGNOSE, REPAIR, MISS = 1, 3, 3  # the default costs
FEED = "feed-"  # starts the names of the feed's assets, and so of their cases

_OF_FEED = f"case_id LIKE '{FEED}%'"
_REVISIONS = " UNION ALL ".join(
    f"SELECT case_id, revision, coalesce(merged, message), diagnosis FROM {table} WHERE revision > 0"
    for table in ("cases", "revisions")
)


class Sent:
    """What the senders were told had arrived."""

    def __init__(self):
        self.revisions = {}  # the fingerprint of the merged readings, by case and revision
        self.outcomes = {}  # the faults that stand, by case
        self.rejects = set()
        self.feed = {"orders": [], "signals": []}  # each good message once
        self.orders = {}  # the faults of each closed order
        self.last_slots = {}  # by asset: the start of the last slot that has a signal, and so a look
        self._last = {"case_id": None}

    def case(self, message):
        """A case, or a revision of the case before."""
        known = self._last if self._last["case_id"] == message["case_id"] else {"revision": 0, "readings": {}}
        readings, revision = known["readings"] | message["readings"], known["revision"] + 1
        self._last = {"case_id": message["case_id"], "revision": revision, "readings": readings}
        self.revisions[message["case_id"], revision] = _fingerprint(readings)


class Verifier:
    def __init__(self, sent, kafka, database_url):
        self._sent, self._kafka, self._database_url = sent, kafka, database_url
        self.problems = defaultdict(list)
        self.figures = Counter()

    def verify(self, report):
        """The problems found, by kind. The suite passes when there is none."""
        stored, verdicts = self._ledger()
        self._diagnoses(stored)
        self._escalations(verdicts)
        self._rejects()
        self._outcomes()
        self._feed()
        self._totals(verdicts, report)
        if lag := self._kafka.lag():
            self.problems["lag"].append(lag)
        return {kind: (len(found), found[:3]) for kind, found in self.problems.items() if found}

    def nothing_is_pending(self):
        waiting = "SELECT 1 FROM assets WHERE wake_at IS NOT NULL UNION ALL SELECT 1 FROM outbox LIMIT 1"
        return not list(rows(self._database_url, waiting))

    def _ledger(self):
        stored, verdicts = {}, {}
        for case_id, revision, case, diagnosis in rows(self._database_url, _REVISIONS):
            key = case_id, revision
            if case_id.endswith("-missed"):
                continue  # it stands for a repair that nothing foresaw, and is never published
            if key in stored or not (key in self._sent.revisions or case_id.startswith(FEED)):
                self.problems["doubled in the ledger"].append(key)
            elif case_id.startswith(FEED):
                self.figures["diagnoses of looks"] += 1
            elif _fingerprint(json.loads(case)["readings"]) != self._sent.revisions[key]:
                self.problems["merged wrongly"].append(key)
            stored[key] = hash(bytes(diagnosis))
            said = json.loads(diagnosis)
            verdicts[key] = said["verdict"], tuple(said["faults"])
        self.problems["lost from the ledger"] += self._sent.revisions.keys() - stored.keys()
        self.figures.update(verdict for verdict, _ in verdicts.values())
        return stored, verdicts

    def _diagnoses(self, stored):
        unseen = set(stored)

        def visit(record):
            diagnosis = json.loads(record.value)
            key = diagnosis["case_id"], diagnosis["revision"]
            unseen.discard(key)
            if stored.get(key) != hash(record.value) or record.key != key[0].encode():
                self.problems["published but not so stored"].append(key)

        self._kafka.scan("diagnoses", visit)
        self.problems["diagnosis never published"] += unseen

    def _escalations(self, verdicts):
        published = set()
        self._kafka.scan("escalations", lambda record: published.add(json.loads(record.value)["case_id"]))
        query = "SELECT case_id, joined IS NULL AND closed_at IS NULL FROM escalations"
        queued = dict(rows(self._database_url, query))  # one that joined another is not work of its own
        unsure = {
            case_id
            for (case_id, revision), (verdict, _) in verdicts.items()
            if verdict == "escalate" and (case_id, revision + 1) not in verdicts
        }
        self.problems["escalation never opened"] += unsure - queued.keys() - self._sent.outcomes.keys()
        self.problems["escalation never published"] += set(filter(queued.get, queued)) - published
        self.problems["escalation published but not stored"] += published - queued.keys()

    def _rejects(self):
        rejects = self._kafka.read("rejects")
        rejected = {base64.b64decode(reject["message_base64"]) for reject in rejects if reject["error"]}
        self.problems["bad message never rejected"] += self._sent.rejects - rejected
        self.problems["good message rejected"] += rejected - self._sent.rejects
        self.figures["rejects"] = len(rejected)

    def _outcomes(self):
        query = f"SELECT case_id, faults FROM confirmations WHERE verdict IS NOT NULL AND NOT {_OF_FEED}"
        stored = Counter((case_id, _faults(faults)) for case_id, faults in rows(self._database_url, query))
        sent = Counter(self._sent.outcomes.items())
        self.problems["outcome lost"] += sent - stored
        self.problems["outcome doubled or superseded"] += stored - sent

    def _feed(self):
        """That nothing is missing. `assets.py` compares the rest with an undisturbed run."""
        stored = {
            order_id: frozenset(json.loads(content).get("faults") or ())
            for order_id, content in rows(self._database_url, "SELECT order_id, content FROM orders")
        }
        self.problems["order lost"] += self._sent.orders.items() - stored.items()
        looked = dict(rows(self._database_url, "SELECT name, last_look FROM assets"))
        for asset, slot in self._sent.last_slots.items():
            if (looked.get(asset) or 0) < slot:
                self.problems["last look never made"].append(asset)
        self.figures.update(orders=len(stored), signals=len(self._sent.feed["signals"]))

    def _totals(self, verdicts, report):
        totals = Counter()
        for case_id, real in self._sent.outcomes.items():
            totals.update(_price(*verdicts.get((case_id, 1), ("escalate", ())), real))
        query = f"SELECT verdict, named, faults FROM confirmations WHERE {_OF_FEED}"
        for verdict, named, real in rows(self._database_url, query):
            totals.update(_price(verdict, _faults(named), _faults(real)))
        self.problems["wrong total"] += [(n, report[n], due) for n, due in totals.items() if report[n] != due]
        self.figures.update(totals)


def rows(url, query):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            yield from database.execute(query)
    else:
        with psycopg.connect(url) as database, database.cursor("verifier") as cursor:
            yield from cursor.execute(query)


def _faults(joined):
    return frozenset(filter(None, joined.split("+")))


def _price(verdict, named, real):
    escalated = verdict == "escalate"
    wasted, missed = (0, 0) if escalated else (len(set(named) - real), len(real - set(named)))
    perfect = REPAIR * len(real)
    return {
        "cases": 1,
        "cost_perfect": perfect,
        "cost_human": perfect + DIAGNOSE,
        "cost": perfect + REPAIR * wasted + MISS * missed + DIAGNOSE * (escalated or missed > 0),
        "false_positives": wasted,
        "false_negatives": missed,
        "escalations": int(escalated),
    }


def _fingerprint(readings):
    return hash(frozenset(readings.items()))
