"""What the strict server demands of a request. Each check raises Refused, which becomes HTTP 400."""

import json
import re


class Refused(Exception):
    pass


def need(condition, complaint):
    if not condition:
        raise Refused(complaint)


def members(thing, what, required, optional=""):
    need(isinstance(thing, dict), f"{what} must be an object")
    missing = set(required.split()) - thing.keys()
    unknown = thing.keys() - set(f"{required} {optional}".split())
    need(not missing, f"{what} lacks {sorted(missing)}")
    need(not unknown, f"{what} has unknown members {sorted(unknown)}")


def filled_list(thing, what):
    need(isinstance(thing, list) and thing, f"{what} must be a list with something in it")
    return thing


def identifier(text, what):
    need(
        isinstance(text, str) and re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text), f"{what} {text!r} is not valid"
    )


def closed_schema(schema, all_required):
    if schema.get("type") == "object":
        need(schema.get("additionalProperties") is False, "every object of the schema must be closed")
        optional = schema.get("properties", {}).keys() - set(schema.get("required", []))
        need(not (all_required and optional), f"a strict schema must require {sorted(optional)}")
    inner = [
        *schema.get("properties", {}).values(),
        *schema.get("$defs", {}).values(),
        *schema.get("anyOf", []),
    ]
    for each in inner + ([schema["items"]] if "items" in schema else []):
        closed_schema(each, all_required)


class Pairing:
    """Each call has a new id and exactly one result, before anything else is said."""

    def __init__(self):
        self.seen, self.open = set(), set()

    def call(self, call_id):
        need(call_id and call_id not in self.seen, f"the call id {call_id!r} is empty or used twice")
        self.seen.add(call_id)
        self.open.add(call_id)

    def result(self, call_id):
        need(call_id in self.open, f"the result for {call_id!r} answers no open call")
        self.open.remove(call_id)

    def settled(self):
        need(not self.open, f"the calls {sorted(self.open)} have no result")


def chat_call(call, pairing):
    members(call, "a tool call", "id type function")
    members(call["function"], "a call's function", "name arguments")
    try:
        arguments = json.loads(call["function"]["arguments"])
    except (TypeError, ValueError):
        arguments = None
    need(isinstance(arguments, dict), "a call's arguments must be the JSON text of an object")
    pairing.call(call["id"])


def chat_message(message, pairing):
    role = message.get("role")
    if role == "tool":
        members(message, "a tool message", "role content tool_call_id")
        pairing.result(message["tool_call_id"])
    else:
        need(role in ("system", "user", "assistant"), f"unknown role {role!r}")
        members(
            message,
            "a message",
            "role content",
            "tool_calls reasoning_content" if role == "assistant" else "",
        )
        pairing.settled()
    if "tool_calls" in message:
        for call in filled_list(message["tool_calls"], "tool_calls"):
            chat_call(call, pairing)
    silent = message["content"] is None and "tool_calls" in message
    need(silent or isinstance(message["content"], str), "content must be a string")


def check_chat(body):
    optional = "stream stream_options tools response_format temperature max_tokens max_completion_tokens"
    members(body, "the request", "model messages", optional)
    need(body.get("stream") is True, "this server only streams")
    for tool in filled_list(body["tools"], "tools") if "tools" in body else []:
        members(tool, "a tool", "type function")
        members(tool["function"], "a tool's function", "name parameters", "description")
        identifier(tool["function"]["name"], "the tool name")
        need(tool["function"]["parameters"].get("type") == "object", "parameters must describe an object")
    if "response_format" in body:
        wanted = body["response_format"]["json_schema"]
        members(wanted, "json_schema", "name schema", "strict")
        need(wanted["schema"].get("type") == "object", "the schema's root must be an object")
        if wanted.get("strict"):
            closed_schema(wanted["schema"], all_required=True)
    pairing = Pairing()
    for message in filled_list(body["messages"], "messages"):
        chat_message(message, pairing)
    pairing.settled()


def messages_block(block, role, pairing):
    kind = block.get("type")
    if kind == "text":
        members(block, "a text block", "type text")
        need(block["text"].strip(), "text must be more than white space")
        if role == "user":
            pairing.settled()
    elif (kind, role) == ("thinking", "assistant"):
        members(block, "a thinking block", "type thinking signature")
    elif (kind, role) == ("tool_use", "assistant"):
        members(block, "a tool_use block", "type id name input")
        identifier(block["id"], "the call id")
        need(isinstance(block["input"], dict), "input must be an object")
        pairing.call(block["id"])
    else:
        need((kind, role) == ("tool_result", "user"), f"a {role} turn cannot hold {kind!r}")
        members(block, "a tool_result block", "type tool_use_id", "content is_error")
        pairing.result(block["tool_use_id"])


def check_messages(body, headers, thoughts):
    """`thoughts` maps the id of a call to the thinking block that its turn began with."""
    need(headers.get("anthropic-version"), "the anthropic-version header is missing")
    members(
        body,
        "the request",
        "model max_tokens messages",
        "stream system tools output_config temperature thinking",
    )
    need(body.get("stream") is True, "this server only streams")
    for tool in filled_list(body["tools"], "tools") if "tools" in body else []:
        members(tool, "a tool", "name input_schema", "description")
        identifier(tool["name"], "the tool name")
        need(tool["input_schema"].get("type") == "object", "input_schema must describe an object")
    if "output_config" in body:
        closed_schema(body["output_config"]["format"]["schema"], all_required=False)
    pairing = Pairing()
    for number, turn in enumerate(filled_list(body["messages"], "messages")):
        members(turn, "a turn", "role content")
        need(turn["role"] == ("user", "assistant")[number % 2], "turns must alternate, from the user's")
        for block in filled_list(turn["content"], "content"):
            messages_block(block, turn["role"], pairing)
            if block.get("id") in thoughts:
                need(
                    turn["content"][0] == thoughts[block["id"]], "thinking must come back first and unchanged"
                )
        if turn["role"] == "user":
            pairing.settled()
    pairing.settled()
