import base64
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from hooklane.director.executor.masking import Masker

ACCOUNT = json.dumps({"user": "robot-4711", "rights": [{"a": 1}]}, indent=2)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab", min_size=1, max_size=5), max_size=3), st.lists(st.text("abc\n")))
def test_where_the_pieces_end_changes_nothing_and_no_secret_shows(secrets, pieces):
    masker = Masker(secrets)
    shown = "".join(map(masker.feed, pieces)) + masker.feed("", last=True)
    assert shown == Masker(secrets).mask("".join(pieces))
    assert not any(secret in shown for secret in secrets)


def test_a_secret_in_pretty_json_is_masked_and_other_braces_stay():
    compact = json.dumps(json.loads(ACCOUNT))
    assert Masker([ACCOUNT]).mask(f"{ACCOUNT}\n{{\n  ]\n}}") == "***\n{\n  ]\n}"
    assert "robot-4711" not in Masker([ACCOUNT]).mask(compact)


def test_a_key_of_several_lines_is_masked_with_any_line_ends_and_encoded():
    key = "first-line-of-key\nsecond-line-of-key\n"
    assert Masker([key]).mask(key.replace("\n", "\r\n")) == "***\r\n***\r\n"
    assert Masker([key]).mask(base64.b64encode(key.encode()).decode()).strip("=") == "***"


def test_text_that_cannot_begin_a_secret_is_not_held_back():
    assert Masker(["sesame"]).feed("open ses") == "open "
