"""Files as people save them."""

import codecs
import gzip
import json

import pytest
import yaml

from placement_worker.simulate.files import FileError, read_events

EVENTS = [
    {"type": "node.update", "node": "n1", "zone": "Z\u00fcrich", "labels": {"a": "} # {", "b": '\\"'}},
    {"type": "task.request", "task": "t", "constraints": [{"attribute": "a", "op": "exists"}] * 2},
    {"type": "task.release", "task": "t", "at": 1.5},
]
LINES = "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in EVENTS)
LAYOUTS = {
    "lines": LINES,
    "lines with notes": "# a note\n\n" + LINES.replace("\n", "  \n\n  # another\n"),
    "no last newline": LINES.rstrip(),
    "array": json.dumps(EVENTS),
    "pretty array": "// a note\n" + json.dumps(EVENTS, indent=2),
    "pretty objects": "\n".join(json.dumps(event, indent="\t") for event in EVENTS),
    "unindented objects": "\n\n".join(json.dumps(event, indent=0) for event in EVENTS),
    "wrapped objects": LINES.replace(', "', ',\n "'),
    "yaml list": "# a note\n" + yaml.safe_dump(EVENTS, allow_unicode=True),
    "yaml documents": yaml.safe_dump_all(EVENTS),
}
ENCODINGS = {
    "utf-8": str.encode,
    "marked": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "unmarked utf-16": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode("utf-8-sig")),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="events"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_events(tmp_path / name)

    return read


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_encoding_gives_the_same_events(read, layout):
    for encode in ENCODINGS.values():
        assert list(map(json.loads, read(encode(LAYOUTS[layout])).records)) == EVENTS


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("", []),
        ("[]", []),
        ('{"a": 1}\n\n# note\n{"a": 1}\n', [1, 4]),
        ('[\n {"a": 1},\n\n {"a":\n 1}, {"a": 1}\n]', [2, 4, 5]),
        ('{\n "a": 1\n}\n{\n "a": 1\n}', [1, 4]),
        ("# note\n- a: 1\n  b: 2\n- a: 1\n---\na: 1\n", [2, 4, 6]),
        (codecs.BOM_UTF8 + b"{}\n" + codecs.BOM_UTF8 + b"{}\n", [1, 2]),
    ],
)
def test_each_event_knows_its_line(read, content, lines):
    assert list(read(content).lines) == lines


@pytest.mark.parametrize(
    "bad",
    [
        b"oops",
        b"error: no",
        b"[1, 2]",
        b"[[[",
        b"{",
        b"}",
        b'{"a": [',
        b'{"a": 1,',
        b'{"a": "cut',
        b'{"a": {}',
        b"\xff",
    ],
)
def test_a_bad_line_stands_alone_wherever_it_is(read, bad):
    for position in range(4):
        lines = LINES.encode().splitlines()
        lines.insert(position, bad)
        file = read(b"\n".join(lines))
        assert (list(file.records), list(file.lines)) == (lines, [1, 2, 3, 4])


def test_bad_lines_in_a_row_are_not_joined(read):
    assert list(read('{"a": 1\noops\n{"a": 1\n{}').records) == [b'{"a": 1', b"oops", b'{"a": 1', b"{}"]


def test_a_broken_pretty_object_is_one_record(read):
    assert list(read('{\n "a": 1,\n}\n{\n "a": 2\n{\n "a": 3\n}').lines) == [1, 4, 6]


def test_yaml_guesses_no_types(read):
    text = "{a: no, b: 1.10, c: 2026-01-01, d: 010, e: 1:30, f: '7', g: 7, h: True, i: ~, j: !!str 1, 1: ==}"
    assert read(text, "events.yaml").records == [
        b'{"a":"no","b":1.10,"c":"2026-01-01","d":"010","e":"1:30","f":"7","g":7,"h":true,"i":null,"j":"1","1":"=="}'
    ]


def test_yaml_anchors_and_merges(read):
    file = read("- &base {node: a, resources: &big {cpu: 8}}\n- {node: b, <<: *base, revocable: *big}")
    assert json.loads(file.records[1]) == {"node": "b", "resources": {"cpu": 8}, "revocable": {"cpu": 8}}


LAUGHS = "- &a0 [lol]\n" + "".join(f"- &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"a": 1},\n{"a" 1}\n]', r"events:3: not a JSON array"),
        ('[\n{"a": 1},\n{"a": 1}\n', r"events:\d: not a JSON array"),
        ("- a: 1\n- a: [\n", r"events:3: not YAML"),
        ("- op: >=\n", r"events:1: .* need quotes"),
        ("- a: 1\n  op: !=\n", r'events:2: YAML reads "!=" as a tag; quote it'),
        ("type: a\ntype: b\n", r'events:2: "type" is given twice'),
        ("- a: 1\n- a: \xfc".encode("latin-1"), r"events:2: not UTF-8"),
        ("- a: 1\n- a: \x01", r"events:2: not YAML"),
        ("- &a [*a]", r'events:1: no anchor "a"'),
        ("- " + "[" * 100_000, r"events:1: .*nest"),
        (LAUGHS, r"events:7: aliases make this event larger"),
        (LINES.encode("utf-16")[:-1], r"events:3: damaged UTF-16"),
    ],
    ids=range(12),
)
def test_a_file_that_cannot_be_split_names_the_line_and_cause(read, content, message):
    with pytest.raises(FileError, match=message):
        read(content)
