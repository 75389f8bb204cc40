"""`task.update`, and what it leaves behind for later requests."""

from copy import copy

from msgspec.structs import replace

from placement_worker.events.model import DEFAULT_QUEUE, GPU, TaskRef
from placement_worker.events.quantity import format_amounts
from placement_worker.events.rejection import Rejection
from tests.oracle.reference.admission import owed_to_others, total
from tests.oracle.reference.queues import allows_priority, named_queues, path, settings, takes_request
from tests.oracle.reference.room import Room, pooled

FIELDS = ("labels", "preemptible", "priority", "queue", "resources", "timeout")
GANG_FIELDS = ("preemptible", "priority", "queue")


def value_of(task, name):
    if name == "queue":
        return task.queue
    return task.request.resources if name == "resources" else getattr(task.spec, name)


def with_values(request, values):
    for name, value in values.items():
        if name == "queue":
            request = replace(request, queue=None if value == DEFAULT_QUEUE else value)
        elif name == "resources":
            request = replace(request, resources=value)
        else:
            request = replace(request, spec=replace(request.spec, **{name: value}))
    return request


def updated_values(task):
    return {name: value_of(task, name) for name in task.updated}


def gang_members(cell, gang):
    """The placed ones oldest first, then the waiting ones by arrival."""
    tasks = [*(each.task for each in cell.placed), *(task for task in cell.waiting if not task.is_adoption)]
    return [task for task in tasks if gang and task.gang == gang]


def inherit(cell, task):
    """A task that joins a gang takes what updates have changed there."""
    for member in reversed(gang_members(cell, task.gang)):
        values = {name: value for name, value in updated_values(member).items() if name in GANG_FIELDS}
        task.rewrite(with_values(task.request, values))
        task.updated |= values.keys()


def addressed(cell, event):
    ref, live = TaskRef(event.task, event.attempt or 0), cell.live_attempts(event.task)
    if task := next((task for task in live if task.ref == ref), None):
        return task
    if event.attempt is None and live and all(entry.ref != ref for entry in cell.stopping):
        raise Rejection("conflict", "only a later attempt is waiting or placed")
    raise Rejection("unknown_task", "that attempt is neither waiting nor placed")


def fresh_values(event, task, is_placed):
    def is_stale(name):
        return event.version is not None and name in task.versions and event.version <= task.versions[name]

    names = [name for name in FIELDS if not is_stale(name) and not (name == "timeout" and is_placed)]
    return {name: getattr(event, name) for name in names if getattr(event, name) is not None}


def pooled_after(placement, new):
    """What it already has stays where it came from."""
    fresh = pooled(new, placement.node)
    return [name for name in new.needs if name in (placement.pooled if name in placement.task.needs else fresh)]


def check_growth(cell, placement, new):
    room, from_pool = Room(placement.node, cell.booked), pooled_after(placement, new)
    for name, amount in new.needs.items():
        growth = amount - placement.task.needs.get(name, 0)
        if growth > 0 and growth > (room.pool if name in from_pool else room.ordinary).get(name, 0):
            raise Rejection("conflict", "the node has no room for the growth")


def check_bounds(cell, drafts):
    """`drafts` has each task as it would be."""
    before = [each.task for each in cell.placed]
    after = [drafts.get(task, task) for task in before]
    named = named_queues(cell) | {task.queue for task in after}

    def rise(counts):
        old, new = total(filter(counts, before)), total(filter(counts, after))
        return {name: new[name] for name in new - old}

    for own in {drafts[task].queue for task in before if task in drafts}:
        for queue in path(own):
            risen = rise(lambda task, queue=queue: queue in path(task.queue))
            if any(risen.get(name, 0) > most for name, most in settings(cell.policy, queue, named).limit):
                raise Rejection("conflict", "it would pass a limit")
        risen = rise(lambda task, own=own: task.queue == own and not task.spec.preemptible)
        if owed_to_others(cell, own, risen, after):
            raise Rejection("conflict", "it would take what others are guaranteed")


def check(cell, event, task, placement, drafts):
    if (placement or task.is_adoption) and drafts[task].needs.get(GPU) != task.needs.get(GPU):
        raise Rejection("invalid", "its GPUs can't change")
    for old, new in drafts.items():
        if new.queue != old.queue and not takes_request(cell.policy, new):
            raise Rejection("invalid", "that queue takes no requests, or none of that priority")
        if new.spec.priority > old.spec.priority and not allows_priority(cell.policy, new):
            raise Rejection("invalid", "its queue takes none of that priority")
    if not event.force:
        if placement:
            check_growth(cell, placement, drafts[task])
        check_bounds(cell, drafts)


def draft(task, values):
    new = copy(task)
    new.rewrite(with_values(task.request, values))
    return new


def update_task(cell, event):
    task = addressed(cell, event)
    placement = next((each for each in cell.placed if each.task is task), None)
    values = fresh_values(event, task, is_placed=bool(placement))
    shared = {name: values[name] for name in GANG_FIELDS if name in values}
    members = gang_members(cell, task.gang)
    drafts = {
        each: draft(each, values if each is task else shared) for each in (members if task in members else [task])
    }
    check(cell, event, task, placement, drafts)

    cell.is_sharing |= event.queue not in (None, DEFAULT_QUEUE)
    if event.version is not None:
        task.versions |= dict.fromkeys(values, event.version)
    if placement:
        placement.pooled = pooled_after(placement, drafts[task])
    changes = {
        old: [name for name in FIELDS if value_of(old, name) != value_of(new, name)] for old, new in drafts.items()
    }
    changed_for_all = {name for names in changes.values() for name in names if name in GANG_FIELDS}
    for each, names in changes.items():
        each.updated |= {*names, *changed_for_all}
        if names:
            each.rewrite(drafts[each].request)
            cell.end_reservation(each)
            resources = format_amounts(each.request.resources) if "resources" in names else None
            cell.publish("task.updated", each.request, fields=names, resources=resources)
