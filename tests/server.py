"""A chat-completions server on loopback, with the faults of real ones to order.

A word is a token.
"""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import takewhile


def follows_the_last_note(text):
    """It takes the first listed option that the last note names, or else the first of all."""
    listed = re.search(r"\n\n(?:Options|Choose from|Possible answers): (.*)", text)
    if not listed:
        return "Hello"
    options = re.split(r", | \| ", listed[1])
    sections = [part for part in text[: listed.start()].split("\n\n")[1:] if "?" not in part]
    note = sections[-1].removesuffix("\n</notes>").rpartition("\n")[2] if sections else ""
    words = note.replace(". (", " ").rstrip(".").split()
    return f"ACTION: {next((option for option in options if option in words), options[0])}"


def shared_length(a, b):
    return len(list(takewhile(bool, map(str.__eq__, a, b))))


def budget(body):
    return body.get("max_tokens") or body["max_completion_tokens"]


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.bodies, self.keys, self.heard = [], set(), ""
        self.reply = follows_the_last_note
        self.name = "served"
        self.context = 10**9
        self.unknown = set()
        self.fault = lambda body: None
        """May return a status and a body to send instead."""
        self.cache, self._last = None, []
        """Whether cached tokens are left out of the count, and in blocks of how many they are
        cached.
        """
        self.listed, self.headers = [], {"retry-after-ms": "1"}
        self.pause, self.open, self.most_open, self.lock = 0, 0, 0, threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def prompts(self):
        return [body["messages"][-1]["content"] for body in self.bodies if budget(body) > 1]

    def respond(self, body):
        if self.unknown & set(body):
            return 422, {"detail": "Unexpected fields"}
        words = [
            w
            for message in body["messages"]
            for w in [*"<<<", *re.findall(r"\w+|\S", message["content"])]
        ]
        words = words[: self.context]
        usage = {"prompt_tokens": len(words)}
        if self.cache:
            apart, block = self.cache
            cached, self._last = shared_length(self._last, words[:-1]) // block * block, words
            usage = {
                "prompt_tokens": len(words) - cached * apart,
                "prompt_tokens_details": {"cached_tokens": cached},
            }
        choice = self.reply(body["messages"][-1]["content"])
        if not isinstance(choice, dict):
            choice = {"message": {"role": "assistant", "content": choice}, "finish_reason": "stop"}
        return self.fault(body) or (
            200,
            {"model": self.name or body["model"], "choices": [choice], "usage": usage},
        )

    def handle_error(self, *_):
        """A client that has timed out closes its end."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.keys.add(self.headers["Authorization"])
            server.heard += str(self.headers)
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        time.sleep(server.pause)
        status, reply = server.respond(body)
        with server.lock:
            server.open -= 1
        self._send(status, reply)

    def do_GET(self):
        self._send(200, {"object": "list", "data": [{"id": name} for name in self.server.listed]})

    def _send(self, status, reply):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        for header in self.server.headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass
