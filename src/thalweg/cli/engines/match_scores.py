"""The running scores that cutechess-cli, c-chess-cli and fastchess print."""

import re

FORMS = (
    re.compile(r"Score of .* vs .*: (\d+) - (\d+) - \d+"),
    re.compile(r"Games: \d+, Wins: (\d+), Losses: (\d+), Draws: \d+"),
)
MINUS_FIRST = re.compile(r"(Score|Results) of minus vs plus\b")


class MatchScore:
    """Follows a runner's output line by line."""

    def __init__(self) -> None:
        self._latest: re.Match[str] | None = None
        self._sign = 1

    def update(self, line: str) -> None:
        self._latest = next(filter(None, (form.match(line) for form in FORMS)), self._latest)
        if MINUS_FIRST.match(line):
            self._sign = -1

    @property
    def margin(self) -> float | None:
        """The wins of plus less its losses, or None if no line gave a score."""
        if self._latest is None:
            return None
        return self._sign * (float(self._latest[1]) - float(self._latest[2]))
