"""A stand-in for the Hugging Face hub on loopback: serves a folder, with the faults asked for.

Usage: server.py PORT FOLDER [FAULT...]. Each download of the weights meets the next fault.
"""

import hashlib
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

port, folder, *faults = sys.argv[1:]


class Hub(BaseHTTPRequestHandler):
    def log_message(self, *_):
        names = ["Host", "Range", "Authorization"]
        print(self.command, self.path, *(self.headers[name] for name in names), file=sys.stderr)

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        file = Path(folder, self.path.partition("?")[0].rsplit("/", 1)[1])
        if "/private/" in self.path and self.headers["Authorization"] != "Bearer secret":
            return self.answer(401)
        if "/absent/" in self.path or not file.exists():
            return self.answer(404)
        if "/renamed/" in self.path:
            return self.answer(307, {"Location": self.path.replace("/renamed/", "/timm/")})
        data = file.read_bytes()
        about = {"X-Repo-Commit": "../.." if "/escape/" in self.path else "c" * 40}
        if file.suffix == ".json":
            git_hash = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            return self.answer(200, about | {"ETag": f'W/"{git_hash}"'}, data)
        if "/storage/" not in self.path:
            about["Location"] = f"http://localhost:{port}/storage/{file.name}"
            about["X-Linked-ETag"] = f'"{hashlib.sha256(data).hexdigest()}"'
            return self.answer(302, about | {"X-Linked-Size": len(data)})
        return self.send_weights(data, faults.pop(0) if faults else "")

    do_HEAD = do_GET

    def send_weights(self, data, fault):
        if fault == "busy":
            return self.answer(503, body=b"later")
        if fault == "limited":
            return self.answer(429, {"Retry-After": 1})
        asked = self.headers["Range"] if fault != "no-ranges" else None
        start = int(asked.removeprefix("bytes=").rstrip("-")) if asked else 0
        headers = {"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if asked else {}
        body = data[start:] + (b"more" if fault == "long" else b"")
        headers["Content-Length"] = len(body)
        body = {"cut": body[:1000], "corrupt": body[:-1] + bytes([body[-1] ^ 1])}.get(fault, body)
        return self.answer(206 if asked else 200, headers, body)


server = ThreadingHTTPServer(("127.0.0.1", int(port)), Hub)
print("listening", file=sys.stderr, flush=True)
server.serve_forever()
