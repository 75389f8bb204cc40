"""Small cells in which one choice is plainly right. Where it can, the id order favours the wrong one."""

import pytest

from tests.defrag.cells import Cell, model, only


@pytest.fixture
def cell():
    return Cell()


@pytest.mark.parametrize(("common", "device"), [(0.5, 1), (0.7, 0)])
def test_a_share_takes_the_gpu_that_leaves_room_for_the_common_request(cell, common, device):
    cell.node("a", gpu=2)
    cell.occupy("a", [0], gpu=0.5)
    cell.occupy("a", [1], gpu=0.3)
    cell.teach(64, gpu=common)
    assert list(cell.place(gpu=0.2).gpus) == [device]


@pytest.mark.parametrize("share", [0.1, 0.25, 0.3, 0.34, 0.45])
def test_equal_shares_fill_one_gpu_before_they_open_another(cell, share):
    cell.node("a", cpu=64, gpu=2)
    cell.node("b", cpu=64, gpu=2)
    each = int(1 / share)
    placed = [cell.place(cpu=1, gpu=share) for _ in range(4 * each)]
    expected = [(node, device) for node in "ab" for device in (0, 1) for _ in range(each)]
    assert [(task.node, *task.gpus) for task in placed] == expected


def test_whole_nodes_are_kept_for_requests_that_need_them(cell):
    cell.node("a", cpu=64, gpu=4)
    cell.node("b", cpu=64, gpu=6)
    cell.teach(64, cpu=8, gpu=4)
    assert cell.place(cpu=1, gpu=1).node == "b"


@pytest.mark.parametrize("resource", ["cpu", "memory", "rdma"])
def test_a_task_without_gpus_takes_what_the_gpus_can_spare(cell, resource):
    cell.node("a", gpu=4, **{resource: 32})
    cell.node("b", gpu=4, **{resource: 64})
    cell.teach(64, gpu=1, **{resource: 8})
    assert [cell.place(**{resource: 8}).node for _ in range(4)] == ["b"] * 4
    assert all(cell.place(gpu=1, **{resource: 8}) for _ in range(8))


def test_before_any_gpu_request_plain_nodes_go_first_and_no_gpu_node_is_drained(cell):
    cell.node("a", cpu=32, gpu=4)
    cell.node("b", cpu=32, gpu=4)
    cell.node("c", cpu=32)
    assert "".join(cell.place(cpu=8).node for _ in range(8)) == "ccccaabb"


def test_one_absurd_request_does_not_skew_the_mix(cell):
    cell.node("a", cpu=32, gpu=4)
    cell.node("b", cpu=64, gpu=4)
    cell.teach(1, cpu="1Pi", gpu=1)
    cell.teach(127, cpu=8, gpu=1)
    assert [cell.place(cpu=8).node for _ in range(4)] == ["b"] * 4


@pytest.mark.parametrize("by", ["constraint", "role", "taint"])
def test_scarce_gpus_are_spared_for_the_tasks_that_need_them(cell, by):
    cell.send({"type": "policy.update", "roles": {"picky": {"any_of": [only("rare")["constraints"]]}}})
    cell.node("a", model("rare"), gpu=2)
    cell.node("b", {"taints": ["slow"] if by == "taint" else []}, gpu=8)
    easy = {"tolerations": ["slow"]}
    cell.teach(16, {"constraint": only("rare"), "role": {"role": "picky"}, "taint": {}}[by], gpu=1)
    cell.teach(48, easy, gpu=1)
    assert [cell.place(easy, gpu=1).node for _ in range(10)] == ["b"] * 8 + ["a"] * 2


def test_scarcity_follows_a_change_of_capacity(cell):
    cell.node("a", model("x"), gpu=2)
    cell.node("b", model("y"), gpu=8)
    cell.teach(32, only("x"), gpu=1)
    cell.teach(32, only("y"), gpu=1)
    assert cell.place(gpu=1).node == "b"
    cell.node("a", gpu=32)
    assert cell.place(gpu=1).node == "a"


def test_the_mix_follows_a_workload_that_changes(cell):
    cell.node("a", model("x"), gpu=4)
    cell.node("b", model("y"), gpu=4)
    cell.teach(3000, only("x"), gpu=1)
    assert cell.place(gpu=1).node == "b"
    cell.teach(640, only("y"), gpu=1)
    assert cell.place(gpu=1).node == "a"


def test_what_a_revocable_task_takes_from_a_pool_starves_no_gpu(cell):
    cell.node("a", {"revocable": {"memory": 1}}, cpu=32, gpu=4)
    cell.node("b", {"revocable": {"cpu": 16}}, cpu=32, gpu=4)
    cell.teach(64, cpu=8, gpu=1)
    assert cell.place({"revocable": True}, cpu=16).node == "b"


def test_earlier_ranks_come_first(cell):
    cell.node("a", model("rare"), gpu=2)
    cell.node("b", gpu=8)
    cell.teach(64, only("rare"), gpu=1)
    assert cell.place({"affinities": [only("rare")["constraints"][0] | {"weight": 1}]}, gpu=1).node == "a"


def test_without_gpus_like_tasks_fill_one_node_at_a_time(cell):
    for name in "abc":
        cell.node(name, cpu=7, memory="30Gi", disk="1Ti")
    assert "".join(cell.place(cpu=2, memory="3Gi").node for _ in range(9)) == "aaabbbccc"


def test_without_gpus_tasks_go_to_nodes_of_their_own_proportions(cell):
    cell.node("a", cpu=16, memory="32Gi")
    cell.node("b", cpu=8, memory="128Gi")
    placed = [cell.place(cpu=cpu, memory=memory) for cpu, memory in [(2, "32Gi"), (4, "8Gi")] * 4]
    assert "".join(task.node for task in placed) == "ba" * 4


def test_a_node_with_a_rare_resource_is_used_last_by_tasks_that_do_not_need_it(cell):
    cell.node("a", cpu=4, fpga=1)
    cell.node("b", cpu=4)
    assert "".join(cell.place(cpu=2).node for _ in range(3)) == "bba"


def test_extreme_amounts_are_placed_like_any_other(cell):
    cell.node("a", cpu="1Pi", memory=1, gpu=64)
    cell.node("b", cpu=0.001, gpu=1)
    for _ in range(9):
        cell.occupy("b", [0], cpu="1Pi", gpu=1)
    assert cell.place(cpu=1, gpu=0.001).node == "a"
    assert cell.place(cpu="512Ti", gpu=63).node == "a"
    assert cell.place(memory=1).node == "a"
    assert cell.place(gpu=1) is None
    assert cell.place(unheard_of=1) is None
