import json
import math
import os
import shutil
import subprocess
from itertools import count

import matplotlib
import numpy as np
import pytest

import thalweg
from thalweg import Choice, Integer, Real

matplotlib.use("agg")

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1100,900",
    "--remote-debugging-pipe",
]


class Browser:
    """A tab, driven by the DevTools protocol: JSON messages that each end in a zero byte."""

    def __init__(self, process):
        self.process, self.ids, self.unread, self.events = process, count(1), b"", []
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = self.process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self.unread += chunk
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        message = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (reply := self.receive()).get("id") != message["id"]:
            pass
        return reply["result"]

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def open(self, path):
        """The page's console messages, and the addresses that it asked for."""
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        self.evaluate(
            "new Promise(done => document.readyState == 'complete' ? done() : onload = done)"
        )
        asked = [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]
        return self.messages, [u for u in asked if u != path.as_uri() and u[:5] != "data:"]

    @property
    def messages(self):
        return self.seen("Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Log.entryAdded")

    def evaluate(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        reply = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        return self.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => {expression})")


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = shutil.which("chromium")
    if program is None or os.name != "posix":
        pytest.skip("needs chromium on PATH")
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)  # without which it refuses to run as root
    # Chromium reads the protocol from descriptor 3 and writes it to 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture(scope="session")
def campaign():
    """Maximises over every kind of parameter, with failures and pending trials."""
    space = {
        "heat": Real(20, 90),
        "dose": Real(0.01, 10, log=True),
        "stirs": Integer(1, 9),
        "solvent": Choice(["water", "ethanol"]),
        "phase": Real(0, 2 * math.pi, periodic=True),
        "volume": Real(5, 5),
    }
    optimizer, rng = thalweg.Optimizer(space=space, maximize=True, rng=0), np.random.default_rng(0)
    for i in range(64):
        x = {
            "heat": rng.uniform(20, 90),
            "dose": 10 ** rng.uniform(-2, 1),
            "stirs": int(rng.integers(1, 10)),
            "solvent": ["water", "ethanol"][i % 2],
            "phase": rng.uniform(0, 2 * math.pi),
            "volume": 5,
        }
        value = 50 - ((x["heat"] - 60) / 8) ** 2 - 2 * math.log10(x["dose"]) ** 2
        value += 3 * (x["solvent"] == "ethanol") + math.cos(x["phase"]) + 0.1 * rng.normal()
        if i >= 62:
            optimizer.add(x)
        else:
            optimizer.add(x, RuntimeError(f"spilt {i}.5 ml") if i in (3, 17, 40) else value)
    return optimizer
