"""What a step leaves behind about itself: JUnit XML, and the file named by `DIRECTOR_OUTPUT`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError

from defusedxml.ElementTree import iterparse

from hooklane.director.files import find, plain_files

MAX_OUTPUT_BYTES = 65_536


def failed_tests(workspace: Path, patterns: Iterable[str]) -> list[str]:
    reports = plain_files(workspace, find(workspace, patterns))
    return list(dict.fromkeys(name for report in reports for name in _failures(report)))


def _failures(report: Path) -> Iterator[str]:
    """A report that was cut short counts as far as it goes."""
    with suppress(ParseError, ValueError, LookupError), report.open("rb") as file:
        for _, element in iterparse(file):
            if element.tag == "testcase":
                if any(child.tag in ("failure", "error") for child in element):
                    yield ".".join(filter(None, map(element.get, ("classname", "name"))))
                element.clear()


def outputs(path: Path) -> dict[str, str]:
    """Its `key=value` lines."""
    if not path.is_file():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = (line.partition("=") for line in file.read(MAX_OUTPUT_BYTES).splitlines())
        return {key.strip(): value.strip() for key, _, value in lines}
