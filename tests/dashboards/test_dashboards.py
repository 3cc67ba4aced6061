import json
import warnings

import pytest

with warnings.catch_warnings():
    warnings.filterwarnings("ignore", "Prefer using dashboardv2")  # older Grafanas read only the classic form
    from dashboards.__main__ import files


@pytest.mark.parametrize("path", files(), ids=lambda path: path.name)
def test_the_json_is_what_grafanas_sdk_builds(path):
    assert path.read_text() == files()[path], "run `python -m dashboards`"


@pytest.mark.parametrize("path", files(), ids=lambda path: path.name)
def test_each_panel_has_a_unit_a_description_and_the_chosen_data_source(path):
    dashboard = json.loads(path.read_text())
    assert [(v["name"], v["type"]) for v in dashboard["templating"]["list"]] == [("datasource", "datasource")]
    panels = [panel for panel in dashboard["panels"] if panel["type"] != "row"]
    assert panels
    for panel in panels:
        assert panel["fieldConfig"]["defaults"]["unit"]
        assert panel["description"]
        assert panel["datasource"]["uid"] == "${datasource}"
