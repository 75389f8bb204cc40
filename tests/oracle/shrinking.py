"""Cuts a failing history down until no event and no field can be left out."""

KEPT_FIELDS = ("type", "task", "node", "at")


def drop_events(history, fails):
    size = len(history)
    while size := size // 2:
        for start in reversed(range(0, len(history), size)):
            if fails(shorter := history[:start] + history[start + size :]):
                history = shorter
    return history


def simpler_events(event):
    for name, value in event.items():
        if name not in KEPT_FIELDS:
            yield {other: event[other] for other in event if other != name}
        if name in ("resources", "labels"):
            for key in value:
                yield event | {name: {other: value[other] for other in value if other != key}}


def drop_fields(history, fails):
    history = list(history)
    for index in range(len(history)):
        while simpler := next(
            (e for e in simpler_events(history[index]) if fails([*history[:index], e, *history[index + 1 :]])), None
        ):
            history[index] = simpler
    return history


def shrink(history, fails):
    while True:
        smaller = drop_events(history, fails)
        if smaller == history and (smaller := drop_fields(history, fails)) == history:
            return history
        history = smaller
