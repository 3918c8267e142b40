import json
import logging
import subprocess
import sys

from aiokafka.errors import GroupAuthorizationFailedError, GroupCoordinatorNotAvailableError

from hooklane.pipeline.logs import REPEAT_SECONDS, FewerRepeats, calm_routine

SCRIPT = """
import logging
from hooklane.pipeline.logs import configure_logging
configure_logging("DEBUG")
logging.getLogger("faust.app").info("chatter")
try:
    1 / 0
except ZeroDivisionError:
    logging.getLogger("hooklane").exception("two\\n%s", "lines", extra={"action": "divide"})
"""


def test_a_record_is_one_line_of_json_and_libraries_are_quiet():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, check=True)
    [line] = map(json.loads, done.stderr.splitlines())
    assert (line["level"], line["message"], line["action"]) == ("error", "two\nlines", "divide")
    assert "ZeroDivisionError" in line["exception"]


def test_only_aiokafka_repeats_are_held_back_and_they_are_counted():
    def passed(name):
        limit = FewerRepeats()
        records = [
            logging.makeLogRecord({"name": name, "created": at}) for at in (0, 1, 2, REPEAT_SECONDS)
        ]
        return [getattr(record, "repeats", 0) for record in records if limit.filter(record)]

    assert passed("aiokafka.conn") == [0, 2]
    assert passed("hooklane") == [0, 0, 0, 0]


def test_a_fresh_broker_is_no_error_but_a_refusal_is():
    def level(error):
        fields = {"name": "aiokafka.consumer", "levelname": "ERROR", "msg": "%s", "args": (error,)}
        calm_routine(record := logging.makeLogRecord(fields))
        return record.levelname

    assert level(GroupCoordinatorNotAvailableError()) == "INFO"
    assert level(GroupAuthorizationFailedError()) == "ERROR"
