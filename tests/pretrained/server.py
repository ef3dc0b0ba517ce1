"""A stand-in for the Hugging Face hub on loopback: serves a folder, with the faults asked for.

Usage: server.py PORT FOLDER [FAULT...]. Each download of the weights meets the next fault.
FOLDER/next is a later commit, to which main moves once a card is sent. With FOLDER/key.pem and
FOLDER/cert.pem it speaks TLS.
"""

import hashlib
import ssl
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

port, folder, *faults = sys.argv[1:]

FIRST, NEXT = "c" * 40, "d" * 40
branches = {"main": FIRST}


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
        *_, revision, name = self.path.partition("?")[0].split("/")
        commit = branches.get(revision, revision)
        file = Path(folder, "next" if commit == NEXT else "", name)
        if self.headers["Authorization"] == "Bearer expired":
            return self.answer(401, {"X-Error-Message": "The token has expired"})
        if "/private/" in self.path and self.headers["Authorization"] != "Bearer secret":
            return self.answer(401)
        if "/absent/" in self.path:
            return self.answer(404)
        if "/strict/" in self.path and not file.exists() and "config" in name:
            return self.answer(403)
        if not file.exists():
            return self.answer(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        if (self.command, name) == ("GET", "config.json") and Path(folder, "next").exists():
            branches["main"] = NEXT
        if "/renamed/" in self.path:
            return self.answer(307, {"Location": self.path.replace("/renamed/", "/timm/")})
        data = file.read_bytes()
        about = {"X-Repo-Commit": "../.." if "/escape/" in self.path else commit}
        if file.suffix == ".json":
            git_hash = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
            return self.answer(200, about | {"ETag": f'W/"{git_hash}"'}, data)
        if "/storage/" not in self.path:
            about["Location"] = f"http://localhost:{port}/storage/{commit}/{name}"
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
        flipped = bytes(byte ^ 1 for byte in body[-1:])
        body = {"cut": body[:1000], "corrupt": body[:-1] + flipped}.get(fault, body)
        return self.answer(206 if asked else 200, headers, body)


server = ThreadingHTTPServer(("127.0.0.1", int(port)), Hub)
if Path(folder, "key.pem").exists():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(Path(folder, "cert.pem"), Path(folder, "key.pem"))
    server.socket = context.wrap_socket(server.socket, server_side=True)
print("listening", file=sys.stderr, flush=True)
server.serve_forever()
