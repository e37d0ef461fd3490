"""What an OpenAPI description promises, a fact to a line."""

import json

BOUNDS = (
    "const",
    "default",
    "minimum",
    "maximum",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
    "pattern",
)
PROSE = ("description", "title", "examples", "format", "additionalProperties")
STRUCTURE = ("$ref", "type", "enum", "required", "properties", "items", "allOf", "oneOf")


def resolve(spec, part):
    if "$ref" not in part:
        return part
    *_, section, name = part["$ref"].split("/")
    return spec["components"][section][name]


def kinds_of(schema):
    """The types, or names of shared schemas, of which a value is one."""
    if parts := schema.get("oneOf", schema.get("allOf")):
        assert all(set(part) <= {"$ref", "type"} for part in parts), f"routes.py cannot record {parts}"
        return [kind for part in parts for kind in kinds_of(part)]
    kind = schema.get("$ref", "").split("/")[-1] or schema.get("type", "word" if "enum" in schema else "any")
    return kind if isinstance(kind, list) else [kind]


def schema_facts(place, schema, sent):
    """`sent` is true of what a client sends. All that it must send is one fact, so that more is a change."""
    unknown = set(schema) - {*BOUNDS, *PROSE, *STRUCTURE}
    assert not unknown, f"{place}: routes.py cannot record {unknown}"
    kinds = kinds_of(schema)
    yield from (f"{place}: {each}" for each in (kinds if sent else [" or ".join(sorted(kinds))]))
    yield from (f"{place}: {key} {json.dumps(schema[key])}" for key in BOUNDS if key in schema)
    yield from (f"{place} = {word}" for word in schema.get("enum", []))
    required = sorted(schema.get("required", []))
    if not sent:
        yield from (f"{place}.{name}: always there" for name in required)
    elif "object" in kinds:
        yield f"{place}: needs {', '.join(required) or 'nothing'}"
    for name, member in schema.get("properties", {}).items():
        yield from schema_facts(f"{place}.{name}", member, sent)
    if "items" in schema:
        yield from schema_facts(f"{place}[]", schema["items"], sent)
    if isinstance(schema.get("additionalProperties"), dict):
        yield from schema_facts(f"{place}.NAME", schema["additionalProperties"], sent)


def content_facts(place, holder, sent):
    for media, content in holder.get("content", {}).items():
        yield from schema_facts(
            place if media == "application/json" else f"{place} {media}", content["schema"], sent
        )


def operation_facts(spec, route, operation):
    parameters = [resolve(spec, each) for each in operation.get("parameters", [])]
    needed = sorted(each["name"] for each in parameters if each.get("required") and each["in"] != "path")
    yield route + (f": needs {', '.join(needed)}" if needed else "")
    for each in parameters:
        yield from schema_facts(f"{route} {each['in']} {each['name']}", each["schema"], True)
    yield from content_facts(f"{route} body", operation.get("requestBody", {}), True)
    for status, response in operation["responses"].items():
        if "$ref" in response:
            yield f"{route} {status}: {response['$ref'].split('/')[-1]}"
        elif "content" in response:
            yield from content_facts(f"{route} {status}", response, False)
        else:
            yield f"{route} {status}: empty"


def facts(spec):
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            yield from operation_facts(spec, f"{method.upper()} {path}", operation)
    for name, response in spec["components"]["responses"].items():
        yield from content_facts(f"response {name}", response, False)
    for name, schema in spec["components"]["schemas"].items():
        yield from schema_facts(f"schema {name}", schema, False)
