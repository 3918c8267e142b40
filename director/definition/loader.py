"""From a file's bytes to a definition, or to an error with the line."""

from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from hooklane.director.definition import values
from hooklane.director.definition.document import Reader, Value, hint, parse
from hooklane.director.definition.model import Definition, On, Resources, Stage
from hooklane.director.definition.values import listed

MAX_STAGES = 5000
MAX_SNAPSHOT_BYTES = 900_000

Fields = dict[str, Any]

TASK: dict[str, Reader] = {
    "run": values.command,
    "timeout": values.duration,
    "liveliness": values.duration,
    "retries": values.whole(0, 100),
    "backoff": values.duration,
    "no_retry_on": values.finality,
    "mutex": listed(values.label),
    "concurrency": values.whole(1, 100_000),
    "env": values.variables,
    "secrets": listed(values.variable),
    "tools": listed(values.tool),
    "artifacts": listed(values.path),
    "publish": listed(values.path),
    "reports": listed(values.path),
    "rollback": values.command,
}
STAGE = TASK | {"type": values.name, "needs": listed(values.name)}
ON: dict[str, Reader] = {
    "trigger": listed(values.matching("push|schedule|manual", "push, schedule or manual")),
    "branches": listed(values.label),
    "tags": listed(values.label),
    "schedule": listed(values.cron),
    "timezone": values.timezone,
}
RESOURCES = {
    "cpu": values.cores,
    "memory": values.size,
    "disk": values.size,
    "bandwidth": values.bandwidth,
}
"""In the order of `Resources`."""


def load(source: bytes) -> Definition:
    """Raises `DefinitionError`."""
    root = parse(source)
    sections: dict[str, Reader] = dict.fromkeys(("stages", "types", "resources"), Value.entries)
    readers = {"name": values.name, "version": values.version, "pool": values.name, "on": _on}
    fields = root.fields("the file", readers | sections)
    written, types, resources = (fields.pop(section, {}) for section in sections)
    if not 0 < len(written) <= MAX_STAGES:
        raise root.refuse(f"`stages` must hold from 1 to {MAX_STAGES:,} stages")
    templates = _templates(types, built_in_types())
    requests = _requests(resources, written)
    stages, size = {}, 0
    for name, value in written.items():
        values.name(Value(value.line, name), "a stage's name")
        stage = _stage(name, value, templates)
        asked = requests.get("default", {}) | requests.get(name, {})
        stages[name] = replace(stage, resources=replace(stage.resources, **asked))
        if (size := size + len(msgspec.msgpack.encode((name, stages[name])))) > MAX_SNAPSHOT_BYTES:
            raise value.refuse("with types and aliases spelled out, the stages are over 900 kB")
    return Definition({name: stages[name] for name in _order(stages, written)}, **fields)


@cache
def built_in_types() -> dict[str, Fields]:
    types = parse(Path(__file__).with_name("types.yaml").read_bytes())
    return _templates(types.entries("types"), {})


def _templates(written: dict[str, Value], known: dict[str, Fields]) -> dict[str, Fields]:
    return known | {
        name: _overlay(known.get(name, {}), value.fields(f"type {name!r}", TASK))
        for name, value in written.items()
    }


def _overlay(base: Fields, own: Fields) -> Fields:
    return base | own | {"env": base.get("env", {}) | own.get("env", {})}


def _stage(name: str, value: Value, templates: dict[str, Fields]) -> Stage:
    own = value.fields(f"stage {name!r}", STAGE)
    if (kind := own.get("type")) and kind not in templates:
        raise value.entries(name)["type"].refuse(f"unknown type {kind!r}; {hint(kind, templates)}")
    stage = Stage(**_overlay(templates[kind] if kind else {}, own))
    if not stage.run and not stage.publish:
        raise value.refuse(f"stage {name!r} has nothing to do: give it `run` or a `type`")
    return stage


def _requests(resources: dict[str, Value], stages: dict[str, Value]) -> dict[str, Fields]:
    attributes = dict(zip(RESOURCES, Resources.__struct_fields__, strict=True))
    requests = {}
    for name, value in resources.items():
        if name != "default" and name not in stages:
            raise value.refuse(f"resources name the unknown stage {name!r}; {hint(name, stages)}")
        asked = value.fields(f"the resources of {name!r}", RESOURCES)
        requests[name] = {attributes[key]: round(amount) for key, amount in asked.items()}
    return requests


def _on(value: Value, key: str) -> On:
    if not isinstance(value.data, dict):
        value = Value(value.line, {"trigger": value})
    fields = value.fields("`on`", ON)
    implied = {"push": {"branches", "tags"} & fields.keys(), "schedule": "schedule" in fields}
    fields.setdefault("trigger", tuple(kind for kind, given in implied.items() if given))
    if "tags" in fields:
        fields.setdefault("branches", ())
    on = On(**fields)
    if ("schedule" in on.trigger) != bool(on.schedule):
        raise value.refuse("`trigger: schedule` and `schedule: '0 3 * * *'` go together")
    return on


def _order(stages: dict[str, Stage], written: dict[str, Value]) -> list[str]:
    for name in stages:
        for item in written[name].entries(name).get("needs", Value(0, None)).items():
            if (need := item.text("needs")) not in stages:
                raise item.refuse(
                    f"stage {name!r} needs the unknown stage {need!r}; {hint(need, stages)}"
                )
    try:
        return list(TopologicalSorter({n: s.needs for n, s in stages.items()}).static_order())
    except CycleError as error:
        path = error.args[1][::-1]
        raise written[path[0]].refuse(f"`needs` form a cycle: {' -> '.join(path)}") from None
