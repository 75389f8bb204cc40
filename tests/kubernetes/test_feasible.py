"""We find the same nodes feasible as the real kube-scheduler 1.34.3 did.

Each case is a small cluster, drawn from a seed and created on a real API server with no kubelet or controller.
kube-scheduler ran with its default filters, no preemption, and an extender that noted the nodes that passed and
rejected them all. `items` are the objects as the server returned them, `pod` is the pending one, and `feasible` is what
the extender noted.

feasible.jsonl.gz has each hard rule by itself, then mixtures. corners.jsonl.gz adds volumes, odd keys, large integers
and pod-level resources. Its cases also have the pod's `manifest`, as it was submitted.
"""

import gzip
import json
from pathlib import Path

import pytest

from tests.kubernetes.importing import feasible_nodes, imported


def recorded(name):
    lines = gzip.decompress(Path(__file__).with_name(name).read_bytes()).splitlines()
    return [pytest.param(case, id=case["name"]) for case in map(json.loads, lines)]


CORNERS = recorded("corners.jsonl.gz")


@pytest.mark.parametrize("case", recorded("feasible.jsonl.gz") + CORNERS)
def test_the_feasible_nodes_are_kube_schedulers(case):
    events, _ = imported(case["items"])
    assert feasible_nodes(events) == sorted(case["feasible"])


@pytest.mark.parametrize("case", CORNERS)
def test_a_manifest_fits_where_the_pod_made_from_it_did(case):
    events, _ = imported([*case["items"][:-1], case["manifest"]])
    assert feasible_nodes(events) == sorted(case["feasible"])
