"""What each input event does to a cell."""

from msgspec.structs import replace

from placement_worker.events.model import DEFAULT_QUEUE, Policy, TaskRef
from placement_worker.events.rejection import Rejection
from tests.oracle.reference.leases import renew, review_network
from tests.oracle.reference.queues import takes_request
from tests.oracle.reference.room import Room, devices_needed
from tests.oracle.reference.state import Node, Task, reached
from tests.oracle.reference.updates import inherit, updated_values, with_values

NODE_FIELDS = ("state", "hostname", "region", "zone", "labels", "resources", "revocable", "ports", "taints")
NODE_FIELDS += ("bad_gpus", "lease")


def update_policy(cell, event):
    policy = replace(Policy() if event.reset else cell.policy, **event.changes)
    if policy.dedupe_window > cell.policy.dedupe_window:  # what has run out stays forgotten
        cell.forgotten_up_to = max(cell.forgotten_up_to, cell.sent - cell.policy.dedupe_window)
    cell.policy = policy
    cell.is_sharing |= bool(cell.policy.queues)


def is_outranked(cell, event):
    version, time = cell.removals.get(event.node, (None, None))
    return None not in (event.version, version) and event.version <= version and cell.remembers(time)


def placed_on(cell, node):
    return [each for each in cell.placed if each.node is node]


def update_node(cell, event):
    if is_outranked(cell, event):
        if node := cell.nodes.get(event.node):
            renew(cell, node)
            adopt_waiting(cell, node)
        return
    if event.node not in cell.nodes and event.resources is None:
        raise Rejection("unknown_node", "the first update of a node needs resources")
    node = cell.nodes.setdefault(event.node, Node(event.node))
    old_gpu_count, old_pool, old_bad_gpus = node.gpu_count, node.revocable, node.bad_gpus
    old_state = node.state
    for name in NODE_FIELDS:
        value = getattr(event, name)
        is_stale = event.version is not None and name in node.versions and event.version <= node.versions[name]
        if value is not None and not is_stale:
            setattr(node, name, dict(value) if name in ("resources", "revocable") else value)
            if event.version is not None:
                node.versions[name] = event.version
    node.is_drained &= node.state == old_state
    renew(cell, node)
    if node.gpu_count > old_gpu_count:
        guess_gpus_again(cell, node)
    if node.state == "down":
        cell.empty(node)
        return
    has_lost_gpus = node.gpu_count < old_gpu_count or set(node.bad_gpus) - set(old_bad_gpus)
    for placement in placed_on(cell, node):
        if has_lost_gpus and any(device >= node.gpu_count or device in node.bad_gpus for device in placement.gpus):
            cell.evict(placement, "revoked")
    shrunk = [name for name, amount in old_pool.items() if node.revocable.get(name, 0) < amount]
    newest_first = placed_on(cell, node)[::-1]
    for placement in sorted(newest_first, key=lambda each: each.task.spec.priority):
        if any(name in shrunk and Room(node, cell.booked).pool[name] < 0 for name in placement.pooled):
            cell.evict(placement, "revoked")
    adopt_waiting(cell, node)


def adopt_waiting(cell, node):
    for task in list(cell.waiting):
        if node.is_up and task.is_adoption and task.request.node == node.id and not reached(cell.now, task.deadline):
            inherit(cell, task)
            adopt(cell, task, node)


def guess_gpus_again(cell, node):
    """For the adoptions that named no devices, and found too few to choose from."""
    again = []
    for each in reversed(placed_on(cell, node)):
        if each.task.is_adoption and each.task.request.gpus is None:
            room = Room(node, [other for other in cell.booked if other not in again])
            too_few = len(each.gpus) < min(devices_needed(each.task), node.gpu_count)
            if too_few or any(map(room.is_overbooked, each.gpus)):
                again.insert(0, each)
    while again:
        each = again.pop(0)
        each.gpus = Room(node, [other for other in cell.booked if other not in (each, *again)]).choose_devices(
            each.task
        )


def remove_node(cell, event):
    node = cell.nodes.get(event.node)
    if event.version is not None:
        if is_outranked(cell, event) or (node and any(event.version <= seen for seen in node.versions.values())):
            return
        cell.removals[event.node] = (event.version, cell.sent)
    if node:
        for placement in placed_on(cell, node):
            cell.evict(placement, "node_removed")
        cell.disruptions.node_lost(node)
        cell.end_reservation_on(node)
        del cell.nodes[node.id]
        review_network(cell)


