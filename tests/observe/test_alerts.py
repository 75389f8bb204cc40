"""The alert rules under `promtool test rules`. Each case says all that fires, so every other rule must be quiet."""

import subprocess
from typing import NamedTuple

import yaml

from tests.observe.monitoring import ALERTS, CHART_FILES
from tests.observe.tools import require
from tests.support.workers import ROOT

KAFKA, READY, LAG = "placement_kafka_reachable", "placement_ready", 'placement_input_lag{partition="0"}'
COMMIT, FAILURES = 'placement_last_commit_timestamp_seconds{partition="0"}', "placement_partition_failures_total"
HALTED, DISRUPTED = 'placement_partitions{state="halted"}', 'placement_tasks_disrupted{cell="c"}'
SILENT, LOST = 'placement_nodes_silent{cell="c"}', 'placement_nodes_lost{cell="c"}'
OLDEST, UP = 'placement_tasks_longest_wait_seconds{cell="c"}', 'up{job="placement-worker"}'
ACTIVE, STANDBY = 'placement_bridge_active{pod="a"}', 'placement_bridge_active{pod="b"}'
UNBOUND, RESYNCS = 'placement_bridge_unbound_assignments{pod="a"}', 'placement_bridge_resyncs_total{pod="a"}'
BINDS = 'placement_bridge_writes_total{pod="a", action="bind", code="%s"}'
TROUBLE, REJECTED = 'placement_partition_troubles{kind="%s"}', 'placement_input_rejected_total{code="%s"}'

# In promtool's notation, with a sample every 15 seconds: `1x8` is nine ones, and `0+2x8` counts up in twos.
ZERO, ONE, RISING = "0x300", "1x300", "0+1x300"
IDLE = dict.fromkeys([KAFKA, READY, UP, ACTIVE, COMMIT, RESYNCS], ONE)
IDLE |= dict.fromkeys([LAG, FAILURES, HALTED, DISRUPTED, SILENT, LOST, OLDEST, STANDBY, UNBOUND], ZERO)


class Case(NamedTuple):
    series: dict  # those that differ from an idle worker's and bridge's
    firing: dict  # by time: the alerts, without "Placement"


def quiet(series):
    return Case(series, {f"{seconds}s": "" for seconds in range(0, 1200, 30)})


