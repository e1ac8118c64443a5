"""All that the command prints goes through here, so that no program or file drives the terminal."""

import re

import click

# Colours and cursor moves (CSI), and titles, links and the clipboard (OSC).
SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# All but the tab and the newline, and with those that reverse the direction of the text.
CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without escape sequences. Any other control character is spelled out, as `\\x07`."""
    text = SEQUENCES.sub("", text).replace("\r\n", "\n")
    return CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def echo(text: str, nl: bool = True) -> None:
    """The answer, on standard output."""
    click.echo(printable(text), nl=nl)


def inform(*lines: str) -> None:
    """Progress, remarks and errors, on standard error."""
    for line in lines:
        click.echo(printable(line), err=True)
