"""The alert rules and the dashboard that the project ships."""

import json

import yaml

from tests.support.workers import ROOT

CHART_FILES = ROOT / "deploy" / "helm" / "placement-worker" / "files"
RULES = yaml.safe_load((CHART_FILES / "alerts.yml").read_text())
ALERTS = {rule["alert"]: rule for group in RULES["groups"] for rule in group["rules"]}
DASHBOARD = json.loads((CHART_FILES / "dashboard.json").read_text())
