"""Importing and using thalweg leaves the process as it found it."""

import json
import subprocess
import sys

PROGRAM = """
import ctypes, gc, json, locale, logging, multiprocessing, os, platform, random, signal
import sys, threading, warnings
import numpy as np, scipy.optimize, scipy.stats, threadpoolctl

class Mallinfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("a", "b", "c", "mappings", *"defghi")]

def maps_a_large_block():
    "glibc maps such a block afresh, unless it has been made to raise its threshold."
    if platform.libc_ver()[0] != "glibc":
        return None
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = Mallinfo
    before, block = mallinfo().mappings, np.empty(24 * 2**20, np.uint8)
    kept.append(block)  # freeing it would raise the threshold
    return mallinfo().mappings > before

def state():
    return {name: repr(value) for name, value in {
        "allocator": maps_a_large_block(),
        "environment": (dict(os.environ), os.getcwd(), sys.path, locale.setlocale(locale.LC_ALL)),
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].sum()),
        "random": (hash(random.getstate()), np.random.get_state()[2]),
        "blas": [pool["num_threads"] for pool in threadpoolctl.threadpool_info()],
        "warnings": (warnings.filters, warnings.showwarning),
        "logging": (logging.root.handlers, logging.root.level),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "interpreter": (sys.getrecursionlimit(), sys.getswitchinterval(), sys.excepthook),
        "collector": (gc.isenabled(), gc.get_threshold()),
        "threads": threading.active_count(),
        "start method": multiprocessing.get_start_method(allow_none=True),
    }.items()}

kept = []
threadpoolctl.threadpool_limits(2)
states = [state()]
import thalweg
for name in thalweg.__all__:
    getattr(thalweg, name)
from thalweg import gp, newton
states.append(state())
X = np.random.default_rng(0).random((150, 2))
gp.GaussianProcess().fit(X, X[:, 0] ** 2).sample(X, rng=0)
newton.minimize(scipy.optimize.rosen, [0.0, 0.0])
thalweg.minimize(scipy.optimize.rosen, bounds=[(-2, 2)] * 2, budget=15)
states.append(state())
print(json.dumps(states))
"""


def test_the_host_process_is_unchanged():
    run = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    before, imported, used = json.loads(run.stdout)
    assert imported == before
    assert used == before
