"""A running `serve`, and a client that checks each of its answers against the OpenAPI description."""

import http.client
import json
import re
import signal
import socket
from dataclasses import dataclass

from harness import PATIENCE, finish, wait_until

TOKEN = "the-main-token-for-tests"
TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool, "null": type(None)}


def resolve(spec, part):
    if "$ref" not in part:
        return part
    for key in part["$ref"].split("/")[1:]:
        spec = spec[key]
    return spec


def fits(spec, schema, value):
    schema = resolve(spec, schema)
    kinds = schema.get("type", [])
    kinds = [kinds] if isinstance(kinds, str) else kinds
    members = value.items() if isinstance(value, dict) else []
    return (
        ("type" not in schema or type(value) in [TYPES[kind] for kind in kinds])
        and value in schema.get("enum", [schema.get("const", value)])
        and all(key in value for key in schema.get("required", []))
        and all(fits(spec, schema.get("properties", {}).get(key, {}), member) for key, member in members)
        and all(fits(spec, schema["items"], item) for item in (value if "items" in schema else []))
        and all(fits(spec, part, value) for part in schema.get("allOf", []))
        and ("oneOf" not in schema or any(fits(spec, part, value) for part in schema["oneOf"]))
    )


@dataclass
class Event:
    id: str | None
    type: str | None
    data: dict | str


class Stream:
    """Server-sent events, read one at a time."""

    def __init__(self, response):
        self.response, self.seen = response, []

    def __iter__(self):
        fields = {}
        while line := self.response.readline().decode():
            name, _, value = line.rstrip("\n").partition(": ")
            fields[name] = value
            if line == "\n" and "data" in fields:
                data = fields["data"] if fields["data"] == "[DONE]" else json.loads(fields["data"])
                self.seen.append(Event(fields.get("id"), fields.get("event"), data))
                fields = {}
                yield self.seen[-1]

    def until(self, kind, **members):
        return next(e for e in self if e.type == kind and members.items() <= e.data.items())

    def rest(self):
        """Reads to the end, and returns all events."""
        for _ in self:
            pass
        return self.seen

    def close(self):
        self.response.close()


def text_of(events):
    """What a client shows after these events."""
    text = ""
    for event in events:
        text = "" if event.type == "reset" else text + event.data["text"] if event.type == "delta" else text
    return text


class Server:
    """Keeps its port across restarts."""

    def __init__(self, program, *arguments, env=None, **how):
        self.program, self.arguments, self.port, self.how = program, arguments, 0, how
        self.env = {"PAWL_TOKEN": TOKEN} | (env or {})
        self.start()
        self.spec = json.load(self.send("GET", "/api/openapi.json"))

    def start(self):
        listen = ("--listen", f"127.0.0.1:{self.port}")
        self.process = self.program.start(
            "serve", *listen, "--json", "--quiet", *self.arguments, env=self.env, **self.how
        )
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read()
        self.url = json.loads(line)["url"]
        self.port = int(self.url.rsplit(":", 1)[1])

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        return finish(self.process)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def send(self, method, path, body=None, token=TOKEN, headers=None):
        """Returns the unread response. A body of bytes goes as it is, and any other as JSON."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        connection.request(method, path, data, bearer | (headers or {}))
        response = connection.getresponse()
        if connection.sock:
            connection.sock.close()  # the response keeps it open until that is closed too
        return response

    def ask(self, method, path, body=None, status=200, **how):
        with self.send(method, path, body, **how) as response:
            answer = json.load(response)
        assert response.status == status, answer
        responses = {"default": {"$ref": "#/components/responses/Error"}}
        for pattern, item in self.spec["paths"].items():
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path.split("?")[0]):
                responses = item.get(method.lower(), {}).get("responses", responses)
        described = resolve(self.spec, responses.get(str(status), responses["default"]))
        assert fits(self.spec, described["content"]["application/json"]["schema"], answer), answer
        return answer

    def get(self, path, **how):
        return self.ask("GET", path, **how)

    def post(self, path, body=None, **how):
        return self.ask("POST", path, body, **how)

    def stream(self, path, last=None, body=None, **how):
        how.setdefault("headers", {"Last-Event-ID": last} if last else {})
        response = self.send("POST" if body else "GET", path, body, **how)
        assert (response.status, response.headers["Content-Type"]) == (200, "text/event-stream")
        return Stream(response)

    def plan(self, *actions, id="r"):
        """Starts the workflow of app.c."""
        return self.post(f"/api/workflows/plan/runs?id={id}", list(actions), status=201)["id"]

    def turn(self, message, agent="helper", **members):
        return self.post(f"/api/agents/{agent}/turns", {"message": message} | members, status=201)["id"]

    def reach(self, status, run="r"):
        wait_until(lambda: self.get(f"/api/runs/{run}")["status"] == status)
        return self.get(f"/api/runs/{run}")

    def request(self):
        """The only pending request, once there is one."""
        (request,) = wait_until(lambda: self.get("/api/inbox")["requests"])
        return request

    def metrics(self):
        with self.send("GET", "/metrics") as response:
            lines = [line.split(" ") for line in response.read().decode().splitlines() if line[0] != "#"]
        return {name: int(value) for name, value in lines}
