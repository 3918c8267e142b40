import random

import pytest

from hooklane.schemas.times import END_SECONDS, format_time, parse_time, to_milliseconds


@pytest.mark.parametrize(
    "value",
    [
        1_790_000_000,
        "1790000000",
        "1790000000.0",
        "2026-09-21T14:13:20Z",
        "2026-09-21t14:13:20.000000000z",
        "2026-09-21T16:13:20+0200",
        "2026-09-21 19:43:20+05:30",
    ],
)
def test_every_accepted_form_gives_the_same_time(value):
    assert format_time(parse_time(value)) == "2026-09-21T14:13:20.000Z"


@pytest.mark.parametrize(
    "value",
    [
        "",
        "nan",
        "2026-09-21",
        "2026-09-21T14:13:20",
        "2026-02-30T00:00:00Z",
        "1790000000000",
        -1,
        float("nan"),
        float("inf"),
        10**400,
        "9999-12-31T23:59:59-01:00",
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_lists_the_accepted_forms(value):
    with pytest.raises(ValueError, match=r"RFC 3339 with an offset .* epoch seconds"):
        parse_time(value)


def test_milliseconds_survive_the_round_trip():
    for milliseconds in random.Random(1).sample(range(END_SECONDS * 1000), 2000):
        assert to_milliseconds(parse_time(format_time(milliseconds / 1000))) == milliseconds


def test_a_time_is_never_rounded_into_the_next_second():
    assert format_time(END_SECONDS - 0.0001) == "9999-12-31T23:59:59.999Z"
