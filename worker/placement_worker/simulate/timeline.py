"""The events of several files, decoded and in the order that they happen."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from placement_worker.events.decisions import EventRejected
from placement_worker.events.model import InputEvent
from placement_worker.events.rejection import Rejection
from placement_worker.simulate.files import EventFile
from placement_worker.wire.decode import decode

_PROGRESS_STEP = 8192


class Timeline:
    """An event is known by its index, counted through the files in turn."""

    def __init__(self, files: Sequence[EventFile], on_progress: Callable[[int], None] | None = None) -> None:
        self._files = files
        self._file_starts = [0, *accumulate(len(file.records) for file in files)]
        self._times: list[int] = []
        self.events: list[InputEvent | Rejection] = []
        for file in files:
            at = 0
            for start in range(0, len(file.records), _PROGRESS_STEP):
                at = self._add(file.records[start : start + _PROGRESS_STEP], at)
                if on_progress:
                    on_progress(len(self.events))

    def _add(self, records: Sequence[bytes], at: int) -> int:
        events, times = self.events, self._times
        event: InputEvent | Rejection
        for raw in records:
            try:
                event = decode(raw)
            except Rejection as rejection:
                event = rejection.with_traceback(None)
            if event.at is not None:
                at = event.at
            events.append(event)
            times.append(at)
        return at

    @property
    def span(self) -> int:
        return max(self._times, default=0)

    def batches(self) -> Iterator[tuple[int, Sequence[int]]]:
        """Each `at` in rising order, with the indexes of its events in their own order."""
        times = sorted(self._times)
        order: Sequence[int] = range(len(times))
        if times != self._times:
            order = sorted(order, key=self._times.__getitem__)
        start = 0
        while start < len(times):
            end = bisect_right(times, times[start], start)
            yield times[start], order[start:end]
            start = end

    def report(self, index: int, rejection: Rejection) -> EventRejected:
        number = bisect_right(self._file_starts, index) - 1
        file, index = self._files[number], index - self._file_starts[number]
        return rejection.report(file.source(index), file.records[index])
