"""How many work orders' texts are mapped to a fault, and how many of those rightly.

The older half of the orders teaches, and the newer half is mapped from its texts alone.
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.tables import Table
from fleetdx.domain.signals import Order
from fleetdx.feeds.texts.learning import learn_texts
from fleetdx.feeds.texts.meanings import OrderTextReader
from fleetdx.ledger.faults import FaultNames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("orders", type=Path, help="a CSV file of work orders")
    parser.add_argument(
        "--columns",
        nargs=3,
        default=["BscStartDate", "OriginalShorttext", "MajorSystem"],
        metavar=("ISO_DATE", "TEXT", "FAULT"),
        help="default: those of Hodkiewicz and Ho's excavators",
    )
    options = parser.parse_args()
    date, text, fault = options.columns
    frame = pd.read_csv(options.orders, dtype=str, encoding_errors="replace").dropna(subset=options.columns)
    lines = frame.sort_values(date, kind="stable")[[text, fault]].to_numpy().tolist()
    older, newer = lines[: len(lines) // 2], lines[len(lines) // 2 :]
    orders = [Order("", "any", 0, 0, (found,), written) for written, found in older]
    reader = OrderTextReader({}, learn_texts(orders, {}, FaultNames({})))
    right = [read.meaning == (found,) for written, found in newer if (read := reader.read(written)).by]
    table = Table("The newer half of the orders", "orders", "mapped, %", "right among those, %")
    table.add(len(newer), 100 * len(right) / len(newer), 100 * sum(right) / len(right) if right else "")


if __name__ == "__main__":
    main()
