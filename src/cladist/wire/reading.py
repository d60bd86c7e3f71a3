"""JSON as the API's clients write it, to messages."""

import json
import math
import re
from collections.abc import Mapping, Sized
from functools import cache
from typing import Any, cast

from google.api import field_behavior_pb2
from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, FieldDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.message import Message
from pydantic.alias_generators import to_camel

from cladist.core.errors import InputError
from cladist.wire.resources import Json, duration

MAX_BODY_BYTES = 16 * 2**20
MAX_ITEMS = 1000

_AMOUNT = r"(?:(\d{1,9}(?:\.\d{1,9})?)%s)?"
_ISO_DURATION = re.compile(rf"P(?!$){_AMOUNT * 2}(?:T(?!$){_AMOUNT * 3})?" % tuple("WDHMS"))
_ISO_UNITS_S = (7 * 86400, 86400, 3600, 60, 1)


def read_json(body: bytes) -> Json:
    """Read a request's body. Google's library sends bare ``NaN`` and ``Infinity``, which pass."""
    try:
        value = json.loads(body) if body.strip() else None
    except RecursionError:
        raise InputError("Invalid JSON payload received. It is nested too deeply.") from None
    except ValueError as error:
        raise InputError(f"Invalid JSON payload received. {error}.") from None
    if not isinstance(value, dict | None):
        raise InputError("Invalid JSON payload received. The body must be an object.")
    return value or {}


def fill(message: Message, fields: Mapping[str, Any]) -> None:
    """Set a message's fields from JSON, in either spelling. Its name is for the path to give."""
    fields = {name: value for name, value in fields.items() if name not in ("name", "parent")}
    try:
        json_format.ParseDict(_plain(fields, cast(Descriptor, message.DESCRIPTOR), ""), message)
    except (json_format.ParseError, OverflowError) as error:
        raise InputError(f"Invalid JSON payload received. {error!s:.500}") from None


def fill_from_query(message: Message, query: Mapping[str, str]) -> None:
    """Set a message's simple fields. Other parameters, such as ``alt``, mean nothing here."""
    known = _fields(message.DESCRIPTOR)
    simple = {name for name, field in known.items() if field and not field.message_type}
    fill(message, {name: value for name, value in query.items() if name in simple and value})


def check_lengths(message: Message) -> None:
    """Hold a message that came as bytes to the limit that JSON has."""
    for field, value in message.ListFields():
        if field.is_repeated:
            _check_length(field.name, value)
        if field.message_type:
            for each in value if field.is_repeated else [value]:
                check_lengths(each)


def _plain(fields: Mapping[str, Any], descriptor: Descriptor, at: str) -> Json:
    """Return the fields that count, in the form that protobuf's parser takes."""
    known, plain = _fields(descriptor), {}
    for name, value in fields.items():
        if name not in known:
            raise InputError(
                f'Invalid JSON payload received. Unknown name "{name:.100}"'
                f"{f' at {at!r}' if at else ''}: Cannot find field."
            )
        if (field := known[name]) is None or value is None:
            continue
        place = f"{at}.{field.name}".lstrip(".")
        if field.is_repeated and isinstance(value, list):
            _check_length(place, value)
            plain[field.name] = [_value(each, field, place) for each in value if each is not None]
        else:
            plain[field.name] = _value(value, field, place)
    return plain


def _value(value: Any, field: FieldDescriptor, at: str) -> Any:
    kind = field.message_type
    if kind is None:
        if isinstance(value, float) and not math.isfinite(value):
            return json.dumps(value)
        if isinstance(value, bool) and field.type != field.TYPE_BOOL:
            return int(value)  # evaluators report a passed check as a metric of True
        if field.type == field.TYPE_STRING and isinstance(value, str):
            return value.encode(errors="replace").decode()  # protobuf refuses a lone surrogate
        if not isinstance(value, dict | list):
            return value
    elif kind.name == "Duration":
        if isinstance(value, str):
            return _duration(value)
    elif isinstance(value, dict):
        return _plain(value, kind, at)
    raise InputError(f"Invalid JSON payload received. The value at {at!r} has the wrong type.")


def _duration(text: str) -> str:
    if iso := _ISO_DURATION.fullmatch(text):
        parts = zip(iso.groups("0"), _ISO_UNITS_S, strict=True)
        return duration(sum(float(amount) * unit for amount, unit in parts))
    return text


def _check_length(name: str, items: Sized) -> None:
    if len(items) > MAX_ITEMS:
        raise InputError(f"{name} must hold at most {MAX_ITEMS} entries; got {len(items)}.")


@cache
def _fields(descriptor: Descriptor) -> dict[str, FieldDescriptor | None]:
    """Return a message's fields under both spellings, with None for those that are ignored."""
    proto = DescriptorProto()
    descriptor.CopyToProto(proto)
    ignored = proto.reserved_name
    fields: dict[str, FieldDescriptor | None] = dict.fromkeys([*ignored, *map(to_camel, ignored)])
    for field in descriptor.fields:
        fields[field.name] = fields[field.json_name] = None if is_output(field) else field
    return fields


def is_output(field: FieldDescriptor) -> bool:
    behaviours = field.GetOptions().Extensions[field_behavior_pb2.field_behavior]
    return field_behavior_pb2.OUTPUT_ONLY in behaviours
