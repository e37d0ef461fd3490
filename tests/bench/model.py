"""An instant model on loopback, for chat completions. It calls the tool `look` until the last round."""

import asyncio
import json
import random
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORDS = ["the", "a", "garden", "needs", "water", "light", "soil", "and", "care", "when", "summer", "comes"]
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"


def prose(size: int, seed: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=size))[: size - 1] + "."


def chunk(data: Any) -> bytes:
    event = f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


def delta(finish: str | None = None, **members: Any) -> bytes:
    return chunk({"choices": [{"index": 0, "delta": members, "finish_reason": finish}]})


@dataclass
class Model:
    rounds: int
    answer_bytes: int
    aside_bytes: int = 0  # of text beside each tool call
    piece_bytes: int = 20
    crowd: int = 0  # it holds back the end of each reply until this many are under way

    def __post_init__(self) -> None:
        self.answer, self.under_way, self.gathered = prose(self.answer_bytes, 0), 0, asyncio.Event()
        self.largest_request = b""

    def events(self, number: int) -> list[bytes]:
        last = number == self.rounds
        text = self.answer if last else prose(self.aside_bytes, number) if self.aside_bytes else ""
        events = [HEAD, delta(role="assistant", content="")]
        events += [
            delta(content=text[at:][: self.piece_bytes]) for at in range(0, len(text), self.piece_bytes)
        ]
        if not last:
            function = {"name": "look", "arguments": json.dumps({"page": number})}
            events.append(delta(tool_calls=[{"index": 0, "id": f"call_{number}", "function": function}]))
        usage = chunk({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 20}})
        return [*events, delta("stop" if last else "tool_calls"), usage, chunk("[DONE]"), b"0\r\n\r\n"]

    async def reply(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"(?i)content-length: *(\d+)", head)[1]))
        self.largest_request = max(self.largest_request, body, key=len)
        events = self.events(body.count(b'"tool_call_id"') + 1)
        if not self.crowd:
            writer.write(b"".join(events))
            return
        writer.write(b"".join(events[:3]))
        self.under_way += 1
        if self.under_way == self.crowd:
            self.gathered.set()
        await self.gathered.wait()
        for event in events[3:]:
            writer.write(event)
            await asyncio.sleep(0)  # the other streams take their turn

    async def converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            while True:
                await self.reply(reader, writer)
        writer.close()

    def transcript_bytes(self) -> int:
        """What the longest conversation said: its text, the calls' arguments and their results."""
        messages = json.loads(self.largest_request)["messages"]
        calls = [call["function"] for message in messages for call in message.get("tool_calls", [])]
        said = [message.get("content") or "" for message in messages] + [c["arguments"] for c in calls]
        return sum(map(len, [*said, self.answer]))

    @contextmanager
    def serving(self, folder: Path) -> Iterator[dict[str, Any]]:
        """Gives what the order `turns` needs to know of an agent that uses this model."""
        with asyncio.Runner() as runner:
            server = runner.run(asyncio.start_server(self.converse, "127.0.0.1", 0, backlog=4096))
            url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
            agent = {
                "system": "You answer questions about the manual, briefly, and say which page you used.",
                "model": {"provider": "openai", "name": "instant", "base_url": url, "attempts": 1},
                "max_rounds": self.rounds,
            }
            (folder / "agent.json").write_text(json.dumps(agent))
            loop = runner.get_loop()
            thread = threading.Thread(target=loop.run_forever)
            thread.start()
            try:
                yield {
                    "file": str(folder / "agent.json"),
                    "rounds": self.rounds,
                    "answer": self.answer,
                    "streamed": self.answer_bytes + self.aside_bytes * (self.rounds - 1),
                }
            finally:
                loop.call_soon_threadsafe(loop.stop)
                thread.join()
                server.close()
