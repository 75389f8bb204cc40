"""Commands that read events say which `import` reads another kind of file."""

import json

import pytest
from typer.testing import CliRunner

from placement_worker.cli import app

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}}
FILES = {
    "list": ("kubernetes", json.dumps({"apiVersion": "v1", "items": [POD, POD], "kind": "List"}, indent=4)),
    "lines": ("kubernetes", f"{json.dumps(POD)}\n" * 3),
    "manifests": ("kubernetes", "apiVersion: v1\nkind: Secret\ntype: Opaque\n---\napiVersion: v1\nkind: Pod\n"),
    "inventory": ("csv", "Name;CPU;Memory\n" + "n;1;1Gi\n" * 30),
    "unknown headers": ("csv", "Rechner,Kerne\na,1\nb,2\n"),
    "log": ("swf", "; Version: 2.2\n;\n" + ("1 0 0 60 4" + " -1" * 13 + "\n") * 30),
}


def run(command, text):
    return CliRunner().invoke(app, [*command.split(), "-"], input=text)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize(("command", "status"), [("validate", 1), ("submit", 1), ("plan consolidate", 0)])
def test_a_person_gets_one_fault_and_one_hint(command, status, name):
    importer, text = FILES[name]
    result = run(command, text)
    assert (result.exit_code, result.stderr.count(f"`placement-worker import {importer} -`")) == (status, 1)
    assert sum(line.startswith("-:") for line in result.output.splitlines()) == 1


@pytest.mark.parametrize("command", ["simulate", "validate --json", "submit --json"])
def test_a_script_still_gets_every_rejection(command):
    result = run(command, FILES["inventory"][1])
    assert [json.loads(line)["source"]["line"] for line in result.stdout.splitlines()] == list(range(1, 32))
    assert (result.exit_code, result.stderr.count("import csv")) == (1, 1)


def test_a_file_that_cannot_be_split_gets_the_hint_too(tmp_path):
    (path := tmp_path / "my nodes.csv").write_text("Exported: today\nnode,cpu\nn1,4\n")
    result = CliRunner().invoke(app, ["simulate", str(path)])
    assert (result.exit_code, f"import csv '{path}'`" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        '{"task": "a", "job": "b"}\n{"task": "c", "job": "d"}\n',
        'node,cpu\n{"type": "node.remove", "node": "n"}\n',
        '{"kind": "Pod", "type": "task.request"}\n',
        "- {task, job, cpu}\n- {task, job, cpu}\n",
        "Hello, world\nand more\n",
    ],
)
def test_events_that_are_merely_wrong_get_no_hint(text):
    result = run("validate", text)
    assert (result.exit_code, result.stderr) == (1, "")
