from html.parser import HTMLParser

import pytest
from msgspec.structs import replace

from fleetdx.domain.costs import DEFAULT_COSTS
from fleetdx.evaluation.evaluate import evaluate
from fleetdx.evaluation.sweep import sweep
from fleetdx.formats.history import read_history
from fleetdx.reports.html import evaluations_page, sweep_page
from tests import garage

HOSTILE = "<script>alert('x')</script>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(dict(attributes))

    def handle_data(self, data):
        self.text += data

    @property
    def is_self_contained(self):
        return not {"src", "href"} & self.attributes and "script" not in self.tags and "url(" not in self.text


def test_a_report_holds_the_figures_plots_and_whys_and_fetches_nothing():
    page = Page(
        evaluations_page([evaluate(garage.diagnoser(), read_history(garage.rows()))], DEFAULT_COSTS, "h")
    )
    assert page.is_self_contained
    assert "circle" in page.tags
    for words in ("8.00 more", "2.143", "placeholder prices", "d: said turbo, really injector", "not knock"):
        assert words in page.text


def test_users_text_stays_text_everywhere_in_a_report():
    rows = [{"case_id": HOSTILE, "smoke": 1, "knock": 0, "faults": HOSTILE}]
    run = replace(evaluate(garage.diagnoser(), read_history(rows)), model=HOSTILE, trained_on="A")
    costs = replace(DEFAULT_COSTS, placeholder=False, currency=HOSTILE)
    page = Page(evaluations_page([replace(run, tested_on=part) for part in "AB"], costs, HOSTILE))
    assert page.is_self_contained
    assert f"The model has never seen {HOSTILE}." in page.text
    assert "Mix of outcomes" in page.text


def test_a_report_on_no_confirmed_case_still_renders():
    run = evaluate(garage.diagnoser(), read_history([{"smoke": 1, "faults": ""}]))
    assert "On 0 cases" in Page(evaluations_page([run], DEFAULT_COSTS, "h")).text


@pytest.mark.parametrize(("method", "mark"), [("exclusive", "circle"), ("combined", "td")])
def test_a_sweep_is_drawn_with_a_mark_for_each_point(method, mark):
    swept = sweep(garage.diagnoser(method=method), read_history(garage.rows()))
    page = Page(sweep_page(swept, DEFAULT_COSTS, "h"))
    assert page.is_self_contained
    assert page.tags.count(mark) >= len(swept.points)
    assert swept.chosen.label in page.text
