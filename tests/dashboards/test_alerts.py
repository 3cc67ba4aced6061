import re
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
ALERTS = ROOT / "dashboards/alerts.yml"
CASES = ROOT / "dashboards/alerts.test.yml"
RULES = [rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]]


def test_promtool_passes_the_rules_and_their_tests(promtool):
    for words in (["check", "rules", ALERTS], ["test", "rules", CASES]):
        done = subprocess.run([promtool, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_is_shown_both_firing_and_silent():
    checks = [
        check for test in yaml.safe_load(CASES.read_text())["tests"] for check in test["alert_rule_test"]
    ]
    shown = {(check["alertname"], bool(check.get("exp_alerts"))) for check in checks}
    assert shown == {(rule["alert"], firing) for rule in RULES for firing in (True, False)}


def test_each_alert_links_to_its_own_entry_in_the_runbook():
    entries = re.findall(r"^## (Fleetdx\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert entries == [rule["alert"] for rule in RULES]
    for rule in RULES:
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"
