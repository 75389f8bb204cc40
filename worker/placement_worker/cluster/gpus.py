"""Choosing among a node's GPUs. `free` is the room on each device, in thousandths."""

from collections.abc import Sequence

from placement_worker.events.model import UNIT


def largest_fit(free: Sequence[int]) -> int:
    """The largest need that these devices can meet."""
    return free.count(UNIT) * UNIT or max(0, max(free, default=0))


def tightest(free: Sequence[int], need: int) -> tuple[int, ...]:
    """The fullest device with room for a share, or the lowest free ones. The need must fit."""
    if need < UNIT:
        return (min((room, device) for device, room in enumerate(free) if room >= need)[1],)
    return tuple([device for device, room in enumerate(free) if room == UNIT][: need // UNIT])


def emptiest(free: Sequence[int], need: int) -> tuple[int, ...]:
    """The devices with the most room, whether or not the need fits."""
    return tuple(sorted(sorted(range(len(free)), key=lambda device: -free[device])[: max(1, need // UNIT)]))


def whatever_fits(free: Sequence[int], need: int) -> tuple[int, ...]:
    """The devices for a task that can't be refused."""
    if not need:
        return ()
    return tightest(free, need) if need <= largest_fit(free) else emptiest(free, need)
