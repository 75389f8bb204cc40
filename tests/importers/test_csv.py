"""`import csv`."""

import gzip
import json
import os
import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from placement_worker.cli import app
from placement_worker.simulate.openb import read_nodes, read_tasks
from placement_worker.wire.decode import decode

PAGE = (Path(__file__).parents[2] / "docs" / "importing.md").read_text()
NODES = "node,cpu,memory,zone,rack\nn1,7.5,64Gi,eu-1a,r1\nn2,16,1.5Ti,eu-1b,\n"


def run(text, flags="", file="-"):
    return CliRunner().invoke(app, ["import", "csv", str(file), *shlex.split(flags)], input=text)


def events(text, flags="", file="-"):
    result = run(text, flags, file)
    assert result.exit_code == 0, result.stderr
    for line in result.stdout_bytes.splitlines():
        decode(line)
    return list(map(json.loads, result.stdout.splitlines()))


def test_an_inventory_needs_no_flags():
    first = {"node": "n1", "zone": "eu-1a", "resources": {"cpu": 7.5, "memory": "64Gi"}, "labels": {"rack": "r1"}}
    second = {"node": "n2", "zone": "eu-1b", "resources": {"cpu": 16, "memory": "1.5Ti"}}
    assert events(NODES) == [{"type": "node.update"} | first, {"type": "node.update"} | second]
    assert run(NODES).stderr == "2 nodes. Resources: cpu, memory. Labels: rack.\n"


