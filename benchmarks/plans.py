"""How good each plan is on a seeded cell whose best answer is known."""

import math
import random
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import product

from benchmarks import plans_cells as cells
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Target, expect
from benchmarks.plans_cells import GENERAL, ZONES, Event
from benchmarks.workloads import SEED, node_id
from placement_worker import EmbeddedEngine, EventRejected, PlanResult, TaskAssigned

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def _loaded(events: list[Event], strategy: str = "fair") -> EmbeddedEngine:
    engine = EmbeddedEngine({"strategy": strategy})
    expect("rejections", [each for each in engine.step(events, NOW) if isinstance(each, EventRejected)], [])
    return engine


def _carry_out(engine: EmbeddedEngine, events: list[Event], plan: PlanResult) -> None:
    """Send each moved task again, as upstream would. It must land where the plan said."""
    known = {event["task"]: event for event in events if "task" in event}
    for move in plan.moves:
        again = {name: value for name, value in known[move.task].items() if name != "node"}
        again |= {"type": "task.request", "attempt": 1, "preferred_node": move.to}
        landed = [it.node for it in engine.step([again], NOW) if isinstance(it, TaskAssigned) and it.task == move.task]
        expect(f"the node of {move.task}", landed, [move.to])


def consolidate(bench: Bench) -> Iterator[Figure]:
    nodes = bench.size(500, least=20)
    events, used = cells.scattered(random.Random(SEED), nodes, 0.45)
    engine = _loaded(events)
    _carry_out(engine, events, plan := engine.plan("consolidate"))
    left = len({task.node for task in engine.snapshot().placed.values()})
    least = max(math.ceil(used[name] / GENERAL[name]) for name in GENERAL)
    title = f"Nodes in use after `consolidate`, of {nodes} that are 45% full"
    detail = f"{left} against {least}, in {len(plan.moves):,} moves"
    yield Figure(title, left / least, "× the least", Target("at most", 1.05), detail)


def rebalance(bench: Bench) -> Iterator[Figure]:
    rng, nodes = random.Random(SEED), ZONES * bench.size(100, least=4)
    sizes = {f"job-{at}": rng.randint(3, 30) for at in range(nodes // 3)}
    everywhere, events = [cells.node(index) for index in range(nodes)], []
    for job, size in sizes.items():
        needs, spread = {"cpu": rng.choice([1, 2, 4]), "memory": 4}, rng.choice([["zone"], ["zone", "node"]])
        events += [cells.requested(f"{job}-{at}", needs, job=job, spread=spread) for at in range(size)]
    engine = _loaded([each for each in everywhere if each["zone"] != "zone-0"] + events)
    engine.step(everywhere, NOW)
    _carry_out(engine, events, plan := engine.plan("rebalance"))
    zone_of = {each["node"]: each["zone"] for each in everywhere}
    counts = Counter((task.job, zone_of[task.node]) for task in engine.snapshot().placed.values())
    for job, size in sizes.items():
        even = [(size + at) // ZONES for at in range(ZONES)]
        expect(f"the zones of {job}", sorted(counts[job, f"zone-{at}"] for at in range(ZONES)), even)
    fewest = sum(size // ZONES for size in sizes.values())
    title = "Moves of `rebalance`, after one zone of three comes back empty"
    detail = f"{len(plan.moves):,} against {fewest:,}; all {len(sizes)} jobs end even"
    yield Figure(title, len(plan.moves) / fewest, "× the fewest", Target("at most", 1), detail)


def make_room(bench: Bench) -> Iterator[Figure]:
    events, planted = cells.fragmented(random.Random(SEED), bench.size(200), 10)
    engine = _loaded(events)
    _carry_out(engine, events, plan := engine.plan("make-room"))
    admitted = 10 - len(engine.snapshot().waiting)
    expect("tasks admitted", admitted, len(plan.admits))
    yield Figure("8-GPU tasks that `make-room` admits to a fragmented cell", admitted, "of 10", Target("at least", 10))
    detail = f"{len(plan.moves)} against {planted}"
    yield Figure("Its moves", len(plan.moves) / planted, "× the planted", Target("at most", 1.25), detail)


def scale_up(bench: Bench) -> Iterator[Figure]:
    half, kinds = bench.size(40, least=2), {"general": GENERAL, "accelerated": GENERAL | {"gpu": 8}}
    events = cells.cut_from(random.Random(SEED), [*kinds.values()] * half)
    templates = {name: cells.node(0, size) | {"node": name} for name, size in kinds.items()}
    for strategy in ("binpack", "fair"):
        engine = _loaded(events, strategy)
        add = engine.plan("scale-up", templates=list(templates.values())).add
        engine.step([templates[name] | {"node": f"{name}-{at:04d}"} for name in add for at in range(add[name])], NOW)
        expect("tasks left waiting", len(engine.snapshot().waiting), 0)
        title = f"Nodes that `scale-up` adds for tasks cut from {2 * half} of two kinds, under `{strategy}`"
        detail = " and ".join(f"{count} {name}" for name, count in add.items())
        yield Figure(title, sum(add.values()) / (2 * half), "× as many", Target("at most", 1.1), detail)


def scale_down(bench: Bench) -> Iterator[Figure]:
    rng, cases, best = random.Random(SEED), bench.size(200, least=5), 0
    for _ in range(cases):
        replicas = [rng.randint(1, 3) for _ in range(7)]
        shared = [rng.random() < 0.4 for _ in replicas]
        events = [cells.node(index) for index in range(len(replicas))]
        for index, count in enumerate(replicas):
            events += [
                cells.adopted(f"{index}-{at}", index, {"cpu": 1}, job="web", spread=["zone"]) for at in range(count)
            ]
            events += [cells.adopted(f"other-{index}", index, {"cpu": 1})] * shared[index]
        engine, stop = _loaded(events), rng.randint(1, sum(replicas) - 1)
        placed = engine.snapshot().placed
        stopped = Counter(placed[each.task].node for each in engine.plan("scale-down", job="web", count=stop).stop)
        left = tuple(count - stopped[node_id(index)] for index, count in enumerate(replicas))
        ways = (way for way in product(*(range(count + 1) for count in replicas)) if sum(way) == sum(replicas) - stop)
        best += _merit(left, shared) == min(_merit(way, shared) for way in ways)
    title = "Choices of `scale-down` with the best spread, and then the most nodes emptied"
    yield Figure(title, 100 * best / cases, "%", Target("at least", 100), f"{best} of {cases}, against brute force")


def _merit(left: tuple[int, ...], shared: list[bool]) -> tuple[int, int, int]:
    in_use = sum(bool(count or others) for count, others in zip(left, shared, strict=True))
    return sum(left), sum(sum(left[zone::ZONES]) ** 2 for zone in range(ZONES)), in_use
