"""Reads what a figure or a page shows."""

import base64
import re
from xml.etree import ElementTree


def line(ax, label):
    (found,) = (line for line in ax.lines if line.get_label() == label)
    return found.get_xydata().T


def pictures(path):
    """The texts in each picture, by its name."""
    found = re.findall(r'<img id="(\w+)"[^>]*base64,([^"]+)"', path.read_text())
    roots = {name: ElementTree.fromstring(base64.b64decode(data)) for name, data in found}
    return {name: [e.text for e in root.iterfind(".//{*}text")] for name, root in roots.items()}


def check(browser, path, longest=5500):
    """Clean, with every picture decoded, and of a size that can be read."""
    assert browser.open(path) == ([], [])
    assert all(width > 300 for width in browser.each("img", "e.naturalWidth"))
    width, room, height = browser.each("html", "[e.scrollWidth, e.clientWidth, e.scrollHeight]")[0]
    assert width <= room and height < longest
    assert path.stat().st_size < 3e6
    return browser.each("img", "e.id")
