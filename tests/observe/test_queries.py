"""Every query of the dashboard, the alerts and the manual, against what a worker and a bridge really expose."""

import re
import subprocess
from collections import defaultdict

import pytest
import yaml
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from placement_worker.bridge.metrics import Metrics as BridgeMetrics
from tests.observe.monitoring import ALERTS, DASHBOARD
from tests.observe.tools import require
from tests.support.waiting import wait_until
from tests.support.workers import ROOT

MANUAL = (ROOT / "docs" / "monitoring.md").read_text()
FROM_THE_SCRAPE = {"job", "instance", "namespace", "release"}
GROUPING = r"\b(?:by|without|on|ignoring) \((.*?)\)"
KEYWORDS = {"and", "or", "unless", "bool"}

# Each with the text that shows its labels.
QUERIES = [(rule["expr"], " ".join(rule["annotations"].values())) for rule in ALERTS.values()]
QUERIES += [(each["expr"], each["legendFormat"]) for panel in DASHBOARD["panels"] for each in panel.get("targets", ())]
QUERIES += [(query, "") for query in re.findall(r"\| `(.*)` \|", MANUAL.partition("| Ask Prometheus |")[2])]
QUERIES += [
    (re.sub(r"label_values\((\w+), (\w+)\)", r"count by (\2) (\1)", variable["query"]), "")
    for variable in DASHBOARD["templating"]["list"]
    if variable["type"] == "query"
]


@pytest.fixture(scope="module")
def exposed(site, teams):
    """By metric and label: the values."""
    wait_until(lambda: b"\nplacement_queue_limit{" in site.request("/metrics").body, "the queues' gauges")
    bridge = BridgeMetrics()
    bridge.writes.labels("bind", 200).inc()
    found = {"up": {}}
    for family in text_string_to_metric_families(
        (site.request("/metrics").body + generate_latest(bridge.registry)).decode()
    ):
        for sample in family.samples:
            labels = found.setdefault(sample.name, defaultdict(set))
            for label, value in sample.labels.items():
                labels[label].add(value)
    return found


def unknown_names(query, legend, exposed):
    bare = re.sub(rf"{GROUPING}|\[.*?\]", "", query)
    unknown, labels = [], set(FROM_THE_SCRAPE)
    for metric, matchers in re.findall(r"\b([a-z_]\w*)\b(?!\s*\()(?:\{(.*?)\})?", bare):
        if metric not in exposed:
            unknown += {metric} - KEYWORDS
            continue
        labels |= exposed[metric].keys()
        for label, values in re.findall(r'(\w+)[=!~]+"(.*?)"', matchers):
            if label not in exposed[metric]:
                unknown += {label} - FROM_THE_SCRAPE
            elif not values.startswith("$") and (metric, label) != ("placement_bridge_writes_total", "code"):
                unknown += set(values.split("|")) - exposed[metric][label]
    used = re.findall(r"\w+", " ".join(re.findall(GROUPING, query))) + re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", legend)
    return unknown + [label for label in used if label not in labels]


def test_every_query_names_real_metrics_labels_and_values(exposed):
    assert {query: names for query, legend in QUERIES if (names := unknown_names(query, legend, exposed))} == {}


def test_a_wrong_name_of_any_kind_would_be_found(exposed):
    query = 'sum by (zone) (rate(placement_partitions{state="dead", cell="c"}[5m])) unless placement_node > 0'
    assert unknown_names(query, "{{queue}}", exposed) == ["dead", "cell", "placement_node", "zone", "queue"]


def test_every_metric_is_in_the_manual(exposed):
    names = {re.sub(r"_(bucket|count|sum|created)$", "", name) for name in exposed if name.startswith("placement_")}
    documented = {name.replace(".", "_") for name in re.findall(r"`(placement[._][\w.]+)`", MANUAL)}
    bridge = set(re.findall(r"`(placement_bridge_\w+?)(?:_total)?`", (ROOT / "docs" / "kubernetes.md").read_text()))
    assert {re.sub(r"_(total|seconds)$", "", name) for name in names} - documented - bridge == set()


def test_every_query_parses_and_uses_only_the_dashboards_variables(tmp_path):
    queries = [query.replace("$__rate_interval", "1m") for query, _ in QUERIES]
    variables = {variable["name"] for variable in DASHBOARD["templating"]["list"]}
    assert set(re.findall(r"\$(\w+)", " ".join(queries))) == variables - {"datasource"}
    rules = [{"record": f"query:{number}", "expr": query} for number, query in enumerate(queries)]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": [{"name": "all", "rules": rules}]}))
    ran = subprocess.run(
        [require("promtool"), "check", "rules", tmp_path / "rules.yml"], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