CASES = {
    "an idle worker": Case({}, {"1m": "", "70m": ""}),
    "a busy worker": quiet({LAG: "500x300", COMMIT: RISING, UNBOUND: "50x300", BINDS % 200: RISING}),
    "input after a long rest": quiet({LAG: "0x40 3 0x300", COMMIT: "1x41 600x300"}),
    "the broker stops after a minute, and is back after ten": Case(
        {KAFKA: "1x3 0x35 1x99", READY: "1x3 0x35 1x99", TROUBLE % "unreachable_input": "0x3 1x35 0x99"},
        {"90s": "", "105s": "KafkaUnreachable", "9m": "KafkaUnreachable", "10m": ""},
    ),
    "the broker is away for half a minute": quiet({KAFKA: "1x3 0 0 1x99", READY: "1x3 0 0 0 1x99"}),
    "no worker is found": Case({KAFKA: "1x3 stale"}, {"2m": "", "3m": "NoWorker"}),
    "a worker dies": Case({UP: "1x3 0x99"}, {"2m": "", "3m": "ProcessDown"}),
    "a bridge dies": Case({'up{job="placement-bridge"}': ZERO}, {"2m": "ProcessDown"}),
    "another program dies": quiet({'up{job="other"}': ZERO}),
    "a worker stays unready": Case({READY: ZERO}, {"4m": "", "5m": "WorkerNotReady"}),
    "a halt": Case(
        {READY: ZERO, HALTED: ONE, TROUBLE % "halted": ONE}, {"0m": "PartitionHalted", "9m": "PartitionHalted"}
    ),
    "a suspended cell": Case({"placement_cells_suspended": "0x3 1x9"}, {"30s": "", "1m": "CellSuspended"}),
    "input without commits": Case({LAG: "0x3 5x99"}, {"2m": "", "3m": "PartitionStuck"}),
    "failures go on": Case({FAILURES: RISING}, {"4m": "", "6m": "PartitionKeepsFailing"}),
    "a burst of failures": quiet({FAILURES: "0 2 4 6x99"}),
    "one broker of several is gone": Case({TROUBLE % "unreachable_input": ONE}, {"45s": "", "9m": "InputUnreachable"}),
    "a quota": Case({TROUBLE % "throttled": ONE}, {"4m": "", "5m": "PartitionTrouble"}),
    "a backlog": Case({LAG: "20000x23 9000x99", COMMIT: RISING}, {"4m": "", "5m": "FallingBehind", "7m": ""}),
    "one bad record": Case({REJECTED % "invalid": "0x3 1x99"}, {"30s": "", "1m": "InputRejected", "7m": ""}),
    "requests are sent twice": quiet({REJECTED % "duplicate": RISING}),
    "a task waits": Case({OLDEST: "0+15x300"}, {"30m": "", "31m": "TaskWaitsLong"}),
    "a silent node is lost": Case({SILENT: "1x9 0x99", LOST: "0x9 1x99"}, {"4m": "", "5m": "NodesNotReporting"}),
    "a drain": Case({DISRUPTED: ONE}, {"59m": "", "60m": "DisruptionStuck"}),
    "no bridge leads": Case({ACTIVE: ZERO}, {"1m": "", "2m": "BridgeInactive"}),
    "one release's bridge doesn't hide another's": Case(
        {'placement_bridge_active{release="second"}': ZERO}, {"2m": "BridgeInactive"}
    ),
    "the other bridge takes over": quiet({ACTIVE: "1x3 0x99", STANDBY: "0x5 1x99", UNBOUND: "5x99"}),
    "no bind yet": Case({UNBOUND: ONE}, {"9m": "", "10m": "BridgeNotBinding"}),
    "no more binds": Case({UNBOUND: ONE, BINDS % 200: "7x300"}, {"10m": "BridgeNotBinding"}),
    "binds are forbidden": Case({BINDS % 403: RISING}, {"4m": "", "6m": "BridgeWritesFail"}),
    "everyday refusals": quiet({BINDS % 404: RISING, BINDS % 409: RISING, BINDS % 429: RISING, BINDS % 500: "0 3x99"}),
    "resyncs": Case({RESYNCS: RISING}, {"1m": "", "2m": "BridgeKeepsResyncing"}),
}


def as_promtool_test(name, case):
    return {
        "name": name,
        "interval": "15s",
        "input_series": [{"series": series, "values": values} for series, values in (IDLE | case.series).items()],
        "promql_expr_test": [
            {
                "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                "eval_time": time,
                "exp_samples": [{"labels": f'{{alertname="Placement{each}"}}', "value": 1} for each in alerts.split()],
            }
            for time, alerts in case.firing.items()
        ],
    }


def test_each_alert_fires_when_it_should_and_at_no_other_time(tmp_path):
    tests = [as_promtool_test(name, case) for name, case in CASES.items()]
    suite = {"rule_files": [str(CHART_FILES / "alerts.yml")], "evaluation_interval": "15s", "tests": tests}
    (tmp_path / "tests.yml").write_text(yaml.safe_dump(suite))
    ran = subprocess.run([require("promtool"), "test", "rules", tmp_path / "tests.yml"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_every_alert_has_a_case_says_what_to_do_and_is_in_the_manual():
    fired = {f"Placement{each}" for case in CASES.values() for names in case.firing.values() for each in names.split()}
    assert fired == set(ALERTS)
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    for name, rule in ALERTS.items():
        assert rule["annotations"]["summary"] and rule["annotations"]["action"]
        assert f"| `{name}` | {rule['labels']['severity']} |" in manual
