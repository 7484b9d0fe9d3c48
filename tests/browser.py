"""Headless Chromium, driven through its debugging pipe, with no network."""
import base64
import json
import os
import subprocess

from harness import CLEAN_ENV, IS_ROOT


class Browser:
    def __init__(self, folder):
        (commands, self.to_browser), (answers, from_browser) = os.pipe(), os.pipe()
        self.process = subprocess.Popen(
            ["bash", "-c", f'exec "$@" 30<&{commands} 4>&{from_browser} 3<&30', "bash", "chromium",
             "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update",
             "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe",
             f"--user-data-dir={folder}/browser", *["--no-sandbox"] * IS_ROOT],
            pass_fds=(commands, from_browser), env=CLEAN_ENV, stderr=subprocess.DEVNULL)
        os.close(commands)
        os.close(from_browser)
        self.answers, self.unread, self.events, self.session = answers, b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        os.close(self.to_browser)
        os.close(self.answers)
        self.process.wait(30)

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.answers, 1 << 20)
            assert more, "the browser has ended"
            self.unread += more
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **parameters):
        os.write(self.to_browser, json.dumps(
            {"id": 1, "method": method, "params": parameters, **self.session}).encode() + b"\0")
        while "id" not in (answer := self.receive()):
            pass
        return answer["result"]

    def happened(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1280, height=900):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.events = []
        self.call("Page.navigate", url=f"file://{path}")
        while not self.happened("Page.loadEventFired"):
            self.receive()

    def evaluate(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
