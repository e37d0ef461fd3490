"""What the strict server can be told to answer, and its events in both formats."""

import json
from dataclasses import dataclass, field


@dataclass
class Reply:
    """A streamed answer. Text goes out a word an event, and arguments four characters an event."""

    text: str = ""
    calls: list = field(default_factory=list)  # of (name, arguments); a string is sent as it is
    thinking: str = ""
    usage: tuple | None = (100, 20)  # tokens in and out

    index: str = "counted"  # of calls in chat completions; or "zero", or "absent"
    object_arguments: bool = False  # likewise: not as JSON text
    silence: float = 0  # seconds before the first byte
    gap: float = 0  # seconds between events, or a function that gives them each time
    fault: str | None = None  # "cut", "hang" or "error"
    before: str = ""  # the fault takes the place of the first event that holds this text


@dataclass
class Error:
    status: int
    message: str = "it broke"
    code: str = "server_error"
    headers: dict = field(default_factory=dict)

    def body(self):
        return {"type": "error", "error": {"type": self.code, "code": self.code, "message": self.message}}


def words(text):
    first, *others = text.split(" ")
    return [piece for piece in (first, *(f" {word}" for word in others)) if piece]


def fragments(arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def thinking_block(reply):
    return {"type": "thinking", "thinking": reply.thinking, "signature": reply.thinking[::-1].encode().hex()}


def chat_event(chunk):
    return f"data: {json.dumps(chunk)}\n\n"


def chat_events(reply, ids, request):
    def delta(finish_reason=None, **members):
        return chat_event({"choices": [{"index": 0, "delta": members, "finish_reason": finish_reason}]})

    yield delta(role="assistant", content="")
    yield from (delta(reasoning_content=word) for word in words(reply.thinking))
    yield from (delta(content=word) for word in words(reply.text))
    for number, (name, arguments) in enumerate(reply.calls):
        index = {"counted": {"index": number}, "zero": {"index": 0}, "absent": {}}[reply.index]
        function = {"name": name, "arguments": arguments if reply.object_arguments else ""}
        yield delta(tool_calls=[index | {"id": ids[number], "type": "function", "function": function}])
        for piece in [] if reply.object_arguments else fragments(arguments):
            yield delta(tool_calls=[index | {"function": {"arguments": piece}}])
    yield delta(finish_reason="tool_calls" if reply.calls else "stop")
    if reply.usage and request.get("stream_options", {}).get("include_usage"):
        usage = {"prompt_tokens": reply.usage[0], "completion_tokens": reply.usage[1]}
        yield chat_event({"choices": [], "usage": usage})
    yield "data: [DONE]\n\n"


def messages_event(data):
    return f"event: {data['type']}\ndata: {json.dumps(data)}\n\n"


def messages_blocks(reply, ids):
    if reply.thinking:
        deltas = [{"type": "thinking_delta", "thinking": word} for word in words(reply.thinking)]
        signature = {"type": "signature_delta", "signature": thinking_block(reply)["signature"]}
        yield {"type": "thinking", "thinking": "", "signature": ""}, [*deltas, signature]
    if reply.text:
        yield (
            {"type": "text", "text": ""},
            [{"type": "text_delta", "text": word} for word in words(reply.text)],
        )
    for call_id, (name, arguments) in zip(ids, reply.calls, strict=True):
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in fragments(arguments)]
        yield {"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas


def messages_events(reply, ids):
    tokens_in, tokens_out = reply.usage or (0, 0)
    message = {"role": "assistant", "content": [], "usage": {"input_tokens": tokens_in, "output_tokens": 1}}
    yield messages_event({"type": "message_start", "message": message})
    yield messages_event({"type": "ping"})
    for index, (block, deltas) in enumerate(messages_blocks(reply, ids)):
        yield messages_event({"type": "content_block_start", "index": index, "content_block": block})
        for delta in deltas:
            yield messages_event({"type": "content_block_delta", "index": index, "delta": delta})
        yield messages_event({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    yield messages_event({"type": "message_delta", "delta": ending, "usage": {"output_tokens": tokens_out}})
    yield messages_event({"type": "message_stop"})
