import json
import os
from pathlib import Path

import pytest
from typer.testing import CliRunner

from placement_worker.cli import app
from placement_worker.simulate.openb import FileError, read_nodes, read_tasks
from placement_worker.wire.decode import decode

NODES = "sn,cpu_milli,memory_mib,gpu,model\nplain,8500,1024,0,\nfast,64000,2048,2,T4\n"
TASKS = (
    "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n"
    "share,500,100,1,460,T4|A10,5,100,10\n"
    "pair,12000,200,2,1000,,7,9,\n"
)


@pytest.fixture
def save(tmp_path):
    def save(text, name="trace.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return str(tmp_path / name)

    return save


def test_the_command_writes_nodes_and_then_tasks(save):
    result = CliRunner().invoke(app, ["openb", "--nodes", save(NODES, "n"), "--tasks", save(TASKS, "t"), "--timed"])
    plain, fast, share, pair = map(json.loads, result.stdout.splitlines())
    assert plain == {"type": "node.update", "node": "plain", "resources": {"cpu": 8.5, "memory": "1024Mi"}}
    assert (fast["resources"]["gpu"], fast["labels"]) == (2, {"model": "T4"})
    assert share["constraints"] == [{"attribute": "model", "op": "in", "value": ["A10", "T4"]}]
    assert [(task["resources"]["gpu"], task["at"], task["runtime"]) for task in (share, pair)] == [
        (0.46, 5, 90),
        (2, 7, 2),
    ]


def test_times_are_left_out_unless_asked_for(save):
    assert set(read_tasks(save(TASKS))[1].event()) == {"type", "task", "resources"}


def test_a_spreadsheet_export_reads_the_same(save):
    text = "My export\n\n" + TASKS.replace(",", "; ").replace("name", '"Name"').replace("12000", "1.2000E+04")
    text = text.replace("500", "500.0").replace("\n", "\r\n") + ";;;\r\n"
    assert read_tasks(save(text, "export", "utf-16")) == read_tasks(save(TASKS))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("12000", "12.000", r':3: cpu_milli: expected a whole number in plain digits, got "12.000"'),
        ("12000", "1.2E+04", r":3: cpu_milli: expected a whole number"),
        ("12000", "12,000,0", r":3: 11 values, but the header has 9"),
        ("pair", "Total", r":3: this looks like a row of totals"),
        ("num_gpu", "gpus", r":1: the header has no column num_gpu"),
        (TASKS, NODES, r":1: expected a header with the columns name, "),
    ],
    ids=range(6),
)
def test_faults_name_their_line(save, old, new, message):
    with pytest.raises(FileError, match=message):
        read_tasks(save(TASKS.replace(old, new)))


@pytest.mark.skipif(not os.environ.get("OPENB"), reason="set OPENB to the folder of the openb trace")
def test_the_real_trace_becomes_valid_events():
    folder = Path(os.environ["OPENB"])
    nodes = read_nodes(folder / "openb_node_list_all_node.csv")
    tasks = read_tasks(folder / "openb_pod_list_default.csv")
    assert (len(nodes), sum(node.gpus for node in nodes)) == (1523, 6212)
    assert len({decode(json.dumps(task.event(timed=True)).encode()).task for task in tasks}) == 8152