def known_attempts(cell, task_id):
    refs = [ref for ref, time in cell.ended.items() if cell.remembers(time)]
    refs += [task.ref for task in cell.live_attempts(task_id)]
    return [ref.attempt for ref in refs if ref.task == task_id]


def content(request):
    return replace(request, at=None, runtime=None)


def gang_terms(task):
    return task.request.gang, task.queue, task.spec.priority, task.spec.preemptible


def check_gang(cell, task):
    waiting = [other for other in cell.waiting_members(task) if other.ref.task != task.ref.task]
    placed = [each for each in cell.placed if each.task.gang == task.gang and each.task.ref.task != task.ref.task]

    def suits(placed):
        others = waiting + [each.task for each in placed]  # they differ only by adoption, and then the first one counts
        staying = [each for each in cell.staying_members([*waiting, task]) if each in placed]
        agrees = not others or gang_terms(others[0]) == gang_terms(task)
        return agrees and len(waiting) + len(staying) < task.request.gang.size

    first_asked = cell.now - (task.request.progress.waited if task.request.progress else 0)
    adopted_since = [each for each in placed if each.task.is_adoption and each.task.arrived >= first_asked]
    earlier = [each for each in placed if each not in adopted_since]
    if not suits(placed) and not (task.request.progress and suits(earlier)):
        raise Rejection("invalid", "it disagrees with its gang, or its gang is full")


def request_task(cell, event):
    task = Task(event, cell.arrivals, cell.now, cell.policy)
    for other in cell.live_attempts(event.task):
        if other.ref == task.ref:
            if content(other.request) == content(with_values(event, updated_values(other))):
                return
            raise Rejection("conflict", "that attempt has other content")
    if any(attempt >= event.attempt for attempt in known_attempts(cell, event.task)):
        raise Rejection("duplicate", "that attempt has ended, or a later one is known")
    if any(each.task.ref == task.ref for each in cell.disruptions.all):
        raise Rejection("duplicate", "that attempt has ended, and is still disrupted")
    node = cell.nodes.get(event.node) if task.is_adoption else None
    if not task.is_adoption or (node and node.is_up):
        inherit(cell, task)
    if not task.is_adoption and not takes_request(cell.policy, task):
        raise Rejection("invalid", "its queue takes no requests, or none of that priority")
    if task.gang and not task.is_adoption:
        check_gang(cell, task)
    cell.is_sharing |= task.queue != DEFAULT_QUEUE
    for earlier in [other for other in cell.waiting if other.ref.task == event.task]:
        if earlier.gang == task.gang and not task.is_adoption:
            cell.fail(earlier, "cancelled")
        else:
            cell.fail_together({earlier: "cancelled"})
    cell.arrivals += 1
    cell.waiting.append(task)
    if node and node.is_up:
        adopt(cell, task, node)


def adopt(cell, task, node):
    for old in cell.replaced_by(task):
        cell.evict(old, "replaced", task)
    placement = Room(node, cell.booked).place(task)
    placement.dynamic_ports = list(task.request.ports)
    if task.request.gpus is not None:
        placement.gpus = list(task.request.gpus)
    cell.occupy(placement)
    cell.publish("task.adopted", task.request, node=node.id, gpus=placement.gpus)


def release_task(cell, event):
    ref = TaskRef(event.task, event.attempt or 0)
    live = cell.live_attempts(event.task)
    task = next((task for task in live if task.ref == ref), None)
    was_stopping = any(entry.ref == ref for entry in cell.stopping)  # and live too, if it was forgotten and sent again
    cell.stopping = [entry for entry in cell.stopping if entry.ref != ref]
    cell.disruptions.released(ref)
    if task in cell.waiting:
        cell.fail_together({task: "cancelled"})
        cell.ended[ref] = cell.sent
    elif task:
        placement = next(each for each in cell.placed if each.task is task)
        cell.placed.remove(placement)
        cell.ended[ref] = cell.sent
        if event.outcome == "failed" and task.job is not None:
            cell.failures.append((task.job, placement.node.id, cell.now))
        cell.publish("task.released", task.request, node=placement.node.id, outcome=event.outcome)
    elif was_stopping:
        return
    elif event.attempt is None and live:
        raise Rejection("conflict", "only a later attempt is waiting or placed")
    elif ref.attempt not in known_attempts(cell, event.task):
        cell.ended[ref] = cell.sent


def answer_invalid(cell, request):
    """Tell whoever waits for a request that was not accepted."""
    if (request.attempt or 0) not in known_attempts(cell, request.task):
        cell.publish("task.failed", request, reason="invalid", rounds=0)
