"""What counts as a program's result."""

import pytest

from thalweg import Above, Below
from thalweg.cli.programs.scores import Scorer, Unreadable


def read(output, pattern=None, take=None, paired=False):
    return tuple(Scorer(pattern, take, paired).read(output.splitlines()))


@pytest.mark.parametrize(
    ("output", "options", "expected"),
    [
        ("\n  -1.5e-3 \r\n\n", {}, (-0.0015, None)),
        ("1.0D+03", {}, (1000, None)),
        ("step 1\nobjective: 1.23\ntook 3.5 s", {}, (1.23, None)),
        ("\x1b[32mObjective = 2 ± .5\x1b[0m", {}, (2, 0.5)),
        ("objective: 2 +/- 1\nobjective: 2 +/- 1", {}, (2, 1)),
        ("objective: <0.5", {}, (Below(0.5), None)),
        ("objective: ＜0.5", {}, (Below(0.5), None)),
        ("≥ 99", {}, (Above(99), None)),
        ("peak >1e3", {"pattern": r"peak (\S+)"}, (Above(1000), None)),
        ("objective: 2 0.1", {}, (2, 0.1)),
        ("objective: 2 +- nan", {}, (2, None)),
        ("objective: nan\nobjective: 2\nobjective: 1", {"take": "last"}, (1, None)),
        ("objective: 3\nobjective: 2", {"take": "first"}, (3, None)),
        ("objective: 3\nval=-4e2.", {"pattern": r"val=(\S+)\."}, (-400, None)),
        ("E = 3(0.2)", {"pattern": r"= (?P<value>.+)\((?P<err>.+)\)"}, (3, 0.2)),
        ("Score of a vs b: 1 - 0 - 0\nScore of a vs b: 1 - 3 - 5", {"paired": True}, (-2, None)),
        ("Games: 8, Wins: 4, Losses: 1, Draws: 3, Points: 5.5", {"paired": True}, (3, None)),
        ("Score of minus vs plus: 4 - 1 - 0  [0.8] 5", {"paired": True}, (-3, None)),
        ("+4 -1 =3", {"paired": True, "pattern": r"\+(?P<wins>\d+) -(?P<losses>\d+)"}, (3, None)),
    ],
)
def test_results(output, options, expected):
    assert read(output, **options) == expected


@pytest.mark.parametrize(
    ("output", "pattern"),
    [
        ("1\n2", None),
        ("1 2", None),
        ("1,5", None),
        ("1_000", None),
        ("1e999", None),
        ("objective: 1,5", None),
        ("objective: 3 ms", None),
        ("objective: 3 -1", None),
        ("best objective: 3", None),
        ("objective: 3\nobjective: 2", None),
        ("Score of a vs b: 1 - 0 - 0", None),
        ("3", r"loss=(\S+)"),
        ("loss=1.2e-05", r"loss=([\d.]+)"),
        ("loss=1.25", r"loss=(\d+)"),
        ("loss=1,25", r"loss=([\d.]+)"),
        ("loss: -3.5", r"loss.*?([\d.]+)"),
        ("loss: 13.5", r"loss.*(\d+)"),
        ("loss=1 val_loss=2", r"loss=(\S+)"),
    ],
)
def test_no_guesses(output, pattern):
    with pytest.raises(Unreadable):
        read(output, pattern)
