"""What the worker keeps for the page, and how often it looks at a cell for it."""

from types import SimpleNamespace

import pytest

from placement_worker.observe.web import ration
from placement_worker.observe.web.recent import Recent
from tests.kafka.bed import node, release, request
from tests.observe.rounds import Rounds


@pytest.mark.parametrize("questions", [1, 8])
async def test_however_many_pages_ask_they_get_one_share_of_the_time(monkeypatch, questions):
    clock = SimpleNamespace(now=0.0, spent=0.0)
    monkeypatch.setattr(ration, "time", SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.spent))

    async def read(cell, look):
        return look(cell)

    def make(_):
        clock.spent += 0.1

    shared = ration.Ration(SimpleNamespace(read=read))
    for second in range(1000):
        clock.now = second
        for question in [*range(questions)] * 3:
            await shared.share("default", question, make)
    assert 0.02 < clock.spent / clock.now < 0.031


def test_a_failure_outlasts_many_releases_and_is_never_the_last_word_on_a_later_attempt(monkeypatch):
    monkeypatch.setattr("placement_worker.observe.web.recent._ENDED_TASKS", 5)
    rounds, recent = Rounds(), Recent()
    others = [f"t{number}" for number in range(100)]
    recent.committed(rounds.run(node(), *(request(name, 9999, max_rounds=1) for name in ("failed", "retried"))))
    recent.committed(rounds.run(request("retried", attempt=1), *map(request, others)))
    recent.committed(rounds.run(release("retried", attempt=1), *map(release, others)))
    ends = {name: [each.type for each in recent.endings("default", name)] for name in ("failed", "retried", "t0")}
    assert ends == {"failed": ["task.failed"], "retried": ["task.released", "task.failed"], "t0": []}
    recent.released(0)
    assert recent.endings("default", "failed") == ()


def test_a_busy_cell_does_not_hide_the_decisions_of_another():
    recent = Recent()
    recent.committed(Rounds().run(*(request(f"t{number}", cell=cell) for cell in "ab" for number in range(100))))
    assert [len(recent.of(cell)) for cell in "ab"] == [40, 40]


def test_the_maps_ids_are_sent_only_to_a_page_that_lacks_them(site):
    first = site.json("/page/overview", layout="old")
    assert first["ids"] == ["n0", "n2", "n4", "n1", "n3", "n5", "n6"]
    assert site.json("/page/overview", layout=first["layout"])["ids"] is None


def test_a_list_that_has_shrunk_gives_its_last_page(site):
    pages = [site.json(f"/page/{view}", offset=500)["page"] for view in ("nodes", "waiting")]
    assert [(page["offset"], len(page["items"])) for page in pages] == [(0, 7), (0, 4)]


def test_a_bad_order_or_kind_is_explained(site):
    assert "order: expected node" in site.json("/page/nodes", 400, order="size")["error"]
    assert "kind: expected" in site.json("/page/details", 400, kind="gang")["error"]
