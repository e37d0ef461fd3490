"""Headless Chromium, driven over a pipe with the DevTools protocol. It can reach nothing but loopback."""

import base64
import json
import os
import select
import shutil
import subprocess
import time

from harness import PATIENCE

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-sandbox",  # containers seldom allow it, and the only page is our own
]
KEYS = {"Enter": 13, "Tab": 9, "Escape": 27, "End": 35, "Home": 36, "ArrowUp": 38, "ArrowDown": 40}

# While a dialog is open, only it can be used.
FIND = """[...(document.querySelector('dialog') ?? document).querySelectorAll(%s)]
    .find((e) => e.checkVisibility() && !e.disabled && e.textContent.includes(%s))"""

# Gives the middle of the element, and lets a click through only if it lands there.
AIM = """(() => {
    const found = %s;
    if (!found) return null;
    let hit = false;
    const watch = (event) => {
        hit ||= found.contains(event.target);
        if (!hit) { event.preventDefault(); event.stopPropagation(); }
    };
    addEventListener('click', watch, true);
    window.aim = {finish: () => (removeEventListener('click', watch, true), hit)};
    found.scrollIntoView({block: 'nearest'});
    const box = found.getBoundingClientRect();
    return [box.x + box.width / 2, box.y + box.height / 2];
})()"""


class Browser:
    def __init__(self, profile):
        # Chromium reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null', "sh", CHROMIUM, *FLAGS]
        self.process = subprocess.Popen(
            [*command, f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.unread, self.count, self.session, self.target, self.faults = b"", 0, None, None, []

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium has gone quiet"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **parameters):
        self.count += 1
        session = {} if method.startswith(("Target.", "Browser.")) else {"sessionId": self.session}
        message = {"id": self.count, "method": method, "params": parameters} | session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.count:
            told = answer.get("params", {})
            if "exceptionDetails" in told or told.get("entry", {}).get("source") == "security":
                self.faults.append(told)
        assert "error" not in answer, answer
        return answer["result"]

    def new_tab(self):
        if self.target:
            self.call("Target.closeTarget", targetId=self.target)
        self.target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=self.target, flatten=True)["sessionId"]
        self.faults = []
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.resize(1280, 800)

    def close(self):
        self.process.terminate()
        with self.process:
            pass

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, url):
        self.call("Page.navigate", url=url)

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def until(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not (result := self.value(expression)):
            assert not self.faults
            assert time.monotonic() < deadline, f"{expression}\n{self.value('document.body.innerText')}"
            time.sleep(0.03)
        return result

    def see(self, text, within="body"):
        """Waits for an element that holds the text, and returns all of its text."""
        return self.until(f"{FIND % (json.dumps(within), json.dumps(text))}?.textContent")

    def click(self, text, selector="button, a"):
        """With the mouse, so it fails if something covers the element. If a redraw takes the element from
        under the mouse, the click is swallowed and made again."""
        for _ in range(10):
            x, y = self.until(AIM % (FIND % (json.dumps(selector), json.dumps(text))))
            for kind in "mousePressed", "mouseReleased":
                self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
            if self.value("window.aim?.finish() ?? true"):
                return
        raise AssertionError(f"something covers {text!r}")

    def type(self, selector, text):
        """Replaces what a field holds."""
        self.until(f"(e => (e?.focus(), e?.select(), !!e))({FIND % (json.dumps(selector), json.dumps(''))})")
        self.call("Input.insertText", text=text)

    def press(self, *keys):
        for key in keys:
            code = {"key": key, "windowsVirtualKeyCode": KEYS.get(key, 0)}
            self.call("Input.dispatchKeyEvent", type="keyDown", text="\r" if key == "Enter" else "", **code)
            self.call("Input.dispatchKeyEvent", type="keyUp", **code)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
