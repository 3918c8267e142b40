import codecs

import pytest

from hooklane.director.definition.document import DefinitionError
from hooklane.director.definition.loader import load
from hooklane.director.definition.model import Finality, Resources

SHOP = """\
name: shop-api
version: 3.10
on:
  trigger: push
  branches: [main, release/*]
stages:
  ship:    {type: artifact-publish, needs: [smoke], retries: 2}
  source:  {type: git-clone, timeout: 60, retries: 3}
  verify:  {type: maven-test, needs: [source], timeout: 5m, retries: 0}

  package: {type: maven-build, needs: [source], liveliness: 90}
  smoke:   {run: ./smoke.sh, needs: [verify, package], mutex: [staging]}
resources:
  default: {cpu: 2, memory: 4Gi}
  smoke:   {cpu: 500m, bandwidth: 1Gbps}
"""


def test_on_stays_a_key_and_a_version_stays_text():
    definition = load(SHOP.encode())
    assert (definition.version, definition.on.trigger) == ("3.10", ("push",))


def test_a_stage_overrides_its_type_and_its_resources_override_the_default():
    stages = load(SHOP.encode()).stages
    assert list(stages) == ["source", "verify", "package", "smoke", "ship"]
    assert [stages[name].timeout for name in ("source", "verify", "package")] == [60, 300, 1200]
    assert stages["verify"].retries == 0
    assert stages["smoke"].resources == Resources(500, 4 << 30, 0, 10**9)


@pytest.mark.parametrize(
    "saved",
    [
        SHOP.replace("\n", "\r\n").encode("utf-8-sig"),
        codecs.BOM_UTF16_LE + SHOP.encode("utf-16-le"),
        f"---\n{SHOP}\n\n---\n".encode(),
        SHOP.rstrip().encode(),
    ],
    ids=["windows", "utf-16", "markers", "no last line end"],
)
def test_how_the_file_was_saved_changes_nothing(saved):
    assert load(saved) == load(SHOP.encode())


def test_types_are_added_and_overridden_and_anchors_merge():
    stages = load(b"""
types:
  maven-test: {timeout: 7, env: {A: 1}}
  lint: &lint {run: [ruff, check], no_retry_on: [2, "3", syntax error]}
stages:
  a: {type: maven-test, env: {B: no}}
  b: {<<: *lint, needs: a}
""").stages
    assert (stages["a"].timeout, stages["a"].env) == (7, {"A": "1", "B": "no"})
    assert stages["a"].run[0] == "mvn"
    assert stages["b"].run == ("ruff", "check")
    assert stages["b"].no_retry_on == Finality((2,), ("3", "syntax error"))


@pytest.mark.parametrize(
    ("ref", "matches"),
    [
        ("refs/heads/main", True),
        ("refs/heads/release/2.0", True),
        ("refs/heads/maintenance", False),
        ("refs/tags/main", False),
    ],
)
def test_branches_match_whole_names(ref, matches):
    assert load(SHOP.encode()).on.matches(ref) is matches


BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30)
)
WIDE = "types: {t: {run: " + "x" * 100_000 + "}}\nstages:\n"
WIDE += "".join(f"  s{n}: {{type: t}}\n" for n in range(4000))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("stages:\n  a: {run: x}\n  b: {run: x}\n  a: {run: y}", 4, "'a', which is also on line 2"),
        (
            "stages:\n  a: {run: x, needs: b}\n  b: {run: x, needs: c}\n  c: {run: x, needs: a}",
            2,
            "cycle: a -> b -> c -> a",
        ),
        ("stages:\n  a: {run: x, needs: [a]}", 2, "cycle: a -> a"),
        ("stages:\n  test:\n    run: x\n    needs:\n      - tset", 5, "unknown stage 'tset'"),
        ("stages:\n  a:\n    run: x\n    retrys: 1", 4, "did you mean 'retries'"),
        ("stages:\n  a:\n    type: maven", 3, "unknown type 'maven'"),
        ("stages:\n  a: {run: x}\nresources:\n  b: {cpu: 1}", 4, "unknown stage 'b'"),
        ("stages:\n  a: {run: x}\nresources:\n  a: {cpu: 0}", 4, "cpu must be"),
        ("stages:\n  a: {run: x, timeout: soon}", 2, "timeout must be seconds"),
        ("stages:\n  a: {run: x, retries: -1}", 2, "retries must be a whole number"),
        ("stages:\n  a: {run: x, artifacts: [../up]}", 2, "inside the workspace"),
        ("stages:\n  a: {run: x, publish: [/etc]}", 2, "inside the workspace"),
        ("stages:\n  a: {run: x, no_retry_on: ['(']}", 2, "no regular expression"),
        ("stages:\n  ../a: {run: x}", 2, "a stage's name must be"),
        ("stages:\n  a:", 2, "nothing to do"),
        ("stages: [a]", 1, "must be a mapping"),
        ("on: {schedule: '0 0 31 2 *'}\nstages: {a: {run: x}}", 1, "cron time that occurs"),
        ("on: schedule\nstages: {a: {run: x}}", 1, "go together"),
        ("stages:\n  a: {run: !!python/object x}", 2, "tags are not supported"),
        ("stages:\n\ta: 1", 2, "not YAML"),
        ("name: a\nversion: \x01", 2, "control character"),
        ("a: &a [*a]", 1, "no anchor before it"),
        ("name: a\n---\nname: b", 3, "a second document"),
        ("", 1, "must hold from 1"),
        pytest.param(BOMB, 6, "aliases spelled out", id="alias bomb"),
        pytest.param(WIDE, 11, "over 900 kB", id="type bomb"),
        pytest.param("[" * 5000, 1, "nest", id="nesting"),
        pytest.param("#" * 600_000, 1, "over 512 KiB", id="size"),
    ],
)
def test_a_fault_is_refused_with_its_line(text, line, words):
    with pytest.raises(DefinitionError) as refusal:
        load(text.encode())
    assert words in str(refusal.value)
    assert refusal.value.line == line
