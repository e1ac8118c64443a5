"""One problem that can have any mix of features, and whose truth is known.

Run as a script, it is the program that `thalweg run` tunes, so it imports little.
"""

import json
import math
import os
import random
import signal
import sys
from contextlib import suppress

KINDS = {"p": 0.3, "q": 0.0, "r": 0.6, "s": 0.9}  # what each adds to the loss, and its descriptor
DEEP = ["p", "q"]  # the kinds that have a depth
MESHES = {4: 1, 16: 2, 64: 4}  # with their costs
OBSERVED = [3.0, -1.0, 2.0, 0.5, 4.0]
STEPS, NOISE, TARGET, TOLERANCE = 6, 0.02, 1.6, 0.05
LEAST_LOSS, LARGEST_LOSS = 1.15, 3.2  # that the instrument can show
LARGEST_SIZE = 2.1
KILL_SWITCH = "kill"  # a file with the id of the run's process, and the evaluation that kills it


def residuals(x):
    mesh = 1 / x.get("mesh", 64) - 1 / 64
    kind, depth = KINDS[x.get("kind", "q")], x.get("depth", 3)
    bend = 2 * (x["a"] - 0.3) + (x["a"] - 0.3) ** 2 / 2
    return [bend + mesh, x["b"] - 1.2, math.sqrt(kind), 0.3 * (depth - 3), 1 + mesh]


def loss(x):
    return sum(residual**2 for residual in residuals(x))


def size(x):
    return 2 - x["a"] + x["b"] / 2


def excess(x):
    """The measured constraint."""
    return 0.4 - x["a"]


def records(folder):
    """Of every evaluation that began, in that order. One that ended says if it `failed`."""
    path = os.path.join(folder, "evaluations")
    if not os.path.exists(path):
        return []
    merged = {}
    with open(path) as lines:
        for record in map(json.loads, lines):
            merged.setdefault(record["key"], {}).update(record)
    return list(merged.values())


class Evaluation:
    """Keeps its own record, on disk, which outlasts a kill and is the same for any worker."""

    def __init__(self, folder, features, x):
        self.folder, self.key, number = folder, os.urandom(8).hex(), len(records(folder))
        self._note(x=x)
        with suppress(FileNotFoundError), open(os.path.join(folder, KILL_SWITCH)) as file:
            doomed, due = map(int, file.read().split())
            if number >= due and doomed in (os.getpid(), os.getppid()):
                os.kill(doomed, signal.SIGKILL)
                os._exit(1)
        rng = random.Random(f"{number} {sorted(x.items())}")
        draws = [rng.gauss(0, NOISE) * ("noise" in features) for _ in OBSERVED]
        self.failed = "failures" in features and (x["b"] < 0.3 or number % 7 == 2)
        self.loss, self.size = loss(x) + draws[0], size(x)
        self.outputs = list(map(sum, zip(OBSERVED, residuals(x), draws, strict=True)))
        self.jitter = [rng.gauss(0, NOISE) * ("jagged" in features) for _ in range(STEPS - 1)] + [0]
        if "gaps" in features and number % 5 == 3:
            self.size = None
        self.limit = None  # its side and its size, if the loss is beyond what can be shown
        if "censored" in features and self.loss > LARGEST_LOSS:
            self.limit = 1, LARGEST_LOSS
        elif "floor" in features and self.loss < LEAST_LOSS:
            self.limit = -1, LEAST_LOSS

    def written(self, sign):
        if self.limit is None:
            return repr(sign * self.loss)
        return f"{'>' if sign * self.limit[0] > 0 else '<'}{sign * self.limit[1]}"

    def curve(self):
        """The loss after each step. The last is the lowest."""
        for step in range(1, STEPS + 1):
            if self.failed and step == 2:
                return
            yield step, self.loss * (1 + (1 / step - 1 / STEPS) / 2) + self.jitter[step - 1]

    def end(self):
        self._note(failed=self.failed)

    def _note(self, **facts):
        with open(os.path.join(self.folder, "evaluations"), "a") as file:
            file.write(json.dumps({"key": self.key, **facts}) + "\n")


def main(folder, features, *options):
    pairs = (option.removeprefix("--").split("=") for option in options)
    x = {name: text if name == "kind" else json.loads(text) for name, text in pairs}
    run = Evaluation(folder, features := features.split(","), x)
    sign, several = -1 if "maximize" in features else 1, {"front", "limit"} & {*features}
    name, rest = ("loss", f" size={run.size!r}") if several else ("objective", "")
    run.end()
    if "steps" in features:
        for step, value in run.curve():
            print(f"epoch {step} {name}={sign * value!r}{rest}", flush=True)
    elif "outputs" in features:
        print("row,y", *(f"{i},{y!r}" for i, y in enumerate(run.outputs)), sep="\n")
    else:
        print(f"{name}: {run.written(sign)}{rest}")
    return int(run.failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
