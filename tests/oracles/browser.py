"""Uses a page in Chromium as a person would, over its debugging pipe."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

SPECIAL_KEYS = {"Enter": 13, "Escape": 27, "ArrowLeft": 37, "ArrowRight": 39}


class Browser:
    def __init__(self, process):
        self.process, self.count, self.session = process, 0, {}

    def call(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while True:
            reply = json.loads(b"".join(iter(self.next_byte, b"\0")))
            assert reply.get("method") != "Runtime.exceptionThrown", reply
            if reply.get("id") == self.count:
                assert "result" in reply, reply
                return reply["result"]

    def next_byte(self):
        byte = self.process.stdout.read(1)
        assert byte, "the browser has ended"
        return byte

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression, returnByValue=True)[
            "result"
        ].get("value")

    def click(self, selector, text=""):
        x, y = self.value(f"""(() => {{
            const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find(one => one.textContent.startsWith({json.dumps(text)}));
            node.scrollIntoView({{block: "center"}});
            const box = node.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})()""")
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, key):
        code = SPECIAL_KEYS.get(key, 0)
        typed = {} if code else {"text": key}
        self.call(
            "Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, **typed
        )
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def type(self, text):
        self.call("Input.insertText", text=text)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def use(page, steps):
    """Each step is a method of Browser and its arguments, and one must save the corrections, which
    go beside the page. Returns what the steps gave, as JSON."""
    saved = Path(page).parent / "corrections.csv"
    saved.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={profile}"]
        flags += ["--window-size=1280,900"]
        piped = 'exec chromium --remote-debugging-pipe "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        pipe = subprocess.PIPE
        with subprocess.Popen(
            ["sh", "-c", piped, "sh", *flags], stdin=pipe, stdout=pipe
        ) as process:
            browser = Browser(process)
            browser.call(
                "Browser.setDownloadBehavior",
                behavior="allow",
                downloadPath=os.fspath(saved.parent),
            )
            target = browser.call("Target.createTarget", url="about:blank")
            browser.session = browser.call("Target.attachToTarget", **target, flatten=True)
            browser.call("Runtime.enable")
            browser.call("Page.navigate", url=Path(page).as_uri())
            wait_for(
                lambda: browser.value(
                    "document.readyState == 'complete' && !!document.querySelector('h1')"
                )
            )
            results = [getattr(browser, method)(*arguments) for method, *arguments in steps]
            wait_for(lambda: saved.exists() and saved.stat().st_size > 0)
            process.terminate()
    return json.dumps(results)
