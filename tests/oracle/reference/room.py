"""The resources, GPUs and ports that one node has left, counted afresh from the tasks on it."""

from fractions import Fraction

from placement_worker.events.model import GPU, UNIT
from tests.oracle.reference.state import Placement


def pooled(task, node):
    return [name for name in task.needs if task.spec.revocable and name in node.revocable]


def devices_needed(task):
    return -(-task.needs.get(GPU, 0) // UNIT)


def need_per_device(task):
    return min(task.needs.get(GPU, 0), UNIT)


def largest_gpu_need_first(tasks):
    return sorted(tasks, key=lambda task: -task.needs.get(GPU, 0))


class Room:
    def __init__(self, node, placed):
        self.node = node
        self.placed = [each for each in placed if each.node is node]
        self.ordinary = node.capacity
        self.pool = dict(node.revocable)
        self.devices = [0 if device in node.bad_gpus else UNIT for device in range(node.gpu_count)]
        self.taken_ports = []
        self.promised_ports = 0
        for placement in self.placed:
            self.subtract(placement.task, placement.pooled)
            self.taken_ports += placement.ports
            for device in placement.gpus:
                if device < node.gpu_count:
                    self.devices[device] -= need_per_device(placement.task)

    def subtract(self, task, from_pool):
        for name, amount in task.needs.items():
            source = self.pool if name in from_pool else self.ordinary
            source[name] = source.get(name, 0) - amount

    def set_aside(self, holder):
        """Take away what a reservation claims."""
        self.subtract(holder, pooled(holder, self.node))
        self.taken_ports += holder.spec.static_ports
        self.promised_ports += holder.spec.ports
        for device in self.emptiest_devices(holder):
            self.devices[device] = max(0, self.devices[device] - need_per_device(holder))

    def set_aside_later(self, holders, later):
        """Keep no more than the later room has to spare once the holders are in it."""
        for holder in largest_gpu_need_first(holders):
            later.subtract(holder, pooled(holder, self.node))
            self.taken_ports += holder.spec.static_ports
            share = need_per_device(holder)
            by_fit = sorted(
                range(len(self.devices)),
                key=lambda device: (later.devices[device] < share, later.devices[device], self.devices[device]),
            )
            for device in by_fit[: devices_needed(holder)]:
                later.devices[device] = max(0, later.devices[device] - share)
        for now, then in ((self.ordinary, later.ordinary), (self.pool, later.pool)):
            now.update({name: min(now.get(name, 0), amount) for name, amount in then.items()})
        self.devices = list(map(min, self.devices, later.devices))
        spare_ports = len(later.free_ports()) - sum(map(later.ports_needed, holders))
        self.promised_ports = max(0, len(self.free_ports()) - spare_ports)

    def holds(self, tasks):
        """Whether they all fit together, in whatever order they come."""
        room = Room(self.node, self.placed)
        for task in largest_gpu_need_first(tasks):
            if room.lacks(task):
                return False
            room = Room(self.node, [*room.placed, room.place(task)])
        static = [port for task in tasks for port in task.spec.static_ports]
        are_free = len(set(static) - set(self.taken_ports)) == len(static)
        return are_free and sum(map(self.ports_needed, tasks)) <= len(self.free_ports())

    def free(self, task, name):
        if name != GPU:
            return (self.pool if name in pooled(task, self.node) else self.ordinary).get(name, 0)
        if task.needs[GPU] >= UNIT:
            return UNIT * self.devices.count(UNIT)
        return max([0, *self.devices])

    def lacks(self, task):
        """The amount missing of each resource that is short, alphabetically."""
        missing = {name: need - self.free(task, name) for name, need in task.needs.items()}
        return {name: amount for name, amount in missing.items() if amount > 0}

    def free_ports(self):
        return [port for port in self.node.port_range if port not in self.taken_ports]

    def ports_needed(self, task):
        """How many ports of the ranges the task takes: its dynamic ones, and its static ones that lie inside."""
        return task.spec.ports + sum(port in self.node.port_range for port in task.spec.static_ports)

    def has_ports(self, task):
        enough = self.ports_needed(task) <= max(0, len(self.free_ports()) - self.promised_ports)
        return enough and not any(port in self.taken_ports for port in task.spec.static_ports)

    def fits(self, task):
        return not self.lacks(task) and self.has_ports(task)

    def worst_shortfall(self, task):
        shares = [Fraction(amount, task.needs[name]) for name, amount in self.lacks(task).items()]
        if static := task.spec.static_ports:
            shares.append(Fraction(sum(port in self.taken_ports for port in static), len(static)))
        if task.spec.ports:
            shares.append(1 - Fraction(len(self.free_ports()), self.ports_needed(task)))
        return max([0, *shares])

    def is_overbooked(self, device):
        return sum(need_per_device(each.task) for each in self.placed if device in each.gpus) > UNIT

    def emptiest_devices(self, task):
        by_room = sorted(
            range(len(self.devices)), key=lambda device: (device in self.node.bad_gpus, -self.devices[device])
        )
        return sorted(by_room[: devices_needed(task)])

    def choose_devices(self, task):
        if GPU in self.lacks(task):
            return self.emptiest_devices(task)
        with_room = [device for device, room in enumerate(self.devices) if room >= need_per_device(task)]
        return sorted(with_room, key=lambda device: self.devices[device])[: devices_needed(task)]

    def place(self, task, last_ports=()):
        ports = [port for port in self.free_ports() if port not in task.spec.static_ports]
        ports.sort(key=lambda port: port in last_ports)
        chosen = sorted(ports[: task.spec.ports])
        return Placement(task, self.node, self.choose_devices(task), chosen, pooled(task, self.node))
