"""`placement-worker plan` against a real worker."""

import json

from tests.cli.conftest import command  # noqa: F401

CELL = """
- {type: node.update, node: n1, resources: {cpu: 8}}
- {type: node.update, node: n2, resources: {cpu: 8}}
- {type: task.adopt, task: db, node: n1, resources: {cpu: 4}, movable: false}
- {type: task.adopt, task: web-0, job: web, node: n2, resources: {cpu: 1}}
- {type: task.adopt, task: web-1, job: web, node: n2, resources: {cpu: 1}}
"""


def test_apply_cordons_the_node_and_the_budget_paces_its_moves(command):  # noqa: F811
    def settled():
        command("release never-asked-for")  # it is applied after all that was sent
        decisions = map(json.loads, command("watch --no-follow --json").splitlines())
        advice = [(each["task"], each["to"], each["reason"]) for each in decisions if each["type"] == "task.move"]
        return [json.loads(line)["state"] for line in command("nodes --json").splitlines()], advice

    command("plan consolidate", status=1)
    command("submit - --wait", stdin=CELL)
    plan = json.loads(command("plan consolidate --json"))
    assert plan["moves"] == [{"task": f"web-{at}", "attempt": 0, "from": "n2", "to": "n1"} for at in range(2)]
    assert settled() == (["ready", "ready"], [])

    assert "Cordoned 1 node. Asked for 2 moves." in command("plan consolidate --apply")
    assert settled() == (["ready", "cordoned"], [("web-0", "n1", "consolidate")])
    command("submit --task web-0 --job web --cpu 1 --attempt 1 --set preferred_node=n1 --wait")
    command("release web-0 --attempt 0")
    assert settled()[1][1:] == [("web-1", "n1", "consolidate")]
    assert "Nothing was sent." in command("plan rebalance --apply")
