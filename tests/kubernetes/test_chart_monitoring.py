"""What the chart makes for Prometheus and Grafana."""

import json
import re

import pytest
import yaml

from tests.observe.monitoring import ALERTS, DASHBOARD, RULES

OPERATOR = [f"--api-versions=monitoring.coreos.com/v1/{kind}" for kind in ("PodMonitor", "PrometheusRule")]


def rendered(helm, flags, **monitoring):
    return [
        item for item in yaml.safe_load_all(helm("template", *flags, "test", values={"monitoring": monitoring})) if item
    ]


@pytest.mark.parametrize(
    "flags, values, expected",
    [
        ([], {}, {"ConfigMap"}),
        (OPERATOR, {}, {"ConfigMap", "PodMonitor", "PrometheusRule"}),
        (OPERATOR[:1], {}, {"ConfigMap", "PodMonitor"}),
        (OPERATOR, {"podMonitor": False, "rules": False, "dashboard": False}, set()),
        ([], {"podMonitor": True, "rules": True}, {"ConfigMap", "PodMonitor", "PrometheusRule"}),
    ],
)
def test_the_operators_objects_are_made_where_they_are_known_or_asked_for(helm, flags, values, expected):
    kinds = {item["kind"] for item in rendered(helm, flags, **values)}
    assert kinds & {"ConfigMap", "PodMonitor", "PrometheusRule"} == expected


def test_the_files_arrive_unchanged_and_every_pod_is_scraped_as_the_rules_expect(helm):
    objects = rendered(helm, OPERATOR, labels={"release": "1"})
    rules, monitor, dashboard = (
        next(item for item in objects if item["kind"] == kind) for kind in ("PrometheusRule", "PodMonitor", "ConfigMap")
    )
    assert rules["spec"] == RULES
    assert [json.loads(text) for text in dashboard["data"].values()] == [DASHBOARD]
    assert rules["metadata"]["labels"]["release"] == monitor["metadata"]["labels"]["release"] == "1"
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"

    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    (job,) = (each for each in endpoint["relabelings"] if each["targetLabel"] == "job")
    jobs = set()
    for pod in (item["spec"]["template"] for item in objects if item["kind"] == "Deployment"):
        labels = pod["metadata"]["labels"]
        assert monitor["spec"]["selector"]["matchLabels"].items() <= labels.items()
        assert endpoint["port"] == pod["spec"]["containers"][0]["ports"][0]["name"]
        meta = {f"__meta_kubernetes_pod_label_{re.sub(r'[./]', '_', name)}": value for name, value in labels.items()}
        jobs.add(job["replacement"].replace("$1", meta[job["sourceLabels"][0]]))
    wanted = re.search(r'job=~"(.*?)"', ALERTS["PlacementProcessDown"]["expr"])[1]
    assert len(jobs) == 2 and all(re.fullmatch(wanted, each) for each in jobs)
