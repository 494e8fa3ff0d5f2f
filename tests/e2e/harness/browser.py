"""A page in headless Chromium, driven through the DevTools protocol over a pair of pipes."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from unittest import SkipTest

from .case import PATIENCE, wait_for
from .machine import IS_ROOT, PUBLIC

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update",
         "--disable-dev-shm-usage", "--window-size=1300,900", "--remote-debugging-pipe"]
CONTROL = 2  # as a key modifier


class Browser:
    """`errors` collects uncaught exceptions, and `dialogs` the type of each dialog shown."""

    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        if not program:
            raise SkipTest("chromium is not installed")
        self.errors, self.dialogs = [], []
        self._pending, self._last_id, self._session = b"", 0, None
        folder = tempfile.mkdtemp(dir=PUBLIC)
        # Chromium reads commands from descriptor 3 and answers on 4. As root it has no sandbox.
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *FLAGS,
             *(["--no-sandbox"] if IS_ROOT else []), f"--user-data-dir={folder}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            env={"PATH": os.environ["PATH"], "HOME": folder}, start_new_session=True)
        try:
            page = self.call("Target.createTarget", url="about:blank")
        except (EOFError, BrokenPipeError):
            self.close()
            raise SkipTest("chromium does not start here") from None
        self._session = self.call("Target.attachToTarget", flatten=True, **page)["sessionId"]
        self.call("Page.enable")
        self.call("Runtime.enable")

    def _send(self, method, **parameters):
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": parameters}
        if self._session:
            message["sessionId"] = self._session
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        return self._last_id

    def _receive(self):
        while b"\0" not in self._pending:
            if not select.select([self._process.stdout], [], [], PATIENCE)[0]:
                raise AssertionError("timed out waiting for Chromium")
            if not (more := self._process.stdout.read(1 << 20)):
                raise EOFError("Chromium has gone")
            self._pending += more
        text, self._pending = self._pending.split(b"\0", 1)
        message = json.loads(text)
        if message.get("method") == "Page.javascriptDialogOpening":
            self.dialogs.append(message["params"]["type"])
            self._send("Page.handleJavaScriptDialog", accept=True)
        elif message.get("method") == "Runtime.exceptionThrown":
            self.errors.append(message["params"])
        return message

    def call(self, method, **parameters):
        wanted = self._send(method, **parameters)
        while (message := self._receive()).get("id") != wanted:
            pass
        if "error" in message:
            raise AssertionError(f"{method}: {message['error']}")
        return message["result"]

    def open(self, url):
        self.errors, self.dialogs = [], []
        self.call("Page.navigate", url=url)
        wait_for(lambda: self.evaluate("location.href + document.readyState") == url + "complete",
                 "the page to load")

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def evaluate(self, expression):
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in reply:
            raise AssertionError(f"{expression}: {reply['exceptionDetails']}")
        return reply["result"].get("value")

    def hover(self, element):
        """Moves the mouse to the element that an expression yields, and returns where that is."""
        middle = self.evaluate(f"""(element => {{
            element.scrollIntoView({{block: "nearest"}});
            const box = element.getBoundingClientRect();
            return {{x: box.x + box.width / 2, y: box.y + box.height / 2}};
        }})({element})""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **middle)
        return middle

    def click(self, element):
        middle = self.hover(element)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **middle)

    def press(self, key, modifiers=0):
        for kind in ("rawKeyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, modifiers=modifiers)

    def paste(self, text):
        self.call("Input.insertText", text=text)

    def close(self):
        with self._process, contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
