"""What the public headers declare, a fact to a line. clang reads them, and a program measures their types."""

import json
import re
from dataclasses import dataclass
from functools import cache

from toolchain import CC, output_of

SOURCE = "#include <pawl/pawl.h>\n#include <pawl/test.h>\n"
RESERVED = "reserved_"


@dataclass
class Declared:
    functions: dict  # these two give the type for each name
    typedefs: dict
    structs: dict  # for each name, the type of each member
    enums: dict  # for each name, its constants


def clang(headers, *options):
    return output_of("clang", "-std=c11", f"-I{headers}", *options, "-xc", "-", stdin=SOURCE)


def parts(node, kind):
    return [part for part in node.get("inner", []) if part["kind"] == kind]


def type_of(node):
    return node["type"]["qualType"].replace("_Bool", "bool")


@cache
def declared(headers):
    nodes = json.loads(clang(headers, "-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]
    # A struct or enum goes by the name of its typedef, since most have no other.
    names = {
        part["ownedTagDecl"]["id"]: node["name"]
        for node in nodes
        for part in parts(node, "ElaboratedType")
        if "ownedTagDecl" in part
    }
    found = Declared({}, {}, {}, {})
    for node in nodes:
        name, kind = names.get(node["id"], node.get("name", "")), node["kind"]
        constants = [constant["name"] for constant in parts(node, "EnumConstantDecl")]
        if not any(word.lower().startswith("pawl") for word in (name, *constants)):
            continue
        if kind == "FunctionDecl":
            found.functions[name] = type_of(node)
        elif kind == "TypedefDecl" and name not in found.structs | found.enums:
            found.typedefs[name] = type_of(node)
        elif kind == "RecordDecl" and parts(node, "FieldDecl"):
            found.structs[name] = {field["name"]: type_of(field) for field in parts(node, "FieldDecl")}
        elif kind == "EnumDecl" and name:
            found.enums[name] = constants
        else:
            assert kind in ("TypedefDecl", "RecordDecl"), f"abi.py cannot record the {kind} {name}"
    return found


def measure(found, headers, scratch, compiler):
    """The values of the constants, and of sizeof, alignof and offsetof for each type, by expression."""
    questions = [f"{how}({name})" for name in found.structs | found.enums for how in ("sizeof", "alignof")]
    questions += [constant for constants in found.enums.values() for constant in constants]
    for name, members in found.structs.items():
        for member in members:
            questions += [f"offsetof({name}, {member})", f"sizeof((({name} *)0)->{member})"]
    body = "".join(f'printf("%lld\\n", (long long){question});\n' for question in questions)
    source = scratch / "measure.c"
    source.write_text(f"{SOURCE}#include <stdalign.h>\n#include <stdio.h>\nint main(void) {{\n{body}}}\n")
    output_of(*compiler, f"-I{headers}", source, "-o", scratch / "measure")
    return dict(zip(questions, map(int, output_of(scratch / "measure").split()), strict=True))


def layout(name, members, values):
    """Padding is a fact too: an initialiser need not zero it, so no later member may lie there."""
    assert list(members)[-1] == RESERVED, f"{name} cannot grow: end it with PAWL_RESERVED"
    yield f"struct {name}: {values[f'sizeof({name})']} bytes, aligned to {values[f'alignof({name})']}"
    end = 0
    for member, kind in members.items():
        offset = values[f"offsetof({name}, {member})"]
        if offset > end:
            yield f"struct {name} +{end:03}: padding up to {offset}"
        if member != RESERVED:
            yield f"struct {name} +{offset:03}: {member}: {kind}"
        end = offset + values[f"sizeof((({name} *)0)->{member})"]


def macros(headers):
    """Only a constant's value is promised. Include guards have none, and the version's changes."""
    for name, parameters, body in re.findall(
        r"^#define (PAWL\w*)(\S*) (.+)$", clang(headers, "-E", "-dM"), re.M
    ):
        is_constant = re.fullmatch(r'".*"|[-(]*(\w+_C\()?\d.*', body) and not name.startswith("PAWL_VERSION")
        yield f"macro {name}{parameters}" + (f" = {body}" if is_constant else "")


def facts(headers, scratch, compiler=CC):
    found = declared(headers)
    values = measure(found, headers, scratch, compiler)
    yield from (f"function {name}: {kind}" for name, kind in found.functions.items())
    yield from (f"typedef {name}: {kind}" for name, kind in found.typedefs.items())
    for name, members in found.structs.items():
        yield from layout(name, members, values)
    for name, constants in found.enums.items():
        yield f"enum {name}: {values[f'sizeof({name})']} bytes"
        yield from (f"enum {name} {values[constant]:02}: {constant}" for constant in constants)
    yield from macros(headers)
