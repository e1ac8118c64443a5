"""Tunes the integer settings of a made-up game engine from matches, eight of them at a time."""

import numpy as np

import thalweg

rng = np.random.default_rng(0)
BEST = {"pawn": 95, "knight": 330, "margin": 140, "depth": 6}
space = {
    "pawn": thalweg.Integer(50, 150),
    "knight": thalweg.Integer(200, 450),
    "margin": thalweg.Integer(0, 300),
    "depth": thalweg.Integer(1, 12),
}


def elo(settings):
    widths = {name: parameter.high - parameter.low for name, parameter in space.items()}
    return -400 * sum(((settings[name] - BEST[name]) / widths[name]) ** 2 for name in space)


def play(plus, minus, games=20):
    """The wins of `plus` less its losses."""
    return 2 * rng.binomial(games, 1 / (1 + 10 ** ((elo(minus) - elo(plus)) / 400))) - games


start = {"pawn": 130, "knight": 250, "margin": 40, "depth": 10}
optimizer = thalweg.Optimizer(start, space=space, budget=1000, rng=0)
while not optimizer.done:
    matches = [optimizer.ask_pair() for _ in range(8)]
    for pair in reversed(matches):  # results may come in any order
        optimizer.tell_pair(pair, play(pair.plus, pair.minus))

tuned = optimizer.result().x
print(f"{tuned} is {-elo(tuned):.1f} Elo from the best; the start was {-elo(start):.0f} from it")
