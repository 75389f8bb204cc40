"""Runs the importer in process on objects, and asks an engine where a pod may go."""

import json

import typer
from typer.testing import CliRunner

from placement_worker import EmbeddedEngine
from placement_worker.cli import app
from placement_worker.cli.import_kubernetes import kubernetes

# Typer builds every command of an app for each run, which takes longer than a small import.
_IMPORTER = typer.Typer()
_IMPORTER.command()(kubernetes)


def with_meta(given, **fields):
    return given | {"metadata": given["metadata"] | fields}


def owned(given, kind, name):
    return with_meta(given, ownerReferences=[{"kind": kind, "name": name, "controller": True}])


def run(*arguments, stdin=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def listed(items):
    return json.dumps({"apiVersion": "v1", "items": items, "kind": "List"})


def run_importer(given, *flags):
    """`given` is a list of objects, or a file's content."""
    content = listed(given) if isinstance(given, list) else given
    return CliRunner().invoke(_IMPORTER, ["-", *flags], input=content, catch_exceptions=False)


def imported(given, *flags):
    """The events and the notes."""
    result = run_importer(given, *flags)
    assert result.exit_code == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def feasible_nodes(events):
    """Those that would take the one request without evicting. Each is tried in a cell of its own."""
    (request,) = (each for each in events if each["type"] == "task.request")
    nodes = [each["node"] for each in events if each["type"] == "node.update"]
    engine = EmbeddedEngine()
    decisions = engine.step(each | {"cell": node} for node in nodes for each in events if each is not request)
    once = request | {"max_rounds": 1, "preempts": False}
    decisions += engine.step(once | {"cell": node, "preferred_node": node} for node in nodes)
    kinds = [(type(each).__name__, each) for each in decisions]
    assert [each for kind, each in kinds if kind == "EventRejected"] == []
    assert sum(kind in ("TaskAssigned", "TaskFailed") for kind, _ in kinds) == len(nodes)
    return sorted(each.node for kind, each in kinds if kind == "TaskAssigned" and each.node == each.cell)
