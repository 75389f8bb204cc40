import json
import logging

from placement_worker.observe.logs import JsonFormatter


def line(**fields):
    return JsonFormatter().format(logging.makeLogRecord({"msg": "hello", "levelname": "INFO", "name": "x", **fields}))


def test_a_line_is_one_json_object_with_the_callers_fields():
    entry = json.loads(line(partition=3))
    assert entry.pop("time").endswith("Z")
    assert entry == {"level": "info", "logger": "x", "message": "hello", "partition": 3}


def test_users_text_stays_text():
    text = line(cell='a\n{"level": "error"}\x1b[2J')
    assert "\n" not in text and "\x1b" not in text
    assert json.loads(text)["cell"] == 'a\n{"level": "error"}\x1b[2J'
    assert json.loads(line(cell="\ud800"))["cell"] == "\\ud800"
