"""A strict MCP server of either era, over stdio when run as a program, and over HTTP as `HttpServer`.

Its options, which the program takes as JSON in its argument:
    era     "handshake" or "stateless"
    probe   what a handshake server does about server/discover: "refuse", "ignore" or "die"
    tools   what it lists, two a page; by default a read-only `act`
    log     a file that gets each message as a line, with the process id

Every tool does what its argument "do" says: see `act`.
"""

import base64
import json
import os
import queue
import signal
import sys
import threading
import time
from pathlib import Path

from loopback import Loopback

STATELESS, META = "2026-07-28", "io.modelcontextprotocol/"
FORM = {"type": "object", "properties": {"size": {"type": "integer", "default": 3}}, "required": ["size"]}
QUESTION = {"method": "elicitation/create", "params": {"message": "Size?", "requestedSchema": FORM}}


def listed(name, schema=None, **hints):
    return {"name": name, "inputSchema": schema or {"type": "object"}} | (
        {"annotations": hints} if hints else {}
    )


def said(text):
    return {"content": [{"type": "text", "text": text}]}


class Refused(Exception):
    pass


def need(condition, message, code=-32600):
    if not condition:
        raise Refused({"code": code, "message": message})


class Server:
    """The protocol. `peer` has `send`, `stall` and `die`."""

    def __init__(self, era="handshake", probe="refuse", tools=None, log="mcp.log", **quirks):
        self.stateless, self.probe, self.log, self.quirks = era == "stateless", probe, Path(log), quirks
        self.tools = [listed("act", readOnlyHint=True)] if tools is None else tools
        self.ready, self.answers, self.calls = False, queue.Queue(), 0

    def note(self, message):
        with self.log.open("a") as file:
            file.write(json.dumps(message | {"pid": os.getpid()}) + "\n")
        assert message["jsonrpc"] == "2.0"
        self.ready |= message.get("method") == "notifications/initialized"
        if "method" not in message:
            self.answers.put(message)

    def respond(self, request, peer):
        try:
            result = self.serve(request["method"], request.get("params", {}), peer)
            return None if result is None else {"jsonrpc": "2.0", "id": request["id"], "result": result}
        except Refused as refusal:
            return {"jsonrpc": "2.0", "id": request["id"], "error": refusal.args[0]}

    def serve(self, method, params, peer):
        meta = params.get("_meta", {})
        if self.stateless:
            need(meta.get(META + "protocolVersion") == STATELESS, "no version")
            need(META + "clientCapabilities" in meta, "no capabilities")
            if method == "server/discover":
                return {"supportedVersions": self.quirks.get("versions", [STATELESS]), "capabilities": {}}
        elif method == "initialize":
            need(params["clientInfo"]["name"] == "pawl" and not meta, "bad initialize")
            return {
                "protocolVersion": self.quirks.get("version", params["protocolVersion"]),
                "capabilities": {},
            }
        elif method == "server/discover" and self.probe != "refuse":
            return peer.die() if self.probe == "die" else None
        else:
            need(self.ready and META + "protocolVersion" not in meta, "not initialized")
        if method == "tools/list":
            start = int(params.get("cursor", 0))
            more = start + 2 < len(self.tools) or self.quirks.get("endless")
            return {"tools": self.tools[start : start + 2]} | ({"nextCursor": str(start + 2)} if more else {})
        need(method == "tools/call", "Method not found", -32601)
        need(any(tool["name"] == params["name"] for tool in self.tools), "Unknown tool", -32602)
        self.calls += 1
        return self.act(params, peer)

    def ask(self, params, peer, question):
        if not self.stateless:
            peer.send({"jsonrpc": "2.0", "id": "q"} | question)
            answer = self.answers.get(timeout=60)
            return said(json.dumps(answer.get("result", answer.get("error"))))
        if params.get("requestState") == "asked":
            return said(json.dumps(params["inputResponses"]["q"]))
        return {"resultType": "input_required", "inputRequests": {"q": question}, "requestState": "asked"}

    def act(self, params, peer):
        arguments = params["arguments"]
        match arguments.get("do"):
            case "return":
                return arguments["result"]
            case "count":
                return said(f"call {self.calls}")
            case "flood":
                return said("x" * arguments["bytes"])
            case "refuse":
                need(False, f"No: {peer.secret()}", -32603)
            case "leak":
                return said(peer.secret())
            case "ask":
                return self.ask(params, peer, arguments.get("question", QUESTION))
            case "stall":
                return peer.stall()
            case "die":
                return peer.die()
            case "die once" if self.log.read_text().count("die once") == 1:
                return peer.die()
        peer.send({"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "working"}})
        return said(f"{params['name']} {json.dumps(arguments, ensure_ascii=False)}")


class Streams:
    lock = threading.Lock()

    def send(self, message):
        with self.lock:
            print(json.dumps(message), flush=True)

    def secret(self):
        return os.environ.get("TOKEN", "unset")

    def stall(self):
        pass

    def die(self):
        print(f"dying with {self.secret()}", file=sys.stderr, flush=True)
        os._exit(7)

    def answer(self, server, request):
        if response := server.respond(request, self):
            self.send(response)

    def serve(self, server):
        print("Starting up, on the wrong stream.", flush=True)
        if server.quirks.get("stubborn"):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
        for line in sys.stdin:
            message = json.loads(line)
            server.note(message)
            if message.get("method") == "tools/call":
                threading.Thread(target=self.answer, args=(server, message), daemon=True).start()
            elif "method" in message and "id" in message:
                self.answer(server, message)
        server.note({"jsonrpc": "2.0", "method": "(end of input)"})
        if server.quirks.get("stubborn"):
            time.sleep(120)


class Reply:
    """The reply to one POST: JSON, unless something is sent ahead of the answer."""

    def __init__(self, exchange, headers):
        self.exchange, self.headers, self.streaming = exchange, headers, False

    def write(self, text):
        if not self.streaming:
            self.exchange.begin(
                200, self.headers | {"Content-Type": "text/event-stream", "Connection": "close"}
            )
        self.streaming = True
        self.exchange.wfile.write(text.encode())

    def send(self, message):
        self.write(f"event: message\r\ndata: {json.dumps(message)}\r\n\r\n")

    def end(self, message, status=200):
        if self.streaming:
            return self.send(message)
        return self.exchange.reply(
            json.dumps(message), status, self.headers | {"Content-Type": "application/json"}
        )

    def secret(self):
        return self.exchange.seen.headers.get("authorization", "unset")

    def stall(self):
        self.write(": waiting\n\n")
        self.exchange.stall()

    def die(self):
        self.exchange.hang_up()


def header_text(value):
    return base64.b64decode(value[9:-2]).decode() if value.startswith("=?base64?") else value


class HttpServer(Loopback):
    """With the quirk `cuts`, it cuts the stream of each call, and answers only when that is resumed."""

    def __init__(self, **options):
        super().__init__()
        self.core, self.session, self.kept = Server(**options), None, None

    def check(self, seen, message):
        need(seen.headers["accept"] == "application/json, text/event-stream", "bad Accept")
        need(seen.headers["content-type"] == "application/json", "bad Content-Type")
        if self.core.stateless:
            need(seen.headers.get("mcp-protocol-version") == STATELESS, "bad version", -32020)
            need(seen.headers.get("mcp-method") == message["method"], "bad Mcp-Method", -32020)
            name = message["params"].get("name", "")
            need(header_text(seen.headers.get("mcp-name", "")) == name, "bad Mcp-Name", -32020)
        elif message.get("method") != "initialize":
            need("mcp-session-id" in seen.headers, "no session")
            need(seen.headers.get("mcp-protocol-version", STATELESS) < STATELESS, "bad version")

    def answer(self, exchange):
        seen, reply = exchange.seen, Reply(exchange, {})
        if seen.headers.get("mcp-session-id", self.session) != self.session:
            return exchange.reply("No such session.", 404)
        if seen.headers.get("last-event-id") == "whole":
            return reply.write(f"id: last\ndata: {json.dumps(self.kept)}\n\n")
        if seen.method != "POST":
            return exchange.reply(status=204 if seen.method == "DELETE" else 405)
        message = json.loads(seen.body)
        try:
            self.check(seen, message)
        except Refused as refusal:
            return reply.end({"jsonrpc": "2.0", "id": None, "error": refusal.args[0]}, 400)
        self.core.note(message)
        if "method" not in message or "id" not in message:
            return exchange.reply(status=202)
        if message["method"] == "initialize":
            self.session = reply.headers["Mcp-Session-Id"] = f"session-{len(self.seen)}"
        response = self.core.respond(message, reply)
        if message["method"] == "tools/call" and self.core.quirks.get("cuts"):
            self.kept = response
            return reply.write('id: whole\nretry: 20\ndata:\n\nid: cut\ndata: {"jsonrpc"')
        return reply.end(response) if response else None


if __name__ == "__main__":
    Streams().serve(Server(**json.loads(sys.argv[1])))
