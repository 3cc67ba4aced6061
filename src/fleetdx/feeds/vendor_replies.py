"""A vendor's posted replies as signals, read with the definitions that earlier replies and files gave."""

from typing import Any

from fleetdx.formats.vendors.records import SignalFields
from fleetdx.formats.vendors.replies import Translator
from fleetdx.ledger import Ledger
from fleetdx.ledger.feed import vendor_definitions


def signals_of(ledger: Ledger, vendor: str, replies: list[Any]) -> list[SignalFields]:
    """The definitions among the replies are stored, unless a reply cannot be read."""
    translator = Translator()
    translator.learn(vendor, replies)
    given = dict(translator.definitions)
    if missing := translator.undefined(vendor, replies):
        with ledger.read() as db:
            translator.definitions.update(vendor_definitions.of_ids(db, missing))
    signals = translator.signals(vendor, replies)
    if given:
        ledger.transact(lambda db: vendor_definitions.store(db, given))
    return signals
