"""A mock of an OpenAI-compatible server, on the loopback interface."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tokensieve as ts

KEY = "sk-test-0123456789abcdef"
CHAT = [{"role": "user", "content": "Q"}]
SILENCE = object()


@dataclass
class Cut:
    text: str


class Handler(BaseHTTPRequestHandler):
    """Gives the server's `replies` in turn, and the last one ever after."""

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.seen.append({"path": self.path, "key": self.headers["Authorization"], **body})
        server.headers = str(self.headers)
        reply = server.replies[min(len(server.seen), len(server.replies)) - 1]
        reply = reply(body) if callable(reply) else reply
        if reply is SILENCE:
            server.is_over.wait()
            return
        status, content = reply if isinstance(reply, tuple) else (200, completion(reply))
        data = json.dumps(content).encode()
        self.send_response(status)
        headers = {"Content-Type": "application/json", "retry-after-ms": "1"}
        headers |= {"Location": content} if status == 307 else {}
        for header in (headers | {"Content-Length": str(len(data))}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def completion(reply):
    text, reason = (reply.text, "length") if isinstance(reply, Cut) else (reply, "stop")
    choice = {"text": text, "message": {"content": text}, "finish_reason": reason}
    counts = {"prompt_tokens": 5, "completion_tokens": len(text.split())}
    return {"choices": [choice], "usage": counts}


def refusal(status, message="no"):
    return status, {"error": {"message": message}}


@contextmanager
def mock_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.is_over = [], threading.Event()
        server.address = f"http://127.0.0.1:{server.server_port}/v1"

        def model(*replies, **options):
            server.replies = replies
            server.seen.clear()
            return ts.OpenAIModel(server.address, "mock", **{"api_key": KEY} | options)

        server.model = model
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.is_over.set()
            server.shutdown()
