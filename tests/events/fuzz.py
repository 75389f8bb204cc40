"""Coverage-guided fuzzing of the decoder and the value parsers: `make fuzz`.

usage: python -m tests.events.fuzz CORPUS_FOLDER TARGET [libFuzzer flags]
"""

import json
import random
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["placement_worker"]):
    from placement_worker.wire.types import EVENT_TYPES
    from tests.conformance.cases import CASES
    from tests.events.mutation import as_lines, mutate
    from tests.events.properties import TARGETS

WORDS = ["null", "true", "[]", "{}", '""', "-1", "0.5", "1e999", "1e-999", "9007199254740993", "\\ud800", "\\u0000"]
VALUES = ["500m", "4 GiB", "1e3", "-.5e-3", "1h30m", "0.25s", ">= 1.2, < 2", "~> v5.15.0-91", "2026-01-01T00:00:00.5Z"]


def seeds(target):
    histories = [[json.dumps(event) for event in case["events"]] for case in CASES]
    if target == "engine":
        return ["\n".join(history) for history in histories]
    return sorted({event for history in histories for event in history}) if target == "decoder" else VALUES


def mutate_history(data, max_size, seed):
    events = [event for event in map(json.loads, data.splitlines()) if isinstance(event, dict)] if data.strip() else []
    mutate(events, random.Random(seed))
    return changed if len(changed := as_lines(events)) <= max_size else data


def main(folder, target, *flags):
    corpus = Path(folder, target)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_text(seed)
    fields = sorted({f'"{field}": ' for kind in EVENT_TYPES.values() for field in kind.__struct_fields__})
    dictionary = corpus.with_suffix(".dict")
    dictionary.write_text("".join(json.dumps(word) + "\n" for word in WORDS + fields))
    options = [f"-dict={dictionary}", f"-artifact_prefix={corpus}-", "-timeout=20"]
    mutator = {"custom_mutator": mutate_history} if target == "engine" else {}
    atheris.Setup([sys.argv[0], str(corpus), *options, *flags], TARGETS[target], **mutator)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
