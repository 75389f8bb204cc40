"""Queue names, and the checks that a policy's queues must pass together. Everything here raises BadValue."""

from collections import Counter
from collections.abc import Iterator, Mapping

from placement_worker.events import values
from placement_worker.events.limits import MAX_QUEUE_DEPTH, MIN_QUEUE_WEIGHT
from placement_worker.events.model import DEFAULT_QUEUE, Amounts, QueueSettings
from placement_worker.events.quantity import format_quantity, parse_amounts
from placement_worker.events.values import BadValue, expected, show, too_large

ANY_QUEUE = "*"


def queue_name(value: object) -> str:
    name = values.name(value)
    parts = name.split("/")
    if "" in parts or ANY_QUEUE in parts:
        raise expected('a name such as "ml" or "ml/train", with no empty part and no *', value)
    if len(parts) > MAX_QUEUE_DEPTH:
        raise too_large(f"{len(parts)} levels is past the limit of {MAX_QUEUE_DEPTH}")
    return name


def named_queue(value: object) -> str | None:
    """None for the default queue, so that naming it is the same as naming none."""
    return None if value == DEFAULT_QUEUE else queue_name(value)


def queue_weight(value: object) -> float:
    return values.above_zero(value, MIN_QUEUE_WEIGHT)


def parse_limit(given: object) -> Amounts:
    """A limit of 0 is kept: it bars the resource."""
    amounts = dict(parse_amounts(given))
    assert isinstance(given, dict)
    return tuple((name, amounts.get(name, 0)) for name in sorted(given))


def ancestors(name: str) -> Iterator[str]:
    """The nearest first."""
    while name := name.rpartition("/")[0]:
        yield name


def check_queues(queues: Mapping[str, QueueSettings]) -> None:
    guaranteed: dict[str, Counter[str]] = {}
    for name, settings in queues.items():
        try:
            if name != ANY_QUEUE:
                queue_name(name)
            elif settings.guarantee:
                raise BadValue("only a queue that is listed by name can have one").inside("guarantee")
        except BadValue as error:
            raise error.inside("queues", name) from None
        for above in ancestors(name):
            if above in queues and queues[above].guarantee:
                problem = f"only a queue with no queues below it can have one, and {show(name)} is below it"
                raise BadValue(problem).inside("queues", above, "guarantee")
        for covering in (name, *ancestors(name)) if settings.guarantee else ():
            guaranteed.setdefault(covering, Counter()).update(dict(settings.guarantee))
    for name, sums in guaranteed.items():
        for resource, limit in queues[name].limit if name in queues else ():
            if sums[resource] > limit:
                most, total = format_quantity(resource, limit), format_quantity(resource, sums[resource])
                problem = f"is {most}, but the guarantees that it covers come to {total}"
                raise BadValue(problem).inside("queues", name, "limit", resource)


def is_within(queue: str | None, top: str) -> bool:
    """It is `top`, or below it. None is the default queue."""
    return f"{queue or DEFAULT_QUEUE}/".startswith(f"{top}/")
