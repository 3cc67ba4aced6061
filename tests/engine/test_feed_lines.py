from datetime import UTC, datetime

import numpy as np
import pytest
from msgspec.structs import replace

from fleetdx.domain.messages import Case
from fleetdx.domain.wording import spell_line
from fleetdx.engine.diagnoser import Diagnoser
from fleetdx.engine.model.looks import Conditions, LookRecipe
from fleetdx.engine.model.model import Model
from fleetdx.feeds.looks.context import context_names
from fleetdx.feeds.looks.summaries import summaries_of
from fleetdx.formats.table_text import parse_table
from tests.training.histories import trained

SLOPES = np.array([[0.0, 1.0], [0.0, 0.0]])  # the oil follows the load
CONDITIONS = Conditions([0], np.zeros(2), np.ones(2), SLOPES, np.array([1.0, 3.0]), 1.0)
KINDS = ["shift", "scatter", "codes", "ages"]
RECIPE = LookRecipe(7 * 86400.0, ["load", "oil"], CONDITIONS, ["P0087"], ["pump"], {}, KINDS, 0.0)
LOW = {"oil: lately": 297.0, "oil: usual low": 330.0, "oil: usual high": 380.0, "oil: days unusual": 4.0}


def diagnosed(model, readings):
    looks = replace(RECIPE, sensors={summary.name: summary.sensor for summary in summaries_of(RECIPE)})
    engine = Diagnoser(replace(model, looks=looks, ignored=context_names(RECIPE)))
    return engine.diagnose([Case("c", readings, time=datetime(2027, 1, 7, tzinfo=UTC))])[0]


@pytest.mark.parametrize(
    ("summary", "value", "context", "line"),
    [
        ("oil: shift over 2d", -50, LOW, "oil is 297, low for this load since 3 Jan (usually 330 to 380)"),
        ("oil: shift over 2d", -50, {}, "oil has read 50 below its usual in the last 2 days"),
        ("P0087: count over 2d", 1.3, {"P0087: times lately": 4.0}, "P0087 came 4 times in the last 7 days"),
        ("pump: days since renewal", 120, {}, "pump was renewed 120 days ago"),
    ],
)
def test_a_feeds_line_speaks_of_the_sensor(summary, value, context, line):
    model = Model.of_table(parse_table(f"!,,{summary} <= 0\npump,1,0.9\nok,1,0.1", "the table"))
    (why,) = diagnosed(model, {summary: float(value)} | context).why.values()
    assert list(map(spell_line, why.changes)) == [line]


def test_only_a_large_shift_that_has_lasted_is_novel_in_a_feed():
    short, long, sign = "oil: shift over 2d", "oil: shift over 7d", "load: shift over 2d"
    noise = np.random.default_rng(0).normal(size=(200, 3)).tolist()
    cases = [
        ({short: a, long: b / 2, sign: c + 9 * (n % 2)}, ("pump",) * (n % 2))
        for n, (a, b, c) in enumerate(noise)
    ]
    model, quiet = trained(cases), {short: 0.0, long: 0.0, sign: 0.0}
    model = replace(model, fit=replace(model.fit, new_fault=None))
    assert [diagnosed(model, quiet | odd).verdict for odd in ({short: -40.0}, {long: -10.0})] == ["ok", "ok"]
    found = diagnosed(model, quiet | {long: -20.0} | LOW)
    assert (found.reason, [(line.reading, line.value) for line in found.unexplained]) == (
        "poor_fit",
        [("oil", 297)],
    )
