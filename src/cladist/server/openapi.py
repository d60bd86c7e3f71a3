"""The OpenAPI document, made from the ``.proto``."""

import re
from functools import cache
from typing import cast

from google.protobuf.descriptor import Descriptor, FieldDescriptor

from cladist.server.methods import HANDLERS
from cladist.wire.methods import METHODS, Method
from cladist.wire.reading import is_output
from cladist.wire.resources import Json

_TEXT = {"type": "string"}
_SIMPLE: dict[int, Json] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_BYTES: _TEXT | {"contentEncoding": "base64"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number"},
    FieldDescriptor.TYPE_INT32: {"type": "integer"},
    FieldDescriptor.TYPE_INT64: _TEXT | {"format": "int64"},
    FieldDescriptor.TYPE_STRING: _TEXT,
}
_WELL_KNOWN: dict[str, Json] = {
    "Duration": _TEXT | {"examples": ["86400s"]},
    "Empty": {"type": "object"},
    "Timestamp": _TEXT | {"format": "date-time"},
}
_ERROR = {"code": {"type": "integer"}, "message": _TEXT, "status": _TEXT}


@cache
def openapi() -> Json:
    schemas: Json = {"Error": _object({"error": _object(_ERROR)})}
    paths: Json = {}
    for method in METHODS:
        paths.setdefault(method.path, {})[method.verb.lower()] = _operation(method, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Cladist's AlphaEvolve API", "version": "v1alpha"},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(method: Method, schemas: Json) -> Json:
    role, handler = HANDLERS[method.name]
    given = {
        field.name: (field.json_name, _field(field, schemas))
        for field in cast(Descriptor, method.request.DESCRIPTOR).fields
        if field.name != method.name_field
    }
    operation: Json = {
        "operationId": method.name,
        "summary": handler.__doc__,
        "description": f"Needs the role {role}.",
    }
    if method.body == "*":
        operation["requestBody"], given = _content(_object(dict(given.values()))), {}
    elif method.body:
        operation["requestBody"] = _content(given.pop(method.body)[1])
    operation["parameters"] = [
        *(
            {"name": name, "in": "path", "required": True, "schema": _TEXT}
            for name in re.findall(r"\{(\w+)\}", method.path)
        ),
        *({"name": name, "in": "query", "schema": schema} for name, schema in given.values()),
    ]
    result = _message(cast(Descriptor, method.response.DESCRIPTOR), schemas)
    operation["responses"] = responses = {
        "200": _content({"type": "array", "items": result} if method.streams else result, "Done."),
        "default": _content(_reference("Error"), "An error."),
    }
    if method.name == "AcquirePrograms":
        responses["204"] = {"description": "No candidate is ready."}
    return operation


def _message(descriptor: Descriptor, schemas: Json) -> Json:
    if descriptor.name in _WELL_KNOWN:
        return _WELL_KNOWN[descriptor.name]
    if descriptor.name not in schemas:
        fields = {field.json_name: _field(field, schemas) for field in descriptor.fields}
        schemas[descriptor.name] = _object(fields)
    return _reference(descriptor.name)


def _field(field: FieldDescriptor, schemas: Json) -> Json:
    if field.message_type:
        schema = _message(field.message_type, schemas)
    elif field.enum_type:
        schema = {"type": "string", "enum": [value.name for value in field.enum_type.values]}
    else:
        schema = _SIMPLE[field.type]
    if field.is_repeated:
        schema = {"type": "array", "items": schema}
    return schema | {"readOnly": True} if is_output(field) else schema


def _object(properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def _reference(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(schema: Json, description: str = "") -> Json:
    return {"description": description, "content": {"application/json": {"schema": schema}}}
