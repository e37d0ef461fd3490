"""A loopback model server for chat completions and Anthropic Messages. It refuses what the real ones would,
such as a tool call with no result, and plays back a list of replies and faults.

    with StrictServer(Reply(calls=[("f", {})]), Error(500), Reply("Done.")) as server:
        ...  # base_url: server.url

Leaving the block raises if any request was refused, or came after the last reply.
"""

import json
import threading
import time
from dataclasses import dataclass, field

from loopback import Exchange, Loopback
from replies import Error, chat_event, chat_events, messages_event, messages_events, thinking_block
from request_checks import Refused, check_chat, check_messages, need


@dataclass
class Request:
    headers: dict  # names in lower case
    body: dict
    arrived: float = field(default_factory=time.time)
    stalled: bool = False  # its reply has reached a "hang"
    hung_up: float | None = None  # when the client closed the connection, if that was before the reply's end

    def results(self):
        """The text of every tool result in the conversation."""
        found = []
        for message in self.body["messages"]:
            if message["role"] == "tool":
                found.append(message["content"])
            elif isinstance(message["content"], list):
                found += [b.get("content", "") for b in message["content"] if b["type"] == "tool_result"]
        return found


class ModelExchange(Exchange):
    def play(self):
        request, reply, ids = self.server.admit(self.path, self.seen.headers, self.seen.body)
        try:
            if isinstance(reply, Error):
                self.send_failure(reply)
            else:
                self.stream(request, reply, ids)
        except ConnectionError:
            request.hung_up = time.time()
            self.hang_up()

    def send_failure(self, error):
        headers = {name: value() if callable(value) else value for name, value in error.headers.items()}
        self.reply(json.dumps(error.body()), error.status, {"Content-Type": "application/json"} | headers)

    def send_chunk(self, text):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(text.encode()), text.encode()))

    def stream(self, request, reply, ids):
        chat = self.path.endswith("/chat/completions")
        events = list(chat_events(reply, ids, request.body) if chat else messages_events(reply, ids))
        if reply.fault:
            events = events[: next(at for at, event in enumerate(events) if reply.before in event)]
        if reply.fault == "error":
            events.append((chat_event if chat else messages_event)(Error(200).body()))
        self.pause(reply.silence)
        if events:
            self.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events:
            self.send_chunk(event)
            gap = reply.gap() if callable(reply.gap) else reply.gap
            self.pause(gap if event is not events[-1] else 0)
        if reply.fault == "hang":
            request.stalled = True
            self.pause(float("inf"))
        if reply.fault == "cut":
            self.hang_up()
        else:
            self.send_chunk("")


class StrictServer(Loopback):
    """A reply is a Reply, an Error, or a function from the Request to one of those."""

    exchange_class = ModelExchange

    def __init__(self, *replies, key=None, port=0):
        super().__init__(ModelExchange.play, port=port)
        self.url += "/v1"
        self.replies, self.key = list(replies), key
        self.requests, self.complaints, self.thoughts = [], [], {}
        self.lock = threading.Lock()

    def __exit__(self, *_):
        super().__exit__()
        assert not self.complaints, f"the model server refused: {self.complaints}"

    def check(self, path, request):
        need(request.headers.get("content-type") == "application/json", "the body must be JSON")
        need(path in ("/v1/chat/completions", "/v1/messages"), f"there is nothing at {path}")
        if path == "/v1/messages":
            check_messages(request.body, request.headers, self.thoughts)
        else:
            check_chat(request.body)
        need(self.replies, "no reply is left for this request")

    def admit(self, path, headers, text):
        """Returns the request, its reply, and ids for the reply's calls."""
        with self.lock:
            request = Request(headers, {})
            try:
                request.body = json.loads(text)
                self.check(path, request)
            except (Refused, ValueError, LookupError, TypeError, AttributeError) as refusal:
                self.complaints.append(repr(refusal))
                return request, Error(400, str(refusal), "invalid_request_error"), []
            self.requests.append(request)
            header, prefix = ("x-api-key", "") if path == "/v1/messages" else ("authorization", "Bearer ")
            if self.key and headers.get(header) != prefix + self.key:
                return request, Error(401, f"Wrong key: {headers.get(header)}", "authentication_error"), []
            reply = self.replies.pop(0)
            reply = reply(request) if callable(reply) else reply
            if isinstance(reply, Error):
                return request, reply, []
            ids = [f"id_{len(self.requests)}_{number}" for number in range(len(reply.calls))]
            self.thoughts |= {each: thinking_block(reply) for each in ids if reply.thinking}
            return request, reply, ids