SAVED = {
    "semicolons": NODES.replace(",", ";").replace(".", ","),
    "tabs": NODES.replace(",", "\t"),
    "sep line": "sep=;\r\n" + NODES.replace(",", ";").replace("\n", "\r\n"),
    "titles": "Nodes,,,,\nCluster,prod\nExported: today\n\n" + NODES,
    "empty rows": NODES.replace("\n", "\n,,,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in NODES.splitlines()),
    "case": NODES.replace("node,cpu,memory,zone,rack", '"Host Name" , CORES,RAM,Zone,RACK'),
    "units in headers": "Name;vCPUs;Memory (GiB);zone;rack\nn1;7,50;64;eu-1a;r1\nn2;16;1,5 Ti;eu-1b;\n",
    "comments": "# node, cpu, memory, zone, rack\n" + NODES + "# n3,1,1Gi,,\n",
    "joined": NODES.replace("n2", "NODE,CPU,Memory,zone,rack\nn2"),
    "mark": NODES.encode("utf-8-sig"),
    "utf-16": NODES.encode("utf-16"),
    "gzip": gzip.compress(NODES.encode()),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_spreadsheet_gives_the_same_bytes(form):
    assert run(SAVED[form]).stdout == run(NODES).stdout != ""


@pytest.mark.parametrize(
    ("header", "cell", "flags", "resources"),
    [
        ("Memory (GiB)", "1,5", "", {"memory": "1.5Gi"}),
        ("memory_mib", "1 048 576", "", {"memory": "1048576Mi"}),
        ("memoryMB", "1.048.576", "", {"memory": "1048576M"}),
        ("Memory (GiB)", "512Mi", "", {"memory": "512Mi"}),
        ("memory", "1.024", "--unit MEMORY=mib --decimal comma", {"memory": "1024Mi"}),
        ("cpu", "1.024", "--decimal point", {"cpu": 1.024}),
        ("cpu", "0,125", "", {"cpu": 0.125}),
        ("cpu_milli", "1.2000E+04", "", {"cpu": "12000m"}),
        ("Speicher (GB)", "4", "--rename 'speicher (gb)=memory'", {"memory": "4G"}),
        ("Speicher", "4", "--rename speicher=memory --unit memory=B", {"memory": "4B"}),
        ("FPGA", "2", "--resource fpga", {"fpga": 2}),
        ("vram", "80", "--resource vram --unit vram=GiB", {"vram": "80Gi"}),
    ],
)
def test_amounts(header, cell, flags, resources):
    assert events(f"name;{header}\nn1;{cell}\n", flags)[0]["resources"] == resources


def test_other_columns_are_labels_unless_dropped():
    text = "node,cpu,disk,GPU Model,CPU %,state,labels,labels.zone,note\n007,1,ssd,A10,5,used,a=b;c=d,NA,x\n"
    (node,) = events(text, "--label state --drop note --cell lab")
    labels = {"disk": "ssd", "gpu_model": "A10", "cpu_%": "5", "state": "used", "a": "b", "c": "d", "zone": "NA"}
    assert node == {"type": "node.update", "node": "007", "cell": "lab", "resources": {"cpu": 1}, "labels": labels}


def test_a_list_of_tasks():
    text = "task,job,gpu,priority,preemptible,Runtime (min),walltime,tolerations\nt,web,0.5,-1,Yes,2,1-00:00:05,a|b\n"
    fields = {"priority": -1, "preemptible": True, "runtime": 120, "max_runtime": 86405, "tolerations": ["a", "b"]}
    expected = {"type": "task.request", "task": "t", "job": "web", "resources": {"gpu": 0.5}, "timeout": 0}
    assert events(text, "--set timeout=0 --set priority=9") == [expected | fields]


@pytest.mark.parametrize(
    ("header", "flags", "name", "kind"),
    [
        ("name,cpu,x", "", "a.csv", "node.update"),
        ("name,cpu,x", "--tasks", "a.csv", "task.request"),
        ("name,cpu,x", "", "my_tasks.csv", "task.request"),
        ("name,cpu,priority", "", "a.csv", "task.request"),
        ("name,cpu,priority", "--nodes", "a.csv", "node.update"),
        ("hostname,cores,queue", "", "jobs.csv", "node.update"),
        ("task,cpu,node", "", "a.csv", "task.adopt"),
    ],
)
def test_what_the_rows_are(header, flags, name, kind, tmp_path):
    (tmp_path / name).write_text(f"{header}\na,1,2\n")
    assert events(None, flags, tmp_path / name)[0]["type"] == kind


def test_dates_count_from_the_earliest_and_a_gap_is_the_start():
    text = "task,submit_time,end_time\na,2024-05-01 10:01:00,2024-05-01T12:03:00+02:00\nb,,\nc,2024/05/01 10:00,\n"
    assert [(each["at"], each.get("runtime")) for each in events(text)] == [(60, 120), (0, None), (0, None)]


def test_a_spreadsheet_s_dates_are_days():
    assert [each["at"] for each in events("task,at\na,45352.25\nb,45352.5\n", "--unit at=d")] == [0, 6 * 3600]


def test_a_gang_is_as_large_as_its_rows():
    found = events("task,job,gang,replicas\nboss,j,g,\nw,j,g,2\nnone,j,g,0\nother,k,g,\n")
    assert [(each["task"], each["gang"]["size"]) for each in found] == [
        ("boss", 3),
        ("w-0", 3),
        ("w-1", 3),
        ("other", 1),
    ]


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("node,Memory\na,1Gi\nb,64", "", '3: column "Memory": "64" has no unit; give one, such as --unit Memory=GiB'),
        ("node,disk\na,500", "", "--unit disk=GiB"),
        ("node;cpu\na;1.024", "", '2: column "cpu": "1.024" could be 1.024 or 1024; give --decimal'),
        ('node,cpu\na,"1,024"', "", "could be 1024 or 1.024"),
        ("node,memory_mib\na,1.25E+07", "", "may have rounded"),
        ("node,cpu\na,1\n\na,2", "", '4: column "node": "a" is also on line 2'),
        ("task,count\na,2\na-1,", "", '3: column "task": "a-1" is also on line 2'),
        ("node,cpu,rack\na,1", "", '2: the row ends before the column "rack"'),
        ("node,cpu\na,0,5", "", "2: 3 values, but the header has 2"),
        ('node,cpu,note\na,1,"open\nb,1,x\n', "", "2: a quote is never closed"),
        ("node,cpu\na,1\n,1", "", '3: column "node": the id is empty'),
        ("node,cpu\na,1\nTotal,1", "", "3: this looks like a row of totals"),
        ("task,cpu\na,1\nMade by hand,", "", "3: this looks like a note"),
        ("node,Cores\na,many", "", '2: column "Cores": expected a quantity'),
        ("node,cpu\na,-1", "", '2: column "cpu": expected a quantity of 0 or more'),
        ("node,cpu,state\na,1,\x1b[2J", "", "--label state"),
        ("task,gpus\na,1.5", "", '2: column "gpus": '),
        ("task,priority\na,1.5", "", '2: column "priority": expected a whole number'),
        ("task,at\na,01/02/2024", "", '2: column "at": expected seconds'),
        ("task,at\na,45352.25", "", "or a spreadsheet's date in days; give --unit at=s or =d"),
        ("task,start,end\na,5,4", "", '2: column "end": the task ends before it starts'),
        ("task,count\na,1000001", "", "expected 0 to 1,000,000"),
        ("task,count\na,10001", "--gang", "past the limit of 10,000"),
        ("task,count\n" + "a,1000000\n" * 11, "", "12: the file makes more than the limit"),
        ("node,cpu,cores\na,1,1", "", '1: the columns "cpu" and "cores" both give cpu'),
        ("node,job,cpu\na,b,1", "", "give --nodes or --tasks"),
        ("what,cpu\na,1", "", "give --rename COLUMN=node"),
        ("node,rack\na,r", "", "no column is a resource"),
        ("node,,cpu\na,r,1", "", "column 2 has values, but no name"),
        (NODES, "--drop row", '--drop: there is no column "row"'),
        (NODES, "--unit memory=m", "--unit: expected B, MB"),
        ("node,cpu\n", "", "no rows"),
        ("", "", "expected a header"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_fault_is_named_and_nothing_is_written(text, flags, message):
    result = run(text, flags)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("error: -:") and message in result.stderr and "\x1b" not in result.stderr


def documented(file, text):
    """The events, with the flags that the manual gives for this file."""
    return events(text, re.search(rf"import csv {file}(.*?) >", PAGE.replace("\\\n", ""))[1])


def test_the_dlrm_trace():
    before, timed = documented(
        "disaggregated_DLRM_trace.csv",
        "instance_sn,role,app_name,cpu_request,cpu_limit,gpu_request,gpu_limit,rdma_request,rdma_limit,memory_request,"
        "memory_limit,disk_request,disk_limit,max_instance_per_node,creation_time,scheduled_time,deletion_time\n"
        "a,HN,app,4,4,1,1,10,10,20.0,20.0,30.5,40.0,3,,,\nb,CN,app,8,8,0,0,1,1,9.0,9.0,5.0,6.0,-1,100.0,110.0,150.0\n",
    )
    assert before["resources"] == {"cpu": 4, "gpu": 1, "rdma": 10, "memory": "20Gi", "disk": "30.5Gi"}
    assert (before["job"], before["distinct"], before["at"]) == ("app", [{"by": "node", "limit": 3}], 0)
    assert (timed["at"], timed["runtime"], "distinct" in timed) == (100, 40, False)


def test_the_spot_trace_is_placed():
    found = documented("node_info_df.csv", "gpu_model,gpu_capacity_num,cpu_num,node_name\nT4,8,64,0\nA10,2,64,1\n")
    found += documented(
        "job_info_df.csv",
        "job_name,organization,gpu_model,cpu_request,gpu_request,worker_num,submit_time,duration,job_type\n"
        "7,3,A10,4.0,1.0,2,0.0,900.0,HP\n8,3,A10,4.0,0.5,1,5.0,60.0,Spot\n",
    )
    assert (found[2]["gang"], found[2]["queue"]) == ({"name": "7", "size": 2}, "3")
    output = CliRunner().invoke(app, ["simulate", "-"], input="\n".join(map(json.dumps, found))).stdout
    assigned = [each for each in map(json.loads, output.splitlines()) if each["type"] == "task.assigned"]
    assert [(each["task"], each["node"], each["time"][14:19]) for each in assigned] == [
        ("7-0", "1", "00:00"),
        ("7-1", "1", "00:00"),
        ("8-0", "1", "15:00"),
    ]


def test_a_share_is_of_each_gpu():
    text = "name,num_gpu,gpu_milli,gpu_spec,creation_time\na,1,460,T4|A10,0\nb,2,1000,,0\n"
    share, pair = documented("openb_pod_list_default.csv", text)
    assert (share["resources"], pair["resources"]) == ({"gpu": 0.46}, {"gpu": 2})
    assert share["constraints"] == [{"attribute": "model", "op": "in", "value": ["A10", "T4"]}]


@pytest.mark.skipif(not os.environ.get("OPENB"), reason="set OPENB to the folder of the openb trace")
def test_the_openb_trace_reads_as_its_own_command_reads_it():
    def meaning(event):
        return decode(json.dumps({field: event[field] for field in event if field != "labels"}).encode())

    nodes, tasks = (
        Path(os.environ["OPENB"], f"openb_{name}.csv") for name in ("node_list_all_node", "pod_list_gpuspec33")
    )
    for found, expected in (
        (documented(nodes.name, nodes.read_text()), [node.event() for node in read_nodes(nodes)]),
        (documented("openb_pod_list_default.csv", tasks.read_text()), [task.event(True) for task in read_tasks(tasks)]),
    ):
        assert list(map(meaning, found)) == list(map(meaning, expected))


def test_the_first_example_of_the_manual():
    nodes, tasks = re.findall(r"<<'EOF'\n(.*?)EOF", PAGE, re.DOTALL)
    result = CliRunner().invoke(app, ["simulate", "-"], input=run(nodes).stdout + run(tasks).stdout)
    assert [json.loads(line)["type"] for line in result.stdout.splitlines()] == ["task.assigned"] * 3
