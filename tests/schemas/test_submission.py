import json

import pytest

from hooklane.schemas.event import Event, Unusable
from hooklane.schemas.submission import parse_events

NOW = 1_790_000_000.25
GOOD = {"customer_id": "acme", "type": "push", "object": None}


def parse(document):
    return parse_events(json.dumps(document).encode(), NOW)


def test_the_object_keeps_its_bytes():
    body = b"""{"id": "e1", "customer_id": "acme", "type": "push", "object": {"z":1.10, "a":1e999},
        "created": "1970-01-01T01:00:01.001+01:00", "object_id": "o", "object_version": 3}"""
    expected = Event("e1", "acme", "push", 1001, b'{"z":1.10, "a":1e999}', "o", 3)
    assert parse_events(body, NOW) == expected


@pytest.mark.parametrize("text", [rb'"\ud83d"', rb'["\uDE00\ud83d\ude00", "\ud83d cut"]'])
def test_an_object_with_a_cut_off_emoji_keeps_its_bytes(text):
    body = rb'[{"customer_id": "\ud83d\ude00", "type": "push", "object": %b}]' % text
    [event] = parse_events(body, NOW)
    assert (event.customer_id, event.object) == ("😀", text)


def test_a_missing_id_and_time_are_supplied():
    events = parse([GOOD] * 1000)
    assert len({event.id for event in events if event.id.startswith("evt_")}) == 1000
    assert {event.created_ms for event in events} == {1_790_000_000_250}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"customer_id": "hooklane"}, "customer_id: .*reserved"),
        ({"customer_id": 7}, "customer_id: Expected `str`"),
        ({"id": ""}, "id: must be"),
        ({"created": "2026-01-01T00:00:00"}, "created: .*offset"),
        ({"created": 1_790_000_000_000}, "created: .*epoch seconds"),
        ({"created": True}, "created: Expected"),
        ({"object_version": 2**63}, "object_version: "),
        ({"object": "x" * 2**18}, "object: .*256 KiB"),
    ],
)
def test_a_refusal_names_the_index_and_field(changes, message):
    with pytest.raises(Unusable, match=f"^{message}"):
        parse(GOOD | changes)
    with pytest.raises(Unusable, match=rf"^\[1\]\.{message}"):
        parse([GOOD, GOOD | changes])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (json.dumps(GOOD | {"payload": 1}).encode(), "unknown field `payload`"),
        (b'{"customer_id": "a", "type": "b"}', "missing required field `object`"),
        (json.dumps([GOOD] * 1001).encode(), "<= 1000"),
        (b"[]", ">= 1"),
        (b"", "must be JSON"),
        (b'{"type": "\xff"}', "UTF-8"),
        (b'{"customer_id": "a", "type": "b", "object": "\xff"}', "object: is not UTF-8"),
        (b'{"object": ' + b"[" * 1_000_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_body_says_why(body, message):
    with pytest.raises(Unusable, match=message):
        parse_events(body, NOW)
