"""The exit codes."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    NO_ANSWER = 1
    MISTAKE = 2  # as Click uses for a wrong option
    FILE = 3
    INTERRUPTED = 130
    TERMINATED = 143
