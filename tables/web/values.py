"""Values on their way in and out: decoding, with errors that name the field and the fix."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any

import msgspec
from aiohttp import web

from hooklane.schemas.refusals import cause_and_place
from hooklane.schemas.times import END_SECONDS, parse_time
from hooklane.tables.web.problems import Problem, invalid

JSON = "application/json"

_ABOUT_FIELD = re.compile(r"Object (missing required|contains unknown) field `(.*)`", re.DOTALL)
_SPACE_FOR_PLUS = re.compile(r" (?=\d\d:?\d\d$)")
"""What a query string makes of an offset's unescaped plus sign."""


class Input(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The base of bodies and queries. A field's `Meta(description=…)` is also its error's fix."""


class Time(float):
    """A time that comes in, as epoch seconds. Store it as `float(time)`."""


Timestamp = Annotated[str, msgspec.Meta(extra_json_schema={"format": "date-time"})]
"""A time that goes out, as `format_time` writes it."""


def json_response(value: object, status: int = 200) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value), content_type=JSON)


def from_json(body: bytes, kind: Any, *, lenient: bool = False) -> Any:
    """An empty body is an empty object. Only `Raw` fields can nest without a bound of their own.

    `lenient` takes 12.0 and "12" for 12, as tools write them into files.
    """
    try:
        return _decoder(kind, lenient).decode(body.removeprefix(BOM_UTF8).strip() or b"{}")
    except msgspec.ValidationError as error:
        raise _explain(error, kind) from None
    except msgspec.DecodeError as error:
        raise invalid(f"body: {error}; send JSON") from None
    except UnicodeDecodeError:
        raise invalid("body: is not UTF-8; send JSON in UTF-8") from None
    except RecursionError:
        raise invalid("body: is nested too deeply; use fewer levels") from None


def from_texts(pairs: Iterable[tuple[str, str]], kind: Any) -> Any:
    """From the parameters of a path or a query. One that is empty counts as left out."""
    texts: dict[str, str] = {}
    for name, text in pairs:
        if name in texts:
            raise invalid(f"{name[:64]}: is given twice; give it once")
        try:
            (name + text).encode()
        except UnicodeEncodeError:
            raise invalid(f"{name[:64]}: is not UTF-8; percent-encode it as UTF-8") from None
        if text:
            texts[name] = text
    try:
        return msgspec.convert(texts, kind, strict=False, dec_hook=_time)
    except msgspec.ValidationError as error:
        raise _explain(error, kind) from None


def time_schema(kind: type) -> dict[str, Any]:
    if kind is not Time:
        raise NotImplementedError(kind)
    seconds = {"type": "number", "minimum": 0, "exclusiveMaximum": END_SECONDS}
    return {"anyOf": [{"type": "string", "format": "date-time"}, seconds]}


def _time(kind: type, value: object) -> Time:
    if kind is not Time:
        raise NotImplementedError(kind)
    if isinstance(value, str):
        return Time(parse_time(_SPACE_FOR_PLUS.sub("+", value)))
    return Time(parse_time(value if type(value) in (int, float) else ""))  # type: ignore[arg-type]


@cache
def _decoder(kind: Any, lenient: bool) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind, strict=not lenient, dec_hook=_time)


@cache
def fields_of(kind: Any) -> dict[str, Any]:
    """The JSON schema of a struct; empty for any other type."""
    (schema,), components = msgspec.json.schema_components(
        [kind], schema_hook=time_schema, ref_template="{name}"
    )
    return dict(components.get(schema.get("$ref", ""), {}))


def _explain(error: msgspec.ValidationError, kind: Any) -> Problem:
    cause, place = cause_and_place(error)
    known = fields_of(kind).get("properties", {})
    if about := _ABOUT_FIELD.fullmatch(cause):
        nested, place = bool(place), f"{place}.{about[2][:64]}".removeprefix(".")
        if about[1] == "contains unknown":
            others = "" if nested or not known else f", or use one of {', '.join(known)}"
            return invalid(f"{place}: is unknown; remove it{others}")
        cause = "is required"
    detail = f"{place or 'body'}: {cause[0].lower()}{cause[1:200].replace('`', '')}"
    fix = _fix(known.get(re.split(r"[.\[]", place)[0], {}))
    return invalid(f"{detail}. {fix}" if fix else detail)


def _fix(schema: dict[str, Any]) -> str:
    for choice in (schema, *schema.get("anyOf", ())):
        if "enum" in choice:
            return f"Use one of {', '.join(map(str, choice['enum']))}."
        if "description" in choice:
            return str(choice["description"])
    return ""
